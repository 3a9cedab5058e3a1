//! What OTP sets up for sockets at every start, put off until a program uses one.
//!
//! `erl_init` calls the `on_load/0` of `prim_socket` and `prim_net`, which do nothing here. The two
//! functions that read what they would have left, `p_get/1` and `whoami/0`, make it on demand.

use std::sync::OnceLock;

use beamc_term::{Atom, Pid, Term, atom};
use beamc_vm::process::{SpawnOptions, Start, Unstarted};
use beamc_vm::{Bif, Cx, Stop, natives, settings};
use parking_lot::Mutex;

use crate::names::named;
use crate::reply::OK;
use crate::socket::Socket;

natives! {
    "prim_net" {
        "on_load"/0 => on_load,
        "p_get"/1 => table,
    }
    "prim_socket" {
        "on_load"/0 => on_load,
        "p_get"/1 => table,
    }
    "socket_registry" {
        "whoami"/0 => whoami,
    }
}

fn on_load(_: &Cx<'_>) -> Bif<Atom> {
    Ok(OK)
}

fn table(cx: &Cx<'_>, name: Atom) -> Bif<Atom> {
    match name.name() {
        "load_nif_result" => Ok(OK),
        _ => Err(cx.call(atom!("beamc_socket"), atom!("table"), &[name.term()])),
    }
}

fn whoami(_: &Cx<'_>) -> Bif<Pid> {
    registry()
}

/// A system process, which outlives `init:restart/0`.
fn registry() -> Bif<Pid> {
    static REGISTRY: OnceLock<Pid> = OnceLock::new();
    static STARTING: Mutex<()> = Mutex::new(());
    let _starting = REGISTRY.get().is_none().then(|| STARTING.lock());
    if let Some(&pid) = REGISTRY.get() {
        return Ok(pid);
    }
    let (module, function) = (named("socket_registry"), atom!("start"));
    let options = SpawnOptions { is_system: true, ..*settings::spawn_defaults() };
    let process = Unstarted::new(None, Start { module, function, arguments: Term::NIL }, &options)
        .map_err(|_| Stop::SYSTEM_LIMIT)?;
    let pid = process.process().pid();
    process.start();
    Ok(*REGISTRY.get_or_init(|| pid))
}

/// `event` is `add` or `del`.
pub fn tell(event: Atom, socket: &Socket) -> Bif<()> {
    beamc_vm::send_with(registry()?, |heap| {
        heap.make((atom!("$socket"), event, (atom!("$socket"), socket)))
    });
    Ok(())
}
