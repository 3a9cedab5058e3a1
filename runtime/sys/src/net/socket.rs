//! A non-blocking socket.
#![allow(unsafe_code)]

use std::io::IoSlice;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::net::{
    self as os, RecvFlags, SendFlags, Shutdown, SocketAddrAny, SocketFlags, SocketType,
    addr::SocketAddrStorage,
};

use super::raw::ControlMessage;
use super::{Address, Family};
use crate::descriptor::{Foreign, append};
use crate::errno::{Errno, Result, check};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Stream,
    Datagram,
}

/// A property of one datagram, named by the socket option that sets it for all.
#[derive(Clone, Copy, Debug)]
pub struct Ancillary {
    pub level: i32,
    pub name: i32,
    pub value: i32,
}

pub struct Socket(pub(super) OwnedFd);

const FLAGS: SocketFlags = SocketFlags::NONBLOCK.union(SocketFlags::CLOEXEC);
const IP_PKTOPTIONS: i32 = 9;

/// Room for ancillary data, aligned as its headers need.
#[repr(align(8))]
struct Control([u8; CONTROL_BYTES]);

const CONTROL_BYTES: usize = 256;

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Socket {
    /// Protocol 0 is the usual one for the kind.
    pub fn open(family: Family, kind: Kind, protocol: i32) -> Result<Socket> {
        let kind = if kind == Kind::Stream { SocketType::STREAM } else { SocketType::DGRAM };
        let protocol = std::num::NonZero::new(protocol as u32).map(os::Protocol::from_raw);
        os::socket_with(family.into(), kind, FLAGS, protocol).map(Socket)
    }

    /// Shares a socket that was opened elsewhere. The original stays open.
    pub fn duplicate(original: Foreign) -> Result<Socket> {
        os::getsockname(original)?;
        let socket = original.duplicate()?;
        rustix::io::ioctl_fionbio(&socket, true)?;
        Ok(Socket(socket))
    }

    pub fn bind(&self, address: &Address) -> Result<()> {
        os::bind(self, &address.to_native()?)
    }

    pub fn listen(&self, backlog: i32) -> Result<()> {
        os::listen(self, backlog)
    }

    pub fn accept(&self) -> Result<Socket> {
        os::accept_with(self, FLAGS).map(Socket)
    }

    pub fn connect(&self, address: &Address) -> Result<()> {
        os::connect(self, &address.to_native()?)
    }

    pub fn disconnect(&self) -> Result<()> {
        os::connect_unspec(self)
    }

    /// How a connection attempt ended.
    pub fn take_error(&self) -> Result<()> {
        os::sockopt::socket_error(self)?
    }

    pub fn shutdown(&self, how: Shutdown) -> Result<()> {
        os::shutdown(self, how)
    }

    pub fn local_address(&self) -> Result<Address> {
        Address::from_native(Some(os::getsockname(self)?))
    }

    pub fn peer_address(&self) -> Result<Address> {
        Address::from_native(os::getpeername(self)?)
    }

    /// Appends at most `limit` bytes to the vector.
    #[inline]
    pub fn receive_more(&self, buffer: &mut Vec<u8>, limit: usize) -> Result<usize> {
        append(buffer, limit, |room| os::recv(self, room, RecvFlags::empty()).map(|got| got.0.0))
    }

    /// A datagram that is longer than the buffer is cut.
    pub fn receive_from(&self, buffer: &mut [u8]) -> Result<(usize, Address, Vec<Ancillary>)> {
        let (mut name, mut control) = (SocketAddrStorage::zeroed(), Control([0; _]));
        let mut part = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
        let mut message = header(&mut control, CONTROL_BYTES);
        (message.msg_name, message.msg_namelen) = ((&raw mut name).cast(), size_of_val(&name) as _);
        (message.msg_iov, message.msg_iovlen) = (&raw mut part, 1);
        // SAFETY: each pointer in `message` is to a live buffer of the length given with it, and
        // the kernel leaves a valid address of the length it reports.
        let (count, sender) = unsafe {
            let count = check(libc::recvmsg(self.0.as_raw_fd(), &mut message, 0))?;
            let length = message.msg_namelen;
            (count, (length > 0).then(|| SocketAddrAny::read(&name, length)))
        };
        let items = ancillary_data(&control, message.msg_controllen as _);
        Ok((count as usize, Address::from_native(sender)?, items))
    }

    #[inline]
    pub fn send(&self, parts: &[IoSlice]) -> Result<usize> {
        match parts {
            [only] => os::send(self, only, SendFlags::NOSIGNAL),
            _ => os::sendmsg(self, parts, &mut Default::default(), SendFlags::NOSIGNAL),
        }
    }

    pub fn send_to(
        &self,
        parts: &[IoSlice],
        to: Option<&Address>,
        with: &[Ancillary],
    ) -> Result<()> {
        const ITEM: usize = size_of::<libc::cmsghdr>() + size_of::<usize>();
        if with.len() * ITEM > CONTROL_BYTES {
            return Err(Errno::INVAL);
        }
        let (name, mut control) = (to.map(Address::to_native).transpose()?, Control([0; _]));
        let mut message = header(&mut control, with.len() * ITEM);
        if let Some(name) = &name {
            (message.msg_name, message.msg_namelen) = (name.as_ptr() as _, name.addr_len());
        }
        (message.msg_iov, message.msg_iovlen) = (parts.as_ptr() as _, parts.len() as _);
        // SAFETY: `control` has room for all the items, `IoSlice` is laid out as `iovec`, and the
        // kernel only reads through the pointers in `message`.
        unsafe {
            for (index, item) in with.iter().enumerate() {
                let slot = message.msg_control.byte_add(index * ITEM).cast::<libc::cmsghdr>();
                (*slot).cmsg_len = libc::CMSG_LEN(4) as _;
                ((*slot).cmsg_level, (*slot).cmsg_type) = (item.level, item.name);
                libc::CMSG_DATA(slot).cast::<i32>().write(item.value);
            }
            check(libc::sendmsg(self.0.as_raw_fd(), &message, libc::MSG_NOSIGNAL)).map(drop)
        }
    }

    /// Advances `offset`. It sends nothing at the end of the file.
    pub fn send_file(&self, file: BorrowedFd, offset: &mut u64, limit: u64) -> Result<usize> {
        rustix::fs::sendfile(self, file, Some(offset), limit.min(1 << 30) as usize)
    }

    pub fn set_option(&self, level: i32, name: i32, value: &[u8]) -> Result<()> {
        let (socket, length) = (self.0.as_raw_fd(), value.len() as libc::socklen_t);
        // SAFETY: the kernel reads at most `length` bytes here. A program that names an option by
        // number answers for any address in its value, as it does on BEAM.
        check(unsafe { libc::setsockopt(socket, level, name, value.as_ptr().cast(), length) })
            .map(drop)
    }

    /// Returns the part of `value` that was filled.
    pub fn option<'a>(&self, level: i32, name: i32, value: &'a mut [u8]) -> Result<&'a [u8]> {
        let (socket, mut length) = (self.0.as_raw_fd(), value.len() as libc::socklen_t);
        // SAFETY: the kernel writes at most `length` bytes. A program answers for the few options
        // that hold an address or count in other units, as in `set_option`.
        check(unsafe {
            libc::getsockopt(socket, level, name, value.as_mut_ptr().cast(), &mut length)
        })?;
        Ok(&value[..value.len().min(length as usize)])
    }

    /// The ancillary data of the latest packet on a stream.
    pub fn packet_options(&self, family: Family) -> Result<Vec<Ancillary>> {
        let (level, name) = match family {
            Family::Inet6 => (libc::IPPROTO_IPV6, libc::IPV6_2292PKTOPTIONS),
            _ => (libc::IPPROTO_IP, IP_PKTOPTIONS),
        };
        let (mut control, mut length) = (Control([0; _]), CONTROL_BYTES as libc::socklen_t);
        let socket = self.0.as_raw_fd();
        // SAFETY: the kernel writes at most `length` bytes.
        check(unsafe {
            libc::getsockopt(socket, level, name, control.0.as_mut_ptr().cast(), &mut length)
        })?;
        Ok(ancillary_data(&control, length as usize))
    }
}

