//! How many addresses the program has. Whatever reserves a range takes a share of this.

use std::sync::LazyLock;

use rustix::process::{Resource, getrlimit};

/// What the kernel gives a program, rounded up to a power of two, or else the limit of `ulimit -v`.
pub fn bytes() -> u64 {
    static BYTES: LazyLock<u64> = LazyLock::new(|| {
        let limit = getrlimit(Resource::As).current.unwrap_or(u64::MAX);
        // Linux puts stacks at the top of the address space.
        let top = &raw const limit as u64;
        limit.min(top.next_power_of_two().max(1 << 32))
    });
    *BYTES
}
