//! Ports, with the drivers that ERTS has built in, and the poller.
//!
//! A port is a driver behind a lock. It has no task of its own: a command runs on the thread of the
//! process that gives it, and input is read by the scheduler that polls.

mod driver;
mod inet;
mod input;
mod operations;
mod os_mon;
mod os_signals;
mod pipe;
mod port;
mod queue;
mod ram_file;
mod reactor;
mod reader;
mod resolver;
mod spare;
mod table;
mod trace_output;
pub mod tunnel;
mod watch;

use beamc_sys::errno::{self, Errno};
use beamc_term::{Atom, atom};

pub use operations::{
    BUILT_IN_DRIVERS, Info, Target, close, command, connect, control, data, force_command, info,
    open, set_data,
};
pub use os_mon::Monitor;
pub use os_signals::{OnInterrupt, divert_terminal_signals, set_signal};
pub use pipe::{Framing, Program, Settings};
pub use queue::ByteQueue;
pub use reactor::send_on_standard_input;
pub use table::{all, count, limit, traffic};
pub use watch::{Watch, Watcher};

/// Call this once, before any process runs. It starts no thread.
pub fn start(on_interrupt: OnInterrupt, port_limit: Option<usize>) -> std::io::Result<()> {
    beamc_sys::descriptor::reserve_standard_descriptors();
    if let Some(limit) = port_limit {
        table::set_limit(limit);
    }
    reactor::start()?;
    port::open_first();
    os_signals::start(on_interrupt)?;
    beamc_vm::ports::install(&operations::Signals);
    beamc_vm::halt::on_halt(|flush| {
        if flush {
            port::flush_all();
        }
        beamc_sys::terminal::restore();
    });
    Ok(())
}

pub fn errno_atom(error: Errno) -> Atom {
    Atom::intern(errno::name(error)).unwrap_or(atom!("system_limit"))
}
