//! Memory, time, the environment, other libraries, and facts about the system.

use std::ffi::{CString, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::sync::LazyLock;

use beamc_bifs_process::{system, unique_integer};
use beamc_sys::clock::Clock;
use beamc_vm::time;

use crate::c::{Buffer, Text};
use crate::env::Env;
use crate::handle::NifTerm;
use crate::load::api_version;
use crate::shared_object::{self, SharedObject};

#[unsafe(no_mangle)]
extern "C" fn enif_alloc(size: usize) -> *mut c_void {
    // SAFETY: any size will do.
    unsafe { libc::malloc(size) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enif_realloc(memory: *mut c_void, size: usize) -> *mut c_void {
    // SAFETY: the memory is from `enif_alloc`. A size of 0 would free it and look like a failure.
    unsafe { libc::realloc(memory, size.max(1)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enif_free(memory: *mut c_void) {
    // SAFETY: the memory is from `enif_alloc`.
    unsafe { libc::free(memory) }
}

const TIME_ERROR: i64 = i64::MIN;
const NANOSECONDS: c_int = 3;

/// Rounds down. The units count from seconds to nanoseconds.
#[unsafe(no_mangle)]
extern "C" fn enif_convert_time_unit(time: i64, from: c_int, to: c_int) -> i64 {
    if ![from, to].iter().all(|unit| (0..=NANOSECONDS).contains(unit)) {
        return TIME_ERROR;
    }
    let factor = 1000i64.pow(from.abs_diff(to));
    if to >= from { time.wrapping_mul(factor) } else { time.div_euclid(factor) }
}

#[unsafe(no_mangle)]
extern "C" fn enif_monotonic_time(unit: c_int) -> i64 {
    enif_convert_time_unit(time::monotonic(), NANOSECONDS, unit)
}

#[unsafe(no_mangle)]
extern "C" fn enif_time_offset(unit: c_int) -> i64 {
    enif_convert_time_unit(time::offset(), NANOSECONDS, unit)
}

#[unsafe(no_mangle)]
extern "C" fn enif_now_time<'e>(env: &Env<'e>) -> NifTerm<'e> {
    env.make(time::timestamp(time::unique_system_time()))
}

#[unsafe(no_mangle)]
extern "C" fn enif_cpu_time<'e>(env: &Env<'e>) -> NifTerm<'e> {
    env.make(time::timestamp(Clock::Thread.nanoseconds() / 1000))
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_unique_integer<'e>(env: &Env<'e>, properties: c_int) -> NifTerm<'e> {
    const POSITIVE: c_int = 1;
    const MONOTONIC: c_int = 2;
    env.make(unique_integer(properties & POSITIVE != 0, properties & MONOTONIC != 0))
}

/// 0 and the value's length; or above 0 and the size that it needs; or below 0 if it is not set.
#[unsafe(no_mangle)]
extern "C" fn enif_getenv(name: Text<'_>, buffer: Buffer, size: &mut usize) -> c_int {
    let Some(value) = beamc_sys::env::get(OsStr::from_bytes(name.bytes())) else { return -1 };
    let fits = buffer.fill(*size, value.as_bytes()).is_some();
    *size = value.len() + usize::from(!fits);
    (!fits).into()
}

type ErrorHandler = Option<extern "C" fn(*mut c_void, *const c_char)>;

fn report(error: String, handler: ErrorHandler, argument: *mut c_void) -> *mut c_void {
    if let Some(handler) = handler {
        handler(argument, CString::new(error).unwrap_or_default().as_ptr());
    }
    std::ptr::null_mut()
}

#[unsafe(no_mangle)]
extern "C" fn enif_dlopen(
    path: Text<'_>,
    handler: ErrorHandler,
    argument: *mut c_void,
) -> *mut c_void {
    let opened = SharedObject::open(OsStr::from_bytes(&[path.bytes(), b".so"].concat()).as_ref());
    opened.map_or_else(|error| report(error, handler, argument), SharedObject::leak)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enif_dlsym(
    library: *mut c_void,
    name: Text<'_>,
    handler: ErrorHandler,
    argument: *mut c_void,
) -> *mut c_void {
    // SAFETY: the library is from `enif_dlopen`.
    let address = unsafe { libc::dlsym(library, name.c_str().as_ptr()) };
    if address.is_null() { report(shared_object::last_error(), handler, argument) } else { address }
}

/// `ErlNifSysInfo`
#[repr(C)]
struct SystemInfo {
    driver_version: [c_int; 2],
    erts_version: *const c_char,
    otp_release: *const c_char,
    has_threads: c_int,
    has_smp: c_int,
    async_threads: c_int,
    scheduler_threads: c_int,
    nif_version: [c_int; 2],
    has_dirty_schedulers: c_int,
}

/// An older library passes a smaller size.
#[unsafe(no_mangle)]
unsafe extern "C" fn enif_system_info(out: *mut u8, size: usize) {
    static VERSIONS: LazyLock<[CString; 2]> = LazyLock::new(|| {
        let versions = [&system().erts_version, &system().otp_release];
        versions.map(|text| CString::new(text.as_str()).unwrap_or_default())
    });
    let info = SystemInfo {
        driver_version: [3, 3],
        erts_version: VERSIONS[0].as_ptr(),
        otp_release: VERSIONS[1].as_ptr(),
        has_threads: 1,
        has_smp: 1,
        async_threads: system().async_threads as c_int,
        scheduler_threads: beamc_vm::settings::get().schedulers as c_int,
        nif_version: api_version(),
        has_dirty_schedulers: 1,
    };
    // SAFETY: the library has room for `size` bytes.
    unsafe { out.copy_from((&raw const info).cast(), size.min(size_of::<SystemInfo>())) };
}
