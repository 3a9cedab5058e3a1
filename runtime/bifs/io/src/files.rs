//! The functions of `prim_file` that take an open file.

use std::io::IoSlice;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;

use beamc_sys::descriptor::Foreign;
use beamc_sys::errno::{Errno, Result};
use beamc_sys::fs::{Advice, File, OpenMode, SeekFrom};
use beamc_term::{Term, atom};
use beamc_vm::{Bif, Cx, OrBadarg, Stop, natives};
use parking_lot::Mutex;

use crate::paths::{binary_of, file_info, path};
use crate::posix::{Answer, Posix, Status, answer, status};

natives! {
    "prim_file" {
        "open_nif"/2 => open,
        "file_desc_to_ref_nif"/1 => adopt_descriptor,
        "close_nif"/1 => close,
        "delayed_close_nif"/1 => close,
        "read_nif"/2 => read,
        "pread_nif"/3 => read_at,
        "ipread_s32bu_p32bu_nif"/3 => read_indirectly,
        "write_nif"/2 => write,
        "pwrite_nif"/3 => write_at,
        "seek_nif"/3 => seek,
        "sync_nif"/2 => sync,
        "truncate_nif"/1 => truncate,
        "allocate_nif"/3 => allocate,
        "advise_nif"/4 => advise,
        "get_handle_nif"/1 => descriptor,
        "read_handle_info_nif"/1 => read_info,
    }
}

/// Empty once the file is closed.
struct Handle(Mutex<Option<File>>);

/// The files that a process has opened. Its exit closes them, whoever else has their handles.
#[derive(Default)]
struct Opened(Vec<Arc<Handle>>);

impl Drop for Opened {
    fn drop(&mut self) {
        self.0.iter().for_each(|handle| drop(handle.0.lock().take()));
    }
}

fn handle_of<'p>(cx: &Cx<'p>, file: Result<File>) -> Bif<Answer<Term<'p>>> {
    Ok(answer(file.map(|file| {
        let handle = Arc::new(Handle(Mutex::new(Some(file))));
        cx.process().with_extension(|Opened(handles): &mut Opened| {
            if handles.len() == handles.capacity() {
                handles.retain(|handle| handle.0.lock().is_some());
                handles.reserve(handles.len());
            }
            handles.push(handle.clone());
        });
        cx.heap().resource(handle)
    })))
}

fn with_file<T>(handle: Term<'_>, action: impl FnOnce(&mut File) -> Result<T>) -> Bif<Result<T>> {
    let mut file = handle.as_resource::<Handle>().or_badarg()?.0.lock();
    Ok(file.as_mut().ok_or(Errno::INVAL).and_then(action))
}

/// What is no number is `badarg`, and a number that is no size is `einval`.
fn size(number: Term<'_>) -> Bif<Result<u64>> {
    let size = number.as_int::<i64>().and_then(|size| size.try_into().ok());
    number.is_number().then_some(size.ok_or(Errno::INVAL)).or_badarg()
}

fn open<'p>(cx: &Cx<'p>, name: Term<'p>, modes: Term<'p>) -> Bif<Answer<Term<'p>>> {
    let has = |wanted| modes.items().any(|mode| mode == wanted);
    let (append, exclusive) = (has(atom!("append")), has(atom!("exclusive")));
    let write = append || exclusive || has(atom!("write"));
    let mode = OpenMode {
        read: !write || has(atom!("read")),
        write,
        append,
        exclusive,
        sync: has(atom!("sync")),
        directory: has(atom!("directory")),
        skip_type_check: has(atom!("skip_type_check")),
    };
    handle_of(cx, path(name).and_then(|path| File::open(path, mode)))
}

fn adopt_descriptor<'p>(cx: &Cx<'p>, number: Term<'p>) -> Bif<Answer<Term<'p>>> {
    let descriptor = Foreign::new(number.as_int().or_badarg()?).ok_or(Errno::BADF);
    handle_of(cx, descriptor.and_then(Foreign::adopt).map(File::from))
}

fn close<'p>(_: &Cx<'p>, handle: Term<'p>) -> Bif<Status> {
    let file = handle.as_resource::<Handle>().or_badarg()?.0.lock().take();
    Ok(status(file.ok_or(Errno::INVAL).and_then(File::close)))
}

fn read_from<'p>(
    cx: &Cx<'p>,
    file: &mut File,
    count: u64,
    offset: Option<u64>,
) -> Result<Term<'p>> {
    let bytes = file.read(count.try_into().map_err(|_| Errno::NOMEM)?, offset)?;
    Ok(match bytes.is_empty() {
        true => atom!("eof").term(),
        false => cx.heap().make((atom!("ok"), binary_of(cx.heap(), bytes)?)),
    })
}

fn read<'p>(cx: &Cx<'p>, handle: Term<'p>, count: Term<'p>) -> Bif<Posix<Term<'p>>> {
    let count = size(count)?;
    with_file(handle, |file| read_from(cx, file, count?, None)).map(Posix)
}

fn read_at<'p>(
    cx: &Cx<'p>,
    handle: Term<'p>,
    offset: Term<'p>,
    count: Term<'p>,
) -> Bif<Posix<Term<'p>>> {
    let (offset, count) = (size(offset)?, size(count)?);
    with_file(handle, |file| read_from(cx, file, count?, Some(offset?))).map(Posix)
}

