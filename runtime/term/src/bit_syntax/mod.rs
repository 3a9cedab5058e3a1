//! The bit syntax: reading segments out of bitstrings, and building bitstrings from segments.

mod build;
mod read;
mod writer;

pub use build::{BuildError, Problem, build};
pub use read::UtfForm;
pub(crate) use writer::Writer;
pub use writer::writable;
