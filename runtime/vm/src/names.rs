//! Registered names of processes and ports. Looking one up takes no lock.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use beamc_term::{Atom, Port};

use crate::collections::AppendMap;
use crate::process::table;
use crate::tracing::{self, Event};
use crate::{Peer, ports};

const FREE: u64 = 0;

/// By atom number: the key of the peer that has the name. Like atoms, entries are never removed.
static HOLDERS: AppendMap<AtomicU64> = AppendMap::new();
static PORT_NAMES: Mutex<BTreeMap<Port, Atom>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegisterError {
    NotAlive,
    AlreadyNamed,
    NameTaken,
}

#[inline]
fn holder(name: Atom) -> Option<&'static AtomicU64> {
    HOLDERS.get(name.number().into(), |_| true)
}

#[inline]
pub fn whereis(name: Atom) -> Option<Peer> {
    Some(holder(name)?.load(Acquire)).filter(|&key| key != FREE).map(Peer::from_key)
}

/// Lets `change` read or set the name of a peer, with nothing else doing so meanwhile.
fn with_name<R>(peer: Peer, change: impl FnOnce(&mut Option<Atom>) -> R) -> Option<R> {
    match peer {
        Peer::Process(pid) => table::slot(pid)?.with_name(pid, change),
        Peer::Port(port) => {
            let mut names = PORT_NAMES.lock().expect("panics abort");
            let mut name = names.remove(&port);
            let result = change(&mut name);
            names.extend(name.map(|name| (port, name)));
            Some(result)
        }
    }
}

pub fn register(name: Atom, peer: Peer) -> Result<(), RegisterError> {
    let holder =
        HOLDERS.get_or_insert(name.number().into(), |_| true, || Box::leak(Box::default()));
    let take_name = |own: &mut Option<Atom>| {
        if own.is_some() {
            return Err(RegisterError::AlreadyNamed);
        }
        let taken = holder.compare_exchange(FREE, peer.key(), AcqRel, Acquire);
        taken.map(|_| *own = Some(name)).map_err(|_| RegisterError::NameTaken)
    };
    let result = with_name(peer, take_name).ok_or(RegisterError::NotAlive)?;
    // A port that closes after this check releases the name itself.
    match peer {
        Peer::Port(port) if !ports::is_alive(port) => {
            release_port(port);
            Err(RegisterError::NotAlive)
        }
        _ => result.inspect(|()| tracing::get().peer_event(peer, Event::Registered(name))),
    }
}

/// False if nobody had the name.
pub fn unregister(name: Atom) -> bool {
    let Some(peer) = whereis(name) else { return false };
    let give_up =
        |own: &mut Option<Atom>| own.take_if(|own| *own == name).map(|_| release(name, peer));
    let report = |()| tracing::get().peer_event(peer, Event::Unregistered(name));
    with_name(peer, give_up).flatten().map(report).is_some()
}

pub fn name_of(peer: Peer) -> Option<Atom> {
    with_name(peer, |name| *name).flatten()
}

pub fn registered() -> impl Iterator<Item = Atom> {
    let held = HOLDERS.iter().filter(|(_, holder)| holder.load(Acquire) != FREE);
    held.map(|(number, _)| Atom::from_number(number as u32))
}

/// Frees the name of a port. Call it once the port no longer counts as alive.
pub fn release_port(port: Port) {
    with_name(port.into(), |own| own.take().map(|name| release(name, port.into())));
}

pub(crate) fn release(name: Atom, peer: Peer) {
    if let Some(holder) = holder(name) {
        let _ = holder.compare_exchange(peer.key(), FREE, AcqRel, Acquire);
    }
}
