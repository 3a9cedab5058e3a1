//! Appends tokens to a buffer, choosing the encodings that `term_to_binary` chooses.
//!
//! A whole term starts with [`version`]. After a header, the caller writes the children.

use crate::tag;
use crate::token::{AtomRef, ExternalFun, Fun, Pid, Port, Reference};

/// The longest list of bytes that [`string`] can hold.
pub const MAX_STRING_LEN: usize = u16::MAX as usize;

#[inline]
pub fn version(out: &mut Vec<u8>) {
    out.push(tag::VERSION);
}

#[inline]
pub fn int(out: &mut Vec<u8>, value: i64) {
    if let Ok(byte) = u8::try_from(value) {
        out.extend_from_slice(&[tag::SMALL_INTEGER, byte]);
    } else if let Ok(word) = i32::try_from(value) {
        header(out, tag::INTEGER, word as u32);
    } else {
        big(out, value < 0, &[value.unsigned_abs()]);
    }
}

/// An integer outside `i32`. The least significant word comes first.
pub fn big(out: &mut Vec<u8>, negative: bool, magnitude: &[u64]) {
    let top = magnitude.iter().rposition(|&word| word != 0);
    let len = top.map_or(0, |top| (top + 1) * 8 - magnitude[top].leading_zeros() as usize / 8);
    match u8::try_from(len) {
        Ok(len) => out.extend_from_slice(&[tag::SMALL_BIG, len]),
        Err(_) => header(out, tag::LARGE_BIG, len as u32),
    }
    out.push(negative.into());
    out.extend(magnitude.iter().flat_map(|word| word.to_le_bytes()).take(len));
}

#[inline]
pub fn float(out: &mut Vec<u8>, value: f64) {
    out.push(tag::NEW_FLOAT);
    out.extend_from_slice(&value.to_be_bytes());
}

/// A float as `{minor_version, 0}` writes it: C's `%.20e`, padded with zeros.
pub fn float_text(out: &mut Vec<u8>, value: f64) {
    let text = format!("{value:.20e}");
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    let (sign, digits) = exponent.strip_prefix('-').map_or(('+', exponent), |digits| ('-', digits));
    out.push(tag::FLOAT);
    let end = out.len() + 31;
    out.extend_from_slice(format!("{mantissa}e{sign}{digits:0>2}").as_bytes());
    out.resize(end, 0);
}

#[inline]
pub fn atom(out: &mut Vec<u8>, text: &str) {
    match u8::try_from(text.len()) {
        Ok(len) => out.extend_from_slice(&[tag::SMALL_ATOM_UTF8, len]),
        Err(_) => short_header(out, tag::ATOM_UTF8, text.len()),
    }
    out.extend_from_slice(text.as_bytes());
}

/// An atom as minor versions 0 and 1 write it: in Latin-1 when it can be.
pub fn atom_latin1(out: &mut Vec<u8>, text: &str) {
    if text.chars().any(|character| character > '\u{ff}') {
        return atom(out, text);
    }
    short_header(out, tag::ATOM, text.chars().count());
    out.extend(text.chars().map(|character| character as u8));
}

#[inline]
pub fn atom_ref(out: &mut Vec<u8>, name: &AtomRef<'_>) {
    match name {
        AtomRef::Text(text) => atom(out, text),
        AtomRef::Cached(index) => out.extend_from_slice(&[tag::ATOM_CACHE_REF, *index]),
    }
}

#[inline]
pub fn nil(out: &mut Vec<u8>) {
    out.push(tag::NIL);
}

/// A proper list of 1 to [`MAX_STRING_LEN`] bytes.
#[inline]
pub fn string(out: &mut Vec<u8>, bytes: &[u8]) {
    string_header(out, bytes.len());
    out.extend_from_slice(bytes);
}

/// As [`string`], for a caller that appends the bytes itself.
#[inline]
pub fn string_header(out: &mut Vec<u8>, len: usize) {
    debug_assert!(len <= MAX_STRING_LEN);
    short_header(out, tag::STRING, len);
}

