//! What an ELF program or shared library is built for, and what it asks of its surroundings.

use beamc_abi::Target;
use object::read::elf::{Dyn, ElfFile, FileHeader, ProgramHeader};
use object::{Architecture, Endianness, FileKind, Object, ObjectSymbol, elf};

pub struct Elf {
    /// The error describes a machine that is not one of ours.
    pub target: Result<Target, String>,
    /// That of a dynamic program.
    pub loader: Option<String>,
    pub needed: Vec<String>,
    /// The symbols that it cannot load without.
    pub imports: Vec<String>,
    /// The newest version of glibc that it names.
    pub glibc: Option<[u32; 2]>,
    pub defines_nif_init: bool,
    pub defines_driver_init: bool,
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

impl Elf {
    pub const MAGIC: &[u8] = &elf::ELFMAG;

    /// `None` for a file that cannot be run or loaded, such as a leftover `.o`.
    pub fn read(bytes: &[u8]) -> object::Result<Option<Elf>> {
        match FileKind::parse(bytes)? {
            FileKind::Elf32 => Elf::read_as::<elf::FileHeader32<Endianness>>(bytes),
            _ => Elf::read_as::<elf::FileHeader64<Endianness>>(bytes),
        }
    }

    fn read_as<Header: FileHeader>(bytes: &[u8]) -> object::Result<Option<Elf>> {
        let file = ElfFile::<Header>::parse(bytes)?;
        let (endian, sections) = (file.endian(), file.elf_section_table());
        if !matches!(file.elf_header().e_type(endian), elf::ET_EXEC | elf::ET_DYN) {
            return Ok(None);
        }
        let mut needed = Vec::new();
        if let Some((entries, strings)) = sections.dynamic(endian, bytes)? {
            let strings = sections.strings(endian, bytes, strings)?;
            for entry in entries.iter().filter(|entry| entry.tag32(endian) == Some(elf::DT_NEEDED))
            {
                needed.push(text(entry.string(endian, strings)?));
            }
        }
        let mut glibc = None;
        if let Some((mut libraries, strings)) = sections.gnu_verneed(endian, bytes)? {
            let strings = sections.strings(endian, bytes, strings)?;
            while let Some((_, mut versions)) = libraries.next()? {
                while let Some(version) = versions.next()? {
                    glibc = glibc.max(glibc_version(&text(version.name(endian, strings)?)));
                }
            }
        }
        let mut segments = file.elf_program_headers().iter();
        let imports = file.dynamic_symbols().filter(|s| s.is_undefined() && !s.is_weak());
        let defines =
            |name| file.dynamic_symbols().any(|s| !s.is_undefined() && s.name() == Ok(name));
        Ok(Some(Elf {
            target: target_of(&file),
            loader: segments.find_map(|segment| segment.interpreter(endian, bytes).ok()?).map(text),
            needed,
            imports: imports.filter_map(|symbol| symbol.name_bytes().ok()).map(text).collect(),
            glibc,
            defines_nif_init: defines("nif_init"),
            defines_driver_init: defines("driver_init"),
        }))
    }

    pub fn machine(&self) -> &str {
        self.target.as_ref().map_or_else(String::as_str, |target| target.name())
    }
}

fn glibc_version(name: &str) -> Option<[u32; 2]> {
    let mut numbers = name.strip_prefix("GLIBC_")?.split('.').map(|number| number.parse().ok());
    Some([numbers.next()??, numbers.next()??])
}

fn target_of<Header: FileHeader>(file: &ElfFile<'_, Header>) -> Result<Target, String> {
    let header = file.elf_header();
    let is_soft_float = header.e_flags(file.endian()) & elf::EF_ARM_ABI_FLOAT_SOFT != 0;
    match (header.e_ident().os_abi, file.architecture()) {
        (elf::ELFOSABI_SYSV | elf::ELFOSABI_GNU, _) if !file.is_little_endian() => {
            Err("a big-endian processor".into())
        }
        (elf::ELFOSABI_SYSV | elf::ELFOSABI_GNU, architecture) => match architecture {
            Architecture::X86_64 => Ok(Target::X86_64),
            Architecture::Aarch64 => Ok(Target::Aarch64),
            Architecture::Arm if is_soft_float => Err("ARM with soft float".into()),
            Architecture::Arm => Ok(Target::Armv7),
            other => Err(format!("another processor ({other:?})")),
        },
        (system, _) => Err(format!("a system other than Linux (ELF OS ABI {system})")),
    }
}
