//! Lists to and from binaries.

use beamc_term::{Bits, Heap, Term, iolist};
use beamc_vm::{Bif, Cx, OrBadarg, Stop, natives};

use crate::work::Charge;

natives! {
    "erlang" {
        "iolist_size"/1 => iolist_size,
        "iolist_to_binary"/1 => iolist_to_binary,
        "iolist_to_iovec"/1 => iolist_to_iovec,
        "list_to_binary"/1 => list_to_binary,
        "list_to_bitstring"/1 => list_to_bitstring,
        "binary_to_list"/1 => binary_to_list,
        "binary_to_list"/3 => range_to_list,
        "bitstring_to_list"/1 => bitstring_to_list,
    }
    "binary" {
        "list_to_bin"/1 => list_to_binary,
    }
}

fn iolist_size<'p>(cx: &Cx<'p>, iodata: Term<'p>) -> Bif<u128> {
    /// Large binaries take no time to measure, so the size says little about the work.
    const MOST_CHARGED: u128 = 1 << 19;
    let size = iolist::size(iodata).or_badarg()?;
    cx.charge_bytes(size.min(MOST_CHARGED) as usize);
    Ok(size)
}

#[inline]
fn joined<'p>(
    cx: &Cx<'p>,
    list: Term<'p>,
    join: impl FnOnce(&'p Heap, Term<'p>) -> Option<Term<'p>>,
) -> Bif<Term<'p>> {
    let made = list.is_list().then(|| join(cx.heap(), list)).flatten();
    let why = || if iolist::is_too_large(list) { Stop::SYSTEM_LIMIT } else { Stop::BADARG };
    let made = made.ok_or_else(why)?;
    cx.charge_bytes(made.as_bits().map_or(0, Bits::byte_len));
    Ok(made)
}

fn iolist_to_binary<'p>(cx: &Cx<'p>, iodata: Term<'p>) -> Bif<Term<'p>> {
    if iodata.is_binary() { Ok(iodata) } else { list_to_binary(cx, iodata) }
}

fn list_to_binary<'p>(cx: &Cx<'p>, list: Term<'p>) -> Bif<Term<'p>> {
    joined(cx, list, iolist::to_binary)
}

fn list_to_bitstring<'p>(cx: &Cx<'p>, list: Term<'p>) -> Bif<Term<'p>> {
    joined(cx, list, iolist::to_bitstring)
}

fn iolist_to_iovec<'p>(cx: &Cx<'p>, iodata: Term<'p>) -> Bif<Term<'p>> {
    if iodata.as_bits().and_then(Bits::aligned_bytes).is_some_and(|bytes| !bytes.is_empty()) {
        return Ok(cx.heap().cons(iodata, Term::NIL));
    }
    let rope = iolist::gather(iodata).or_badarg()?;
    cx.charge_bytes(rope.bytes.len());
    Ok(rope.to_iovec(cx.heap()))
}

#[inline]
fn to_list<'p>(cx: &Cx<'p>, binary: Option<Bits<'p>>, tail: Term<'p>) -> Bif<Term<'p>> {
    let bytes = binary.filter(|bits| bits.is_binary()).or_badarg()?.bytes();
    cx.charge_items(bytes.len());
    Ok(cx.heap().byte_list(&bytes, tail))
}

fn binary_to_list<'p>(cx: &Cx<'p>, binary: Bits<'p>) -> Bif<Term<'p>> {
    to_list(cx, Some(binary), Term::NIL)
}

/// The positions count from 1, and both are included.
fn range_to_list<'p>(cx: &Cx<'p>, binary: Bits<'p>, first: usize, last: usize) -> Bif<Term<'p>> {
    let is_valid = binary.is_binary() && (1..=last).contains(&first);
    to_list(
        cx,
        is_valid.then(|| binary.byte_part(first - 1, last - first + 1)).flatten(),
        Term::NIL,
    )
}

fn bitstring_to_list<'p>(cx: &Cx<'p>, bits: Bits<'p>) -> Bif<Term<'p>> {
    let (whole, odd) = (bits.bit_len() & !7, bits.bit_len() % 8);
    let tail = cx.heap().list(bits.part(whole, odd).filter(|_| odd > 0));
    to_list(cx, bits.part(0, whole), tail)
}
