//! What is reported about a process or a port.

use std::ops::{BitAnd, BitOr, Sub};

use beamc_term::{Atom, Term, atom};

use crate::{Session, Tracer};

/// The bits are those that `process_info(_, trace)` shows on BEAM.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Flags(pub u32);

macro_rules! flags {
    ($($flag:ident $name:literal $bit:literal,)*) => {
        impl Flags {
            $(pub const $flag: Flags = Flags(1 << $bit);)*
            pub const ALL: Flags = Flags(0 $(| 1 << $bit)*);
            /// In the order in which `trace_info` lists them.
            const NAMED: &[(Atom, Flags)] = &[$((atom!($name), Flags::$flag)),*];
        }
    };
}

flags! {
    RUNNING_PROCESSES "running_procs" 20,
    RUNNING_PORTS "running_ports" 19,
    PORTS "ports" 21,
    SCHEDULER_ID "scheduler_id" 22,
    SILENT "silent" 15,
    RETURN_TO "return_to" 14,
    ARITY "arity" 13,
    COLLECTIONS "garbage_collection" 12,
    EXITING "exiting" 23,
    RUNNING "running" 11,
    ON_FIRST_LINK "set_on_first_link" 10,
    ON_LINK "set_on_link" 9,
    ON_FIRST_SPAWN "set_on_first_spawn" 8,
    PROCESSES "procs" 7,
    CALL "call" 6,
    ON_SPAWN "set_on_spawn" 5,
    RECEIVE "receive" 4,
    SEND "send" 3,
    MONOTONIC_TIME "monotonic_timestamp" 2,
    STRICT_TIME "strict_monotonic_timestamp" 1,
    TIMESTAMP "timestamp" 0,
}

impl Flags {
    pub const NONE: Flags = Flags(0);
    pub const ANY_TIME: Flags =
        Flags(Self::TIMESTAMP.0 | Self::STRICT_TIME.0 | Self::MONOTONIC_TIME.0);
    const ONLY_FOR_PORTS: Flags = Flags(Self::PORTS.0 | Self::RUNNING_PORTS.0);

    pub fn named(name: Atom) -> Option<Flags> {
        let found = Flags::NAMED.iter().find(|(known, _)| *known == name).map(|&(_, flag)| flag);
        found.or((name == atom!("all")).then_some(Flags::ALL))
    }

    pub fn names(self) -> impl Iterator<Item = Atom> {
        Flags::NAMED.iter().filter(move |(_, flag)| self.has(*flag)).map(|&(name, _)| name)
    }

    /// Whether it has any of `wanted`.
    pub fn has(self, wanted: Flags) -> bool {
        self & wanted != Flags::NONE
    }

    pub fn for_processes(self) -> Flags {
        self - Flags::ONLY_FOR_PORTS
    }

    pub fn for_ports(self) -> Flags {
        let shared = Flags::SEND | Flags::RECEIVE | Flags::SILENT | Flags::SCHEDULER_ID;
        self & (Flags::ONLY_FOR_PORTS | Flags::ANY_TIME | shared)
    }
}

impl BitOr for Flags {
    type Output = Flags;

    fn bitor(self, other: Flags) -> Flags {
        Flags(self.0 | other.0)
    }
}

impl BitAnd for Flags {
    type Output = Flags;

    fn bitand(self, other: Flags) -> Flags {
        Flags(self.0 & other.0)
    }
}

impl Sub for Flags {
    type Output = Flags;

    fn sub(self, other: Flags) -> Flags {
        Flags(self.0 & !other.0)
    }
}

/// A list of flags as `erlang:trace/3` takes it.
#[derive(Default)]
pub struct FlagList {
    pub flags: Flags,
    pub tracer: Option<Tracer>,
    pub has_processor_time: bool,
}

impl FlagList {
    pub fn parse(list: Term<'_>, session: &Session) -> Option<FlagList> {
        let mut parsed = FlagList::default();
        for item in list.try_items() {
            let item = item.ok()?;
            match item.as_atom() {
                Some(name) if name == atom!("cpu_timestamp") => parsed.has_processor_time = true,
                Some(name) => parsed.flags = parsed.flags | Flags::named(name)?,
                None if session.tracer.is_some() => return None,
                None => parsed.tracer = Some(Tracer::from_option(atom!("tracer"), item)?),
            }
        }
        Some(parsed)
    }
}
