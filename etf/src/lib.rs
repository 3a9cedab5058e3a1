//! The external term format.
//!
//! [`Reader`] and [`write`] work token by token and build nothing, so the runtime can go straight
//! between bytes and heap terms. [`Value`] is an owned tree for literals, boot scripts and the like.

mod display;
mod envelope;
mod error;
mod reader;
pub mod tag;
mod token;
mod value;
mod value_codec;
pub mod write;

pub use display::AtomSyntax;
pub use envelope::{Envelope, compress};
pub use error::Error;
pub use reader::Reader;
pub use token::{
    AtomRef, ExternalFun, Fun, MAX_REFERENCE_WORDS, Pid, Port, Record, Reference, Token,
};
pub use value::{Opaque, Value};
pub use value_codec::MAX_DEPTH;
