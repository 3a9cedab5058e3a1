//! Terms to bytes.

use beamc_etf::{tag, write};
use smallvec::SmallVec;

use super::{ANY_LOCAL_NODE, local_checksum};
use crate::{Atom, ExternalPid, ExternalPort, Fun, Map, Node, Pid, Record, Rope, Sink, Term, View};

/// The options of `term_to_binary/2`.
#[derive(Clone, Copy, Debug)]
pub struct Encoding {
    /// 0 writes floats as text. 0 and 1 write atoms in Latin-1 where they can.
    pub minor_version: u8,
    /// A zlib level, or 0.
    pub compression: u32,
    /// The keys of large maps are sorted.
    pub deterministic: bool,
    /// Only this run of the program can read the result, but it can after the node is renamed.
    pub local: bool,
}

impl Default for Encoding {
    fn default() -> Encoding {
        Encoding { minor_version: 2, compression: 0, deterministic: false, local: false }
    }
}

/// The atom cache of a connection to another node.
pub trait AtomCache {
    /// The index under which the message's header will list `atom`, if it will.
    fn index(&mut self, atom: Atom) -> Option<u8>;
}

/// A whole term, from the version byte on. `None` if a binary is too large for the format.
#[inline]
pub fn encode<'h>(term: Term<'h>, encoding: Encoding) -> Option<Rope<'h>> {
    let mut out = Rope::default();
    write::version(&mut out.bytes);
    if encoding.local {
        let mut body = Rope::default();
        encode_body(term, encoding, None, &mut body)?;
        let body = body.to_vec();
        out.bytes.push(tag::LOCAL);
        out.bytes.extend(local_checksum(&body));
        out.bytes.extend(body);
    } else {
        encode_body(term, encoding, None, &mut out)?;
    }
    if encoding.compression > 0
        && let Some(compressed) = beamc_etf::compress(&out.to_vec(), encoding.compression)
    {
        out = Rope::default();
        out.bytes = compressed;
    }
    Some(out)
}

/// Appends a term without the version byte, and without compression.
pub fn encode_body<'h>(
    term: Term<'h>,
    encoding: Encoding,
    cache: Option<&mut dyn AtomCache>,
    out: &mut Rope<'h>,
) -> Option<()> {
    let usual = encoding.minor_version == 2 && cache.is_none();
    let mut encoder = Encoder { encoding, cache, pending: SmallVec::new() };
    let mut out = Sink::new(out);
    // What is left of the innermost tuple stays out of `pending`.
    let (mut term, mut siblings): (_, &[Term]) = (term, &[]);
    loop {
        if !(usual && write_common_leaf(term, &mut out)) {
            if !siblings.is_empty() {
                encoder.pending.push(Work::Terms(siblings));
            }
            siblings = match term.as_tuple() {
                Some(elements) if elements.len() <= u8::MAX.into() => {
                    out.put([tag::SMALL_TUPLE, elements.len() as u8]);
                    elements
                }
                _ if term.is_cons() => encoder.list(term, &mut out).map(|()| &[])?,
                _ => out.with_rope(|out| encoder.any(term, out))?,
            };
        }
        term = loop {
            if let Some((&next, rest)) = siblings.split_first() {
                siblings = rest;
                break next;
            }
            if let Some(Work::List(rest)) = encoder.pending.last_mut()
                && let Some((head, tail)) = rest.as_cons()
            {
                *rest = tail;
                break head;
            }
            match encoder.pending.pop() {
                None => return Some(()),
                Some(Work::Terms(terms)) => siblings = terms,
                Some(Work::One(term) | Work::List(term)) => break term,
                Some(Work::FunEnd { size_field, start }) => out.with_rope(|out| {
                    let size = u32::try_from(out.len() - start).ok()?;
                    out.bytes[size_field..][..4].copy_from_slice(&size.to_be_bytes());
                    Some(())
                })?,
            }
        };
    }
}

#[inline(always)]
fn header(kind: u8, value: u32) -> [u8; 5] {
    let [a, b, c, d] = value.to_be_bytes();
    [kind, a, b, c, d]
}

