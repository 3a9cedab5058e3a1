//! Sending data, messages and files.

use std::borrow::Cow;
use std::io::IoSlice;
use std::os::fd::{AsFd, OwnedFd};

use beamc_ports::errno_atom;
use beamc_sys::descriptor::MAX_PARTS;
use beamc_sys::errno::{self, Errno};
use beamc_sys::net::RawAddress;
use beamc_term::{Map, Term, atom};
use beamc_vm::{Bif, Cx, natives};
use smallvec::SmallVec;

use crate::reply::{BADARG, Failure, OK, Result, SELECT, reply};
use crate::socket::{Open, Socket};
use crate::waiting::{Caller, Handle, Known, Role};
use crate::{address, control};

natives! {
    "prim_socket" {
        "nif_send"/4 => send,
        "nif_sendto"/5 => send_to,
        "nif_sendv"/3 => send_vector,
        "nif_sendmsg"/5 => send_message,
        "nif_sendmmsg"/4 => send_messages,
        "nif_sendfile"/5 => start_file,
        "nif_sendfile"/4 => continue_file,
        "nif_sendfile"/1 => close_file,
    }
}

const BYTES_PER_REDUCTION: usize = 64;
/// How much of a file one call sends, so that the socket's lock is not held for long.
const FILE_BYTES_PER_CALL: u64 = 8 << 20;

/// What one system call sends.
#[derive(Default)]
struct Message<'p> {
    parts: SmallVec<[Cow<'p, [u8]>; 8]>,
    /// There were too many parts, and these are the first.
    has_more: bool,
    to: Option<RawAddress>,
    control: Vec<u8>,
}

impl<'p> Message<'p> {
    fn of(data: Cow<'p, [u8]>) -> Self {
        Message { parts: [data].into_iter().collect(), ..Message::default() }
    }

    /// From a list of binaries.
    fn of_vector(open: &Open, vector: Term<'p>) -> Result<Self> {
        let mut message = Message::default();
        for item in vector.try_items() {
            match item.ok().and_then(Term::as_binary).ok_or(Failure::Invalid("iov"))? {
                part if part.is_empty() => {}
                part if message.parts.len() < MAX_PARTS => message.parts.push(part),
                _ if open.socket.kind.is_stream() => {
                    return Ok(Message { has_more: true, ..message });
                }
                _ => return Err(Failure::Invalid("iov")),
            }
        }
        Ok(message)
    }

    fn of_map(open: &Open, map: Map<'p>, vector: Term<'p>) -> Result<Self> {
        let to = map.get(atom!("addr").term());
        let to = to.map(|to| address::decode(to).ok_or(Failure::Invalid("addr"))).transpose()?;
        let message = Message::of_vector(open, vector)?;
        let control = control::decode_all(map.get(atom!("ctrl").term()).unwrap_or(Term::NIL));
        let control = control.filter(|bytes| bytes.len() <= open.settings.send_control_size);
        Ok(Message { to, control: control.ok_or(Failure::Invalid("ctrl"))?, ..message })
    }

    fn len(&self) -> usize {
        self.parts.iter().map(|part| part.len()).sum()
    }

    #[inline]
    fn send(&self, cx: &Cx<'_>, open: &mut Open, flags: i32) -> errno::Result<usize> {
        let parts: SmallVec<[_; 8]> = self.parts.iter().map(|part| IoSlice::new(part)).collect();
        open.counters.write.tries += 1;
        let sent = open.os().send_raw(&parts, self.to.as_ref(), &self.control, flags)?;
        open.counters.write.add(sent);
        cx.charge(sent / BYTES_PER_REDUCTION);
        Ok(sent)
    }
}

#[inline]
fn open_to_write<'a>(socket: &'a Socket, caller: Caller<'_>) -> Result<Open<'a>> {
    let mut open = socket.open()?;
    if open.holder(Role::Connector, caller.pid).is_some() {
        return Err(Failure::Refused("state"));
    }
    open.take_turn(Role::Writer, caller.pid, Some(caller.handle))?;
    Ok(open)
}

