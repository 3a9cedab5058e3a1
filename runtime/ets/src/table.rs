//! A table, and reading and writing it by key.

use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, Ordering::Relaxed};

use beamc_sys::biased_lock::{BiasedLock, BiasedWriteGuard};
use beamc_term::{Atom, Heap, OwnedTerm, Pid, Reference, Term};
use parking_lot::Mutex;

use crate::index::{Index, Key, RANK_BITS};
use crate::{Concurrency, Error, Heir, Kind, Options, Protection, Result};

/// A table that is meant to be shared is split by hash, and each part has a lock of its own.
/// There are no more than fit in a mask.
const SHARDS: usize = 32;

pub struct Table {
    pub id: Reference,
    pub options: Options,
    name: AtomicU32,
    owner: AtomicU64,
    protection: AtomicU8,
    deleted: AtomicBool,
    pub(crate) has_deferred: AtomicBool,
    pub(crate) shards: Box<[Shard]>,
    pub(crate) heir: Mutex<Option<Heir>>,
    fixations: Mutex<Fixations>,
    /// Where the last `slot` call ended.
    pub(crate) last_slot: Mutex<Option<(usize, OwnedTerm)>>,
}

#[repr(align(128))]
pub(crate) struct Shard(pub BiasedLock<Index>);

/// A traversal here is stable without help (see `index::ranked`). So a fixation only forbids a
/// change of order and excuses a missing key, and one whose process has died can wait to be noticed.
#[derive(Clone, Default)]
pub struct Fixations {
    /// The monotonic time of the first.
    pub since: i64,
    pub counts: Vec<(Pid, usize)>,
}

impl Fixations {
    fn forget_the_dead(&mut self) {
        self.counts.retain(|&(pid, _)| beamc_vm::is_alive(pid));
    }
}

impl Table {
    pub(crate) fn new(
        id: Reference,
        name: Atom,
        owner: Pid,
        protection: Protection,
        options: Options,
    ) -> Table {
        let shared = options.read_concurrency || options.write_concurrency != Concurrency::Off;
        let shards = if shared && options.kind != Kind::OrderedSet { SHARDS } else { 1 };
        Table {
            id,
            options,
            name: AtomicU32::new(name.number()),
            owner: AtomicU64::new(owner.number()),
            protection: AtomicU8::new(protection as u8),
            deleted: AtomicBool::new(false),
            has_deferred: AtomicBool::new(options.named && crate::deferred::applies_to(name)),
            shards: (0..shards).map(|_| Shard(BiasedLock::new(Index::new(options.kind)))).collect(),
            heir: Mutex::new(None),
            fixations: Mutex::default(),
            last_slot: Mutex::new(None),
        }
    }

    #[inline]
    pub fn name(&self) -> Atom {
        Atom::from_number(self.name.load(Relaxed))
    }

    pub(crate) fn set_name(&self, name: Atom) {
        self.name.store(name.number(), Relaxed);
    }

