//! The persistent terms: a hash table of literals, which is read without a lock.
//!
//! Keys and values are literal areas. One that is taken out is freed only after every process has
//! passed a point between calls, so a reader may follow whatever it finds in a slot. A version
//! number tells it whether entries moved while it looked.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize, fence};

use beamc_term::{LiteralArea, OutOfLiteralMemory, Term};
use parking_lot::Mutex;

const FIRST_SIZE: usize = 64;
/// No key has this hash.
const VACANT: u64 = 0;

/// Each is twice the size of the one before, which a reader may still be in, and so is kept.
static GENERATIONS: [OnceLock<Box<[Slot]>>; 40] = [const { OnceLock::new() }; 40];
static GENERATION: AtomicUsize = AtomicUsize::new(0);
/// Odd while entries are moving.
static VERSION: AtomicUsize = AtomicUsize::new(0);
/// By the word of the key. Writers hold this lock.
static ENTRIES: Mutex<BTreeMap<u64, Entry>> = Mutex::new(BTreeMap::new());

struct Entry {
    key: LiteralArea,
    value: LiteralArea,
}

/// Each word starts as the integer 0, and is always a term.
#[derive(Default)]
struct Slot {
    hash: AtomicU64,
    key: AtomicU64,
    value: AtomicU64,
}

impl Slot {
    fn set(&self, hash: u64, key: Term<'static>, value: Term<'static>) {
        self.key.store(key.raw(), Release);
        self.value.store(value.raw(), Release);
        self.hash.store(hash, Release);
    }

    fn copy_from(&self, other: &Slot) {
        self.set(other.hash.load(Relaxed), read(&other.key), read(&other.value));
    }

    fn clear(&self) {
        self.hash.store(VACANT, Release);
    }
}

#[inline]
fn read(word: &AtomicU64) -> Term<'static> {
    // SAFETY: the caller has seen a hash in the slot during this native call, and an area that is
    // taken out is freed only after the calling process has been stopped and has let go of it.
    unsafe { Term::from_raw(word.load(Acquire)) }
}

#[inline]
fn slots() -> &'static [Slot] {
    generation(GENERATION.load(Acquire))
}

#[inline]
fn generation(number: usize) -> &'static [Slot] {
    GENERATIONS[number].get_or_init(|| (0..FIRST_SIZE << number).map(|_| Slot::default()).collect())
}

#[inline]
fn hash(key: Term<'_>) -> u64 {
    key.hash64() | 1 << 63
}

/// The index of the key, or of the vacant slot where it belongs.
#[inline]
fn probe(slots: &[Slot], hash: u64, key: Term<'_>) -> Result<usize, usize> {
    let mut at = hash as usize;
    loop {
        at &= slots.len() - 1;
        match slots[at].hash.load(Acquire) {
            VACANT => return Err(at),
            found if found == hash && read(&slots[at].key) == key => return Ok(at),
            _ => at += 1,
        }
    }
}

#[inline]
pub fn get(key: Term<'_>) -> Option<Term<'static>> {
    let hash = hash(key);
    let look = || {
        let slots = slots();
        probe(slots, hash, key).ok().map(|at| read(&slots[at].value))
    };
    let version = VERSION.load(Acquire);
    let found = look();
    fence(Acquire);
    if version.is_multiple_of(2) && VERSION.load(Relaxed) == version {
        return found;
    }
    let _writers_wait = ENTRIES.lock();
    look()
}

/// Says whether the key now has this value, as it will unless it has another and not `replace`.
pub fn put(key: Term<'_>, value: Term<'_>, replace: bool) -> Result<bool, OutOfLiteralMemory> {
    let mut entries = ENTRIES.lock();
    if entries.len() >= slots().len() / 2 {
        grow();
    }
    let (slots, hash) = (slots(), hash(key));
    let at = match probe(slots, hash, key) {
        Ok(at) => at,
        Err(at) => {
            let entry = Entry { value: LiteralArea::new(value)?, key: LiteralArea::new(key)? };
            slots[at].set(hash, entry.key.term(), entry.value.term());
            entries.insert(entry.key.term().raw(), entry);
            return Ok(true);
        }
    };
    let entry = entries.get_mut(&read(&slots[at].key).raw()).expect("each slot has an entry");
    if entry.value.term() == value {
        return Ok(true);
    }
    if replace {
        let old = std::mem::replace(&mut entry.value, LiteralArea::new(value)?);
        slots[at].value.store(entry.value.term().raw(), Release);
        drop(entries);
        retire(old);
    }
    Ok(replace)
}

fn grow() {
    let next = GENERATION.load(Relaxed) + 1;
    let larger = generation(next);
    for slot in slots().iter().filter(|slot| slot.hash.load(Relaxed) != VACANT) {
        let (Ok(at) | Err(at)) = probe(larger, slot.hash.load(Relaxed), read(&slot.key));
        larger[at].copy_from(slot);
    }
    GENERATION.store(next, Release);
}

/// Says whether the key was there.
pub fn erase(key: Term<'_>) -> bool {
    let mut entries = ENTRIES.lock();
    let slots = slots();
    let Ok(at) = probe(slots, hash(key), key) else { return false };
    let entry = entries.remove(&read(&slots[at].key).raw()).expect("each slot has an entry");
    VERSION.fetch_add(1, Relaxed);
    fence(Release);
    close_gap(slots, at);
    VERSION.fetch_add(1, Release);
    drop(entries);
    retire(entry.key);
    retire(entry.value);
    true
}

/// Moves later entries back, so that each can still be reached from its home.
fn close_gap(slots: &[Slot], mut gap: usize) {
    let mask = slots.len() - 1;
    let mut at = gap;
    loop {
        at = (at + 1) & mask;
        match slots[at].hash.load(Relaxed) {
            VACANT => return slots[gap].clear(),
            hash if at.wrapping_sub(hash as usize) & mask >= at.wrapping_sub(gap) & mask => {
                slots[gap].copy_from(&slots[at]);
                gap = at;
            }
            _ => {}
        }
    }
}

fn retire(area: LiteralArea) {
    if area.words() > 0 {
        beamc_vm::retire_literals(area);
    }
}

pub fn all() -> Vec<(Term<'static>, Term<'static>)> {
    ENTRIES.lock().values().map(|entry| (entry.key.term(), entry.value.term())).collect()
}

/// The number of terms, and their bytes.
pub fn size() -> (usize, usize) {
    let entries = ENTRIES.lock();
    let bytes = |entry: &Entry| {
        size_of::<Entry>() + (entry.key.words() + entry.value.words()) * size_of::<u64>()
    };
    (entries.len(), entries.values().map(bytes).sum())
}
