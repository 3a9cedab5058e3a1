//! The walk from a process's newest call to its oldest.
#![allow(unsafe_code)]

use beamc_abi::context::Context;
use beamc_abi::frame_table::NO_FRAME;
use beamc_abi::term::SMALL_SHIFT;

use super::sites::{Site, SiteCache};
use super::switch::{
    INTERPRETER_FRAME_BYTES, RETURN_SLOT_BYTES, come_back_address, finish_address,
};

const WORD: u64 = size_of::<u64>() as u64;

/// A call that has not returned.
pub enum Call<'a> {
    Compiled {
        site: Site,
        /// The function runs its recursion as a loop, and is inside that recursion.
        is_recursing: bool,
    },
    /// A run of interpreted functions, as the words that the interpreter keeps for them.
    Interpreted(&'a [u64]),
}

impl Call<'_> {
    #[inline]
    pub fn catches(&self) -> bool {
        match self {
            Call::Compiled { site, .. } => site.catches,
            Call::Interpreted(_) => true,
        }
    }
}

/// The state in which one call returns.
#[derive(Clone, Copy)]
pub struct Position {
    return_address: u64,
    stack_pointer: u64,
    roots: u64,
}

impl Position {
    /// The address above the call's roots.
    pub fn roots(self) -> u64 {
        self.roots
    }

    /// Drops every newer call, so that the process resumes by returning here.
    ///
    /// # Safety
    ///
    /// The position must come from a walk over this process, which has not run or moved since.
    #[inline]
    pub unsafe fn unwind(self, context: &Context) {
        let native_stack = self.stack_pointer - RETURN_SLOT_BYTES as u64;
        // SAFETY: the slot belonged to the call's callee, which is being dropped.
        unsafe { (native_stack as *mut u64).write(self.return_address) };
        context.native_stack.set(native_stack);
        context.roots.set(self.roots);
        context.target.set(0);
    }
}

pub struct Walk<'a> {
    position: Position,
    cache: SiteCache,
    stack: std::marker::PhantomData<&'a Context>,
}

impl<'a> Walk<'a> {
    /// # Safety
    ///
    /// The process must be suspended, or inside a native that `beamc_call_native` called.
    #[inline]
    pub unsafe fn new(context: &'a Context) -> Walk<'a> {
        let native_stack = context.native_stack.get();
        let position = Position {
            // SAFETY: both doors leave `native_stack` pointing at a return address.
            return_address: unsafe { read(native_stack) },
            stack_pointer: native_stack + RETURN_SLOT_BYTES as u64,
            roots: context.roots.get(),
        };
        Walk { position, cache: SiteCache::of_this_thread(), stack: std::marker::PhantomData }
    }
}

impl<'a> Iterator for Walk<'a> {
    type Item = (Call<'a>, Position);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let here = self.position;
        if here.return_address == finish_address() {
            return None;
        }
        // SAFETY: each read is where the call's record, or `beamc_call_native`, put the value.
        unsafe {
            let (call, words, return_address_at, native_bytes);
            if here.return_address == come_back_address() {
                words = read(here.stack_pointer);
                let frames = (here.roots - words * WORD) as *const u64;
                call = Call::Interpreted(std::slice::from_raw_parts(frames, words as usize));
                (return_address_at, native_bytes) = (WORD, INTERPRETER_FRAME_BYTES as u64);
            } else {
                let site = self.cache.site(here.return_address);
                let recursion = match site.recursion_frame {
                    NO_FRAME => 0,
                    _ => read(here.roots - WORD) >> SMALL_SHIFT,
                };
                words = u64::from(site.roots) + recursion;
                call = Call::Compiled { site, is_recursing: recursion != 0 };
                return_address_at = site.return_address_at.into();
                native_bytes = site.native_bytes.into();
            }
            self.position = Position {
                return_address: read(here.stack_pointer + return_address_at),
                stack_pointer: here.stack_pointer + native_bytes,
                roots: here.roots - words * WORD,
            };
            Some((call, here))
        }
    }
}

/// An address, or a count of words.
///
/// # Safety
///
/// `address` must be that of such a word in a live stack.
#[inline(always)]
unsafe fn read(address: u64) -> u64 {
    // SAFETY: the caller's promise.
    unsafe { (address as *const usize).read() as u64 }
}
