//! The image: the tables that describe a whole program, in the state in which it starts.

mod exports;
mod files;

use std::collections::BTreeSet;

use beamc_abi::image::{self, AtomSlot, Image, LinkedModule};
use beamc_abi::{Target, symbol};
use beamc_beam_file::Summary;
use object::SymbolKind;

use crate::module::descriptor_symbol;
use crate::writer::{Place, Section, Writer, field, put_fields};
use crate::{Atoms, Error};
pub use files::{Block, File};

pub struct Program<'a> {
    /// In the order in which their objects go to the linker.
    pub modules: Vec<Module<'a>>,
    pub files: Vec<Block<'a>>,
    pub launch: &'a [u8],
    pub release: beamc_abi::Release,
    pub atoms: &'a Atoms,
    /// The symbols of the native functions that the runtime defines.
    pub defined_natives: &'a BTreeSet<String>,
    pub target: Target,
}

pub struct Module<'a> {
    pub summary: &'a Summary,
    /// The path of its .beam file among the program's files.
    pub path: &'a [u8],
    pub preloaded: bool,
    pub sealed: bool,
    /// The name and arity of each export that has no machine code.
    pub trimmed_exports: Option<&'a BTreeSet<(String, u8)>>,
}

impl Module<'_> {
    fn starts_loaded(&self) -> bool {
        !self.summary.has_on_load
    }

    fn write_nif_slots(&self, writer: &mut Writer<'_>, array: Place) {
        let count = self.summary.nif_slots as usize;
        if count > 0 {
            let slots = writer.reserve::<u64>(Section::Entries, count);
            let name = beamc_ir::symbols::nif_slots(&self.summary.name);
            writer.define(name.as_bytes(), slots, count * size_of::<u64>(), SymbolKind::Data);
            writer.describe_array(array, slots, count);
        }
    }

    fn flags(&self) -> u64 {
        let flag = |is_set, flag| if is_set { flag } else { 0 };
        flag(self.preloaded, image::MODULE_PRELOADED)
            | flag(self.sealed, image::MODULE_SEALED)
            | flag(self.starts_loaded(), image::MODULE_STARTS_LOADED)
    }
}

impl Program<'_> {
    pub fn object(&self) -> Result<Vec<u8>, Error> {
        let mut writer = Writer::new(self.target);
        let image = writer.reserve::<Image>(Section::Index, 1);
        writer.define(symbol::IMAGE.as_bytes(), image, size_of::<Image>(), SymbolKind::Data);
        writer.byte_array(field!(image, Image.launch), Section::Index, self.launch);
        let paths = files::write(&self.files, &mut writer, image)?;
        writer.array::<LinkedModule, _>(
            field!(image, Image.modules),
            Section::Index,
            &self.modules,
            |writer, place, module| {
                let name = &module.summary.name;
                writer.point_to_symbol(
                    field!(place, LinkedModule.compiled),
                    &descriptor_symbol(name),
                );
                module.write_nif_slots(writer, field!(place, LinkedModule.nif_slots));
                put_fields!(
                    writer,
                    place,
                    LinkedModule {
                        file: paths
                            .binary_search(&module.path)
                            .map_or(u32::MAX, |index| index as u32),
                        name: self.atoms.number(name)?,
                        flags: module.flags(),
                    }
                );
                Ok(())
            },
        )?;
        self.write_atoms(&mut writer, image)?;
        exports::write(self, &mut writer, image)?;
        writer.finish()
    }

    fn write_atoms(&self, writer: &mut Writer<'_>, image: Place) -> Result<(), Error> {
        let table = self.atoms.table();
        writer.array::<AtomSlot, _>(
            field!(image, Image.atom_slots),
            Section::Index,
            table.slots,
            |writer, place, slot| {
                put_fields!(writer, place, AtomSlot { number: slot.number, rank: slot.rank });
                Ok(())
            },
        )?;
        writer.number_array(field!(image, Image.atom_offsets), table.offsets);
        writer.byte_array(field!(image, Image.atom_text), Section::Index, table.text.as_bytes());
        Ok(())
    }
}
