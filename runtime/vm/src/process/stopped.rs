//! A process between two stretches of its code, when it can be looked into and collected.
#![allow(unsafe_code)]

use std::ops::Deref;
use std::sync::atomic::Ordering;

use beamc_abi::image::{Entry, LinkedModule};
use beamc_term::{Collection, LiteralArea, Term};

use super::{Frame, Process, Status};
use crate::code::{self, image};
use crate::machine::sites;
use crate::machine::walk::{Call, Walk};
use crate::trace::{self, Location};

pub struct Stopped<'a> {
    process: &'a mut Process,
    /// What it was doing, unless it waits or is suspended.
    activity: Status,
}

impl Deref for Stopped<'_> {
    type Target = Process;

    fn deref(&self) -> &Process {
        self.process
    }
}

impl<'a> Stopped<'a> {
    pub(crate) fn new(process: &'a mut Process, activity: Status) -> Stopped<'a> {
        Stopped { process, activity }
    }

    pub fn status(&self) -> Status {
        match () {
            () if self.suspensions.get() > 0 => Status::Suspended,
            () if !self.has_work() => Status::Waiting,
            () => self.activity,
        }
    }

    pub fn collect(&mut self, kind: Collection) {
        self.process.collect(kind);
    }

    /// Gives back all spare memory. The process has not asked for it, and is not charged.
    pub(crate) fn compact(&mut self) {
        self.process.mailbox.get_mut().shrink();
        self.process.collect(Collection::Compact);
        self.process.heap.set_poll_at(crate::scheduler::SLICE_REDUCTIONS);
    }

    pub(crate) fn evacuate(&mut self, areas: &[&LiteralArea]) {
        self.process.evacuate(areas);
    }

    /// Where the process is, newest frame first.
    pub fn locations(&self, depth: usize) -> Vec<Location> {
        let is_hibernating = self.is_waiting.get() && self.context.target.get() != 0;
        let first = match is_hibernating {
            true => Some(Location::of_function(
                beamc_term::atom!("erlang"),
                beamc_term::atom!("hibernate"),
                3,
            )),
            false => trace::entering(self.process),
        };
        // SAFETY: the process is suspended.
        unsafe { trace::locations(self.process, first, depth) }
    }

    /// Whether the process is entering, or would return into, the machine code of `module`.
    pub fn runs_compiled(&self, module: &'static LinkedModule) -> bool {
        self.compiled_modules().any(|running| std::ptr::eq(running, module))
    }

    /// The module of each piece of machine code that the process is entering or would return into.
    pub fn compiled_modules(&self) -> impl Iterator<Item = &'static LinkedModule> {
        let entering = sites::module_at(self.context.target.get()).map(|(_, module, _)| module);
        entering.into_iter().chain(self.calls().filter_map(|call| match call {
            Call::Compiled { site, .. } => Some(&image::modules()[site.frames.module as usize]),
            Call::Interpreted(_) => None,
        }))
    }

    /// The machine code that the process has polled on entering, with its arguments in place.
    pub fn entering_address(&self) -> Option<u64> {
        Some(self.context.target.get()).filter(|&at| at != 0 && self.callee().as_fun().is_none())
    }

    /// Makes the process call `entry` in place of the function that it is entering.
    ///
    /// # Safety
    ///
    /// That function must return its result in the usual way, and not in several registers.
    pub unsafe fn redirect(&mut self, entry: &'static Entry) {
        assert_eq!(self.stack.arguments, u16::from(entry.arity));
        self.context.callee.set(code::fun_of(entry).raw());
        self.context.target.set(entry.code.load(Ordering::Acquire));
    }

    /// The stack, newest frame first. The first holds the arguments of a call that is being made.
    pub fn frames(&self) -> impl Iterator<Item = Frame<'_>> {
        let all = self.stack.words(&self.context);
        let below = move |roots: u64| (roots - all.as_ptr() as u64) as usize / size_of::<u64>();
        let terms = |words: &[u64]| {
            // The interpreter's own words look like immediates of no type.
            let has_type = |term: &Term| {
                !term.is_immediate()
                    || term.is_small()
                    || term.is_atom()
                    || term.is_nil()
                    || term.is_pid()
                    || term.is_port()
            };
            words.iter().rev().map(|&word| self.root(word)).filter(has_type).collect()
        };
        let entering = trace::entering(self.process).map(|location| Frame {
            locations: vec![location],
            terms: terms(&all[below(self.context.roots.get())..]),
        });
        // SAFETY: the process is suspended.
        let mut walk = unsafe { Walk::new(&self.process.context) }.peekable();
        entering.into_iter().chain(std::iter::from_fn(move || {
            let (call, position) = walk.next()?;
            let start = walk.peek().map_or(0, |(_, older)| below(older.roots()));
            let terms = terms(&all[start..below(position.roots())]);
            Some(Frame { locations: trace::of_call(&call, usize::MAX), terms })
        }))
    }

    /// Each run of words that the interpreter keeps on the stack, newest first.
    pub fn interpreted_frames(&self) -> impl Iterator<Item = &[u64]> {
        self.calls().filter_map(|call| match call {
            Call::Interpreted(words) => Some(words),
            Call::Compiled { .. } => None,
        })
    }

    /// How many of its calls would catch an exception.
    pub fn catch_level(&self) -> usize {
        self.calls().filter(Call::catches).count()
    }

    fn calls(&self) -> impl Iterator<Item = Call<'_>> {
        // SAFETY: the process is suspended.
        unsafe { Walk::new(&self.process.context) }.map(|(call, _)| call)
    }
}
