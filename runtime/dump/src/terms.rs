//! Terms in a dump. An immediate is written in place. Anything else is named by its address and has
//! a line of its own, so what is shared is written once.

use std::collections::{BTreeSet, HashMap};
use std::io::{Result, Write};

use base64::display::Base64Display;
use base64::engine::general_purpose::STANDARD;
use beamc_term::external::{self, Encoding};
use beamc_term::{Term, View};

/// A longer binary gets a section, which processes share.
const LONGEST_INLINE_BINARY: usize = 64;

/// A bit for each word of the memory that holds terms. A set of addresses would take as much as the
/// heap itself, and the dump may be of a node that has run out of memory.
#[derive(Default)]
struct TermSet(HashMap<(u64, bool), Box<[u64; 256]>>);

impl TermSet {
    /// Says whether the term is new.
    fn insert(&mut self, term: Term<'_>) -> bool {
        let (word, bit) = (term.raw() / 8 / 64, 1 << (term.raw() / 8 % 64));
        // An atom's number could be mistaken for an address.
        let bits = self.0.entry((word / 256, term.is_atom())).or_insert_with(|| Box::new([0; _]));
        let bits = &mut bits[(word % 256) as usize];
        std::mem::replace(bits, *bits | bit) & bit == 0
    }
}

/// The terms that have been named, and those of them whose lines are still to be written.
#[derive(Default)]
struct Area<'a> {
    named: TermSet,
    pending: Vec<Term<'a>>,
}

#[derive(Default)]
pub struct Terms<'a> {
    heap: Area<'a>,
    literals: Area<'a>,
    /// Whether the line being written is among the literals, which cannot refer to a heap.
    is_in_literals: bool,
    /// The address and the length of each long binary.
    binaries_named: BTreeSet<(usize, usize)>,
    binaries: Vec<&'a [u8]>,
}

fn encoded(bytes: &[u8]) -> String {
    format!("{:X}:{}", bytes.len(), Base64Display::new(bytes, &STANDARD))
}

fn binary_name(bytes: &[u8]) -> String {
    format!("{:X}{:016X}", bytes.len(), bytes.as_ptr() as usize)
}

impl<'a> Terms<'a> {
    pub fn name(&mut self, term: Term<'a>) -> String {
        match term.view() {
            View::Nil => "N".into(),
            View::Small(value) => format!("I{value}"),
            View::Pid(_) => format!("P{term}"),
            View::Port(_) => term.to_string().replace("#Port", "p"),
            View::Atom(atom) if !atom.name().contains(['\n', '\r']) => {
                format!("A{:X}:{}", atom.name().len(), atom.name())
            }
            _ => {
                let is_shared = self.is_in_literals || term.is_literal();
                let area = if is_shared { &mut self.literals } else { &mut self.heap };
                if area.named.insert(term) {
                    area.pending.push(term);
                }
                format!("H{:X}", term.raw())
            }
        }
    }

    /// For a term that belongs to no process. Only [`Terms::finish`] can follow.
    pub fn name_shared(&mut self, term: Term<'a>) -> String {
        self.is_in_literals = true;
        self.name(term)
    }

    fn names(&mut self, terms: impl Iterator<Item = Term<'a>>) -> String {
        terms.map(|term| self.name(term)).collect::<Vec<_>>().join(",")
    }

    fn write_line(&mut self, out: &mut dyn Write, term: Term<'a>) -> Result<()> {
        let address = term.raw();
        let whole_bytes =
            term.as_bits().filter(|bits| bits.is_binary()).and_then(|it| it.aligned_bytes());
        let text = match (term.view(), whole_bytes) {
            (View::Cons(head, tail), _) => format!("l{}|{}", self.name(head), self.name(tail)),
            (View::Tuple(all), _) => {
                format!("t{:X}:{}", all.len(), self.names(all.iter().copied()))
            }
            (View::Map(map), _) => {
                // No other term starts inside the map.
                let (keys, size) = (address + 8, map.len());
                writeln!(out, "{keys:X}:t{size:X}:{}", self.names(map.iter().map(|(key, _)| key)))?;
                format!("Mf{size:X}:H{keys:X}:{}", self.names(map.iter().map(|(_, value)| value)))
            }
            (View::ExternalPid(_), _) => format!("P{term}"),
            (View::ExternalPort(_), _) => term.to_string().replace("#Port", "p"),
            (_, Some(bytes)) if bytes.len() <= LONGEST_INLINE_BINARY => {
                format!("Yh{}", encoded(bytes))
            }
            (_, Some(bytes)) => {
                if self.binaries_named.insert((bytes.as_ptr() as usize, bytes.len())) {
                    self.binaries.push(bytes);
                }
                format!("Yc{}:0:{:X}", binary_name(bytes), bytes.len())
            }
            _ => match external::encode(term, Encoding::default()) {
                Some(bytes) => format!("E{}", encoded(&bytes.to_vec())),
                // The viewer shows a term with no line as incomplete.
                None => return Ok(()),
            },
        };
        writeln!(out, "{address:X}:{text}")
    }

    /// Writes the lines of one process.
    pub fn write_heap(&mut self, out: &mut dyn Write) -> Result<()> {
        while let Some(term) = self.heap.pending.pop() {
            self.write_line(out, term)?;
        }
        self.heap.named = TermSet::default();
        Ok(())
    }

    /// Writes the sections of what processes share.
    pub fn finish(mut self, out: &mut dyn Write) -> Result<()> {
        self.is_in_literals = true;
        writeln!(out, "=literals")?;
        while let Some(term) = self.literals.pending.pop() {
            self.write_line(out, term)?;
        }
        self.binaries.iter().try_for_each(|bytes| {
            let text = Base64Display::new(bytes, &STANDARD);
            writeln!(out, "=binary:{}\n{:X}:{text}", binary_name(bytes), bytes.len())
        })
    }
}
