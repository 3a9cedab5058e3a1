//! The end of a process.

use beamc_term::{OwnedTerm, Term, atom};

use super::Process;
use super::relations::Link;
use crate::signal::{self, ExitKind, Peer, Signal};
use crate::tracing::Event;
use crate::{halt, ports};

impl Process {
    pub(crate) fn finish_normally(&self) {
        self.finish(atom!("normal").term());
    }

    /// Exits by its own doing. Whoever has asked to be told by now gets the real reason.
    pub(crate) fn finish(&self, reason: Term<'_>) {
        self.handle_light_signals();
        self.start_exiting(reason);
    }

    /// `reason` must be on this process's heap. The process runs no further than its next poll.
    pub(crate) fn start_exiting(&self, reason: Term<'_>) {
        if !self.is_exiting() {
            self.exit_reason.set(reason.raw());
            let name = self.slot.start_exiting(self.pid());
            if self.is_marked() {
                self.report_regardless(Event::Exited { reason, name });
                self.slot.clear_marks();
            }
        }
    }

    /// Releases all that the process holds, and then tells its links and monitors.
    #[inline(never)]
    pub(crate) fn exit(self: Box<Self>) {
        let (pid, reason) = (self.pid(), self.root(self.exit_reason.get()));
        if self.is_system {
            halt::crash(&format!("System process {} terminated: {reason}", pid.term()));
        }
        self.stop_timer();
        if self.extras.borrow().is_some() {
            let hooks = std::mem::take(&mut self.extras_mut().exit_hooks);
            hooks.into_iter().for_each(|hook| hook());
            crate::remote::get().exited(&self, reason);
            self.extras.take();
        }
        // Once the process is out of the table, nothing waits for it before freeing literals.
        let reason = OwnedTerm::lasting(reason);
        let reason = reason.term();
        let late_signals = self.slot.vacate(pid);
        let relations = self.relations.take();
        for (key, link) in relations.links.into_entries() {
            match (Peer::from_key(key), link) {
                (_, Link::Unlinking(_)) => {}
                (Peer::Process(to), _) => signal::exit(pid.into(), to, reason, ExitKind::Link),
                (Peer::Port(port), _) => {
                    ports::signal(port, ports::Signal::Exit { from: pid, reason, is_linked: true });
                }
            }
        }
        for (id, handle) in relations.handles.into_entries() {
            if let Some(monitor) = handle.monitor {
                self.release_target(id, monitor.target);
            }
        }
        // A monitor that was taken back on the way must not be answered.
        let mut watchers = relations.watchers;
        for signal in &late_signals {
            if let Signal::Demonitor { id } = signal {
                watchers.remove(*id);
            }
        }
        for (id, watcher) in watchers.into_entries() {
            watcher.notify(id, reason);
        }
        late_signals.into_iter().for_each(|signal| signal.bounce(pid));
    }
}
