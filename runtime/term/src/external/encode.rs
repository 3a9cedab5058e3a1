//! Terms to bytes.

use beamc_etf::{tag, write};
use smallvec::SmallVec;

use super::{ANY_LOCAL_NODE, local_checksum};
use crate::{Atom, ExternalPid, ExternalPort, Fun, Map, Node, Pid, Rope, Term, View};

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
    let mut encoder = Encoder { out, encoding, cache, pending: SmallVec::new() };
    let mut work = encoder.term(term)?;
    loop {
        let child = match &mut work {
            Work::Done => None,
            &mut Work::One(term) => {
                work = Work::Done;
                Some(term)
            }
            Work::Terms(terms) => terms.next().copied(),
            Work::Pairs(keys, values) if keys.len() == values.len() => keys.next().copied(),
            Work::Pairs(_, values) => values.next().copied(),
            Work::List(rest) => {
                let (child, after) = rest
                    .as_cons()
                    .map_or((*rest, Work::Done), |(head, tail)| (head, Work::List(tail)));
                work = after;
                Some(child)
            }
            &mut Work::FunEnd { size_field, start } => {
                let size = u32::try_from(encoder.out.len() - start).ok()?;
                encoder.out.bytes[size_field..][..4].copy_from_slice(&size.to_be_bytes());
                None
            }
        };
        match child {
            Some(child) => encoder.child(child, &mut work)?,
            None => match encoder.pending.pop() {
                Some(outer) => work = outer,
                None => return Some(()),
            },
        }
    }
}

type Terms<'h> = std::slice::Iter<'h, Term<'h>>;

