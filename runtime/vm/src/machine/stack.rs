//! Where a process's two stacks live: on a thread's mapping while it runs, in a copy while it
//! does not. Either way the process's own fields point at them, so they are read the same way.
#![allow(unsafe_code)]

use std::mem::{self, MaybeUninit};
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};

use beamc_abi::context::{ARGUMENT_REGISTERS, Context};
use beamc_sys::address_space;
use beamc_sys::mapping::Mapping;

use super::switch::{RETURN_SLOT_BYTES, finish_address};

const WORD: usize = size_of::<u64>();
/// Room is checked only at polls. This covers the deepest slice and the natives it calls, as long
/// as a frame costs a reduction for every 4 KB or less.
const HEADROOM: usize = 24 << 20;
/// A suspended process deeper than this keeps its mapping, if the cap allows.
const COPY_LIMIT: usize = 32 << 10;
/// Linux allows a program about 65,000 mappings.
const KEPT_LIMIT: usize = 4096;
/// Where the address space sets the cap, it is doubled for stacks this costly to copy.
const VERY_DEEP: usize = 1 << 20;
/// This much at each end of a mapping has small pages and is never given back.
const RESIDENT: usize = 8 * Mapping::GRANULE;

static KEPT: AtomicUsize = AtomicUsize::new(0);

/// The length of a mapping for stacks of `bytes`, with room for them to grow.
fn length_for(bytes: usize) -> usize {
    const AMPLE_ADDRESSES: u64 = 64 << 30;
    if address_space::bytes() >= AMPLE_ADDRESSES {
        (bytes * 4 + HEADROOM).next_power_of_two().max(64 << 20)
    } else {
        (bytes + bytes / 2 + HEADROOM).next_multiple_of(32 << 20)
    }
}

/// How many new mappings fit in an eighth of the address space. Suspended processes may have so
/// many, and so may threads that are in long natives.
pub(crate) fn affordable_mappings() -> usize {
    (address_space::bytes() / 8 / length_for(0) as u64) as usize
}

/// Roots grow up from the start, and native frames down from the end.
struct Area {
    mapping: Mapping,
    /// The most that any process has been seen to use.
    deepest: usize,
}

impl Area {
    fn with_room_for(bytes: usize) -> Box<Area> {
        let length = length_for(bytes);
        match Mapping::new(length) {
            Ok(mapping) => Box::new(Area { mapping, deepest: 0 }),
            Err(error) => {
                crate::halt::crash(&format!("Cannot map a stack of {length} bytes: {error}"))
            }
        }
    }

    #[inline]
    fn has_room_for(&self, bytes: usize) -> bool {
        bytes + HEADROOM <= self.mapping.length()
    }

    #[inline]
    fn bounds(&self) -> (u64, u64) {
        let start = self.mapping.start() as u64;
        (start, start + self.mapping.length() as u64)
    }

    fn note_depth(&mut self, bytes: usize) {
        if bytes > RESIDENT && self.deepest <= RESIDENT {
            self.mapping.prefer_huge_pages(RESIDENT..self.mapping.length() - RESIDENT);
        }
        self.deepest = self.deepest.max(bytes);
    }
}

struct Kept(Option<Box<Area>>);

