//! Links LLVM and lld statically into whatever depends on this crate.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};

unsafe extern "C" {
    fn beamc_lld_main(arguments: *const *const c_char, count: usize) -> !;
}

/// Turns this process into `ld.lld` with the given arguments, and exits with its status.
/// lld keeps global state, so a process can link only once.
pub fn become_lld<'a>(arguments: impl IntoIterator<Item = &'a CStr>) -> ! {
    let argv: Vec<_> = [c"ld.lld"].into_iter().chain(arguments).map(CStr::as_ptr).collect();
    // SAFETY: `argv` holds `argv.len()` pointers to C strings that outlive the call.
    unsafe { beamc_lld_main(argv.as_ptr(), argv.len()) }
}
