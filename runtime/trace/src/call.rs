//! What happens when a function that has patterns is called, and when that call ends.

use std::sync::Arc;

use beamc_interp::probe::{Activation, Catcher, Outcome, Probe};
use beamc_term::{Heap, Term, atom};
use beamc_vm::tracing::Mark;
use beamc_vm::{Class, Location, Peer, Process};

use crate::accounts::{self, Key, Resource};
use crate::function::{Function, Patterns, Scope};
use crate::matching::{Scene, Verdict};
use crate::{Flags, Session, Specification, Tally, Tracer, tracee};

pub(crate) struct Watcher {
    pub function: &'static Function,
    pub at_export: bool,
}

/// Someone who is to hear how a call ends.
struct Listener {
    session: Arc<Session>,
    /// Otherwise, whoever traces the process by then.
    meta_tracer: Option<Tracer>,
    wants_exception: bool,
}

/// What is to be done when a call ends. The interpreter's frame for it holds its index.
struct Pending {
    function: &'static Function,
    listeners: Vec<Listener>,
    /// The sessions that are to hear where the process goes on.
    return_to: Vec<Arc<Session>>,
    /// What was being charged before the call.
    tallies: Vec<(Key, Option<Arc<Tally>>)>,
}

#[derive(Default)]
struct Calls {
    pending: Vec<Pending>,
    /// Known while one throw passes through several calls, so the stack is searched only once.
    throw_is_caught: Option<bool>,
}

pub(crate) fn forget_calls(process: &Process) {
    for pending in process.with_extension(std::mem::take::<Calls>).pending.into_iter().rev() {
        restore_tallies(process, pending.tallies);
    }
}

fn restore_tallies(process: &Process, tallies: Vec<(Key, Option<Arc<Tally>>)>) {
    for (key, tally) in tallies {
        accounts::switch(process, key, tally, 0);
    }
}

/// The tracer and the flags that `session` has set on the process, if it traces calls.
fn call_tracing(process: &Process, session: &Session) -> Option<(Tracer, Flags)> {
    let is_heard = process.has_mark(Mark::Traced) && !process.is_sensitive();
    let (tracer, flags) = is_heard.then(|| tracee::get(process.pid().into(), session))??;
    flags.has(Flags::CALL).then_some((tracer, flags))
}

impl Pending {
    fn is_empty(&self) -> bool {
        self.listeners.is_empty() && self.return_to.is_empty() && self.tallies.is_empty()
    }

    fn add_return_to(&mut self, sessions: Vec<Arc<Session>>) {
        for session in sessions {
            if self.return_to.iter().all(|known| known.id != session.id) {
                self.return_to.push(session);
            }
        }
    }

    /// Takes on a tail call that nobody listens to, so that a loop does not grow the stack.
    fn absorb(&mut self, call: Pending) {
        self.add_return_to(call.return_to);
        for (key, tally) in call.tallies {
            if self.tallies.iter().all(|(known, _)| *known != key) {
                self.tallies.push((key, tally));
            }
        }
    }

    fn listen(
        &mut self,
        session: &Arc<Session>,
        meta_tracer: Option<Tracer>,
        verdict: Verdict<'_>,
    ) {
        if verdict.wants_return {
            let wants_exception = verdict.wants_exception;
            self.listeners.push(Listener {
                session: session.clone(),
                meta_tracer,
                wants_exception,
            });
        }
    }

    fn begin(&mut self, call: &Activation<'_>, session: &Arc<Session>, patterns: &Patterns) {
        let (process, function) = (call.process(), self.function);
        let peer = Peer::from(process.pid());
        let (heap, scene) =
            (Heap::new(), Scene { session, peer, process: Some(process), call: Some(call) });
        let report = |tracer: Tracer, flags: Flags, verdict: Verdict<'_>| {
            let Some(extra) = verdict.extra() else { return };
            let (name, arity) = function.name;
            let arguments =
                if flags.has(Flags::ARITY) { heap.make(arity) } else { call.arguments(&heap) };
            let parts = [atom!("call").term(), heap.make((function.module, name, arguments))];
            tracer.report(peer, flags, &[&parts, extra].concat());
        };
        if let Some((scope, specification)) = &patterns.calls
            && let Some((tracer, flags)) =
                call_tracing(process, session).filter(|it| it.0.0 != peer)
        {
            let verdict = judge(&scene, specification, call, &heap);
            // The specification may have changed the flags.
            let flags = match specification {
                Some(_) => tracee::get(peer, session).map_or(Flags::NONE, |(_, flags)| flags),
                None => flags,
            };
            if !flags.has(Flags::SILENT) {
                report(tracer, flags, verdict);
                self.listen(session, None, verdict);
                if *scope == Scope::Local
                    && flags.has(Flags::RETURN_TO)
                    && verdict.extra().is_some()
                {
                    self.return_to.push(session.clone());
                }
            }
        }
        if let Some((tracer, specification)) = &patterns.meta
            && tracer.0 != peer
            && tracer.is_alive()
            && !process.is_sensitive()
        {
            let verdict = judge(&scene, specification, call, &heap);
            report(*tracer, Flags::TIMESTAMP, verdict);
            self.listen(session, Some(*tracer), verdict);
        }
        patterns.count.iter().for_each(|counter| counter.count());
        for (resource, tally) in
            [(Resource::Time, &patterns.time), (Resource::Memory, &patterns.memory)]
        {
            if tally.as_ref().is_some_and(|tally| !tally.is_paused())
                && call_tracing(process, session).is_some()
            {
                let key = Key { session: session.id, resource };
                self.tallies.push((key, accounts::switch(process, key, tally.clone(), 1)));
            }
        }
    }

    fn tell_listeners(&self, call: &Activation<'_>, outcome: Outcome<'_>) {
        let (process, heap, (name, arity)) = (call.process(), Heap::new(), self.function.name);
        let has_raised = matches!(outcome, Outcome::Raised { .. });
        for listener in self.listeners.iter().rev().filter(|it| it.wants_exception || !has_raised) {
            let meta = listener.meta_tracer.map(|tracer| (tracer, Flags::TIMESTAMP));
            let tracing = meta.or_else(|| call_tracing(process, &listener.session));
            let Some((tracer, flags)) = tracing.filter(|_| listener.session.is_alive()) else {
                continue;
            };
            let (tag, result) = match outcome {
                Outcome::Returned(value) => (atom!("return_from"), value),
                Outcome::Raised { class: Class::Throw, reason } if !is_throw_caught(call) => (
                    atom!("exception_from"),
                    heap.make((atom!("error"), (atom!("nocatch"), reason))),
                ),
                Outcome::Raised { class, reason } => {
                    (atom!("exception_from"), heap.make((class.atom(), reason)))
                }
            };
            let function = heap.make((self.function.module, name, arity));
            tracer.report(process.pid().into(), flags, &[tag.term(), function, result]);
        }
    }
}

