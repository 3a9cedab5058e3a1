//! The options that the driver itself acts on.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use beamc_packet::{Framing, PacketType};
use beamc_sys::errno::{Errno, Result};
use beamc_sys::net::Kind;

use super::protocol::option::*;
use crate::input::Form;
use crate::reader::Reader;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Active {
    No,
    Always,
    Once,
    /// More than 0.
    Count(i16),
}

#[derive(Clone)]
pub struct Options {
    pub active: Active,
    pub form: Form,
    /// Its `line_length` is the option `buffer`.
    pub framing: Framing,
    is_buffer_chosen: bool,
    /// Otherwise data comes as from other ports, in `{Port, {data, Data}}`.
    pub delivers_terms: bool,
    pub exit_on_close: bool,
    pub show_reset: bool,
    pub read_ahead: bool,
    pub watermarks: Watermarks,
    /// In milliseconds, or -1.
    pub send_timeout: i32,
    pub send_timeout_close: bool,
    pub read_packets: i32,
    pub namespace: Option<PathBuf>,
    // These tune queues that ERTS has and this driver has not. They are only reported back.
    queue_watermarks: Watermarks,
    delay_send: bool,
    non_blocking_send: bool,
    debug: bool,
}

#[derive(Clone, Copy)]
pub struct Watermarks {
    pub low: usize,
    pub high: usize,
}

impl Watermarks {
    fn set_high(&mut self, high: usize) {
        *self = Watermarks { low: self.low.min(high), high };
    }

    fn set_low(&mut self, low: usize) {
        *self = Watermarks { low, high: self.high.max(low) };
    }
}

/// What setting an option came to.
#[derive(PartialEq, Eq)]
pub enum Effect {
    Set,
    /// `{active, N}` used up the count, which the owner has to be told.
    MadePassive,
    /// It is one of the kernel's. Nothing has been read from the request.
    NotOurs,
}

impl Options {
    pub fn new() -> Options {
        let watermarks = Watermarks { low: 4096, high: 8192 };
        Options {
            active: Active::No,
            form: Form { binary: false, header: 0 },
            framing: Framing {
                line_length: beamc_vm::settings::release().socket_buffer_bytes(),
                ..Framing::new(PacketType::Raw)
            },
            is_buffer_chosen: false,
            delivers_terms: true,
            exit_on_close: true,
            show_reset: false,
            read_ahead: true,
            watermarks,
            send_timeout: -1,
            send_timeout_close: false,
            read_packets: 5,
            namespace: None,
            queue_watermarks: watermarks,
            delay_send: false,
            non_blocking_send: false,
            debug: false,
        }
    }

    /// The options with which a connection starts, when these are the listener's.
    pub fn inherited(&self) -> Options {
        let framing = Framing { line_delimiter: b'\n', ..self.framing };
        Options { active: Active::No, framing, namespace: None, delay_send: false, ..self.clone() }
    }

    /// The most that one read asks for.
    pub fn buffer(&self) -> usize {
        self.framing.line_length as usize
    }

    /// Unless `buffer` has been set, it grows with the kernel's.
    pub fn follow_receive_buffer(&mut self, size: i32, kind: Kind) {
        if !self.is_buffer_chosen {
            let limit = if kind == Kind::Datagram { u16::MAX.into() } else { i32::MAX };
            self.framing.line_length = self.framing.line_length.max(size.clamp(0, limit) as u32);
        }
    }

    /// Counts one delivered message. True if the owner has to be told that the count is used up.
    pub fn count_message(&mut self) -> bool {
        let was = self.active;
        self.active = match was {
            Active::Once | Active::Count(1) => Active::No,
            Active::Count(count) => Active::Count(count - 1),
            Active::No | Active::Always => was,
        };
        was == Active::Count(1)
    }

