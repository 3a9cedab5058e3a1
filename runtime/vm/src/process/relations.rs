//! Links, monitors and aliases, as one process sees them. Only its owner touches them.

use beamc_term::{Atom, OwnedTerm, Reference, Term, atom};

use super::Process;
use crate::collections::SmallMap;
use crate::signal::{self, Peer, Signal, Watcher};
use crate::{ports, remote, time};

#[derive(Clone, Copy)]
pub enum Link {
    Active {
        has_priority: bool,
    },
    /// Until the peer confirms this unlink, a link that it asks for is from before it, and void.
    Unlinking(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Monitored {
    Peer(Peer),
    /// A name that was not registered, as that of a process or of a port.
    NoProcess,
    NoPort,
    TimeOffset,
    /// On another node. [`remote::Remote`] knows what.
    Remote,
}

pub struct Monitor {
    pub target: Monitored,
    /// The registered name by which the target was found.
    pub name: Option<Atom>,
    /// In place of `'DOWN'` or `'CHANGE'`.
    pub tag: Option<OwnedTerm>,
    pub has_priority: bool,
}

impl Monitor {
    pub fn of(target: Monitored) -> Monitor {
        Monitor { target, name: None, tag: None, has_priority: false }
    }
}

/// What ends an alias, besides `unalias/1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AliasEnd {
    Nothing,
    Reply,
    Demonitor,
    /// A reply ends the monitor too.
    ReplyOrDemonitor,
}

#[derive(Clone, Copy, Debug)]
pub struct Alias {
    pub end: AliasEnd,
    pub accepts_priority: bool,
}

/// What a reference of the process's own stands for.
pub struct Handle {
    pub monitor: Option<Monitor>,
    alias: Option<Alias>,
    was_alias: bool,
}

#[derive(Default)]
pub struct Relations {
    pub links: SmallMap<Link>,
    pub handles: SmallMap<Handle>,
    pub watchers: SmallMap<Watcher>,
}

impl Relations {
    pub fn allocated_bytes(&self) -> usize {
        self.links.allocated_bytes()
            + self.handles.allocated_bytes()
            + self.watchers.allocated_bytes()
    }

    pub fn set_link(&mut self, peer: Peer, link: Link) -> Option<Link> {
        match self.links.get_mut(peer.key()) {
            Some(existing) => Some(std::mem::replace(existing, link)),
            None => {
                self.links.insert(peer.key(), link);
                None
            }
        }
    }

    /// Ends the monitor, and the alias if that goes with it.
    #[inline]
    fn take_monitor(&mut self, id: u64) -> Option<(Monitor, bool)> {
        let handle = self.handles.get_mut(id)?;
        let taken = (handle.monitor.take()?, handle.was_alias);
        if handle.alias.is_none_or(|alias| alias.end != AliasEnd::Nothing) {
            self.handles.remove(id);
        }
        Some(taken)
    }
}

impl Process {
    /// False if the peer does not exist.
    pub fn link(&self, peer: Peer, has_priority: bool) -> bool {
        if peer == Peer::Process(self.pid()) {
            return true;
        }
        let before = self.relations.borrow_mut().set_link(peer, Link::Active { has_priority });
        let is_linked = matches!(before, Some(Link::Active { .. }))
            || match peer {
                Peer::Process(pid) => signal::link(self.pid().into(), pid),
                Peer::Port(port) => ports::signal(port, ports::Signal::Link(self.pid())),
            };
        if !is_linked {
            self.relations.borrow_mut().links.remove(peer.key());
        }
        is_linked
    }

    pub fn unlink(&self, peer: Peer) {
        let mut relations = self.relations.borrow_mut();
        if !matches!(relations.links.get(peer.key()), Some(Link::Active { .. })) {
            return;
        }
        let Peer::Process(pid) = peer else {
            relations.links.remove(peer.key());
            drop(relations);
            return ports::unlink(peer, self.pid());
        };
        let id = Reference::unique().id as u32;
        relations.set_link(peer, Link::Unlinking(id));
        drop(relations);
        if !signal::deliver(pid, Signal::Unlink { from: self.pid().into(), id }) {
            self.relations.borrow_mut().links.remove(peer.key());
        }
    }

    pub fn links(&self) -> Vec<Peer> {
        let relations = self.relations.borrow();
        let active = relations.links.iter().filter(|(_, link)| matches!(link, Link::Active { .. }));
        active.map(|&(key, _)| Peer::from_key(key)).collect()
    }

    pub fn alias(&self, alias: Alias) -> Reference {
        self.add_handle(None, Some(alias))
    }

    #[inline]
    pub(super) fn add_handle(&self, monitor: Option<Monitor>, alias: Option<Alias>) -> Reference {
        let reference = Reference { owner: alias.map(|_| self.pid()), ..Reference::unique() };
        let handle = Handle { monitor, alias, was_alias: alias.is_some() };
        self.relations.borrow_mut().handles.insert(reference.id, handle);
        reference
    }

    /// False if it was not an active alias of this process.
    pub fn unalias(&self, id: u64) -> bool {
        let handles = &mut self.relations.borrow_mut().handles;
        let Some(handle) = handles.get_mut(id) else { return false };
        let was_active = handle.alias.take().is_some();
        if handle.monitor.is_none() {
            handles.remove(id);
        }
        was_active
    }

    /// Admits one message through an alias. Returns the alias, if it was active.
    #[inline]
    pub fn use_alias(&self, id: u64) -> Option<Alias> {
        let alias = self.relations.borrow().handles.get(id)?.alias?;
        match alias.end {
            AliasEnd::Reply => drop(self.unalias(id)),
            AliasEnd::ReplyOrDemonitor => drop(self.demonitor(id)),
            AliasEnd::Nothing | AliasEnd::Demonitor => {}
        }
        Some(alias)
    }

