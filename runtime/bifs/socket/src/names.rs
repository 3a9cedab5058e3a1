//! Numbers that Erlang knows by name, and maps with fixed keys.
//!
//! Names are text until they are used, which keeps several hundred atoms out of every executable.

use beamc_term::{Atom, Heap, Term, ToTerm, atom};
use libc::*;

#[derive(Clone, Copy)]
pub struct Names(pub &'static [(&'static str, i32)]);

pub const DOMAINS: Names =
    Names(&[("inet", AF_INET), ("inet6", AF_INET6), ("local", AF_UNIX), ("unspec", AF_UNSPEC)]);

pub const TYPES: Names = Names(&[
    ("stream", SOCK_STREAM),
    ("dgram", SOCK_DGRAM),
    ("raw", SOCK_RAW),
    ("seqpacket", SOCK_SEQPACKET),
    ("rdm", SOCK_RDM),
]);

/// `prim_socket` names the other levels, which are protocols.
pub const LEVELS: Names = Names(&[("socket", SOL_SOCKET)]);

pub const MESSAGE_FLAGS: Names = Names(&[
    ("cmsg_cloexec", MSG_CMSG_CLOEXEC),
    ("confirm", MSG_CONFIRM),
    ("ctrunc", MSG_CTRUNC),
    ("dontroute", MSG_DONTROUTE),
    ("eor", MSG_EOR),
    ("errqueue", MSG_ERRQUEUE),
    ("more", MSG_MORE),
    ("nosignal", MSG_NOSIGNAL),
    ("oob", MSG_OOB),
    ("peek", MSG_PEEK),
    ("trunc", MSG_TRUNC),
]);

pub const INTERFACE_FLAGS: Names = Names(&[
    ("up", IFF_UP),
    ("broadcast", IFF_BROADCAST),
    ("debug", IFF_DEBUG),
    ("loopback", IFF_LOOPBACK),
    ("pointopoint", IFF_POINTOPOINT),
    ("notrailers", IFF_NOTRAILERS),
    ("running", IFF_RUNNING),
    ("noarp", IFF_NOARP),
    ("promisc", IFF_PROMISC),
    ("allmulti", IFF_ALLMULTI),
    ("master", IFF_MASTER),
    ("slave", IFF_SLAVE),
    ("multicast", IFF_MULTICAST),
    ("portsel", IFF_PORTSEL),
    ("automedia", IFF_AUTOMEDIA),
    ("dynamic", IFF_DYNAMIC),
]);

impl Names {
    pub fn number(self, name: &str) -> Option<i32> {
        self.0.iter().find(|(known, _)| *known == name).map(|&(_, number)| number)
    }

    pub fn name(self, number: i32) -> Option<Term<'static>> {
        self.0.iter().find(|(_, known)| *known == number).map(|(name, _)| named(name).term())
    }

    /// From a name or a number.
    pub fn decode(self, term: Term<'_>) -> Option<i32> {
        term.as_atom().map_or_else(|| term.as_int(), |name| self.number(name.name()))
    }

    /// The name, or else the number.
    pub fn encode(self, number: i32) -> Term<'static> {
        self.name(number).unwrap_or(Term::small(number.into()))
    }

    /// The names of the bits that are set, and then any others as one number.
    pub fn encode_bits(self, heap: &Heap, bits: i32) -> Term<'_> {
        let others = self.0.iter().fold(bits, |others, (_, bit)| others & !bit);
        let set = self.0.iter().filter(|(_, bit)| bits & bit != 0);
        let others = (others != 0).then(|| Term::small(others.into()));
        heap.list(set.map(|(name, _)| named(name).term()).chain(others))
    }
}

pub fn named(name: &str) -> Atom {
    Atom::intern(name).unwrap_or(atom!("system_limit"))
}

pub fn field<'h>(map: Term<'h>, key: &str) -> Option<Term<'h>> {
    map.as_map()?.get(Atom::existing(key)?.term())
}

pub fn record<'h, T: ToTerm<'h>>(
    heap: &'h Heap,
    fields: impl IntoIterator<Item = (&'static str, T)>,
) -> Term<'h> {
    heap.map(fields.into_iter().map(|(key, value)| (named(key).term(), heap.make(value)))).term()
}

/// A list of bytes other than 0.
pub fn text(term: Term<'_>) -> Option<Vec<u8>> {
    term.try_items().map(|item| item.ok()?.as_int().filter(|&byte| byte != 0)).collect()
}

/// The bytes before the first 0, as a list.
pub fn string<'h>(heap: &'h Heap, bytes: &[u8]) -> Term<'h> {
    heap.byte_list(bytes.split(|&byte| byte == 0).next().unwrap_or_default(), Term::NIL)
}

/// The `int` at this place in one of the kernel's structures.
pub fn integer_at(bytes: &[u8], at: usize) -> Option<i32> {
    bytes.get(at..)?.first_chunk().copied().map(i32::from_ne_bytes)
}