fn transmit<'p>(
    cx: &Cx<'p>,
    socket: &Socket,
    handle: Handle<'p>,
    flags: i32,
    compose: impl FnOnce(&Open) -> Result<Message<'p>>,
) -> Result<Term<'p>> {
    let caller = Caller::new(cx, handle);
    let mut open = open_to_write(socket, caller)?;
    let message = compose(&open).inspect_err(|_| open.finish(Role::Writer))?;
    let sent = match message.send(cx, &mut open, flags) {
        Ok(sent) => sent,
        Err(error) => return wait_or_fail(&mut open, caller, error),
    };
    let is_whole = sent == message.len();
    if is_whole && message.has_more {
        open.hold(Role::Writer, caller);
        return Ok(cx.make((atom!("iov"), sent)));
    }
    if !is_whole && socket.kind.is_stream() {
        open.counters.write.waits += 1;
        open.wait(Role::Writer, caller, Known::Nothing)?;
        return Ok(cx.make((SELECT, sent)));
    }
    open.counters.write.end_packet();
    open.finish(Role::Writer);
    Ok(if is_whole { OK.term() } else { cx.make((OK, sent)) })
}

fn wait_or_fail(open: &mut Open, caller: Caller<'_>, error: Errno) -> Result<Term<'static>> {
    if let Errno::AGAIN | Errno::INTR = error {
        open.counters.write.waits += 1;
        return open.wait(Role::Writer, caller, Known::Nothing).map(|()| SELECT.term());
    }
    open.counters.write.fails += 1;
    if error == Errno::INVAL {
        // The fault is this message's, so the writers behind it are spared.
        open.finish(Role::Writer);
        return Err(error.into());
    }
    Err(open.fail(Role::Writer, errno_atom(error)))
}

fn send<'p>(
    cx: &Cx<'p>,
    socket: &Socket,
    data: Cow<'p, [u8]>,
    flags: i32,
    handle: Handle<'p>,
) -> Bif<Term<'p>> {
    reply(cx, || transmit(cx, socket, handle, flags, |_| Ok(Message::of(data))))
}

fn send_to<'p>(
    cx: &Cx<'p>,
    socket: &Socket,
    data: Cow<'p, [u8]>,
    to: Term<'p>,
    flags: i32,
    handle: Handle<'p>,
) -> Bif<Term<'p>> {
    reply(cx, || {
        let to = Some(address::decode(to).ok_or(Failure::Invalid("sockaddr"))?);
        transmit(cx, socket, handle, flags, |_| Ok(Message { to, ..Message::of(data) }))
    })
}

fn send_vector<'p>(
    cx: &Cx<'p>,
    socket: &Socket,
    vector: Term<'p>,
    handle: Handle<'p>,
) -> Bif<Term<'p>> {
    reply(cx, || transmit(cx, socket, handle, 0, |open| Message::of_vector(open, vector)))
}

fn send_message<'p>(
    cx: &Cx<'p>,
    socket: &Socket,
    map: Map<'p>,
    flags: i32,
    handle: Handle<'p>,
    vector: Term<'p>,
) -> Bif<Term<'p>> {
    reply(cx, || transmit(cx, socket, handle, flags, |open| Message::of_map(open, map, vector)))
}

/// Answers `{ok, [{Index, Sent}]}` for the messages that did not go whole.
fn send_messages<'p>(
    cx: &Cx<'p>,
    socket: &Socket,
    maps: Vec<Map<'p>>,
    flags: i32,
    handle: Handle<'p>,
) -> Bif<Term<'p>> {
    reply(cx, || {
        let caller = Caller::new(cx, handle);
        let mut open = open_to_write(socket, caller)?;
        let compose = |map: &Map<'p>| {
            Message::of_map(&open, *map, map.get(atom!("iov").term()).ok_or(BADARG)?)
        };
        let messages: Result<Vec<_>> = maps.iter().map(compose).collect();
        let messages = messages.inspect_err(|_| open.finish(Role::Writer))?;
        let mut unsent = Vec::new();
        for (index, message) in messages.iter().enumerate() {
            let sent = if unsent.is_empty() { message.send(cx, &mut open, flags) } else { Ok(0) };
            match sent {
                Ok(sent) if unsent.is_empty() && sent == message.len() && !message.has_more => {
                    open.counters.write.end_packet();
                }
                Err(error) if index == 0 => return wait_or_fail(&mut open, caller, error),
                _ => unsent.push((index, sent.unwrap_or(0))),
            }
        }
        open.finish(Role::Writer);
        Ok(if unsent.is_empty() { OK.term() } else { cx.make((OK, unsent)) })
    })
}

