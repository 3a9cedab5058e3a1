//! Stands in for the `inet_gethost` program, through which OTP looks up host names.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::sync::Arc;

use beamc_sys::errno::{Errno, Result};
use beamc_sys::net::names::{self, Host, LookupError, Query};
use beamc_term::{Port, atom};
use parking_lot::Mutex;

use crate::driver::{Driver, Io};
use crate::queue::ByteQueue;
use crate::reader::Reader;

pub const PROGRAM: &str = "inet_gethost";

/// What the hosts file cannot answer goes to threads, which last only while there is work.
pub struct Resolver {
    thread_limit: usize,
    work: Arc<Mutex<Work>>,
}

#[derive(Default)]
struct Work {
    queries: VecDeque<(u32, Query)>,
    threads: usize,
}

const BY_NAME: u8 = 1;
const BY_ADDRESS: u8 = 2;
const CANCEL: u8 = 3;
const IPV6: u8 = 2;

impl Driver for Resolver {
    fn command(&mut self, io: &mut Io, data: ByteQueue) {
        if let Err(error) = self.serve(io, Reader(&data.to_vec())) {
            io.fail(error);
        }
    }

    fn close(&mut self, _: &mut Io) {
        self.work.lock().queries.clear();
    }
}

impl Resolver {
    pub fn new(thread_limit: usize) -> Resolver {
        Resolver { thread_limit: thread_limit.max(1), work: Arc::default() }
    }

    fn serve(&self, io: &mut Io, mut request: Reader) -> Result<()> {
        let (serial, operation) = (request.u32()?, request.u8()?);
        let query = match operation {
            BY_NAME => {
                let ipv6 = request.u8()? == IPV6;
                Query::Name { name: request.0.strip_suffix(&[0]).ok_or(Errno::INVAL)?.into(), ipv6 }
            }
            BY_ADDRESS if request.u8()? == IPV6 => Query::Address(request.array::<16>()?.into()),
            BY_ADDRESS => Query::Address(request.array::<4>()?.into()),
            CANCEL => {
                self.work.lock().queries.retain(|(waiting, _)| *waiting != serial);
                return Ok(());
            }
            // The one other request sets the program's level of debug output.
            _ => return Ok(()),
        };
        if let Some(host) = names::look_up_locally(&query) {
            reply(io, serial, Ok(host));
            return Ok(());
        }
        let mut work = self.work.lock();
        work.queries.push_back((serial, query));
        if work.threads < self.thread_limit {
            let (port, shared) = (io.id(), self.work.clone());
            let thread = std::thread::Builder::new().name("resolver".into());
            thread.spawn(move || resolve_all(port, &shared)).map_err(beamc_sys::errno::of)?;
            work.threads += 1;
        }
        Ok(())
    }
}

fn resolve_all(port: Port, work: &Mutex<Work>) {
    let next = || {
        let mut work = work.lock();
        work.threads -= usize::from(work.queries.is_empty());
        work.queries.pop_front()
    };
    while let Some((serial, query)) = next() {
        let result = names::look_up(&query);
        crate::port::notify(port, |_, io| reply(io, serial, result));
    }
}

fn reply(io: &mut Io, serial: u32, result: std::result::Result<Host, LookupError>) {
    let mut bytes = serial.to_be_bytes().to_vec();
    match result {
        Ok(host) => {
            bytes.push(if host.addresses.iter().any(IpAddr::is_ipv6) { 16 } else { 4 });
            bytes.extend((host.addresses.len() as u32).to_be_bytes());
            host.addresses.iter().for_each(|address| crate::inet::put_ip(&mut bytes, *address));
            bytes.extend((host.names.len() as u32).to_be_bytes());
            bytes.extend(host.names.iter().flat_map(|name| name.iter().chain(&[0])));
        }
        Err(error) => bytes.extend_from_slice(match error {
            LookupError::NotFound => b"\0notfound\0",
            LookupError::TryAgain => b"\0try_again\0",
            LookupError::NoRecovery => b"\0no_recovery\0",
            LookupError::Internal => b"\0netdb_internal\0",
        }),
    }
    io.send_tagged(atom!("data"), |heap| heap.binary(&bytes));
}
