//! The operating system behind safe types.

pub mod address_space;
pub mod biased_lock;
pub mod child;
pub mod clock;
pub mod descriptor;
pub mod env;
pub mod errno;
pub mod file_names;
pub mod fs;
pub mod machine;
pub mod mapping;
pub mod net;
pub mod poll;
pub mod signal;
pub mod spin_lock;
pub mod terminal;
pub mod terminfo;
pub mod thread;
pub mod usage;
