//! A lock for sections of a few dozen instructions.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// Half the cost of a mutex, because unlocking is a plain store. Nothing may block while holding it.
#[derive(Default)]
pub struct SpinLock<T> {
    locked: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: the lock gives one thread at a time access to the value.
unsafe impl<T: Send> Sync for SpinLock<T> {}

impl<T> SpinLock<T> {
    pub const fn new(value: T) -> Self {
        SpinLock { locked: AtomicBool::new(false), value: UnsafeCell::new(value) }
    }

    #[inline(always)]
    pub fn lock(&self) -> SpinGuard<'_, T> {
        if self.locked.swap(true, Ordering::SeqCst) {
            self.wait_and_lock();
        }
        SpinGuard { lock: self, value: std::marker::PhantomData }
    }

    #[cold]
    fn wait_and_lock(&self) {
        wait_until(|| {
            !self.locked.load(Ordering::Relaxed) && !self.locked.swap(true, Ordering::SeqCst)
        });
    }
}

/// A thread that keeps another waiting for long has lost its processor, so the waiter gives up its own.
pub(crate) fn wait_until(mut is_done: impl FnMut() -> bool) {
    let mut attempts = 0_u32;
    while !is_done() {
        match attempts {
            0..200 => std::hint::spin_loop(),
            200..250 => std::thread::yield_now(),
            _ => std::thread::sleep(Duration::from_micros(50)),
        }
        attempts = attempts.saturating_add(1);
    }
}

pub struct SpinGuard<'a, T> {
    lock: &'a SpinLock<T>,
    value: std::marker::PhantomData<&'a mut T>,
}

impl<T> Deref for SpinGuard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the guard holds the lock.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for SpinGuard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the guard holds the lock.
        unsafe { &mut *self.lock.value.get() }
    }
}

impl<T> Drop for SpinGuard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.lock.locked.store(false, Ordering::Release);
    }
}
