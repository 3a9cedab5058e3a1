//! The BIFs about processes, signals, exceptions, timers, time and the system as a whole.

mod calendar;
mod calls;
mod debug_state;
mod dictionary;
mod flags;
mod info;
mod monitors;
mod names;
mod node;
mod options;
mod processes;
mod remote_spawn;
mod sending;
mod spawn;
mod suspend;
mod system;
mod time;
mod timers;
mod unique;

pub use remote_spawn::prepare_for_remote_parent;
pub use system::{Services, System, install, system, system_version};
pub use unique::next_integer as unique_integer;
