//! What processes do to ports: the calls behind the BIFs, and signals.

use std::sync::Arc;

use beamc_sys::descriptor::Foreign;
use beamc_sys::fs;
use beamc_term::{Atom, OwnedTerm, Pid, Port, Term, atom};
use beamc_vm::ports::{Ports, Signal};
use beamc_vm::signal::{self, ExitKind};
use beamc_vm::{Cx, Process};

use crate::driver::Driver;
use crate::errno_atom;
use crate::inet::{Tcp, Udp};
use crate::os_mon::Monitor;
use crate::pipe::{Pipe, Program, Settings};
use crate::port::{self, State};
use crate::queue::ByteQueue;
use crate::ram_file::RamFile;
use crate::resolver::{self, Resolver};
use crate::spare::{self, Spare};
use crate::trace_output::{TraceFile, TraceSocket};

pub const BUILT_IN_DRIVERS: [&str; 5] =
    ["tcp_inet", "udp_inet", "ram_file_drv", "trace_file_drv", "trace_ip_drv"];

/// What a port is opened to.
pub enum Target {
    Tcp,
    Udp,
    RamFile,
    TraceFile,
    TraceSocket,
    Monitor(Monitor),
    Program(Program),
    /// The one to read, and the one to write.
    Descriptors(Foreign, Foreign),
}

impl Target {
    pub fn built_in(driver: &[u8]) -> Option<Target> {
        let mut drivers = BUILT_IN_DRIVERS.into_iter().zip([
            Target::Tcp,
            Target::Udp,
            Target::RamFile,
            Target::TraceFile,
            Target::TraceSocket,
        ]);
        drivers.find(|(name, _)| name.as_bytes() == driver).map(|(_, target)| target)
    }
}

/// Fails with the reason that `open_port/2` raises.
pub fn open(
    cx: &Cx,
    name: &[u8],
    target: Target,
    settings: Settings,
    parallelism: bool,
) -> Result<Port, Atom> {
    let driver: Box<dyn Driver> = match target {
        Target::Tcp => Box::new(Tcp::new()),
        Target::Udp => Box::new(Udp::new()),
        Target::TraceFile => Box::new(TraceFile::parse(name).ok_or(atom!("badarg"))?),
        Target::TraceSocket => Box::new(TraceSocket::parse(name).ok_or(atom!("badarg"))?),
        Target::RamFile => Box::new(RamFile::new(settings.binary)),
        Target::Monitor(monitor) => monitor.driver(),
        Target::Program(Program { path, arguments, .. })
            if path.starts_with(fs::EMBEDDED_ROOT) && path.ends_with(resolver::PROGRAM) =>
        {
            let threads = arguments.get(1).and_then(|count| count.to_str()?.parse().ok());
            Box::new(Resolver::new(threads.ok_or(atom!("einval"))?))
        }
        Target::Program(program) => Box::new(Pipe::to_program(program, settings)),
        Target::Descriptors(source, sink) => {
            Box::new(Pipe::to_descriptors(source, sink, settings).map_err(errno_atom)?)
        }
    };
    port::open(cx.pid(), name.into(), parallelism, driver)
}

/// False if the port is busy. A caller that may wait has then been suspended until it is not.
///
/// Like the functions below, it gives `None` if there is no such port.
pub fn command(cx: &Cx, port: Port, data: ByteQueue, may_wait: bool) -> Option<bool> {
    port::with(port, Some(cx), |state| {
        let is_ready = !state.core.is_busy_for(may_wait.then(|| cx.process()));
        if is_ready {
            state.command(Some(cx), cx.pid(), data);
        }
        is_ready
    })
}

/// As [`command`], from any thread, whether or not the port is busy. The owner is the default sender.
pub fn force_command(from: Option<Pid>, port: Port, data: ByteQueue) -> Option<()> {
    port::with(port, None, |state| state.command(None, from.unwrap_or(state.core.owner), data))
}

pub fn control<'p>(cx: &Cx<'p>, port: Port, operation: u32, data: &[u8]) -> Option<Term<'p>> {
    let mut reply = spare::REPLY.take();
    let control = |state: &mut State| {
        state.core.report_request(cx.pid(), |heap| {
            heap.make((atom!("control"), (operation, heap.binary(data))))
        });
        state.call(Some(cx), |driver, io| {
            driver.control(io, operation, data, &mut reply).then(|| driver.replies_in_binary())
        })
    };
    let result = port::with(port, Some(cx), control)?.map(|is_binary| match is_binary {
        true => cx.binary(&reply),
        false => cx.byte_list(&reply, Term::NIL),
    });
    spare::REPLY.keep(reply);
    result
}

