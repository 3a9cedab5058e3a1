//! Watching calls, for tracing.
//!
//! Before each function is an [`Op::Probe`] that calls jump over, until a [`Hook`] is set there and
//! they are patched. An export is watched by leading its entry through a [`Stub`]. To see how a call
//! ends, a probe puts a frame under it that returns to [`RETURNED`] and catches at [`RAISED`].
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use beamc_abi::bits::CONTEXT_HEADER;
use beamc_abi::context::{Context, Native};
use beamc_abi::image::{ENTRY_BIF, Entry};
use beamc_abi::term::{SMALL_SHIFT, small};
use beamc_term::{Atom, Heap, Term};
use beamc_vm::interpreter::{self, Caller};
use beamc_vm::{Class, FromTerm, Location, Process, code};

use crate::machine::{self, Machine, Pc, next};
use crate::mark::Mark;
use crate::module;
use crate::op::{Op, Operand};
use crate::run::has_header;

pub(crate) static RETURNED: Op = Op::EndProbe { has_raised: false };
static RAISED: Op = Op::EndProbe { has_raised: true };

/// What runs in place of a function's first instruction.
pub enum Hook {
    Probe(Box<dyn Probe>),
    /// The call goes to this entry instead.
    Divert(&'static Entry),
}

pub trait Probe: Send + Sync {
    /// Gives a number if [`Probe::ended`] is to be called with it.
    fn called(&self, call: &Activation<'_>) -> Option<usize>;
    fn ended(&self, call: &Activation<'_>, number: usize, outcome: Outcome<'_>);
}

#[derive(Clone, Copy)]
pub enum Outcome<'a> {
    Returned(Term<'a>),
    Raised { class: Class, reason: Term<'a> },
}

/// What an exception meets first.
pub enum Catcher {
    Probe,
    Function(Option<Location>),
    None,
}

/// A call that is beginning or has ended, with the stack under it.
pub struct Activation<'a> {
    context: &'a Context,
    frames: &'a [u64],
    arguments: &'a [Term<'a>],
}

impl<'a> Activation<'a> {
    pub fn process(&self) -> &'a Process {
        // SAFETY: the machine is running it.
        unsafe { interpreter::process_of(self.context) }
    }

    /// As a list. A bitstring that is being matched shows as what is left of it.
    pub fn arguments<'h>(&'h self, heap: &'h Heap) -> Term<'h> {
        heap.list(self.arguments.iter().map(|&argument| {
            let rest = argument.as_bits().filter(|_| has_header(argument, CONTEXT_HEADER));
            rest.map_or(argument, |bits| heap.slice(bits))
        }))
    }

    fn stack(&self) -> impl Iterator<Item = Caller<'a>> {
        // SAFETY: the machine waits for the probe.
        unsafe { interpreter::callers(self.context, self.frames) }
    }

    /// The functions that the call returns to, the nearest first.
    pub fn callers(&self, depth: usize) -> Vec<Location> {
        self.stack().flat_map(|caller| caller.locations(depth)).take(depth).collect()
    }

    /// Whether it is a tail call from another that a probe waits for.
    pub fn returns_to_probe(&self) -> bool {
        // A run with only its first word has no function to return to.
        let caller =
            self.stack().find(|caller| caller.frames().is_none_or(|words| words.len() > 1));
        caller.and_then(|caller| caller.frames()?.last()) == Some(&Mark::Return.word(&RETURNED))
    }

    fn catchers(&self) -> impl Iterator<Item = Catcher> {
        self.stack().flat_map(|caller| {
            let words = caller.frames().unwrap_or_default().iter().rev().copied();
            let marks =
                words.filter(|&word| matches!(Mark::of(word), Some(Mark::Try | Mark::Catch)));
            let handlers = marks.map(|word| match Mark::op(word) {
                op if std::ptr::eq(op, &RAISED) => Catcher::Probe,
                op => Catcher::Function(module::describe(op as u64)),
            });
            let is_compiled_handler = caller.frames().is_none() && caller.catches();
            handlers.chain(
                is_compiled_handler.then(|| Catcher::Function(caller.locations(usize::MAX).pop())),
            )
        })
    }

    pub fn catcher(&self) -> Catcher {
        self.catchers().next().unwrap_or(Catcher::None)
    }

    pub fn is_caught(&self) -> bool {
        self.catchers().any(|catcher| matches!(catcher, Catcher::Function(_)))
    }
}

pub(crate) fn store(place: &AtomicPtr<Hook>, hook: Option<&'static Hook>) {
    place.store(hook.map_or(std::ptr::null(), std::ptr::from_ref).cast_mut(), Release);
}

