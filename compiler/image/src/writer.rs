//! Writes the structures of `abi::image` into an ELF object.

use std::mem::offset_of;

use beamc_abi::Target;
use beamc_abi::image::{Array, Entry};
use beamc_abi::term::{header, kind};
use object::write::{Object, Relocation, SectionId, Symbol, SymbolId, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, FileFlags, RelocationFlags, SectionKind, SymbolFlags,
    SymbolKind, SymbolScope, elf,
};

use crate::Error;

/// The place of a field in the structure at a place.
macro_rules! field {
    ($place:expr, $structure:ident.$field:ident) => {
        $place.plus(std::mem::offset_of!($structure, $field))
    };
}
pub(crate) use field;

/// Writes each of the named integer fields of a structure.
macro_rules! put_fields {
    ($writer:expr, $place:expr, $structure:ident { $($field:ident: $value:expr),* $(,)? }) => {{
        $(
            let value = $value;
            // Fails to compile unless the value has the field's type.
            let _ = |structure: &$structure| structure.$field == value;
            $writer.put($crate::writer::field!($place, $structure.$field), &value.to_le_bytes());
        )*
    }};
}
pub(crate) use put_fields;

/// The linker gathers each section from all objects. Data that is used together therefore shares
/// pages, and what is seldom used is seldom paged in.
#[derive(Clone, Copy)]
pub enum Section {
    /// What start-up and module loading read.
    Index,
    Literals,
    /// What only a stack walk reads.
    Frames,
    Files,
    /// The only writable one.
    Entries,
    Stubs,
}

#[derive(Clone, Copy)]
pub struct Place {
    pub section: SectionId,
    pub offset: u64,
}

impl Place {
    pub fn plus(self, bytes: usize) -> Place {
        Place { offset: self.offset + bytes as u64, ..self }
    }
}

#[derive(Clone, Copy)]
pub struct Address {
    pub symbol: SymbolId,
    pub addend: i64,
}

pub struct Writer<'a> {
    pub object: Object<'a>,
    target: Target,
    sections: [Option<SectionId>; 6],
    relocations: Vec<(SectionId, Relocation)>,
}

