//! The operating system behind safe types.

pub mod clock;
pub mod machine;
pub mod mapping;
pub mod spin_lock;
