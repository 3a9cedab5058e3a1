//! `tcp_inet`: its state, its requests, and making connections.

mod receive;
mod send;

use std::collections::VecDeque;
use std::time::Instant;

use beamc_sys::errno::Errno;
use beamc_sys::net::{Family, Kind, Shutdown, Socket};
use beamc_sys::poll::Readiness;
use beamc_term::{Atom, Pid, atom};

use super::address;
use super::endpoint::{Endpoint, Pending, deadline_after};
use super::options::{Active, Options};
use super::protocol::{self, Outcome, request, status};
use crate::driver::{Channel, Driver, Io};
use crate::errno_atom;
use crate::input::Input;
use crate::queue::ByteQueue;
use crate::reader::Reader;

pub struct Tcp {
    endpoint: Endpoint,
    listener: Option<Box<Listener>>,
    connector: Option<Pending>,

    input: Input,
    /// Who waits in `recv`, and for how many bytes. 0 is any packet.
    receiver: Option<(Pending, usize)>,
    /// The poller has reported the end of input, and will not do so again.
    has_hung_up: bool,
    /// The end of input has been delivered.
    is_at_end: bool,
    has_reported_close: bool,

    output: ByteQueue,
    blocked: Option<send::Blocked>,
    transfer: Option<Box<send::Transfer>>,
    /// To be done when the output has been written.
    pending_shutdown: Option<Shutdown>,
    is_shut_for_writing: bool,
    /// They want to hear when the output has been written.
    subscribers: Vec<Pid>,

    /// The errors for the next `recv` and the next `send`, if the connection was lost in their
    /// absence.
    receive_error: Option<Atom>,
    send_error: Option<Atom>,
    /// The program does its own I/O on the descriptor.
    is_ignored: bool,
}

struct Listener {
    acceptors: VecDeque<Pending>,
    /// The count of changes to the kernel's options when it began to listen.
    option_changes: u32,
}

impl Driver for Tcp {
    fn command(&mut self, io: &mut Io, data: ByteQueue) {
        self.send(io, data);
    }

    fn can_tunnel(&self) -> bool {
        true
    }

    fn pull(&mut self, io: &mut Io) {
        self.send_tunnelled(io);
    }

    fn control(&mut self, io: &mut Io, operation: u32, data: &[u8], reply: &mut Vec<u8>) -> bool {
        let operation = operation.wrapping_sub(request::BASE);
        protocol::answer(reply, |reply| self.serve(io, operation, Reader(data), reply));
        true
    }

    fn ready(&mut self, io: &mut Io, _: Channel, readiness: Readiness) {
        self.endpoint.may_be_readable |= readiness.readable;
        if self.listener.is_some() {
            return self.accept(io);
        }
        if let Some(connector) = self.connector.take_if(|_| readiness.writable) {
            self.finish_connecting(io, connector);
        }
        self.has_hung_up |= readiness.hung_up && self.endpoint.is_connected;
        if readiness.writable && (!self.output.is_empty() || self.transfer.is_some()) {
            self.write(io, None);
            self.send_tunnelled(io);
        }
        self.receive(io);
    }

    fn timeout(&mut self, io: &mut Io, now: Instant) {
        // What has arrived in time counts, even if the poller has not seen it yet.
        self.endpoint.may_be_readable = true;
        self.accept(io);
        self.receive(io);
        if let Some((receiver, _)) = self.receiver.take_if(|(receiver, _)| receiver.is_due(now)) {
            receiver.fail(io, atom!("timeout"));
        }
        if let Some(connector) = self.connector.take_if(|connector| connector.is_due(now)) {
            self.disconnect(io);
            connector.fail(io, atom!("timeout"));
        }
        self.time_out_sender(io, now);
        if let Some(listener) = &mut self.listener {
            listener.acceptors.retain(|acceptor| {
                let is_due = acceptor.is_due(now);
                if is_due {
                    acceptor.fail(io, atom!("timeout"));
                }
                !is_due
            });
        }
        let requests = self.requests().map(|request| request.deadline);
        let deadlines = requests.chain(self.blocked.as_ref().map(|blocked| blocked.deadline));
        deadlines.flatten().min().inspect(|&deadline| io.wake_at(deadline));
    }

    fn queued(&self) -> usize {
        self.output.len()
    }

    fn wants_to_flush(&self) -> bool {
        let aborts = self.endpoint.kernel_options.aborts_on_close;
        !(self.output.is_empty() || aborts || self.transfer.is_some() || self.is_ignored)
    }

