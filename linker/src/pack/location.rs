//! Where the packs are.

use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::{Error, own_path};

pub(crate) const DIRECTORY_VARIABLE: &str = "BEAMC_RUNTIME_DIR";

/// The pack, name and bytes of each file that `build.rs` has embedded, for `cargo install`.
static EMBEDDED: &[(&str, &str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

#[derive(Debug)]
pub(super) enum Location {
    Installed(PathBuf),
    /// lld reads only files.
    Unpacked(TempDir),
}

impl Location {
    /// An installed pack comes before an embedded one.
    pub fn find(name: &str) -> Result<Location, Error> {
        let path = installed_packs().map_err(Error::OwnPath)?.join(name);
        // A pack is replaced by moving a symbolic link. Resolving it once keeps a build on one version.
        match path.canonicalize() {
            Ok(directory) => Ok(Location::Installed(directory)),
            Err(_) if EMBEDDED.iter().any(|(pack, ..)| *pack == name) => unpack(name)
                .map(Location::Unpacked)
                .map_err(|source| Error::Output { path: std::env::temp_dir(), source }),
            Err(source) => Err(Error::NoPack { name: name.to_owned(), path, source }),
        }
    }

    pub fn directory(&self) -> &Path {
        match self {
            Location::Installed(directory) => directory,
            Location::Unpacked(directory) => directory.path(),
        }
    }
}

/// An installation has `bin/beamc` and `lib/beamc`. A checkout has `runtime` beside `beamc`.
fn installed_packs() -> io::Result<PathBuf> {
    if let Some(path) = std::env::var_os(DIRECTORY_VARIABLE).filter(|path| !path.is_empty()) {
        return Ok(path.into());
    }
    let mut directory = own_path()?;
    directory.pop();
    Ok(match directory.ends_with("bin") {
        true => directory.with_file_name("lib/beamc"),
        false => directory.join("runtime"),
    })
}

fn unpack(name: &str) -> io::Result<TempDir> {
    let directory = TempDir::with_prefix("beamc-runtime")?;
    for (_, file, bytes) in EMBEDDED.iter().filter(|(pack, ..)| *pack == name) {
        std::fs::write(directory.path().join(file), bytes)?;
    }
    Ok(directory)
}
