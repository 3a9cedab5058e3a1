//! Locks that can be statics.
#![allow(unsafe_code)]

use std::cell::OnceCell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::sync::LockResult;
use std::sync::atomic::Ordering::{Acquire, Release};

use loom::sync::MutexGuard;

use crate::atomic::Atomic;
use crate::run;

/// The byte gives it an address of its own.
pub struct Mutex<T>(ManuallyDrop<T>, #[expect(dead_code)] u8);

// SAFETY: all of a model's threads are one thread of the system.
unsafe impl<T> Sync for Mutex<T> {}

impl<T> Mutex<T> {
    pub const fn new(value: T) -> Self {
        Mutex(ManuallyDrop::new(value), 0)
    }

    pub fn lock(&self) -> LockResult<MutexGuard<'_, T>> {
        // SAFETY: a mutex that outlasts a run is a static, whose first value is a constant and may
        // be copied. The original is never used or dropped.
        run::state(self, || loom::sync::Mutex::new(unsafe { std::ptr::read(&*self.0) })).lock()
    }
}

/// Orders no more than the standard library's does.
pub struct OnceLock<T> {
    is_set: Atomic<bool>,
    setting: Mutex<()>,
    value: PhantomData<fn() -> T>,
}

impl<T> Default for OnceLock<T> {
    fn default() -> Self {
        OnceLock::new()
    }
}

impl<T> OnceLock<T> {
    pub const fn new() -> Self {
        OnceLock { is_set: Atomic::new(false), setting: Mutex::new(()), value: PhantomData }
    }

    fn value(&self) -> &OnceCell<T> {
        run::state(self, OnceCell::new)
    }

    pub fn get(&self) -> Option<&T> {
        self.is_set.load(Acquire).then(|| self.value().get())?
    }

    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        self.get().unwrap_or_else(|| {
            let _setting = self.setting.lock();
            let value = self.value().get_or_init(make);
            self.is_set.store(true, Release);
            value
        })
    }

    pub fn set(&self, value: T) -> Result<(), T> {
        let mut unused = Some(value);
        self.get_or_init(|| unused.take().expect("made once"));
        unused.map_or(Ok(()), Err)
    }
}