    fn close(&mut self, io: &mut Io) {
        self.fail_requests(io, atom!("closed"));
        self.disconnect(io);
    }
}

impl Tcp {
    pub fn new() -> Tcp {
        Tcp::with(Endpoint::new(Kind::Stream, Options::new()))
    }

    fn with(endpoint: Endpoint) -> Tcp {
        Tcp {
            endpoint,
            listener: None,
            connector: None,
            input: Input::default(),
            receiver: None,
            has_hung_up: false,
            is_at_end: false,
            has_reported_close: false,
            output: ByteQueue::default(),
            blocked: None,
            transfer: None,
            pending_shutdown: None,
            is_shut_for_writing: false,
            subscribers: Vec::new(),
            receive_error: None,
            send_error: None,
            is_ignored: false,
        }
    }

    fn is_active(&self) -> bool {
        self.endpoint.options.active != Active::No
    }

    fn serve(
        &mut self,
        io: &mut Io,
        operation: u32,
        mut request: Reader,
        reply: &mut Vec<u8>,
    ) -> Outcome {
        let is_connected = self.endpoint.is_connected;
        match operation {
            request::RECEIVE => self.start_receiving(io, request, reply)?,
            request::SET_OPTIONS => {
                let has_active = self.endpoint.set_options(io, request)?;
                if has_active && self.is_active() && self.endpoint.socket.is_none() {
                    let reset = self.receive_error.take_if(|error| *error == atom!("econnreset"));
                    self.report_close(io, reset, atom!("normal"));
                }
                self.receive(io);
            }
            request::CONNECT => self.connect(io, request, reply)?,
            request::LISTEN => {
                self.endpoint.socket()?.listen(request.u16()?.into())?;
                let option_changes = self.endpoint.kernel_options.changes;
                self.listener.get_or_insert(Box::new(Listener {
                    acceptors: VecDeque::new(),
                    option_changes,
                }));
            }
            request::ACCEPT => self.start_accepting(io, request.i32()?, reply)?,
            request::UNRECEIVE
            | request::SHUTDOWN
            | request::SEND_FILE
            | request::IGNORE_DESCRIPTOR
                if !is_connected =>
            {
                Err(Errno::NOTCONN)?
            }
            request::UNRECEIVE => {
                self.input.push_front(request.0);
                self.receive(io);
            }
            request::SHUTDOWN => self.shut_down(request.u8()?)?,
            request::SEND_FILE => self.send_file(io, request)?,
            request::IGNORE_DESCRIPTOR => {
                let ignore = request.u8()? != 0;
                if std::mem::replace(&mut self.is_ignored, ignore) == ignore {
                    Err(Errno::INVAL)?
                }
                self.endpoint.may_be_readable = true;
                self.write(io, None);
                self.receive(io);
            }
            request::SUBSCRIBE => {
                self.subscribers.extend((!self.output.is_empty()).then(|| io.caller()));
                reply.push(request.u8()?);
                reply.extend((self.output.len() as u32).to_be_bytes());
            }
            request::STATISTICS => {
                self.endpoint.statistics.report(request.0, self.output.len(), reply)?
            }
            request::STATUS => reply.extend(self.status().to_be_bytes()),
            _ => self.endpoint.control(operation, request, reply)?,
        }
        Ok(())
    }

    fn status(&self) -> u32 {
        let is_accepting = self.listener.as_ref().is_some_and(|it| !it.acceptors.is_empty());
        let flags = [
            (self.endpoint.socket.is_some(), status::OPEN),
            (self.endpoint.is_connected, status::CONNECTED),
            (self.listener.is_some(), status::LISTENING),
            (self.connector.is_some(), status::CONNECTING),
            (is_accepting, status::ACCEPTING),
            (self.blocked.is_some(), status::BUSY),
        ];
        flags.into_iter().map(|(is_set, bit)| u32::from(is_set) * bit).sum()
    }

    fn requests(&self) -> impl Iterator<Item = Pending> {
        let acceptors = self.listener.iter().flat_map(|listener| &listener.acceptors).copied();
        acceptors.chain(self.connector).chain(self.receiver.map(|(receiver, _)| receiver))
    }

    fn fail_requests(&mut self, io: &mut Io, reason: Atom) {
        self.requests().for_each(|request| request.fail(io, reason));
        (self.listener, self.connector, self.receiver) = (None, None, None);
    }

