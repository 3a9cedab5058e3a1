//! `trace_ip_drv`: a TCP server for one client at a time, which drops what it cannot send.

use std::collections::VecDeque;
use std::io::{ErrorKind, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::fd::AsFd;

use beamc_sys::errno::{self, Result};
use beamc_sys::poll::{Interest, Readiness};

use super::{DROPPED, GET_PORT, MESSAGE, header, number, word};
use crate::driver::{Channel, Driver, Io};
use crate::queue::ByteQueue;

pub struct TraceSocket {
    port: u16,
    /// How many records may wait.
    capacity: usize,
    listener: Option<TcpListener>,
    client: Option<TcpStream>,
    records: VecDeque<Vec<u8>>,
    /// Bytes of the first record.
    sent: usize,
    /// Messages since the last record.
    dropped: usize,
}

impl TraceSocket {
    /// The command is `trace_ip_drv PORT CAPACITY FLAGS`. It always does as `dbg`'s flags ask.
    pub fn parse(mut command: &[u8]) -> Option<TraceSocket> {
        word(&mut command);
        let (port, capacity) = (number(&mut command)?, number::<usize>(&mut command)?.max(1));
        let records = VecDeque::new();
        Some(TraceSocket {
            port,
            capacity,
            listener: None,
            client: None,
            records,
            sent: 0,
            dropped: 0,
        })
    }

    fn note_dropped(&mut self) {
        if self.dropped > 0 {
            self.records.push_back(header(DROPPED, std::mem::take(&mut self.dropped)).into());
        }
    }

    fn accept(&mut self, io: &Io) {
        while let Some(Ok((client, _))) = self.listener.as_ref().map(TcpListener::accept) {
            let is_taken = self
                .client
                .as_ref()
                .is_some_and(|old| beamc_sys::descriptor::has_hung_up(old.as_fd()) == Ok(false));
            if !is_taken
                && client.set_nonblocking(true).is_ok()
                && io.watch(client.as_fd(), Channel::Output, Interest::Changes).is_ok()
            {
                (self.client, self.sent) = (Some(client), 0);
            }
        }
    }

    fn send(&mut self) {
        while let (Some(client), Some(record)) = (&mut self.client, self.records.front()) {
            match client.write(&record[self.sent..]) {
                Ok(count) if self.sent + count < record.len() => self.sent += count,
                Ok(_) => {
                    self.records.pop_front();
                    self.sent = 0;
                    if self.records.is_empty() {
                        self.note_dropped();
                    }
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                Err(_) => self.client = None,
            }
        }
    }
}

impl Driver for TraceSocket {
    fn start(&mut self, io: &mut Io) -> Result<()> {
        let listener = TcpListener::bind((Ipv4Addr::UNSPECIFIED, self.port)).map_err(errno::of)?;
        listener.set_nonblocking(true).map_err(errno::of)?;
        self.port = listener.local_addr().map_err(errno::of)?.port();
        io.watch(self.listener.insert(listener).as_fd(), Channel::Main, Interest::Changes)
    }

    fn command(&mut self, _: &mut Io, data: ByteQueue) {
        if self.records.len() >= self.capacity {
            self.dropped += 1;
            return;
        }
        self.note_dropped();
        self.records.push_back([&header(MESSAGE, data.len())[..], &data.to_vec()].concat());
        self.send();
    }

    fn control(&mut self, _: &mut Io, operation: u32, _: &[u8], reply: &mut Vec<u8>) -> bool {
        reply.push((operation != GET_PORT).into());
        reply.extend(self.port.to_be_bytes().into_iter().filter(|_| operation == GET_PORT));
        true
    }

    fn replies_in_binary(&self) -> bool {
        true
    }

    fn ready(&mut self, io: &mut Io, channel: Channel, _: Readiness) {
        if let Channel::Main = channel {
            self.accept(io);
        }
        self.send();
    }

    fn close(&mut self, _: &mut Io) {
        (self.listener, self.client) = (None, None);
    }
}
