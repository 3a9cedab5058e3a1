//! The functions of `prim_file` that take a path.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use beamc_sys::errno::{Errno, Result};
use beamc_sys::fs::{self, FileType, Info};
use beamc_term::{Heap, Term, atom};
use beamc_vm::{Bif, Cx, OrBadarg, natives};

use crate::posix::{Answer, Posix, Status, answer, status};

natives! {
    "prim_file" {
        "read_file_nif"/1 => read_file,
        "read_info_nif"/2 => read_info,
        "read_link_nif"/1 => read_link,
        "list_dir_nif"/1 => list_dir,
        "make_dir_nif"/1 => make_dir,
        "del_dir_nif"/1 => delete_dir,
        "del_file_nif"/1 => delete_file,
        "rename_nif"/2 => rename,
        "make_hard_link_nif"/2 => make_hard_link,
        "make_soft_link_nif"/2 => make_soft_link,
        "set_permissions_nif"/2 => set_permissions,
        "set_owner_nif"/3 => set_owner,
        "set_time_nif"/4 => set_time,
        "get_cwd_nif"/0 => get_cwd,
        "set_cwd_nif"/1 => set_cwd,
        "get_device_cwd_nif"/1 => only_on_windows,
        "altname_nif"/1 => only_on_windows,
    }
}

/// Takes what `prim_file:internal_name2native/1` makes.
pub fn path(name: Term<'_>) -> Result<&Path> {
    let bytes = name.as_bits().and_then(|bits| bits.aligned_bytes()?.strip_suffix(&[0]));
    bytes.map(|bytes| Path::new(OsStr::from_bytes(bytes))).ok_or(Errno::INVAL)
}

/// A binary that holds little more memory than its bytes need.
pub fn binary_of(heap: &Heap, bytes: Vec<u8>) -> Result<Term<'_>> {
    if bytes.len() > beamc_term::Bits::MOST_BYTES {
        Err(Errno::NOMEM)
    } else if bytes.capacity() > bytes.len() + bytes.len() / 4 + 64 {
        Ok(heap.binary(&bytes))
    } else {
        Ok(heap.binary_from_vec(bytes))
    }
}

/// A `#file_info{}` with POSIX times.
pub fn file_info(heap: &Heap, info: Info) -> Term<'_> {
    let file_type = match info.file_type {
        FileType::Device => atom!("device"),
        FileType::Directory => atom!("directory"),
        FileType::Regular => atom!("regular"),
        FileType::Symlink => atom!("symlink"),
        FileType::Other => atom!("other"),
    };
    let access = match (info.readable, info.writable) {
        (true, true) => atom!("read_write"),
        (true, false) => atom!("read"),
        (false, true) => atom!("write"),
        (false, false) => atom!("none"),
    };
    // The years 1902 to 9999, which Erlang can turn into dates.
    let time = |seconds: i64| seconds.clamp(-2_145_916_800, 253_402_300_799);
    heap.make((
        atom!("file_info"),
        info.size,
        file_type,
        access,
        time(info.accessed),
        time(info.modified),
        time(info.changed),
        info.mode,
        info.links,
        info.device as u32,
        info.special_device as u32,
        info.inode as u32,
        info.user,
        info.group,
    ))
}

fn read_file<'p>(cx: &Cx<'p>, name: Term<'p>) -> Bif<Answer<Term<'p>>> {
    Ok(answer(path(name).and_then(fs::read).and_then(|bytes| match bytes {
        Cow::Borrowed(bytes) => Ok(cx.heap().static_binary(bytes)),
        Cow::Owned(bytes) => binary_of(cx.heap(), bytes),
    })))
}

fn read_info<'p>(cx: &Cx<'p>, name: Term<'p>, follow_links: Term<'p>) -> Bif<Posix<Term<'p>>> {
    let follow_links = follow_links.as_small().or_badarg()? != 0;
    let info = path(name).and_then(|path| fs::info(path, follow_links));
    Ok(Posix(info.map(|info| file_info(cx.heap(), info))))
}

fn read_link<'p>(cx: &Cx<'p>, name: Term<'p>) -> Bif<Answer<Term<'p>>> {
    Ok(answer(path(name).and_then(fs::read_link).map(|target| cx.heap().binary(target.as_bytes()))))
}

fn list_dir<'p>(cx: &Cx<'p>, name: Term<'p>) -> Bif<Answer<Term<'p>>> {
    let heap = cx.heap();
    // `prim_file` reverses the list.
    let list = |names: Vec<_>| {
        heap.list(names.iter().rev().map(|name: &std::ffi::OsString| heap.binary(name.as_bytes())))
    };
    Ok(answer(path(name).and_then(fs::list).map(list)))
}

fn make_dir<'p>(_: &Cx<'p>, name: Term<'p>) -> Bif<Status> {
    Ok(status(path(name).and_then(fs::make_dir)))
}

fn delete_dir<'p>(_: &Cx<'p>, name: Term<'p>) -> Bif<Status> {
    Ok(status(path(name).and_then(fs::remove_dir)))
}

fn delete_file<'p>(_: &Cx<'p>, name: Term<'p>) -> Bif<Status> {
    Ok(status(path(name).and_then(fs::remove_file)))
}

fn rename<'p>(_: &Cx<'p>, from: Term<'p>, to: Term<'p>) -> Bif<Status> {
    Ok(status(path(from).and_then(|from| fs::rename(from, path(to)?))))
}

fn make_hard_link<'p>(_: &Cx<'p>, existing: Term<'p>, new: Term<'p>) -> Bif<Status> {
    Ok(status(path(existing).and_then(|existing| fs::hard_link(existing, path(new)?))))
}

fn make_soft_link<'p>(_: &Cx<'p>, target: Term<'p>, new: Term<'p>) -> Bif<Status> {
    Ok(status(path(target).and_then(|target| fs::symbolic_link(target, path(new)?))))
}

fn set_permissions<'p>(_: &Cx<'p>, name: Term<'p>, mode: Term<'p>) -> Bif<Status> {
    let mode = mode.as_int().or_badarg()?;
    Ok(status(path(name).and_then(|path| fs::set_permissions(path, mode))))
}

fn set_owner<'p>(_: &Cx<'p>, name: Term<'p>, user: Term<'p>, group: Term<'p>) -> Bif<Status> {
    let id = |id: Term| id.as_int::<i32>().map(|id| (id != -1).then_some(id as u32)).or_badarg();
    let (user, group) = (id(user)?, id(group)?);
    Ok(status(path(name).and_then(|path| fs::set_owner(path, user, group))))
}

fn set_time<'p>(
    _: &Cx<'p>,
    name: Term<'p>,
    accessed: Term<'p>,
    modified: Term<'p>,
    changed: Term<'p>,
) -> Bif<Status> {
    let seconds = |time: Term| time.as_int::<i64>().or_badarg();
    let (accessed, modified, _) = (seconds(accessed)?, seconds(modified)?, seconds(changed)?);
    Ok(status(path(name).and_then(|path| fs::set_times(path, accessed, modified))))
}

fn get_cwd<'p>(cx: &Cx<'p>) -> Bif<Answer<Term<'p>>> {
    Ok(answer(fs::current_dir().map(|path| cx.heap().binary(path.as_os_str().as_bytes()))))
}

fn set_cwd<'p>(_: &Cx<'p>, name: Term<'p>) -> Bif<Status> {
    Ok(status(path(name).and_then(fs::set_current_dir)))
}

fn only_on_windows<'p>(_: &Cx<'p>, _: Term<'p>) -> Bif<Status> {
    Ok(status(Err(Errno::NOTSUP)))
}
