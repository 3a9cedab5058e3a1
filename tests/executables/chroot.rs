//! Runs an executable alone: with no /proc, /dev or /etc, no environment and no privileges.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use tempfile::TempDir;

const NOBODY: &str = "65534";

pub struct Chroot(TempDir);

impl Chroot {
    pub fn with(executable: &Path) -> Result<Chroot> {
        let root = tempfile::Builder::new().permissions(Permissions::from_mode(0o755)).tempdir()?;
        fs::copy(executable, root.path().join("program"))?;
        Ok(Chroot(root))
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new("unshare");
        if rustix::process::geteuid().is_root() {
            command.args(["--setuid", NOBODY, "--setgid", NOBODY]);
        } else {
            // A user namespace allows chroot, and its privileges end at exec.
            command.args(["--user", "--map-user", NOBODY, "--map-group", NOBODY]);
        }
        command.env_clear().arg("--root").arg(self.0.path()).arg("/program");
        command
    }

    pub fn expect_untouched(&self) -> Result<()> {
        ensure!(self.0.path().read_dir()?.count() == 1, "the program left files behind");
        Ok(())
    }
}
