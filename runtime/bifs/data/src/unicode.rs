//! The `unicode` module's conversions from Latin-1 and UTF-8. Its Erlang code does the others.

use std::sync::atomic::{AtomicBool, Ordering};

use beamc_term::{Atom, Bits, Heap, Rope, Sink, Term, atom};
use beamc_vm::{Bif, Cx, Stop, natives};
use smallvec::SmallVec;

use crate::text;
use crate::work::Charge;

natives! {
    "unicode" {
        "bin_is_7bit"/1 => bin_is_7bit,
        "characters_to_binary"/2 => characters_to_binary,
        "characters_to_list"/2 => characters_to_list,
    }
    "io" {
        "printable_range"/0 => printable_range,
    }
}

static UNICODE_PRINTABLE: AtomicBool = AtomicBool::new(false);

/// The emulator flag `+pc unicode`.
pub fn set_unicode_printable(printable: bool) {
    UNICODE_PRINTABLE.store(printable, Ordering::Relaxed);
}

fn printable_range(_: &Cx<'_>) -> Bif<Atom> {
    Ok(if UNICODE_PRINTABLE.load(Ordering::Relaxed) { atom!("unicode") } else { atom!("latin1") })
}

fn bin_is_7bit<'p>(cx: &Cx<'p>, term: Term<'p>) -> Bif<bool> {
    Ok(term
        .as_binary()
        .inspect(|bytes| cx.charge_bytes(bytes.len()))
        .is_some_and(|bytes| bytes.is_ascii()))
}

/// A list of code points.
#[inline]
pub fn string<'h>(heap: &'h Heap, text: &str) -> Term<'h> {
    if text.is_ascii() { heap.byte_list(text.as_bytes(), Term::NIL) } else { heap.string(text) }
}

/// Whether the encoding is Latin-1. `None` if it is not UTF-8 either.
fn is_latin1(encoding: Term<'_>) -> Option<bool> {
    let latin1 = encoding == atom!("latin1");
    (latin1 || encoding == atom!("unicode") || encoding == atom!("utf8")).then_some(latin1)
}

#[inline]
fn as_utf8(bytes: &[u8]) -> Option<&str> {
    simdutf8::basic::from_utf8(bytes).ok()
}

fn characters_to_binary<'p>(cx: &Cx<'p>, data: Term<'p>, encoding: Term<'p>) -> Bif<Term<'p>> {
    let Some(latin1) = is_latin1(encoding) else {
        return Err(cx.call(
            atom!("unicode"),
            atom!("characters_to_binary_int"),
            &[data, encoding],
        ));
    };
    if let Some(bytes) = data.as_binary()
        && if latin1 { bytes.is_ascii() } else { as_utf8(&bytes).is_some() }
    {
        cx.charge_bytes(bytes.len());
        return Ok(data);
    }
    convert(cx, data, latin1, |utf8| utf8.into_binary(cx.heap()))
}

fn characters_to_list<'p>(cx: &Cx<'p>, data: Term<'p>, encoding: Term<'p>) -> Bif<Term<'p>> {
    let Some(latin1) = is_latin1(encoding) else {
        return Err(cx.call(atom!("unicode"), atom!("characters_to_list_int"), &[data, encoding]));
    };
    if let Some(bytes) = data.as_binary().filter(|_| !latin1)
        && let Some(text) = as_utf8(&bytes)
    {
        cx.charge_items(text.len());
        return Ok(string(cx.heap(), text));
    }
    convert(cx, data, latin1, |utf8| {
        string(cx.heap(), as_utf8(&utf8.bytes).expect("only whole characters were kept"))
    })
}

fn convert<'p>(
    cx: &Cx<'p>,
    data: Term<'p>,
    latin1: bool,
    finish: impl FnOnce(Rope<'p>) -> Term<'p>,
) -> Bif<Term<'p>> {
    let heap = cx.heap();
    let mut converter = Converter { heap, latin1, partial: SmallVec::new() };
    let mut out = Rope::default();
    let rest = converter.walk(data, &mut out);
    if rest.is_some_and(|rest| !is_chardata(rest)) || !(data.is_list() || data.is_binary()) {
        return Err(Stop::BADARG);
    }
    let partial = converter.partial;
    cx.charge_items(out.len());
    let converted = finish(out);
    let (verdict, rest) = match (rest, &partial[..]) {
        (None, []) => return Ok(converted),
        (None, [_, following @ ..]) if following.iter().all(|byte| byte & 0xC0 == 0x80) => {
            (atom!("incomplete"), heap.binary(&partial))
        }
        (None, _) => (atom!("error"), heap.binary(&partial)),
        (Some(rest), []) => (atom!("error"), rest),
        (Some(rest), _) => (atom!("error"), heap.list([heap.binary(&partial), rest])),
    };
    Ok(heap.make((verdict, converted, rest)))
}

