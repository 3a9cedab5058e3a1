//! Control messages, between maps and the kernel's bytes.

use std::ffi::c_long;

use beamc_ports::errno_atom;
use beamc_sys::errno::Errno;
use beamc_sys::net::ControlMessage;
use beamc_term::{Heap, Term};
use libc::*;

use crate::address::{self, encode_ipv4, encode_ipv6};
use crate::names::{LEVELS, Names, field, integer_at, named, record};
use crate::options::{SO_TIMESTAMP_OLD, SO_TIMESTAMPNS_OLD};
use crate::service_type;

/// What a message's `value` is made of.
#[derive(Clone, Copy)]
enum Content {
    /// It has `data` and no `value`.
    Bytes,
    Integer,
    Byte,
    TypeOfService,
    /// Seconds, and a fraction of this name.
    Time(&'static str),
    Address,
    Ipv4Packet,
    Ipv6Packet,
    Error,
}

const KINDS: [(i32, i32, &str, Content); 17] = [
    (SOL_SOCKET, SCM_RIGHTS, "rights", Content::Bytes),
    (SOL_SOCKET, SCM_CREDENTIALS, "credentials", Content::Bytes),
    (SOL_SOCKET, SO_TIMESTAMP_OLD, "timestamp", Content::Time("usec")),
    (SOL_SOCKET, SO_TIMESTAMPNS_OLD, "timestampns", Content::Time("nsec")),
    (SOL_IP, IP_TOS, "tos", Content::TypeOfService),
    (SOL_IP, IP_TTL, "ttl", Content::Integer),
    (SOL_IP, IP_RECVTTL, "recvttl", Content::Byte),
    (SOL_IP, IP_PKTINFO, "pktinfo", Content::Ipv4Packet),
    (SOL_IP, IP_ORIGDSTADDR, "origdstaddr", Content::Address),
    (SOL_IP, IP_RECVTOS, "recvtos", Content::TypeOfService),
    (SOL_IP, IP_RECVERR, "recverr", Content::Error),
    (SOL_IPV6, IPV6_PKTINFO, "pktinfo", Content::Ipv6Packet),
    (SOL_IPV6, IPV6_HOPLIMIT, "hoplimit", Content::Integer),
    (SOL_IPV6, IPV6_TCLASS, "tclass", Content::Integer),
    (SOL_IPV6, IPV6_RECVTCLASS, "recvtclass", Content::Integer),
    (SOL_IPV6, IPV6_RECVERR, "recverr", Content::Error),
    (SOL_IPV6, IPV6_FLOWINFO, "flowinfo", Content::Integer),
];

const ERROR_ORIGINS: Names = Names(&[
    ("none", 0),
    ("local", 1),
    ("icmp", 2),
    ("icmp6", 3),
    ("txstatus", 4),
    ("zerocopy", 5),
    ("txtime", 6),
]);

/// For an origin: the names of its types, the first of which is "unreachable", and of that one's codes.
const ICMP: [(u8, Names, Names); 2] = [
    (
        SO_EE_ORIGIN_ICMP,
        Names(&[("dest_unreach", 3), ("time_exceeded", 11)]),
        Names(&[
            ("net_unreach", 0),
            ("host_unreach", 1),
            ("port_unreach", 3),
            ("frag_needed", 4),
            ("net_unknown", 6),
            ("host_unknown", 7),
        ]),
    ),
    (
        SO_EE_ORIGIN_ICMP6,
        Names(&[("dest_unreach", 1), ("pkt_toobig", 2), ("time_exceeded", 3)]),
        Names(&[
            ("noroute", 0),
            ("adm_prohibited", 1),
            ("not_neighbour", 2),
            ("addr_unreach", 3),
            ("port_unreach", 4),
            ("policy_fail", 5),
            ("reject_route", 6),
        ]),
    ),
];

pub fn decode_all(list: Term<'_>) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    list.try_items().try_for_each(|map| decode(map.ok()?, &mut bytes))?;
    Some(bytes)
}

fn decode(map: Term<'_>, bytes: &mut Vec<u8>) -> Option<()> {
    let (level, given) = (LEVELS.decode(field(map, "level")?)?, field(map, "type")?);
    let is_given = |name| given.as_atom().is_some_and(|given| given.name() == name);
    let known = KINDS.iter().find(|&&(own, _, name, _)| own == level && is_given(name));
    let data = match (field(map, "data"), field(map, "value"), known) {
        (Some(data), None, _) => crate::options::decode_native(data)?,
        (None, Some(value), Some(&(.., content))) => match content {
            Content::Integer => value.as_int::<i32>()?.to_ne_bytes().into(),
            Content::TypeOfService => service_type::decode(value)?.to_ne_bytes().into(),
            Content::Time(fraction) => {
                let part = |name| Some(field(value, name)?.as_int::<c_long>()?.to_ne_bytes());
                [part("sec")?, part(fraction)?].concat()
            }
            _ => return None,
        },
        _ => return None,
    };
    let kind = known.map(|&(_, kind, ..)| kind).or(given.as_int())?;
    ControlMessage { level, kind, data: &data }.append_to(bytes);
    Some(())
}

pub fn encode_all<'h>(heap: &'h Heap, bytes: &[u8]) -> Term<'h> {
    let encode = |ControlMessage { level, kind, data }| {
        let known = KINDS.iter().find(|known| (known.0, known.1) == (level, kind));
        let value = known.and_then(|&(.., content)| encode_value(heap, content, data));
        let fields = [
            ("level", LEVELS.encode(level)),
            ("type", known.map_or(heap.make(kind), |(_, _, name, _)| named(name).term())),
            ("data", heap.binary(data)),
        ];
        record(heap, fields.into_iter().chain(value.map(|value| ("value", value))))
    };
    heap.make(ControlMessage::parse_all(bytes).map(encode).collect::<Vec<_>>())
}

