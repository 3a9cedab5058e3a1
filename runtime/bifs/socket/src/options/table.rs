//! The kernel's options that have names.

use beamc_vm::settings::{self, Release};
use libc::*;

use super::values::Value::{self, *};
use crate::names::{DOMAINS, Names, TYPES};
use Access::*;

/// With times as two `long`s. The C library's own names mean other numbers on some 32-bit targets.
pub const SO_TIMESTAMP_OLD: i32 = 29;
pub const SO_TIMESTAMPNS_OLD: i32 = 35;
const IP_PKTOPTIONS: i32 = 9;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    Both,
}

type Row = (&'static str, i32, Access, Value);

pub struct Level {
    pub name: &'static str,
    pub number: i32,
    rows: &'static [Row],
    /// The options that OTP names and does not offer on Linux.
    lacking: &'static str,
}

/// The options that OTP has not always had: the first release that names each, and that offers it.
const NEWER: [(&str, Release, Release); 2] = [
    ("user_timeout", Release::Otp27, Release::Otp28),
    ("timestampns", Release::Otp29, Release::Otp29),
];

const DISCOVERY: Value = Named(Names(&[
    ("dont", IP_PMTUDISC_DONT),
    ("want", IP_PMTUDISC_WANT),
    ("do", IP_PMTUDISC_DO),
    ("probe", IP_PMTUDISC_PROBE),
]));
const MEMBERSHIP: Value = Ipv4Fields(&["multiaddr", "interface"]);
const SOURCE: Value = Ipv4Fields(&["multiaddr", "interface", "sourceaddr"]);

pub const ALL: [Level; 5] = [
    Level {
        name: "socket",
        number: SOL_SOCKET,
        rows: &[
            ("acceptconn", SO_ACCEPTCONN, Both, Boolean),
            ("bindtodevice", SO_BINDTODEVICE, Both, Device),
            ("broadcast", SO_BROADCAST, Both, Boolean),
            ("debug", SO_DEBUG, Both, Integer),
            ("domain", SO_DOMAIN, Read, Named(DOMAINS)),
            ("dontroute", SO_DONTROUTE, Both, Boolean),
            ("keepalive", SO_KEEPALIVE, Both, Boolean),
            ("linger", SO_LINGER, Both, Linger),
            ("oobinline", SO_OOBINLINE, Both, Boolean),
            ("passcred", SO_PASSCRED, Both, Boolean),
            ("peek_off", SO_PEEK_OFF, Both, Integer),
            ("priority", SO_PRIORITY, Both, Integer),
            ("protocol", SO_PROTOCOL, Read, Protocol),
            ("rcvbuf", SO_RCVBUF, Both, Integer),
            ("rcvlowat", SO_RCVLOWAT, Both, Integer),
            ("reuseaddr", SO_REUSEADDR, Both, Boolean),
            ("reuseport", SO_REUSEPORT, Both, Boolean),
            ("sndbuf", SO_SNDBUF, Both, Integer),
            ("sndlowat", SO_SNDLOWAT, Both, Integer),
            ("timestamp", SO_TIMESTAMP_OLD, Both, Boolean),
            ("timestampns", SO_TIMESTAMPNS_OLD, Both, Boolean),
            ("type", SO_TYPE, Read, Named(TYPES)),
        ],
        lacking: "acceptfilter bsp_state busy_poll error exclusiveaddruse mark max_msg_size maxdg \
                  peercred rcvbufforce rcvtimeo rxq_ovfl setfib sndbufforce sndtimeo",
    },
    Level {
        name: "ip",
        number: SOL_IP,
        rows: &[
            ("add_membership", IP_ADD_MEMBERSHIP, Write, MEMBERSHIP),
            ("add_source_membership", IP_ADD_SOURCE_MEMBERSHIP, Write, SOURCE),
            ("block_source", IP_BLOCK_SOURCE, Write, SOURCE),
            ("drop_membership", IP_DROP_MEMBERSHIP, Write, MEMBERSHIP),
            ("drop_source_membership", IP_DROP_SOURCE_MEMBERSHIP, Write, SOURCE),
            ("freebind", IP_FREEBIND, Both, Boolean),
            ("hdrincl", IP_HDRINCL, Both, Boolean),
            ("minttl", IP_MINTTL, Both, Integer),
            ("msfilter", IP_MSFILTER, Write, SourceFilter),
            ("mtu", IP_MTU, Read, Integer),
            ("mtu_discover", IP_MTU_DISCOVER, Both, DISCOVERY),
            ("multicast_all", IP_MULTICAST_ALL, Both, Boolean),
            ("multicast_if", IP_MULTICAST_IF, Both, Ipv4),
            ("multicast_loop", IP_MULTICAST_LOOP, Both, Boolean),
            ("multicast_ttl", IP_MULTICAST_TTL, Both, Integer),
            ("nodefrag", IP_NODEFRAG, Both, Boolean),
            ("pktinfo", IP_PKTINFO, Both, Boolean),
            ("pktoptions", IP_PKTOPTIONS, Read, ControlMessages),
            ("recverr", IP_RECVERR, Both, Boolean),
            ("recvopts", IP_RECVOPTS, Both, Boolean),
            ("recvorigdstaddr", IP_RECVORIGDSTADDR, Both, Boolean),
            ("recvtos", IP_RECVTOS, Both, Boolean),
            ("recvttl", IP_RECVTTL, Both, Boolean),
            ("retopts", IP_RETOPTS, Both, Boolean),
            ("router_alert", IP_ROUTER_ALERT, Both, Integer),
            ("tos", IP_TOS, Both, TypeOfService),
            ("transparent", IP_TRANSPARENT, Both, Boolean),
            ("ttl", IP_TTL, Both, Integer),
            ("unblock_source", IP_UNBLOCK_SOURCE, Write, SOURCE),
        ],
        lacking: "dontfrag options recvdstaddr recvif sendsrcaddr",
    },
    Level {
        name: "ipv6",
        number: SOL_IPV6,
        rows: &[
            ("add_membership", IPV6_ADD_MEMBERSHIP, Write, Ipv6Membership),
            ("addrform", IPV6_ADDRFORM, Write, Named(DOMAINS)),
            ("authhdr", IPV6_AUTHHDR, Both, Boolean),
            ("drop_membership", IPV6_DROP_MEMBERSHIP, Write, Ipv6Membership),
            ("dstopts", IPV6_DSTOPTS, Both, Boolean),
            ("hoplimit", IPV6_HOPLIMIT, Both, Boolean),
            ("hopopts", IPV6_HOPOPTS, Both, Boolean),
            ("mtu", IPV6_MTU, Both, Integer),
            ("mtu_discover", IPV6_MTU_DISCOVER, Both, DISCOVERY),
            ("multicast_hops", IPV6_MULTICAST_HOPS, Both, Hops),
            ("multicast_if", IPV6_MULTICAST_IF, Both, Integer),
            ("multicast_loop", IPV6_MULTICAST_LOOP, Both, Boolean),
            ("recverr", IPV6_RECVERR, Both, Boolean),
            ("recvhoplimit", IPV6_RECVHOPLIMIT, Both, Boolean),
            ("recvpktinfo", IPV6_RECVPKTINFO, Both, Boolean),
            ("recvtclass", IPV6_RECVTCLASS, Both, Boolean),
            ("router_alert", IPV6_ROUTER_ALERT, Both, Integer),
            ("rthdr", IPV6_RTHDR, Both, Boolean),
            ("tclass", IPV6_TCLASS, Both, Integer),
            ("unicast_hops", IPV6_UNICAST_HOPS, Both, Hops),
            ("v6only", IPV6_V6ONLY, Both, Boolean),
        ],
        lacking: "auth_level checksum esp_network_level esp_trans_level faith flowinfo \
                  ipcomp_level join_group leave_group pktoptions portrange use_min_mtu",
    },
    Level {
        name: "tcp",
        number: SOL_TCP,
        rows: &[
            ("congestion", TCP_CONGESTION, Both, Algorithm),
            ("cork", TCP_CORK, Both, Boolean),
            ("keepcnt", TCP_KEEPCNT, Both, Integer),
            ("keepidle", TCP_KEEPIDLE, Both, Integer),
            ("keepintvl", TCP_KEEPINTVL, Both, Integer),
            ("maxseg", TCP_MAXSEG, Both, Integer),
            ("nodelay", TCP_NODELAY, Both, Boolean),
            ("user_timeout", TCP_USER_TIMEOUT, Both, Unsigned),
        ],
        lacking: "info md5sig noopt nopush syncnt",
    },
    Level { name: "udp", number: SOL_UDP, rows: &[("cork", UDP_CORK, Both, Boolean)], lacking: "" },
];

impl Level {
    /// The names that this release of OTP has, with a number if it offers the option.
    pub fn options(&self) -> impl Iterator<Item = (&'static str, Option<i32>)> {
        let release = settings::release();
        let own = self.rows.iter().filter_map(move |&(name, number, ..)| {
            match NEWER.into_iter().find(|&(newer, ..)| newer == name) {
                Some((_, named, _)) if release < named => None,
                Some((_, _, offered)) if release < offered => Some((name, None)),
                _ => Some((name, Some(number))),
            }
        });
        own.chain(self.lacking.split_whitespace().map(|name| (name, None)))
    }
}

pub fn find(level: i32, number: i32, wanted: Access) -> Option<Value> {
    let rows = ALL.iter().find(|known| known.number == level)?.rows;
    let &(_, _, access, value) = rows.iter().find(|row| row.1 == number)?;
    [wanted, Both].contains(&access).then_some(value)
}
