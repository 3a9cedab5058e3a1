//! Collections: which kind to run, where the survivors go, and how much room comes after.
//! `docs/architecture.md` explains the policy; [`crate::trace`] does the moving.
#![allow(unsafe_code)]

use std::mem;

use beamc_abi::context::HEAP_SLACK_WORDS;

use crate::block::Block;
use crate::heap::{FIRST_CHUNK_WORDS, Old};
use crate::literal::{Literals, Span, for_each_pointer};
use crate::off_heap::{Handle, Handles};
use crate::trace::{Tracer, set_owner};
use crate::{Heap, LiteralArea, word};

pub(crate) const FIRST_BUDGET: usize = 512;
/// The budget doubles up to this, which still fits the second-level cache.
const BUSY_BUDGET: usize = 32 << 10;
/// Up to here, which a third-level cache holds, the budget is half of the old generation. A steady
/// size lets the allocator reuse blocks rather than clear new pages.
const CACHED_BUDGET: usize = 512 << 10;
/// Up to here the budget is four times what was traced. Beyond, memory counts for more than time.
const GENEROUS_BUDGET: usize = 4 << 20;
/// A waiting process may keep a young generation of this size.
const IDLE_CAPACITY: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collection {
    /// The young generation, or both if the old one is due.
    Minor,
    /// Both generations, leaving a small young one: for `erlang:garbage_collect/0`.
    Major,
    /// As `Major`, leaving no room to spare: for hibernation.
    Compact,
    /// Empties the young generation and gives its memory back: before a wait.
    Idle,
}

#[derive(Clone, Copy, Debug)]
pub struct Collected {
    pub was_major: bool,
    pub reclaimed_words: usize,
}

/// Takes the roots of a heap.
pub struct Roots<'a>(Visitor<'a>, usize);

enum Visitor<'a> {
    Trace(&'a mut Tracer),
    Inspect(&'a mut dyn FnMut(&mut u64)),
}

impl Roots<'_> {
    /// Each word is a term or looks like an immediate.
    #[inline]
    pub fn visit(&mut self, words: &mut [u64]) {
        self.1 += words.len();
        match &mut self.0 {
            // SAFETY: the caller of `collect` vouches for the roots.
            Visitor::Trace(tracer) => unsafe { tracer.roots(words) },
            Visitor::Inspect(inspect) => words.iter_mut().for_each(inspect),
        }
    }

    #[inline]
    pub fn visit_one(&mut self, word: &mut u64) {
        self.visit(std::slice::from_mut(word));
    }
}

