//! `prim_buffer`: the queue of bytes behind read-ahead and delayed writes.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use beamc_ports::ByteQueue;
use beamc_term::{Atom, Term, atom};
use beamc_vm::{Bif, Cx, OrBadarg, natives};
use parking_lot::{Mutex, MutexGuard};

natives! {
    "prim_buffer" {
        "new"/0 => new,
        "size"/1 => size,
        "write"/2 => write,
        "peek_head"/1 => peek_head,
        "copying_read"/2 => copying_read,
        "skip"/2 => skip,
        "find_byte_index"/2 => find_byte_index,
        "try_lock"/1 => try_lock,
        "unlock"/1 => unlock,
    }
}

#[derive(Default)]
struct Buffer {
    queue: Mutex<ByteQueue>,
    /// For the use of Erlang code.
    is_locked: AtomicBool,
}

fn queue(buffer: Term<'_>) -> Bif<MutexGuard<'_, ByteQueue>> {
    Ok(buffer.as_resource::<Buffer>().or_badarg()?.queue.lock())
}

/// The queue, and a count of bytes that it has.
fn queue_with<'p>(buffer: Term<'p>, count: Term<'p>) -> Bif<(MutexGuard<'p, ByteQueue>, usize)> {
    let queue = queue(buffer)?;
    let count = count.as_int().filter(|&count| count <= queue.len()).or_badarg()?;
    Ok((queue, count))
}

fn new<'p>(cx: &Cx<'p>) -> Bif<Term<'p>> {
    Ok(cx.heap().resource(Arc::new(Buffer::default())))
}

fn size<'p>(_: &Cx<'p>, buffer: Term<'p>) -> Bif<usize> {
    Ok(queue(buffer)?.len())
}

fn write<'p>(_: &Cx<'p>, buffer: Term<'p>, iovec: Term<'p>) -> Bif<Atom> {
    queue(buffer)?.append(ByteQueue::from_iodata(iovec).or_badarg()?);
    Ok(atom!("ok"))
}

fn peek_head<'p>(cx: &Cx<'p>, buffer: Term<'p>) -> Bif<Term<'p>> {
    let queue = queue(buffer)?;
    (!queue.is_empty()).then(|| queue.front_as_binary(cx.heap())).or_badarg()
}

fn copying_read<'p>(cx: &Cx<'p>, buffer: Term<'p>, count: Term<'p>) -> Bif<Term<'p>> {
    let (mut queue, count) = queue_with(buffer, count)?;
    let mut result = Ok(());
    let bytes = cx.heap().binary_with(count, |bytes| result = queue.take_into(bytes));
    result.ok().and(Some(bytes)).or_badarg()
}

fn skip<'p>(_: &Cx<'p>, buffer: Term<'p>, count: Term<'p>) -> Bif<Atom> {
    let (mut queue, count) = queue_with(buffer, count)?;
    queue.skip(count);
    Ok(atom!("ok"))
}

fn find_byte_index<'p>(cx: &Cx<'p>, buffer: Term<'p>, byte: Term<'p>) -> Bif<Term<'p>> {
    let (byte, mut passed) = (byte.as_int().or_badarg()?, 0);
    for part in queue(buffer)?.parts() {
        if let Some(index) = memchr::memchr(byte, part) {
            return Ok(cx.heap().make((atom!("ok"), passed + index)));
        }
        passed += part.len();
    }
    Ok(atom!("not_found").term())
}

fn try_lock<'p>(_: &Cx<'p>, buffer: Term<'p>) -> Bif<Atom> {
    let was_locked = buffer.as_resource::<Buffer>().or_badarg()?.is_locked.swap(true, Acquire);
    Ok(if was_locked { atom!("busy") } else { atom!("acquired") })
}

fn unlock<'p>(cx: &Cx<'p>, buffer: Term<'p>) -> Bif<Atom> {
    match buffer.as_resource::<Buffer>().or_badarg()?.is_locked.swap(false, Release) {
        true => Ok(atom!("ok")),
        false => Err(cx.error(atom!("lock_order_violation").term())),
    }
}
