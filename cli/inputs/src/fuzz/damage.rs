//! Random changes to bytes and to terms.

use beamc_etf::Value;
use fastrand::Rng;

/// Counts and sizes at which readers go wrong.
const EDGES: [u32; 7] = [0, 1, 0xff, 0xffff, 0x7fff_ffff, 0x8000_0000, u32::MAX];

pub fn pick<'a, T>(rng: &mut Rng, items: &'a [T]) -> &'a T {
    &items[rng.usize(..items.len())]
}

/// Changes a few bytes, and keeps the length.
pub fn overwrite(rng: &mut Rng, bytes: &mut [u8]) {
    for _ in 0..rng.usize(1..=2).min(bytes.len()) {
        let at = rng.usize(..bytes.len());
        match rng.u8(..8) {
            0 => bytes[at] = rng.u8(..),
            1 => bytes[at] = *pick(rng, bytes),
            2 => {
                let edge = pick(rng, &EDGES).to_be_bytes();
                bytes[at..].iter_mut().zip(edge).for_each(|(byte, new)| *byte = new);
            }
            // In code, this keeps an operand's kind and changes its number.
            3..6 => bytes[at] ^= rng.u8(..) & 0xf0,
            _ => bytes[at] ^= 1 << rng.u8(..8),
        }
    }
}

/// A copy with bytes changed, dropped or repeated.
pub fn bytes(rng: &mut Rng, original: &[u8]) -> Vec<u8> {
    let mut bytes = original.to_vec();
    let start = rng.usize(..=bytes.len());
    let end = (start + rng.usize(1..40)).min(bytes.len());
    match rng.u8(..8) {
        0 => bytes.truncate(start),
        1 => drop(bytes.drain(start..end)),
        2 => drop(bytes.splice(start..start, original[start..end].repeat(rng.usize(1..500)))),
        _ => overwrite(rng, &mut bytes),
    }
    bytes
}

/// Puts one of `others` somewhere in a term, or drops an element.
pub fn term(rng: &mut Rng, term: &mut Value, others: &[Value]) {
    let is_text = term.as_string().is_some();
    match term {
        Value::Tuple(items) | Value::List(items, _) if !is_text && rng.u8(..8) > 0 => {
            match items.len() {
                0 => items.push(pick(rng, others).clone()),
                count @ 2.. if rng.u8(..8) == 0 => drop(items.remove(rng.usize(..count))),
                count => {
                    let index = rng.usize(..count);
                    self::term(rng, &mut items[index], others)
                }
            }
        }
        _ => *term = pick(rng, others).clone(),
    }
}
