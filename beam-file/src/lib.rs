//! Reads .beam files into typed instructions.
//!
//! [`Module::parse`] decodes everything and checks every index, label and register number, so its
//! users can index without checks. [`Summary`] and [`Container`] are for callers that need less.

pub mod bundle;
mod code;
mod code_bits;
mod code_old_bits;
mod container;
mod cursor;
mod error;
mod instruction;
mod literals;
mod module;
mod nifs;
mod opcode;
mod operand;
mod operand_reader;
mod prediction;
mod records;
mod summary;
mod survey;
mod tables;
mod types;

pub use container::Container;
pub use error::Error;
pub use instruction::*;
pub use module::{Export, Function, Import, Lambda, Module};
pub use operand::*;
pub use records::{Record, RecordBase, RecordInstruction};
pub use summary::Summary;
pub use types::Type;
