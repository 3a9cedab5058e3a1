//! What generated code and the runtime agree on. `docs/architecture.md` explains the design.
//!
//! Every compiled module depends on this crate, so a change here empties the object cache.
#![no_std]

extern crate alloc;

pub mod atom;
pub mod bits;
pub mod context;
pub mod frame_table;
pub mod image;
pub mod instruction;
pub mod natives;
pub mod record;
mod release;
pub mod symbol;
mod target;
pub mod term;

pub use release::Release;
pub use target::Target;

/// Raise this when the layout or hashing of terms changes outside this crate (the order of map
/// keys, the shape of large maps): compiled modules hold literals laid out by the old rules.
pub const LITERAL_LAYOUT_VERSION: u32 = 2;
