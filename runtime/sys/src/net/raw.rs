//! Sockets of any family, with addresses and control messages in the kernel's own bytes.
#![allow(unsafe_code)]

use std::io::IoSlice;
use std::ops::Deref;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};

use rustix::net::{self as os, RecvFlags, SendFlags};

use super::Socket;
use crate::descriptor::append;
use crate::errno::{Errno, Result, check};

/// A `sockaddr`. It is empty if there is no address.
#[derive(Clone, Copy)]
pub struct RawAddress {
    bytes: [u8; RawAddress::LIMIT],
    length: libc::socklen_t,
}

/// What comes with the data of a message.
pub struct Envelope {
    pub sender: RawAddress,
    pub flags: i32,
}

pub struct ControlMessage<'a> {
    pub level: i32,
    pub kind: i32,
    pub data: &'a [u8],
}

/// The alignment of control messages, and the size of the length that starts each.
const WORD: usize = size_of::<usize>();
const CONTROL_HEADER: usize = WORD + 8;

impl RawAddress {
    const LIMIT: usize = size_of::<libc::sockaddr_storage>();
    const ROOM: RawAddress = RawAddress { bytes: [0; Self::LIMIT], length: Self::LIMIT as _ };

    /// `None` if the parts are too long together.
    pub fn new(family: u16, parts: &[&[u8]]) -> Option<RawAddress> {
        let (mut address, mut length) = (RawAddress::ROOM, 0);
        for part in [&family.to_ne_bytes()[..]].iter().chain(parts) {
            address.bytes.get_mut(length..length + part.len())?.copy_from_slice(part);
            length += part.len();
        }
        address.length = length as _;
        Some(address)
    }

    fn as_ptr(&self) -> *const libc::sockaddr {
        self.bytes.as_ptr().cast()
    }
}

impl Deref for RawAddress {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..Self::LIMIT.min(self.length as usize)]
    }
}

impl<'a> ControlMessage<'a> {
    pub fn parse_all(mut bytes: &'a [u8]) -> impl Iterator<Item = ControlMessage<'a>> {
        std::iter::from_fn(move || {
            let (length, rest) = bytes.split_first_chunk()?;
            let (level, rest) = rest.split_first_chunk()?;
            let (level, kind) =
                (i32::from_ne_bytes(*level), i32::from_ne_bytes(*rest.first_chunk()?));
            let length = usize::from_ne_bytes(*length);
            let data = bytes.get(CONTROL_HEADER..length)?;
            bytes = bytes.get(length.next_multiple_of(WORD)..).unwrap_or_default();
            Some(ControlMessage { level, kind, data })
        })
    }

    pub fn append_to(&self, bytes: &mut Vec<u8>) {
        bytes.extend((CONTROL_HEADER + self.data.len()).to_ne_bytes());
        bytes.extend([self.level, self.kind].map(i32::to_ne_bytes).as_flattened());
        bytes.extend(self.data);
        bytes.resize(bytes.len().next_multiple_of(WORD), 0);
    }
}

impl Socket {
    pub fn open_raw(domain: i32, kind: i32, protocol: i32) -> Result<Socket> {
        let kind = kind | libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC;
        // SAFETY: the call takes no pointers, and nothing else owns the descriptor that it returns.
        Ok(Socket(unsafe { OwnedFd::from_raw_fd(check(libc::socket(domain, kind, protocol))?) }))
    }

    pub fn number(&self) -> i32 {
        self.as_fd().as_raw_fd()
    }

    pub fn bind_raw(&self, address: &RawAddress) -> Result<()> {
        // SAFETY: the kernel reads `length` bytes, which the address has.
        check(unsafe { libc::bind(self.number(), address.as_ptr(), address.length) }).map(drop)
    }

    pub fn connect_raw(&self, address: &RawAddress) -> Result<()> {
        // SAFETY: the kernel reads `length` bytes, which the address has.
        check(unsafe { libc::connect(self.number(), address.as_ptr(), address.length) }).map(drop)
    }

    pub fn raw_address(&self, of_peer: bool) -> Result<RawAddress> {
        let (call, mut address) =
            (if of_peer { libc::getpeername } else { libc::getsockname }, RawAddress::ROOM);
        // SAFETY: the kernel writes at most `length` bytes.
        check(unsafe {
            call(self.number(), address.bytes.as_mut_ptr().cast(), &mut address.length)
        })?;
        Ok(address)
    }

