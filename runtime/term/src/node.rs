//! This node's identity, and the numbers by which the outside knows its pids, ports and references.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use smallvec::{SmallVec, smallvec};

use crate::external::resources;
use crate::{Atom, ExternalPid, ExternalPort, ExternalReference, Heap, Node, Pid, Port};
use crate::{Reference, Term, atom};

static LOCAL: AtomicU64 = AtomicU64::new(Node::UNNAMED.pack());
/// The nodes whose identifiers have been printed, so that the text can be read back.
static PRINTED: Mutex<BTreeMap<u32, Node>> = Mutex::new(BTreeMap::new());

const PID_ID_BITS: u32 = 28;
/// The first number of a reference has no more, for the sake of old encodings.
const REFERENCE_FIRST_BITS: u32 = 18;

impl Node {
    /// This node while it is not distributed.
    pub const UNNAMED: Node = Node { name: atom!("nonode@nohost"), creation: 0 };

    #[inline]
    pub fn local() -> Node {
        Node::unpack(LOCAL.load(Ordering::Acquire))
    }

    pub fn set_local(node: Node) {
        LOCAL.store(node.pack(), Ordering::Release);
    }

    /// The first number in the text of the node's identifiers: 0 for this node.
    pub fn printed_number(self) -> u32 {
        if self == Node::local() {
            return 0;
        }
        let number = self.name.number() + 1;
        PRINTED.lock().unwrap_or_else(PoisonError::into_inner).insert(number, self);
        number
    }

    pub fn from_printed_number(number: u32) -> Option<Node> {
        match number {
            0 => Some(Node::local()),
            _ => PRINTED.lock().unwrap_or_else(PoisonError::into_inner).get(&number).copied(),
        }
    }
}

impl Term<'_> {
    /// The name of the node that a pid, port or reference is from.
    #[inline]
    pub fn node_name(self) -> Option<Atom> {
        if self.as_pid().is_some() || self.as_port().is_some() || self.as_reference().is_some() {
            return Some(Node::local().name);
        }
        let pid = self.as_external_pid().map(|pid| pid.node);
        let port = self.as_external_port().map(|port| port.node);
        Some(pid.or(port).or(self.as_external_reference().map(|reference| reference.node))?.name)
    }
}

impl Pid {
    /// As other nodes see it.
    #[inline]
    pub fn external(self) -> ExternalPid {
        let (id, serial) = (self.number() % (1 << PID_ID_BITS), self.number() >> PID_ID_BITS);
        ExternalPid { node: Node::local(), id: id as u32, serial: serial as u32 }
    }
}

impl Port {
    /// As other nodes see it.
    #[inline]
    pub fn external(self) -> ExternalPort {
        ExternalPort { node: Node::local(), id: self.number() }
    }
}

impl Reference {
    /// As other nodes see it, least significant first: three numbers, and two more in an alias.
    pub fn numbers(self) -> SmallVec<[u32; 5]> {
        let (first, rest) =
            (self.id % (1 << REFERENCE_FIRST_BITS), self.id >> REFERENCE_FIRST_BITS);
        let mut numbers = smallvec![first as u32, rest as u32, (rest >> 32) as u32];
        if let Some(owner) = self.owner {
            numbers.extend([owner.number() as u32, (owner.number() >> 32) as u32]);
        }
        numbers
    }
}

/// Each of these makes a local term if the node is this one, and gives `None` if this node could
/// never have had such an identifier.
impl Heap {
    pub fn any_pid(&self, pid: ExternalPid) -> Option<Term<'_>> {
        if pid.node != Node::local() {
            return Some(self.external_pid(pid));
        }
        let number = u64::from(pid.serial) << PID_ID_BITS | u64::from(pid.id);
        (pid.id >> PID_ID_BITS == 0 && number <= Pid::MAX_NUMBER).then(|| Pid::new(number).term())
    }

    pub fn any_port(&self, port: ExternalPort) -> Option<Term<'_>> {
        if port.node != Node::local() {
            return Some(self.external_port(port));
        }
        (port.id <= Port::MAX_NUMBER).then(|| Port::new(port.id).term())
    }

    pub fn any_reference(&self, reference: ExternalReference<'_>) -> Option<Term<'_>> {
        if reference.node != Node::local() {
            return Some(self.external_reference(reference));
        }
        let join = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
        let (first, rest, owner) = match *reference.numbers {
            [first, low, high] => (first, join(low, high), None),
            [first, low, high, a, b] => (first, join(low, high), Some(Pid::new(join(a, b)))),
            _ => return None,
        };
        if first >> REFERENCE_FIRST_BITS != 0 {
            return None;
        }
        Some(match rest.checked_mul(1 << REFERENCE_FIRST_BITS) {
            Some(rest) => resources::revive(self, Reference { id: rest | u64::from(first), owner }),
            // Stock BEAM makes such numbers, and unnamed nodes cannot tell each other's apart.
            None => self.external_reference(reference),
        })
    }
}
