//! What each signal does to the process that it reaches.

use beamc_term::{OwnedTerm, atom};

use super::{ExitKind, Peer, Signal, confirm_unlink};
use crate::process::relations::Link;
use crate::process::{Process, Status, Stopped};
use crate::tracing::Event;

impl Process {
    /// Applies what is in the inbox. The process must be stopped, and `activity` says from what.
    #[inline]
    pub(crate) fn handle_signals(&mut self, activity: Status) {
        if self.slot.has_signals() {
            self.handle_all_signals(activity);
        }
    }

    #[inline(never)]
    fn handle_all_signals(&mut self, activity: Status) {
        let mut signals = self.slot.take_signals().into_iter();
        while !self.is_exiting() {
            let Some(signal) = signals.next() else { return };
            let is_exit = matches!(signal, Signal::Exit { .. });
            self.apply(signal, activity);
            if is_exit {
                self.slot.exit_signal_handled();
            }
        }
        self.slot.return_signals(signals.collect());
    }

    /// Applies what is in the inbox, as far as that can be done inside a native. True if that was
    /// all of it.
    #[inline]
    pub fn handle_light_signals(&self) -> bool {
        !self.slot.has_signals() || self.handle_until_heavy_signal()
    }

    #[inline(never)]
    fn handle_until_heavy_signal(&self) -> bool {
        let mut signals = self.slot.take_signals().into_iter();
        while let Some(signal) = signals.as_slice().first() {
            let is_exit = matches!(signal, Signal::Exit { .. });
            if self.is_heavy(signal) {
                self.slot.return_signals(signals.collect());
                self.give_way_at_next_poll();
                return false;
            }
            signals.next().into_iter().for_each(|signal| self.apply_light(signal));
            if is_exit {
                self.slot.exit_signal_handled();
            }
        }
        true
    }

    /// Whether the process is exiting, or will be once it has handled its signals.
    pub fn is_doomed(&self) -> bool {
        if self.is_exiting() || !crate::process::table::has_exit_pending(self.pid()) {
            return self.is_exiting();
        }
        let is_linked = |peer: &Peer| {
            matches!(self.relations.borrow().links.get(peer.key()), Some(Link::Active { .. }))
        };
        let signals = self.slot.take_signals();
        let is_doomed = signals.iter().any(|signal| {
            matches!(signal, Signal::Exit { from, kind, .. }
                if self.is_heavy(signal) && (*kind == ExitKind::Explicit || is_linked(from)))
        });
        self.slot.return_signals(signals);
        is_doomed
    }

    /// Whether the signal needs the process stopped, or may end it.
    #[inline]
    fn is_heavy(&self, signal: &Signal) -> bool {
        match signal {
            Signal::Task(_) => true,
            Signal::Exit { reason, kind, .. } => self.is_fatal(reason, *kind == ExitKind::Explicit),
            _ => false,
        }
    }

    fn is_fatal(&self, reason: &OwnedTerm, is_explicit: bool) -> bool {
        match self.traps_exits.get() {
            true => is_explicit && reason.term() == atom!("kill"),
            false => reason.term() != atom!("normal"),
        }
    }

    #[inline(always)]
    pub(super) fn apply(&mut self, signal: Signal, activity: Status) {
        match signal {
            Signal::Task(task) => task(Some(&mut Stopped::new(self, activity))),
            signal => self.apply_light(signal),
        }
    }

    #[inline(always)]
    fn apply_light(&self, signal: Signal) {
        match signal {
            Signal::Message(message) => self.receive_owned(message, false),
            Signal::AliasMessage { alias, message, has_priority } => {
                if let Some(alias) = self.use_alias(alias) {
                    self.receive_owned(message, has_priority && alias.accepts_priority);
                }
            }
            Signal::Traced(letter) => letter.open(self),
            Signal::Monitor { id, by } => self.relations.borrow_mut().watchers.insert(id, by),
            Signal::Demonitor { id } => {
                let _dropped_after_the_borrow = self.relations.borrow_mut().watchers.remove(id);
            }
            Signal::Down { id, reason } => self.monitor_triggered(id, reason),
            Signal::Timeout(id) => self.timer_fired(id),
            Signal::Exit { from, reason, kind: ExitKind::Explicit } => {
                self.exit_signalled(from, reason, true, false);
            }
            Signal::Exit { from, reason, kind: ExitKind::Link } => self.peer_exited(from, reason),
            Signal::Link { from } => self.linked_by(from),
            Signal::Unlink { from, id } => self.unlinked_by(from, id),
            Signal::UnlinkDone { from, id } => self.unlink_confirmed(from.into(), id),
            Signal::Task(_) => unreachable!("a task is heavy"),
        }
    }

    fn peer_exited(&self, peer: Peer, reason: OwnedTerm) {
        let link = self.relations.borrow_mut().links.remove(peer.key());
        if let Some(Link::Active { has_priority }) = link {
            if self.is_marked() && !self.is_fatal(&reason, false) {
                self.report_regardless(Event::GettingUnlinked(peer.term()));
            }
            self.exit_signalled(peer, reason, false, has_priority);
        }
    }

    /// Acts on an exit signal from a process or port of any node.
    pub fn exit_signalled<'p>(
        &'p self,
        from: impl beamc_term::ToTerm<'p>,
        reason: OwnedTerm,
        is_explicit: bool,
        has_priority: bool,
    ) {
        if self.is_fatal(&reason, is_explicit) {
            let is_kill = is_explicit && reason.term() == atom!("kill");
            self.start_exiting(if is_kill {
                atom!("killed").term()
            } else {
                self.heap.adopt(reason)
            });
        } else if self.traps_exits.get() {
            self.receive(self.heap.make((atom!("EXIT"), from, reason)), has_priority);
        }
    }

    fn linked_by(&self, peer: Peer) {
        let links = &mut self.relations.borrow_mut().links;
        if links.get(peer.key()).is_none() {
            links.insert(peer.key(), Link::Active { has_priority: false });
            self.report(Event::GettingLinked(peer.term()));
        }
    }

    fn unlinked_by(&self, peer: Peer, id: u32) {
        let mut relations = self.relations.borrow_mut();
        if let Some(Link::Active { .. }) = relations.links.get(peer.key()) {
            relations.links.remove(peer.key());
            self.report(Event::GettingUnlinked(peer.term()));
        }
        drop(relations);
        confirm_unlink(self.pid(), peer, id);
    }

    fn unlink_confirmed(&self, peer: Peer, id: u32) {
        let links = &mut self.relations.borrow_mut().links;
        if matches!(links.get(peer.key()), Some(&Link::Unlinking(awaited)) if awaited == id) {
            links.remove(peer.key());
        }
    }
}