/// Runs `action` in the network namespace that a file such as `/var/run/netns/NAME` stands for.
pub fn in_namespace<T: Send>(path: &Path, action: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let namespace = rustix::fs::open(path, OFlags::CLOEXEC, Mode::empty())?;
    let enter_and_act = || {
        // SAFETY: it takes no pointers, and affects only this thread, which ends here.
        check(unsafe { libc::setns(namespace.as_raw_fd(), libc::CLONE_NEWNET) })?;
        action()
    };
    std::thread::scope(|scope| scope.spawn(enter_and_act).join().unwrap_or(Err(Errno::INVAL)))
}

fn header(control: &mut Control, length: usize) -> libc::msghdr {
    // SAFETY: all its fields are integers or raw pointers.
    let mut message: libc::msghdr = unsafe { std::mem::zeroed() };
    (message.msg_control, message.msg_controllen) = (control.0.as_mut_ptr().cast(), length as _);
    message
}

/// The last item may have been cut short, even to nothing.
fn ancillary_data(control: &Control, length: usize) -> Vec<Ancillary> {
    let item = |ControlMessage { level, kind, data }| {
        let word = data.first_chunk().copied().map(i32::from_ne_bytes);
        Some(Ancillary { level, name: kind, value: word.or(data.first().copied().map(i32::from))? })
    };
    ControlMessage::parse_all(&control.0[..length.min(CONTROL_BYTES)]).filter_map(item).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_item_with_only_its_header_in_the_buffer_is_left_out() {
        let mut bytes = Vec::new();
        let filler = [1; CONTROL_BYTES - 2 * size_of::<libc::cmsghdr>()];
        ControlMessage { level: 1, kind: 2, data: &filler }.append_to(&mut bytes);
        ControlMessage { level: 3, kind: 4, data: &[] }.append_to(&mut bytes);
        let items = ancillary_data(&Control(bytes.try_into().unwrap()), CONTROL_BYTES);
        assert!(matches!(items[..], [Ancillary { level: 1, name: 2, value: 0x0101_0101 }]));
    }
}
