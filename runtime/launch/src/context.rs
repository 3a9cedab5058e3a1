//! The world as a start script sees it: variables and files. Changes are recorded, not applied.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use beamc_abi::image::EMBEDDED_ROOT;

use crate::manifest::Manifest;
use crate::{Result, SCRATCH};

pub type ReadEmbedded<'a> = &'a dyn Fn(&[u8]) -> Option<Vec<u8>>;

#[derive(Clone)]
pub struct Context<'a> {
    pub manifest: &'a Manifest,
    pub embedded: ReadEmbedded<'a>,
    /// `argv[0]`
    pub invoked_as: OsString,
    pub executable: OsString,
    pub inherited: &'a dyn Fn(&OsStr) -> Option<OsString>,
    pub changed: BTreeMap<OsString, Option<OsString>>,
    pub scratch_files: Vec<(String, Vec<u8>)>,
}

impl Context<'_> {
    pub fn lookup(&self, name: impl AsRef<OsStr>) -> Option<OsString> {
        match self.changed.get(name.as_ref()) {
            Some(value) => value.clone(),
            None => (self.inherited)(name.as_ref()),
        }
    }

    /// An empty variable counts as unset, as in `${NAME:-default}`.
    pub fn variable(&self, name: impl AsRef<OsStr>) -> Option<OsString> {
        self.lookup(name).filter(|value| !value.is_empty())
    }

    pub fn set(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        self.changed.insert(name.into(), Some(value.into()));
    }

    pub fn unset(&mut self, name: impl Into<OsString>) {
        self.changed.insert(name.into(), None);
    }

    /// `export NAME="${NAME:-default}"`
    pub fn export_default(&mut self, name: &str, default: impl Into<OsString>) -> OsString {
        let value = self.variable(name).unwrap_or_else(|| default.into());
        self.set(name, &value);
        value
    }

    /// The file name that the user typed.
    pub fn program_name(&self) -> OsString {
        Path::new(&self.invoked_as).file_name().unwrap_or_default().to_owned()
    }

    /// Reads an embedded, scratch or real file.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Vec<u8>> {
        let path = path.as_ref();
        let contents = if path.starts_with(EMBEDDED_ROOT) {
            let scratch = self.scratch_files.iter().find(|(name, _)| Path::new(name) == path);
            (scratch.map(|(_, contents)| contents.clone()))
                .or_else(|| (self.embedded)(path.as_os_str().as_bytes()))
                .ok_or_else(|| "the executable holds no such file".to_owned())
        } else {
            std::fs::read(path).map_err(|error| error.to_string())
        };
        contents.map_err(|cause| format!("cannot read {}: {cause}", path.display()))
    }

    /// Returns the path of the new file.
    pub fn write_scratch(&mut self, name: &str, contents: Vec<u8>) -> String {
        let path = format!("{SCRATCH}/{name}");
        self.scratch_files.push((path.clone(), contents));
        path
    }
}

pub fn concat(parts: &[&dyn AsRef<OsStr>]) -> OsString {
    parts.iter().map(|part| part.as_ref()).collect()
}
