//! Carries out a plan. The crate's system calls are here.
#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, parent_id};
use std::path::{Path, PathBuf};
use std::process::{Command, exit};
use std::time::Duration;

use crate::context::{Context, ReadEmbedded};
use crate::manifest::Manifest;
use crate::{Boot, Plan, ROLE_VARIABLE, Result, heart, plan};

/// Acts on the process's arguments, and returns if the runtime is to start. It changes the
/// environment and may fork, so `main` calls it before there is a second thread.
pub fn launch(command_line: Vec<OsString>, manifest: &[u8], embedded: ReadEmbedded) -> Boot {
    let mut arguments = command_line.into_iter();
    let invoked_as = arguments.next().unwrap_or_default();
    let arguments: Vec<_> = arguments.collect();
    let boot = Manifest::decode(manifest).ok_or_else(|| "the executable is damaged".to_owned());
    let boot = boot.and_then(|manifest| {
        let cx = Context {
            manifest: &manifest,
            embedded,
            invoked_as: invoked_as.clone(),
            executable: executable().into(),
            inherited: &|name| std::env::var_os(name),
            changed: Default::default(),
            scratch_files: Vec::new(),
        };
        carry_out(plan(cx, &arguments)?, &arguments)
    });
    boot.unwrap_or_else(|message| {
        let name = Path::new(&invoked_as).file_name().unwrap_or_default();
        let _ = writeln!(io::stderr(), "{}: {message}", name.display());
        exit(1)
    })
}

fn carry_out(plan: Plan, arguments: &[OsString]) -> Result<Boot> {
    let start = match plan {
        Plan::Run(start) => start,
        Plan::Detach { node, log, then } => match (detach(log.as_deref())?, then) {
            (Side::Daemon, _) => node,
            (Side::Caller, Some(start)) => *start,
            (Side::Caller, None) => exit(0),
        },
        Plan::Shell { arguments, variables } => {
            set_variables(variables);
            let error = Command::new("/bin/sh").args(arguments).exec();
            return Err(format!(
                "this release's env.sh needs /bin/sh, which cannot be run: {error}. Install a \
                 shell, or keep env.sh to assignments and exports"
            ));
        }
        Plan::Heart => {
            set_variables(vec![(ROLE_VARIABLE.into(), None)]);
            // SAFETY: ignoring signals installs no code. Heart must outlive the node's Ctrl-C.
            unsafe {
                libc::signal(libc::SIGINT, libc::SIG_IGN);
                libc::signal(libc::SIGPIPE, libc::SIG_IGN);
            }
            heart::run(arguments).map_err(|error| format!("heart: {error}"))?;
            exit(0)
        }
        Plan::Print(text) => exit(i32::from(writeln!(io::stdout(), "{text}").is_err())),
    };
    set_variables(start.variables);
    Ok(start.boot)
}

fn set_variables(variables: Vec<(OsString, Option<OsString>)>) {
    for (name, value) in variables {
        // SAFETY: the process has one thread, as `launch` requires.
        unsafe {
            match value {
                Some(value) => std::env::set_var(name, value),
                None => std::env::remove_var(name),
            }
        }
    }
}

/// The path that was given to `execve`, which needs no /proc.
fn executable() -> PathBuf {
    // SAFETY: the kernel sets AT_EXECFN to a string that lasts as long as the process.
    let path = unsafe { CStr::from_ptr(libc::getauxval(libc::AT_EXECFN) as *const libc::c_char) };
    let path = Path::new(OsStr::from_bytes(path.to_bytes()));
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

/// From the system call, which needs no /dev and fills up to 256 bytes at once.
pub fn random_hex(bytes: u8) -> Result<String> {
    let mut random = vec![0u8; bytes.into()];
    // SAFETY: the buffer has that length.
    if unsafe { libc::getrandom(random.as_mut_ptr().cast(), random.len(), 0) } < 0 {
        return Err(format!("cannot get random bytes: {}", io::Error::last_os_error()));
    }
    Ok(random.iter().map(|byte| format!("{byte:02X}")).collect())
}

enum Side {
    Caller,
    Daemon,
}

/// The daemon's output goes to `erlang.log.1` in `log`, or nowhere.
fn detach(log: Option<&Path>) -> Result<Side> {
    let open = |path: &Path| {
        let file = File::options().read(true).append(true).create(true).open(path);
        file.map_err(|error| format!("cannot open {}: {error}", path.display()))
    };
    let input =
        File::open("/dev/null").map_err(|error| format!("cannot open /dev/null: {error}"))?;
    let output = match log {
        Some(log) => {
            fs::create_dir_all(log)
                .map_err(|error| format!("cannot create {}: {error}", log.display()))?;
            open(&log.join("erlang.log.1"))?
        }
        None => open(Path::new("/dev/null"))?,
    };
    // SAFETY: the process has one thread, and the descriptors are open.
    unsafe {
        match libc::fork() {
            -1 => return Err(format!("cannot fork: {}", io::Error::last_os_error())),
            0 => libc::setsid(),
            _ => return Ok(Side::Caller),
        };
        libc::dup2(input.as_raw_fd(), 0);
        libc::dup2(output.as_raw_fd(), 1);
        libc::dup2(output.as_raw_fd(), 2);
    }
    Ok(Side::Daemon)
}

/// Waits up to five seconds for it to go. Once it is no longer the parent, its number may be
/// another process's, so no signal is sent.
pub fn kill_parent(pid: u32, signal: libc::c_int) {
    if parent_id() == pid {
        // SAFETY: `kill` takes no pointers.
        unsafe { libc::kill(pid as libc::pid_t, signal) };
    }
    for _ in (0..500).take_while(|_| parent_id() == pid) {
        std::thread::sleep(Duration::from_millis(10));
    }
}
