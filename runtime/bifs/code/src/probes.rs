//! Putting the hooks of call tracing into loaded code.
//!
//! A hook on an export needs only its entry. One on the body of a function needs the interpreter,
//! so a compiled module is *set aside* for its twin until it has no such hooks (`moving`).

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use beamc_abi::image::{ENTRY_BIF, MODULE_PRELOADED};
use beamc_interp::probe::{Hook, Stub};
use beamc_term::{Atom, atom};
use beamc_vm::code::{self, image};

use crate::version::Version;
use crate::{moving, table, twin};

pub use crate::moving::polled;
pub use crate::version::is_sealed;

/// A function's name and arity.
pub type Name = (Atom, u8);

static ON_NEW_CODE: OnceLock<fn(Atom)> = OnceLock::new();

/// What a pattern can match in a module, and what the module calls.
pub struct Outline {
    pub functions: Vec<Described>,
    /// Empty unless it is compiled.
    pub imports: Vec<(Atom, Name)>,
}

pub struct Described {
    pub name: Name,
    pub is_exported: bool,
    /// A BIF or a function of a preloaded module. Only its export can have a hook.
    pub is_built_in: bool,
}

/// All the hooks that a module is to have.
pub struct Hooks {
    pub module: Atom,
    pub exports: HashMap<Name, &'static Hook>,
    pub bodies: HashMap<Name, &'static Hook>,
    pub must_interpret: bool,
}

pub fn is_preloaded(module: Atom) -> bool {
    image::module_named(module).is_some_and(|linked| linked.flags & MODULE_PRELOADED != 0)
}

pub fn loaded() -> Vec<Atom> {
    table::read().iter().filter(|(_, has)| has.current.is_some()).map(|(&name, _)| name).collect()
}

/// `None` if the module is not loaded.
pub fn outline(module: Atom) -> Option<Arc<Outline>> {
    let version = table::current(module)?;
    Some(version.outline.get_or_init(|| Arc::new(Outline::of(&version))).clone())
}

impl Outline {
    fn of(version: &Version) -> Outline {
        let (exports, is_preloaded) = (&version.info().exports, is_preloaded(version.name));
        let describe = |name: Name| {
            let entry = code::export(version.name, name.0, name.1);
            let is_bif = entry.is_some_and(|entry| entry.flags & ENTRY_BIF != 0);
            Described {
                name,
                is_exported: exports.contains(&name),
                is_built_in: is_bif || is_preloaded,
            }
        };
        let functions = version.functions().into_iter().map(describe).collect();
        Outline { functions, imports: version.imports() }
    }
}

/// Has `callback` called, with no lock held, whenever a module gets or loses its current version.
pub fn on_new_code(callback: fn(Atom)) {
    ON_NEW_CODE.get_or_init(|| callback);
}

pub(crate) fn announce_new_code(module: Atom) {
    ON_NEW_CODE.get().into_iter().for_each(|callback| callback(module));
}

pub fn install(modules: impl Iterator<Item = Hooks>) {
    let mut has_set_aside = false;
    for hooks in modules {
        hook_built_ins(&hooks);
        let table = table::write();
        if let Some(version) = table.get(&hooks.module).and_then(|has| has.current.as_ref()) {
            has_set_aside |= hook_bodies(version, &hooks.bodies, hooks.must_interpret);
            version.bind_funs();
            version.bind_hooked_exports(|entry| {
                hooks.exports.get(&(Atom::from_number(entry.function), entry.arity)).copied()
            });
        }
    }
    if has_set_aside {
        moving::find_processes();
    }
}

fn hook_built_ins(hooks: &Hooks) {
    for entry in image::exports_of(hooks.module).iter().filter(|entry| entry.flags & ENTRY_BIF != 0)
    {
        let name = (Atom::from_number(entry.function), entry.arity);
        // BEAM has an instruction for `apply`, so it never shows as a call.
        match hooks.exports.get(&name).filter(|_| name.0 != atom!("apply")) {
            Some(hook) => Stub::insert(entry, hook),
            None => Stub::remove_from_bif(entry),
        }
    }
}

/// Old code has no hooks.
pub(crate) fn remove(version: &Version) {
    if ON_NEW_CODE.get().is_some() {
        hook_bodies(version, &HashMap::new(), false);
    }
}

/// True if this sets the module's machine code aside.
fn hook_bodies(
    version: &Version,
    hooks: &HashMap<Name, &'static Hook>,
    must_interpret: bool,
) -> bool {
    let set_hooks = |module: &beamc_interp::Module| {
        module.set_hooks(|index| hooks.get(&module.functions[index]).copied());
    };
    let Some(linked) = version.machine_code() else {
        version.interpreted().into_iter().for_each(|module| set_hooks(module));
        return false;
    };
    let needs_twin = (must_interpret || !hooks.is_empty()) && version.has_embedded_file();
    let used_twin = version.use_twin(needs_twin);
    if needs_twin {
        set_hooks(twin::of(linked));
    }
    if needs_twin != used_twin {
        moving::set_aside(linked, needs_twin);
    }
    needs_twin && !used_twin
}
