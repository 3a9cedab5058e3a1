//! Receiving data and messages.

use std::cell::Cell;
use std::os::fd::AsFd;

use beamc_ports::errno_atom;
use beamc_sys::descriptor;
use beamc_sys::errno::{self, Errno};
use beamc_sys::net::{self, Envelope};
use beamc_term::{Term, atom};
use beamc_vm::settings::{self, Release};
use beamc_vm::{Bif, Cx, FromTerm, natives};

use crate::names::MESSAGE_FLAGS;
use crate::reply::{BADARG, Failure, OK, Result, SELECT, reply};
use crate::socket::{Open, Socket};
use crate::waiting::{Caller, Handle, Known, Role};
use crate::{address, control};

natives! {
    "prim_socket" {
        "nif_recv"/4 => receive,
        "nif_recvfrom"/4 => receive_from,
        "nif_recvmsg"/5 => receive_message,
        "nif_recvmmsg"/6 => receive_messages,
    }
}

const BYTES_PER_REDUCTION: usize = 64;
const LARGEST_SPARE: usize = 256 << 10;
const MOST_MESSAGES: usize = 1024;

thread_local! {
    /// Most reads fill little of their buffer, and are copied out of this one.
    static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// The handle to wait with, or `zero` for a call that must not wait.
#[derive(Clone, Copy)]
struct Patience<'p>(Option<Handle<'p>>);

/// One call by the process whose turn it is to read.
struct Read<'a, 'p> {
    cx: &'a Cx<'p>,
    open: Open<'a>,
    /// `None` if it must not wait.
    caller: Option<Caller<'p>>,
    limit: usize,
    flags: i32,
}

impl<'p> FromTerm<'p> for Patience<'p> {
    #[inline]
    fn from_term(term: Term<'p>) -> Option<Self> {
        let handle = Handle::from_term(term);
        (handle.is_some() || term == atom!("zero")).then_some(Patience(handle))
    }
}

impl<'a, 'p> Read<'a, 'p> {
    /// A `length` of 0 means the socket's own buffer size.
    #[inline]
    fn start(
        cx: &'a Cx<'p>,
        socket: &'a Socket,
        length: usize,
        flags: i32,
        Patience(handle): Patience<'p>,
    ) -> Result<Self> {
        let mut open = socket.open()?;
        if open.holder(Role::Acceptor, cx.pid()).is_some() {
            return Err(Failure::Refused("state"));
        }
        open.take_turn(Role::Reader, cx.pid(), handle)?;
        open.counters.read.tries += 1;
        let limit = if length == 0 { open.settings.receive_size } else { length };
        Ok(Read { cx, open, caller: handle.map(|handle| Caller::new(cx, handle)), limit, flags })
    }

    /// Returns what `call` has read as a binary, with its size. `None` at the end of a stream.
    #[inline]
    fn fill<T>(
        &mut self,
        call: impl FnOnce(&net::Socket, &mut Vec<u8>) -> errno::Result<T>,
    ) -> errno::Result<Option<(Term<'p>, usize, T)>> {
        let mut buffer = SPARE.take();
        let result = call(self.open.os(), &mut buffer);
        let size = buffer.len();
        let data = match size >= 4096 && size >= buffer.capacity() / 4 * 3 {
            true => self.cx.heap().binary_from_vec(std::mem::take(&mut buffer)),
            false if result.is_ok() => self.cx.heap().binary(&buffer),
            false => Term::NIL,
        };
        if buffer.capacity() <= LARGEST_SPARE {
            buffer.clear();
            SPARE.set(buffer);
        }
        self.cx.charge(size / BYTES_PER_REDUCTION);
        self.open.counters.read.add(size);
        // What is read from the error queue of a stream may be empty.
        let is_end =
            size == 0 && self.open.socket.kind.is_stream() && self.flags & libc::MSG_ERRQUEUE == 0;
        result.map(|extra| (!is_end).then_some((data, size, extra)))
    }

