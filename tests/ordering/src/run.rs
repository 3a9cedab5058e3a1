//! One run of a model, and the state that lasts for it.
#![allow(unsafe_code)]

use std::any::type_name;
use std::cell::RefCell;
use std::collections::HashMap;
use std::thread::AccessError;

use loom::sync::atomic::AtomicU64;
use loom::thread::{JoinHandle, ThreadId};

/// How many atomics a model may touch once it has threads.
const SHARED_ATOMICS: usize = 1200;

#[derive(Default)]
struct Run {
    /// By the address of the owner and the type of the state.
    states: HashMap<(usize, &'static str), *const ()>,
    /// loom takes making an atomic for a write, so all are made before the first thread is.
    unused_atomics: Option<Vec<AtomicU64>>,
}

// loom's threads take turns on the thread that checks the model.
thread_local!(static RUN: RefCell<Run> = RefCell::default());

/// Runs `model` with every interleaving and every stale value that loom knows, up to three
/// preemptions. Statics have their first values at the start of each run.
pub fn check(model: fn()) {
    let mut checker = loom::model::Builder::new();
    (checker.preemption_bound, checker.max_branches) = (Some(3), 100_000);
    checker.check(move || {
        RUN.take();
        model();
    });
}

pub fn spawn<T: 'static>(work: impl FnOnce() -> T + 'static) -> JoinHandle<T> {
    let make = || (0..SHARED_ATOMICS).map(|_| AtomicU64::new(0)).collect();
    RUN.with_borrow_mut(|run| _ = run.unused_atomics.get_or_insert_with(make));
    loom::thread::spawn(work)
}

/// `None` while the model has one thread.
pub fn take_atomic() -> Option<AtomicU64> {
    RUN.with_borrow_mut(|run| Some(run.unused_atomics.as_mut()?.pop().expect("enough atomics")))
}

/// What `owner` has in this run, which is never dropped.
pub fn state<Owner, State>(owner: &Owner, make: impl FnOnce() -> State) -> &State {
    let key = (std::ptr::from_ref(owner).addr(), type_name::<State>());
    let state = RUN.with_borrow(|run| run.states.get(&key).copied()).unwrap_or_else(|| {
        let state = Box::into_raw(Box::new(make())).cast_const().cast();
        RUN.with_borrow_mut(|run| run.states.insert(key, state));
        state
    });
    // SAFETY: the key names the type of this leaked box.
    unsafe { &*state.cast() }
}

/// A thread-local, with the function that gives its first value.
pub struct LocalKey<T>(pub fn() -> T);

impl<T: 'static> LocalKey<T> {
    pub fn with<R>(&self, look: impl FnOnce(&T) -> R) -> R {
        let values = state(self, RefCell::<HashMap<ThreadId, &T>>::default);
        let thread = loom::thread::current().id();
        let known = values.borrow().get(&thread).copied();
        let value = known.unwrap_or_else(|| Box::leak(Box::new(self.0())));
        values.borrow_mut().insert(thread, value);
        look(value)
    }

    pub fn try_with<R>(&self, look: impl FnOnce(&T) -> R) -> Result<R, AccessError> {
        Ok(self.with(look))
    }
}

impl<T: 'static> LocalKey<RefCell<T>> {
    pub fn with_borrow_mut<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        self.with(|value| change(&mut value.borrow_mut()))
    }
}