impl Machine<'_> {
    fn activation(&self, arity: u8) -> Activation<'_> {
        Activation {
            context: self.context,
            frames: self.frames(),
            arguments: self.arguments(arity),
        }
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn probe(&mut self, pc: Pc, arity: u8, hook: &AtomicPtr<Hook>) -> Pc {
        let hook = hook.load(Acquire);
        // SAFETY: only `store` writes it, with null or a hook that is never freed.
        match unsafe { hook.as_ref() } {
            None => {}
            Some(Hook::Divert(entry)) => return self.call_export(entry),
            Some(Hook::Probe(probe)) => {
                if let Some(number) = probe.called(&self.activation(arity)) {
                    self.push(small(hook as usize as i64));
                    self.push(small(number as i64));
                    self.push(Mark::Try.word(&RAISED));
                    self.push(Mark::Return.word(&RETURNED));
                }
            }
        }
        next(pc)
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn end_probe(&mut self, has_raised: bool) -> Pc {
        self.drop_words(1);
        let [number, hook] = [(); 2].map(|()| (self.pop() >> SMALL_SHIFT) as usize);
        let first = self.get(Operand::x(0));
        let outcome = match Class::from_term(first).filter(|_| has_raised) {
            Some(class) => Outcome::Raised { class, reason: self.get(Operand::x(1)) },
            None => Outcome::Returned(first),
        };
        // SAFETY: `probe` pushed the address of a hook, and those are never freed.
        if let Hook::Probe(probe) = unsafe { &*(hook as *const Hook) } {
            probe.ended(&self.activation(0), number, outcome);
        }
        if has_raised { self.handle_exception() } else { self.return_from(0) }
    }
}

/// A probe, and then a call of what the export would have run.
pub struct Stub {
    /// It is to be bound as the export would be. That of a BIF has its native from the start.
    pub inner: &'static Entry,
    /// The probe, the call of `inner`, and the call of the export for [`Stub::leave`].
    ops: [Op; 3],
}

/// By the address of the export.
static STUBS: Mutex<BTreeMap<usize, &Stub>> = Mutex::new(BTreeMap::new());

impl Stub {
    #[cold]
    pub fn of(export: &'static Entry) -> &'static Stub {
        let make = || &*Box::leak(Box::new(Stub::new(export)));
        STUBS
            .lock()
            .expect("panics abort")
            .entry(std::ptr::from_ref(export) as usize)
            .or_insert_with(make)
    }

    fn new(export: &'static Entry) -> Stub {
        let [module, function] = [export.module, export.function].map(Atom::from_number);
        let inner = code::private_entry(module, function, export.arity);
        if export.flags & ENTRY_BIF != 0 {
            inner.native.store(export.native.load(Acquire), Release);
        }
        let probe = Op::Probe { arity: export.arity, hook: AtomicPtr::default() };
        let call = |entry| Op::CallExport { entry, tail: Some(0) };
        Stub { inner, ops: [probe, call(inner), call(export)] }
    }

    /// Makes the export's stub call the export, if it would call one of `ops`. A process may have
    /// stopped in the stub, where no purge sees it.
    pub(crate) fn leave(export: &'static Entry, ops: Range<Pc>) {
        let stubs = STUBS.lock().expect("panics abort");
        let Some(stub) = stubs.get(&(std::ptr::from_ref(export) as usize)) else { return };
        if machine::is_interpreted(stub.inner)
            && ops.contains(&(stub.inner.data.load(Acquire) as Pc))
        {
            let [.., call] = &stub.ops;
            // SAFETY: the instruction takes the export's arguments, and is never freed.
            unsafe {
                code::bind_native(stub.inner, machine::enter, std::ptr::from_ref(call) as u64)
            };
        }
    }

    /// Leads the export through its stub, until it is bound again.
    pub fn insert(export: &'static Entry, hook: &'static Hook) {
        let [first @ Op::Probe { hook: place, .. }, ..] = &Stub::of(export).ops else {
            unreachable!("a stub starts with a probe")
        };
        store(place, Some(hook));
        module::install_interpreter();
        // SAFETY: the instructions take the export's arguments, and are never freed.
        unsafe {
            code::bind_native(export, machine::enter as Native, std::ptr::from_ref(first) as u64)
        };
    }

    /// Gives a BIF its native back. Its data stays for a caller that is on its way into the stub.
    pub fn remove_from_bif(export: &'static Entry) {
        if machine::is_interpreted(export) {
            export.native.store(Stub::of(export).inner.native.load(Acquire), Release);
        }
    }
}