    /// Closes the socket. The port stays.
    fn disconnect(&mut self, io: &mut Io) {
        self.input = Input::default();
        self.discard_output(io);
        self.endpoint.close(io);
    }

    /// Tells the owner of an active socket that the connection is gone.
    fn report_close(&mut self, io: &mut Io, error: Option<Atom>, exit_reason: Atom) {
        if let Some(error) = error {
            io.tell(io.owner(), (atom!("tcp_error"), io.id(), error));
        }
        if !std::mem::replace(&mut self.has_reported_close, true) {
            io.tell(io.owner(), (atom!("tcp_closed"), io.id()));
        }
        if self.endpoint.options.exit_on_close {
            self.discard_output(io);
            io.exit_unlinked(exit_reason);
        }
    }

    fn connect(&mut self, io: &mut Io, mut request: Reader, reply: &mut Vec<u8>) -> Outcome {
        let socket = self.endpoint.socket()?;
        if self.endpoint.is_connected {
            Err(Errno::ISCONN)?
        } else if self.connector.is_some() {
            Err(Errno::INVAL)?
        }
        let timeout = request.i32()?;
        match socket.connect(&address::read(&mut request, self.endpoint.family)?) {
            Ok(()) => {
                self.endpoint.is_connected = true;
                self.receive(io);
            }
            Err(Errno::INPROGRESS) => {
                // Within one machine, the handshake is usually over by now.
                let is_done = socket.peer_address().is_ok();
                let connector = self.endpoint.begin(io, reply);
                if is_done {
                    self.finish_connecting(io, connector);
                    self.receive(io);
                } else {
                    let deadline = deadline_after(timeout).inspect(|&at| io.wake_at(at));
                    self.connector = Some(connector.until(deadline));
                    self.endpoint.watch(io);
                }
            }
            Err(error) => Err(error)?,
        }
        Ok(())
    }

    fn finish_connecting(&mut self, io: &mut Io, connector: Pending) {
        match self.endpoint.socket.as_ref().map_or(Err(Errno::BADF), Socket::take_error) {
            Ok(()) => {
                self.endpoint.is_connected = true;
                connector.finish(io, |_| atom!("ok").term());
            }
            Err(error) => connector.fail(io, errno_atom(error)),
        }
    }

    fn start_accepting(&mut self, io: &mut Io, timeout: i32, reply: &mut Vec<u8>) -> Outcome {
        let acceptors = &mut self.listener.as_mut().ok_or(Errno::INVAL)?.acceptors;
        if acceptors.len() == acceptors.capacity() {
            acceptors.retain(|acceptor| beamc_vm::is_alive(acceptor.caller));
        }
        let deadline = deadline_after(timeout).inspect(|&at| io.wake_at(at));
        self.endpoint.may_be_readable |= acceptors.is_empty();
        acceptors.push_back(self.endpoint.begin(io, reply).until(deadline));
        self.accept(io);
        Ok(())
    }

    fn accept(&mut self, io: &mut Io) {
        let Some(listener) = &mut self.listener else { return };
        let endpoint = &mut self.endpoint;
        while let (Some(&acceptor), Some(socket)) = (listener.acceptors.front(), &endpoint.socket) {
            if !endpoint.may_be_readable {
                return endpoint.watch(io);
            }
            match beamc_vm::is_alive(acceptor.caller).then(|| socket.accept()) {
                None => {}
                Some(Err(Errno::AGAIN)) => {
                    endpoint.may_be_readable = false;
                    continue;
                }
                Some(Err(error)) => acceptor.fail(io, errno_atom(error)),
                Some(Ok(socket)) => {
                    let mut accepted = Endpoint::new(Kind::Stream, endpoint.options.inherited());
                    (accepted.socket, accepted.family) = (Some(socket), endpoint.family);
                    accepted.is_connected = true;
                    accepted.kernel_options = endpoint.kernel_options.inherited();
                    if listener.option_changes != endpoint.kernel_options.changes
                        || endpoint.family == Family::Local
                    {
                        accepted.kernel_options.forget();
                    }
                    match io.open_sibling(acceptor.caller, Box::new(Tcp::with(accepted))) {
                        Ok(port) => acceptor.finish(io, |heap| heap.make((atom!("ok"), port))),
                        Err(reason) => acceptor.fail(io, reason),
                    }
                }
            }
            listener.acceptors.pop_front();
        }
    }
}