    /// Passes on what was read. If there was nothing, the call ends here.
    #[inline]
    fn expect<T>(&mut self, result: errno::Result<Option<T>>) -> Result<T> {
        let reason = match (result, self.caller) {
            (Ok(Some(value)), _) => return Ok(value),
            (Ok(None), _) => atom!("closed"),
            (Err(Errno::AGAIN), Some(caller)) => {
                self.open.full_reads = 0;
                // With flags, it may have been another queue than that of the data that was empty.
                let known = if self.flags == 0 { Known::NotReady } else { Known::Nothing };
                self.open.wait(Role::Reader, caller, known)?;
                return Err(Failure::NotYet(SELECT));
            }
            (Err(Errno::AGAIN), None) => {
                self.open.full_reads = 0;
                self.open.finish(Role::Reader);
                return Err(Failure::NotYet(atom!("timeout")));
            }
            (Err(error), _) => errno_atom(error),
        };
        self.open.counters.read.fails += 1;
        Err(self.open.fail(Role::Reader, reason))
    }

    /// With the option `select_read`, the caller is made to wait for the next data too.
    #[inline]
    fn complete(mut self, value: Term<'p>, known: Known) -> Result<Term<'p>> {
        self.open.full_reads = 0;
        self.open.counters.read.end_packet();
        match self.caller.filter(|_| self.open.settings.selects_read) {
            Some(caller) => {
                self.open.wait(Role::Reader, caller, known)?;
                Ok(self.cx.make((atom!("select_read"), value)))
            }
            None => {
                self.open.finish(Role::Reader);
                Ok(self.cx.make((OK, value)))
            }
        }
    }

    /// A `control_size` of 0 means the socket's own.
    fn message(&mut self, control_size: usize) -> errno::Result<Option<Term<'p>>> {
        let own = self.open.settings.receive_control_size;
        let mut control = net::zeroed(if control_size == 0 { own } else { control_size })?;
        let (heap, limit, flags) = (self.cx.heap(), self.limit, self.flags);
        let read =
            self.fill(|os, buffer| os.receive_message(buffer, limit, &mut control, flags))?;
        Ok(read.map(|(data, _, Envelope { sender, flags })| {
            let sender =
                (!sender.is_empty()).then(|| (atom!("addr"), address::encode(heap, &sender)));
            let fields = sender.into_iter().chain([
                (atom!("ctrl"), control::encode_all(heap, &control)),
                (atom!("flags"), MESSAGE_FLAGS.encode_bits(heap, flags)),
                (atom!("iov"), heap.make([data])),
            ]);
            heap.map(fields.map(|(key, value)| (key.term(), value))).term()
        }))
    }
}

fn receive<'p>(
    cx: &Cx<'p>,
    socket: &Socket,
    length: usize,
    flags: i32,
    patience: Patience<'p>,
) -> Bif<Term<'p>> {
    reply(cx, || {
        let mut read = Read::start(cx, socket, length, flags, patience)?;
        let keeps_parts = socket.kind.is_stream() && settings::release() == Release::Otp27;
        if keeps_parts && (length > 0 || !read.open.kept.is_empty()) {
            return receive_whole(read, length);
        }
        let limit = read.limit;
        let result = read.fill(|os, buffer| os.receive_raw(buffer, limit, flags));
        let (data, size, _) = read.expect(result)?;
        let open = &mut read.open;
        // A short read of TCP has emptied the socket, unless the end of the stream is still there.
        let is_tcp = socket.kind.is_stream() && socket.kind.protocol == libc::IPPROTO_TCP;
        let is_drained = is_tcp && size < limit && flags == 0 && !open.has_hung_up;
        let known = if is_drained { Known::NotReady } else { Known::Nothing };
        let tag = match read.caller {
            _ if !socket.kind.is_stream() => return read.complete(data, known),
            Some(caller) if size < length => {
                open.wait(Role::Reader, caller, known)?;
                SELECT
            }
            None if size < length => {
                open.counters.read.end_packet();
                open.finish(Role::Reader);
                atom!("timeout")
            }
            _ if length == 0
                && size == limit
                && open.full_reads + 1 < open.settings.receive_count =>
            {
                open.full_reads += 1;
                if let Some(caller) = read.caller {
                    open.hold(Role::Reader, caller);
                }
                atom!("more")
            }
            _ => return read.complete(data, known),
        };
        Ok(cx.make((tag, data)))
    })
}

