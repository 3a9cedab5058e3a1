//! From what processes and ports do to trace messages.

use std::sync::Arc;

use beamc_term::{Atom, Heap, Pid, Term, atom};
use beamc_vm::process::Start;
use beamc_vm::tracing::{self, Event, Mark, Tracing};
use beamc_vm::{Bif, Peer, Process, Stopped, remote};

use crate::matching::{Scene, Verdict};
use crate::tracee::{self, Attachment};
use crate::{Filter, Flags, Session, Settings, Tracer, accounts, call, profile, sequential};

/// Call this before any process runs. `polled` is [`Tracing::polled`].
pub fn install(polled: fn(&mut Stopped<'_>) -> bool) {
    tracing::install(Box::leak(Box::new(Events { polled })));
}

struct Events {
    polled: fn(&mut Stopped<'_>) -> bool,
}

/// A process or a port, with those that are to hear of it.
struct Subject<'a> {
    peer: Peer,
    process: Option<&'a Process>,
    attachments: Arc<[Attachment]>,
}

impl<'a> Subject<'a> {
    fn of(process: &'a Process) -> Subject<'a> {
        let peer = process.pid().into();
        let is_heard = process.has_mark(Mark::Traced) && !process.is_sensitive();
        let attachments = if is_heard { tracee::attachments(peer) } else { Arc::default() };
        Subject { peer, process: Some(process), attachments }
    }

    fn with(&self, wanted: Flags) -> impl Iterator<Item = &Attachment> {
        self.attachments.iter().filter(move |it| it.flags.has(wanted))
    }

    fn report(&self, wanted: Flags, tag: Atom, details: &[Term<'_>]) {
        for Attachment { tracer, flags, .. } in self.with(wanted) {
            tracer.report(self.peer, *flags, &[&[tag.term()], details].concat());
        }
    }

    /// Reports the birth or death of the subject, or a change to its links or name.
    fn report_life(&self, tag: Atom, details: &[Term<'_>]) {
        let wanted =
            if matches!(self.peer, Peer::Port(_)) { Flags::PORTS } else { Flags::PROCESSES };
        self.report(wanted, tag, details);
    }

    /// Reports a message, if the session's filter lets the list of `matched` through.
    fn report_message(&self, wanted: Flags, parts: &[Term<'_>], matched: &[Term<'_>]) {
        for Attachment { session, tracer, flags } in self.with(wanted) {
            let settings = session.settings();
            let filter =
                if wanted == Flags::SEND { &settings.send } else { &settings.receive }.clone();
            drop(settings);
            let (heap, scene) = (
                Heap::new(),
                Scene { session, peer: self.peer, process: self.process, call: None },
            );
            let verdict = match &filter {
                Filter::All => Verdict::PLAIN,
                Filter::None => continue,
                Filter::Matching(specification) => {
                    scene.run(specification, heap.make(matched), &heap)
                }
            };
            let is_silent = matches!(filter, Filter::Matching(_)) && scene.is_silent();
            if let Some(extra) = verdict.extra().filter(|_| !is_silent) {
                tracer.report(self.peer, *flags, &[parts, extra].concat());
            }
        }
    }

    fn report_collection(&self, tag: Atom, words: usize) {
        if let Some(process) =
            self.process.filter(|_| self.with(Flags::COLLECTIONS).next().is_some())
        {
            let heap = Heap::new();
            let info = [(atom!("wordsize"), words)].into_iter().chain(process.collection_info());
            self.report(Flags::COLLECTIONS, tag, &[heap.list(info)]);
        }
    }

    fn handle(&self, event: Event<'_>) {
        let undefined = atom!("undefined").term();
        match event {
            Event::Sending { to, message, is_lost } => {
                let tag =
                    if is_lost { atom!("send_to_non_existing_process") } else { atom!("send") };
                self.report_message(Flags::SEND, &[tag.term(), message, to], &[to, message]);
            }
            Event::Received { message, sender, .. } => {
                let node = sender.and_then(Term::node_name).unwrap_or(remote::node_name());
                let matched =
                    [node.term(), sender.filter(|it| it.is_pid()).unwrap_or(undefined), message];
                self.report_message(Flags::RECEIVE, &[atom!("receive").term(), message], &matched);
            }
            Event::TimedOut => {
                let timeout = atom!("timeout").term();
                let matched = [atom!("clock_service").term(), undefined, timeout];
                self.report_message(Flags::RECEIVE, &[atom!("receive").term(), timeout], &matched);
            }
            Event::Linked(to) => {
                if let Some(to) = to.as_pid() {
                    self.pass_on(to, Flags::ON_LINK, Flags::ON_FIRST_LINK);
                }
                self.report_life(atom!("link"), &[to]);
            }
            Event::Unlinked(from) => self.report_life(atom!("unlink"), &[from]),
            Event::GettingLinked(by) => self.report_life(atom!("getting_linked"), &[by]),
            Event::GettingUnlinked(by) => self.report_life(atom!("getting_unlinked"), &[by]),
            Event::Registered(name) => self.report_life(atom!("register"), &[name.term()]),
            Event::Unregistered(name) => self.report_life(atom!("unregister"), &[name.term()]),
            Event::Collecting { is_major: true } => {
                self.report_collection(atom!("gc_major_start"), 0)
            }
            Event::Collecting { .. } => self.report_collection(atom!("gc_minor_start"), 0),
            Event::Collected { is_major, reclaimed } => {
                let tag = if is_major { atom!("gc_major_end") } else { atom!("gc_minor_end") };
                self.report_collection(tag, reclaimed);
            }
            Event::OverHeapLimit => self.report_collection(atom!("gc_max_heap_size"), 0),
            Event::Opened { by, name } => {
                let name =
                    Atom::intern(&String::from_utf8_lossy(name)).map_or(undefined, Atom::term);
                self.report_life(atom!("open"), &[by.term(), name]);
            }
            Event::Exited { reason, name } => {
                let tag = if self.process.is_some() { atom!("exit") } else { atom!("closed") };
                self.report_life(tag, &[reason]);
                name.into_iter().for_each(|name| self.handle(Event::Unregistered(name)));
                if self.process.is_some() {
                    self.report(Flags::EXITING, atom!("out_exited"), &[Term::small(0)]);
                }
                tracee::forget(self.peer);
            }
            Event::Taken { .. } | Event::StackDropped => {}
        }
    }

    /// Gives `heir` the flags of each session that has set `always` or `once`.
    fn pass_on(&self, heir: Pid, always: Flags, once: Flags) {
        for Attachment { session, tracer, flags } in self.with(always | once) {
            let used_up = if flags.has(once) { always | once } else { Flags::NONE };
            tracee::change(heir.into(), session, |_| Some((*tracer, *flags - used_up)));
            tracee::change(self.peer, session, |own| own.map(|(by, flags)| (by, flags - used_up)));
        }
    }
}

fn attach_defaults(peer: Peer, defaults: fn(&Settings) -> Option<(Tracer, Flags)>) {
    for session in Session::all() {
        let Some(default) = defaults(&session.settings()) else { continue };
        tracee::change(peer, &session, |_| Some(default));
    }
}

impl Tracing for Events {
    fn process_event(&self, process: &Process, event: Event<'_>) {
        accounts::follow(process, event);
        if !matches!(event, Event::Taken { .. }) {
            Subject::of(process).handle(event);
        }
        sequential::follow(process, event);
        match event {
            Event::StackDropped => call::forget_calls(process),
            Event::Exited { .. } => profile::exited(process),
            _ => {}
        }
    }

    fn peer_event(&self, peer: Peer, event: Event<'_>) {
        if matches!(peer, Peer::Process(pid) if !tracing::has_mark(pid, Mark::Traced) || tracing::has_mark(pid, Mark::Sensitive))
        {
            return;
        }
        if let Event::Opened { .. } = event {
            attach_defaults(peer, |settings| settings.new_ports);
        }
        Subject { peer, process: None, attachments: tracee::attachments(peer) }.handle(event);
    }

    fn spawned(
        &self,
        parent: Option<&Process>,
        child: &Process,
        start: Start<'_>,
        is_linked: bool,
    ) {
        attach_defaults(child.pid().into(), |settings| settings.new_processes);
        profile::spawned(child);
        let Some(parent) = parent else { return };
        sequential::pass_on(parent, child);
        Subject::of(parent).pass_on(child.pid(), Flags::ON_SPAWN, Flags::ON_FIRST_SPAWN);
        if is_linked {
            Subject::of(parent).pass_on(child.pid(), Flags::ON_LINK, Flags::ON_FIRST_LINK);
        }
        let heap = Heap::new();
        let call = heap.make((start.module, start.function, start.arguments));
        let sides = [
            (parent, child, atom!("spawn"), atom!("link")),
            (child, parent, atom!("spawned"), atom!("getting_linked")),
        ];
        for (one, other, spawn, link) in sides {
            let subject = Subject::of(one);
            subject.report_life(spawn, &[other.pid().term(), call]);
            if is_linked {
                subject.report_life(link, &[other.pid().term()]);
            }
        }
    }

    fn scheduled(&self, process: &Stopped<'_>, is_in: bool) {
        let (subject, wanted) = (Subject::of(process), Flags::RUNNING | Flags::RUNNING_PROCESSES);
        if !is_in {
            accounts::stop_clock(process);
        }
        if subject.with(wanted).next().is_some() {
            let (heap, tag) = (Heap::new(), if is_in { atom!("in") } else { atom!("out") });
            subject.report(wanted, tag, &[position(process, &heap)]);
        }
        profile::scheduled(process, is_in);
        if is_in {
            accounts::start_clock(process);
        }
    }

    fn woke(&self, scheduler: usize, since: i64) {
        profile::woke(scheduler, since);
    }

    fn polled(&self, process: &mut Stopped<'_>) -> bool {
        (self.polled)(process)
    }

    fn token<'h>(&self, process: &Process, heap: &'h Heap) -> Term<'h> {
        sequential::token(process, heap)
    }

    fn flag_bits(&self, pid: Pid) -> u32 {
        tracee::get(pid.into(), &Session::legacy()).map_or(0, |(_, flags)| flags.0)
    }

    fn sequential_tracer(&self, new: Option<Term<'_>>) -> Bif<Term<'static>> {
        sequential::system_tracer(new)
    }

    fn reset_sequential_traces(&self) {
        sequential::reset();
    }
}

/// The function that a process is in, or 0.
pub(crate) fn position<'h>(process: &Stopped<'_>, heap: &'h Heap) -> Term<'h> {
    process.locations(1).pop().map_or(Term::small(0), |at| at.function_term(heap))
}
