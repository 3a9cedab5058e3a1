//! C zlib behind safe types.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_uint, c_void};
use std::ptr;

use libz_sys as z;

/// One of zlib's `Z_` results.
pub type Status = c_int;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Deflate,
    Inflate,
}

pub struct DeflateOptions {
    pub level: i32,
    pub method: i32,
    pub window_bits: i32,
    pub memory_level: i32,
    pub strategy: i32,
}

/// zlib refuses a call that does not suit the direction with `Z_STREAM_ERROR`.
pub struct Stream {
    /// Boxed because zlib's state points back at it.
    raw: Box<z::z_stream>,
    direction: Direction,
}

// SAFETY: a zlib stream is tied to no thread.
unsafe impl Send for Stream {}

// The library has this, but its bindings do not.
unsafe extern "C" {
    fn inflateGetDictionary(
        stream: *mut z::z_stream,
        dictionary: *mut u8,
        length: *mut c_uint,
    ) -> c_int;
}

const STREAM_SIZE: c_int = size_of::<z::z_stream>() as c_int;
const WINDOW_SIZE: usize = 1 << 15;

impl Stream {
    pub fn deflating(options: &DeflateOptions) -> Result<Stream, Status> {
        let DeflateOptions { level, method, window_bits, memory_level, strategy } = *options;
        // SAFETY: the stream is blank, and zlib checks the options.
        Stream::new(Direction::Deflate, |raw| unsafe {
            z::deflateInit2_(
                raw,
                level,
                method,
                window_bits,
                memory_level,
                strategy,
                z::zlibVersion(),
                STREAM_SIZE,
            )
        })
    }

    pub fn inflating(window_bits: i32) -> Result<Stream, Status> {
        // SAFETY: the stream is blank, and zlib checks the option.
        Stream::new(Direction::Inflate, |raw| unsafe {
            z::inflateInit2_(raw, window_bits, z::zlibVersion(), STREAM_SIZE)
        })
    }

    fn new(
        direction: Direction,
        init: impl FnOnce(&mut z::z_stream) -> Status,
    ) -> Result<Stream, Status> {
        let raw = Box::new(z::z_stream {
            next_in: ptr::null_mut(),
            avail_in: 0,
            total_in: 0,
            next_out: ptr::null_mut(),
            avail_out: 0,
            total_out: 0,
            msg: ptr::null_mut(),
            state: ptr::null_mut(),
            zalloc: allocate,
            zfree: release,
            opaque: ptr::null_mut(),
            data_type: 0,
            adler: 0,
            reserved: 0,
        });
        let mut stream = Stream { raw, direction };
        match init(&mut stream.raw) {
            z::Z_OK => Ok(stream),
            status => Err(status),
        }
    }

    pub fn direction(&self) -> Direction {
        self.direction
    }

    /// The running checksum, or that of the dictionary that is wanted.
    pub fn adler(&self) -> u32 {
        self.raw.adler as u32
    }

    /// Appends to `output` until it holds `limit` bytes, and says how much of `input` was used.
    pub fn run(
        &mut self,
        input: &[u8],
        output: &mut Vec<u8>,
        limit: usize,
        flush: i32,
    ) -> (Status, usize) {
        let room = clamp(limit.saturating_sub(output.len()));
        let offered = clamp(input.len());
        output.reserve_exact(room as usize);
        let raw = &mut *self.raw;
        (raw.next_in, raw.avail_in) = (input.as_ptr().cast_mut(), offered);
        (raw.next_out, raw.avail_out) = (output.spare_capacity_mut().as_mut_ptr().cast(), room);
        // SAFETY: zlib stays within the two buffers, and has written all that it counts as output.
        let status = unsafe {
            let status = match self.direction {
                Direction::Deflate => z::deflate(raw, flush),
                Direction::Inflate => z::inflate(raw, flush),
            };
            output.set_len(output.len() + (room - raw.avail_out) as usize);
            status
        };
        let used = (offered - raw.avail_in) as usize;
        (raw.avail_in, raw.avail_out) = (0, 0);
        (status, used)
    }

    pub fn set_dictionary(&mut self, dictionary: &[u8]) -> Status {
        let (bytes, length) = (dictionary.as_ptr(), clamp(dictionary.len()));
        // SAFETY: the stream is initialised, and zlib copies the dictionary.
        unsafe {
            match self.direction {
                Direction::Deflate => z::deflateSetDictionary(&mut *self.raw, bytes, length),
                Direction::Inflate => z::inflateSetDictionary(&mut *self.raw, bytes, length),
            }
        }
    }

    pub fn inflate_dictionary(&mut self) -> Result<Vec<u8>, Status> {
        let mut window = vec![0; WINDOW_SIZE];
        let mut length = 0;
        // SAFETY: no window is larger than the buffer.
        match unsafe { inflateGetDictionary(&mut *self.raw, window.as_mut_ptr(), &mut length) } {
            z::Z_OK => window.truncate(length as usize),
            status => return Err(status),
        }
        Ok(window)
    }

    /// The stream must have been flushed, for there is nowhere to put output.
    pub fn set_deflate_parameters(&mut self, level: i32, strategy: i32) -> Status {
        let mut unwanted = 0u8;
        (self.raw.next_out, self.raw.avail_out) = (&raw mut unwanted, 1);
        // SAFETY: there is no input, and room for the one byte of output that is promised.
        let status = unsafe { z::deflateParams(&mut *self.raw, level, strategy) };
        if std::mem::take(&mut self.raw.avail_out) == 0 { z::Z_STREAM_ERROR } else { status }
    }

    pub fn reset(&mut self) -> Status {
        // SAFETY: the stream is initialised.
        unsafe {
            match self.direction {
                Direction::Deflate => z::deflateReset(&mut *self.raw),
                Direction::Inflate => z::inflateReset(&mut *self.raw),
            }
        }
    }

    /// Frees zlib's state, after which it refuses every call.
    pub fn end(&mut self) -> Status {
        // SAFETY: zlib clears its state pointer here, and checks it at the start of each call.
        unsafe {
            match self.direction {
                Direction::Deflate => z::deflateEnd(&mut *self.raw),
                Direction::Inflate => z::inflateEnd(&mut *self.raw),
            }
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.end();
    }
}

pub fn adler32(start: u32, bytes: &[u8]) -> u32 {
    bytes.chunks(1 << 30).fold(start, |sum, chunk| {
        // SAFETY: the length is the chunk's.
        unsafe { z::adler32(sum.into(), chunk.as_ptr(), clamp(chunk.len())) as u32 }
    })
}

pub fn adler32_combine(first: u32, second: u32, second_length: u32) -> u32 {
    // SAFETY: arithmetic only.
    unsafe { z::adler32_combine(first.into(), second.into(), second_length.into()) as u32 }
}

pub fn crc32_combine(first: u32, second: u32, second_length: u32) -> u32 {
    // SAFETY: arithmetic only.
    unsafe { z::crc32_combine(first.into(), second.into(), second_length.into()) as u32 }
}

fn clamp(length: usize) -> c_uint {
    c_uint::try_from(length).unwrap_or(c_uint::MAX)
}

unsafe extern "C" fn allocate(_: *mut c_void, items: c_uint, size: c_uint) -> *mut c_void {
    // SAFETY: any size may be asked for.
    unsafe { libc::malloc(items as usize * size as usize) }
}

unsafe extern "C" fn release(_: *mut c_void, address: *mut c_void) {
    // SAFETY: zlib frees only what `allocate` gave it.
    unsafe { libc::free(address) }
}
