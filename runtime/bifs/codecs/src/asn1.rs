//! The natives of `asn1rt_nif`: BER as a tree of `{Tag, Binary | Children}`.
//!
//! A tag is `Class bsl 16 bor Number`.

use beamc_term::{Atom, Heap, Term, atom};
use beamc_vm::{Bif, Cx};

use crate::bytes_of;

beamc_vm::natives! {
    "asn1rt_nif" {
        "decode_ber_tlv_raw"/1 => decode,
        "encode_ber_tlv"/1 => encode,
    }
}

const CONSTRUCTED: u8 = 0x20;
/// In a tag's first byte, says that its number follows.
const LONG_TAG: u8 = 0x1F;
const INDEFINITE_LENGTH: u8 = 0x80;
/// Keeps the recursion within the stack that a native may use.
const MAX_DEPTH: usize = 1024;
const BYTES_PER_REDUCTION: usize = 4;

const INVALID_TAG: Atom = atom!("invalid_tag");
const INVALID_LENGTH: Atom = atom!("invalid_length");
const INVALID_VALUE: Atom = atom!("invalid_value");

fn decode<'p>(cx: &Cx<'p>, data: Term<'p>) -> Bif<Term<'p>> {
    let (heap, bytes) = (cx.heap(), bytes_of(data)?);
    let mut decoder = Decoder { heap, bytes: &bytes, position: 0 };
    let tree = decoder.element(bytes.len(), 0);
    cx.charge(decoder.position / BYTES_PER_REDUCTION);
    Ok(match tree {
        Ok(tree) => heap.make((tree, heap.binary(&bytes[decoder.position..]))),
        Err(reason) => heap.make((atom!("error"), (reason, decoder.position))),
    })
}

/// After an error, `position` is the one that the stock VM reports.
struct Decoder<'a, 'h> {
    heap: &'h Heap,
    bytes: &'a [u8],
    position: usize,
}

impl<'h> Decoder<'_, 'h> {
    /// One element, which lies before `end`.
    fn element(&mut self, end: usize, depth: usize) -> Result<Term<'h>, Atom> {
        let (tag, is_constructed) = self.tag(end)?;
        if depth == MAX_DEPTH {
            return Err(atom!("unknown"));
        }
        let value = match self.length(end)? {
            None if !is_constructed => return Err(INVALID_LENGTH),
            None => self.children_until_marker(end, depth)?,
            Some(length) if is_constructed => {
                let (end, mut children) = (self.position + length, self.heap.list_builder());
                while self.position < end {
                    children.push(self.element(end, depth + 1)?);
                }
                children.finish()
            }
            Some(length) => {
                self.position += length;
                self.heap.binary(&self.bytes[self.position - length..self.position])
            }
        };
        Ok(self.heap.make((tag, value)))
    }

    fn children_until_marker(&mut self, end: usize, depth: usize) -> Result<Term<'h>, Atom> {
        let mut children = self.heap.list_builder();
        loop {
            match self.bytes[self.position..end] {
                [] | [_] => return Err(INVALID_LENGTH),
                [0, 0, ..] => break,
                _ => children.push(self.element(end, depth + 1)?),
            }
        }
        self.position += 2;
        Ok(children.finish())
    }

    /// Leaves at least one byte for the length. A tag's number has at most 14 bits.
    fn tag(&mut self, end: usize) -> Result<(u32, bool), Atom> {
        let bytes = &self.bytes[self.position..end];
        let (number, size) = match *bytes {
            [first, _, ..] if first & LONG_TAG != LONG_TAG => (u32::from(first & LONG_TAG), 1),
            [_, low @ ..0x80, _, ..] => (low.into(), 2),
            [_, high, low @ ..0x80, ..] => (u32::from(high & 0x7F) << 7 | u32::from(low), 3),
            [_, _, _, ..] => {
                self.position += 2;
                return Err(INVALID_TAG);
            }
            _ => return Err(INVALID_VALUE),
        };
        self.position += size;
        if self.position == end {
            return Err(INVALID_TAG);
        }
        Ok((u32::from(bytes[0] >> 6) << 16 | number, bytes[0] & CONSTRUCTED != 0))
    }

    /// `None` if it is indefinite. Otherwise that many bytes follow before `end`.
    fn length(&mut self, end: usize) -> Result<Option<usize>, Atom> {
        let first = self.bytes[self.position];
        let mut length = u32::from(first);
        if first > INDEFINITE_LENGTH {
            let digits = self.bytes[self.position + 1..end].get(..usize::from(first & 0x7F));
            length = 0;
            for &digit in digits.ok_or(INVALID_LENGTH)? {
                self.position += 1;
                length = length.checked_mul(256).ok_or(INVALID_LENGTH)? | u32::from(digit);
            }
        }
        let length = (first != INDEFINITE_LENGTH).then_some(length as usize);
        if length.is_some_and(|length| length >= end - self.position) {
            return Err(INVALID_VALUE);
        }
        self.position += 1;
        Ok(length)
    }
}

fn encode<'p>(cx: &Cx<'p>, tree: Term<'p>) -> Bif<Term<'p>> {
    let Some(mut bytes) = encode_backwards(tree) else {
        return Ok(cx.heap().make((atom!("error"), -1)));
    };
    bytes.reverse();
    cx.charge(bytes.len() / BYTES_PER_REDUCTION);
    Ok(cx.heap().binary_from_vec(bytes))
}

/// Going from the last byte to the first, each length is known by the time it is written.
fn encode_backwards(tree: Term<'_>) -> Option<Vec<u8>> {
    enum Step<'h> {
        Element(Term<'h>),
        Header { tag: u32, form: u8, start: usize },
    }
    let (mut bytes, mut steps) = (Vec::new(), vec![Step::Element(tree)]);
    while let Some(step) = steps.pop() {
        match step {
            Step::Element(element) => {
                let &[tag, value, ..] = element.as_tuple()? else { return None };
                let form = if value.is_list() { CONSTRUCTED } else { 0 };
                steps.push(Step::Header { tag: tag.as_int()?, form, start: bytes.len() });
                if value.is_list() {
                    steps.extend(value.to_vec()?.into_iter().map(Step::Element));
                } else {
                    bytes.extend(value.as_binary()?.iter().rev());
                }
            }
            Step::Header { tag, form, start } => {
                put_length_backwards(bytes.len() - start, &mut bytes);
                put_tag_backwards(tag, form, &mut bytes);
            }
        }
    }
    Some(bytes)
}

fn put_length_backwards(length: usize, bytes: &mut Vec<u8>) {
    if length < INDEFINITE_LENGTH.into() {
        return bytes.push(length as u8);
    }
    let digits = length.ilog(256) as usize + 1;
    bytes.extend(&length.to_le_bytes()[..digits]);
    bytes.push(0x80 | digits as u8);
}

fn put_tag_backwards(tag: u32, form: u8, bytes: &mut Vec<u8>) {
    let (first, number) = (((tag >> 16) as u8) << 6 | form, tag as u16);
    if number < LONG_TAG.into() {
        return bytes.push(first | number as u8);
    }
    bytes.push(number as u8 & 0x7F);
    bytes.extend((1..=number.ilog(128)).map(|digit| (number >> (7 * digit)) as u8 | 0x80));
    bytes.push(first | LONG_TAG);
}
