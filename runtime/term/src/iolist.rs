//! iodata: a binary, or a nested list of bytes and binaries whose tails may be binaries.

use std::borrow::Cow;

use crate::bit_syntax::Writer;
use crate::{Bits, Heap, Rope, Term};

#[derive(Clone, Copy)]
pub enum Piece<'h> {
    Byte(u8),
    /// Any bitstring: it is for the visitor to insist on whole bytes.
    Bits(Bits<'h>),
}

/// Visits the pieces in order. `None` if the term has another shape, or if `visit` gives `None`.
#[inline(always)]
pub fn walk<'h>(mut rest: Term<'h>, mut visit: impl FnMut(Piece<'h>) -> Option<()>) -> Option<()> {
    // The innermost tails stay in an array, which is cheaper than a vector that may have spilled.
    const NEAR: usize = 32;
    let (mut near, mut depth) = ([Term::NIL; NEAR], 0);
    let mut far = Vec::new();
    loop {
        while let Some((head, tail)) = rest.as_cons() {
            rest = tail;
            if let Some(value) = head.as_small() {
                visit(Piece::Byte(value.try_into().ok()?))?;
            } else if head.is_cons() {
                if !tail.is_nil() {
                    if depth == NEAR {
                        far.push(near);
                        depth = 0;
                    }
                    near[depth] = tail;
                    depth += 1;
                }
                rest = head;
            } else if !head.is_nil() {
                visit(Piece::Bits(head.as_bits()?))?;
            }
        }
        if !rest.is_nil() {
            visit(Piece::Bits(rest.as_bits()?))?;
        }
        if depth == 0 {
            let Some(outer) = far.pop() else { return Some(()) };
            (near, depth) = (outer, NEAR);
        }
        depth -= 1;
        rest = near[depth];
    }
}

/// The number of bytes. Shared parts can make it larger than any memory.
pub fn size(iodata: Term<'_>) -> Option<u128> {
    let mut size = 0;
    walk(iodata, |piece| {
        size += match piece {
            Piece::Byte(_) => 1,
            Piece::Bits(bits) => bits.is_binary().then_some(bits.bit_len() / 8)? as u128,
        };
        Some(())
    })?;
    Some(size)
}

/// The bytes, with large binaries left where they are.
#[inline]
pub fn gather(iodata: Term<'_>) -> Option<Rope<'_>> {
    let mut rope = Rope::default();
    gather_into(iodata, &mut rope)?;
    Some(rope)
}

/// After a failure, `rope` may have gained some of the bytes.
pub fn gather_into<'h>(iodata: Term<'h>, rope: &mut Rope<'h>) -> Option<()> {
    walk(iodata, |piece| {
        match piece {
            Piece::Byte(byte) => rope.bytes.push(byte),
            Piece::Bits(bits) => rope.push(bits.is_binary().then_some(bits)?),
        }
        Some(())
    })
}

/// Appends all the bytes. After a failure, `out` may have gained some of them.
pub fn append(iodata: Term<'_>, out: &mut Vec<u8>) -> Option<()> {
    walk(iodata, |piece| {
        match piece {
            Piece::Byte(byte) => out.push(byte),
            Piece::Bits(bits) => bits.is_binary().then_some(bits)?.append_to(out),
        }
        Some(())
    })
}

/// All the bytes in one run. Those of a lone binary are not copied.
#[inline]
pub fn bytes(iodata: Term<'_>) -> Option<Cow<'_, [u8]>> {
    match lone_binary(iodata) {
        Some(binary) => binary.as_binary(),
        None => Some(Cow::Owned(gather(iodata)?.to_vec())),
    }
}

#[inline]
pub fn to_binary<'h>(heap: &'h Heap, iodata: Term<'h>) -> Option<Term<'h>> {
    lone_binary(iodata).or_else(|| Some(gather(iodata)?.into_binary(heap)))
}

/// As [`to_binary`], where the binaries may be any bitstrings.
pub fn to_bitstring<'h>(heap: &'h Heap, list: Term<'h>) -> Option<Term<'h>> {
    let mut total = 0usize;
    walk(list, |piece| {
        total =
            total.checked_add(if let Piece::Bits(bits) = piece { bits.bit_len() } else { 8 })?;
        Some(())
    })?;
    Some(Writer::new_bitstring(heap, total, |writer| {
        walk(list, |piece| {
            match piece {
                Piece::Byte(byte) => writer.word(byte.into(), 8),
                Piece::Bits(bits) => writer.bits(bits),
            }
            Some(())
        });
    }))
}

/// `Binary` or `[Binary]`.
#[inline]
fn lone_binary(iodata: Term<'_>) -> Option<Term<'_>> {
    let only = iodata.as_cons().filter(|(_, tail)| tail.is_nil()).map_or(iodata, |(head, _)| head);
    only.is_binary().then_some(only)
}
