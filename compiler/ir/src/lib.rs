//! The typed SSA form of Erlang code, and the optimiser that works on it.

pub mod cfg;
pub mod facts;
pub mod function;
mod linkage;
pub mod liveness;
mod lower;
pub mod module;
mod optimiser;
mod passes;
mod print;
mod ssa;
pub mod symbols;
pub mod types;
mod verify;

pub use linkage::{ATOMS, Goal, LIBRARIES, Program};
pub use module::*;
pub use optimiser::{Error, compile};
