//! A process between two stretches of its code, when it can be looked into and collected.
#![allow(unsafe_code)]

use std::ops::Deref;

use beamc_abi::image::LinkedModule;
use beamc_term::{Collection, LiteralArea};

use super::{Process, Status};
use crate::code::image;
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
        let is_it = |index: usize| std::ptr::eq(&image::modules()[index], module);
        sites::module_at(self.context.target.get()).is_some_and(|(index, ..)| is_it(index))
            || self.calls().any(
                |call| matches!(call, Call::Compiled { site, .. } if is_it(site.frames.module as usize)),
            )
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
