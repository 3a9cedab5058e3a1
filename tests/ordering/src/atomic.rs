//! Atomics. They are plain words until a model has threads, so that setting it up costs little.
#![allow(unsafe_code)]

use std::cell::{Cell, OnceCell};
use std::sync::atomic::Ordering;

use loom::sync::atomic::AtomicU64;

use crate::run;

#[derive(Default)]
#[repr(transparent)]
pub struct Atomic<T>(T);

// SAFETY: the value is only ever read, and all of a model's threads are one thread of the system.
unsafe impl<T> Sync for Atomic<T> {}
// SAFETY: as above.
unsafe impl<T> Send for Atomic<T> {}

pub trait Word: Copy {
    fn to_word(self) -> u64;
    fn from_word(word: u64) -> Self;
}

macro_rules! words {
    ($($(<$parameter:ident>)? [$type:ty] |$word:ident| $from:expr;)*) => {$(
        impl$(<$parameter>)? Word for $type {
            fn to_word(self) -> u64 {
                self as u64
            }

            fn from_word($word: u64) -> Self {
                $from
            }
        }
    )*};
}

words! {
    [bool] |word| word != 0;
    [u8] |word| word as u8;
    [u16] |word| word as u16;
    [u32] |word| word as u32;
    [u64] |word| word;
    [usize] |word| word as usize;
    <T> [*mut T] |word| word as *mut T;
}

/// The value is `base` plus what `shared` holds.
struct State {
    base: Cell<u64>,
    shared: OnceCell<AtomicU64>,
}

impl<T: Word> Atomic<T> {
    pub const fn new(value: T) -> Self {
        Atomic(value)
    }

    fn state(&self) -> (&Cell<u64>, Option<&AtomicU64>) {
        let make = || State { base: Cell::new(self.0.to_word()), shared: OnceCell::new() };
        let State { base, shared } = run::state(self, make);
        (base, shared.get().or_else(|| run::take_atomic().map(|new| shared.get_or_init(|| new))))
    }

    pub fn load(&self, order: Ordering) -> T {
        let (base, shared) = self.state();
        T::from_word(base.get().wrapping_add(shared.map_or(0, |shared| shared.load(order))))
    }

    pub fn store(&self, value: T, order: Ordering) {
        match self.state() {
            (base, Some(shared)) => shared.store(value.to_word().wrapping_sub(base.get()), order),
            (base, None) => base.set(value.to_word()),
        }
    }

    pub fn fetch_add(&self, amount: T, order: Ordering) -> T {
        self.add(amount.to_word(), order)
    }

    pub fn fetch_sub(&self, amount: T, order: Ordering) -> T {
        self.add(amount.to_word().wrapping_neg(), order)
    }

    fn add(&self, amount: u64, order: Ordering) -> T {
        T::from_word(match self.state() {
            (base, Some(shared)) => shared.fetch_add(amount, order).wrapping_add(base.get()),
            (base, None) => base.replace(base.get().wrapping_add(amount)),
        })
    }

    pub fn compare_exchange(&self, old: T, new: T, yes: Ordering, no: Ordering) -> Result<T, T> {
        let (base, shared) = self.state();
        let Some(shared) = shared else {
            if base.get() != old.to_word() {
                return Err(self.load(no));
            }
            self.store(new, yes);
            return Ok(old);
        };
        let [old, new] = [old, new].map(|value| value.to_word().wrapping_sub(base.get()));
        let value = |word: u64| T::from_word(word.wrapping_add(base.get()));
        shared.compare_exchange(old, new, yes, no).map(value).map_err(value)
    }
}

impl Atomic<bool> {
    /// Writes only a change. loom lets a swap that changes nothing hide a later store for ever.
    pub fn swap(&self, value: bool, order: Ordering) -> bool {
        let (Ok(old) | Err(old)) = self.compare_exchange(!value, value, order, Ordering::Relaxed);
        old
    }
}
