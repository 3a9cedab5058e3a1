//! Reads from LLVM's object where the calls ended up and how large the native frames are.

use beamc_abi::Target;
use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, DebugLine, DebugLineOffset, LittleEndian,
    RegisterRule, UnwindContext, UnwindSection,
};
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget};
use rustc_hash::FxHashMap;

use super::code::File;
use crate::Error;

/// A function's native frame, once its prologue has run.
#[derive(Clone, Copy)]
pub struct NativeFrame {
    pub bytes: u32,
    /// `None` if the return address never leaves its register.
    pub return_address_at: Option<u32>,
}

/// The offset of each row of the line table that belongs to a call site, with the index of the site.
pub fn site_rows(file: &File<'_>, target: Target) -> Result<Vec<(u32, usize)>, Error> {
    let section = relocated(file, ".debug_line")?;
    let mut sites = Vec::new();
    if section.is_empty() {
        return Ok(sites);
    }
    let mut rows = DebugLine::new(&section, LittleEndian)
        .program(DebugLineOffset(0), target.address_bytes(), None, None)?
        .rows();
    while let Some((_, row)) = rows.next_row()? {
        if let (Some(site), false) = (row.discriminator().checked_sub(1), row.end_sequence()) {
            sites.push((row.address() as u32, site as usize));
        }
    }
    sites.sort_by_key(|&(offset, _)| offset);
    Ok(sites)
}

/// The frame of each function, by the offset of its code.
pub fn native_frames(
    file: &File<'_>,
    target: Target,
) -> Result<FxHashMap<u32, NativeFrame>, Error> {
    let stack_pointer = match target {
        Target::X86_64 => gimli::X86_64::RSP,
        Target::Aarch64 => gimli::AArch64::SP,
        Target::Armv7 => gimli::Arm::SP,
    };
    let section = relocated(file, ".debug_frame")?;
    let mut section = DebugFrame::new(&section, LittleEndian);
    section.set_address_size(target.address_bytes());
    let bases = BaseAddresses::default();
    let (mut frames, mut context) = (FxHashMap::default(), UnwindContext::new());
    let mut entries = section.entries(&bases);
    while let Some(entry) = entries.next()? {
        let CieOrFde::Fde(function) = entry else { continue };
        let function = function.parse(DebugFrame::cie_from_offset)?;
        let (mut bytes, mut return_address) = (0, None);
        let mut rows = function.rows(&section, &bases, &mut context)?;
        while let Some(row) = rows.next_row()? {
            match *row.cfa() {
                CfaRule::RegisterAndOffset { register, offset } if register == stack_pointer => {
                    bytes = bytes.max(offset)
                }
                _ => {
                    return Err(Error::UnexpectedCode(
                        "a frame that is not addressed from the stack pointer".into(),
                    ));
                }
            }
            if let RegisterRule::Offset(offset) =
                row.register(function.cie().return_address_register())
            {
                return_address = Some(offset);
            }
        }
        let return_address_at = return_address.map(|offset| (bytes + offset) as u32);
        frames.insert(
            function.initial_address() as u32,
            NativeFrame { bytes: bytes as u32, return_address_at },
        );
    }
    Ok(frames)
}

/// A copy of a section, empty if there is none, with each relocation filled in by the offset of its
/// target in its own section.
fn relocated(file: &File<'_>, name: &str) -> Result<Vec<u8>, Error> {
    let Some(section) = file.section_by_name(name) else { return Ok(Vec::new()) };
    let mut bytes = section.data()?.to_vec();
    for (place, relocation) in section.relocations() {
        let (RelocationTarget::Symbol(symbol), size @ (32 | 64)) =
            (relocation.target(), relocation.size())
        else {
            return Err(Error::UnexpectedCode(format!("an unknown relocation in {name}")));
        };
        let field = &mut bytes[place as usize..][..usize::from(size / 8)];
        let addend = match relocation.has_implicit_addend() {
            true => field.iter().rfold(0, |addend, &byte| addend << 8 | i64::from(byte)),
            false => relocation.addend(),
        };
        let target = file.symbol_by_index(symbol)?.address().wrapping_add_signed(addend);
        field.copy_from_slice(&target.to_le_bytes()[..field.len()]);
    }
    Ok(bytes)
}
