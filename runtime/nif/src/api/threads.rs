//! POSIX's threads and locks, with names, and thread-specific data.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{CString, c_char, c_int, c_void};
use std::mem::MaybeUninit;

use libc::{pthread_cond_t, pthread_mutex_t, pthread_rwlock_t, pthread_t};
use parking_lot::Mutex;

use crate::c::{Out, Text, Unused};

/// The lock comes first, so the address of one is the address of the other.
#[repr(C)]
struct Named<Lock> {
    lock: Lock,
    name: CString,
}

macro_rules! locks {
    (
        $type:ty = $initial:path: $create:ident, $name:ident, $destroy:ident => $posix_destroy:path;
        $($operation:ident => $posix:path,)*
    ) => {
        #[unsafe(no_mangle)]
        extern "C" fn $create(name: Text<'_>) -> Box<Named<$type>> {
            Box::new(Named { lock: $initial, name: name.c_str().into() })
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(named: *const Named<$type>) -> *const c_char {
            // SAFETY: the lock is alive, and its name never changes.
            unsafe { (*named).name.as_ptr() }
        }

        #[unsafe(no_mangle)]
        extern "C" fn $destroy(mut named: Box<Named<$type>>) {
            // SAFETY: nothing uses the lock any more.
            unsafe { $posix_destroy(&raw mut named.lock) };
        }

        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $operation(lock: *mut $type) -> c_int {
                // SAFETY: the rules for this function are those of POSIX.
                unsafe { $posix(lock) }
            }
        )*
    };
}

locks! {
    pthread_mutex_t = libc::PTHREAD_MUTEX_INITIALIZER:
        enif_mutex_create, enif_mutex_name, enif_mutex_destroy => libc::pthread_mutex_destroy;
        enif_mutex_lock => libc::pthread_mutex_lock,
        enif_mutex_trylock => libc::pthread_mutex_trylock,
        enif_mutex_unlock => libc::pthread_mutex_unlock,
}

locks! {
    pthread_cond_t = libc::PTHREAD_COND_INITIALIZER:
        enif_cond_create, enif_cond_name, enif_cond_destroy => libc::pthread_cond_destroy;
        enif_cond_signal => libc::pthread_cond_signal,
        enif_cond_broadcast => libc::pthread_cond_broadcast,
}