    /// What programs know it by.
    pub fn handle<'h>(&self, heap: &'h Heap) -> Term<'h> {
        if self.options.named { self.name().term() } else { heap.reference(self.id) }
    }

    #[inline]
    pub fn owner(&self) -> Pid {
        Pid::new(self.owner.load(Relaxed))
    }

    pub(crate) fn set_owner(&self, owner: Pid) {
        self.owner.store(owner.number(), Relaxed);
    }

    #[inline]
    pub fn protection(&self) -> Protection {
        match self.protection.load(Relaxed) {
            0 => Protection::Private,
            1 => Protection::Protected,
            _ => Protection::Public,
        }
    }

    pub fn set_protection(&self, protection: Protection) {
        self.protection.store(protection as u8, Relaxed);
    }

    pub fn heir(&self) -> Option<Pid> {
        self.heir.lock().as_ref().map(|heir| heir.pid)
    }

    pub fn set_heir(&self, heir: Option<Heir>) {
        *self.heir.lock() = heir.filter(|heir| beamc_vm::is_alive(heir.pid));
    }

    #[inline]
    pub(crate) fn is_deleted(&self) -> bool {
        self.deleted.load(Relaxed)
    }

    /// Whoever then finds the table empty has taken a lock since, and so sees the mark.
    pub(crate) fn mark_deleted(&self) {
        self.deleted.store(true, Relaxed);
    }

    pub fn fix(&self, pid: Pid, now: i64) {
        let mut fixations = self.fixations.lock();
        if let Some((_, count)) = fixations.counts.iter_mut().find(|(fixer, _)| *fixer == pid) {
            *count += 1;
            return;
        }
        fixations.forget_the_dead();
        if fixations.counts.is_empty() {
            fixations.since = now;
        }
        fixations.counts.push((pid, 1));
    }

    pub fn unfix(&self, pid: Pid) {
        self.fixations.lock().counts.retain_mut(|(fixer, count)| {
            *count -= usize::from(*fixer == pid);
            *count > 0
        });
    }

    pub fn fixations(&self) -> Option<Fixations> {
        let mut fixations = self.fixations.lock();
        fixations.forget_the_dead();
        (!fixations.counts.is_empty()).then(|| fixations.clone())
    }

    pub fn is_fixed(&self) -> bool {
        self.fixations.lock().counts.iter().any(|&(pid, _)| beamc_vm::is_alive(pid))
    }

    pub fn size(&self) -> usize {
        self.shards.iter().map(|shard| shard.0.read().objects()).sum()
    }

    pub fn bytes(&self) -> usize {
        size_of::<Table>()
            + self
                .shards
                .iter()
                .map(|shard| size_of::<Shard>() + shard.0.read().bytes())
                .sum::<usize>()
    }

    #[inline]
    pub fn is_bag(&self) -> bool {
        matches!(self.options.kind, Kind::Bag | Kind::DuplicateBag)
    }

    #[inline(always)]
    pub(crate) fn key<'a>(&self, term: Term<'a>) -> Key<'a> {
        Key::new(term, self.options.kind, self.options.key_index)
    }

    #[inline(always)]
    fn key_in<'a>(&self, object: Term<'a>) -> Result<Key<'a>> {
        let key = object.as_tuple().and_then(|elements| elements.get(self.options.key_index));
        key.map(|&key| self.key(key)).ok_or(Error::BadArgument)
    }

    #[inline]
    pub(crate) fn shard_number(&self, key: Key<'_>) -> usize {
        (key.hash() >> RANK_BITS) as usize & (self.shards.len() - 1)
    }

    #[inline]
    pub(crate) fn shard(&self, key: Key<'_>) -> &BiasedLock<Index> {
        &self.shards[self.shard_number(key)].0
    }

    /// Shows `read` the objects that have this key.
    #[inline(always)]
    pub fn lookup<T>(&self, key: Term<'_>, read: impl FnOnce(&[OwnedTerm]) -> T) -> T {
        let key = self.key(key);
        read(self.shard(key).read().get(key))
    }

    #[inline(always)]
    pub fn insert(&self, object: Term<'_>) -> Result<()> {
        let key = self.key_in(object)?;
        let object = OwnedTerm::lasting(object);
        let _replaced = self.shard(key).write().insert(key, object, || !self.is_fixed());
        Ok(())
    }

    #[inline]
    pub fn insert_new(&self, object: Term<'_>) -> Result<bool> {
        let key = self.key_in(object)?;
        let mut index = self.shard(key).write();
        let is_new = index.get(key).is_empty();
        if is_new {
            index.insert(key, OwnedTerm::lasting(object), || !self.is_fixed());
        }
        Ok(is_new)
    }

    /// Inserts a list as one step, unless `only_new` and one of the keys is present.
    pub fn insert_all(&self, objects: Term<'_>, only_new: bool) -> Result<bool> {
        let rows: Vec<_> = (objects.try_items())
            .map(|object| {
                let object = object.map_err(|_| Error::BadArgument)?;
                Ok((self.key_in(object)?, OwnedTerm::lasting(object)))
            })
            .collect::<Result<_>>()?;
        let needed = rows.iter().fold(0u32, |mask, (key, _)| mask | 1 << self.shard_number(*key));
        let mut locked = self.lock_shards(needed);
        let place = |key| (needed & ((1 << self.shard_number(key)) - 1)).count_ones() as usize;
        if only_new && rows.iter().any(|(key, _)| !locked[place(*key)].get(*key).is_empty()) {
            return Ok(false);
        }
        for (key, object) in rows {
            locked[place(key)].insert(key, object, || !self.is_fixed());
        }
        Ok(true)
    }

    /// Always in rising order, so that two callers cannot wait for each other.
    fn lock_shards(&self, mask: u32) -> Vec<BiasedWriteGuard<'_, Index>> {
        let wanted = self.shards.iter().enumerate().filter(|(number, _)| mask >> number & 1 == 1);
        wanted.map(|(_, shard)| shard.0.write()).collect()
    }

    /// Removes the objects that have this key, showing each to `removed`.
    #[inline]
    pub fn take(&self, key: Term<'_>, mut removed: impl FnMut(&OwnedTerm)) {
        let key = self.key(key);
        self.shard(key).write().remove(key, |object| {
            removed(object);
            true
        });
    }

    pub fn delete_object(&self, object: Term<'_>) -> Result<()> {
        let key = self.key_in(object)?;
        self.shard(key).write().remove(key, |found| found.term() == object);
        Ok(())
    }

    /// Returns how many objects there were.
    pub fn clear(&self) -> usize {
        let emptied: Vec<Index> = (self.lock_shards(u32::MAX).iter_mut())
            .map(|index| std::mem::replace(&mut **index, Index::new(self.options.kind)))
            .collect();
        emptied.iter().map(Index::objects).sum()
    }
}
