//! An entry for each function that the program defines or names, and the hash table over them.

use beamc_abi::image::{ENTRY_BIF, ENTRY_NIF, Entry, Image, export_hash};
use beamc_abi::natives::{self, NativeKind};
use beamc_abi::symbol;
use beamc_abi::term::FUN_EXTERNAL;
use beamc_ir::symbols;
use object::SymbolKind;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Program;
use crate::Error;
use crate::writer::{Place, Section, Writer, field, put_fields};

type Name<'a> = (&'a str, &'a str, u8);

#[derive(Clone, Copy, Default)]
struct Export {
    /// A module that starts loaded exports it.
    is_defined: bool,
    is_trimmed: bool,
    native: Option<NativeKind>,
}

pub fn write(program: &Program<'_>, writer: &mut Writer<'_>, image: Place) -> Result<(), Error> {
    let mut exports = Vec::new();
    for (name @ (module, function, arity), export) in gather(program) {
        exports.push((
            (program.atoms.number(module)?, program.atoms.number(function)?, arity),
            name,
            export,
        ));
    }
    exports.sort_unstable_by_key(|&(numbers, ..)| numbers);

    // At most two thirds full.
    let mut index = vec![0u32; (exports.len() + exports.len() / 2 + 1).next_power_of_two()];
    for (&((module, function, arity), ..), position) in exports.iter().zip(1..) {
        let mut probes =
            (export_hash(module, function, arity.into())..).map(|slot| slot % index.len());
        let free = probes.find(|&slot| index[slot] == 0).expect("a third is free");
        index[free] = position;
    }
    writer.number_array(field!(image, Image.export_index), &index);

    writer.array::<Entry, _>(
        field!(image, Image.exports),
        Section::Entries,
        exports,
        |writer, entry, (numbers, name, export)| {
            let (module, function, arity) = name;
            writer.define(
                symbols::export(module, function, arity).as_bytes(),
                entry,
                size_of::<Entry>(),
                SymbolKind::Data,
            );
            let flags = match export.native {
                None => 0,
                Some(NativeKind::Nif) => ENTRY_NIF,
                Some(_) => ENTRY_BIF,
            };
            if export.is_defined && !export.is_trimmed && flags != ENTRY_BIF {
                writer.point_to_symbol(
                    field!(entry, Entry.code),
                    &symbols::function(module, function, arity),
                );
            } else {
                writer.point_to_symbol(field!(entry, Entry.code), symbol::CALL_NATIVE);
            }
            let native = match export.native {
                Some(kind) => native_symbol(program, writer, name, kind),
                None if export.is_defined && export.is_trimmed => symbol::TRIMMED.to_owned(),
                None => symbol::UNDEFINED.to_owned(),
            };
            writer.point_to_symbol(field!(entry, Entry.native), &native);
            writer.put_entry_fun(entry, u32::from(arity) | FUN_EXTERNAL);
            put_fields!(
                writer,
                entry,
                Entry { module: numbers.0, function: numbers.1, arity: arity, flags: flags }
            );
            Ok(())
        },
    )?;
    Ok(())
}

fn gather<'a>(program: &Program<'a>) -> FxHashMap<Name<'a>, Export> {
    let mut exports: FxHashMap<Name<'a>, Export> = FxHashMap::default();
    for module in &program.modules {
        let summary = module.summary;
        for &import in summary.imports.iter().chain(&summary.external_funs) {
            exports.entry(summary.resolve(import)).or_default();
        }
        for &(function, arity) in &summary.exports {
            exports.entry((&summary.name, summary.atom(function), arity)).or_default().is_defined =
                module.starts_loaded();
        }
        for (function, arity) in module.trimmed_exports.into_iter().flatten() {
            exports.entry((&summary.name, function, *arity)).or_default().is_trimmed = true;
        }
    }
    // The linker drops the NIFs of modules that the program lacks, and the libraries behind them.
    let linked: FxHashSet<&str> =
        program.modules.iter().map(|module| &*module.summary.name).collect();
    for native in natives::of(program.release)
        .filter(|native| native.kind != NativeKind::Nif || linked.contains(native.module))
    {
        exports.entry((native.module, native.function, native.arity)).or_default().native =
            Some(native.kind);
    }
    exports
}

fn native_symbol(
    program: &Program<'_>,
    writer: &mut Writer<'_>,
    (module, function, arity): Name<'_>,
    kind: NativeKind,
) -> String {
    let name = symbols::native(module, function, arity);
    if program.defined_natives.contains(&name) {
        return name;
    }
    // Compiled code calls these by their symbol, not through the entry.
    if matches!(kind, NativeKind::Guard | NativeKind::Leaf) {
        writer.define_jump(&name, symbol::UNWRITTEN);
    }
    symbol::UNWRITTEN.to_owned()
}