locks! {
    pthread_rwlock_t = libc::PTHREAD_RWLOCK_INITIALIZER:
        enif_rwlock_create, enif_rwlock_name, enif_rwlock_destroy => libc::pthread_rwlock_destroy;
        enif_rwlock_rlock => libc::pthread_rwlock_rdlock,
        enif_rwlock_tryrlock => libc::pthread_rwlock_tryrdlock,
        enif_rwlock_runlock => libc::pthread_rwlock_unlock,
        enif_rwlock_rwlock => libc::pthread_rwlock_wrlock,
        enif_rwlock_tryrwlock => libc::pthread_rwlock_trywrlock,
        enif_rwlock_rwunlock => libc::pthread_rwlock_unlock,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enif_cond_wait(condition: *mut pthread_cond_t, mutex: *mut pthread_mutex_t) {
    // SAFETY: the rules for this function are those of POSIX.
    unsafe { libc::pthread_cond_wait(condition, mutex) };
}

/// Whether each key is in use. POSIX has only about a thousand of its own.
static KEYS: Mutex<Vec<bool>> = Mutex::new(Vec::new());

thread_local!(static SPECIFIC: RefCell<Vec<*mut c_void>> = const { RefCell::new(Vec::new()) });

#[unsafe(no_mangle)]
extern "C" fn enif_tsd_key_create(_name: Unused, out: Out<'_, c_int>) -> c_int {
    let mut keys = KEYS.lock();
    let key = keys.iter().position(|is_used| !is_used).unwrap_or_else(|| {
        keys.push(false);
        keys.len() - 1
    });
    keys[key] = true;
    out.set(key as c_int);
    0
}

/// The library has cleared the key's data in every thread.
#[unsafe(no_mangle)]
extern "C" fn enif_tsd_key_destroy(key: c_int) {
    KEYS.lock()[key as usize] = false;
}

/// It does nothing in a thread that is ending and has dropped its data.
#[unsafe(no_mangle)]
extern "C" fn enif_tsd_set(key: c_int, data: *mut c_void) {
    let _ = SPECIFIC.try_with(|specific| {
        let mut specific = specific.borrow_mut();
        let length = specific.len().max(key as usize + 1);
        specific.resize(length, std::ptr::null_mut());
        specific[key as usize] = data;
    });
}

#[unsafe(no_mangle)]
extern "C" fn enif_tsd_get(key: c_int) -> *mut c_void {
    let data = SPECIFIC.try_with(|specific| specific.borrow().get(key as usize).copied());
    data.ok().flatten().unwrap_or_default()
}

/// `ErlNifThreadOpts`
#[repr(C)]
struct Options {
    /// In kilowords, or below 0 for the default.
    suggested_stack_size: c_int,
}

#[unsafe(no_mangle)]
extern "C" fn enif_thread_opts_create(_name: Unused) -> Box<Options> {
    Box::new(Options { suggested_stack_size: -1 })
}

#[unsafe(no_mangle)]
extern "C" fn enif_thread_opts_destroy(_: Option<Box<Options>>) {}

/// Of the threads that have been created and not yet joined.
static NAMES: Mutex<BTreeMap<pthread_t, CString>> = Mutex::new(BTreeMap::new());

/// No frame of ours lies below `body`, so `enif_thread_exit` has none to unwind.
#[unsafe(no_mangle)]
extern "C" fn enif_thread_create(
    name: Text<'_>,
    out: Out<'_, pthread_t>,
    body: extern "C" fn(*mut c_void) -> *mut c_void,
    argument: *mut c_void,
    options: Option<&Options>,
) -> c_int {
    const SMALLEST_STACK: usize = 256 << 10;
    let kilowords = options.and_then(|options| usize::try_from(options.suggested_stack_size).ok());
    // The new thread waits for this lock before it can ask who it is.
    let mut names = NAMES.lock();
    let (mut attributes, mut thread) = (MaybeUninit::uninit(), 0);
    // SAFETY: the attributes are initialised first. The rest is the library's to get right.
    let status = unsafe {
        libc::pthread_attr_init(attributes.as_mut_ptr());
        if let Some(kilowords) = kilowords {
            let bytes = (kilowords * 1024 * size_of::<usize>()).max(SMALLEST_STACK);
            libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), bytes);
        }
        let status = libc::pthread_create(&raw mut thread, attributes.as_ptr(), body, argument);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
        status
    };
    if status == 0 {
        names.insert(thread, name.c_str().into());
        out.set(thread);
    }
    status
}

#[unsafe(no_mangle)]
extern "C" fn enif_thread_self() -> pthread_t {
    drop(NAMES.lock());
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() }
}

#[unsafe(no_mangle)]
extern "C" fn enif_equal_tids(left: pthread_t, right: pthread_t) -> c_int {
    (left == right).into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_thread_name(thread: pthread_t) -> *const c_char {
    NAMES.lock().get(&thread).map_or(c"unknown".as_ptr(), |name| name.as_ptr())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enif_thread_join(thread: pthread_t, result: *mut *mut c_void) -> c_int {
    let Some(name) = NAMES.lock().get(&thread).map(|name| name.as_ptr()) else {
        return libc::EINVAL;
    };
    // SAFETY: `enif_thread_create` made the thread, and it has not been joined.
    let status = unsafe { libc::pthread_join(thread, result) };
    // By now a new thread may have the same id.
    let mut names = NAMES.lock();
    if status == 0 && names.get(&thread).is_some_and(|own| own.as_ptr() == name) {
        names.remove(&thread);
    }
    status
}
