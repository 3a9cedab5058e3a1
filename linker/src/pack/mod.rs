//! A runtime pack: the directory with everything that one kind of executable is linked with.
//!
//! `toolchain/pack.sh` assembles it from the runtime's static library and the C library's files,
//! so that beamc's users need no C toolchain.

mod contents;
mod location;
mod notices;

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use beamc_abi::Target;

use crate::Error;
use contents::Contents;
pub(crate) use location::DIRECTORY_VARIABLE;
use location::Location;
pub use notices::Component;

const RUNTIME: &str = "runtime.a";

/// How an executable gets its C library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linking {
    /// It holds musl, and needs nothing of the machine but Linux.
    Static,
    /// It uses the machine's glibc, and so can load shared libraries.
    Dynamic,
}

impl Linking {
    pub const ALL: [Linking; 2] = [Linking::Static, Linking::Dynamic];

    /// The name of the pack's directory, which is also its name for `./x build`.
    pub fn pack_name(self, target: Target) -> String {
        match self {
            Linking::Static => target.name().to_owned(),
            Linking::Dynamic => format!("{}-glibc", target.name()),
        }
    }
}

#[derive(Debug)]
pub struct RuntimePack {
    target: Target,
    linking: Linking,
    location: Location,
    contents: Contents,
}

impl RuntimePack {
    pub fn find(target: Target, linking: Linking) -> Result<RuntimePack, Error> {
        let name = linking.pack_name(target);
        let location = Location::find(&name)?;
        let path = location.directory().join(RUNTIME);
        let contents = match File::open(&path) {
            Ok(archive) => Contents::scan(archive, target),
            Err(source) => return Err(Error::NoPack { name, path, source }),
        };
        let contents = contents.map_err(|reason| Error::damaged(&path, reason))?;
        Ok(RuntimePack { target, linking, location, contents })
    }

    pub fn target(&self) -> Target {
        self.target
    }

    pub fn linking(&self) -> Linking {
        self.linking
    }

    /// The pack's directory, unless it is embedded in beamc.
    pub fn installed_at(&self) -> Option<&Path> {
        match &self.location {
            Location::Installed(directory) => Some(directory),
            Location::Unpacked(_) => None,
        }
    }

    /// The symbols of the native functions that the runtime defines, with their prefix.
    pub fn defined_natives(&self) -> &BTreeSet<String> {
        &self.contents.natives
    }

    /// Whether the runtime has this function of the NIF interface.
    pub fn defines(&self, symbol: &str) -> bool {
        self.contents.nif_interface.contains(symbol)
    }

    /// The names of the atoms that the runtime's code holds as constants.
    pub fn atoms(&self) -> &BTreeSet<String> {
        &self.contents.atoms
    }

    /// The parts of the runtime that others wrote.
    pub fn components(&self) -> Result<Vec<Component>, Error> {
        notices::read(self.location.directory())
    }

    /// OpenSSL, which is one more object to link if the program has the `crypto` module.
    pub fn libcrypto(&self) -> Result<PathBuf, Error> {
        let missing = || Error::NoCrypto { name: self.linking.pack_name(self.target) };
        Some(self.file("libcrypto.a")).filter(|path| path.exists()).ok_or_else(missing)
    }

    pub(crate) fn start_file(&self) -> PathBuf {
        self.file("crt1.o")
    }

    /// The symbols to place side by side because every start runs them, if the pack lists any.
    pub(crate) fn boot_order(&self) -> Option<PathBuf> {
        Some(self.file("boot-order.txt")).filter(|path| path.exists())
    }

    /// Of two definitions of a symbol the earlier is taken. The runtime replaces parts of musl,
    /// but only has slower stand-ins for parts of glibc.
    pub(crate) fn libraries(&self) -> Vec<PathBuf> {
        let names: &[&str] = match self.linking {
            Linking::Static => &[RUNTIME, "libc.a", "libzigc.a"],
            Linking::Dynamic => &["libm.so.6", "libc.so.6", "ld.so", RUNTIME, "libc_nonshared.a"],
        };
        let helpers = &["libunwind.a", "libhelpers.a"];
        names.iter().chain(helpers).map(|name| self.file(name)).collect()
    }

    fn file(&self, name: &str) -> PathBuf {
        self.location.directory().join(name)
    }
}
