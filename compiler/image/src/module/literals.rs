//! A module's literals, as words that the linker relocates.

use std::sync::atomic::AtomicU64;
use std::sync::{LazyLock, Mutex};

use beamc_abi::image::{Address, Entry};
use beamc_ir::{self as ir, LiteralId, symbols};
use beamc_term::{Atom, Heap, Relocatable, Word};
use indexmap::IndexSet;
use object::SymbolKind;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::Error;
use crate::writer::{Section, Writer};

const WORD: usize = size_of::<u64>();

/// Equal parts of a module's literals are laid out once. That saves about a quarter of the space, and
/// maps with the same keys share them, which makes comparing them quick.
#[derive(Default)]
pub struct Literals {
    objects: IndexSet<Box<[Field]>, FxBuildHasher>,
    roots: FxHashMap<LiteralId, Pointer>,
    /// Where each object starts, in bytes.
    offsets: Vec<usize>,
    bytes: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Field {
    Plain(u64),
    Pointer(Pointer),
    Export(Atom, Atom, u8),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Pointer {
    object: usize,
    tag: usize,
}

impl Literals {
    pub fn lay_out(module: &ir::Module) -> Result<Literals, Error> {
        let mut literals = Literals::default();
        let heap = Heap::new();
        for id in module.used_literals() {
            let term = heap.from_value(&module.tables.literals[id.index()], &mut stand_in_entry)?;
            let root = literals.intern(&Relocatable::new(term));
            let root =
                root.ok_or_else(|| Error::UnexpectedCode("a literal is not a tree".into()))?;
            literals.roots.insert(id, root);
            literals.place(root.object);
        }
        Ok(literals)
    }

    /// Each object of `term` ends where the next starts, and comes before the objects it points at.
    fn intern(&mut self, term: &Relocatable) -> Option<Pointer> {
        let target = |word: &Word| match *word {
            Word::Pointer(offset) => Some((offset as usize / WORD, offset as usize % WORD)),
            _ => None,
        };
        let mut starts: Vec<usize> = term
            .words
            .iter()
            .chain([&term.root])
            .filter_map(target)
            .map(|(start, _)| start)
            .collect();
        starts.sort_unstable();
        let (mut interned, mut end) = (FxHashMap::default(), term.words.len());
        let pointer = |word, interned: &FxHashMap<usize, usize>| {
            let (start, tag) = target(word)?;
            Some(Pointer { object: *interned.get(&start)?, tag })
        };
        for start in starts.into_iter().rev() {
            let fields = term.words[start..end].iter().map(|word| match *word {
                Word::Plain(bits) => Some(Field::Plain(bits)),
                Word::Pointer(_) => pointer(word, &interned).map(Field::Pointer),
                Word::Entry(&Entry { module, function, arity, .. }) => Some(Field::Export(
                    Atom::from_number(module),
                    Atom::from_number(function),
                    arity,
                )),
            });
            let (object, _) = self.objects.insert_full(fields.collect::<Option<_>>()?);
            interned.insert(start, object);
            end = start;
        }
        pointer(&term.root, &interned)
    }

    /// Gives offsets to an object and what it points at. Last fields go first, so that the cells of
    /// a list are adjacent.
    fn place(&mut self, root: usize) {
        const UNPLACED: usize = usize::MAX;
        self.offsets.resize(self.objects.len(), UNPLACED);
        let mut pending = vec![root];
        while let Some(object) = pending.pop() {
            if self.offsets[object] == UNPLACED {
                self.offsets[object] = self.bytes;
                self.bytes += self.objects[object].len() * WORD;
                pending.extend(self.objects[object].iter().filter_map(|field| match field {
                    Field::Pointer(pointer) => Some(pointer.object),
                    _ => None,
                }));
            }
        }
    }

    /// What to add to the address of the literals to get this term.
    pub fn offset(&self, literal: LiteralId) -> u64 {
        self.resolve(self.roots[&literal]) as u64
    }

    fn resolve(&self, pointer: Pointer) -> usize {
        self.offsets[pointer.object] + pointer.tag
    }

    pub fn write(&self, writer: &mut Writer<'_>, module: &str) {
        // One word more, since a bitstring may be read a word too far.
        let start = writer.reserve::<u64>(Section::Literals, self.bytes / WORD + 1);
        writer.define(symbols::literals(module).as_bytes(), start, self.bytes, SymbolKind::Data);
        for (fields, offset) in self.objects.iter().zip(&self.offsets) {
            for (index, field) in fields.iter().enumerate() {
                let place = start.plus(offset + index * WORD);
                match *field {
                    Field::Plain(bits) => writer.put(place, &bits.to_le_bytes()),
                    Field::Pointer(pointer) => {
                        writer.point(place, start.plus(self.resolve(pointer)))
                    }
                    Field::Export(module, function, arity) => {
                        writer.point_to_symbol(
                            place,
                            &symbols::export(module.name(), function.name(), arity),
                        );
                    }
                }
            }
        }
    }
}

/// An entry that names an export well enough for the fun to be compared and hashed.
fn stand_in_entry(module: Atom, function: Atom, arity: u8) -> &'static Entry {
    type Entries = FxHashMap<(Atom, Atom, u8), &'static Entry>;
    static ENTRIES: LazyLock<Mutex<Entries>> = LazyLock::new(Mutex::default);
    let mut entries = ENTRIES.lock().expect("nothing panics with the lock held");
    entries.entry((module, function, arity)).or_insert_with(|| {
        Box::leak(Box::new(Entry {
            code: AtomicU64::new(0),
            native: AtomicU64::new(0),
            data: AtomicU64::new(0),
            fun: [0; 2],
            checksum: Address { address: 0, of: Default::default() },
            module: module.number(),
            function: function.number(),
            arity,
            captured: 0,
            flags: 0,
            index: 0,
            old_unique: 0,
        }))
    })
}
