//! The directory beside the output in which lld works.
//!
//! lld writes a temporary file of its own beside its output, and a directory holds both. It is
//! locked while in use, so one that is not locked was left by a build that was killed.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;

const PREFIX: &str = ".beamc-link";

pub struct Scratch {
    directory: TempDir,
    /// After the directory, so that it is released last.
    _lock: File,
}

impl Scratch {
    pub fn new_in(parent: &Path) -> io::Result<Scratch> {
        remove_abandoned(parent);
        loop {
            let directory = tempfile::Builder::new()
                .prefix(PREFIX)
                .permissions(Permissions::from_mode(0o700))
                .tempdir_in(parent)?;
            // Where directories cannot be locked, as on NFS, none is removed either.
            let lock = File::open(&directory).inspect(|file| drop(file.lock()));
            // Until it was locked, another build could take it for abandoned.
            if directory.path().exists() {
                return Ok(Scratch { directory, _lock: lock? });
            }
        }
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }
}

/// What cannot be removed, such as another user's, does no harm to this build.
fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && entry.file_type().is_ok_and(|kind| kind.is_dir())
            && let Ok(lock) = File::open(entry.path())
            && lock.try_lock().is_ok()
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_abandoned_directory_is_removed() {
        let parent = tempfile::tempdir().unwrap();
        let running = Scratch::new_in(parent.path()).unwrap();
        let abandoned = Scratch::new_in(parent.path()).unwrap().directory.keep();
        Scratch::new_in(parent.path()).unwrap();
        assert!(running.path().exists() && !abandoned.exists());
    }
}
