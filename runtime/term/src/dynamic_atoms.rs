//! The names of atoms made at run time. Nothing is ever removed, so readers take no lock.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::sync::{Mutex, OnceLock};

use beamc_abi::atom::preferred_number;

const FIRST_SEGMENT: usize = 256;
const LEVELS: usize = 24;

type Segment = Box<[OnceLock<Box<str>>]>;

/// Segment `n` has room for `FIRST_SEGMENT << n` names.
static NAMES: [OnceLock<Segment>; LEVELS] = [const { OnceLock::new() }; LEVELS];
/// Hash tables of indices plus one, each twice the size of the last. Only `LEVEL` is complete;
/// earlier ones stay for readers that are still in them.
static INDICES: [OnceLock<Box<[AtomicU32]>>; LEVELS] = [const { OnceLock::new() }; LEVELS];
static LEVEL: AtomicUsize = AtomicUsize::new(0);
static COUNT: AtomicUsize = AtomicUsize::new(0);
static TEXT_BYTES: AtomicUsize = AtomicUsize::new(0);
static LIMIT: AtomicUsize = AtomicUsize::new(1 << 20);
static WRITER: Mutex<()> = Mutex::new(());

/// The segment that holds `index`, and the place in it.
fn locate(index: usize) -> (usize, usize) {
    let segment = (index / FIRST_SEGMENT + 1).ilog2() as usize;
    (segment, index + FIRST_SEGMENT - (FIRST_SEGMENT << segment))
}

pub fn name(index: u32) -> &'static str {
    let (segment, place) = locate(index as usize);
    NAMES[segment].get().and_then(|names| names[place].get()).expect("no atom has this number")
}

fn probes(table: &[AtomicU32], hash: u32) -> impl Iterator<Item = &AtomicU32> {
    (hash as usize..).map(|slot| &table[slot & (table.len() - 1)])
}

pub fn find(wanted: &str, hash: u32) -> Option<u32> {
    probes(INDICES[LEVEL.load(Acquire)].get()?, hash)
        .map_while(|slot| slot.load(Acquire).checked_sub(1))
        .find(|&index| name(index) == wanted)
}

fn enter(table: &[AtomicU32], index: u32) {
    let hash = preferred_number(name(index).as_bytes());
    let free = probes(table, hash).find(|slot| slot.load(Relaxed) == 0);
    free.expect("half of the table is free").store(index + 1, Release);
}

/// The index of `new`, unless it would be one more than `room` allows.
pub fn insert(new: &str, room: usize) -> Option<u32> {
    let _writing = WRITER.lock().unwrap_or_else(|poison| poison.into_inner());
    if let Some(index) = find(new, preferred_number(new.as_bytes())) {
        return Some(index);
    }
    let index = count();
    if index >= room {
        return None;
    }
    let (segment, place) = locate(index);
    let size = FIRST_SEGMENT << segment;
    NAMES[segment].get_or_init(|| (0..size).map(|_| OnceLock::new()).collect())[place]
        .get_or_init(|| new.into());
    let table = INDICES[segment].get_or_init(|| {
        let table: Box<[AtomicU32]> = (0..size * 4).map(|_| AtomicU32::new(0)).collect();
        (0..index as u32).for_each(|earlier| enter(&table, earlier));
        table
    });
    enter(table, index as u32);
    LEVEL.store(segment, Release);
    TEXT_BYTES.fetch_add(new.len(), Relaxed);
    COUNT.store(index + 1, Release);
    Some(index as u32)
}

pub fn count() -> usize {
    COUNT.load(Acquire)
}

pub fn memory() -> usize {
    let names = NAMES.iter().filter_map(OnceLock::get).map(|names| size_of_val(&**names));
    let indices = INDICES.iter().filter_map(OnceLock::get).map(|table| size_of_val(&**table));
    names.chain(indices).sum::<usize>() + TEXT_BYTES.load(Relaxed)
}

pub fn limit() -> usize {
    LIMIT.load(Relaxed)
}

pub fn set_limit(limit: usize) {
    LIMIT.store(limit.min(i32::MAX as usize), Relaxed);
}
