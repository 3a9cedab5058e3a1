//! How much of the machine's memory, processors and disks is in use. Sizes are in bytes.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use crate::errno::{self, Result};

/// What the kernel tells without /proc.
pub struct Summary {
    pub memory: u64,
    pub free_memory: u64,
    pub buffers: u64,
    pub swap: u64,
    pub free_swap: u64,
    /// Over 1, 5 and 15 minutes, times 65,536.
    pub loads: [u64; 3],
    pub processes: u16,
}

pub struct Mount {
    pub source: String,
    pub kind: String,
    pub directory: PathBuf,
}

pub struct Space {
    pub total: u64,
    pub free: u64,
    /// What is free to a user other than root.
    pub available: u64,
}

pub fn summary() -> Summary {
    let info = rustix::system::sysinfo();
    let bytes = |units| u64::from(info.mem_unit) * widen(units);
    Summary {
        memory: bytes(info.totalram),
        free_memory: bytes(info.freeram),
        buffers: bytes(info.bufferram),
        swap: bytes(info.totalswap),
        free_swap: bytes(info.freeswap),
        loads: info.loads.map(widen),
        processes: info.procs,
    }
}

/// A C `long` has 32 bits on some targets.
fn widen(value: impl Into<u64>) -> u64 {
    value.into()
}

/// The sizes in /proc/meminfo, by name.
pub fn memory_details() -> Result<Vec<(String, u64)>> {
    let size = |line: &str| {
        let (name, rest) = line.split_once(':')?;
        Some((name.into(), rest.strip_suffix(" kB")?.trim().parse::<u64>().ok()? * 1024))
    };
    Ok(read("/proc/meminfo")?.lines().filter_map(size).collect())
}

/// For each processor, its number and then the ticks that it has spent in each state, in the order
/// of /proc/stat: user, nice, system, idle, I/O wait, interrupts, soft interrupts and stolen.
pub fn processor_times() -> Result<Vec<[u64; 9]>> {
    let times = |line: &str| {
        // The line of totals has no number, and so starts with an empty word.
        let words = line.strip_prefix("cpu")?.split(' ').take(9);
        words.map(|word| word.parse().ok()).collect::<Option<Vec<_>>>()?.try_into().ok()
    };
    Ok(read("/proc/stat")?.lines().filter_map(times).collect())
}

/// In the order in which they were mounted.
pub fn mounts() -> Result<Vec<Mount>> {
    let mount = |line: &[u8]| {
        let mut fields = line.split(|&byte| byte == b' ');
        let (source, directory, kind) = (fields.next()?, fields.next()?, fields.next()?);
        let [source, kind] = [source, kind].map(|text| String::from_utf8_lossy(text).into_owned());
        Some(Mount { source, kind, directory: OsString::from_vec(unescape(directory)).into() })
    };
    let table = std::fs::read("/proc/self/mounts").map_err(errno::of)?;
    Ok(table.split(|&byte| byte == b'\n').filter_map(mount).collect())
}

/// The kernel writes white space and backslashes as a backslash and three octal digits.
fn unescape(field: &[u8]) -> Vec<u8> {
    let mut parts = field.split(|&byte| byte == b'\\');
    let mut bytes = parts.next().unwrap_or_default().to_vec();
    for (digits, rest) in parts.filter_map(|part| part.split_at_checked(3)) {
        bytes.push(digits.iter().fold(0, |byte, digit| byte << 3 | digit & 7));
        bytes.extend(rest);
    }
    bytes
}

/// Of the file system that holds `path`.
pub fn space(path: &Path) -> Result<Space> {
    let info = rustix::fs::statvfs(path)?;
    let bytes = |blocks: u64| blocks.saturating_mul(info.f_frsize);
    Ok(Space {
        total: bytes(info.f_blocks),
        free: bytes(info.f_bfree),
        available: bytes(info.f_bavail),
    })
}

fn read(path: &str) -> Result<String> {
    std::fs::read_to_string(path).map_err(errno::of)
}

#[cfg(test)]
mod tests {
    #[test]
    fn mount_points_are_unescaped() {
        assert_eq!(super::unescape(br"/mnt/a\040b\134012"), br"/mnt/a b\012");
    }
}
