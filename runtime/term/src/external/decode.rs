//! Bytes to terms. Each compound term is allocated at once, and its slots are filled as they come.
#![allow(unsafe_code)]

use beamc_abi::image::Entry;
use beamc_abi::term::{FLAT_MAP_LIMIT, kind};
use beamc_etf::{AtomRef, Envelope, Reader, Token, tag};
use smallvec::SmallVec;

use super::{ANY_LOCAL_NODE, local_checksum};
use crate::{
    Atom, Definition, ExternalPid, ExternalPort, ExternalReference, Heap, Node, Term, number, word,
};

/// What decoding asks of the running system, which is chiefly the code of funs.
pub trait Funs {
    /// The export's entry. Unless `create`, only one that exists already.
    fn export(
        &self,
        module: Atom,
        function: Atom,
        arity: u8,
        create: bool,
    ) -> Option<&'static Entry>;

    /// The entry of a local fun, whether or not that version of `module` is loaded.
    fn local(&self, module: Atom, fun: &beamc_etf::Fun<'_>) -> Option<&'static Entry>;

    /// Whether native records are terms in this release.
    fn has_records(&self) -> bool {
        false
    }
}

/// Every method gives `None` for input that is not a valid term.
#[derive(Clone, Copy)]
pub struct Decoder<'a, 'h> {
    heap: &'h Heap,
    funs: &'a dyn Funs,
    /// Refuse to create atoms and exports.
    pub safe: bool,
    /// What the header of a distribution message lists.
    pub cached_atoms: &'a [Atom],
    local_format: bool,
}

/// What a tag and its fields amount to.
#[derive(Clone, Copy)]
enum Item<'h> {
    Whole(Term<'h>),
    Tuple(usize),
    List(usize),
    Map(usize),
    Fun(&'static Entry),
    /// With `[]` for each value.
    Record(Term<'h>),
}

/// The slots of a compound term that are still to be filled.
#[derive(Clone, Copy)]
struct Slots {
    next: *mut u64,
    left: usize,
    shape: Shape,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Adjacent,
    /// The heads of adjacent cells, and then the last tail.
    Heads,
    /// Keys and values in turn. The slot for the map holds their address until all are there. They
    /// have no header, as there can be more of them than a tuple holds.
    Pairs(*mut u64),
}

impl<'a, 'h> Decoder<'a, 'h> {
    pub fn new(heap: &'h Heap, funs: &'a dyn Funs) -> Self {
        Decoder { heap, funs, safe: false, cached_atoms: &[], local_format: false }
    }

    /// The term that `bytes` start with, from the version byte on, and how many bytes it takes.
    pub fn decode(&self, bytes: &[u8]) -> Option<(Term<'h>, usize)> {
        let envelope = Envelope::open(bytes).ok()?;
        let (decoder, checksum, body) = match envelope.body() {
            &[tag::LOCAL, a, b, c, d, ref body @ ..] => {
                (Decoder { local_format: true, ..*self }, Some([a, b, c, d]), body)
            }
            body => (*self, None, body),
        };
        let mut reader = Reader::new(body);
        let term = decoder.decode_body(&mut reader)?;
        let used = &body[..body.len() - reader.rest().len()];
        let intact = checksum.is_none_or(|checksum| checksum == local_checksum(used));
        intact.then(|| (term, envelope.used(&reader)))
    }

    /// The reader's term. What follows it is left in [`Reader::rest`].
    pub fn decode_body(&self, reader: &mut Reader<'_>) -> Option<Term<'h>> {
        let (heap, mut rest) = (self.heap, reader.rest());
        let mut root = Term::NIL.raw();
        let mut slots = Slots { next: &raw mut root, left: 1, shape: Shape::Adjacent };
        let mut outer = SmallVec::<[Slots; 16]>::new();
        // Each slot takes a byte of input at least, so memory stays in proportion to the input.
        let mut budget = rest.len();
        // SAFETY: `slots.next` is the root or one of `slots.left` words that were allocated here. No
        // term is read before its slots are full, and after a failure nothing refers to any of them.
        unsafe {
            loop {
                while slots.left == 0 {
                    if slots.shape == Shape::Heads {
                        slots = Slots { next: slots.next.sub(1), left: 1, shape: Shape::Adjacent };
                        break;
                    }
                    if let Shape::Pairs(slot) = slots.shape {
                        let count = word::between(*slot, slots.next as u64) / 2;
                        *slot = self.map(std::slice::from_raw_parts(*slot as _, count))?.raw();
                    }
                    let Some(next) = outer.pop() else {
                        *reader = Reader::resume(rest, 0);
                        return Some(Term::from_raw(root));
                    };
                    slots = next;
                }
                let slot = slots.next;
                slots.next = slot.add(if slots.shape == Shape::Heads { 2 } else { 1 });
                slots.left -= 1;
                let mut claim = |count: usize| {
                    budget = budget.checked_sub(count)?;
                    Some(count)
                };
                let inner = match self.item(&mut rest)? {
                    Item::Whole(term) => {
                        *slot = term.raw();
                        continue;
                    }
                    Item::Tuple(arity) => {
                        let left = claim(arity).filter(|&arity| arity <= Heap::MAX_TUPLE_ARITY)?;
                        let object = heap.start_object(kind::TUPLE, 0, left);
                        *slot = word::boxed(object);
                        Slots { next: object.add(1), left, shape: Shape::Adjacent }
                    }
                    Item::Map(size) => {
                        let left = claim(size.checked_mul(2)?)?;
                        let next = heap.allocate(left);
                        *slot = next as u64;
                        Slots { next, left, shape: Shape::Pairs(slot) }
                    }
                    Item::List(0) => Slots { next: slot, left: 1, shape: Shape::Adjacent },
                    Item::List(length) => {
                        let cells = heap.allocate(claim(length)? * 2);
                        (1..length)
                            .for_each(|at| *cells.add(at * 2 - 1) = word::cons(cells.add(at * 2)));
                        *slot = word::cons(cells);
                        Slots { next: cells, left: length, shape: Shape::Heads }
                    }
                    Item::Fun(entry) => {
                        let left = claim(entry.captured.into())?;
                        let fun = heap.fun(entry, &[Term::NIL; 255][..left]);
                        *slot = fun.raw();
                        Slots { next: fun.object().add(2), left, shape: Shape::Adjacent }
                    }
                    Item::Record(record) => {
                        *slot = record.raw();
                        let left = claim(record.as_record()?.values().len())?;
                        Slots { next: record.object().add(2), left, shape: Shape::Adjacent }
                    }
                };
                if slots.left > 0 || slots.shape != Shape::Adjacent {
                    outer.push(slots);
                }
                slots = inner;
            }
        }
    }

    /// The commonest tags are read here, as a [`Token`] costs more than they do.
    #[inline(always)]
    fn item(&self, input: &mut &[u8]) -> Option<Item<'h>> {
        let heap = self.heap;
        let long = |bytes| u32::from_be_bytes(bytes) as usize;
        let whole = |term, rest| (Item::Whole(term), rest);
        let item;
        (item, *input) = match **input {
            [tag::SMALL_INTEGER, byte, ref rest @ ..] => whole(Term::small(byte.into()), rest),
            [tag::INTEGER, a, b, c, d, ref rest @ ..] => {
                whole(Term::small(i32::from_be_bytes([a, b, c, d]).into()), rest)
            }
            [tag::NIL, ref rest @ ..] => whole(Term::NIL, rest),
            [tag::NEW_FLOAT, ref rest @ ..] => {
                let (&bytes, rest) = rest.split_first_chunk()?;
                whole(number::float(heap, f64::from_be_bytes(bytes)).ok()?, rest)
            }
            [tag::SMALL_ATOM_UTF8, length, ref rest @ ..] => {
                let (name, rest) = rest.split_at_checked(length.into())?;
                whole(Atom::from_utf8(name, !self.safe)?.term(), rest)
            }
            [tag::BINARY, a, b, c, d, ref rest @ ..] => {
                let (bytes, rest) = rest.split_at_checked(long([a, b, c, d]))?;
                whole(heap.binary(bytes), rest)
            }
            [tag::STRING, high, low, ref rest @ ..] => {
                let (bytes, rest) = rest.split_at_checked(long([0, 0, high, low]))?;
                whole(heap.byte_list(bytes, Term::NIL), rest)
            }
            [tag::SMALL_TUPLE, arity, ref rest @ ..] => (Item::Tuple(arity.into()), rest),
            [tag::LIST, a, b, c, d, ref rest @ ..] => (Item::List(long([a, b, c, d])), rest),
            [tag::MAP, a, b, c, d, ref rest @ ..] => (Item::Map(long([a, b, c, d])), rest),
            _ => self.rare_item(input)?,
        };
        Some(item)
    }

    /// `None` if a key repeats.
    #[inline(never)]
    fn map(&self, pairs: &[[Term<'h>; 2]]) -> Option<Term<'h>> {
        let heap = self.heap;
        if pairs.len() <= FLAT_MAP_LIMIT
            && pairs.is_sorted_by(|a, b| a[0].compare_exact(b[0]).is_lt())
        {
            let keys = heap.tuple_from_fn(pairs.len(), |at| pairs[at][0]);
            let field = |at: usize| at.checked_sub(1).map_or(keys, |at| pairs[at][1]);
            return Some(heap.object_from_fn(kind::FLAT_MAP, 1 + pairs.len(), field));
        }
        let map = heap.map(pairs.iter().map(|&[key, value]| (key, value)));
        (map.len() == pairs.len()).then_some(map.term())
    }

    fn atom(&self, name: &AtomRef<'_>) -> Option<Atom> {
        match name {
            AtomRef::Text(text) => Atom::from_utf8(text.as_bytes(), !self.safe),
            &AtomRef::Cached(index) => self.cached_atoms.get(usize::from(index)).copied(),
        }
    }

    fn node(&self, name: &AtomRef<'_>, creation: u32) -> Option<Node> {
        let (node, local) = (Node { name: self.atom(name)?, creation }, Node::local());
        // Creation 0 is how a sender that does not know the creation names a node.
        let is_local =
            node == Node { creation: 0, ..local } || self.local_format && node == ANY_LOCAL_NODE;
        Some(if is_local { local } else { node })
    }

    fn local_fun(&self, fun: &beamc_etf::Fun<'_>) -> Option<&'static Entry> {
        u8::try_from(fun.free_count).ok()?.checked_add(fun.arity)?;
        let entry = self.funs.local(self.atom(&fun.module)?, fun)?;
        (u32::from(entry.captured) == fun.free_count).then_some(entry)
    }

    fn blank_record(&self, record: &beamc_etf::Record<'_>) -> Option<Term<'h>> {
        if !self.funs.has_records() || record.fields.len() > Definition::MAX_FIELDS {
            return None;
        }
        let (module, name) = (self.atom(&record.module)?, self.atom(&record.name)?);
        let fields: Vec<Atom> =
            record.fields.iter().map(|f| self.atom(f)).collect::<Option<_>>()?;
        let definition = Definition::new(self.heap, module, name, record.is_exported, &fields);
        Some(definition.instance(self.heap, |_| Term::NIL))
    }

    #[inline(never)]
    fn rare_item<'i>(&self, input: &'i [u8]) -> Option<(Item<'h>, &'i [u8])> {
        let mut reader = Reader::new(input);
        let item = match reader.token().ok()? {
            Token::Tuple(arity) => Item::Tuple(arity as usize),
            Token::Fun(fun) => Item::Fun(self.local_fun(&fun)?),
            Token::Record(record) => Item::Record(self.blank_record(&record)?),
            leaf => Item::Whole(self.rare_leaf(leaf)?),
        };
        Some((item, reader.rest()))
    }

    #[inline]
    fn rare_leaf(&self, token: Token<'_>) -> Option<Term<'h>> {
        let heap = self.heap;
        match token {
            Token::Int(value) => Some(heap.integer(value)),
            Token::Float(value) => Some(heap.float(value)),
            Token::Atom(name) => Some(self.atom(&name)?.term()),
            Token::Bits { bytes, bit_len } => Some(heap.bitstring(bytes, bit_len as usize)),
            Token::Big { negative, magnitude } => {
                number::from_little_endian(heap, negative, magnitude).ok()
            }
            Token::Pid(beamc_etf::Pid { node, id, serial, creation }) => {
                heap.any_pid(ExternalPid { node: self.node(&node, creation)?, id, serial })
            }
            Token::Port(beamc_etf::Port { node, id, creation }) => {
                heap.any_port(ExternalPort { node: self.node(&node, creation)?, id })
            }
            Token::Reference(reference) => heap.any_reference(ExternalReference {
                node: self.node(&reference.node, reference.creation)?,
                numbers: reference
                    .words
                    .get(..reference.len.into())
                    .filter(|words| !words.is_empty())?,
            }),
            Token::ExternalFun(fun) => {
                let (module, function) = (self.atom(&fun.module)?, self.atom(&fun.function)?);
                Some(heap.fun(self.funs.export(module, function, fun.arity, !self.safe)?, &[]))
            }
            _ => None,
        }
    }
}

/// For data in which a fun is an error.
pub struct NoFuns;

impl Funs for NoFuns {
    fn export(&self, _: Atom, _: Atom, _: u8, _: bool) -> Option<&'static Entry> {
        None
    }

    fn local(&self, _: Atom, _: &beamc_etf::Fun<'_>) -> Option<&'static Entry> {
        None
    }
}
