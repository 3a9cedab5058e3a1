//! Links LLVM and lld statically into whatever depends on this crate.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};

unsafe extern "C" {
    fn beamc_lld_main(arguments: *const *const c_char, count: usize) -> !;
    fn beamc_processors(
        triple: *const c_char,
        features: *const c_char,
        state: *mut c_void,
        visit: unsafe extern "C" fn(*mut c_void, *const c_char),
    );
    fn LLVMParseCommandLineOptions(count: c_int, options: *const *const c_char, _: *const c_char);
}

/// The CPUs that have `features`, of the back end for `triple`. None unless that is initialised.
pub fn processors(triple: &str, features: &str) -> Vec<String> {
    unsafe extern "C" fn add(names: *mut c_void, name: *const c_char) {
        // SAFETY: `names` is the vector below, and `name` is a C string in LLVM's tables.
        let (names, name) = unsafe { (&mut *names.cast::<Vec<String>>(), CStr::from_ptr(name)) };
        names.push(name.to_string_lossy().into_owned());
    }
    let [triple, features] = [triple, features].map(|text| CString::new(text).expect("no NUL"));
    let mut names = Vec::<String>::new();
    // SAFETY: the strings and the vector outlive the call.
    unsafe { beamc_processors(triple.as_ptr(), features.as_ptr(), (&raw mut names).cast(), add) };
    names
}

/// Sets LLVM's command-line options for the whole process. Call it once, before LLVM is at work.
pub fn set_options(options: &[&'static CStr]) {
    let argv: Vec<_> = [c"beamc"].iter().chain(options).map(|option| option.as_ptr()).collect();
    // SAFETY: `argv` holds `argv.len()` pointers to C strings that last as long as the program.
    unsafe { LLVMParseCommandLineOptions(argv.len() as c_int, argv.as_ptr(), c"".as_ptr()) }
}

/// Turns this process into `ld.lld` with the given arguments, and exits with its status.
/// lld keeps global state, so a process can link only once.
pub fn become_lld<'a>(arguments: impl IntoIterator<Item = &'a CStr>) -> ! {
    let argv: Vec<_> = [c"ld.lld"].into_iter().chain(arguments).map(CStr::as_ptr).collect();
    // SAFETY: `argv` holds `argv.len()` pointers to C strings that outlive the call.
    unsafe { beamc_lld_main(argv.as_ptr(), argv.len()) }
}
