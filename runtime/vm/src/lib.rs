//! Processes, signals, schedulers, timers and the code table, and the interface for natives.
//!
//! A native is a safe function that [`natives!`] exports. Services use the free functions here,
//! which work on any thread.

pub mod code;
mod collections;
mod exception;
pub mod halt;
mod instructions;
pub mod interpreter;
mod literals;
pub mod logger;
mod machine;
pub mod names;
mod native;
pub mod nifs;
pub mod ports;
pub mod process;
pub mod remote;
pub mod scheduler;
pub mod settings;
pub mod signal;
pub mod system_monitor;
pub mod time;
pub mod timer;
mod trace;
pub mod tracing;

pub use exception::Class;
pub use instructions::is_raising_apply;
pub use literals::retire_literals;
pub use native::{Bif, Counted, Cx, FromTerm, OrBadarg, Stop};
pub use process::table::is_alive;
pub use process::{Process, Stopped};
pub use scheduler::{Poller, set_poller};
pub use signal::{Peer, Watch, send, send_owned, send_with, visit, watch, watch_as};
pub use trace::{Location, backtrace_depth, set_backtrace_depth};

#[doc(hidden)]
pub use native::export;
