//! The `binary` module, and taking parts of binaries.

mod pattern;
mod search;

use std::borrow::Cow;
use std::ops::Range;

use beamc_term::number::Integer;
use beamc_term::{Atom, Bits, Term, atom};
use beamc_vm::{Bif, Cx, OrBadarg, Stop, natives};

use crate::work::Charge;

natives! {
    "erlang" {
        "binary_part"/2 => part_by_pair,
        "binary_part"/3 => part,
        "split_binary"/2 => split_binary,
    }
    "binary" {
        "at"/2 => at,
        "first"/1 => first,
        "last"/1 => last,
        "part"/2 => part_by_pair,
        "part"/3 => part,
        "copy"/1 => copy_once,
        "copy"/2 => copy,
        "referenced_byte_size"/1 => referenced_byte_size,
        "encode_unsigned"/1 => encode_big_endian,
        "encode_unsigned"/2 => encode_unsigned,
        "decode_unsigned"/1 => decode_big_endian,
        "decode_unsigned"/2 => decode_unsigned,
        "longest_common_prefix"/1 => longest_common_prefix,
        "longest_common_suffix"/1 => longest_common_suffix,
    }
}

#[inline]
fn binary(term: Term<'_>) -> Bif<Bits<'_>> {
    term.as_bits().filter(|bits| bits.is_binary()).or_badarg()
}

/// A negative length counts back from `start`.
#[inline]
fn range(start: Term<'_>, length: Term<'_>, size: usize) -> Option<Range<usize>> {
    let start = usize::try_from(start.as_small()?).ok()?;
    let end = start.checked_add_signed(length.as_small()?.try_into().ok()?)?;
    Some(start.min(end)..start.max(end)).filter(|range| range.end <= size)
}

#[inline]
fn part<'p>(_: &Cx<'p>, subject: Term<'p>, start: Term<'p>, length: Term<'p>) -> Bif<Bits<'p>> {
    let bits = binary(subject)?;
    let range = range(start, length, bits.byte_len()).or_badarg()?;
    bits.byte_part(range.start, range.len()).or_badarg()
}

fn part_by_pair<'p>(cx: &Cx<'p>, subject: Term<'p>, pair: Term<'p>) -> Bif<Bits<'p>> {
    let [start, length] = pair.as_array().or_badarg()?;
    part(cx, subject, start, length)
}

fn split_binary<'p>(_: &Cx<'p>, bits: Bits<'p>, position: usize) -> Bif<(Bits<'p>, Bits<'p>)> {
    let front = bits.byte_part(0, position).or_badarg()?;
    Ok((front, bits.part(front.bit_len(), bits.bit_len() - front.bit_len()).or_badarg()?))
}

fn at<'p>(_: &Cx<'p>, subject: Term<'p>, index: usize) -> Bif<u8> {
    binary(subject)?.byte(index).or_badarg()
}

fn first<'p>(cx: &Cx<'p>, subject: Term<'p>) -> Bif<u8> {
    at(cx, subject, 0)
}

fn last<'p>(cx: &Cx<'p>, subject: Term<'p>) -> Bif<u8> {
    at(cx, subject, binary(subject)?.byte_len().wrapping_sub(1))
}

fn copy_once<'p>(cx: &Cx<'p>, subject: Term<'p>) -> Bif<Term<'p>> {
    copy(cx, subject, 1)
}

fn copy<'p>(cx: &Cx<'p>, subject: Term<'p>, times: usize) -> Bif<Term<'p>> {
    let bytes = binary(subject)?.bytes();
    let total = bytes.len().checked_mul(times).filter(|&total| total <= Bits::MOST_BYTES);
    let total = total.ok_or(Stop::SYSTEM_LIMIT)?;
    cx.charge_bytes(total);
    if total <= bytes.len() {
        return Ok(cx.heap().binary(&bytes[..total]));
    }
    Ok(cx.heap().binary_with(total, |out| {
        let mut done = bytes.len();
        out[..done].copy_from_slice(&bytes);
        while done < total {
            let step = done.min(total - done);
            out.copy_within(..step, done);
            done += step;
        }
    }))
}

fn referenced_byte_size<'p>(_: &Cx<'p>, subject: Term<'p>) -> Bif<usize> {
    // A small part is copied out at the next collection, so it keeps nothing else alive.
    Ok(match binary(subject)? {
        bits if bits.byte_len() <= beamc_abi::bits::HEAP_LIMIT_BYTES => bits.byte_len(),
        bits => bits.referenced_bytes(),
    })
}

fn is_little(endianness: Atom) -> Bif<bool> {
    let little = endianness == atom!("little");
    (little || endianness == atom!("big")).then_some(little).or_badarg()
}

fn encode_big_endian<'p>(cx: &Cx<'p>, value: Term<'p>) -> Bif<Term<'p>> {
    encode_unsigned(cx, value, atom!("big"))
}

fn encode_unsigned<'p>(cx: &Cx<'p>, value: Term<'p>, endianness: Atom) -> Bif<Term<'p>> {
    let value = Integer::of(value).filter(|value| !value.is_negative()).or_badarg()?;
    let little = is_little(endianness)?;
    Ok(cx.heap().binary_with(value.bit_length().div_ceil(8).max(1), |out| {
        for (out, digit) in out.chunks_mut(8).zip(value.digits()) {
            out.copy_from_slice(&digit.to_le_bytes()[..out.len()]);
        }
        if !little {
            out.reverse();
        }
    }))
}

fn decode_big_endian<'p>(cx: &Cx<'p>, subject: Term<'p>) -> Bif<Term<'p>> {
    decode_unsigned(cx, subject, atom!("big"))
}

fn decode_unsigned<'p>(cx: &Cx<'p>, subject: Term<'p>, endianness: Atom) -> Bif<Term<'p>> {
    let (bits, little) = (binary(subject)?, is_little(endianness)?);
    cx.charge_bytes(bits.byte_len());
    bits.integer(cx.heap(), little, false).ok_or(Stop::SYSTEM_LIMIT)
}

fn longest_common<'p>(
    cx: &Cx<'p>,
    list: Term<'p>,
    shared: impl Fn(&[u8], &[u8]) -> usize,
) -> Bif<usize> {
    let binaries: Option<Vec<Cow<[u8]>>> =
        list.try_items().map(|item| item.ok()?.as_binary()).collect();
    let binaries = binaries.or_badarg()?;
    let (first, others) = binaries.split_first().or_badarg()?;
    let lengths = others.iter().map(|other| shared(first, other));
    Ok(lengths.inspect(|&length| cx.charge_bytes(length)).min().unwrap_or(first.len()))
}

fn longest_common_prefix<'p>(cx: &Cx<'p>, list: Term<'p>) -> Bif<usize> {
    longest_common(cx, list, |a, b| {
        let blocks = equal_count(a.as_chunks::<16>().0, b.as_chunks::<16>().0) * 16;
        blocks + equal_count(&a[blocks..], &b[blocks..])
    })
}

fn longest_common_suffix<'p>(cx: &Cx<'p>, list: Term<'p>) -> Bif<usize> {
    longest_common(cx, list, |a, b| {
        let blocks =
            equal_count(a.as_rchunks::<16>().1.iter().rev(), b.as_rchunks::<16>().1.iter().rev())
                * 16;
        blocks + equal_count(a.iter().rev().skip(blocks), b.iter().rev().skip(blocks))
    })
}

fn equal_count<T: PartialEq>(
    a: impl IntoIterator<Item = T>,
    b: impl IntoIterator<Item = T>,
) -> usize {
    a.into_iter().zip(b).take_while(|(a, b)| a == b).count()
}
