//! Ports to other programs and to open descriptors.

mod program;

use std::os::fd::{AsFd, OwnedFd};
use std::time::Instant;

use beamc_sys::descriptor::{self, Foreign};
use beamc_sys::errno::{Errno, Result};
use beamc_sys::poll::{Interest, Readiness};
use beamc_term::{Atom, atom};

pub use program::Program;
pub(crate) use program::reap_children;

use crate::driver::{Channel, Driver, Io};
use crate::input::{Form, Input};
use crate::queue::ByteQueue;

/// The options of `open_port/2` that say how data travels.
#[derive(Clone, Copy)]
pub struct Settings {
    pub binary: bool,
    pub framing: Framing,
    pub reads: bool,
    pub writes: bool,
    /// The end of input is reported in a message, and the port stays open.
    pub eof: bool,
    pub exit_status: bool,
    /// The port is busy from when it holds the second number of bytes until it is below the first.
    pub busy_limits: (usize, usize),
}

#[derive(Clone, Copy)]
pub enum Framing {
    Stream,
    /// Each packet follows its length, which has this many bytes.
    Packet(usize),
    /// Lines are delivered in pieces of at most this many bytes.
    Line(usize),
}

pub(crate) struct Pipe {
    settings: Settings,
    /// Until the port has started it.
    program: Option<Box<Program>>,
    source: Option<OwnedFd>,
    sink: Option<OwnedFd>,
    /// The descriptors were not opened by us, so they may be in blocking mode.
    is_foreign: bool,
    input: Input,
    output: ByteQueue,
    has_input_ended: bool,
    exit_status: Option<i32>,
}

const READ_SIZE: usize = 64 << 10;

impl Pipe {
    fn new(settings: Settings) -> Pipe {
        Pipe {
            settings,
            program: None,
            source: None,
            sink: None,
            is_foreign: false,
            input: Input::default(),
            output: ByteQueue::default(),
            has_input_ended: false,
            exit_status: None,
        }
    }

    pub fn to_program(program: Program, settings: Settings) -> Pipe {
        Pipe { program: Some(Box::new(program)), ..Pipe::new(settings) }
    }

    /// The port works on duplicates, so that several can watch one descriptor.
    pub fn to_descriptors(source: Foreign, sink: Foreign, settings: Settings) -> Result<Pipe> {
        Ok(Pipe {
            source: settings.reads.then(|| source.duplicate()).transpose()?,
            sink: settings.writes.then(|| sink.duplicate()).transpose()?,
            is_foreign: true,
            ..Pipe::new(settings)
        })
    }

    fn await_input(&self, io: &mut Io) {
        if let Some(source) = &self.source
            && io.watch(source.as_fd(), Channel::Main, Interest::ReadableOnce).is_err()
        {
            // A regular file cannot be watched, and is always ready.
            io.wake_at(Instant::now());
        }
    }

    fn read(&mut self, io: &mut Io) {
        let Some(source) = self.source.as_ref().map(AsFd::as_fd).filter(|_| !io.is_exiting())
        else {
            return;
        };
        if self.is_foreign && !descriptor::is_readable(source) {
            return self.await_input(io);
        }
        match self.input.fill(|bytes| descriptor::read_more(source, bytes, READ_SIZE)) {
            Ok(1..) | Err(Errno::AGAIN | Errno::INTR) => {
                while self.deliver(io).is_some() {}
                self.await_input(io);
            }
            Ok(0) => {
                io.forget(source);
                (self.source, self.has_input_ended) = (None, true);
                self.finish(io);
            }
            Err(error) => io.fail(error),
        }
    }

    /// Delivers one message, if the input holds a whole one.
    fn deliver(&mut self, io: &mut Io) -> Option<()> {
        let bytes = Some(self.input.bytes()).filter(|bytes| !bytes.is_empty())?;
        match self.settings.framing {
            Framing::Stream => self.send(io, None, bytes.len(), 0..bytes.len()),
            Framing::Packet(size) => {
                let header = bytes.get(..size)?.iter();
                let end = size + header.fold(0, |length, &byte| length << 8 | usize::from(byte));
                bytes.get(end - 1)?;
                self.send(io, None, end, size..end);
            }
            Framing::Line(limit) => {
                match memchr::memchr(b'\n', &bytes[..bytes.len().min(limit + 2)])
                    .map(|at| (at + 1, at - usize::from(bytes[..at].ends_with(b"\r"))))
                {
                    Some((count, end)) if end <= limit => {
                        self.send(io, Some(atom!("eol")), count, 0..end)
                    }
                    // A full line is held back until it is known that no line break follows.
                    _ if matches!(bytes.get(limit..)?, b"" | b"\r") => return None,
                    _ => self.send(io, Some(atom!("noeol")), limit, 0..limit),
                }
            }
        }
        Some(())
    }

