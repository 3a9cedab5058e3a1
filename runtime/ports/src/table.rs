//! All ports, by number.

use std::cell::Cell;
use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use beamc_term::Port;
use parking_lot::{Mutex, RwLock};

use crate::port::State;

pub type Shared = Arc<Mutex<State>>;

/// On a cache line of its own, so that schedulers that serve different ports do not meet.
#[repr(align(64))]
struct Shard {
    ports: RwLock<HashMap<u64, Shared, BuildHasherDefault<Scatter>>>,
    input: AtomicU64,
    output: AtomicU64,
}

#[derive(Default)]
struct Scatter(u64);

impl Hasher for Scatter {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(self.0 ^ u64::from(byte)));
    }

    fn write_u64(&mut self, number: u64) {
        self.0 = (number / SHARDS as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

const SHARDS: usize = 64;

static TABLE: [Shard; SHARDS] = [const {
    Shard {
        ports: RwLock::new(HashMap::with_hasher(BuildHasherDefault::new())),
        input: AtomicU64::new(0),
        output: AtomicU64::new(0),
    }
}; SHARDS];
static NEXT: AtomicU64 = AtomicU64::new(0);
static COUNT: AtomicUsize = AtomicUsize::new(0);
static LIMIT: AtomicUsize = AtomicUsize::new(1 << 20);

thread_local! {
    /// One `gen_tcp:send/2` uses its port four times in a row.
    static LATEST: Cell<Option<(Port, Shared)>> = const { Cell::new(None) };
}

fn shard(port: Port) -> &'static Shard {
    &TABLE[port.number() as usize % SHARDS]
}

/// `None` if there are too many.
pub fn insert(create: impl FnOnce(Port) -> State) -> Option<Shared> {
    COUNT.fetch_update(Relaxed, Relaxed, |count| (count < limit()).then_some(count + 1)).ok()?;
    let mut numbers = std::iter::repeat_with(|| Port::nth(NEXT.fetch_add(1, Relaxed)));
    // Numbers wrap around, and an old port may still have one.
    let port = numbers.find(|&port| !shard(port).ports.read().contains_key(&port.number()))?;
    let shared = Arc::new(Mutex::new(create(port)));
    shard(port).ports.write().insert(port.number(), shared.clone());
    Some(shared)
}

/// Lends the port, locked. It may have closed.
#[inline]
pub fn with<T>(port: Port, action: impl FnOnce(&mut State) -> T) -> Option<T> {
    let shared = match LATEST.take() {
        Some((latest, shared)) if latest == port => shared,
        _ => shard(port).ports.read().get(&port.number())?.clone(),
    };
    let result = action(&mut shared.lock());
    LATEST.set(Some((port, shared)));
    Some(result)
}

#[inline]
pub fn count_input(port: Port, bytes: usize) {
    shard(port).input.fetch_add(bytes as u64, Relaxed);
}

#[inline]
pub fn count_output(port: Port, bytes: usize) {
    shard(port).output.fetch_add(bytes as u64, Relaxed);
}

/// The bytes that all ports have read, and have been given to write.
pub fn traffic() -> (u64, u64) {
    TABLE.iter().fold((0, 0), |(input, output), shard| {
        (input + shard.input.load(Relaxed), output + shard.output.load(Relaxed))
    })
}

pub fn contains(port: Port) -> bool {
    shard(port).ports.read().contains_key(&port.number())
}

pub fn remove(port: Port) {
    shard(port).ports.write().remove(&port.number());
    COUNT.fetch_sub(1, Relaxed);
}

/// In the order they were opened. Among them are those that have exited and still have output.
pub fn all() -> Vec<Port> {
    let mut ports = Vec::new();
    TABLE.iter().for_each(|shard| ports.extend(shard.ports.read().keys().copied().map(Port::new)));
    ports.sort_unstable();
    ports
}

pub fn count() -> usize {
    COUNT.load(Relaxed)
}

pub fn limit() -> usize {
    LIMIT.load(Relaxed)
}

pub fn set_limit(limit: usize) {
    LIMIT.store(limit, Relaxed);
}
