//! Starting the program behind a port, and learning of its end.

use std::collections::BTreeMap;
use std::ffi::{CString, OsString};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use beamc_sys::errno::{Errno, Result};
use beamc_sys::fs::{self, File, OpenMode};
use beamc_sys::{child, descriptor, env};
use beamc_term::Port;
use parking_lot::Mutex;

use super::Settings;
use crate::driver::Io;

pub struct Program {
    pub path: PathBuf,
    /// From `argv[0]` on.
    pub arguments: Vec<OsString>,
    pub environment: env::Variables,
    pub directory: Option<PathBuf>,
    /// Otherwise it reads descriptor 3 and writes descriptor 4.
    pub uses_stdio: bool,
    pub stderr_to_stdout: bool,
}

/// By process id: the port that wants the exit status, if one does.
static CHILDREN: Mutex<BTreeMap<i32, Option<Port>>> = Mutex::new(BTreeMap::new());

fn c_string(parts: &[&[u8]]) -> Result<CString> {
    CString::new(parts.concat()).map_err(|_| Errno::INVAL)
}

fn real_path(path: &Path) -> Result<Option<CString>> {
    fs::real_path(path).map(|path| c_string(&[path.as_os_str().as_bytes()])).transpose()
}

impl Program {
    /// Returns our ends of the pipes: the one to read, and the one to write.
    pub(super) fn start(
        &self,
        io: &mut Io,
        settings: Settings,
    ) -> Result<(Option<OwnedFd>, Option<OwnedFd>)> {
        fs::check_executable(&self.path)?;
        let (path, mut embedded) = (real_path(&self.path)?, None);
        let program = match &path {
            Some(path) => child::Program::Path(path),
            None => child::Program::Open(
                embedded.insert(File::open(&self.path, OpenMode::READ)?).descriptor()?,
            ),
        };
        let arguments: Vec<_> = self
            .arguments
            .iter()
            .map(|text| c_string(&[text.as_bytes()]))
            .collect::<Result<_>>()?;
        let environment: Vec<_> = (self.environment.iter())
            .map(|(name, value)| c_string(&[name.as_bytes(), b"=", value.as_bytes()]))
            .collect::<Result<_>>()?;
        // The kernel cannot enter an embedded directory.
        let directory = self.directory.as_deref().map(|path| real_path(path)?.ok_or(Errno::NOTSUP));

        let (source, its_output) = settings.reads.then(child::pipe).transpose()?.unzip();
        let (its_input, sink) = settings.writes.then(child::pipe).transpose()?.unzip();
        source.iter().chain(&sink).try_for_each(|end| descriptor::set_nonblocking(end.as_fd()))?;
        let (input_number, output_number) = if self.uses_stdio { (0, 1) } else { (3, 4) };
        let its_errors = its_output.as_ref().filter(|_| self.stderr_to_stdout);
        let descriptors: Vec<_> = [
            (its_input.as_ref(), input_number),
            (its_output.as_ref(), output_number),
            (its_errors, 2),
        ]
        .into_iter()
        .filter_map(|(end, number)| Some((end?.as_fd(), number)))
        .collect();

        // Held until the child is listed, in case it ends at once.
        let mut children = CHILDREN.lock();
        let pid = child::spawn(&child::Command {
            program,
            arguments: &arguments,
            environment: &environment,
            directory: directory.transpose()?.as_deref(),
            descriptors: &descriptors,
        })?;
        children.insert(pid, settings.exit_status.then_some(io.id()));
        io.set_os_pid(pid);
        Ok((source, sink))
    }
}

/// Returns whether any program that a port started has ended.
pub fn reap_children() -> bool {
    let mut found = false;
    while let Some((pid, status)) = child::reap() {
        let child = CHILDREN.lock().remove(&pid);
        found |= child.is_some();
        if let Some(Some(port)) = child {
            crate::port::notify(port, |driver, io| driver.child_exited(io, status));
        }
    }
    found
}