fn start_file<'p>(
    cx: &Cx<'p>,
    socket: &Socket,
    handle: Handle<'p>,
    offset: u64,
    count: u64,
    file: Term<'p>,
) -> Bif<Term<'p>> {
    reply(cx, || {
        let caller = Caller::new(cx, handle);
        let file = beamc_bifs_io::duplicate_file(file);
        let mut open = open_to_write(socket, caller)?;
        if open.front(Role::Writer).is_some_and(|waiter| waiter.file.is_some()) {
            return Err(Failure::Refused("state"));
        }
        let traffic = &mut open.counters.sendfile.get_or_insert_default().traffic;
        traffic.tries += 1;
        traffic.fails += u64::from(!matches!(file, Ok(Ok(_))));
        let file = file.map_err(|_| Failure::Refused("efile")).and_then(|file| Ok(file?));
        let file = file.inspect_err(|_| open.finish(Role::Writer))?;
        send_file(cx, open, caller, file, offset, count)
    })
}

fn continue_file<'p>(
    cx: &Cx<'p>,
    socket: &Socket,
    handle: Handle<'p>,
    offset: u64,
    count: u64,
) -> Bif<Term<'p>> {
    reply(cx, || {
        let mut open = socket.open()?;
        let is_own = open.holder(Role::Writer, cx.pid()) == Some(cx.pid());
        let file = open.front(Role::Writer).filter(|_| is_own).and_then(|own| own.file.take());
        send_file(cx, open, Caller::new(cx, handle), file.ok_or(Failure::OutOfTurn)?, offset, count)
    })
}

/// A `count` of 0 means all the rest.
fn send_file<'p>(
    cx: &Cx<'p>,
    mut open: Open,
    caller: Caller<'p>,
    file: OwnedFd,
    mut offset: u64,
    count: u64,
) -> Result<Term<'p>> {
    let (count, mut total) = (if count == 0 { u64::MAX } else { count }, 0);
    let mut counters = open.counters.sendfile.take().unwrap_or_default();
    let outcome = loop {
        let limit = (count - total).min(FILE_BYTES_PER_CALL);
        counters.system_calls += 1;
        match open.os().send_file(file.as_fd(), &mut offset, limit) {
            Ok(0) => break Ok(()),
            Ok(sent) => {
                total += sent as u64;
                counters.chunks += 1;
                counters.traffic.add(sent);
            }
            Err(error) => break Err(error),
        }
        if total == count {
            break Ok(());
        } else if total >= FILE_BYTES_PER_CALL {
            break Err(Errno::AGAIN);
        }
    };
    cx.charge(total as usize / BYTES_PER_REDUCTION);
    counters.largest_run = counters.largest_run.max(total);
    let traffic = &mut open.counters.sendfile.insert(counters).traffic;
    match outcome {
        Ok(()) => {
            traffic.end_packet();
            open.finish(Role::Writer);
            Ok(cx.make((OK, total)))
        }
        Err(Errno::AGAIN | Errno::INTR) => {
            traffic.waits += 1;
            open.hold(Role::Writer, caller).file = Some(file);
            open.wait(Role::Writer, caller, Known::Nothing)?;
            Ok(cx.make((SELECT, total)))
        }
        Err(error) => {
            traffic.fails += 1;
            Err(open.fail(Role::Writer, errno_atom(error)))
        }
    }
}

/// ERTS has the registry call this when a sender exits. Here the file goes with its waiter.
fn close_file<'p>(cx: &Cx<'p>, _: &Socket) -> Bif<Term<'p>> {
    reply::<Term>(cx, || Err(Failure::Refused("state")))
}
