//! Stands in for the programs that `os_mon` starts: `memsup`, `cpu_sup`, and a shell that runs `df`.

mod disks;
mod memory;
mod processors;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use beamc_sys::fs::EMBEDDED_ROOT;
use beamc_term::{Term, atom};

use crate::driver::{Driver, Io};

pub enum Monitor {
    Memory,
    Processors,
    Disks,
}

impl Monitor {
    /// The one that `os_mon` means by this command line.
    pub fn started_by(command: &[u8]) -> Option<Monitor> {
        if command == b"sh -s disksup 2>&1" {
            return Some(Monitor::Disks);
        }
        let path = Path::new(OsStr::from_bytes(command.strip_prefix(b"\"")?.strip_suffix(b"\"")?));
        let path = path.strip_prefix(EMBEDDED_ROOT).ok()?.strip_prefix("lib").ok()?;
        path.as_os_str().as_bytes().strip_prefix(b"os_mon-")?;
        match path.file_name()?.as_bytes() {
            b"memsup" => Some(Monitor::Memory),
            b"cpu_sup" => Some(Monitor::Processors),
            _ => None,
        }
    }

    pub(crate) fn driver(self) -> Box<dyn Driver> {
        match self {
            Monitor::Memory => Box::new(memory::Memory),
            Monitor::Processors => Box::new(processors::Processors),
            Monitor::Disks => Box::new(disks::Disks),
        }
    }
}

fn reply(io: &Io, bytes: &[u8]) {
    io.send_tagged(atom!("data"), |heap| heap.byte_list(bytes, Term::NIL));
}