fn judge<'h>(
    scene: &'h Scene<'_>,
    specification: &'h Option<Specification>,
    call: &'h Activation<'_>,
    heap: &'h Heap,
) -> Verdict<'h> {
    let run =
        |specification: &'h Specification| scene.run(specification, call.arguments(heap), heap);
    specification.as_ref().map_or(Verdict::PLAIN, run)
}

fn is_throw_caught(call: &Activation<'_>) -> bool {
    let known = call.process().with_extension(|calls: &mut Calls| calls.throw_is_caught);
    let is_caught = known.unwrap_or_else(|| call.is_caught());
    call.process().with_extension(|calls: &mut Calls| calls.throw_is_caught = Some(is_caught));
    is_caught
}

fn report_return_to(process: &Process, sessions: &[Arc<Session>], place: Option<Location>) {
    let heap = Heap::new();
    let place: Term = place.map_or(atom!("undefined").term(), |at| at.function_term(&heap));
    for (tracer, flags) in sessions.iter().filter_map(|session| call_tracing(process, session)) {
        if flags.has(Flags::RETURN_TO) {
            tracer.report(process.pid().into(), flags, &[atom!("return_to").term(), place]);
        }
    }
}

impl Probe for Watcher {
    fn called(&self, call: &Activation<'_>) -> Option<usize> {
        let (function, process) = (self.function, call.process());
        if !process.has_mark(Mark::Traced) && !function.concerns_all() {
            return None;
        }
        let mut pending =
            Pending { function, listeners: Vec::new(), return_to: Vec::new(), tallies: Vec::new() };
        for (session, patterns) in function.watches().iter() {
            if function.is_at_export(patterns) == self.at_export {
                pending.begin(call, session, patterns);
            }
        }
        if pending.is_empty() {
            return None;
        }
        let can_merge = pending.listeners.is_empty() && call.returns_to_probe();
        process.with_extension(|calls: &mut Calls| match calls.pending.last_mut() {
            Some(outer) if can_merge => {
                outer.absorb(pending);
                None
            }
            _ => {
                calls.pending.push(pending);
                Some(calls.pending.len() - 1)
            }
        })
    }

    fn ended(&self, call: &Activation<'_>, index: usize, outcome: Outcome<'_>) {
        let process = call.process();
        let take = |calls: &mut Calls| calls.pending.drain(index.min(calls.pending.len())..).next();
        let Some(mut pending) = process.with_extension(take) else { return };
        restore_tallies(process, std::mem::take(&mut pending.tallies));
        pending.tell_listeners(call, outcome);
        // `None` while the way leads through more watched calls. Only the last of them reports it.
        let destination = match outcome {
            Outcome::Returned(_) if pending.return_to.is_empty() => return,
            Outcome::Returned(_) => (!call.returns_to_probe()).then(|| call.callers(1).pop()),
            Outcome::Raised { .. } => match call.catcher() {
                Catcher::Probe => None,
                Catcher::Function(place) => Some(place),
                Catcher::None => return,
            },
        };
        match destination {
            Some(place) => {
                process.with_extension(|calls: &mut Calls| calls.throw_is_caught = None);
                report_return_to(process, &pending.return_to, place);
            }
            None => {
                process.with_extension(|calls: &mut Calls| {
                    calls.pending.last_mut().into_iter().for_each(|outer| {
                        outer.add_return_to(std::mem::take(&mut pending.return_to))
                    });
                })
            }
        }
    }
}