/// What remains to be written of one compound term.
#[derive(Clone)]
enum Work<'h> {
    Done,
    Terms(Terms<'h>),
    Pairs(Terms<'h>, Terms<'h>),
    One(Term<'h>),
    /// The elements and then the tail.
    List(Term<'h>),
    /// The size of a fun counts its captured values.
    FunEnd {
        size_field: usize,
        start: usize,
    },
}

struct Encoder<'a, 'c, 'h> {
    out: &'a mut Rope<'h>,
    encoding: Encoding,
    cache: Option<&'a mut (dyn AtomCache + 'c)>,
    pending: SmallVec<[Work<'h>; 12]>,
}

impl<'h> Encoder<'_, '_, 'h> {
    /// Writes the start of `child`. If it has children, they become the work.
    #[inline(always)]
    fn child(&mut self, child: Term<'h>, work: &mut Work<'h>) -> Option<()> {
        if let Some(value) = child.as_small() {
            write::int(&mut self.out.bytes, value);
        } else if let Some(atom) = child.as_atom() {
            self.atom(atom);
        } else if child.is_nil() {
            write::nil(&mut self.out.bytes);
        } else if let Some(bits) = child.as_bits() {
            self.bits(bits)?;
        } else {
            if !matches!(work, Work::Done) {
                self.pending.push(work.clone());
            }
            *work = self.term(child)?;
        }
        Some(())
    }

    #[inline(always)]
    fn term(&mut self, term: Term<'h>) -> Option<Work<'h>> {
        if let Some(elements) = term.as_tuple() {
            write::tuple_header(&mut self.out.bytes, elements.len() as u32);
            Some(Work::Terms(elements.iter()))
        } else if term.is_cons() {
            self.list(term)
        } else if let Some(value) = term.as_float().filter(|_| self.encoding.minor_version > 0) {
            write::float(&mut self.out.bytes, value);
            Some(Work::Done)
        } else {
            self.other(term)
        }
    }

    fn other(&mut self, term: Term<'h>) -> Option<Work<'h>> {
        let out = &mut self.out.bytes;
        match term.view() {
            View::Tuple(_) | View::Cons(..) => unreachable!("`term` writes these"),
            View::Map(map) => return self.map(map),
            View::Fun(fun) => return Some(self.fun(fun)),
            View::Small(value) => write::int(out, value),
            View::Big(big) => write::big(out, big.negative, big.digits),
            View::Float(value) => write::float_text(out, value),
            View::Nil => write::nil(out),
            View::Atom(atom) => self.atom(atom),
            View::Bits(bits) => self.bits(bits)?,
            View::Pid(pid) => self.pid(pid.external()),
            View::ExternalPid(pid) => self.pid(pid),
            View::Port(port) => self.port(port.external()),
            View::ExternalPort(port) => self.port(port),
            View::Reference(reference) => self.reference(Node::local(), &reference.numbers()),
            View::ExternalReference(reference) => self.reference(reference.node, reference.numbers),
        }
        Some(Work::Done)
    }

    #[inline(always)]
    fn bits(&mut self, bits: crate::Bits<'h>) -> Option<()> {
        u32::try_from(bits.byte_len()).ok()?;
        write::bits_header(&mut self.out.bytes, bits.bit_len() as u64);
        self.out.push(bits);
        Some(())
    }

    #[inline(always)]
    fn atom(&mut self, atom: Atom) {
        let out = &mut self.out.bytes;
        match self.cache.as_mut().and_then(|cache| cache.index(atom)) {
            Some(index) => out.extend_from_slice(&[tag::ATOM_CACHE_REF, index]),
            None if self.encoding.minor_version < 2 => write::atom_latin1(out, atom.name()),
            None => write::atom(out, atom.name()),
        }
    }

    /// Tries it as a string, and takes the bytes back if it is none.
    #[inline]
    fn list(&mut self, list: Term<'h>) -> Option<Work<'h>> {
        let out = &mut self.out.bytes;
        let start = out.len();
        write::string_header(out, 0);
        let (mut rest, mut length) = (list, 0);
        while let Some((head, tail)) = rest.as_cons()
            && let Some(byte) = head.as_small().and_then(|value| u8::try_from(value).ok())
            && length < write::MAX_STRING_LEN
        {
            out.push(byte);
            (rest, length) = (tail, length + 1);
        }
        if rest.is_nil() {
            out[start + 1..][..2].copy_from_slice(&(length as u16).to_be_bytes());
            return Some(Work::Done);
        }
        out.truncate(start);
        write::list_header(out, (length + rest.items().count()).try_into().ok()?);
        Some(Work::List(list))
    }

    fn map(&mut self, map: Map<'h>) -> Option<Work<'h>> {
        write::map_header(&mut self.out.bytes, map.len().try_into().ok()?);
        if let Some((keys, values)) = map.as_flat() {
            return Some(Work::Pairs(keys.iter(), values.iter()));
        }
        let pairs =
            if self.encoding.deterministic { map.sorted_pairs() } else { map.iter().collect() };
        let later = pairs.into_iter().rev().flat_map(|(key, value)| [value, key]);
        self.pending.extend(later.map(Work::One));
        Some(Work::Done)
    }

    fn fun(&mut self, fun: Fun<'h>) -> Work<'h> {
        let Some(checksum) = fun.checksum() else {
            self.out.bytes.push(tag::EXPORT);
            self.atom(fun.module());
            self.atom(fun.function());
            write::int(&mut self.out.bytes, fun.arity() as i64);
            return Work::Done;
        };
        self.out.bytes.push(tag::NEW_FUN);
        self.pending.push(Work::FunEnd { size_field: self.out.bytes.len(), start: self.out.len() });
        self.words(&[0]);
        self.out.bytes.push(fun.entry.arity);
        self.out.bytes.extend_from_slice(checksum);
        self.words(&[fun.entry.index, fun.captured.len() as u32]);
        self.atom(fun.module());
        write::int(&mut self.out.bytes, fun.entry.index.into());
        write::int(&mut self.out.bytes, (fun.entry.old_unique as i32).into());
        // Funs no longer record their creator, and name the first process instead.
        self.pid(Pid::new(0).external());
        Work::Terms(fun.captured.iter())
    }

    /// Writes the node's name, and returns its creation.
    fn node(&mut self, node: Node) -> u32 {
        let node = if self.encoding.local && node == Node::local() { ANY_LOCAL_NODE } else { node };
        self.atom(node.name);
        node.creation
    }

    fn pid(&mut self, pid: ExternalPid) {
        self.out.bytes.push(tag::NEW_PID);
        let creation = self.node(pid.node);
        self.words(&[pid.id, pid.serial, creation]);
    }

    fn port(&mut self, port: ExternalPort) {
        self.out.bytes.push(tag::V4_PORT);
        let creation = self.node(port.node);
        self.words(&[(port.id >> 32) as u32, port.id as u32, creation]);
    }

    fn reference(&mut self, node: Node, numbers: &[u32]) {
        self.out.bytes.extend_from_slice(&[tag::NEWER_REFERENCE, 0, numbers.len() as u8]);
        let creation = self.node(node);
        self.words(&[creation]);
        self.words(numbers);
    }

    fn words(&mut self, words: &[u32]) {
        words.iter().for_each(|word| self.out.bytes.extend_from_slice(&word.to_be_bytes()));
    }
}
