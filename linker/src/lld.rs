//! Both ends of the child process that runs lld.
//!
//! Arguments travel on standard input, each ended by a NUL: no limit on size, and no quoting.

use std::ffi::{CStr, OsString};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::process::{Signal, set_parent_process_death_signal};

use crate::{Error, own_path};

const SUBCOMMAND: &str = "__lld";

/// Runs lld and exits if this process was started by [`crate::link`]. Otherwise does nothing.
pub fn become_lld_if_asked() {
    if std::env::args_os().nth(1).is_none_or(|first| first != SUBCOMMAND) {
        return;
    }
    // If the build is killed, lld goes with it. The build's own id shows if that has happened.
    let _ = set_parent_process_death_signal(Some(Signal::KILL));
    if std::env::args_os().nth(2) != Some(std::os::unix::process::parent_id().to_string().into()) {
        std::process::exit(1);
    }
    let mut input = Vec::new();
    if let Err(error) = io::stdin().read_to_end(&mut input) {
        eprintln!("cannot read the linker's arguments: {error}");
        std::process::exit(1);
    }
    let arguments = input.split_inclusive(|&byte| byte == 0);
    beamc_llvm_libs::become_lld(arguments.filter_map(|bytes| CStr::from_bytes_with_nul(bytes).ok()))
}

pub(crate) fn run(arguments: &[OsString], directory: &Path) -> Result<(), Error> {
    let input: Vec<u8> = arguments
        .iter()
        .flat_map(|argument| argument.as_bytes().iter().chain(&[0]))
        .copied()
        .collect();
    // Unlike its path, this names the running program even after an upgrade has replaced the file.
    let running = PathBuf::from("/proc/self/exe");
    let program = if running.exists() { running } else { own_path().map_err(Error::OwnPath)? };
    let mut child = Command::new(program)
        .args([SUBCOMMAND, &std::process::id().to_string()])
        .current_dir(directory)
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(Error::Start)?;
    let sent = child.stdin.take().expect("stdin is piped").write_all(&input);
    let output = child.wait_with_output().map_err(Error::Start)?;
    if !output.status.success() {
        let messages = String::from_utf8_lossy(&output.stderr).trim_end().to_owned();
        return Err(Error::Failed { status: output.status, messages });
    }
    sent.map_err(Error::Start)
}
