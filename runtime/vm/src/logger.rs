//! Reports from the virtual machine to OTP's logger.

use std::sync::Mutex;

use beamc_sys::clock::Clock;
use beamc_term::{Atom, Heap, Pid, Term, atom};

use crate::process::{MaxHeapSize, Process};
use crate::{Peer, names, remote};

/// The value of `erlang:system_flag(system_logger, _)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SystemLogger {
    /// The process registered as `logger`.
    Default,
    Process(Pid),
    None,
}

static SYSTEM_LOGGER: Mutex<SystemLogger> = Mutex::new(SystemLogger::Default);

pub fn system_logger() -> SystemLogger {
    *SYSTEM_LOGGER.lock().expect("panics abort")
}

/// Returns the previous one.
pub fn set_system_logger(logger: SystemLogger) -> SystemLogger {
    std::mem::replace(&mut SYSTEM_LOGGER.lock().expect("panics abort"), logger)
}

fn destination() -> Option<Pid> {
    match system_logger() {
        SystemLogger::None => None,
        SystemLogger::Process(pid) if crate::is_alive(pid) => Some(pid),
        _ => names::whereis(atom!("logger"))?.term().as_pid(),
    }
}

/// Logs an error on behalf of `process`. `format` and `arguments` are as for `io:format/2`.
pub fn report<'p>(process: &'p Process, format: &str, arguments: &[Term<'p>]) {
    let heap = process.heap();
    let Some(logger) = destination() else {
        if system_logger() != SystemLogger::None {
            eprintln!("(no logger present) error: {format:?} {}", heap.make(arguments));
        }
        return;
    };
    let origin = [(atom!("emulator"), Term::TRUE), (atom!("tag"), atom!("error").term())];
    let metadata = [
        (atom!("error_logger"), map(heap, origin)),
        (atom!("gl"), process.group_leader()),
        (atom!("pid"), Peer::from(process.pid()).term()),
        (atom!("time"), heap.make(Clock::System.nanoseconds() / 1000)),
    ];
    let event = (atom!("log"), atom!("error"), heap.string(format), arguments, map(heap, metadata));
    crate::send(logger, heap.make(event));
}

/// Logs a warning that concerns no one process.
pub fn warn(text: &str) {
    let Some(logger) = destination() else { return };
    crate::send_with(logger, |heap| {
        let origin = [(atom!("emulator"), Term::TRUE), (atom!("tag"), atom!("warning_msg").term())];
        let time = heap.make(Clock::System.nanoseconds() / 1000);
        let metadata =
            map(heap, [(atom!("error_logger"), map(heap, origin)), (atom!("time"), time)]);
        heap.make((
            atom!("log"),
            atom!("warning"),
            heap.string("~ts~n"),
            [heap.string(text)],
            metadata,
        ))
    });
}

fn map<'h, const N: usize>(heap: &'h Heap, pairs: [(Atom, Term<'h>); N]) -> Term<'h> {
    heap.map(pairs.map(|(key, value)| (key.term(), value))).term()
}

/// The format and arguments that name a process, with its node if that has a name.
fn identify(process: &Process) -> (&'static str, Vec<Term<'_>>) {
    match remote::is_distributed() {
        true => ("~p on node ~p", vec![process.pid().term(), remote::node_name().term()]),
        false => ("~p", vec![process.pid().term()]),
    }
}

pub(crate) fn report_crash<'p>(process: &'p Process, reason: Term<'p>) {
    let (who, mut arguments) = identify(process);
    arguments.push(reason);
    report(process, &format!("Error in process {who} with exit value:~n~p~n"), &arguments);
}

pub(crate) fn report_heap_limit(process: &Process, limit: MaxHeapSize, words: usize) {
    let heap = process.heap();
    let (who, mut arguments) = identify(process);
    let mut format = format!("     Process:            {who}~n");
    format += "     Context:            maximum heap size reached~n";
    let details = [
        ("Max Heap Size:", heap.make(limit.words)),
        ("Total Heap Size:", heap.make(words)),
        ("Kill:", heap.make(limit.kill)),
        ("Error Logger:", heap.make(limit.error_logger)),
        ("Message Queue Len:", heap.make(process.message_count())),
        ("GC Info:", heap.make(process.collection_info())),
    ];
    for (label, value) in details {
        format += &format!("     {label:<20}~p~n");
        arguments.push(value);
    }
    report(process, &format, &arguments);
}