fn encode_value<'h>(heap: &'h Heap, content: Content, data: &[u8]) -> Option<Term<'h>> {
    let integer = |at| Some(heap.make(integer_at(data, at)?));
    Some(match content {
        Content::Bytes => return None,
        Content::Integer => integer(0)?,
        Content::Byte => heap.make(*data.first()?),
        Content::TypeOfService => service_type::encode(heap, (*data.first()?).into()),
        Content::Time(fraction) => {
            let ([seconds, rest, ..], _) = data.as_chunks() else { return None };
            let [seconds, rest] = [seconds, rest].map(|part| c_long::from_ne_bytes(*part));
            record(heap, [("sec", seconds), (fraction, rest)])
        }
        Content::Address => address::encode(heap, data),
        Content::Ipv4Packet => {
            let ip = |at| encode_ipv4(heap, data.get(at..)?);
            record(heap, [("ifindex", integer(0)?), ("spec_dst", ip(4)?), ("addr", ip(8)?)])
        }
        Content::Ipv6Packet => {
            record(heap, [("addr", encode_ipv6(heap, data)?), ("ifindex", integer(16)?)])
        }
        Content::Error => encode_error(heap, data)?,
    })
}

/// A `sock_extended_err`, which the address of the machine that complained may follow.
fn encode_error<'h>(heap: &'h Heap, data: &[u8]) -> Option<Term<'h>> {
    let (&[_, _, _, _, origin, kind, code, ..], offender) = data.split_first_chunk::<16>()?;
    let (kinds, codes) = match ICMP.into_iter().find(|&(own, ..)| own == origin) {
        Some((_, kinds, codes)) if kinds.0[0].1 == kind.into() => (kinds, codes),
        Some((_, kinds, _)) => (kinds, Names(&[])),
        None => (Names(&[]), Names(&[])),
    };
    let error = match integer_at(data, 0)? {
        number @ 1..4096 => errno_atom(Errno::from_raw_os_error(number)),
        _ => named("unknown"),
    };
    let fields = [
        ("error", error.term()),
        ("origin", ERROR_ORIGINS.encode(origin.into())),
        ("type", kinds.encode(kind.into())),
        ("code", codes.encode(code.into())),
        ("info", heap.make(integer_at(data, 8)?)),
        ("data", heap.make(integer_at(data, 12)?)),
    ];
    let offender = (!offender.is_empty()).then(|| ("offender", address::encode(heap, offender)));
    Some(record(heap, fields.into_iter().chain(offender)))
}
