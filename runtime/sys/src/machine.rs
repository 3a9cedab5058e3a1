//! What the machine and the system offer: processors, and names for them.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::num::NonZero;

/// How many threads can run at once, given the affinity mask and any cgroup quota.
pub fn usable_processors() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

pub fn configured_processors() -> Option<usize> {
    // SAFETY: `sysconf` has no preconditions.
    usize::try_from(unsafe { libc::sysconf(libc::_SC_NPROCESSORS_CONF) }).ok()
}

pub fn online_processors() -> Option<usize> {
    // SAFETY: `sysconf` has no preconditions.
    usize::try_from(unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }).ok()
}

/// How many processors the affinity mask allows.
pub fn allowed_processors() -> Option<usize> {
    // SAFETY: a set of zeros is valid, and the size given is its own.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        let status = libc::sched_getaffinity(0, size_of_val(&set), &mut set);
        (status == 0).then(|| libc::CPU_COUNT(&set) as usize)
    }
}

/// How many descriptors the program may have open.
pub fn descriptor_limit() -> u64 {
    rustix::process::getrlimit(rustix::process::Resource::Nofile).current.unwrap_or(u64::MAX)
}

/// The kernel's release, such as `6.8.0-31-generic`.
pub fn kernel_release() -> String {
    // SAFETY: `uname` fills the structure with NUL-terminated strings, and zeros are such strings.
    unsafe {
        let mut names: libc::utsname = std::mem::zeroed();
        libc::uname(&mut names);
        CStr::from_ptr(names.release.as_ptr()).to_string_lossy().into_owned()
    }
}

/// Ends the program at once, without the exit handlers that other threads could still depend on.
pub fn exit(status: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status) }
}