/// OTP 27 leaves the parts of a `recv` with the socket until all have come, and its `socket` module
/// would lose one that it was given.
fn receive_whole<'p>(mut read: Read<'_, 'p>, length: usize) -> Result<Term<'p>> {
    let (cx, flags) = (read.cx, read.flags);
    let mut kept = std::mem::take(&mut read.open.kept);
    if kept.len() < length {
        let missing = length - kept.len();
        let result = read.open.os().receive_raw(&mut kept, missing, flags);
        let size = match read.expect(result.map(|size| (size > 0).then_some(size))) {
            Err(Failure::Error(reason)) if !kept.is_empty() => {
                return Ok(cx.make((atom!("error"), (reason, cx.heap().binary(&kept)))));
            }
            Err(failure) => {
                read.open.kept = kept;
                return Err(failure);
            }
            Ok(size) => size,
        };
        cx.charge(size / BYTES_PER_REDUCTION);
        read.open.counters.read.add(size);
    }
    match read.caller {
        _ if kept.len() >= length => {
            read.open.kept = kept.split_off(if length == 0 { kept.len() } else { length });
            read.complete(cx.heap().binary_from_vec(kept), Known::Nothing)
        }
        Some(caller) => {
            read.open.kept = kept;
            read.open.wait(Role::Reader, caller, Known::Nothing).map(|()| SELECT.term())
        }
        None => {
            read.open.counters.read.end_packet();
            read.open.finish(Role::Reader);
            Ok(cx.make((atom!("timeout"), cx.heap().binary(&kept))))
        }
    }
}

fn receive_from<'p>(
    cx: &Cx<'p>,
    socket: &Socket,
    length: usize,
    flags: i32,
    patience: Patience<'p>,
) -> Bif<Term<'p>> {
    reply(cx, || {
        let mut read = Read::start(cx, socket, length, flags, patience)?;
        let limit = read.limit;
        let result =
            read.fill(|os, buffer| os.receive_message(buffer, limit, &mut Vec::new(), flags));
        let (data, _, Envelope { sender, .. }) = read.expect(result)?;
        read.complete(cx.make((address::encode(cx.heap(), &sender), data)), Known::Nothing)
    })
}

fn receive_message<'p>(
    cx: &Cx<'p>,
    socket: &Socket,
    length: usize,
    control_size: usize,
    flags: i32,
    patience: Patience<'p>,
) -> Bif<Term<'p>> {
    reply(cx, || {
        let mut read = Read::start(cx, socket, length, flags, patience)?;
        let result = read.message(control_size);
        let message = read.expect(result)?;
        read.complete(message, Known::Nothing)
    })
}

fn receive_messages<'p>(
    cx: &Cx<'p>,
    socket: &Socket,
    count: u32,
    length: usize,
    control_size: usize,
    flags: i32,
    patience: Patience<'p>,
) -> Bif<Term<'p>> {
    reply(cx, || {
        if count == 0 {
            return Err(BADARG);
        }
        let mut read = Read::start(cx, socket, length, flags, patience)?;
        let result = read.message(control_size);
        let mut messages = vec![read.expect(result)?];
        // A read would also take away a pending error, which the next call has to report.
        let is_sound = |read: &Read| descriptor::has_hung_up(read.open.os().as_fd()) == Ok(false);
        while messages.len() < MOST_MESSAGES.min(count as usize)
            && is_sound(&read)
            && let Ok(Some(message)) = read.message(control_size)
        {
            read.open.counters.read.end_packet();
            messages.push(message);
        }
        read.complete(cx.make(messages), Known::Nothing)
    })
}
