//! The `unicode` module's conversions from Latin-1 and UTF-8. Its Erlang code does the others.

use std::sync::atomic::{AtomicBool, Ordering};

use beamc_term::{Atom, Heap, Rope, Term, atom};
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
    let mut converter = Converter { heap, latin1, out: Rope::default(), partial: SmallVec::new() };
    let rest = converter.walk(data);
    if rest.is_some_and(|rest| !is_chardata(rest)) || !(data.is_list() || data.is_binary()) {
        return Err(Stop::BADARG);
    }
    let Converter { out, partial, .. } = converter;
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
    out: Rope<'p>,
    /// The start of a character with which the last binary ended.
    partial: SmallVec<[u8; 4]>,
}

impl<'p> Converter<'p> {
    /// Converts up to the first thing that is wrong, and returns the data from there on.
    fn walk(&mut self, mut rest: Term<'p>) -> Option<Term<'p>> {
        let mut tails = SmallVec::<[Term; 32]>::new();
        let unconverted = 'walk: loop {
            while let Some((head, tail)) = rest.as_cons() {
                if head.is_small() {
                    let fits = |&character: &char| !self.latin1 || character <= '\u{ff}';
                    match text::character(head).filter(fits) {
                        Some(character) if self.partial.is_empty() => self.push(character),
                        _ => break 'walk rest,
                    }
                } else if head.is_cons() {
                    tails.push(tail);
                    rest = head;
                    continue;
                } else if !head.is_nil()
                    && let Some(bad) = self.binary(head)
                {
                    break 'walk self.heap.cons(bad, tail);
                }
                rest = tail;
            }
            if !rest.is_nil()
                && let Some(bad) = self.binary(rest)
            {
                break bad;
            }
            rest = tails.pop()?;
        };
        Some(tails.iter().rfold(unconverted, |inner, &tail| self.heap.cons(inner, tail)))
    }

    #[inline(always)]
    fn push(&mut self, character: char) {
        match character {
            ..='\x7f' => self.out.bytes.push(character as u8),
            _ => self.out.bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }

    /// Returns what it cannot convert, which is all of a term that is no binary.
    fn binary(&mut self, term: Term<'p>) -> Option<Term<'p>> {
        let Some(bits) = term.as_bits().filter(|bits| bits.is_binary()) else { return Some(term) };
        let bytes = bits.bytes();
        if self.partial.is_empty() && bytes.is_ascii() {
            bits.append_to(&mut self.out.bytes);
            return None;
        }
        if self.latin1 {
            bytes.iter().for_each(|&byte| self.push(byte.into()));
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
            self.out.bytes.extend(character);
            self.partial.clear();
            rest = after;
        }
        let valid =
            simdutf8::compat::from_utf8(rest).map_or_else(|error| error.valid_up_to(), str::len);
        let (valid, rest) = rest.split_at(valid);
        self.out.bytes.extend_from_slice(valid);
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
