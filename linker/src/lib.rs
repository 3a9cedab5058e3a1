//! Links objects and a runtime into an executable, with the lld that is built into beamc.
//!
//! lld can run only once in a process, so [`link`] starts the current executable again. Any program
//! that links must therefore call [`become_lld_if_asked`] first thing in `main`.

mod error;
mod lld;
mod pack;
mod scratch;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};

use beamc_abi::Target;
use rustix::io::Errno;
use rustix::process::Signal;

pub use error::Error;
pub use lld::become_lld_if_asked;
pub use pack::{Component, Linking, RuntimePack};
use scratch::Scratch;

/// lld's output, relative to the directory in which it runs. In a full path it would replace each
/// `%` with a random digit, as it makes the name of its temporary file.
const LINKED: &str = "executable";

/// Writes the executable `output`, whole or not at all.
pub fn link(pack: &RuntimePack, objects: &[impl AsRef<Path>], output: &Path) -> Result<(), Error> {
    let cannot_write = |source| Error::Output { path: output.to_owned(), source };
    let destination = std::path::absolute(output).map_err(cannot_write)?;
    let scratch =
        Scratch::new_in(destination.parent().unwrap_or(&destination)).map_err(cannot_write)?;
    match lld::run(&arguments(pack, objects).map_err(Error::Start)?, scratch.path()) {
        // lld writes through a mapping, which is how a full disk shows there.
        Err(Error::Failed { status, .. }) if status.signal() == Some(Signal::BUS.as_raw()) => {
            return Err(cannot_write(Errno::NOSPC.into()));
        }
        result => result?,
    }
    std::fs::rename(scratch.path().join(LINKED), &destination).map_err(cannot_write)
}

/// The target that a user means by `name`: one of ours, or its usual triple.
pub fn parse_target(name: &str) -> Result<Target, Error> {
    let is_named = |target: &Target| {
        let short_triple = target.triple().replace("-unknown", "");
        [target.name(), target.triple(), &short_triple].contains(&&*name.replace("-musl", "-gnu"))
    };
    Target::ALL.into_iter().find(is_named).ok_or_else(|| Error::UnknownTarget(name.to_owned()))
}

/// The file of this program. A chroot may have no `/proc` to ask.
fn own_path() -> std::io::Result<PathBuf> {
    let started_as = Path::new(OsStr::from_bytes(rustix::param::linux_execfn().to_bytes()));
    std::env::current_exe().or_else(|_| started_as.canonicalize())
}

fn arguments(pack: &RuntimePack, objects: &[impl AsRef<Path>]) -> std::io::Result<Vec<OsString>> {
    let machine: &[&str] = match pack.target() {
        Target::X86_64 => &["-m", "elf_x86_64"],
        Target::Aarch64 => &["-m", "aarch64linux", "--fix-cortex-a53-843419"],
        Target::Armv7 => &["-m", "armelf_linux_eabi"],
    };
    let linking = match (pack.linking(), pack.target()) {
        (Linking::Static, _) => "-static",
        (Linking::Dynamic, Target::X86_64) => "--dynamic-linker=/lib64/ld-linux-x86-64.so.2",
        (Linking::Dynamic, Target::Aarch64) => "--dynamic-linker=/lib/ld-linux-aarch64.so.1",
        (Linking::Dynamic, Target::Armv7) => "--dynamic-linker=/lib/ld-linux-armhf.so.3",
    };
    // Nothing but the libraries that it loads refers to the NIF interface.
    let exports: &[&str] = match pack.linking() {
        Linking::Static => &[],
        Linking::Dynamic => &["--undefined-glob=enif_*", "--export-dynamic-symbol=enif_*"],
    };
    let options = [
        linking,
        "--no-pie",
        "--gc-sections",
        // With glibc, lets a panic print a backtrace and a NIF's thread unwind as it exits.
        "--eh-frame-hdr",
        "-z",
        "noexecstack",
        "--no-warn-symbol-ordering",
        "-o",
        LINKED,
    ];
    let mut arguments: Vec<_> =
        machine.iter().chain(exports).chain(&options).map(OsString::from).collect();
    // An absolute path also cannot be mistaken for an option or a response file.
    if let Some(path) = pack.boot_order() {
        arguments.extend(["--symbol-ordering-file".into(), std::path::absolute(path)?.into()]);
    }
    let objects = objects.iter().map(|object| object.as_ref().to_owned());
    for file in [pack.start_file()].into_iter().chain(objects).chain(pack.libraries()) {
        arguments.push(std::path::absolute(file)?.into());
    }
    Ok(arguments)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn targets_go_by_name_or_triple() {
        for name in ["aarch64-linux", "aarch64-linux-gnu", "aarch64-unknown-linux-musl"] {
            assert_eq!(parse_target(name).unwrap(), Target::Aarch64);
        }
        assert_eq!(
            parse_target("sparc").unwrap_err().to_string(),
            "unknown target `sparc`; the targets are x86_64-linux, aarch64-linux, armv7-linux"
        );
    }
}
