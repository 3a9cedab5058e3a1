//! How atoms get their numbers.
//!
//! An atom known at build time is numbered by a hash of its name, so that compiled modules can
//! hold it as an immediate and still be shared between programs. When two names collide, the one
//! met later takes the next free number. Atoms made at run time count up from [`FIRST_DYNAMIC`].

use crate::term;

pub const FIRST_DYNAMIC: u32 = 1 << 26;

/// The section in which the runtime lists, NUL-terminated, the atoms that it holds as constants.
/// They are numbered first and must not collide with each other.
pub const RUNTIME_SECTION: &str = "beamc_atoms";

/// The number that an atom has unless another took it first.
#[inline]
pub const fn preferred_number(name: &[u8]) -> u32 {
    let mut hash = 0xcbf2_9ce4_8422_2325_u64;
    let mut index = 0;
    while index < name.len() {
        hash = (hash ^ name[index] as u64).wrapping_mul(0x100_0000_01b3);
        index += 1;
    }
    ((hash ^ hash >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 38) as u32
}

/// The number to try when `number` belongs to another atom.
#[inline]
pub const fn next_number(number: u32) -> u32 {
    (number + 1) % FIRST_DYNAMIC
}

pub const TRUE: u64 = term::atom(preferred_number(b"true"));
pub const FALSE: u64 = term::atom(preferred_number(b"false"));
