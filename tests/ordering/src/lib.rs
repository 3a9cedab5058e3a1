//! The standard library, with its atomics, locks and threads replaced by loom's.
//!
//! `models/` compiles source files of the runtime, unchanged, with this crate under the name `std`.
//! The runtime keeps its atomics in statics and in zeroed memory, where loom's cannot be. The types
//! here therefore hold only their first value, and look their state in the current run up by address.

mod atomic;
mod locks;
mod run;

pub use std::*;

pub use run::{LocalKey, check};

pub mod hint {
    pub use std::hint::black_box;

    pub use loom::hint::spin_loop;
}

pub mod thread {
    pub use loom::thread::yield_now;

    pub use crate::run::spawn;

    pub fn sleep(_: std::time::Duration) {
        yield_now();
    }
}

pub mod sync {
    pub use std::sync::Arc;

    pub use loom::sync::MutexGuard;

    pub use crate::locks::{Mutex, OnceLock};

    pub mod atomic {
        /// The runtime pairs it with `membarrier`, which makes a real fence of it.
        pub use loom::sync::atomic::fence as compiler_fence;
        pub use loom::sync::atomic::{Ordering, fence};

        pub use crate::atomic::Atomic;

        pub type AtomicBool = Atomic<bool>;
        pub type AtomicU8 = Atomic<u8>;
        pub type AtomicU16 = Atomic<u16>;
        pub type AtomicU32 = Atomic<u32>;
        pub type AtomicU64 = Atomic<u64>;
        pub type AtomicUsize = Atomic<usize>;
        pub type AtomicPtr<T> = Atomic<*mut T>;
    }
}
