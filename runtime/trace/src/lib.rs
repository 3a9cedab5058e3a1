//! Trace sessions, and the messages that tracers get.
//!
//! A [`Session`] gives [`Flags`] to processes and ports (`tracee`), and patterns to functions
//! (`function`). The virtual machine reports what marked processes do (`events`), and the
//! interpreter reports calls (`call`).

mod accounts;
mod call;
mod events;
mod flags;
pub mod function;
mod matching;
pub mod profile;
pub mod sequential;
mod session;
pub mod tracee;
mod tracer;

pub use accounts::{Counter, Tally};
pub use events::install;
pub use flags::{FlagList, Flags};
pub use matching::Specification;
pub use session::{Filter, Session, Settings};
pub use tracer::{Tracer, USES_PROCESSOR_TIME, after_delivery};
