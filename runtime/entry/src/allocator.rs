//! The memory allocator, and where it gets its first memory.
#![allow(unsafe_code)]

use beamc_sys::address_space;
use beamc_sys::mapping::Mapping;

use crate::out_of_memory::Watched;

#[global_allocator]
static ALLOCATOR: Watched<mimalloc::MiMalloc> = Watched(mimalloc::MiMalloc);

/// The size and alignment of the arenas that mimalloc reserves for itself.
const ARENA_BYTES: usize = 1 << 30;
const ARENA_ALIGNMENT: usize = 256 << 20;
const SMALL_ARENA_KILOBYTES: std::ffi::c_long = 64 << 10;
/// A booted node has spread a megabyte or two over this much of the arena.
const SMALL_PAGE_BYTES: usize = 16 << 20;

/// Gives mimalloc a first arena whose huge pages begin only past what a small program needs. In one
/// of its own making, booting alone would fill five of them. Call this before anything allocates.
pub fn prepare() {
    beamc_vm::scheduler::set_idle_purge(purge);
    // Where addresses are scarce, mimalloc takes them a little at a time, and leaves some for stacks.
    if address_space::bytes() < 8 * ARENA_BYTES as u64 {
        // SAFETY: no other thread runs yet.
        return unsafe {
            libmimalloc_sys::mi_option_set(
                libmimalloc_sys::mi_option_arena_reserve,
                SMALL_ARENA_KILOBYTES,
            )
        };
    }
    let Ok(mut mapping) = Mapping::new(ARENA_BYTES + ARENA_ALIGNMENT) else { return };
    let offset = mapping.start().align_offset(ARENA_ALIGNMENT);
    mapping.prefer_huge_pages(offset + SMALL_PAGE_BYTES..offset + ARENA_BYTES);
    let (committed, pinned, zeroed, any_numa_node) = (true, false, true, -1);
    // SAFETY: the range is inside the mapping, which is unused, and is never unmapped once accepted.
    let accepted = unsafe {
        let start = mapping.start().add(offset).cast();
        libmimalloc_sys::mi_manage_os_memory(
            start,
            ARENA_BYTES,
            committed,
            pinned,
            zeroed,
            any_numa_node,
        )
    };
    if accepted {
        std::mem::forget(mapping);
    }
}

/// While there is work, mimalloc gives back only whole huge pages, so a few live blocks can hold a
/// hundred megabytes after a peak. An idle node can afford to split them.
fn purge() {
    use libmimalloc_sys::{mi_option_arena_purge_min_size as LEAST, mi_option_get, mi_option_set};
    const SLICE_KILOBYTES: std::ffi::c_long = 64;
    // SAFETY: any thread may collect at any time. Only this one sets the option, which is a word
    // that others read whole, and either value is valid.
    unsafe {
        let usual = mi_option_get(LEAST);
        mi_option_set(LEAST, SLICE_KILOBYTES);
        libmimalloc_sys::mi_collect(true);
        mi_option_set(LEAST, usual);
    }
}
