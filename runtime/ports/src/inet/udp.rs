//! `udp_inet`.

use std::cell::Cell;
use std::time::Instant;

use beamc_sys::descriptor::MAX_PARTS;
use beamc_sys::errno::{Errno, Result};
use beamc_sys::net::{Address, Ancillary, Kind};
use beamc_sys::poll::Readiness;
use beamc_term::{Heap, Term, atom};

use super::address;
use super::endpoint::{Endpoint, Pending, Sender, deadline_after};
use super::kernel_options::{ancillary_option, place};
use super::options::{Active, Options};
use super::protocol::{self, Outcome, option, request, status};
use crate::driver::{Channel, Driver, Io};
use crate::errno_atom;
use crate::queue::ByteQueue;
use crate::reader::Reader;

pub struct Udp {
    endpoint: Endpoint,
    receiver: Option<Pending>,
}

thread_local! {
    static DATAGRAM: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// How many datagrams one turn delivers at least, before other ports get theirs.
const BATCH: i32 = 64;

impl Driver for Udp {
    fn command(&mut self, io: &mut Io, mut data: ByteQueue) {
        match Sender::of_command(io, &mut data) {
            Ok(sender) => sender.reply(io, self.send(data).map_err(errno_atom)),
            Err(error) => io.fail(error),
        }
    }

    fn control(&mut self, io: &mut Io, operation: u32, data: &[u8], reply: &mut Vec<u8>) -> bool {
        let operation = operation.wrapping_sub(request::BASE);
        protocol::answer(reply, |reply| self.serve(io, operation, Reader(data), reply));
        true
    }

    fn ready(&mut self, io: &mut Io, _: Channel, readiness: Readiness) {
        self.endpoint.may_be_readable |= readiness.readable;
        self.receive(io);
    }

    fn timeout(&mut self, io: &mut Io, now: Instant) {
        self.endpoint.may_be_readable = true;
        self.receive(io);
        if let Some(receiver) = self.receiver.take_if(|receiver| receiver.is_due(now)) {
            receiver.fail(io, atom!("timeout"));
        }
        self.receiver
            .and_then(|receiver| receiver.deadline)
            .inspect(|&deadline| io.wake_at(deadline));
    }

    fn close(&mut self, io: &mut Io) {
        if let Some(receiver) = self.receiver.take() {
            receiver.fail(io, atom!("closed"));
        }
        self.endpoint.close(io);
    }
}

impl Udp {
    pub fn new() -> Udp {
        Udp { endpoint: Endpoint::new(Kind::Datagram, Options::new()), receiver: None }
    }

    fn serve(
        &mut self,
        io: &mut Io,
        operation: u32,
        mut request: Reader,
        reply: &mut Vec<u8>,
    ) -> Outcome {
        let endpoint = &mut self.endpoint;
        match operation {
            request::SET_OPTIONS => {
                endpoint.set_options(io, request)?;
                self.receive(io);
            }
            request::CONNECT => {
                if std::mem::take(&mut endpoint.is_connected) {
                    endpoint.socket()?.disconnect()?;
                }
                if let Ok(_timeout) = request.u32() {
                    endpoint.socket()?.connect(&address::read(&mut request, endpoint.family)?)?;
                    endpoint.is_connected = true;
                }
            }
            request::RECEIVE_FROM if endpoint.options.active != Active::No => Err(Errno::INVAL)?,
            request::RECEIVE_FROM if self.receiver.is_some() => Err(Errno::ALREADY)?,
            request::RECEIVE_FROM => {
                let timeout = endpoint.socket().and(Ok(request.i32()?))?;
                endpoint.may_be_readable |= timeout == 0;
                self.receiver = Some(endpoint.begin(io, reply));
                self.receive(io);
                if let Some(receiver) = self.receiver.take_if(|_| timeout == 0) {
                    receiver.fail(io, atom!("timeout"));
                } else if let Some(receiver) = &mut self.receiver {
                    receiver.deadline = deadline_after(timeout).inspect(|&at| io.wake_at(at));
                }
            }
            request::STATUS => {
                let open = u32::from(endpoint.socket.is_some()) * status::OPEN;
                reply.extend(
                    (open | (u32::from(endpoint.is_connected) * status::CONNECTED)).to_be_bytes(),
                );
            }
            request::STATISTICS => endpoint.statistics.report(request.0, 0, reply)?,
            // Nothing is ever queued.
            request::SUBSCRIBE => reply.extend([request.u8()?, 0, 0, 0, 0]),
            _ => {
                endpoint.control(operation, request, reply)?;
                if matches!(operation, request::OPEN | request::OPEN_DESCRIPTOR) {
                    self.receive(io);
                }
            }
        }
        Ok(())
    }

    /// The destination and the ancillary data come first. They are small, so they are in one part.
    fn send(&mut self, mut data: ByteQueue) -> Result<()> {
        let mut head = Reader(data.front());
        let to = address::read(&mut head, self.endpoint.family)?;
        let (mut options, mut ancillary) = (Reader(head.string()?), Vec::new());
        while !options.is_empty() {
            let (level, name) = place(options.u8()?)?;
            ancillary.push(Ancillary { level, name, value: options.i32()? });
        }
        data.skip(data.front().len() - head.0.len());
        self.endpoint.statistics.sent.count(data.len());
        if data.parts().count() > MAX_PARTS {
            return Err(Errno::MSGSIZE);
        }
        let socket = self.endpoint.socket.as_ref().ok_or(Errno::INVAL)?;
        let to = (!self.endpoint.is_connected).then_some(&to);
        socket.send_to(&data.slices(MAX_PARTS), to, &ancillary)
    }

    fn receive(&mut self, io: &mut Io) {
        for _ in 0..self.endpoint.options.read_packets.max(BATCH) {
            let Endpoint { socket: Some(socket), options, .. } = &self.endpoint else { return };
            if options.active == Active::No && self.receiver.is_none() {
                return;
            } else if !self.endpoint.may_be_readable {
                return self.endpoint.watch(io);
            }
            let mut buffer = DATAGRAM.take();
            let size = options.buffer().min(1 << 20);
            buffer.resize(buffer.len().max(size), 0);
            match socket.receive_from(&mut buffer[..size]) {
                Ok((count, from, ancillary)) => {
                    self.deliver(io, &buffer[..count], &from, &ancillary)
                }
                Err(Errno::AGAIN) => self.endpoint.may_be_readable = false,
                Err(error) => match self.receiver.take() {
                    Some(receiver) => receiver.fail(io, errno_atom(error)),
                    None => io.tell(io.owner(), (atom!("udp_error"), io.id(), errno_atom(error))),
                },
            }
            DATAGRAM.set(buffer);
        }
        io.wake_at(Instant::now());
    }

    fn deliver(&mut self, io: &mut Io, bytes: &[u8], from: &Address, ancillary: &[Ancillary]) {
        let Endpoint { options, statistics, kernel_options, .. } = &mut self.endpoint;
        statistics.received.count(bytes.len());
        io.count_input(bytes.len());
        let (port, form) = (io.id(), options.form);
        let ancillary = (kernel_options.ancillary != 0).then_some(ancillary);
        let encoded_address = || {
            let mut encoded = Vec::new();
            address::put(&mut encoded, from);
            encoded
        };
        if let Some(receiver) = self.receiver.take_if(|_| options.active == Active::No) {
            return receiver.finish(io, |heap| {
                let data = heap.list_with_tail(encoded_address(), form.make(heap, bytes));
                let data = ancillary.map_or(data, |items| heap.make((data, to_term(heap, items))));
                heap.make((atom!("ok"), data))
            });
        } else if options.delivers_terms {
            io.send(io.owner(), |heap| {
                let ((ip, number), data) = (address::to_terms(heap, from), form.make(heap, bytes));
                match ancillary {
                    Some(items) => {
                        heap.make((atom!("udp"), port, ip, number, to_term(heap, items), data))
                    }
                    None => heap.make((atom!("udp"), port, ip, number, data)),
                }
            });
        } else {
            io.send_tagged(atom!("data"), |heap| {
                form.make(heap, &[&encoded_address(), bytes].concat())
            });
        }
        self.endpoint.count_message(io);
    }
}

fn to_term<'h>(heap: &'h Heap, items: &[Ancillary]) -> Term<'h> {
    heap.list(items.iter().filter_map(|item| {
        let name = match ancillary_option(item)? {
            option::TOS => atom!("tos"),
            option::TTL => atom!("ttl"),
            _ => atom!("tclass"),
        };
        Some((name, item.value))
    }))
}
