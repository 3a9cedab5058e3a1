//! `socket:ioctl`: questions about a socket, and about the interfaces that it can see.

use std::ffi::c_ulong;

use beamc_sys::errno::Errno;
use beamc_sys::net::interfaces::{self, Interface};
use beamc_term::{Heap, Term};
use beamc_vm::{Bif, Cx, natives};
use libc::*;

use crate::address::{self, HARDWARE};
use crate::names::{INTERFACE_FLAGS, Names, integer_at, record, string, text};
use crate::reply::{BADARG, OK, Result, reply};
use crate::socket::Socket;

natives! {
    "prim_socket" {
        "nif_ioctl"/2 => ask_socket,
        "nif_ioctl"/3 => ask_interface,
        "nif_ioctl"/4 => change_interface,
    }
}

const SIOCATMARK: i32 = 0x8905;

pub const REQUESTS: Names = Names(&[
    ("nread", FIONREAD as i32),
    ("atmark", SIOCATMARK),
    ("gifconf", SIOCGIFCONF as i32),
    ("gifname", SIOCGIFNAME as i32),
    ("gifindex", SIOCGIFINDEX as i32),
    ("gifflags", SIOCGIFFLAGS as i32),
    ("gifaddr", SIOCGIFADDR as i32),
    ("gifdstaddr", SIOCGIFDSTADDR as i32),
    ("gifbrdaddr", SIOCGIFBRDADDR as i32),
    ("gifnetmask", SIOCGIFNETMASK as i32),
    ("gifhwaddr", SIOCGIFHWADDR as i32),
    ("gifmtu", SIOCGIFMTU as i32),
    ("giftxqlen", SIOCGIFTXQLEN as i32),
    ("gifmap", SIOCGIFMAP as i32),
    ("sifflags", SIOCSIFFLAGS as i32),
    ("sifaddr", SIOCSIFADDR as i32),
    ("sifdstaddr", SIOCSIFDSTADDR as i32),
    ("sifbrdaddr", SIOCSIFBRDADDR as i32),
    ("sifmtu", SIOCSIFMTU as i32),
    ("siftxqlen", SIOCSIFTXQLEN as i32),
]);

/// The size of a `sockaddr`.
const ADDRESS: usize = 16;

fn ask_socket<'p>(cx: &Cx<'p>, socket: &Socket, request: u32) -> Bif<Term<'p>> {
    reply(cx, || {
        let (heap, open) = (cx.heap(), socket.open()?);
        let entry = |(name, own): (Vec<u8>, Vec<u8>)| {
            record(heap, [("name", string(heap, &name)), ("addr", address::encode(heap, &own))])
        };
        let answer = match request as i32 {
            code if code == FIONREAD as i32 => cx.make(open.os().readable_bytes()?),
            SIOCATMARK => open.os().is_at_mark()?.into(),
            code if code == SIOCGIFCONF as i32 => {
                heap.list(interfaces::configured(open.os())?.into_iter().map(entry))
            }
            _ => return Err(Errno::NOTSUP.into()),
        };
        Ok((OK, answer))
    })
}

fn ask_interface<'p>(cx: &Cx<'p>, socket: &Socket, request: u32, which: Term<'p>) -> Bif<Term<'p>> {
    reply(cx, || {
        let (heap, open, request) = (cx.heap(), socket.open()?, c_ulong::from(request));
        if request == SIOCGIFNAME {
            let name = interfaces::name_of(open.os(), which.as_int().ok_or(BADARG)?)?;
            return Ok((OK, string(heap, &name)));
        }
        let name = text(which).ok_or(BADARG)?;
        let ask = || Interface { socket: open.os(), name: &name }.request(request, &[]);
        let answer = match request {
            SIOCGIFINDEX | SIOCGIFMTU | SIOCGIFTXQLEN => {
                integer_at(&ask()?, 0).map(|it| cx.make(it))
            }
            SIOCGIFFLAGS => Some(INTERFACE_FLAGS.encode_bits(heap, short_at(&ask()?, 0).into())),
            SIOCGIFADDR | SIOCGIFDSTADDR | SIOCGIFBRDADDR | SIOCGIFNETMASK => {
                Some(address::encode(heap, &ask()?[..ADDRESS]))
            }
            SIOCGIFHWADDR => {
                let value = ask()?;
                let (family, bytes) = address::split(&value[..ADDRESS]);
                Some(address::encode_as_bytes(heap, HARDWARE.encode(family), bytes))
            }
            SIOCGIFMAP => Some(encode_map(heap, &ask()?)),
            _ => None,
        };
        Ok((OK, answer.ok_or(Errno::NOTSUP)?))
    })
}

fn short_at(value: &interfaces::Value, at: usize) -> u16 {
    u16::from_ne_bytes([value[at], value[at + 1]])
}

/// An `ifmap`.
fn encode_map<'h>(heap: &'h Heap, value: &interfaces::Value) -> Term<'h> {
    let long = |index: usize| usize::from_ne_bytes(value.as_chunks().0[index]);
    let at = 2 * size_of::<usize>();
    let fields = [
        ("mem_start", long(0)),
        ("mem_end", long(1)),
        ("base_addr", short_at(value, at).into()),
        ("irq", value[at + 2].into()),
        ("dma", value[at + 3].into()),
        ("port", value[at + 4].into()),
    ];
    record(heap, fields)
}

fn change_interface<'p>(
    cx: &Cx<'p>,
    socket: &Socket,
    request: u32,
    name: Term<'p>,
    value: Term<'p>,
) -> Bif<Term<'p>> {
    reply(cx, || {
        let (open, name) = (socket.open()?, text(name).ok_or(BADARG)?);
        let (interface, request) = (Interface { socket: open.os(), name: &name }, request.into());
        let bytes: Option<Vec<u8>> = match request {
            SIOCSIFMTU | SIOCSIFTXQLEN => value.as_int::<i32>().map(|it| it.to_ne_bytes().into()),
            SIOCSIFADDR | SIOCSIFDSTADDR | SIOCSIFBRDADDR | SIOCSIFNETMASK => {
                address::decode(value).map(|to| to.iter().copied().take(ADDRESS).collect())
            }
            SIOCSIFFLAGS => {
                return Ok(interface
                    .set_flags(changed(interface.flags()?, value)?)
                    .map(|()| OK)?);
            }
            _ => return Err(Errno::NOTSUP.into()),
        };
        Ok(interface.request(request, &bytes.ok_or(BADARG)?).map(|_| OK)?)
    })
}

/// `changes` maps bits to whether they are to be set.
fn changed(flags: i32, changes: Term<'_>) -> Result<i32> {
    changes.as_map().ok_or(BADARG)?.iter().try_fold(flags, |flags, (bit, is_set)| {
        let (bit, is_set) = bit.as_int::<i32>().zip(is_set.as_bool()).ok_or(BADARG)?;
        Ok(if is_set { flags | bit } else { flags & !bit })
    })
}
