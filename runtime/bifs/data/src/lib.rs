//! Native functions on plain data: whatever depends on its arguments alone.

mod atoms;
mod binary;
mod bit_syntax;
mod debug;
mod display;
mod external;
mod guards;
mod hashing;
mod identifiers;
mod iodata;
mod lists;
mod maps;
mod math;
#[cfg(target_env = "musl")]
mod math_on_musl;
mod number_text;
mod operators;
mod packets;
mod symbols;
mod text;
mod tuples;
mod unicode;
mod work;

pub use unicode::set_unicode_printable;
