//! What a build needs to know of the runtime's archive.

use std::collections::BTreeSet;
use std::fs::File;

use beamc_abi::Target;
use beamc_abi::symbol::NATIVE_PREFIX;
use object::elf::{FileHeader32, FileHeader64};
use object::read::archive::ArchiveFile;
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian, ReadCache, ReadRef};

const ATOMS_SECTION: &[u8] = b"beamc_atoms";
const NIF_INTERFACE_PREFIX: &[u8] = b"enif_";

type Scan<T> = Result<T, Box<dyn std::error::Error>>;

#[derive(Debug, Default)]
pub(super) struct Contents {
    pub natives: BTreeSet<String>,
    pub nif_interface: BTreeSet<String>,
    pub atoms: BTreeSet<String>,
}

impl Contents {
    /// Reads only the archive's index and its members' section tables.
    pub fn scan(archive: File, target: Target) -> Scan<Contents> {
        let data = &ReadCache::new(archive);
        let archive = ArchiveFile::parse(data)?;
        let mut contents = Contents::default();
        for symbol in archive.symbols()?.ok_or("it has no index of symbols")? {
            let name = symbol?.name();
            if name.starts_with(NATIVE_PREFIX.as_bytes()) {
                contents.natives.insert(str::from_utf8(name)?.to_owned());
            } else if name.starts_with(NIF_INTERFACE_PREFIX) {
                contents.nif_interface.insert(str::from_utf8(name)?.to_owned());
            }
        }
        for member in archive.members() {
            let (offset, size) = member?.file_range();
            let member = data.range(offset, size);
            match target.address_bytes() {
                4 => contents.scan_atoms::<FileHeader32<_>>(member)?,
                _ => contents.scan_atoms::<FileHeader64<_>>(member)?,
            }
        }
        Ok(contents)
    }

    fn scan_atoms<'data, Header: FileHeader<Endian = LittleEndian>>(
        &mut self,
        member: impl ReadRef<'data>,
    ) -> Scan<()> {
        let header = Header::parse(member)?;
        let sections = header.section_headers(LittleEndian, member)?;
        let names = sections
            .get(header.shstrndx(LittleEndian, member)? as usize)
            .ok_or("a member has no section names")?
            .data(LittleEndian, member)?;
        for section in sections {
            let name = names.get(section.sh_name(LittleEndian) as usize..).unwrap_or_default();
            if name.strip_prefix(ATOMS_SECTION).is_some_and(|rest| rest.first() == Some(&0)) {
                let text = str::from_utf8(section.data(LittleEndian, member)?)?;
                self.atoms.extend(text.split_terminator('\0').map(str::to_owned));
            }
        }
        Ok(())
    }
}
