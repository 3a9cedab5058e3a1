//! Carries LLVM's machine code over into the module's object.
//!
//! The cache and the linker then handle one object for each module, and its tables can point at the
//! start of the code. The line and unwind tables come along, for profilers and debuggers.

use object::elf::SHF_ALLOC;
use object::write::{Symbol, SymbolSection};
use object::{
    Architecture, Object, ObjectSection, ObjectSymbol, RelocationTarget, Section, SectionFlags,
    SectionIndex, SectionKind, SymbolFlags, SymbolKind, SymbolScope,
};
use rustc_hash::FxHashMap;

use crate::Error;
use crate::writer::{Address, Place, Writer};

pub type File<'a> = object::File<'a>;

/// Returns where the code starts, and its length.
pub fn copy(file: &File<'_>, writer: &mut Writer<'_>) -> Result<(Place, usize), Error> {
    let mut starts = FxHashMap::default();
    for section in file.sections().filter(is_kept) {
        starts.insert(section.index(), copy_section(&section, writer)?);
    }
    let mut addresses = FxHashMap::default();
    for symbol in file.symbols() {
        if let Some(address) = copy_symbol(&symbol, &starts, writer)? {
            addresses.insert(symbol.index(), address);
        }
    }
    for section in file.sections() {
        let Some(start) = starts.get(&section.index()) else { continue };
        for (offset, relocation) in section.relocations() {
            let target = match relocation.target() {
                RelocationTarget::Symbol(symbol) => addresses.get(&symbol),
                _ => None,
            };
            let target = target
                .ok_or_else(|| Error::UnexpectedCode("a relocation without a target".into()))?;
            let address = Address { addend: target.addend + relocation.addend(), ..*target };
            writer.relocate(start.plus(offset as usize), address, relocation.flags());
        }
    }
    let text =
        file.section_by_name(".text").ok_or_else(|| Error::UnexpectedCode("no .text".into()))?;
    Ok((starts[&text.index()], text.size() as usize))
}

/// Symbols and relocations are written anew. Notes are of no use, nor are ARM's tables for C++
/// exceptions, which never pass through this code.
fn is_kept(section: &Section<'_, '_>) -> bool {
    let is_loaded = matches!(section.flags(), SectionFlags::Elf { sh_flags } if sh_flags & u64::from(SHF_ALLOC) != 0);
    (is_loaded && !section.name().is_ok_and(|name| name.starts_with(".ARM."))) || is_debug(section)
}

fn is_debug(section: &Section<'_, '_>) -> bool {
    section.name().is_ok_and(|name| name.starts_with(".debug_"))
}

fn copy_section(section: &Section<'_, '_>, writer: &mut Writer<'_>) -> Result<Place, Error> {
    let kind = match section.kind() {
        _ if is_debug(section) => SectionKind::Debug,
        kind @ (SectionKind::Text | SectionKind::Data | SectionKind::UninitializedData) => kind,
        // Constants lose the flag that lets the linker merge them, which would save next to nothing.
        _ => SectionKind::ReadOnlyData,
    };
    let id = writer.object.add_section(Vec::new(), section.name_bytes()?.to_owned(), kind);
    let align = section.align().max(1);
    let offset = match kind {
        SectionKind::UninitializedData => {
            writer.object.append_section_bss(id, section.size(), align)
        }
        _ => writer.object.append_section_data(id, section.data()?, align),
    };
    Ok(Place { section: id, offset })
}

/// What a relocation against the symbol now refers to, unless it belongs to a section left behind.
fn copy_symbol(
    symbol: &object::Symbol<'_, '_>,
    starts: &FxHashMap<SectionIndex, Place>,
    writer: &mut Writer<'_>,
) -> Result<Option<Address>, Error> {
    let name = symbol.name_bytes()?;
    let start = symbol.section_index().and_then(|section| starts.get(&section));
    let place = start.map(|start| start.plus(symbol.address() as usize));
    if symbol.is_global() {
        if let Some(place) = place {
            writer.define(name, place, symbol.size() as usize, symbol.kind());
        }
        return Ok(Some(Address { symbol: writer.symbol(name), addend: 0 }));
    }
    let Some(place) = place else { return Ok(None) };
    // On 32-bit ARM an addend is part of the instruction, so a relocation must keep its symbol.
    let is_needed =
        writer.object.architecture() == Architecture::Arm && symbol.kind() != SymbolKind::Section;
    // On aarch64, `$x` tells the linker where there is code to scan for processor errata.
    if is_needed || symbol.kind() == SymbolKind::Text || name.starts_with(b"$x") {
        let symbol = writer.object.add_symbol(Symbol {
            name: name.to_owned(),
            value: place.offset,
            size: symbol.size(),
            kind: if symbol.kind() == SymbolKind::Text {
                SymbolKind::Text
            } else {
                SymbolKind::Label
            },
            scope: SymbolScope::Compilation,
            weak: false,
            section: SymbolSection::Section(place.section),
            flags: SymbolFlags::None,
        });
        if is_needed {
            return Ok(Some(Address { symbol, addend: 0 }));
        }
    }
    Ok(Some(writer.address(place)))
}