/// A short cut past [`Encoder::any`] for the commonest terms. False if this is none of them.
#[inline(always)]
fn write_common_leaf<'h>(term: Term<'h>, out: &mut Sink<'_, 'h>) -> bool {
    if let Some(byte) = term.as_byte() {
        out.put([tag::SMALL_INTEGER, byte]);
    } else if let Some(value) = term.as_small() {
        match i32::try_from(value) {
            Ok(value) => out.put(header(tag::INTEGER, value as u32)),
            Err(_) => out.with_rope(|out| write::int(&mut out.bytes, value)),
        }
    } else if let Some(atom) = term.as_atom() {
        let name = atom.name();
        let Ok(length) = u8::try_from(name.len()) else { return false };
        out.put([tag::SMALL_ATOM_UTF8, length]);
        out.bytes(name.as_bytes());
    } else if term.is_nil() {
        out.put([tag::NIL]);
    } else if let Some(value) = term.as_float() {
        out.put([tag::NEW_FLOAT]);
        out.put(value.to_be_bytes());
    } else if let Some(bits) = term.as_bits().filter(|bits| bits.is_binary()) {
        let Ok(length) = u32::try_from(bits.byte_len()) else { return false };
        out.put(header(tag::BINARY, length));
        out.bits(bits);
    } else {
        return false;
    }
    true
}

/// What remains to be written.
enum Work<'h> {
    One(Term<'h>),
    Terms(&'h [Term<'h>]),
    /// The elements and then the tail.
    List(Term<'h>),
    /// The size of a fun counts its captured values.
    FunEnd {
        size_field: usize,
        start: usize,
    },
}