    #[inline]
    pub fn monitor(&self, monitor: Monitor, alias: Option<Alias>) -> Reference {
        let (target, by) = (monitor.target, self.pid());
        let reference = self.add_handle(Some(monitor), alias);
        let id = reference.id;
        let exists = match target {
            Monitored::Peer(Peer::Process(pid)) => {
                pid == by || signal::deliver(pid, Signal::Monitor { id, by: Watcher::Process(by) })
            }
            Monitored::Peer(Peer::Port(port)) => {
                ports::signal(port, ports::Signal::Monitor { id, by })
            }
            Monitored::TimeOffset => {
                time::watch_offset(id, by);
                true
            }
            Monitored::Remote => true,
            Monitored::NoProcess | Monitored::NoPort => false,
        };
        if !exists {
            // As a signal, so that it follows all that the target sent.
            signal::down(by, id, atom!("noproc").term());
        }
        reference
    }

    /// Returns the target, unless there was no such monitor or it has been triggered.
    #[inline]
    pub fn demonitor(&self, id: u64) -> Option<Monitored> {
        let (monitor, _) = self.relations.borrow_mut().take_monitor(id)?;
        self.release_target(id, monitor.target);
        Some(monitor.target)
    }

    #[inline]
    pub(super) fn release_target(&self, id: u64, target: Monitored) {
        match target {
            Monitored::Peer(Peer::Process(pid)) => {
                signal::deliver(pid, Signal::Demonitor { id });
            }
            Monitored::Peer(Peer::Port(port)) => {
                ports::signal(port, ports::Signal::Demonitor { id });
            }
            Monitored::TimeOffset => time::unwatch_offset(id),
            Monitored::Remote => remote::get().demonitor(self, id),
            Monitored::NoProcess | Monitored::NoPort => {}
        }
    }

    /// Each monitor's target, with the name it was found by.
    pub fn monitors(&self) -> Vec<(Monitored, Option<Atom>)> {
        let relations = self.relations.borrow();
        let monitors = relations.handles.iter().filter_map(|(_, handle)| handle.monitor.as_ref());
        let others = monitors.filter(|monitor| {
            ![Monitored::Peer(self.pid().into()), Monitored::Remote].contains(&monitor.target)
        });
        others.map(|monitor| (monitor.target, monitor.name)).collect()
    }

    pub fn monitored_by<'h>(&self, heap: &'h beamc_term::Heap) -> Vec<beamc_term::Term<'h>> {
        let holder = |(_, watcher): &(u64, Watcher)| match watcher {
            Watcher::Process(pid) => Some(pid.term()),
            Watcher::Callback(callback) => callback.holder(heap),
        };
        self.relations.borrow().watchers.iter().filter_map(holder).collect()
    }

    /// Whether anything can give the process a priority message.
    pub fn accepts_priority_messages(&self) -> bool {
        let relations = self.relations.borrow();
        relations.links.iter().any(|(_, link)| matches!(link, Link::Active { has_priority: true }))
            || relations.handles.iter().any(|(_, handle)| {
                handle.alias.is_some_and(|alias| alias.accepts_priority)
                    || handle.monitor.as_ref().is_some_and(|monitor| monitor.has_priority)
            })
    }

    pub(crate) fn monitor_triggered(&self, id: u64, reason: OwnedTerm) {
        let taken = self.relations.borrow_mut().take_monitor(id);
        if let Some((monitor, was_alias)) = taken {
            self.notify(id, &monitor, was_alias, self.heap.adopt(reason));
        }
    }

    /// Triggers a monitor of [`Monitored::Remote`]. `object` is on this process's heap.
    pub fn remote_down(&self, id: u64, object: Term<'_>, reason: OwnedTerm) {
        let taken = self.relations.borrow_mut().take_monitor(id);
        if let Some((monitor, was_alias)) = taken {
            let tag = monitor.tag.unwrap_or(atom!("DOWN").into());
            let reference = Reference { id, owner: was_alias.then(|| self.pid()) };
            let message = self.heap.make((tag, reference, atom!("process"), object, reason));
            self.receive(message, monitor.has_priority);
        }
    }

    pub(crate) fn time_offset_changed(&self, id: u64, offset: i64) {
        if let Some(Handle { monitor: Some(monitor), was_alias, .. }) =
            self.relations.borrow().handles.get(id)
        {
            self.notify(id, monitor, *was_alias, self.heap.make(offset));
        }
    }

    fn notify<'p>(&'p self, id: u64, monitor: &Monitor, was_alias: bool, info: Term<'p>) {
        let heap = &self.heap;
        let (tag, kind, object) = match monitor.target {
            Monitored::Peer(Peer::Process(pid)) => (atom!("DOWN"), atom!("process"), pid.term()),
            Monitored::Peer(Peer::Port(port)) => (atom!("DOWN"), atom!("port"), port.term()),
            Monitored::NoProcess | Monitored::Remote => {
                (atom!("DOWN"), atom!("process"), Term::NIL)
            }
            Monitored::NoPort => (atom!("DOWN"), atom!("port"), Term::NIL),
            Monitored::TimeOffset => {
                (atom!("CHANGE"), atom!("time_offset"), atom!("clock_service").term())
            }
        };
        let tag = monitor.tag.as_ref().map_or(tag.term(), |tag| heap.copy_owned(tag));
        let object = monitor.name.map_or(object, |name| heap.make((name, remote::node_name())));
        let reference = Reference { id, owner: was_alias.then(|| self.pid()) };
        self.receive(heap.make((tag, reference, kind, object, info)), monitor.has_priority);
    }
}
