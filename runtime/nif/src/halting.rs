//! What libraries are owed when the program halts.

use std::sync::{Arc, Once, Weak};

use parking_lot::{Mutex, RwLock, RwLockReadGuard};

use crate::library::Library;

static LIBRARIES: Mutex<Vec<Weak<Library>>> = Mutex::new(Vec::new());
/// Read by each running NIF of a library with `ERL_NIF_OPT_DELAY_HALT`.
static DELAY: RwLock<()> = RwLock::new(());

pub fn register(library: &Arc<Library>) {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| beamc_vm::halt::on_halt(halt));
    let mut libraries = LIBRARIES.lock();
    libraries.retain(|library| library.strong_count() > 0);
    libraries.push(Arc::downgrade(library));
}

/// Keeps the program from ending until the result is dropped. It never returns if that is too late.
pub fn delay() -> RwLockReadGuard<'static, ()> {
    DELAY.read()
}

fn halt(flush: bool) {
    if !flush {
        return;
    }
    let libraries = std::mem::take(&mut *LIBRARIES.lock());
    for library in libraries.iter().filter_map(Weak::upgrade) {
        if let Some(on_halt) = library.on_halt.get() {
            on_halt(library.private_data());
        }
    }
    std::mem::forget(DELAY.write());
    // SAFETY: null stands for every stream. The runtime ends without C's exit handlers.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}