struct Encoder<'a, 'h> {
    encoding: Encoding,
    cache: Option<&'a mut dyn AtomCache>,
    pending: SmallVec<[Work<'h>; 32]>,
}

impl<'h> Encoder<'_, 'h> {
    /// Writes the start of a term, and returns those of its children that are not left pending.
    #[inline(never)]
    fn any(&mut self, term: Term<'h>, rope: &mut Rope<'h>) -> Option<&'h [Term<'h>]> {
        let out = &mut rope.bytes;
        match term.view() {
            View::Tuple(elements) => {
                write::tuple_header(out, elements.len() as u32);
                return Some(elements);
            }
            View::Fun(fun) => return Some(self.fun(fun, rope)),
            View::Record(record) => return self.record(record, out),
            View::Cons(..) => self.list(term, &mut Sink::new(rope))?,
            View::Map(map) => self.map(map, out)?,
            View::Small(value) => write::int(out, value),
            View::Big(big) => write::big(out, big.negative, big.digits),
            View::Float(value) if self.encoding.minor_version == 0 => write::float_text(out, value),
            View::Float(value) => write::float(out, value),
            View::Nil => write::nil(out),
            View::Atom(atom) => self.atom(atom, out),
            View::Bits(bits) => {
                u32::try_from(bits.byte_len()).ok()?;
                write::bits_header(out, bits.bit_len() as u64);
                rope.push(bits);
            }
            View::Pid(pid) => self.pid(pid.external(), out),
            View::ExternalPid(pid) => self.pid(pid, out),
            View::Port(port) => self.port(port.external(), out),
            View::ExternalPort(port) => self.port(port, out),
            View::Reference(reference) => {
                super::resources::remember(term);
                self.reference(Node::local(), &reference.numbers(), out);
            }
            View::ExternalReference(other) => self.reference(other.node, other.numbers, out),
        }
        Some(&[])
    }

    fn atom(&mut self, atom: Atom, out: &mut Vec<u8>) {
        match self.cache.as_mut().and_then(|cache| cache.index(atom)) {
            Some(index) => out.extend_from_slice(&[tag::ATOM_CACHE_REF, index]),
            None if self.encoding.minor_version < 2 => write::atom_latin1(out, atom.name()),
            None => write::atom(out, atom.name()),
        }
    }

    /// Tries it as a string, and takes the bytes back if it is none.
    #[inline(always)]
    fn list(&mut self, list: Term<'h>, out: &mut Sink<'_, 'h>) -> Option<()> {
        let start = out.position();
        out.put([tag::STRING, 0, 0]);
        let (mut rest, mut length) = (list, 0);
        while let Some((head, tail)) = rest.as_cons()
            && let Some(byte) = head.as_byte()
            && length < write::MAX_STRING_LEN
        {
            out.put([byte]);
            (rest, length) = (tail, length + 1);
        }
        if rest.is_nil() {
            let length = (length as u16).to_be_bytes();
            out.with_rope(|out| out.bytes[start + 1..][..2].copy_from_slice(&length));
            return Some(());
        }
        out.with_rope(|out| out.bytes.truncate(start));
        out.put(header(tag::LIST, (length + rest.items().count()).try_into().ok()?));
        self.pending.push(Work::List(list));
        Some(())
    }

    fn map(&mut self, map: Map<'h>, out: &mut Vec<u8>) -> Option<()> {
        write::map_header(out, map.len().try_into().ok()?);
        let mut defer = |(key, value)| {
            self.pending.push(Work::One(value));
            self.pending.push(Work::One(key));
        };
        match map.as_flat() {
            Some((keys, values)) => {
                (0..keys.len()).rev().for_each(|at| defer((keys[at], values[at])))
            }
            None if self.encoding.deterministic => {
                map.sorted_pairs().into_iter().rev().for_each(defer)
            }
            None => map.iter().for_each(defer),
        }
        Some(())
    }

    fn record(&mut self, record: Record<'h>, out: &mut Vec<u8>) -> Option<&'h [Term<'h>]> {
        let definition = record.definition();
        out.extend(header(tag::RECORD, record.values().len() as u32));
        out.push(definition.is_exported().into());
        for name in [definition.module(), definition.name()].iter().chain(definition.fields()) {
            self.atom(name.as_atom()?, out);
        }
        Some(record.values())
    }

    fn fun(&mut self, fun: Fun<'h>, rope: &mut Rope<'h>) -> &'h [Term<'h>] {
        let start = rope.len() + 1;
        let out = &mut rope.bytes;
        let Some(checksum) = fun.checksum() else {
            out.push(tag::EXPORT);
            self.atom(fun.module(), out);
            self.atom(fun.function(), out);
            write::int(out, fun.arity() as i64);
            return &[];
        };
        self.pending.push(Work::FunEnd { size_field: out.len() + 1, start });
        out.extend(header(tag::NEW_FUN, 0));
        out.push(fun.entry.arity);
        out.extend_from_slice(checksum);
        words(&[fun.entry.index, fun.captured.len() as u32], out);
        self.atom(fun.module(), out);
        write::int(out, fun.entry.index.into());
        write::int(out, (fun.entry.old_unique as i32).into());
        // Funs no longer record their creator, and name the first process instead.
        self.pid(Pid::new(0).external(), out);
        fun.captured
    }

    /// Writes the node's name, and returns its creation.
    fn node(&mut self, node: Node, out: &mut Vec<u8>) -> u32 {
        let node = if self.encoding.local && node == Node::local() { ANY_LOCAL_NODE } else { node };
        self.atom(node.name, out);
        node.creation
    }

    fn pid(&mut self, pid: ExternalPid, out: &mut Vec<u8>) {
        out.push(tag::NEW_PID);
        words(&[pid.id, pid.serial, self.node(pid.node, out)], out);
    }

    fn port(&mut self, port: ExternalPort, out: &mut Vec<u8>) {
        out.push(tag::V4_PORT);
        words(&[(port.id >> 32) as u32, port.id as u32, self.node(port.node, out)], out);
    }

    fn reference(&mut self, node: Node, numbers: &[u32], out: &mut Vec<u8>) {
        out.extend_from_slice(&[tag::NEWER_REFERENCE, 0, numbers.len() as u8]);
        words(&[self.node(node, out)], out);
        words(numbers, out);
    }
}

fn words(words: &[u32], out: &mut Vec<u8>) {
    words.iter().for_each(|word| out.extend_from_slice(&word.to_be_bytes()));
}
