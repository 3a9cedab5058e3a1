//! Moving running processes between a module's machine code and its twin.
//!
//! The two agree on the arguments of a *plain* function, so a process can cross where it enters one.
//! It leaves machine code at the function's poll, and the twin at a hook that diverts the call.
#![allow(unsafe_code)]

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, MutexGuard};

use beamc_abi::image::{Entry, LinkedModule};
use beamc_beam_file::FunctionIndex;
use beamc_interp::probe::Hook;
use beamc_term::Atom;
use beamc_vm::process::table;
use beamc_vm::tracing::{self, Mark};
use beamc_vm::{Stopped, code};

use crate::twin;

/// A process polls at each of so many calls. If it has not left by then, only its usual polls move it.
const EAGER_POLLS: u32 = 10_000;
/// Searching a stack takes time in proportion to its depth.
const POLLS_BETWEEN_SEARCHES: u32 = 64;

/// By atom number: the modules that have ever been set aside.
static MODULES: Mutex<BTreeMap<u32, Crossings>> = Mutex::new(BTreeMap::new());

struct Crossings {
    linked: &'static LinkedModule,
    is_set_aside: bool,
    /// By the address of each plain function.
    functions: HashMap<u64, Crossing>,
}

/// The entries are made when they are first needed, because they cannot be freed.
struct Crossing {
    index: usize,
    into_twin: Option<&'static Entry>,
    out_of_twin: Option<&'static Hook>,
}

#[derive(Default)]
struct Polls(u32);

fn modules() -> MutexGuard<'static, BTreeMap<u32, Crossings>> {
    MODULES.lock().expect("panics abort")
}

impl Crossings {
    fn new(linked: &'static LinkedModule) -> Crossings {
        let indices: HashMap<_, _> = twin::of(linked).functions.iter().copied().zip(0..).collect();
        let functions = code::plain_functions(linked).filter_map(|(name, arity, address)| {
            Some((
                address,
                Crossing {
                    index: *indices.get(&(name, arity))?,
                    into_twin: None,
                    out_of_twin: None,
                },
            ))
        });
        Crossings { linked, is_set_aside: false, functions: functions.collect() }
    }

    fn lead_out_of_twin(&mut self) {
        let linked = self.linked;
        let hooks = self.functions.iter_mut().map(|(&address, crossing)| {
            let hook = crossing.out_of_twin.get_or_insert_with(|| {
                let entry = new_entry(linked, crossing.index);
                // SAFETY: it is the plain function of that name and arity.
                unsafe { code::bind_compiled(entry, address) };
                Box::leak(Box::new(Hook::Divert(entry)))
            });
            (crossing.index, *hook)
        });
        let hooks: HashMap<_, _> = hooks.collect();
        twin::of(linked).set_hooks(|index| hooks.get(&index).copied());
    }

    fn way_into_twin(&mut self, address: u64) -> Option<&'static Entry> {
        let crossing = self.functions.get_mut(&address).filter(|_| self.is_set_aside)?;
        let entry =
            *crossing.into_twin.get_or_insert_with(|| new_entry(self.linked, crossing.index));
        // The function may have got or lost a hook since the last time.
        twin::of(self.linked).bind(entry, FunctionIndex(crossing.index as u32));
        Some(entry)
    }
}

fn new_entry(linked: &'static LinkedModule, index: usize) -> &'static Entry {
    let (name, arity) = twin::of(linked).functions[index];
    code::private_entry(Atom::from_number(linked.name), name, arity)
}

pub fn set_aside(linked: &'static LinkedModule, is_set_aside: bool) {
    let mut modules = modules();
    let crossings = modules.entry(linked.name).or_insert_with(|| Crossings::new(linked));
    crossings.is_set_aside = is_set_aside;
    if !is_set_aside {
        crossings.lead_out_of_twin();
    }
}

fn runs_code_set_aside(process: &Stopped<'_>) -> bool {
    let modules = modules();
    process.compiled_modules().any(|it| modules.get(&it.name).is_some_and(|it| it.is_set_aside))
}

/// Marks each process that has to move, before it handles any later signal.
pub fn find_processes() {
    for pid in table::pids() {
        beamc_vm::visit(pid, move |process| {
            if let Some(process) = process.filter(|process| runs_code_set_aside(process)) {
                process.with_extension(|polls: &mut Polls| polls.0 = 0);
                tracing::set_mark(pid, Mark::Moving, true);
            }
        });
    }
}

/// As [`tracing::Tracing::polled`].
pub fn polled(process: &mut Stopped<'_>) -> bool {
    let entering =
        process.entering_address().and_then(|at| Some((process.compiled_modules().next()?, at)));
    let entry =
        entering.and_then(|(linked, at)| modules().get_mut(&linked.name)?.way_into_twin(at));
    if let Some(entry) = entry {
        // SAFETY: only plain functions have a crossing.
        unsafe { process.redirect(entry) };
    }
    let polls = process.with_extension(|polls: &mut Polls| {
        polls.0 = polls.0.wrapping_add(1);
        polls.0
    });
    if (entry.is_some() || polls.is_multiple_of(POLLS_BETWEEN_SEARCHES))
        && !runs_code_set_aside(process)
    {
        tracing::set_mark(process.pid(), Mark::Moving, false);
        return false;
    }
    polls < EAGER_POLLS
}
