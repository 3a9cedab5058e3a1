//! How much a build reads. Sizes are added up before the contents are read, so a refusal is quick.

use anyhow::{Result, ensure};

const GIGABYTE: u64 = 1_000_000_000;
/// Code reaches the embedded files with 32-bit offsets, and needs some of that range itself.
const EMBEDDED_GIGABYTES: u64 = 2;
/// A tarball also holds ERTS and other files that are not embedded.
const TARBALL_GIGABYTES: u64 = 4;
/// Links to directories can make a small tree endless in practice.
const MOST_FILES: u64 = 500_000;
/// A decoded term takes up to forty times the size of its file.
const TERM_MEGABYTES: usize = 16;

/// What is left of a limit on a set of files.
pub struct Allowance {
    subject: &'static str,
    gigabytes: u64,
    bytes: u64,
    files: u64,
}

impl Allowance {
    pub fn of_program() -> Self {
        Allowance { subject: "the program", gigabytes: EMBEDDED_GIGABYTES, bytes: 0, files: 0 }
    }

    pub fn of_tarball() -> Self {
        Allowance { subject: "the tarball", gigabytes: TARBALL_GIGABYTES, bytes: 0, files: 0 }
    }

    /// Counts one more file.
    pub fn take(&mut self, bytes: u64) -> Result<()> {
        let Allowance { subject, gigabytes, .. } = *self;
        self.bytes = self.bytes.saturating_add(bytes);
        self.files += 1;
        ensure!(
            self.bytes <= gigabytes * GIGABYTE,
            "{subject} holds over {gigabytes} GB, which is the limit; keep large data outside it"
        );
        ensure!(
            self.files <= MOST_FILES,
            "{subject} holds over {MOST_FILES} files, which is the limit; keep large data outside it"
        );
        Ok(())
    }
}

/// For a boot script, or an .app, .rel or sys.config file.
pub fn check_term_size(bytes: usize) -> Result<()> {
    ensure!(
        bytes <= TERM_MEGABYTES * 1_000_000,
        "it is over {TERM_MEGABYTES} MB, which is the limit"
    );
    Ok(())
}