/// Whether the term is made of the right types. As on BEAM, nothing after a bignum is looked at.
fn is_chardata(data: Term<'_>) -> bool {
    let mut pending = vec![data];
    while let Some(data) = pending.pop() {
        match data.as_cons() {
            Some((head, _)) if head.as_big().is_some() => break,
            Some((head, tail)) if head.is_small() => pending.push(tail),
            Some((head, tail)) => pending.extend([tail, head]),
            None if data.is_nil() || data.is_binary() => {}
            None => return false,
        }
    }
    true
}

struct Converter<'p> {
    heap: &'p Heap,
    latin1: bool,
    /// The start of a character with which the last binary ended.
    partial: SmallVec<[u8; 4]>,
}

impl<'p> Converter<'p> {
    /// Converts up to the first thing that is wrong, and returns the data from there on.
    fn walk(&mut self, mut rest: Term<'p>, out: &mut Rope<'p>) -> Option<Term<'p>> {
        let mut out = Sink::new(out);
        let mut tails = SmallVec::<[Term; 32]>::new();
        let unconverted = 'walk: loop {
            // No character may come in the middle of another.
            let limit = if !self.partial.is_empty() {
                0
            } else if self.latin1 {
                0x100
            } else {
                u32::MAX
            };
            while let Some((head, tail)) = rest.as_cons()
                && head.is_small()
            {
                match text::character(head).filter(|&character| u32::from(character) < limit) {
                    Some(character) => out.character(character),
                    None => break 'walk rest,
                }
                rest = tail;
            }
            let (item, tail) =
                rest.as_cons().map_or((rest, None), |(head, tail)| (head, Some(tail)));
            if item.is_cons() {
                tails.push(tail?);
                rest = item;
                continue;
            }
            match item.as_bits().and_then(Bits::aligned_bytes) {
                Some(bytes) if limit != 0 && bytes.is_ascii() => out.bytes(bytes),
                None if item.is_nil() => {}
                _ => {
                    if let Some(bad) = out.with_rope(|out| self.binary(item, out)) {
                        break tail.map_or(bad, |tail| self.heap.cons(bad, tail));
                    }
                }
            }
            rest = tail.or_else(|| tails.pop())?;
        };
        Some(tails.iter().rfold(unconverted, |inner, &tail| self.heap.cons(inner, tail)))
    }

    /// Returns what it cannot convert, which is all of a term that is no binary.
    #[inline(never)]
    fn binary(&mut self, term: Term<'p>, out: &mut Rope<'p>) -> Option<Term<'p>> {
        let Some(bits) = term.as_bits().filter(|bits| bits.is_binary()) else { return Some(term) };
        let bytes = bits.bytes();
        let mut out = Sink::new(out);
        if self.latin1 {
            bytes.iter().for_each(|&byte| out.character(byte.into()));
            return None;
        }
        let mut rest = &bytes[..];
        if let Some(&lead) = self.partial.first() {
            let Some((end, after)) =
                rest.split_at_checked(announced_length(lead) - self.partial.len())
            else {
                self.partial.extend_from_slice(rest);
                return None;
            };
            let character = [&self.partial, end].concat();
            if as_utf8(&character).is_none() {
                return Some(term);
            }
            out.bytes(&character);
            self.partial.clear();
            rest = after;
        }
        let valid =
            simdutf8::compat::from_utf8(rest).map_or_else(|error| error.valid_up_to(), str::len);
        let (valid, rest) = rest.split_at(valid);
        out.bytes(valid);
        if rest.len() < announced_length(*rest.first()?) {
            self.partial.extend_from_slice(rest);
            return None;
        }
        Some(self.heap.make(bits.byte_part(bytes.len() - rest.len(), rest.len())?))
    }
}

/// How long the character that starts with this byte claims to be.
fn announced_length(lead: u8) -> usize {
    match lead.leading_ones() {
        length @ 2..=4 => length as usize,
        _ => 1,
    }
}
