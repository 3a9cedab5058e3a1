//! One load of a library by one version of a module.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};
use std::sync::{Arc, OnceLock};

use beamc_term::Atom;
use parking_lot::Mutex;

use crate::callbacks;
use crate::env::Env;
use crate::shared_object::SharedObject;

pub type Unload = extern "C" fn(&Env<'_>, *mut c_void);
pub type Notice = extern "C" fn(*mut c_void);

/// Versions of a library may share their static data, which is reset only when the file is closed.
pub static LOADING_OR_UNLOADING: Mutex<()> = Mutex::new(());

/// It is held by its module, by resource types that have callbacks in it, and by scheduled calls.
pub struct Library {
    pub module: Atom,
    pub private: AtomicPtr<c_void>,
    pub delays_halt: AtomicBool,
    pub on_halt: OnceLock<Notice>,
    pub on_unload_thread: OnceLock<Notice>,
    /// Set once the library has loaded.
    pub unload: OnceLock<Option<Unload>>,
    object: Option<SharedObject>,
}

impl Library {
    pub fn new(module: Atom, object: Option<SharedObject>) -> Library {
        Library {
            module,
            private: AtomicPtr::default(),
            delays_halt: AtomicBool::new(false),
            on_halt: OnceLock::new(),
            on_unload_thread: OnceLock::new(),
            unload: OnceLock::new(),
            object,
        }
    }

    pub fn private_data(&self) -> *mut c_void {
        self.private.load(Ordering::Relaxed)
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        let Some(unload) = self.unload.take() else { return };
        let on_unload_thread = self.on_unload_thread.take();
        // The callback's environment needs a library too. This one counts as never loaded.
        let remains = Arc::new(Library::new(self.module, self.object.take()));
        remains.private.store(self.private_data(), Ordering::Relaxed);
        callbacks::defer(move || {
            let _alone = LOADING_OR_UNLOADING.lock();
            if let Some(notice) = on_unload_thread {
                notice(remains.private_data());
            }
            if let Some(unload) = unload {
                unload(&Env::independent(Some(&remains)), remains.private_data());
            }
            drop(remains);
        });
    }
}
