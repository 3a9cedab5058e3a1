//! Socket addresses, between maps and the kernel's bytes.

use std::net::{Ipv4Addr, Ipv6Addr};

use beamc_sys::net::RawAddress;
use beamc_term::{Atom, Heap, Term, atom};
use libc::{AF_INET, AF_INET6, AF_PACKET, AF_UNIX, AF_UNSPEC};

use crate::names::{DOMAINS, Names, integer_at, named, record};

/// The `ARPHRD_` constants.
pub const HARDWARE: Names = Names(&[
    ("netrom", 0),
    ("ether", 1),
    ("eether", 2),
    ("ax25", 3),
    ("pronet", 4),
    ("chaos", 5),
    ("ieee802", 6),
    ("arcnet", 7),
    ("appletlk", 8),
    ("dlci", 15),
    ("atm", 19),
    ("metricom", 23),
    ("ieee1394", 24),
    ("eui64", 27),
    ("infiniband", 32),
    ("tunnel", 768),
    ("tunnel6", 769),
    ("loopback", 772),
    ("localtlk", 773),
    ("none", 0xfffe),
    ("void", 0xffff),
]);

/// The `PACKET_` constants.
const PACKET_TYPES: Names = Names(&[
    ("host", 0),
    ("broadcast", 1),
    ("multicast", 2),
    ("otherhost", 3),
    ("outgoing", 4),
    ("loopback", 5),
    ("user", 6),
    ("kernel", 7),
]);

/// The size of `sun_path`.
const PATH_ROOM: usize = 108;

pub fn decode(term: Term<'_>) -> Option<RawAddress> {
    let map = term.as_map()?;
    let get = |key: Atom| map.get(key.term());
    let port = || Some((get(atom!("port"))?.as_int::<i32>()? as u16).to_be_bytes());
    let word = |key| Some(get(key)?.as_int::<u32>()?.to_ne_bytes());
    let given = get(atom!("family"))?;
    let family = DOMAINS.decode(given)?;
    let build = |parts: &[&[u8]]| RawAddress::new(family as u16, parts);
    match family {
        // A family that is given as a number comes with the address's bytes.
        _ if family == AF_UNSPEC || given.is_integer() => {
            build(&[&get(atom!("addr"))?.as_binary()?])
        }
        AF_INET => build(&[&port()?, &decode_ipv4(get(atom!("addr"))?)?, &[0; 8]]),
        AF_INET6 => {
            let ip = decode_ipv6(get(atom!("addr"))?)?;
            build(&[&port()?, &word(atom!("flowinfo"))?, &ip, &word(atom!("scope_id"))?])
        }
        _ => {
            let path = get(atom!("path"))?.as_binary()?;
            let is_abstract = path.first() == Some(&0);
            build(&[&path]).filter(|_| path.len() + usize::from(!is_abstract) <= PATH_ROOM)
        }
    }
}

pub fn decode_ipv4(term: Term<'_>) -> Option<[u8; 4]> {
    Some(match term.as_atom().map(Atom::name) {
        Some("any") => Ipv4Addr::UNSPECIFIED.octets(),
        Some("loopback") => Ipv4Addr::LOCALHOST.octets(),
        Some("broadcast") => Ipv4Addr::BROADCAST.octets(),
        _ => numbers(term)?,
    })
}

pub fn decode_ipv6(term: Term<'_>) -> Option<[u8; 16]> {
    Some(match term.as_atom().map(Atom::name) {
        Some("any") => Ipv6Addr::UNSPECIFIED.octets(),
        Some("loopback") => Ipv6Addr::LOCALHOST.octets(),
        _ => Ipv6Addr::from(numbers::<u16, 8>(term)?).octets(),
    })
}

fn numbers<T: TryFrom<i64> + Default + Copy, const N: usize>(tuple: Term<'_>) -> Option<[T; N]> {
    let mut numbers = [T::default(); N];
    for (number, term) in numbers.iter_mut().zip(tuple.as_array::<N>()?) {
        *number = term.as_small()?.try_into().ok()?;
    }
    Some(numbers)
}

/// The family, and the bytes that follow it.
pub fn split(address: &[u8]) -> (i32, &[u8]) {
    let parts = address.split_first_chunk();
    parts.map_or((AF_UNSPEC, &[]), |(family, rest)| (u16::from_ne_bytes(*family).into(), rest))
}

pub fn encode<'h>(heap: &'h Heap, address: &[u8]) -> Term<'h> {
    let (family, rest) = split(address);
    encode_known(heap, family, rest)
        .unwrap_or_else(|| encode_as_bytes(heap, DOMAINS.encode(family), rest))
}

pub fn encode_as_bytes<'h>(heap: &'h Heap, family: Term<'h>, bytes: &[u8]) -> Term<'h> {
    record(heap, [("family", family), ("addr", heap.binary(bytes))])
}

fn encode_known<'h>(heap: &'h Heap, family: i32, rest: &[u8]) -> Option<Term<'h>> {
    let map = |fields: &[(Atom, Term<'h>)]| {
        heap.map(fields.iter().map(|&(key, value)| (key.term(), value))).term()
    };
    let port = || Some(heap.make(u16::from_be_bytes(*rest.first_chunk()?)));
    let word = |at| Some(heap.make(integer_at(rest, at)?));
    Some(match family {
        AF_INET => map(&[
            (atom!("addr"), encode_ipv4(heap, rest.get(2..)?)?),
            (atom!("family"), atom!("inet").term()),
            (atom!("port"), port()?),
        ]),
        AF_INET6 => map(&[
            (atom!("addr"), encode_ipv6(heap, rest.get(6..)?)?),
            (atom!("family"), atom!("inet6").term()),
            (atom!("flowinfo"), word(2)?),
            (atom!("port"), port()?),
            (atom!("scope_id"), word(22)?),
        ]),
        AF_UNIX => {
            // A name in the abstract namespace starts with 0, and may hold more of them.
            let end = rest.iter().position(|&byte| byte == 0).filter(|&end| end > 0);
            let path = heap.binary(&rest[..end.unwrap_or(rest.len())]);
            map(&[(atom!("family"), atom!("local").term()), (atom!("path"), path)])
        }
        AF_PACKET => {
            let (&[.., low, high, kind, length], link) = rest.split_first_chunk::<10>()?;
            let fields = [
                ("family", named("packet").term()),
                ("protocol", port()?),
                ("ifindex", word(2)?),
                ("hatype", HARDWARE.encode(u16::from_ne_bytes([low, high]).into())),
                ("pkttype", PACKET_TYPES.encode(kind.into())),
                ("addr", heap.binary(&link[..link.len().min(length.into())])),
            ];
            record(heap, fields)
        }
        _ => return None,
    })
}

/// From the start of `bytes`.
pub fn encode_ipv4<'h>(heap: &'h Heap, bytes: &[u8]) -> Option<Term<'h>> {
    Some(heap.tuple(&bytes.first_chunk::<4>()?.map(|byte| heap.make(byte))))
}

pub fn encode_ipv6<'h>(heap: &'h Heap, bytes: &[u8]) -> Option<Term<'h>> {
    Some(heap.tuple(&Ipv6Addr::from(*bytes.first_chunk::<16>()?).segments().map(|n| heap.make(n))))
}
