//! Pids, ports and references, of this node and of others.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::UNIX_EPOCH;

use beamc_abi::term::{PID_TAG, PORT_TAG, kind};

use crate::{Atom, Heap, Term};

macro_rules! local_identifier {
    ($(#[$doc:meta])* $name:ident, $tag:ident, $view:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(transparent)]
        pub struct $name(u64);

        impl $name {
            pub const MAX_NUMBER: u64 = u64::MAX >> 8;

            /// Keeps the low 56 bits of `number`.
            #[inline]
            pub const fn new(number: u64) -> Self {
                Self(number << 8 | $tag)
            }

            /// The one that a node gives out after `count` others. With 32-bit addresses the numbers
            /// wrap around sooner, so that a NIF can hold one in a word.
            #[inline]
            pub const fn nth(count: u64) -> Self {
                Self::new(if usize::BITS == 32 { count % (1 << 27) } else { count })
            }

            #[inline]
            pub const fn number(self) -> u64 {
                self.0 >> 8
            }

            #[inline]
            pub const fn term(self) -> Term<'static> {
                Term::immediate(self.0)
            }
        }

        impl From<$name> for Term<'_> {
            #[inline]
            fn from(identifier: $name) -> Self {
                identifier.term()
            }
        }

        impl Term<'_> {
            /// Only of this node.
            #[inline]
            pub const fn $view(self) -> Option<$name> {
                if self.raw() & 0xFF == $tag { Some($name(self.raw())) } else { None }
            }
        }
    };
}

local_identifier!(
    /// A process of this node.
    Pid, PID_TAG, as_pid
);
local_identifier!(
    /// A port of this node.
    Port, PORT_TAG, as_port
);

/// A reference of this node. Its identity is `id` alone.
#[derive(Clone, Copy, Debug)]
pub struct Reference {
    pub id: u64,
    /// The process that it is, or was, an alias of.
    pub owner: Option<Pid>,
}

impl Reference {
    /// A reference that differs from all others.
    #[inline]
    pub fn unique() -> Reference {
        // Threads take numbers in batches, so that they seldom touch the shared counter.
        const BATCH: u64 = 1 << 10;
        // Counting from the time keeps them apart from those that an earlier run has stored.
        static NEXT_BATCH: LazyLock<AtomicU64> = LazyLock::new(|| {
            let microseconds = UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
            AtomicU64::new((microseconds * 64 + 1).next_multiple_of(BATCH))
        });
        thread_local!(static NEXT: Cell<u64> = const { Cell::new(0) });
        let mut id = NEXT.get();
        if id.is_multiple_of(BATCH) {
            id = NEXT_BATCH.fetch_add(BATCH, Ordering::Relaxed);
        }
        NEXT.set(id + 1);
        Reference { id, owner: None }
    }

    #[inline]
    pub fn unique_alias(owner: Pid) -> Reference {
        Reference { owner: Some(owner), ..Reference::unique() }
    }
}

impl PartialEq for Reference {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Reference {}

impl std::hash::Hash for Reference {
    #[inline]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u64(self.id);
    }
}

/// One incarnation of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node {
    pub name: Atom,
    pub creation: u32,
}

impl Node {
    pub(crate) const fn pack(self) -> u64 {
        join(self.name.number(), self.creation)
    }

    pub(crate) fn unpack(word: u64) -> Node {
        Node { name: Atom::from_number((word >> 32) as u32), creation: word as u32 }
    }
}

const fn join(high: u32, low: u32) -> u64 {
    (high as u64) << 32 | low as u64
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ExternalPid {
    pub node: Node,
    pub id: u32,
    pub serial: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ExternalPort {
    pub node: Node,
    pub id: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ExternalReference<'h> {
    pub node: Node,
    /// In the order of the external format: least significant first.
    pub numbers: &'h [u32],
}

impl<'h> Term<'h> {
    /// Only of this node. A resource is a reference too.
    #[inline]
    pub fn as_reference(self) -> Option<Reference> {
        let (header, body) = self.body_in(kind::Family { mask: 0xEF, value: kind::REFERENCE })?;
        let owner = if header as u8 == kind::REFERENCE { body[1] } else { 0 };
        Some(Reference { id: body[0], owner: Term::immediate(owner).as_pid() })
    }

    pub fn as_external_pid(self) -> Option<ExternalPid> {
        let &[node, number] = self.body_of(kind::EXTERNAL_PID)? else { return None };
        let (id, serial) = (number as u32, (number >> 32) as u32);
        Some(ExternalPid { node: Node::unpack(node), id, serial })
    }

    pub fn as_external_port(self) -> Option<ExternalPort> {
        let &[node, id] = self.body_of(kind::EXTERNAL_PORT)? else { return None };
        Some(ExternalPort { node: Node::unpack(node), id })
    }

    pub fn as_external_reference(self) -> Option<ExternalReference<'h>> {
        let (header, body) = self.body_in(kind::Family::only(kind::EXTERNAL_REFERENCE))?;
        let count = crate::word::extra(header) as usize;
        // SAFETY: `Heap::external_reference` put that many numbers after the node.
        let numbers = unsafe { std::slice::from_raw_parts(body[1..].as_ptr().cast(), count) };
        Some(ExternalReference { node: Node::unpack(body[0]), numbers })
    }
}

impl Heap {
    #[inline]
    pub fn reference(&self, reference: Reference) -> Term<'_> {
        let owner = reference.owner.map_or(0, |pid| pid.0);
        self.raw_object(kind::REFERENCE, 0, &[reference.id, owner])
    }

    pub fn external_pid(&self, pid: ExternalPid) -> Term<'_> {
        self.raw_object(kind::EXTERNAL_PID, 0, &[pid.node.pack(), join(pid.serial, pid.id)])
    }

    pub fn external_port(&self, port: ExternalPort) -> Term<'_> {
        self.raw_object(kind::EXTERNAL_PORT, 0, &[port.node.pack(), port.id])
    }

    pub fn external_reference(&self, reference: ExternalReference<'_>) -> Term<'_> {
        let pairs = reference.numbers.chunks(2);
        let pairs = pairs.map(|pair| join(pair.get(1).copied().unwrap_or(0), pair[0]));
        let body: smallvec::SmallVec<[u64; 4]> =
            std::iter::once(reference.node.pack()).chain(pairs).collect();
        self.raw_object(kind::EXTERNAL_REFERENCE, reference.numbers.len() as u32, &body)
    }
}
