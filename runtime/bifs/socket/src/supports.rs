//! The tables from which `prim_socket` turns names into numbers, and answers `socket:supports`.

use beamc_term::{Atom, Term};
use beamc_vm::settings::{self, Release};
use beamc_vm::{Bif, Cx, natives};
use libc::*;

use crate::names::{INTERFACE_FLAGS, MESSAGE_FLAGS, Names, named};
use crate::{ioctl, options};

natives! {
    "prim_socket" {
        "nif_supports"/0 => features,
        "nif_supports"/1 => table,
    }
}

/// Known without `/etc/protocols`.
const PROTOCOLS: [(&str, i32); 6] = [
    ("mptcp", IPPROTO_MPTCP),
    ("igmp", IPPROTO_IGMP),
    ("udp", IPPROTO_UDP),
    ("tcp", IPPROTO_TCP),
    ("ipv6", IPPROTO_IPV6),
    ("ip", IPPROTO_IP),
];

const LACKING_INTERFACE_FLAGS: &str = "cantconfig dhcprunning dormant dying echo knowsepoch link0 \
    link1 link2 lower_up monitor nogroup oactive ppromisc private renaming simplex staticarp";

fn features(_: &Cx<'_>) -> Bif<[(Atom, bool); 5]> {
    Ok(["sctp", "ipv6", "local", "netns", "sendfile"].map(|name| (named(name), name != "sctp")))
}

fn table<'p>(cx: &Cx<'p>, key: Term<'p>) -> Bif<Term<'p>> {
    let pairs = |Names(offered), lacking: &str| {
        let all = offered.iter().copied().chain(lacking.split_whitespace().map(|name| (name, 0)));
        cx.make(all.map(|(name, number)| (named(name), number)).collect::<Vec<_>>())
    };
    Ok(match key.as_atom().map_or("", Atom::name) {
        "protocols" => cx.make(protocols()),
        "options" => cx.heap().list(options::ALL.iter().map(|level| level_table(cx, level))),
        "ioctl_requests" => pairs(ioctl::REQUESTS, ""),
        "ioctl_flags" => pairs(INTERFACE_FLAGS, LACKING_INTERFACE_FLAGS),
        "msg_flags" if settings::release() >= Release::Otp29 => {
            pairs(MESSAGE_FLAGS, "notification")
        }
        "msg_flags" => pairs(MESSAGE_FLAGS, ""),
        _ => Term::NIL,
    })
}

/// The names of each, and its number.
fn protocols() -> Vec<(Vec<Atom>, i32)> {
    let listed = beamc_sys::net::names::protocols().into_iter().rev();
    let listed =
        listed.map(|(names, number)| (names.iter().map(|name| named(name)).collect(), number));
    PROTOCOLS.into_iter().map(|(name, number)| (vec![named(name)], number)).chain(listed).collect()
}

fn level_table<'p>(cx: &Cx<'p>, level: &options::Level) -> Term<'p> {
    let options = cx.heap().list(level.options().map(|(name, number)| match number {
        Some(number) => cx.make((named(name), number)),
        None => named(name).term(),
    }));
    match settings::release() {
        Release::Otp27 => cx.make((crate::names::LEVELS.encode(level.number), options)),
        _ => cx.make((named(level.name), level.number, options)),
    }
}