type RootSet<'a> = &'a mut dyn FnMut(&mut Roots<'_>);

/// Room for turning small slices into heap binaries, which can be larger.
fn spare_words(words: usize) -> usize {
    words / 8 + 8
}

/// A buffer counts once for each handle, so the total can be more than the address space.
fn add_bytes(total: &mut usize, bytes: usize) {
    *total = total.saturating_add(bytes);
}

/// Runs a pass, and returns the number of roots.
///
/// # Safety
/// As for [`Heap::collect`], and the tracer has room.
unsafe fn trace(tracer: &mut Tracer, roots: RootSet<'_>) -> usize {
    let (start, promoted_start) = (tracer.top, tracer.promoted_top);
    let mut visitor = Roots(Visitor::Trace(tracer), 0);
    roots(&mut visitor);
    let count = visitor.1;
    // SAFETY: as the caller promises.
    unsafe { tracer.finish(start, promoted_start) };
    count
}

/// Hands the handles that have moved to `survived`, and releases the others.
///
/// # Safety
/// The pass is over, and the handles' old places are still there.
unsafe fn sweep(handles: &Handles, mut survived: impl FnMut(*mut Handle)) {
    while let Some(handle) = handles.pop() {
        // SAFETY: as the caller promises.
        unsafe {
            match (*handle).header {
                moved if word::is_boxed(moved) => survived(word::object(moved).cast()),
                _ => Handles::release(handle),
            }
        }
    }
}

impl Heap {
    /// `roots` may be called several times.
    ///
    /// # Safety
    /// Each call of `roots` visits, exactly once, every word outside the heap that points into it,
    /// and no word that points at memory other than this heap's or a literal's.
    pub unsafe fn collect(
        &mut self,
        collection: Collection,
        mut roots: impl FnMut(&mut Roots<'_>),
    ) -> Collected {
        // SAFETY: as the caller promises.
        unsafe { self.collect_with(collection, &mut roots) }
    }

    /// # Safety
    /// As for [`Heap::collect`], here and in the steps below.
    unsafe fn collect_with(&mut self, collection: Collection, roots: RootSet<'_>) -> Collected {
        let poll_at = self.poll_at();
        self.wants_collection.set(false);
        self.set_poll_at(poll_at);
        let before = self.used_words();
        // SAFETY: as the caller promises.
        let was_major = unsafe {
            match collection {
                Collection::Minor => self.collect_what_is_due(roots, true),
                // The first pass finds out how little there is, and the second promotes it.
                Collection::Idle => {
                    self.collect_what_is_due(roots, false) || self.collect_what_is_due(roots, false)
                }
                Collection::Major | Collection::Compact => {
                    self.budget = self.settings.min_heap_size.max(FIRST_BUDGET);
                    self.major(roots, collection == Collection::Compact);
                    self.start_chunk(FIRST_CHUNK_WORDS);
                    true
                }
            }
        };
        Collected { was_major, reclaimed_words: before.saturating_sub(self.used_words()) }
    }

    /// The words in both generations, live or not.
    pub fn used_words(&self) -> usize {
        self.old.words + self.mature_words() + self.fresh_words()
    }

    /// Whether a process that is about to wait should run a [`Collection::Idle`]. The cost of that
    /// is small beside the allocation that made the young generation this large.
    #[inline]
    pub fn is_worth_shrinking(&self) -> bool {
        let capacity = self.young.capacity.get();
        capacity > IDLE_CAPACITY
            && capacity > (4 * self.traced).max(2 * self.settings.min_heap_size)
    }

    /// Whether a [`Collection::Compact`] would free a good part of the heap, if nothing more lives
    /// than the last collection found.
    #[inline]
    pub fn has_room_to_spare(&self) -> bool {
        let capacity = self.young.capacity.get();
        capacity > 4 * FIRST_CHUNK_WORDS
            && capacity > self.old.words / 2
            && self.settings.min_heap_size <= FIRST_BUDGET
    }

    /// Returns whether the collection was major.
    unsafe fn collect_what_is_due(&mut self, roots: RootSet<'_>, busy: bool) -> bool {
        let (fresh, mature) = (self.fresh_words(), self.mature_words());
        if self.old.words == 0 && mature > self.old.word_limit {
            self.old.word_limit = 2 * mature + self.old_headroom();
            self.old.block = Some(Block::new(self.old.word_limit));
        }
        let major = self.old.words + mature > self.old.word_limit
            || self.old.buffer_bytes > self.old.buffer_limit.max(self.least_buffer_budget())
            || self.minor_collections >= self.settings.fullsweep_after;
        if busy {
            let doubled = self.budget.saturating_mul(2).min(BUSY_BUDGET);
            self.budget = doubled.max(self.budget / 2).max(self.settings.min_heap_size);
        }
        // SAFETY: as the caller promises. A minor collection has room to promote into.
        unsafe {
            if !major {
                self.minor(roots);
                return false;
            }
            self.major(roots, false);
        }
        if self.settings.fullsweep_after < 4 {
            // Every collection, or nearly, traces all that is live.
            self.allow_for(self.old.words);
        }
        self.start_chunk(if busy { fresh.min(self.budget) + 256 } else { FIRST_CHUNK_WORDS });
        true
    }

    /// What the old generation may grow by, beyond doubling, before the next major collection.
    fn old_headroom(&self) -> usize {
        if self.budget >= BUSY_BUDGET { BUSY_BUDGET / 2 } else { self.budget / 8 }
    }

    fn least_buffer_budget(&self) -> usize {
        self.settings.min_bin_vheap_size.saturating_mul(8)
    }

    /// Makes the budgets large enough that tracing so much each time is a small part of the work.
    fn allow_for(&mut self, traced: usize) {
        let for_old = (self.old.words / 2).min(CACHED_BUDGET);
        self.budget = self.budget.max((4 * traced).min(GENEROUS_BUDGET)).max(traced).max(for_old);
        self.buffer_budget =
            self.buffer_budget.max(traced.saturating_mul(4 * word::BYTES as usize));
    }

    /// # Safety
    /// The old block also has room for all that is mature.
    unsafe fn minor(&mut self, roots: RootSet<'_>) {
        let fresh = self.fresh_words();
        let spare_words = spare_words(fresh);
        let block = Block::new((fresh + spare_words).max(FIRST_CHUNK_WORDS) + HEAP_SLACK_WORDS);
        let young = mem::take(&mut self.young);
        let old = self.old.block.as_ref().map_or(Span::default(), Block::span);
        let promoted_start = (old.start as *mut u64).wrapping_add(self.old.words);
        let mut tracer = Tracer {
            literals: Literals::all(),
            old,
            mature: young.mature,
            promoted_top: promoted_start,
            top: block.start() as *mut u64,
            spare_words,
        };
        let mut surviving_bytes = 0;
        // SAFETY: the block has room for all that is fresh, and the old one for all that is mature.
        let root_count = unsafe {
            let root_count = trace(&mut tracer, roots);
            sweep(&young.handles, |handle| match old.contains(handle as u64) {
                true => add_bytes(&mut self.old.buffer_bytes, self.old.handles.push(handle)),
                false => add_bytes(&mut surviving_bytes, self.young.handles.push(handle)),
            });
            root_count
        };
        drop(young);
        let promoted = word::between(promoted_start as u64, tracer.promoted_top as u64);
        self.old.words += promoted;
        self.young.mature = Span::new(block.start(), tracer.top as u64);
        self.minor_collections += 1;
        self.traced = root_count + promoted + self.mature_words();
        self.buffer_budget = self.least_buffer_budget().max(surviving_bytes);
        self.allow_for(self.traced);
        self.allocate_in(block, tracer.top as u64);
    }

    /// Leaves all that is live in the old generation, and no chunk to allocate in.
    unsafe fn major(&mut self, roots: RootSet<'_>, tight: bool) {
        let (bound, headroom) = (self.used_words(), self.old_headroom());
        let room = |words: usize| if tight { words } else { 2 * words + headroom };
        let spare = spare_words(bound);
        // SAFETY: the first pass has room for everything, and the second for what the first left.
        unsafe {
            // The pages of a large block cost nothing until they are used.
            let capacity = room(bound) + spare;
            self.move_all(roots, capacity, spare);
            let wanted = room(self.old.words);
            if tight || capacity > 8 * wanted {
                self.move_all(roots, wanted, 0);
            }
            self.old.word_limit = wanted.min(capacity);
        }
        self.old.buffer_limit = (self.old.buffer_bytes.saturating_mul(2))
            .saturating_add(self.old.words.saturating_mul(4 * 8));
        self.minor_collections = 0;
        self.buffer_budget = self.least_buffer_budget();
        self.allow_for(self.traced);
    }

    /// # Safety
    /// `capacity` also covers all that is live, and `spare_words` more.
    unsafe fn move_all(&mut self, roots: RootSet<'_>, capacity: usize, spare_words: usize) {
        let block = Block::new(capacity);
        let mut tracer = Tracer {
            literals: Literals::all(),
            old: Span::default(),
            mature: Span::default(),
            promoted_top: std::ptr::null_mut(),
            top: block.start() as *mut u64,
            spare_words,
        };
        let mut new = Old::default();
        // SAFETY: the caller has made sure of the room.
        unsafe {
            self.traced = trace(&mut tracer, roots);
            for handles in [&self.young.handles, &self.old.handles] {
                sweep(handles, |handle| add_bytes(&mut new.buffer_bytes, new.handles.push(handle)));
            }
        }
        new.words = word::between(block.start(), tracer.top as u64);
        new.block = Some(block);
        self.old = new;
        self.young = Default::default();
        self.cursor.fresh.set(self.cursor.top.get());
    }

    /// Gives the heap its own copy of whatever it uses in `areas`. Returns whether there was any.
    ///
    /// # Safety
    /// As for [`Heap::collect`].
    pub unsafe fn evacuate(
        &mut self,
        areas: &[&LiteralArea],
        mut roots: impl FnMut(&mut Roots<'_>),
    ) -> bool {
        let mut areas: Vec<(Span, Option<u64>)> = areas.iter().map(|a| (a.span, None)).collect();
        areas.retain(|(span, _)| span.bytes != 0);
        areas.sort_unstable_by_key(|(span, _)| span.start);
        // SAFETY: after a major collection the old block is filled with all the live objects. An
        // area is a flat copy. Old objects point at young ones only until the second collection.
        unsafe {
            self.collect_with(Collection::Major, &mut roots);
            let mut redirect = |place: *mut u64, slice: Option<*mut u64>| {
                let after = areas.partition_point(|(span, _)| span.start <= *place);
                if let Some((span, offset)) = areas[..after].last_mut()
                    && word::is_pointer(*place)
                    && span.contains(*place)
                {
                    let copy = || self.fill(span.words(), |to| to.copy_flat(*span));
                    let moved = (*place).wrapping_add(*offset.get_or_insert_with(copy));
                    match slice {
                        Some(slice) => set_owner(slice, moved),
                        None => *place = moved,
                    }
                }
            };
            roots(&mut Roots(Visitor::Inspect(&mut |root| redirect(root, None)), 0));
            let start = self.old.block.as_ref().map_or(0, Block::start);
            for_each_pointer(Span { start, bytes: self.old.words as u64 * word::BYTES }, redirect);
            let found = areas.iter().any(|(_, offset)| offset.is_some());
            if found {
                self.collect_with(Collection::Major, &mut roots);
            }
            found
        }
    }
}