impl Writer<'_> {
    pub fn new(target: Target) -> Self {
        let architecture = match target {
            Target::X86_64 => Architecture::X86_64,
            Target::Aarch64 => Architecture::Aarch64,
            Target::Armv7 => Architecture::Arm,
        };
        let mut object = Object::new(BinaryFormat::Elf, architecture, Endianness::Little);
        if target == Target::Armv7 {
            let e_flags = elf::EF_ARM_EABI_VER5;
            object.flags = FileFlags::Elf { os_abi: elf::ELFOSABI_NONE, abi_version: 0, e_flags };
        }
        Writer { object, target, sections: [None; 6], relocations: Vec::new() }
    }

    pub fn finish(mut self) -> Result<Vec<u8>, Error> {
        for (section, relocation) in self.relocations {
            self.object.add_relocation(section, relocation)?;
        }
        Ok(self.object.write()?)
    }

    pub fn append(&mut self, section: Section, bytes: &[u8], align: usize) -> Place {
        let (name, kind) = match section {
            Section::Index => (".erlang.index", SectionKind::ReadOnlyData),
            Section::Literals => (".erlang.literals", SectionKind::ReadOnlyData),
            Section::Frames => (".erlang.frames", SectionKind::ReadOnlyData),
            Section::Files => (".erlang.files", SectionKind::ReadOnlyData),
            Section::Entries => (".erlang.entries", SectionKind::Data),
            Section::Stubs => (".text", SectionKind::Text),
        };
        let section = *self.sections[section as usize]
            .get_or_insert_with(|| self.object.add_section(Vec::new(), name.into(), kind));
        Place { section, offset: self.object.append_section_data(section, bytes, align as u64) }
    }

    /// Zeroed room for `count` structures.
    pub fn reserve<T>(&mut self, section: Section, count: usize) -> Place {
        self.append(section, &vec![0; size_of::<T>() * count], align_of::<T>())
    }

    /// Lays out a `T` for each item, and describes them in the [`Array`] at `array`.
    pub fn array<T, I>(
        &mut self,
        array: Place,
        section: Section,
        items: impl IntoIterator<Item = I, IntoIter: ExactSizeIterator>,
        mut put: impl FnMut(&mut Self, Place, I) -> Result<(), Error>,
    ) -> Result<Place, Error> {
        let items = items.into_iter();
        let start = self.reserve::<T>(section, items.len());
        self.describe_array(array, start, items.len());
        for (index, item) in items.enumerate() {
            put(self, start.plus(index * size_of::<T>()), item)?;
        }
        Ok(start)
    }

    pub fn byte_array(&mut self, array: Place, section: Section, bytes: &[u8]) {
        let start = self.append(section, bytes, 1);
        self.describe_array(array, start, bytes.len());
    }

    pub fn number_array(&mut self, array: Place, numbers: &[u32]) {
        let bytes: Vec<u8> = numbers.iter().flat_map(|number| number.to_le_bytes()).collect();
        let start = self.append(Section::Index, &bytes, align_of::<u32>());
        self.describe_array(array, start, numbers.len());
    }

    pub fn describe_array(&mut self, array: Place, start: Place, length: usize) {
        self.point(array.plus(offset_of!(Array<u8>, address)), start);
        self.put(array.plus(offset_of!(Array<u8>, length)), &(length as u64).to_le_bytes());
    }

    pub fn put(&mut self, place: Place, bytes: &[u8]) {
        let data = self.object.section_mut(place.section).data_mut();
        data[place.offset as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    /// Makes the word at `place` the address of `target`.
    pub fn point(&mut self, place: Place, target: Place) {
        let address = self.address(target);
        self.put_address(place, address);
    }

    /// Makes the word at `place` the address of a symbol, defined here or elsewhere.
    pub fn point_to_symbol(&mut self, place: Place, name: &str) {
        let address = self.address_of_symbol(name);
        self.put_address(place, address);
    }

    fn put_address(&mut self, place: Place, address: Address) {
        let kind = match self.target {
            Target::X86_64 => elf::R_X86_64_64,
            Target::Aarch64 => elf::R_AARCH64_ABS64,
            // The high half of the word stays 0.
            Target::Armv7 => elf::R_ARM_ABS32,
        };
        self.relocate(place, address, RelocationFlags::Elf { r_type: kind });
    }

    /// Makes the 32 bits at `place` an address.
    pub fn put_short_address(&mut self, place: Place, address: Address) {
        let kind = match self.target {
            Target::X86_64 => elf::R_X86_64_32,
            Target::Aarch64 => elf::R_AARCH64_ABS32,
            Target::Armv7 => elf::R_ARM_ABS32,
        };
        self.relocate(place, address, RelocationFlags::Elf { r_type: kind });
    }

    pub fn relocate(
        &mut self,
        place: Place,
        Address { symbol, addend }: Address,
        flags: RelocationFlags,
    ) {
        self.relocations
            .push((place.section, Relocation { offset: place.offset, symbol, addend, flags }));
    }

    pub fn address(&mut self, place: Place) -> Address {
        Address { symbol: self.object.section_symbol(place.section), addend: place.offset as i64 }
    }

    pub fn address_of_symbol(&mut self, name: &str) -> Address {
        Address { symbol: self.symbol(name.as_bytes()), addend: 0 }
    }

    /// The global symbol of this name, undefined until [`define`](Self::define) is called.
    pub fn symbol(&mut self, name: &[u8]) -> SymbolId {
        self.object.symbol_id(name).unwrap_or_else(|| {
            self.object.add_symbol(Symbol {
                name: name.to_owned(),
                value: 0,
                size: 0,
                kind: SymbolKind::Data,
                scope: SymbolScope::Dynamic,
                weak: false,
                section: SymbolSection::Undefined,
                flags: SymbolFlags::None,
            })
        })
    }

    pub fn define(&mut self, name: &[u8], place: Place, size: usize, kind: SymbolKind) {
        let id = self.symbol(name);
        self.object.set_symbol_data(id, place.section, place.offset, size as u64);
        self.object.symbol_mut(id).kind = kind;
    }

    /// Defines a function that only jumps to another.
    pub fn define_jump(&mut self, name: &str, destination: &str) {
        let (code, operand, addend, r_type): (&[u8], _, _, _) = match self.target {
            Target::X86_64 => (&[0xe9, 0, 0, 0, 0], 1, -4, elf::R_X86_64_PLT32),
            Target::Aarch64 => (&[0, 0, 0, 0x14], 0, 0, elf::R_AARCH64_JUMP26),
            // The addend, -8, is in the instruction.
            Target::Armv7 => (&[0xfe, 0xff, 0xff, 0xea], 0, 0, elf::R_ARM_JUMP24),
        };
        let (start, symbol) =
            (self.append(Section::Stubs, code, 4), self.symbol(destination.as_bytes()));
        self.relocate(
            start.plus(operand),
            Address { symbol, addend },
            RelocationFlags::Elf { r_type },
        );
        self.define(name.as_bytes(), start, code.len(), SymbolKind::Text);
    }

    /// Fills in the fun that is part of the [`Entry`] at `entry`.
    pub fn put_entry_fun(&mut self, entry: Place, extra: u32) {
        let fun = field!(entry, Entry.fun);
        self.put(fun, &header(kind::FUN, 1, extra).to_le_bytes());
        self.point(fun.plus(size_of::<u64>()), entry);
    }
}
