//! The interpreter, for modules that arrive at run time.
//!
//! [`Module::new`] translates a .beam file into instructions that need no more decoding (`op`), and
//! `run` executes them on the registers and frames of `machine`. Entries lead here like to any
//! native, so compiled and interpreted code call each other freely.

mod constants;
mod join;
mod machine;
mod maps;
mod mark;
mod matching;
mod module;
mod natives;
mod op;
pub mod probe;
mod run;
mod translate;
mod translate_bits;
mod translate_calls;
mod translate_records;

pub use module::{LoadError, Module, memory, nif_candidates};