    pub fn set(&mut self, option: u8, request: &mut Reader) -> Result<Effect> {
        let mut rest = Reader(request.0);
        let value = rest.i32()?;
        let (flag, size) = (value != 0, value.max(0) as usize);
        match option {
            ACTIVE if value == 3 => {
                let count = if let Active::Count(count) = self.active { count } else { 0 };
                let count = count.checked_add(rest.u16()? as i16).ok_or(Errno::INVAL)?;
                self.active = if count > 0 { Active::Count(count) } else { Active::No };
                *request = rest;
                return Ok(if count > 0 { Effect::Set } else { Effect::MadePassive });
            }
            ACTIVE => {
                let modes = [Active::No, Active::Always, Active::Once];
                self.active = *modes.get(size).ok_or(Errno::INVAL)?;
            }
            MODE => self.form.binary = flag,
            HEADER => self.form.header = size,
            BUFFER => {
                (self.framing.line_length, self.is_buffer_chosen) = (value.max(1) as u32, true)
            }
            PACKET => {
                self.framing.kind = PacketType::from_number(value as u32).ok_or(Errno::INVAL)?
            }
            PACKET_SIZE => self.framing.packet_size = value as u32,
            LINE_DELIMITER => self.framing.line_delimiter = value as u8,
            DELIVER => self.delivers_terms = flag,
            EXIT_ON_CLOSE => self.exit_on_close = flag,
            SHOW_RESET => self.show_reset = flag,
            READ_AHEAD => self.read_ahead = flag,
            HIGH_WATERMARK => self.watermarks.set_high(size),
            LOW_WATERMARK => self.watermarks.set_low(size),
            SEND_TIMEOUT => self.send_timeout = value,
            SEND_TIMEOUT_CLOSE => self.send_timeout_close = flag,
            READ_PACKETS | HIGH_QUEUE_WATERMARK | LOW_QUEUE_WATERMARK if value <= 0 => {
                return Err(Errno::INVAL);
            }
            READ_PACKETS => self.read_packets = value,
            HIGH_QUEUE_WATERMARK => self.queue_watermarks.set_high(size),
            LOW_QUEUE_WATERMARK => self.queue_watermarks.set_low(size),
            NAMESPACE => self.namespace = Some(OsStr::from_bytes(rest.bytes(size)?).into()),
            DELAY_SEND => self.delay_send = flag,
            NON_BLOCKING_SEND => self.non_blocking_send = flag,
            DEBUG => self.debug = flag,
            // Only Windows has it.
            EXCLUSIVE_ADDRESS => {}
            _ => return Ok(Effect::NotOurs),
        }
        *request = rest;
        Ok(Effect::Set)
    }

    /// Appends the option and its value. False if it is one of the kernel's.
    pub fn get(&self, option: u8, kind: Kind, reply: &mut Vec<u8>) -> bool {
        let mut put = |value: i32, more: &[u8]| {
            reply.extend([option].iter().chain(&value.to_be_bytes()).chain(more));
            true
        };
        let value = match (option, self.active) {
            (ACTIVE, Active::No) => 0,
            (ACTIVE, Active::Always) => 1,
            (ACTIVE, Active::Once) => 2,
            (ACTIVE, Active::Count(count)) => return put(3, &count.to_be_bytes()),
            (NAMESPACE, _) => {
                let path = self.namespace.as_ref().map(|path| path.as_os_str().as_bytes());
                return path.is_none_or(|path| put(path.len() as i32, path));
            }
            (EXCLUSIVE_ADDRESS, _) => 0,
            (READ_PACKETS, _) if kind == Kind::Stream => return true,
            (
                HIGH_WATERMARK | LOW_WATERMARK | SEND_TIMEOUT | SEND_TIMEOUT_CLOSE | DELAY_SEND
                | SHOW_RESET | READ_AHEAD,
                _,
            ) if kind == Kind::Datagram => return true,
            _ => match self.number(option) {
                Some(value) => value,
                None => return false,
            },
        };
        put(value, &[])
    }

    fn number(&self, option: u8) -> Option<i32> {
        Some(match option {
            MODE => self.form.binary.into(),
            HEADER => self.form.header as i32,
            BUFFER => self.buffer() as i32,
            PACKET => self.framing.kind as i32,
            PACKET_SIZE => self.framing.packet_size as i32,
            LINE_DELIMITER => self.framing.line_delimiter.into(),
            DELIVER => self.delivers_terms.into(),
            EXIT_ON_CLOSE => self.exit_on_close.into(),
            SHOW_RESET => self.show_reset.into(),
            READ_AHEAD => self.read_ahead.into(),
            HIGH_WATERMARK => self.watermarks.high as i32,
            LOW_WATERMARK => self.watermarks.low as i32,
            SEND_TIMEOUT => self.send_timeout,
            SEND_TIMEOUT_CLOSE => self.send_timeout_close.into(),
            READ_PACKETS => self.read_packets,
            HIGH_QUEUE_WATERMARK => self.queue_watermarks.high as i32,
            LOW_QUEUE_WATERMARK => self.queue_watermarks.low as i32,
            DELAY_SEND => self.delay_send.into(),
            NON_BLOCKING_SEND => self.non_blocking_send.into(),
            DEBUG => self.debug.into(),
            _ => return None,
        })
    }
}
