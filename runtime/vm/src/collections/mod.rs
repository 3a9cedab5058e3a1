//! Containers shaped for the virtual machine's needs.

mod append_map;
mod small_map;

pub use append_map::AppendMap;
pub use small_map::SmallMap;

/// Spreads a counter or an address over all the bits of a hash.
#[inline]
pub fn mix(word: u64) -> u64 {
    let product = u128::from(word) * 0x9e37_79b9_7f4a_7c15;
    (product >> 64) as u64 ^ product as u64
}