/// Reads a size and a position, and then what they point at.
fn read_indirectly<'p>(
    cx: &Cx<'p>,
    handle: Term<'p>,
    offset: Term<'p>,
    limit: Term<'p>,
) -> Bif<Posix<Term<'p>>> {
    let (offset, limit, heap) = (size(offset)?, size(limit)?, cx.heap());
    let read = |file: &mut File| {
        let limit = i32::try_from(limit?).map_err(|_| Errno::INVAL)?;
        let pointer = file.read(8, Some(offset?))?.try_into().map(u64::from_be_bytes);
        let pointer = pointer.map(|both| ((both >> 32) as u32, both as u32));
        let Some((count, position)) = pointer.ok().filter(|&(count, _)| count <= limit as u32)
        else {
            return Ok(atom!("eof").term());
        };
        let bytes = file.read(count as usize, Some(position.into()))?;
        let data = if bytes.is_empty() { atom!("eof").term() } else { binary_of(heap, bytes)? };
        Ok(heap.make((atom!("ok"), (count, position, data))))
    };
    with_file(handle, read).map(Posix)
}

/// Calls `write` with the bytes of a list of binaries.
pub fn with_iovec<T>(iovec: Term<'_>, write: impl FnOnce(&mut [IoSlice]) -> T) -> Bif<T> {
    let parts: Option<Vec<_>> = iovec.try_items().map(|part| part.ok()?.as_binary()).collect();
    Ok(write(&mut parts.or_badarg()?.iter().map(|part| IoSlice::new(part)).collect::<Vec<_>>()))
}

fn write<'p>(_: &Cx<'p>, handle: Term<'p>, iovec: Term<'p>) -> Bif<Status> {
    with_iovec(iovec, |parts| with_file(handle, |file| file.write_all(parts, None)))?.map(status)
}

fn write_at<'p>(_: &Cx<'p>, handle: Term<'p>, offset: Term<'p>, iovec: Term<'p>) -> Bif<Status> {
    let offset = size(offset)?;
    with_iovec(iovec, |parts| with_file(handle, |file| file.write_all(parts, Some(offset?))))?
        .map(status)
}

fn seek<'p>(
    _: &Cx<'p>,
    handle: Term<'p>,
    origin: Term<'p>,
    distance: Term<'p>,
) -> Bif<Answer<u64>> {
    let distance: i64 = distance.as_int().or_badarg()?;
    let to = match origin {
        _ if origin == atom!("bof") => {
            distance.try_into().map(SeekFrom::Start).or(Err(Errno::INVAL))
        }
        _ if origin == atom!("cur") => Ok(SeekFrom::Current(distance)),
        _ if origin == atom!("eof") => Ok(SeekFrom::End(distance)),
        _ => return Err(Stop::BADARG),
    };
    with_file(handle, |file| file.seek(to?)).map(answer)
}

fn sync<'p>(_: &Cx<'p>, handle: Term<'p>, data_only: Term<'p>) -> Bif<Status> {
    let data_only = data_only.as_small().or_badarg()? != 0;
    with_file(handle, |file| file.sync(data_only)).map(status)
}

fn truncate<'p>(_: &Cx<'p>, handle: Term<'p>) -> Bif<Status> {
    with_file(handle, File::truncate).map(status)
}

fn allocate<'p>(_: &Cx<'p>, handle: Term<'p>, offset: Term<'p>, length: Term<'p>) -> Bif<Status> {
    let (offset, length) = (size(offset)?, size(length)?);
    with_file(handle, |file| file.allocate(offset?, length?)).map(status)
}

fn advise<'p>(
    _: &Cx<'p>,
    handle: Term<'p>,
    offset: Term<'p>,
    length: Term<'p>,
    advice: Term<'p>,
) -> Bif<Status> {
    let kinds = [
        (atom!("normal"), Advice::Normal),
        (atom!("random"), Advice::Random),
        (atom!("sequential"), Advice::Sequential),
        (atom!("will_need"), Advice::WillNeed),
        (atom!("dont_need"), Advice::DontNeed),
        (atom!("no_reuse"), Advice::NoReuse),
    ];
    let advice = kinds.into_iter().find(|&(name, _)| advice == name).ok_or(Errno::INVAL);
    let (offset, length) = (size(offset)?, size(length)?);
    let advise = |file: &mut File| {
        file.advise(offset?, length?, advice?.1);
        Ok(())
    };
    with_file(handle, advise).map(status)
}

fn descriptor<'p>(cx: &Cx<'p>, handle: Term<'p>) -> Bif<Posix<Term<'p>>> {
    let number = with_file(handle, |file| Ok(file.descriptor()?.as_raw_fd()))?;
    Ok(Posix(number.map(|number| cx.heap().binary(&number.to_ne_bytes()))))
}

/// A descriptor of the file behind a handle, which stays good if the handle is closed.
pub fn duplicate_file(handle: Term<'_>) -> Bif<Result<OwnedFd>> {
    with_file(handle, |file| file.descriptor()?.try_clone_to_owned().map_err(beamc_sys::errno::of))
}

fn read_info<'p>(cx: &Cx<'p>, handle: Term<'p>) -> Bif<Posix<Term<'p>>> {
    with_file(handle, |file| Ok(file_info(cx.heap(), file.info()?))).map(Posix)
}
