//! Reading from a connection, and cutting what comes into packets.

use std::time::Instant;

use beamc_packet::{Length, Packet, PacketType};
use beamc_sys::errno::Errno;
use beamc_term::{Atom, Heap, Term, atom};

use super::Tcp;
use crate::driver::Io;
use crate::errno_atom;
use crate::inet::endpoint::deadline_after;
use crate::inet::protocol::{Outcome, Refusal};
use crate::reader::Reader;

/// The most that `recv` may ask for.
const LONGEST_REQUEST: usize = 64 << 20;
/// After this many reads in a row, other ports get their turn.
const READS_PER_TURN: usize = 32;

impl Tcp {
    pub(super) fn start_receiving(
        &mut self,
        io: &mut Io,
        mut request: Reader,
        reply: &mut Vec<u8>,
    ) -> Outcome {
        let (timeout, length) = (request.i32()?, request.u32()? as usize);
        if !self.endpoint.is_connected {
            let error = self.receive_error.take().ok_or(Errno::NOTCONN)?;
            self.send_error = None;
            return Err(Refusal(error.name()));
        } else if self.is_active()
            || length != 0 && self.endpoint.options.framing.kind != PacketType::Raw
        {
            Err(Errno::INVAL)?
        } else if length > LONGEST_REQUEST {
            Err(Errno::NOMEM)?
        } else if self.receiver.is_some() {
            Err(Errno::ALREADY)?
        }
        self.receiver = Some((self.endpoint.begin(io, reply), length));
        self.endpoint.may_be_readable |= timeout == 0;
        self.is_at_end = false;
        self.receive(io);
        if let Some((receiver, _)) = self.receiver.take_if(|_| timeout == 0) {
            receiver.fail(io, atom!("timeout"));
        } else if let Some((receiver, _)) = &mut self.receiver {
            receiver.deadline = deadline_after(timeout).inspect(|&at| io.wake_at(at));
        }
        Ok(())
    }

    /// Delivers packets for as long as they are wanted and there.
    pub(super) fn receive(&mut self, io: &mut Io) {
        let mut reads = 0;
        while (self.is_active() || self.receiver.is_some())
            && self.endpoint.is_connected
            && !(self.is_at_end || self.is_ignored || io.is_exiting())
        {
            let held = self.input.bytes();
            let length = match self.receiver {
                Some((_, length @ 1..)) if !self.is_active() => Length::Known(length),
                _ if held.is_empty() => Length::Unknown,
                _ => self.endpoint.options.framing.length(held),
            };
            let limit = match length {
                Length::Known(length) if length <= held.len() => {
                    self.deliver(io, length);
                    continue;
                }
                Length::Known(length) => length - held.len(),
                Length::Unknown => self.read_size(held.len()),
                Length::Invalid => return self.end_input(io, Some(Errno::MSGSIZE)),
            };
            let Some(socket) =
                self.endpoint.socket.as_ref().filter(|_| self.endpoint.may_be_readable)
            else {
                return self.endpoint.watch(io);
            };
            reads += 1;
            if reads > READS_PER_TURN {
                return io.wake_at(Instant::now());
            }
            match self.input.fill(|bytes| socket.receive_more(bytes, limit)) {
                Ok(0) => return self.end_input(io, None),
                // A short read has emptied the kernel's buffer.
                Ok(count) => self.endpoint.may_be_readable = count == limit || self.has_hung_up,
                Err(Errno::AGAIN) => self.endpoint.may_be_readable = false,
                Err(Errno::CONNRESET) if !self.endpoint.options.show_reset => {
                    return self.end_input(io, None);
                }
                Err(error) => return self.end_input(io, Some(error)),
            }
        }
    }

    /// How much to read when the length of the next packet is not known.
    fn read_size(&self, held: usize) -> usize {
        let options = &self.endpoint.options;
        match options.framing.kind {
            kind if !options.read_ahead && kind != PacketType::Raw => {
                let header =
                    if kind == PacketType::SslTls { 5 } else { super::send::header_size(kind) };
                header.saturating_sub(held).max(1)
            }
            _ if held < options.buffer() => options.buffer() - held,
            _ => options.buffer(),
        }
    }

    fn deliver(&mut self, io: &mut Io, length: usize) {
        self.endpoint.statistics.received.count(length);
        io.count_input(length);
        let (port, is_active) = (io.id(), self.is_active());
        if let Some((receiver, _)) = self.receiver.take_if(|_| !is_active) {
            return receiver.finish(io, |heap| {
                heap.make((atom!("ok"), self.take_packet(heap, port.term(), length).1))
            });
        }
        if let Some(tunnel) = &io.core.tunnel {
            let header = super::send::header_size(self.endpoint.options.framing.kind);
            tunnel.received(&self.input.bytes()[header..length]);
            return self.input.consume(length);
        }
        let delivers_terms = self.endpoint.options.delivers_terms;
        io.send(io.owner(), |heap| match self.take_packet(heap, port.term(), length) {
            (_, packet) if !delivers_terms => heap.make((port, (atom!("data"), packet))),
            (Some(tag), packet) => heap.make((tag, port, packet)),
            (None, message) => message,
        });
        self.endpoint.count_message(io);
    }

    /// The tag for an active socket's message, unless the packet is a whole message, and the packet.
    fn take_packet<'h>(
        &mut self,
        heap: &'h Heap,
        port: Term<'h>,
        length: usize,
    ) -> (Option<Atom>, Term<'h>) {
        let options = &mut self.endpoint.options;
        let bytes = &self.input.bytes()[..length];
        let parsed = match options.framing.decode(bytes) {
            Packet::Data(body) => {
                let start = body.as_ptr().addr() - bytes.as_ptr().addr();
                let body = start..start + body.len();
                return (Some(atom!("tcp")), self.input.take(heap, length, body, options.form));
            }
            Packet::Http(line) => {
                let binary = options.framing.kind.has_binary_strings();
                (Some(atom!("http")), line.to_term(heap, binary))
            }
            Packet::Tls(record) => (None, record.to_term(heap, port)),
        };
        self.input.consume(length);
        parsed
    }

    /// The other side has closed, or there is an error.
    fn end_input(&mut self, io: &mut Io, error: Option<Errno>) {
        let error = error.map(errno_atom);
        let was_sending = self.abort_sending(io, error.unwrap_or(atom!("closed")));
        if !was_sending && error.is_none() {
            self.send_error = Some(atom!("closed"));
        }
        (self.input, self.is_at_end) = (Default::default(), true);
        if self.is_active() {
            return self.report_close(io, error, error.unwrap_or(atom!("normal")));
        } else if self.endpoint.options.exit_on_close {
            self.disconnect(io);
        }
        self.fail_requests(io, error.unwrap_or(atom!("closed")));
    }
}
