//! What TCP and UDP ports have in common.

use std::os::fd::{AsFd, AsRawFd};
use std::time::{Duration, Instant};

use beamc_sys::descriptor::Foreign;
use beamc_sys::errno::{Errno, Result};
use beamc_sys::net::{self, Address, Family, Kind, Socket, names};
use beamc_sys::poll::Interest;
use beamc_term::external::{Decoder, NoFuns};
use beamc_term::{Atom, Heap, Pid, Reference, Term, atom};
use smallvec::SmallVec;

use super::kernel_options::KernelOptions;
use super::options::{Effect, Options};
use super::protocol::{Outcome, Refusal, option, request};
use super::statistics::Statistics;
use super::{address, interfaces};
use crate::driver::{Channel, Io};
use crate::queue::ByteQueue;
use crate::reader::Reader;

pub struct Endpoint {
    pub socket: Option<Socket>,
    pub kind: Kind,
    pub family: Family,
    pub options: Options,
    pub kernel_options: KernelOptions,
    pub statistics: Statistics,
    pub is_connected: bool,
    /// False from when a read has found no more until the poller reports a change.
    pub may_be_readable: bool,
    is_watched: bool,
    /// The descriptor that the program gave us, of which `socket` is a duplicate.
    original: Option<Foreign>,
    /// What to report in place of the local and the remote address.
    claimed_addresses: Option<Box<[Option<Address>; 2]>>,
    last_request: u16,
}

/// A request whose result comes in a message.
#[derive(Clone, Copy)]
pub struct Pending {
    pub caller: Pid,
    id: u16,
    pub deadline: Option<Instant>,
}

impl Pending {
    pub fn until(self, deadline: Option<Instant>) -> Pending {
        Pending { deadline, ..self }
    }

    pub fn is_due(&self, now: Instant) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= now)
    }

    pub fn finish(self, io: &mut Io, result: impl for<'h> FnOnce(&'h Heap) -> Term<'h>) {
        let port = io.id();
        io.send(self.caller, |heap| heap.make((atom!("inet_async"), port, self.id, result(heap))));
    }

    pub fn fail(self, io: &mut Io, reason: Atom) {
        self.finish(io, |heap| heap.make((atom!("error"), reason)));
    }
}

/// A process that has sent data, and waits to hear how that went.
pub struct Sender {
    caller: Pid,
    tag: Option<Reference>,
}

impl Sender {
    /// Takes the reference for the reply from the front of a command, where it is in the external format.
    pub fn of_command(io: &Io, data: &mut ByteQueue) -> Result<Sender> {
        let mut size = [0; 2];
        data.take_into(&mut size)?;
        let mut tag = SmallVec::<[u8; 64]>::from_elem(0, u16::from_be_bytes(size).into());
        data.take_into(&mut tag)?;
        let decode = |heap: &Heap| Decoder::new(heap, &NoFuns).decode(&tag)?.0.as_reference();
        let tag =
            (!tag.is_empty()).then(|| io.with_heap(decode).ok_or(Errno::INVAL)).transpose()?;
        Ok(Sender { caller: io.caller(), tag })
    }

    pub fn reply(self, io: &mut Io, result: std::result::Result<(), Atom>) {
        let port = io.id();
        io.send(self.caller, |heap| {
            let status = match result {
                Ok(()) => atom!("ok").term(),
                Err(reason) => heap.make((atom!("error"), reason)),
            };
            match self.tag {
                Some(tag) => heap.make((atom!("inet_reply"), port, status, tag)),
                None => heap.make((atom!("inet_reply"), port, status)),
            }
        });
    }
}

/// Takes milliseconds, with -1 for no limit.
pub fn deadline_after(timeout: i32) -> Option<Instant> {
    (timeout != -1).then(|| Instant::now() + Duration::from_millis((timeout as u32).into()))
}