impl Drop for Kept {
    #[inline]
    fn drop(&mut self) {
        if self.0.is_some() {
            KEPT.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

/// The stacks of one process. The roots are `root_base..context.roots`, then `arguments` more
/// words. The native frames are `context.native_stack..native_top`.
pub struct Stack {
    root_base: u64,
    native_top: u64,
    /// The words that the process resumes with: its arguments, or the value to return.
    pub(crate) arguments: u16,
    /// Whether the stacks are on a thread's mapping.
    installed: bool,
    copy: Box<[MaybeUninit<u64>]>,
    kept: Kept,
}

impl Stack {
    /// A stack that holds `arguments` and, below them, only the return into `beamc_finish`.
    #[inline]
    pub(crate) fn new(context: &Context, arguments: &[u64]) -> Stack {
        // Room for a first few frames saves a second allocation at the first wait.
        let words = arguments.len().max(ARGUMENT_REGISTERS - 1) + RETURN_SLOT_BYTES / WORD;
        let mut copy = Box::new_uninit_slice(words);
        for (word, &argument) in copy.iter_mut().zip(arguments) {
            word.write(argument);
        }
        copy[arguments.len()].write(finish_address());
        let root_base = copy.as_mut_ptr() as u64;
        let native_stack = root_base + (arguments.len() * WORD) as u64;
        context.roots.set(root_base);
        context.native_stack.set(native_stack);
        Stack {
            root_base,
            native_top: native_stack + RETURN_SLOT_BYTES as u64,
            arguments: arguments.len() as u16,
            installed: false,
            copy,
            kept: Kept(None),
        }
    }

    #[inline]
    fn sizes(&self, context: &Context) -> (usize, usize) {
        let roots = (context.roots.get() - self.root_base) as usize;
        let native = (self.native_top - context.native_stack.get()) as usize;
        (roots + usize::from(self.arguments) * WORD, native)
    }

    #[inline]
    pub(crate) fn used_bytes(&self, context: &Context) -> usize {
        let (roots, native) = self.sizes(context);
        roots + native
    }

    pub(crate) fn allocated_bytes(&self, context: &Context) -> usize {
        let is_copied = !self.installed && self.kept.0.is_none();
        self.copy.len() * WORD + if is_copied { 0 } else { self.used_bytes(context) }
    }

    /// Every root, with the arguments last.
    #[inline]
    pub(crate) fn roots(&mut self, context: &Context) -> &mut [u64] {
        let words = self.sizes(context).0 / WORD;
        // SAFETY: these words are initialised, and only the process that owns `self` uses them.
        unsafe { std::slice::from_raw_parts_mut(self.root_base as *mut u64, words) }
    }

    /// As [`Stack::roots`], to be read.
    pub(crate) fn words(&self, context: &Context) -> &[u64] {
        // SAFETY: as in `roots`.
        unsafe {
            std::slice::from_raw_parts(self.root_base as *const u64, self.sizes(context).0 / WORD)
        }
    }

    /// Replaces the words that the process resumes with.
    #[inline]
    pub(crate) fn set_arguments(&mut self, context: &Context, words: &[u64]) {
        assert!(self.installed && words.len() <= 256);
        // SAFETY: an installed stack has headroom above its roots.
        unsafe { ptr::copy(words.as_ptr(), context.roots.get() as *mut u64, words.len()) };
        self.arguments = words.len() as u16;
    }

    /// Forgets every frame, and keeps the arguments.
    pub(crate) fn discard_frames(&mut self, context: &Context) {
        assert!(self.installed);
        let native_stack = self.native_top - RETURN_SLOT_BYTES as u64;
        let arguments = context.roots.replace(self.root_base) as *const u64;
        // SAFETY: all of this is inside the installed stack.
        unsafe {
            ptr::copy(arguments, self.root_base as *mut u64, self.arguments.into());
            (native_stack as *mut u64).write(finish_address());
        }
        context.native_stack.set(native_stack);
        self.copy = Box::default();
    }

    /// Copies both stacks to the ends of `start..end`, which has room and does not overlap them.
    #[inline(always)]
    unsafe fn move_to(&mut self, context: &Context, (start, end): (u64, u64)) {
        let (roots, native) = self.sizes(context);
        let native_stack = end - native as u64;
        // SAFETY: the sources are the live stacks, and the caller vouches for the destination.
        unsafe {
            copy_words(self.root_base, start, roots);
            copy_words(context.native_stack.get(), native_stack, native);
        }
        context.roots.set(context.roots.get() - self.root_base + start);
        context.native_stack.set(native_stack);
        (self.root_base, self.native_top) = (start, end);
    }
}

/// Most stacks are a few words deep, too few to pay for a call.
///
/// # Safety
///
/// The ranges must be valid and disjoint, and `bytes` a whole number of words.
#[inline(always)]
unsafe fn copy_words(from: u64, to: u64, bytes: usize) {
    let (from, to) = (from as *const u8, to as *mut u8);
    // SAFETY: the caller's promise, by which each pair of copies covers the ranges exactly.
    unsafe {
        let both_ends = |length: usize| {
            ptr::copy_nonoverlapping(from, to, length);
            ptr::copy_nonoverlapping(from.add(bytes - length), to.add(bytes - length), length);
        };
        match bytes {
            0 => {}
            1..=16 => both_ends(8),
            17..=32 => both_ends(16),
            33..=64 => both_ends(32),
            65..=128 => both_ends(64),
            _ => ptr::copy_nonoverlapping(from, to, bytes),
        }
    }
}

/// The mapping on which one thread runs processes.
pub struct ThreadStack {
    area: Box<Area>,
    spare: Option<Box<Area>>,
    /// How many bytes [`ThreadStack::migrate`] may copy.
    migration_credit: usize,
}

impl ThreadStack {
    pub(crate) fn new() -> ThreadStack {
        ThreadStack { area: Area::with_room_for(0), spare: None, migration_credit: 0 }
    }

    /// Makes a suspended process's stacks ready to run on. The one before must have left.
    #[inline]
    pub(crate) fn install(&mut self, stack: &mut Stack, context: &Context) {
        stack.installed = true;
        if stack.kept.0.is_some() || stack.copy.len() * WORD > COPY_LIMIT {
            return self.install_deep(stack, context);
        }
        // SAFETY: the area is unused, and larger than any copy within the limit.
        unsafe { stack.move_to(context, self.area.bounds()) };
    }

    #[cold]
    fn install_deep(&mut self, stack: &mut Stack, context: &Context) {
        if let Some(area) = stack.kept.0.take() {
            KEPT.fetch_sub(1, Ordering::Relaxed);
            self.spare = Some(mem::replace(&mut self.area, area));
            return self.ensure_room(stack, context);
        }
        let bytes = stack.used_bytes(context);
        if !self.area.has_room_for(bytes) {
            self.area = Area::with_room_for(bytes);
        }
        self.area.note_depth(bytes);
        // SAFETY: the area is unused and has room.
        unsafe { stack.move_to(context, self.area.bounds()) };
        stack.copy = Box::default();
    }

    /// Gives the running process room for another slice.
    #[inline]
    pub(crate) fn ensure_room(&mut self, stack: &mut Stack, context: &Context) {
        let bytes = stack.used_bytes(context);
        if bytes > self.area.deepest {
            if !self.area.has_room_for(bytes) {
                self.replace_area(stack, context);
            }
            self.area.note_depth(bytes);
        }
    }

    /// Moves the running process to another mapping, and returns the one that it left.
    #[cold]
    fn replace_area(&mut self, stack: &mut Stack, context: &Context) -> Box<Area> {
        assert!(stack.installed);
        let bytes = stack.used_bytes(context);
        assert!(bytes <= self.area.mapping.length(), "a stack outgrew its room within one slice");
        let spare = self.spare.take_if(|area| area.has_room_for(bytes));
        let mut area = spare.unwrap_or_else(|| Area::with_room_for(bytes));
        area.note_depth(bytes);
        // SAFETY: the area is unused and has room.
        unsafe { stack.move_to(context, area.bounds()) };
        mem::replace(&mut self.area, area)
    }

    /// For the stress mode: moves the running process and overwrites the stacks that it left.
    /// A deep stack moves less often, so that recursion does not take quadratic time.
    #[cold]
    pub(crate) fn migrate(&mut self, stack: &mut Stack, context: &Context) {
        const CREDIT_PER_CALL: usize = 1024;
        const JUNK: u8 = 0xd9;

        let (roots, native) = stack.sizes(context);
        self.migration_credit += CREDIT_PER_CALL;
        let Some(credit) = self.migration_credit.checked_sub(roots + native) else { return };
        self.migration_credit = credit;
        let left = self.replace_area(stack, context);
        let (start, end) = left.bounds();
        // SAFETY: the stacks were at the two ends of this area, which nothing uses now.
        unsafe {
            ptr::write_bytes(start as *mut u8, JUNK, roots);
            ptr::write_bytes((end as *mut u8).sub(native), JUNK, native);
        }
        self.spare = Some(left);
    }

    /// Takes the running process's stacks off this thread.
    #[inline]
    pub(crate) fn put_away(&mut self, stack: &mut Stack, context: &Context) {
        stack.installed = false;
        let bytes = stack.used_bytes(context);
        if bytes > COPY_LIMIT && self.give_area_to(stack, bytes) {
            return;
        }
        let words = bytes / WORD;
        if words > stack.copy.len() || words * 4 + 64 < stack.copy.len() {
            stack.copy = Box::new_uninit_slice(words.next_multiple_of(4));
        }
        let start = stack.copy.as_mut_ptr() as u64;
        // SAFETY: the copy has room, and the stacks are on the area.
        unsafe { stack.move_to(context, (start, start + bytes as u64)) };
    }

    #[cold]
    fn give_area_to(&mut self, stack: &mut Stack, bytes: usize) -> bool {
        let affordable = affordable_mappings() << usize::from(bytes > VERY_DEEP);
        if KEPT.load(Ordering::Relaxed) >= KEPT_LIMIT.min(affordable) {
            return false;
        }
        KEPT.fetch_add(1, Ordering::Relaxed);
        let next = self.spare.take().unwrap_or_else(|| Area::with_room_for(0));
        stack.kept.0 = Some(mem::replace(&mut self.area, next));
        true
    }

    /// Gives back what deep recursion has left behind, if that is more than `allowance` bytes.
    /// No process may be installed.
    #[inline]
    pub(crate) fn trim(&mut self, allowance: usize) {
        for area in std::iter::once(&mut self.area).chain(&mut self.spare) {
            if area.deepest > allowance.max(RESIDENT) {
                area.mapping.release(RESIDENT..area.mapping.length() - RESIDENT);
                area.deepest = 0;
            }
        }
    }
}
