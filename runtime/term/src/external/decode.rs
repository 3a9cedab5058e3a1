//! Bytes to terms. Finished terms wait on a stack until their parent has all its children.

use beamc_abi::image::Entry;
use beamc_etf::{AtomRef, Envelope, Reader, Token, tag};
use smallvec::SmallVec;

use super::{ANY_LOCAL_NODE, local_checksum};
use crate::{Atom, ExternalPid, ExternalPort, ExternalReference, Heap, Node, Term, number};

/// Finds the code of the funs that are decoded.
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

#[derive(Clone, Copy)]
enum Parent {
    Root,
    Tuple,
    List,
    Map,
    Fun(&'static Entry),
}

/// A compound term whose children are `start..end` of the stack of finished terms.
#[derive(Clone, Copy)]
struct Frame {
    parent: Parent,
    start: usize,
    end: usize,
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
        let heap = self.heap;
        let mut finished = SmallVec::<[Term<'h>; 64]>::new();
        let mut outer = SmallVec::<[Frame; 12]>::new();
        let mut frame = Frame { parent: Parent::Root, start: 0, end: 1 };
        loop {
            let mut open = |parent, children: usize, start: usize| {
                outer.push(std::mem::replace(
                    &mut frame,
                    Frame { parent, start, end: start + children },
                ));
            };
            match reader.token().ok()? {
                Token::Int(value) => finished.push(heap.integer(value)),
                Token::Float(value) => finished.push(heap.float(value)),
                Token::Atom(name) => finished.push(self.atom(&name)?.term()),
                Token::Nil => finished.push(Term::NIL),
                Token::String(bytes) => finished.push(heap.byte_list(bytes, Term::NIL)),
                Token::Bits { bytes, bit_len } => {
                    finished.push(heap.bitstring(bytes, bit_len as usize))
                }
                Token::Tuple(arity) if arity as usize > Heap::MAX_TUPLE_ARITY => return None,
                Token::Tuple(arity) => open(Parent::Tuple, arity as usize, finished.len()),
                Token::List(length) => open(Parent::List, length as usize + 1, finished.len()),
                Token::Map(size) => open(Parent::Map, size as usize * 2, finished.len()),
                Token::Fun(fun) => {
                    let entry = self.local_fun(&fun)?;
                    open(Parent::Fun(entry), entry.captured.into(), finished.len());
                }
                other => finished.push(self.rare_leaf(other)?),
            }
            while finished.len() == frame.end {
                let children = &finished[frame.start..];
                let term = match frame.parent {
                    Parent::Root => return children.first().copied(),
                    Parent::Tuple => heap.tuple(children),
                    Parent::List => {
                        let (&tail, elements) = children.split_last()?;
                        heap.list_of_known_length(elements.iter().copied(), tail)
                    }
                    Parent::Map => {
                        let pairs = children.as_chunks().0;
                        let map = heap.map(pairs.iter().map(|&[key, value]| (key, value)));
                        (map.len() == pairs.len()).then_some(map.term())?
                    }
                    Parent::Fun(entry) => heap.fun(entry, children),
                };
                finished.truncate(frame.start);
                finished.push(term);
                frame = outer.pop()?;
            }
        }
    }

    #[inline]
    fn atom(&self, name: &AtomRef<'_>) -> Option<Atom> {
        match name {
            AtomRef::Text(text) if self.safe => Atom::existing(text),
            AtomRef::Text(text) => Atom::intern(text).ok(),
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

    #[inline(never)]
    fn rare_leaf(&self, token: Token<'_>) -> Option<Term<'h>> {
        let heap = self.heap;
        match token {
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
            _ => unreachable!("`decode_body` reads the other tokens"),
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
