//! Which functions a third-party NIF may replace.
//!
//! Each has a slot, numbered like its entry label, in an array with a place for every label.

use beamc_abi::natives::{self, NativeKind};

use crate::{Import, Instruction, Module};

/// Whether the module calls `erlang:load_nif/2`, for a library that the runtime does not stand in for.
pub(crate) fn loads_library(atoms: &[String], imports: &[Import]) -> bool {
    let is_load_nif = |import: &Import| {
        import.arity == 2
            && atoms[import.function.index()] == "load_nif"
            && atoms[import.module.index()] == "erlang"
    };
    imports.iter().any(is_load_nif)
        && !natives::all().any(|native| native.kind == NativeKind::Nif && native.module == atoms[0])
}

/// They are those that a `-nifs` attribute names, or all if there is none.
pub(crate) fn assign_slots(module: &mut Module) {
    if !loads_library(&module.atoms, &module.imports) {
        return;
    }
    module.nif_slots = module.label_count;
    let is_declared = |code: &[Instruction]| code.contains(&Instruction::NifStart);
    let declares_any = module.functions.iter().any(|function| is_declared(&function.code));
    for function in &mut module.functions {
        let is_replaceable = !declares_any || is_declared(&function.code);
        function.nif_slot = is_replaceable.then_some(function.entry.0);
    }
}
