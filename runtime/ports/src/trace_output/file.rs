//! `trace_file_drv`: one file, or a ring of numbered ones.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::ffi::OsStringExt;
use std::time::{Duration, Instant};

use beamc_sys::errno::{self, Result};

use super::{FLUSH, MESSAGE, header, number, word};
use crate::driver::{Driver, Io};
use crate::queue::ByteQueue;

pub struct TraceFile {
    path: Vec<u8>,
    ring: Option<Ring>,
    file: Option<BufWriter<File>>,
}

/// The numbers go from 0 to `count`. One is always missing, which shows a reader where to start.
struct Ring {
    /// A file is full after so many bytes, or else after `period`.
    size: usize,
    period: Option<Duration>,
    count: u64,
    /// Where the number goes in the path.
    split: usize,
    number: u64,
    written: usize,
}

impl TraceFile {
    /// The command is `trace_file_drv [w SIZE COUNT MILLISECONDS SPLIT] n PATH`.
    pub fn parse(mut command: &[u8]) -> Option<TraceFile> {
        let rest = &mut command;
        word(rest);
        let mut ring = None;
        if rest.starts_with(b"w ") {
            word(rest);
            let (size, count, time, split) =
                (number(rest)?, number(rest)?, number(rest)?, number(rest)?);
            let period = (time > 0).then(|| Duration::from_millis(time));
            ring = Some(Ring { size, period, count, split, number: 0, written: 0 });
        }
        let path = (word(rest) == b"n").then(|| rest.to_vec())?;
        if let Some(ring) = &mut ring {
            // `dbg` counts characters.
            let starts = |text: &str| {
                text.char_indices().map(|(at, _)| at).chain([text.len()]).nth(ring.split)
            };
            ring.split = std::str::from_utf8(&path).map_or(Some(ring.split), starts)?;
            (ring.count > 0 && ring.split <= path.len()).then_some(())?;
        }
        Some(TraceFile { path, ring, file: None })
    }

    fn open(&mut self, io: &mut Io) -> io::Result<()> {
        self.flush()?;
        let mut path = self.path.clone();
        if let Some(ring) = &self.ring {
            let numbered = |number: u64| {
                let (start, end) = self.path.split_at(ring.split);
                [start, (number % (ring.count + 1)).to_string().as_bytes(), end].concat()
            };
            path = numbered(ring.number);
            if ring.number >= ring.count {
                // Someone may have taken it away already.
                let _ = fs::remove_file(OsString::from_vec(numbered(ring.number + 1)));
            }
            ring.period.into_iter().for_each(|period| io.wake_at(Instant::now() + period));
        }
        self.file = Some(BufWriter::new(File::create(OsString::from_vec(path))?));
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.as_mut().map_or(Ok(()), Write::flush)
    }

    fn turn_ring(&mut self, io: &mut Io) -> io::Result<()> {
        self.ring.iter_mut().for_each(|ring| (ring.number, ring.written) = (ring.number + 1, 0));
        self.open(io)
    }

    fn write(&mut self, io: &mut Io, data: &ByteQueue) -> io::Result<()> {
        let header = header(MESSAGE, data.len());
        if let Some(file) = &mut self.file {
            [&header[..]]
                .into_iter()
                .chain(data.parts())
                .try_for_each(|part| file.write_all(part))?;
        }
        let Some(ring) = self.ring.as_mut().filter(|ring| ring.period.is_none()) else {
            return Ok(());
        };
        ring.written += header.len() + data.len();
        if ring.written > ring.size { self.turn_ring(io) } else { Ok(()) }
    }
}

fn fail_on(result: io::Result<()>, io: &mut Io) {
    result.err().into_iter().for_each(|error| io.fail(errno::of(error)));
}

impl Driver for TraceFile {
    fn start(&mut self, io: &mut Io) -> Result<()> {
        self.open(io).map_err(errno::of)
    }

    fn command(&mut self, io: &mut Io, data: ByteQueue) {
        fail_on(self.write(io, &data), io);
    }

    fn control(&mut self, io: &mut Io, operation: u32, _: &[u8], reply: &mut Vec<u8>) -> bool {
        reply.push((operation != FLUSH).into());
        fail_on(self.flush(), io);
        true
    }

    fn timeout(&mut self, io: &mut Io, _: Instant) {
        fail_on(self.turn_ring(io), io);
    }

    fn close(&mut self, _: &mut Io) {
        // Dropping it writes what is left.
        self.file = None;
    }
}
