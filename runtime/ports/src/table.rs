//! All ports, by number.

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
struct Shard(RwLock<HashMap<u64, Shared, BuildHasherDefault<Scatter>>>);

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

static TABLE: [Shard; SHARDS] =
    [const { Shard(RwLock::new(HashMap::with_hasher(BuildHasherDefault::new()))) }; SHARDS];
static NEXT: AtomicU64 = AtomicU64::new(0);
static COUNT: AtomicUsize = AtomicUsize::new(0);
static LIMIT: AtomicUsize = AtomicUsize::new(1 << 20);

fn shard(port: Port) -> &'static Shard {
    &TABLE[port.number() as usize % SHARDS]
}

/// `None` if there are too many.
pub fn insert(create: impl FnOnce(Port) -> State) -> Option<Shared> {
    COUNT.fetch_update(Relaxed, Relaxed, |count| (count < limit()).then_some(count + 1)).ok()?;
    let port = Port::new(NEXT.fetch_add(1, Relaxed));
    let shared = Arc::new(Mutex::new(create(port)));
    shard(port).0.write().insert(port.number(), shared.clone());
    Some(shared)
}

#[inline]
pub fn get(port: Port) -> Option<Shared> {
    shard(port).0.read().get(&port.number()).cloned()
}

pub fn remove(port: Port) {
    shard(port).0.write().remove(&port.number());
    COUNT.fetch_sub(1, Relaxed);
}

/// In the order they were opened. Among them are those that have exited and still have output.
pub fn all() -> Vec<Port> {
    let mut ports = Vec::new();
    TABLE.iter().for_each(|shard| ports.extend(shard.0.read().keys().copied().map(Port::new)));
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
