//! Pids, ports and messages.

use std::ffi::c_int;

use beamc_ports::ByteQueue;
use beamc_term::{Pid, Port, Term, atom};
use beamc_vm::{Peer, names, ports};

use crate::c::{Out, Unused};
use crate::call::ThreadType;
use crate::env::Env;
use crate::handle::NifTerm;

/// `ErlNifPid`: a local pid, or `undefined`. The header's macros read it as a term.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct NifPid(NifTerm<'static>);

/// `ErlNifPort`
#[derive(Clone, Copy)]
#[repr(transparent)]
struct NifPort(NifTerm<'static>);

impl NifPid {
    pub fn pid(self) -> Option<Pid> {
        self.0.term().as_pid()
    }
}

impl From<Pid> for NifPid {
    fn from(pid: Pid) -> NifPid {
        NifPid(pid.term().into())
    }
}

impl From<Port> for NifPort {
    fn from(port: Port) -> NifPort {
        NifPort(port.term().into())
    }
}

#[unsafe(no_mangle)]
extern "C" fn enif_self<'a>(env: &Env<'_>, out: &'a mut NifPid) -> Option<&'a mut NifPid> {
    *out = env.cx()?.pid().into();
    Some(out)
}

#[unsafe(no_mangle)]
extern "C" fn enif_get_local_pid(_: Unused, term: NifTerm<'_>, out: Out<'_, NifPid>) -> c_int {
    out.give(term.term().as_pid())
}

#[unsafe(no_mangle)]
extern "C" fn enif_get_local_port(_: Unused, term: NifTerm<'_>, out: Out<'_, NifPort>) -> c_int {
    out.give(term.term().as_port())
}

#[unsafe(no_mangle)]
extern "C" fn enif_set_pid_undefined(out: Out<'_, NifPid>) {
    out.set(NifPid(atom!("undefined").into()));
}

#[unsafe(no_mangle)]
extern "C" fn enif_is_pid_undefined(pid: &NifPid) -> c_int {
    pid.pid().is_none().into()
}

fn whereis(name: NifTerm<'_>) -> Option<Term<'static>> {
    names::whereis(name.term().as_atom()?).map(Peer::term)
}

#[unsafe(no_mangle)]
extern "C" fn enif_whereis_pid(_: Unused, name: NifTerm<'_>, out: Out<'_, NifPid>) -> c_int {
    out.give(whereis(name).and_then(Term::as_pid))
}

#[unsafe(no_mangle)]
extern "C" fn enif_whereis_port(_: Unused, name: NifTerm<'_>, out: Out<'_, NifPort>) -> c_int {
    out.give(whereis(name).and_then(Term::as_port))
}

/// A process handles no signals inside a NIF, so a dirty one is told of an exit that waits.
fn is_caller_dead(env: Option<&Env<'_>>) -> bool {
    let cx = env.and_then(Env::cx).filter(|_| ThreadType::current() != ThreadType::Normal);
    cx.is_some_and(|cx| cx.process().is_doomed())
}

#[unsafe(no_mangle)]
extern "C" fn enif_is_current_process_alive(env: &Env<'_>) -> c_int {
    (!is_caller_dead(Some(env))).into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_is_process_alive(_: Unused, pid: &NifPid) -> c_int {
    pid.pid().is_some_and(beamc_vm::is_alive).into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_is_port_alive(_: Unused, port: &NifPort) -> c_int {
    port.0.term().as_port().is_some_and(ports::is_alive).into()
}

/// The message is copied, whichever environment it is in.
#[unsafe(no_mangle)]
extern "C" fn enif_send(
    caller: Option<&Env<'_>>,
    to: &NifPid,
    _: Unused,
    message: NifTerm<'_>,
) -> c_int {
    let to = to.pid().filter(|&to| beamc_vm::is_alive(to) && !is_caller_dead(caller));
    to.map(|to| beamc_vm::send(to, message.term())).is_some().into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_port_command(
    caller: &Env<'_>,
    to: &NifPort,
    _: Unused,
    data: NifTerm<'_>,
) -> c_int {
    let command = || {
        let (port, data) = (to.0.term().as_port()?, ByteQueue::from_iodata(data.term())?);
        beamc_ports::force_command(caller.cx().map(|cx| cx.pid()), port, data)
    };
    command().is_some().into()
}