impl Endpoint {
    pub fn new(kind: Kind, options: Options) -> Endpoint {
        Endpoint {
            socket: None,
            kind,
            family: Family::Inet,
            options,
            kernel_options: KernelOptions::default(),
            statistics: Statistics::default(),
            is_connected: false,
            may_be_readable: true,
            is_watched: false,
            original: None,
            claimed_addresses: None,
            last_request: u16::MAX,
        }
    }

    pub fn socket(&self) -> Outcome<&Socket> {
        self.socket.as_ref().ok_or(Refusal::NOT_OPEN)
    }

    pub fn close(&mut self, io: &mut Io) {
        if let (Some(socket), Some(_)) = (self.socket.take(), self.original.take()) {
            io.forget(socket.as_fd());
        }
        (self.is_connected, self.is_watched) = (false, false);
    }

    /// From now on the driver hears of every change of the socket.
    #[inline]
    pub fn watch(&mut self, io: &mut Io) {
        if let Some(socket) = self.socket.as_ref().filter(|_| !self.is_watched) {
            self.is_watched = true;
            if let Err(error) = io.watch(socket.as_fd(), Channel::Main, Interest::Changes) {
                io.fail(error);
            }
        }
    }

    /// Starts a request of the caller's, and appends its number to the reply.
    pub fn begin(&mut self, io: &Io, reply: &mut Vec<u8>) -> Pending {
        self.last_request = self.last_request.wrapping_add(1);
        reply.extend(self.last_request.to_be_bytes());
        Pending { caller: io.caller(), id: self.last_request, deadline: None }
    }

    /// Counts a message that was delivered in active mode.
    pub fn count_message(&mut self, io: &mut Io) {
        if self.options.count_message() {
            self.report_passive(io);
        }
    }

    fn report_passive(&self, io: &mut Io) {
        let tag =
            if self.kind == Kind::Stream { atom!("tcp_passive") } else { atom!("udp_passive") };
        io.tell(io.owner(), (tag, io.id()));
    }

    /// Returns whether `active` was among them.
    pub fn set_options(&mut self, io: &mut Io, mut request: Reader) -> Result<bool> {
        let mut has_active = false;
        while !request.is_empty() {
            let option = request.u8()?;
            has_active |= option == option::ACTIVE;
            if option == option::RECEIVE_BUFFER {
                self.options.follow_receive_buffer(Reader(request.0).i32()?, self.kind);
            }
            match self.options.set(option, &mut request)? {
                Effect::Set => {}
                Effect::MadePassive => self.report_passive(io),
                Effect::NotOurs => {
                    self.kernel_options.set(
                        self.socket.as_ref(),
                        self.family,
                        option,
                        &mut request,
                    )?;
                }
            }
        }
        Ok(has_active)
    }

    fn get_options(&mut self, mut request: Reader, reply: &mut Vec<u8>) -> Result<()> {
        while !request.is_empty() {
            let option = request.u8()?;
            if !self.options.get(option, self.kind, reply) {
                self.kernel_options.get(
                    self.socket.as_ref(),
                    self.family,
                    option,
                    &mut request,
                    reply,
                )?;
            }
        }
        Ok(())
    }

    fn type_number(&self) -> u8 {
        if self.kind == Kind::Stream { 1 } else { 2 }
    }

    fn open(&mut self, operation: u32, mut request: Reader) -> Outcome {
        if self.socket.is_some() {
            return Err(Refusal("exbadseq"));
        }
        self.family = address::family_from_number(request.u8()?)?;
        if request.u8()? != self.type_number() {
            return Err(Errno::INVAL.into());
        }
        if operation == request::OPEN_DESCRIPTOR {
            let original = Foreign::new(request.i32()?).ok_or(Errno::BADF)?;
            let socket = self.socket.insert(Socket::duplicate(original)?);
            (self.is_connected, self.original) = (socket.peer_address().is_ok(), Some(original));
            return Ok(());
        }
        // OTP 27 names no protocol.
        let protocol = match (request.u8().unwrap_or(0), self.kind) {
            _ if self.family == Family::Local => 0,
            (0, _) => 0,
            (1, Kind::Stream) => net::IPPROTO_TCP,
            (2, Kind::Datagram) => net::IPPROTO_UDP,
            (4, Kind::Stream) => net::IPPROTO_MPTCP,
            _ => return Err(Errno::PROTONOSUPPORT.into()),
        };
        self.socket = Some(match &self.options.namespace {
            Some(path) => {
                net::in_namespace(path, || Socket::open(self.family, self.kind, protocol))
            }
            None => Socket::open(self.family, self.kind, protocol),
        }?);
        Ok(())
    }

