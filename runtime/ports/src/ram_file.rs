//! `ram_file_drv`: the files of `file:open(Data, [ram])`.

use beamc_sys::errno::{self, Errno, Result};
use beamc_term::atom;

use crate::driver::{Driver, Io};
use crate::input::Form;
use crate::queue::ByteQueue;
use crate::reader::Reader;

pub struct RamFile {
    binary: bool,
    bytes: Vec<u8>,
    position: usize,
    mode: u32,
}

enum Reply<'a> {
    Ok,
    Number(usize),
    Data(&'a [u8]),
}

const MAY_READ: u32 = 1;
const MAY_WRITE: u32 = 2;

mod request {
    pub const OPEN: u8 = 1;
    pub const READ: u8 = 2;
    pub const SEEK: u8 = 3;
    pub const WRITE: u8 = 4;
    pub const SYNC: u8 = 9;
    pub const TRUNCATE: u8 = 14;
    pub const READ_AT: u8 = 17;
    pub const WRITE_AT: u8 = 18;
    pub const SYNC_DATA: u8 = 19;
    pub const GET: u8 = 30;
    pub const SIZE: u8 = 37;
    pub const ADVISE: u8 = 38;
    pub const ALLOCATE: u8 = 39;
}

impl Driver for RamFile {
    fn command(&mut self, io: &mut Io, data: ByteQueue) {
        let binary = self.binary;
        let reply = self.serve(Reader(&data.to_vec()));
        let counted = |tag, count: usize| [&[tag][..], &(count as u32).to_be_bytes()].concat();
        let (head, data) = match reply {
            Ok(Reply::Ok) => (vec![0], None),
            Err(error) => ([&[1], errno::name(error).as_bytes()].concat(), None),
            Ok(Reply::Data(data)) => (counted(2, data.len()), Some(data)),
            Ok(Reply::Number(number)) => (counted(3, number), None),
        };
        io.send_tagged(atom!("data"), |heap| match data {
            Some(data) => heap.list_with_tail(head, Form { binary, header: 0 }.make(heap, data)),
            None => heap.list(head),
        });
    }
}

impl RamFile {
    pub fn new(binary: bool) -> RamFile {
        RamFile { binary, bytes: Vec::new(), position: 0, mode: 0 }
    }

    fn serve(&mut self, mut request: Reader) -> Result<Reply<'_>> {
        let offset = |number: i64| usize::try_from(number).map_err(|_| Errno::INVAL);
        match request.u8()? {
            request::OPEN => {
                (self.mode, self.position) = (request.u32()?, 0);
                self.bytes = request.0.to_vec();
                Ok(Reply::Number(0))
            }
            request::READ => {
                let range = self.readable(self.position, request.u32()?)?;
                self.position += range.len();
                Ok(Reply::Data(&self.bytes[range]))
            }
            request::READ_AT => {
                let range = self.readable(offset(request.i32()?.into())?, request.u32()?)?;
                Ok(Reply::Data(&self.bytes[range]))
            }
            request::WRITE => {
                self.write(self.position, request.0)?;
                self.position += request.0.len();
                Ok(Reply::Number(request.0.len()))
            }
            request::WRITE_AT => {
                self.write(offset(request.i32()?.into())?, request.0)?;
                Ok(Reply::Number(request.0.len()))
            }
            request::SEEK => {
                let distance = i64::from(request.i32()?);
                let origins = [0, self.position, self.bytes.len()];
                let origin = origins.get(request.u32()? as usize).ok_or(Errno::INVAL)?;
                self.position = offset(*origin as i64 + distance)?;
                Ok(Reply::Number(self.position))
            }
            request::TRUNCATE if self.mode & MAY_WRITE == 0 => Err(Errno::ACCESS),
            request::TRUNCATE => {
                self.write(self.position, &[])?;
                self.bytes.truncate(self.position);
                Ok(Reply::Ok)
            }
            request::GET => Ok(Reply::Data(&self.bytes)),
            request::SIZE => Ok(Reply::Number(self.bytes.len())),
            request::SYNC | request::SYNC_DATA | request::ADVISE | request::ALLOCATE => {
                Ok(Reply::Ok)
            }
            _ => Err(Errno::INVAL),
        }
    }

    fn readable(&self, at: usize, count: u32) -> Result<std::ops::Range<usize>> {
        let size = self.bytes.len();
        let range = at.min(size)..at.saturating_add(count as usize).min(size);
        if self.mode & MAY_READ == 0 { Err(Errno::BADF) } else { Ok(range) }
    }

    fn write(&mut self, at: usize, bytes: &[u8]) -> Result<()> {
        if self.mode & MAY_WRITE == 0 {
            return Err(Errno::BADF);
        }
        let end = at + bytes.len();
        self.bytes.try_reserve(end.saturating_sub(self.bytes.len())).map_err(|_| Errno::NOMEM)?;
        self.bytes.resize(self.bytes.len().max(end), 0);
        self.bytes[at..end].copy_from_slice(bytes);
        Ok(())
    }
}
