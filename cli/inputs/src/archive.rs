//! Unpacking archives, which may be far larger inside than outside, or point outside themselves.

use std::io::Read;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};

use crate::tree::has_extension;

const MOST_GIGABYTES: u64 = 4;

/// Refuses an archive by the sizes that its entries state, before they are unpacked.
#[derive(Default)]
pub struct Allowance(u64);

impl Allowance {
    pub fn take(&mut self, bytes: u64) -> Result<()> {
        self.0 = self.0.saturating_add(bytes);
        ensure!(
            self.0 <= MOST_GIGABYTES << 30,
            "the archive holds over {MOST_GIGABYTES} GB, which is the limit; keep large data outside it"
        );
        Ok(())
    }
}

pub fn unpack_tarball(path: &Path, directory: &Path) -> Result<()> {
    let damaged = |error| anyhow!("the tarball is damaged ({error}); make it again");
    let open = || -> Result<tar::Archive<Box<dyn Read>>> {
        let file = std::fs::File::open(path)?;
        Ok(tar::Archive::new(match has_extension(path, "tar") {
            true => Box::new(file),
            false => Box::new(flate2::read::GzDecoder::new(file)),
        }))
    };
    let mut allowance = Allowance::default();
    for entry in open()?.entries().map_err(damaged)? {
        allowance.take(entry.map_err(damaged)?.size())?;
    }
    open()?.unpack(directory).map_err(damaged)?;
    check_links(&directory.canonicalize()?)
}

/// Links are followed when files are embedded, so one could bring in a secret of this machine.
fn check_links(directory: &Path) -> Result<()> {
    for entry in walkdir::WalkDir::new(directory) {
        let entry = entry?;
        if entry.path_is_symlink()
            && let Ok(target) = entry.path().canonicalize()
        {
            let name = entry.path().strip_prefix(directory)?;
            ensure!(
                target.starts_with(directory),
                "{} is a link to {}, outside the tarball; make the tarball with links followed (tar -h)",
                name.display(),
                target.display()
            );
        }
    }
    Ok(())
}