    pub fn integer_option(&self, level: i32, name: i32) -> Result<i32> {
        let mut value = [0; 4];
        self.option(level, name, &mut value)?;
        Ok(i32::from_ne_bytes(value))
    }

    #[inline]
    pub fn send_raw(
        &self,
        parts: &[IoSlice],
        to: Option<&RawAddress>,
        control: &[u8],
        flags: i32,
    ) -> Result<usize> {
        let flags = flags | libc::MSG_NOSIGNAL;
        if let ([only], None, []) = (parts, to, control) {
            return os::send(self, only, SendFlags::from_bits_retain(flags as u32));
        }
        let mut message = empty_message();
        if let Some(to) = to {
            (message.msg_name, message.msg_namelen) = (to.as_ptr() as _, to.length);
        }
        (message.msg_iov, message.msg_iovlen) = (parts.as_ptr() as _, parts.len() as _);
        (message.msg_control, message.msg_controllen) = (control.as_ptr() as _, control.len() as _);
        // SAFETY: `IoSlice` is laid out as `iovec`, and the kernel only reads through the pointers
        // in `message`. The C library is passed by, since musl limits the size of `control`.
        let sent = unsafe { libc::syscall(libc::SYS_sendmsg, self.number(), &message, flags) };
        check(sent).map(|count| count as usize)
    }

    /// Appends at most `limit` bytes to the vector.
    #[inline]
    pub fn receive_raw(&self, buffer: &mut Vec<u8>, limit: usize, flags: i32) -> Result<usize> {
        // With `MSG_TRUNC`, TCP reports bytes that it has not written.
        if flags & libc::MSG_TRUNC != 0 {
            let before = buffer.len();
            self.receive_message(buffer, limit, &mut Vec::new(), flags)?;
            return Ok(buffer.len() - before);
        }
        let flags = RecvFlags::from_bits_retain(flags as u32);
        append(buffer, limit, |room| os::recv(self, room, flags).map(|got| got.0.0))
    }

    /// As [`Socket::receive_raw`]. `control` gives its room, and is cut to what was received.
    pub fn receive_message(
        &self,
        buffer: &mut Vec<u8>,
        limit: usize,
        control: &mut Vec<u8>,
        flags: i32,
    ) -> Result<Envelope> {
        let (mut sender, mut message) = (RawAddress::ROOM, empty_message());
        (message.msg_name, message.msg_namelen) = (sender.bytes.as_mut_ptr().cast(), sender.length);
        (message.msg_control, message.msg_controllen) =
            (control.as_mut_ptr().cast(), control.len() as _);
        append(buffer, limit, |room| {
            if flags & libc::MSG_TRUNC != 0 {
                room.iter_mut().for_each(|byte| _ = byte.write(0));
            }
            let mut part = libc::iovec { iov_base: room.as_mut_ptr().cast(), iov_len: room.len() };
            (message.msg_iov, message.msg_iovlen) = (&raw mut part, 1);
            // SAFETY: each pointer in `message` is to a live buffer of the length given with it, and
            // the bytes that the kernel counts have been written by it or just above. The C library
            // is passed by, since musl adds control messages of its own on 32-bit targets.
            unsafe {
                let count = libc::syscall(libc::SYS_recvmsg, self.number(), &mut message, flags);
                let count = room.len().min(check(count)? as usize);
                Ok(room[..count].assume_init_mut())
            }
        })?;
        sender.length = message.msg_namelen;
        control.truncate(message.msg_controllen as _);
        Ok(Envelope { sender, flags: message.msg_flags })
    }

    pub fn readable_bytes(&self) -> Result<u64> {
        rustix::io::ioctl_fionread(self)
    }

    /// Whether the next byte to be read is where urgent data was.
    pub fn is_at_mark(&self) -> Result<bool> {
        const SIOCATMARK: u16 = 0x8905;
        let mut answer = 0i32;
        // SAFETY: this request writes one `int`.
        check(unsafe { libc::ioctl(self.number(), SIOCATMARK as _, &mut answer) })?;
        Ok(answer != 0)
    }
}

fn empty_message() -> libc::msghdr {
    // SAFETY: all its fields are integers or raw pointers.
    unsafe { std::mem::zeroed() }
}

/// Zeros, or `ENOMEM` for a size that a program has asked for and the machine lacks.
pub fn zeroed(length: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(length).map_err(|_| Errno::NOMEM)?;
    bytes.resize(length, 0);
    Ok(bytes)
}
