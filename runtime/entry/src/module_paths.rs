//! Tells `code_server` where the modules that start out loaded came from.
//!
//! On BEAM, `init` loads them and passes on the list, which `code_server` keeps in its table as
//! `{Module, Path}`.

use beamc_abi::image::{LinkedModule, MODULE_PRELOADED, MODULE_STARTS_LOADED};
use beamc_ets::Deferred;
use beamc_term::{Atom, Heap, Term, atom};
use beamc_vm::code::image::{self, elements};

pub fn install() {
    beamc_ets::defer(Deferred { table: atom!("code_server"), keys: modules, object: row });
}

fn has_row(module: &&LinkedModule) -> bool {
    module.flags & (MODULE_STARTS_LOADED | MODULE_PRELOADED) == MODULE_STARTS_LOADED
}

fn modules() -> Vec<Atom> {
    image::modules().iter().filter(has_row).map(|module| Atom::from_number(module.name)).collect()
}

fn row(heap: &Heap, name: Atom) -> Option<Term<'_>> {
    let module = image::module_named(name).filter(has_row)?;
    let file = elements(&image::get().files).get(module.file as usize)?;
    Some(heap.make((name, beamc_bifs_io::decode_file_name(heap, elements(&file.path)))))
}