pub fn close(cx: &Cx, port: Port) -> Option<()> {
    port::with(port, Some(cx), |state| {
        state.core.report_request(cx.pid(), |_| atom!("close").term());
        state.core.exit(atom!("normal").into());
    })
}

/// It also gives `None` if the new owner is not alive.
pub fn connect(port: Port, owner: Pid) -> Option<()> {
    port::with(port, None, |state| {
        signal::link(port.into(), owner).then(|| {
            state.core.owner = owner;
            state.core.link(owner);
        })
    })?
}

pub fn set_data(port: Port, data: Term<'_>) -> Option<()> {
    port::with(port, None, |state| state.core.data = OwnedTerm::lasting(data))
}

pub fn data<'p>(cx: &Cx<'p>, port: Port) -> Option<Term<'p>> {
    port::with(port, None, |state| cx.copy_owned(&state.core.data))
}

/// What `port_info` tells.
pub struct Info {
    pub name: Arc<[u8]>,
    pub owner: Pid,
    pub links: Vec<Pid>,
    pub monitored_by: Vec<Pid>,
    pub input: u64,
    pub output: u64,
    pub os_pid: Option<i32>,
    pub queued: usize,
    pub memory: usize,
    pub parallelism: bool,
}

pub fn info(port: Port) -> Option<Info> {
    port::with(port, None, |State { core, driver }| Info {
        name: core.name.clone(),
        owner: core.owner,
        links: core.links.iter().copied().collect(),
        monitored_by: core.monitors.values().copied().collect(),
        input: core.input,
        output: core.output,
        os_pid: core.os_pid,
        queued: driver.queued(),
        memory: size_of::<State>()
            + size_of_val(&**driver)
            + driver.queued()
            + core.data.memory_bytes(),
        parallelism: core.parallelism,
    })
}

pub struct Signals;

impl Ports for Signals {
    fn signal(&self, port: Port, signal: Signal<'_>) -> bool {
        port::with(port, None, |state| apply(state, signal)).is_some()
    }

    fn is_busy(&self, port: Port, waiter: Option<&Process>) -> bool {
        port::with(port, None, |state| state.core.is_busy_for(waiter)) == Some(true)
    }

    fn exists(&self, port: Port) -> bool {
        crate::table::contains(port)
    }

    fn command(&self, port: Port, data: &[u8]) {
        let heap = beamc_term::Heap::new();
        if let Some(data) = ByteQueue::from_iodata(heap.binary(data)) {
            port::with(port, None, |state| state.command(None, state.core.owner, data));
        }
    }

    fn is_alive(&self, port: Port) -> bool {
        port::with(port, None, |_| ()).is_some()
    }
}

fn apply(state: &mut State, signal: Signal<'_>) {
    let core = &mut state.core;
    match signal {
        Signal::Monitor { id, by } => _ = core.monitors.insert(id, by),
        Signal::Demonitor { id } => _ = core.monitors.remove(&id),
        Signal::Link(pid) => core.link(pid),
        Signal::Unlink(pid) => _ = core.unlink(pid),
        Signal::Exit { from, is_linked: true, .. } if !core.links.remove(&from) => {}
        Signal::Exit { from, reason, .. } if reason == atom!("normal") && from != core.owner => {}
        Signal::Exit { reason, .. } if reason == atom!("kill") => core.exit(atom!("killed").into()),
        Signal::Exit { reason, .. } => core.exit(OwnedTerm::lasting(reason)),
        Signal::Message { from, message } => {
            if obey(state, from, message).is_none() {
                let (port, owner) = (state.core.id, state.core.owner);
                signal::exit(port.into(), owner, atom!("badsig").term(), ExitKind::Explicit);
            }
        }
    }
}

/// `None` unless the message is one that a port takes, in the name of its owner.
fn obey(state: &mut State, from: Pid, message: Term<'_>) -> Option<()> {
    let [owner, request] = message.as_array()?;
    let owner = owner.as_pid().filter(|&owner| owner == state.core.owner)?;
    match request.as_array() {
        Some([tag, data]) if tag == atom!("command") => {
            state.command(None, from, ByteQueue::from_iodata(data)?);
        }
        Some([tag, new_owner]) if tag == atom!("connect") => {
            state.core.owner = new_owner.as_pid().filter(|&pid| beamc_vm::is_alive(pid))?;
            state.call(None, |_, io| io.tell(owner, (io.id(), atom!("connected"))));
        }
        None if request == atom!("close") => {
            state.core.report_request(from, |_| atom!("close").term());
            state.core.confirms_close = true;
            state.core.exit(atom!("normal").into());
        }
        _ => return None,
    }
    Some(())
}
