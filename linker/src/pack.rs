//! A runtime pack: the directory with everything that a target's executables are linked with.
//!
//! `./x` assembles it from the runtime's static library and the C library's archives and start
//! files, so that beamc's users need no C toolchain.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use beamc_abi::Target;
use beamc_abi::symbol::NATIVE_PREFIX;
use object::read::archive::ArchiveFile;
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian, ReadCache, ReadRef};

use crate::Error;

pub(crate) const DIRECTORY_VARIABLE: &str = "BEAMC_RUNTIME_DIR";

const RUNTIME: &str = "runtime.a";
const ATOMS_SECTION: &[u8] = b"beamc_atoms";

type Scan<T> = Result<T, Box<dyn std::error::Error>>;

#[derive(Debug)]
pub struct RuntimePack {
    target: Target,
    directory: PathBuf,
    natives: BTreeSet<String>,
    atoms: BTreeSet<String>,
}

impl RuntimePack {
    /// Opens `TARGET` in `$BEAMC_RUNTIME_DIR`, or else in `runtime/` beside this executable.
    pub fn find(target: Target) -> Result<RuntimePack, Error> {
        let packs = match std::env::var_os(DIRECTORY_VARIABLE).filter(|path| !path.is_empty()) {
            Some(path) => PathBuf::from(path),
            None => std::env::current_exe().map_err(Error::Start)?.with_file_name("runtime"),
        };
        RuntimePack::open(target, &packs.join(target.name()))
    }

    pub fn open(target: Target, path: &Path) -> Result<RuntimePack, Error> {
        let missing = |source| Error::NoPack { target, path: path.to_owned(), source };
        // A pack is replaced by moving a symbolic link. Resolving it once keeps a build on one version.
        let directory = path.canonicalize().map_err(missing)?;
        let archive = directory.join(RUNTIME);
        let data = ReadCache::new(File::open(&archive).map_err(missing)?);
        let mut pack =
            RuntimePack { target, directory, natives: BTreeSet::new(), atoms: BTreeSet::new() };
        match pack.scan(&data) {
            Ok(()) => Ok(pack),
            Err(reason) => Err(Error::DamagedPack { path: archive, reason: reason.to_string() }),
        }
    }

    pub fn target(&self) -> Target {
        self.target
    }

    /// The symbols of the native functions that the runtime defines, [`NATIVE_PREFIX`] included.
    pub fn defined_natives(&self) -> &BTreeSet<String> {
        &self.natives
    }

    /// The names of the atoms that the runtime's code holds as constants.
    pub fn atoms(&self) -> &BTreeSet<String> {
        &self.atoms
    }

    /// Not `crtbeginT.o`, which reads every unwind table at each start in order to register it.
    pub(crate) fn start_files(&self) -> [PathBuf; 3] {
        ["crt1.o", "crti.o", "crtbegin.o"].map(|name| self.directory.join(name))
    }

    /// The symbols to place side by side because every start runs them, if the pack lists any.
    pub(crate) fn boot_order(&self) -> Option<PathBuf> {
        Some(self.directory.join("boot-order.txt")).filter(|path| path.exists())
    }

    /// The C library comes first, since Rust's archive has slower stand-ins for some of libm.
    pub(crate) fn libraries_and_end_files(&self) -> [PathBuf; 7] {
        ["libm.a", "libc.a", RUNTIME, "libgcc.a", "libgcc_eh.a", "crtend.o", "crtn.o"]
            .map(|name| self.directory.join(name))
    }

    /// Reads only the archive's index and its members' section tables.
    fn scan(&mut self, data: &ReadCache<File>) -> Scan<()> {
        let archive = ArchiveFile::parse(data)?;
        for symbol in archive.symbols()?.ok_or("it has no index of symbols")? {
            let name = symbol?.name();
            if name.starts_with(NATIVE_PREFIX.as_bytes()) {
                self.natives.insert(str::from_utf8(name)?.to_owned());
            }
        }
        for member in archive.members() {
            let (offset, size) = member?.file_range();
            self.scan_atoms(data.range(offset, size))?;
        }
        Ok(())
    }

    fn scan_atoms<'data>(&mut self, member: impl ReadRef<'data>) -> Scan<()> {
        let header = object::elf::FileHeader64::<LittleEndian>::parse(member)?;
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
