//! `erlang:load_nif/2`, and which library's functions each version of a module runs.

use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::{Arc, Mutex};

use beamc_abi::image::{ENTRY_NIF, MODULE_PRELOADED};
use beamc_term::{Atom, Term, atom};
use beamc_vm::code::{self, image};
use beamc_vm::nifs::{self, Library, Refusal, Request};
use beamc_vm::{Bif, Cx, Stop, natives};

use crate::table::{self, Versions};
use crate::version::Version;

natives! { "erlang" { "load_nif"/2 => load_nif } }

fn load_nif<'p>(cx: &Cx<'p>, path: Term<'p>, load_info: Term<'p>) -> Bif<Term<'p>> {
    match load(cx, path, load_info) {
        Ok(()) => Ok(atom!("ok").term()),
        Err(Refusal::BadPath) => Err(Stop::BADARG),
        Err(Refusal::Error { reason, text }) => {
            Ok(cx.make((atom!("error"), (reason, cx.string(&text)))))
        }
    }
}

fn refuse<T>(reason: Atom, text: impl Into<String>) -> Result<T, Refusal> {
    Err(Refusal::Error { reason, text: text.into() })
}

fn load<'p>(cx: &Cx<'p>, path: Term<'p>, load_info: Term<'p>) -> Result<(), Refusal> {
    /// Held while a library's callback runs, which the table's lock cannot be.
    static LOADING: Mutex<()> = Mutex::new(());
    if !path.is_list() && !path.is_binary() {
        return Err(Refusal::BadPath);
    }
    let indirect = "load_nif/2 must be explicitly called from the NIF module.";
    let Some(module) = cx.locations(1).first().map(|caller| caller.module) else {
        return refuse(atom!("bad_lib"), indirect);
    };
    let _one_at_a_time = LOADING.lock().expect("panics abort");
    let Some((version, previous)) = table::read().get(&module).and_then(Versions::newest_two)
    else {
        let text = format!("Calling load_nif from old module '{}' not allowed", module.term());
        return refuse(atom!("old_code"), text);
    };
    if version.is_compiled() && has_built_in_nifs(module) {
        if asks_for_fips(module, load_info) {
            return refuse(atom!("load"), "The OpenSSL in this executable has no FIPS mode.");
        }
        let wants_fips = load_info.as_array().is_some_and(|[_, _, fips]| fips == Atom::TRUE);
        if module == atom!("crypto") && wants_fips {
            return refuse(atom!("load"), "fips_mode is set, but this executable has no FIPS mode");
        }
        return Ok(());
    }
    let Some(loader) = nifs::loader() else {
        let text = format!(
            "Failed to load NIF library: this executable is static, and has no NIFs built in for \
             {}. Put the library in priv, or build with --dynamic",
            module.name()
        );
        return refuse(atom!("load_failed"), text);
    };
    if version.nif_slots().is_empty() {
        return refuse(atom!("bad_lib"), indirect);
    }
    if version.library().is_some() {
        let text = "NIF library already loaded (reload disallowed since OTP 20).";
        return refuse(atom!("reload"), text);
    }
    let (functions, previous) = (version.nif_candidates(), previous.and_then(|old| old.library()));
    let request =
        Request { module, functions: &functions, path, load_info, previous: previous.as_deref() };
    version.set_library(Some(loader.load(cx, request)?));
    table::write().get(&module).into_iter().for_each(Versions::bind_nifs);
    Ok(())
}

/// A program that is configured with `fips_mode` must not run without it.
fn asks_for_fips(module: Atom, load_info: Term<'_>) -> bool {
    module == atom!("crypto")
        && load_info.as_array().is_some_and(|[_, _, fips]| fips.as_bool() == Some(true))
}

/// The build has bound these, so there is nothing to load.
fn has_built_in_nifs(module: Atom) -> bool {
    let is_preloaded =
        image::module_named(module).is_some_and(|linked| linked.flags & MODULE_PRELOADED != 0);
    let mut nifs = image::exports_of(module).iter().filter(|entry| entry.flags & ENTRY_NIF != 0);
    // The VM cannot start unless the preloaded modules succeed. What they lack fails when called.
    nifs.any(|nif| is_preloaded || !code::is_unwritten(nif))
}

impl Versions {
    /// The version that `load_nif` is for, and the one whose library it would upgrade.
    fn newest_two(&self) -> Option<(Arc<Version>, Option<Arc<Version>>)> {
        match &self.awaiting_on_load {
            Some(new) => Some((Arc::clone(new), self.current.clone().or(self.old.clone()))),
            None => Some((self.current.clone()?, self.old.clone())),
        }
    }

    /// Fills the slots of every version. Call it whenever a version or a library comes or goes.
    pub fn bind_nifs(&self) {
        // Versions that are the same machine code have the same slots, and the first here gets them.
        let new = self.awaiting_on_load.as_ref();
        let is_doomed = |old: &Arc<Version>| self.being_purged.iter().any(|v| Arc::ptr_eq(v, old));
        let by_precedence = [
            new.filter(|new| new.library().is_some()),
            self.current.as_ref(),
            self.old.as_ref().filter(|old| !is_doomed(old)),
            new,
            self.being_purged.as_ref(),
        ];
        let mut filled = Vec::new();
        for version in by_precedence.into_iter().flatten() {
            let slots = version.nif_slots();
            if slots.is_empty() || filled.contains(&slots.as_ptr()) {
                continue;
            }
            filled.push(slots.as_ptr());
            let mut funs = vec![0; slots.len()];
            for &(slot, entry) in version.library().as_deref().map_or(&[][..], Library::functions) {
                funs[slot as usize] = code::fun_of(entry).raw();
            }
            slots.iter().zip(funs).for_each(|(slot, fun)| slot.store(fun, Release));
        }
    }
}

/// Lets go of the library of a version that no process is running.
pub fn unload(version: &Version) {
    let Some(library) = version.library() else { return };
    let slots = version.nif_slots();
    for &(slot, entry) in library.functions() {
        // If it fails, the slot belongs to another version by now.
        let _ =
            slots[slot as usize].compare_exchange(code::fun_of(entry).raw(), 0, Release, Relaxed);
    }
    version.set_library(None);
}

/// The functions that a library has replaced.
pub fn replaced(version: &Version) -> Vec<(Atom, u8)> {
    let library = version.library();
    let functions = library.as_deref().map_or(&[][..], Library::functions);
    functions.iter().map(|(_, entry)| (Atom::from_number(entry.function), entry.arity)).collect()
}
