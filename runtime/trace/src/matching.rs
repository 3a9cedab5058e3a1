//! Running a match specification on an event, with its effects on the tracee.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use beamc_ets::match_spec::{Compiled, Effect, Machine, Tracee};
use beamc_interp::probe::Activation;
use beamc_term::{Heap, Pid, Term, atom};
use beamc_vm::process::Frame;
use beamc_vm::tracing::CONTROL_WORD;
use beamc_vm::{FromTerm, Location, Peer, Process, names};

use crate::{FlagList, Flags, Session, sequential, tracee};

pub type Specification = Arc<Compiled>;

/// Where a specification is run.
pub(crate) struct Scene<'a> {
    pub session: &'a Arc<Session>,
    pub peer: Peer,
    pub process: Option<&'a Process>,
    pub call: Option<&'a Activation<'a>>,
}

/// What a specification has asked for.
#[derive(Clone, Copy)]
pub(crate) struct Verdict<'a> {
    /// `false` for no message, `true` for a plain one, or a term to add to it.
    pub message: Term<'a>,
    pub wants_return: bool,
    pub wants_exception: bool,
}

impl Verdict<'_> {
    pub const PLAIN: Verdict<'static> =
        Verdict { message: Term::TRUE, wants_return: false, wants_exception: false };

    /// `None` if there is to be no message.
    pub fn extra(&self) -> Option<&[Term<'_>]> {
        match self.message.as_bool() {
            Some(is_wanted) => is_wanted.then_some(&[]),
            None => Some(std::slice::from_ref(&self.message)),
        }
    }
}

impl Scene<'_> {
    pub fn run<'h>(
        &'h self,
        specification: &'h Compiled,
        list: Term<'h>,
        heap: &'h Heap,
    ) -> Verdict<'h> {
        let own_pid = self.process.map_or(Pid::new(0), Process::pid);
        let mut machine = Machine::new(specification.program(), heap, own_pid);
        machine.tracee = Some(self);
        let matches = machine.run(list).is_some();
        let asked = machine.trace;
        Verdict {
            message: asked.message.unwrap_or(matches.into()),
            wants_return: asked.return_trace || asked.exception_trace,
            wants_exception: asked.exception_trace,
        }
    }

    /// Whether the tracee has been told to be silent, perhaps by the specification just run.
    pub fn is_silent(&self) -> bool {
        tracee::get(self.peer, self.session).is_some_and(|(_, flags)| flags.has(Flags::SILENT))
    }

    fn callers(&self, depth: usize) -> Vec<Location> {
        self.call.map(|call| call.callers(depth)).unwrap_or_default()
    }

    /// The process that the first argument names, if there are `count` of them, and the others.
    fn target<'a, 'h>(
        &self,
        arguments: &'a [Term<'h>],
        count: usize,
    ) -> Option<(Peer, &'a [Term<'h>])> {
        if arguments.len() < count {
            return Some((self.peer, arguments));
        }
        let named = arguments[0]
            .as_atom()
            .and_then(names::whereis)
            .map_or(arguments[0], |peer| peer.term());
        let pid = named.as_pid().filter(|&pid| beamc_vm::is_alive(pid))?;
        Some((pid.into(), &arguments[1..]))
    }

    /// Returns whether anything has changed.
    fn change_flags(&self, target: Peer, off: FlagList, on: FlagList) -> bool {
        let own = tracee::get(self.peer, self.session).map(|(tracer, _)| tracer);
        let tracer = on.tracer.or(off.tracer).or(own).or(self.session.tracer);
        tracee::change(target, self.session, |old| {
            let flags = old.map_or(Flags::NONE, |(_, flags)| flags);
            Some((tracer?, (flags - off.flags) | on.flags))
        })
    }
}

impl Tracee for Scene<'_> {
    fn perform<'h>(
        &self,
        effect: Effect,
        arguments: &[Term<'h>],
        heap: &'h Heap,
    ) -> Option<Term<'h>> {
        let undefined = atom!("undefined").term();
        Some(match effect {
            Effect::IsSequential => (!sequential::token(self.process?, heap).is_nil()).into(),
            Effect::GetToken => sequential::token(self.process?, heap),
            Effect::SetToken => {
                sequential::set(self.process?, arguments[0].as_atom()?, arguments[1], heap)?;
                Term::TRUE
            }
            Effect::GetControlWord => heap.make(CONTROL_WORD.load(Relaxed)),
            Effect::SetControlWord => heap.make(CONTROL_WORD.swap(arguments[0].as_int()?, Relaxed)),
            Effect::Caller => self.callers(1).pop().map_or(undefined, |at| at.function_term(heap)),
            Effect::CallerLine => self.callers(1).pop().map_or(undefined, |at| {
                let source = at.source.map(|(file, line)| heap.make((heap.string(&file), line)));
                heap.make((at.module, at.function, at.arity, source.unwrap_or(undefined)))
            }),
            Effect::Stacktrace => {
                let wanted =
                    arguments.first().map_or(Some(usize::MAX), |&depth| usize::from_term(depth))?;
                heap.list(&self.callers(wanted.min(beamc_vm::backtrace_depth())))
            }
            Effect::ProcessDump => {
                let frame = Frame { locations: self.callers(usize::MAX), terms: Vec::new() };
                heap.binary(Frame::backtrace([frame]).as_bytes())
            }
            Effect::Silent => {
                let is_silent = arguments[0].as_bool()?;
                tracee::change(self.peer, self.session, |old| {
                    let (tracer, flags) = old?;
                    Some((
                        tracer,
                        if is_silent { flags | Flags::SILENT } else { flags - Flags::SILENT },
                    ))
                });
                Term::TRUE
            }
            Effect::EnableTrace | Effect::DisableTrace => {
                let (target, flag) = self.target(arguments, 2)?;
                let list =
                    FlagList { flags: Flags::named(flag[0].as_atom()?)?, ..FlagList::default() };
                match effect {
                    Effect::EnableTrace => self.change_flags(target, FlagList::default(), list),
                    _ => self.change_flags(target, list, FlagList::default()),
                };
                Term::TRUE
            }
            Effect::Trace => {
                let (target, lists) = self.target(arguments, 3)?;
                let parse =
                    |list| FlagList::parse(list, self.session).filter(|it| !it.has_processor_time);
                self.change_flags(target, parse(lists[0])?, parse(lists[1])?).into()
            }
        })
    }
}
