//! A module's literals, as words that the linker relocates.

use std::sync::atomic::AtomicU64;
use std::sync::{LazyLock, Mutex};

use beamc_abi::image::{Address, Entry};
use beamc_ir::{self as ir, LiteralId, symbols};
use beamc_term::{Atom, Heap, Relocatable, Word};
use object::SymbolKind;
use rustc_hash::FxHashMap;

use crate::Error;
use crate::writer::{Section, Writer};

const WORD: usize = size_of::<u64>();

pub struct Literals {
    /// Pointers count from the first word.
    words: Vec<Word>,
    offsets: FxHashMap<LiteralId, u64>,
}

impl Literals {
    pub fn lay_out(module: &ir::Module) -> Result<Literals, Error> {
        let mut literals = Literals { words: Vec::new(), offsets: FxHashMap::default() };
        let heap = Heap::new();
        for id in module.used_literals() {
            let term = heap.from_value(&module.tables.literals[id.index()], &mut stand_in_entry)?;
            let Relocatable { root, words } = Relocatable::new(term);
            let Word::Pointer(root) = root else {
                return Err(Error::UnexpectedCode("an immediate among the literals".into()));
            };
            let base = (literals.words.len() * WORD) as u64;
            literals.offsets.insert(id, base + root);
            literals.words.extend(words.into_iter().map(|word| match word {
                Word::Pointer(offset) => Word::Pointer(base + offset),
                other => other,
            }));
        }
        Ok(literals)
    }

    /// What to add to the address of the literals to get this term.
    pub fn offset(&self, literal: LiteralId) -> u64 {
        self.offsets[&literal]
    }

    pub fn write(&self, writer: &mut Writer<'_>, module: &str) {
        // One more, since a bitstring may be read a word too far.
        let start = writer.reserve::<u64>(Section::Literals, self.words.len() + 1);
        writer.define(
            symbols::literals(module).as_bytes(),
            start,
            self.words.len() * WORD,
            SymbolKind::Data,
        );
        for (index, word) in self.words.iter().enumerate() {
            let place = start.plus(index * WORD);
            match *word {
                Word::Plain(bits) => writer.put(place, &bits.to_le_bytes()),
                Word::Pointer(offset) => writer.point(place, start.plus(offset as usize)),
                Word::Entry(entry) => {
                    let [module, function] =
                        [entry.module, entry.function].map(|atom| Atom::from_number(atom).name());
                    writer.point_to_symbol(place, &symbols::export(module, function, entry.arity));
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