    /// Runs `query` in the network namespace of the socket.
    fn in_namespace(&self, query: impl FnOnce() -> Result<()> + Send) -> Result<()> {
        match &self.options.namespace {
            Some(path) => net::in_namespace(path, query),
            None => query(),
        }
    }

    fn address(&self, is_remote: bool) -> Result<Address> {
        let socket = self.socket.as_ref().ok_or(Errno::BADF);
        match self
            .claimed_addresses
            .as_ref()
            .and_then(|claimed| claimed[usize::from(is_remote)].clone())
        {
            _ if is_remote && !self.is_connected => Err(Errno::NOTCONN),
            Some(address) => Ok(address),
            None if is_remote => socket?.peer_address(),
            None => socket?.local_address(),
        }
    }

    /// Serves the requests that mean the same on both kinds of socket.
    pub fn control(&mut self, operation: u32, mut request: Reader, reply: &mut Vec<u8>) -> Outcome {
        match operation {
            request::OPEN | request::OPEN_DESCRIPTOR => self.open(operation, request)?,
            request::GET_OPTIONS => self.get_options(request, reply)?,
            request::BIND => {
                let socket = self.socket()?;
                socket.bind(&address::read(&mut request, self.family)?)?;
                reply.extend(match socket.local_address()? {
                    Address::Ip(address) => address.port().to_be_bytes(),
                    Address::Local(_) => [0, 0],
                });
            }
            request::NAME | request::NAMES => address::put(reply, &self.address(false)?),
            request::PEER | request::PEERS => address::put(reply, &self.address(true)?),
            request::SET_NAME | request::SET_PEER => {
                let address =
                    (!request.is_empty()).then(|| address::read(&mut request, self.family));
                let side = usize::from(operation == request::SET_PEER);
                self.claimed_addresses.get_or_insert_default()[side] = address.transpose()?;
            }
            request::DESCRIPTOR => {
                let socket = self.socket.as_ref().ok_or(Errno::INVAL)?.as_fd();
                // The program may now change options behind our back.
                self.kernel_options.forget();
                reply.extend(
                    self.original.as_ref().map_or(socket, AsFd::as_fd).as_raw_fd().to_be_bytes(),
                );
            }
            request::TYPE => {
                reply.extend([
                    0,
                    0,
                    0,
                    address::family_number(self.family),
                    0,
                    0,
                    0,
                    self.type_number(),
                ]);
            }
            request::HOST_NAME => reply.extend(names::host_name()),
            request::SERVICE_BY_NAME => {
                let name = request.short_string()?;
                let service =
                    names::find_service(request.short_string()?, |names, _| names.contains(&name));
                reply.extend(service.ok_or(Errno::INVAL)?.1.to_be_bytes());
            }
            request::SERVICE_BY_PORT => {
                let wanted = request.u16()?;
                let service =
                    names::find_service(request.short_string()?, |_, port| port == wanted);
                reply.extend(service.ok_or(Errno::INVAL)?.0);
            }
            request::INTERFACE_NAMES => self.in_namespace(|| interfaces::names(reply))?,
            request::INTERFACE_ADDRESSES => self.in_namespace(|| interfaces::addresses(reply))?,
            request::GET_INTERFACE => interfaces::get(self.socket()?, request, reply)?,
            request::SET_INTERFACE => interfaces::set(self.socket()?, request)?,
            _ => return Err(Refusal::NOT_OPEN),
        }
        Ok(())
    }
}