    fn send(
        &mut self,
        io: &mut Io,
        flag: Option<Atom>,
        count: usize,
        body: std::ops::Range<usize>,
    ) {
        let form = Form { binary: self.settings.binary, header: 0 };
        io.count_input(body.len());
        io.send_tagged(atom!("data"), |heap| {
            let data = self.input.take(heap, count, body, form);
            flag.map_or(data, |flag| heap.make((flag, data)))
        });
    }

    /// Ends the input, once the exit status is in too if it was asked for.
    fn finish(&mut self, io: &mut Io) {
        let is_input_open = self.settings.reads && !self.has_input_ended;
        if is_input_open || self.settings.exit_status && self.exit_status.is_none() {
            return;
        }
        if let Some(status) = self.exit_status.filter(|_| self.settings.exit_status) {
            io.send_tagged(atom!("exit_status"), |heap| heap.make(status));
        }
        while let (Framing::Line(limit), rest @ 1..) =
            (self.settings.framing, self.input.bytes().len())
        {
            self.send(io, Some(atom!("noeol")), rest.min(limit), 0..rest.min(limit));
        }
        if self.settings.eof {
            io.tell(io.owner(), (io.id(), atom!("eof")));
        } else {
            io.exit(atom!("normal"));
            if !self.is_foreign {
                self.output = ByteQueue::default();
            }
        }
    }

    fn write(&mut self, io: &mut Io) {
        let Some(sink) = self.sink.as_ref().map(AsFd::as_fd) else { return };
        let write =
            if self.is_foreign { descriptor::write_without_waiting } else { descriptor::write };
        let mut result = self.output.drain(|parts| write(sink, parts));
        if result.is_ok() && !self.output.is_empty() {
            result = io.watch(sink, Channel::Output, Interest::WritableOnce);
        }
        if let Err(error) = result {
            self.output = ByteQueue::default();
            io.fail(error);
        }
        if self.output.len() < self.settings.busy_limits.0 {
            io.set_busy(false);
        }
    }
}

impl Driver for Pipe {
    fn start(&mut self, io: &mut Io) -> Result<()> {
        if let Some(program) = self.program.take() {
            (self.source, self.sink) = program.start(io, self.settings)?;
        }
        self.await_input(io);
        Ok(())
    }

    fn command(&mut self, io: &mut Io, mut data: ByteQueue) {
        if let Framing::Packet(size) = self.settings.framing {
            if data.len() as u64 >> (8 * size) != 0 {
                return io.fail(Errno::INVAL);
            }
            data.prefix_length(size);
        }
        if self.sink.is_none() {
            return io.fail(Errno::BADF);
        }
        let was_idle = self.output.is_empty();
        self.output.append(data);
        if was_idle {
            self.write(io);
        }
        if self.output.len() >= self.settings.busy_limits.1 {
            io.set_busy(true);
        }
    }

    fn ready(&mut self, io: &mut Io, channel: Channel, _: Readiness) {
        match channel {
            Channel::Main => self.read(io),
            Channel::Output => self.write(io),
        }
    }

    fn timeout(&mut self, io: &mut Io, _: Instant) {
        self.read(io);
    }

    fn child_exited(&mut self, io: &mut Io, status: i32) {
        self.exit_status = Some(status);
        self.finish(io);
    }

    fn queued(&self) -> usize {
        self.output.len()
    }

    fn close(&mut self, io: &mut Io) {
        if self.is_foreign {
            self.source
                .iter()
                .chain(&self.sink)
                .for_each(|descriptor| io.forget(descriptor.as_fd()));
        }
        (self.source, self.sink) = (None, None);
    }
}
