//! Where trace messages go, and what is added to each.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{OnceLock, mpsc};

use beamc_sys::clock::Clock;
use beamc_term::external::{self, Encoding};
use beamc_term::{Atom, Heap, Term, atom};
use beamc_vm::{FromTerm, Peer, ports, scheduler, signal, time};

use crate::Flags;

/// The `cpu_timestamp` flag, which holds for the whole node.
pub static USES_PROCESSOR_TIME: AtomicBool = AtomicBool::new(false);

type Job = Box<dyn FnOnce() + Send>;

/// An event can happen while a port is locked, so a thread of its own writes to tracer ports.
static COURIER: OnceLock<mpsc::Sender<Job>> = OnceLock::new();

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Tracer(pub Peer);

/// A tracer module is made of NIFs, so only the one that stands for a pid or a port is known.
impl FromTerm<'_> for Tracer {
    fn from_term(term: Term<'_>) -> Option<Tracer> {
        match term.as_array() {
            Some([module, state]) if module == atom!("erl_tracer") => Peer::from_term(state),
            _ => Peer::from_term(term),
        }
        .map(Tracer)
    }
}

impl Tracer {
    /// `{Tag, Tracer}` or `{Tag, Module, State}`.
    pub fn from_option(tag: Atom, option: Term<'_>) -> Option<Tracer> {
        match *option.as_tuple()? {
            [name, tracer] if name == tag => Peer::from_term(tracer).map(Tracer),
            [name, module, state] if name == tag && module == atom!("erl_tracer") => {
                Peer::from_term(state).map(Tracer)
            }
            _ => None,
        }
    }

    pub fn term(self) -> Term<'static> {
        self.0.term()
    }

    pub fn is_alive(self) -> bool {
        match self.0 {
            Peer::Process(pid) => beamc_vm::is_alive(pid),
            Peer::Port(port) => ports::exists(port),
        }
    }

    /// Sends `{trace, Tracee, Parts...}`, with what `flags` add. No tracer hears of itself.
    pub(crate) fn report(self, tracee: Peer, flags: Flags, parts: &[Term<'_>]) {
        if self.0 == tracee {
            return;
        }
        let heap = Heap::new();
        let time = timestamp(flags, &heap);
        let tag = if time.is_some() { atom!("trace_ts") } else { atom!("trace") };
        let place =
            flags.has(Flags::SCHEDULER_ID).then(|| heap.make(scheduler::current().index() + 1));
        let start = [tag.term(), tracee.term()];
        self.send(heap.tuple_of_parts([&start, parts, place.as_slice(), time.as_slice()]));
    }

    pub(crate) fn send(self, message: Term<'_>) {
        match self.0 {
            Peer::Process(pid) => signal::send_trace_message(pid, message),
            Peer::Port(port) => {
                let Some(encoded) = external::encode(message, Encoding::default()) else { return };
                let bytes = encoded.to_vec();
                hand_to_courier(Box::new(move || ports::command(port, &bytes)));
            }
        }
    }
}

fn hand_to_courier(job: Job) {
    let courier = COURIER.get_or_init(|| {
        let (sender, jobs) = mpsc::channel::<Job>();
        std::thread::spawn(move || jobs.into_iter().for_each(|job| job()));
        sender
    });
    courier.send(job).expect("the courier never stops");
}

/// Runs `job` once every trace message so far has reached its tracer.
pub fn after_delivery(job: impl FnOnce() + Send + 'static) {
    match COURIER.get() {
        Some(_) => hand_to_courier(Box::new(job)),
        None => job(),
    }
}

pub(crate) fn timestamp(flags: Flags, heap: &Heap) -> Option<Term<'_>> {
    Some(if flags.has(Flags::TIMESTAMP) {
        heap.make(time::timestamp(match USES_PROCESSOR_TIME.load(Relaxed) {
            true => Clock::Processor.nanoseconds() / 1000,
            false => time::unique_system_time(),
        }))
    } else if flags.has(Flags::STRICT_TIME) {
        heap.make((time::monotonic(), time::LOWEST_UNIQUE_INTEGER + time::next_in_order()))
    } else {
        flags.has(Flags::MONOTONIC_TIME).then(|| heap.make(time::monotonic()))?
    })
}