/// `len` elements and a tail must follow.
#[inline]
pub fn list_header(out: &mut Vec<u8>, len: u32) {
    header(out, tag::LIST, len);
}

#[inline]
pub fn tuple_header(out: &mut Vec<u8>, arity: u32) {
    match u8::try_from(arity) {
        Ok(arity) => out.extend_from_slice(&[tag::SMALL_TUPLE, arity]),
        Err(_) => header(out, tag::LARGE_TUPLE, arity),
    }
}

#[inline]
pub fn map_header(out: &mut Vec<u8>, size: u32) {
    header(out, tag::MAP, size);
}

/// A bitstring of under 4 GiB, held in the first `bit_len` bits of `bytes`.
#[inline]
pub fn bits(out: &mut Vec<u8>, bytes: &[u8], bit_len: u64) {
    bits_header(out, bit_len);
    let whole = (bit_len / 8) as usize;
    out.extend_from_slice(&bytes[..whole]);
    if !bit_len.is_multiple_of(8) {
        out.push(bytes[whole] & !(0xff >> (bit_len % 8)));
    }
}

/// As [`bits`], for a caller that appends the bytes itself, with unused bits zero.
#[inline]
pub fn bits_header(out: &mut Vec<u8>, bit_len: u64) {
    let len = bit_len.div_ceil(8) as u32;
    match (bit_len % 8) as u8 {
        0 => header(out, tag::BINARY, len),
        last_bits => {
            header(out, tag::BIT_BINARY, len);
            out.push(last_bits);
        }
    }
}

pub fn pid(out: &mut Vec<u8>, pid: &Pid<'_>) {
    out.push(tag::NEW_PID);
    atom_ref(out, &pid.node);
    words(out, &[pid.id, pid.serial, pid.creation]);
}

pub fn port(out: &mut Vec<u8>, port: &Port<'_>) {
    out.push(tag::V4_PORT);
    atom_ref(out, &port.node);
    out.extend_from_slice(&port.id.to_be_bytes());
    words(out, &[port.creation]);
}

pub fn reference(out: &mut Vec<u8>, reference: &Reference<'_>) {
    short_header(out, tag::NEWER_REFERENCE, reference.len.into());
    atom_ref(out, &reference.node);
    words(out, &[reference.creation]);
    words(out, &reference.words[..reference.len.into()]);
}

pub fn external_fun(out: &mut Vec<u8>, fun: &ExternalFun<'_>) {
    out.push(tag::EXPORT);
    atom_ref(out, &fun.module);
    atom_ref(out, &fun.function);
    int(out, fun.arity.into());
}

/// Starts a local fun. Write its captured values, then pass the result to [`end_fun`].
#[must_use]
pub fn begin_fun(out: &mut Vec<u8>, fun: &Fun<'_>) -> usize {
    header(out, tag::NEW_FUN, 0);
    let size_field = out.len() - 4;
    out.push(fun.arity);
    out.extend_from_slice(&fun.uniq);
    words(out, &[fun.index, fun.free_count]);
    atom_ref(out, &fun.module);
    int(out, fun.old_index.into());
    int(out, fun.old_uniq.into());
    pid(out, &fun.creator);
    size_field
}

pub fn end_fun(out: &mut [u8], size_field: usize) {
    let size = (out.len() - size_field) as u32;
    out[size_field..size_field + 4].copy_from_slice(&size.to_be_bytes());
}

#[inline]
fn header(out: &mut Vec<u8>, kind: u8, value: u32) {
    let [a, b, c, d] = value.to_be_bytes();
    out.extend_from_slice(&[kind, a, b, c, d]);
}

#[inline]
fn short_header(out: &mut Vec<u8>, kind: u8, len: usize) {
    let [high, low] = (len as u16).to_be_bytes();
    out.extend_from_slice(&[kind, high, low]);
}

fn words(out: &mut Vec<u8>, values: &[u32]) {
    out.extend(values.iter().flat_map(|value| value.to_be_bytes()));
}
