//! The functions of `erl_nif.h`, by topic. Those with a variable number of arguments are in C.

mod binaries;
mod environments;
mod maps;
mod processes;
mod queues;
mod resources;
mod select;
mod system;
mod terms;
mod text;
mod threads;

pub use processes::NifPid;
pub use resources::Monitor;
