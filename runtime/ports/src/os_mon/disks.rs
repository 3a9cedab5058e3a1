//! The other end of `disksup.erl`, which writes `df` commands to a shell and parses their tables.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use beamc_sys::errno::Result;
use beamc_sys::usage::{self, Mount, Space};
use beamc_sys::{env, fs};

use super::reply;
use crate::driver::{Driver, Io};
use crate::queue::ByteQueue;

pub struct Disks;

const NETWORK_KINDS: [&str; 7] = ["nfs", "nfs4", "cifs", "smb3", "smbfs", "afs", "ceph"];

impl Driver for Disks {
    /// `disksup` crashes unless it finds a `df` to name in its commands, so the build embeds one.
    fn start(&mut self, _: &mut Io) -> Result<()> {
        let mut path = env::get("PATH").unwrap_or_default();
        let mut directories = std::iter::once("/bin".into()).chain(std::env::split_paths(&path));
        if !directories.any(|directory| fs::check_executable(&directory.join("df")).is_ok()) {
            path.push(if path.is_empty() { "" } else { ":" });
            path.push(Path::new(fs::EMBEDDED_ROOT).join("beamc/os_mon"));
            env::set("PATH", path);
        }
        Ok(())
    }

    /// The first line is `(df OPTION... PATH...`, and the reply ends at a carriage return.
    fn command(&mut self, io: &mut Io, data: ByteQueue) {
        let script = data.to_vec();
        let line = script.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let mut table = b"Filesystem 1K-blocks Used Available Use% Mounted on\n".to_vec();
        if let Some(words) = shlex::bytes::split(line) {
            Query::parse(&words).rows().iter().for_each(|row| row.write(&mut table));
        }
        table.extend(b"\r\n");
        reply(io, &table);
    }
}

#[derive(Default)]
struct Query<'a> {
    only_local: bool,
    excluded_kind: &'a [u8],
    paths: Vec<&'a Path>,
}

struct Row {
    directory: PathBuf,
    space: Space,
}

impl<'a> Query<'a> {
    fn parse(words: &'a [Vec<u8>]) -> Query<'a> {
        let (mut query, mut words) = (Query::default(), words.iter().skip(1).map(Vec::as_slice));
        while let Some(word) = words.next() {
            match word {
                b"-x" => query.excluded_kind = words.next().unwrap_or_default(),
                [b'-', letters @ ..] => query.only_local |= letters.contains(&b'l'),
                path => query.paths.push(OsStr::from_bytes(path).as_ref()),
            }
        }
        query
    }

    fn rows(&self) -> Vec<Row> {
        // Without /proc, the root is the only mount that is known.
        let root = || Mount { source: String::new(), kind: "rootfs".into(), directory: "/".into() };
        let mounts = usage::mounts().unwrap_or_else(|_| vec![root()]);
        match self.paths[..] {
            [] => self.all(&mounts),
            _ => self.paths.iter().filter_map(|path| self.holder_of(path, &mounts)).collect(),
        }
    }

    /// Looking at an `autofs` directory would mount it.
    fn wants(&self, Mount { source, kind, .. }: &Mount) -> bool {
        let is_remote = source.contains(':') || NETWORK_KINDS.contains(&kind.as_str());
        kind != "autofs" && kind.as_bytes() != self.excluded_kind && !(self.only_local && is_remote)
    }

    /// Each device that has any space, by its shortest path.
    fn all(&self, mounts: &[Mount]) -> Vec<Row> {
        let mut rows: Vec<(u64, Row)> = Vec::new();
        for Mount { directory, .. } in mounts.iter().filter(|mount| self.wants(mount)) {
            let (Ok(info), Ok(space)) = (directory.metadata(), usage::space(directory)) else {
                continue;
            };
            match rows.iter_mut().find(|(device, _)| *device == info.dev()) {
                Some((_, row)) if directory.as_os_str().len() < row.directory.as_os_str().len() => {
                    row.directory.clone_from(directory);
                }
                None if space.total > 0 => {
                    rows.push((info.dev(), Row { directory: directory.clone(), space }));
                }
                _ => {}
            }
        }
        rows.into_iter().map(|(_, row)| row).collect()
    }

    fn holder_of(&self, path: &Path, mounts: &[Mount]) -> Option<Row> {
        let path = path.canonicalize().ok()?;
        let above = mounts.iter().filter(|mount| path.starts_with(&mount.directory));
        let mount = above.max_by_key(|mount| mount.directory.as_os_str().len());
        // In a chroot, the mount that holds the root is out of sight.
        let directory = mount.map_or("/".into(), |mount| mount.directory.clone());
        let space = usage::space(&path).ok().filter(|space| space.total > 0)?;
        mount.is_none_or(|mount| self.wants(mount)).then_some(Row { directory, space })
    }
}

impl Row {
    fn write(&self, table: &mut Vec<u8>) {
        let Space { total, free, available } = self.space;
        let [total, used, available] =
            [total, total.saturating_sub(free), available].map(|bytes| bytes.div_ceil(1024));
        let percent = (used * 100).div_ceil((used + available).max(1));
        table.extend(format!("- {total} {used} {available} {percent}% ").bytes());
        let name = self.directory.as_os_str().as_bytes().iter();
        table.extend(name.map(|&byte| if byte.is_ascii_control() { b'?' } else { byte }));
        table.push(b'\n');
    }
}
