//! The end of the program.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use crate::process::{Status, table};
use crate::{Cx, Process, Stop, Stopped, scheduler};

/// Told whether pending output is to be written first.
type Hook = Box<dyn FnOnce(bool) + Send>;

/// A process in a native that takes longer than this is left out of a crash dump.
const PATIENCE: Duration = Duration::from_secs(1);

static HOOKS: Mutex<Vec<Hook>> = Mutex::new(Vec::new());
static IS_HALTING: AtomicBool = AtomicBool::new(false);
static DUMPER: OnceLock<fn(&str)> = OnceLock::new();
/// The processes that were running when their threads stopped.
#[expect(clippy::vec_box, reason = "a process never moves")]
static SURRENDERED: Mutex<Vec<Box<Process>>> = Mutex::new(Vec::new());

/// Runs `hook` before the program ends, with whether it should flush pending output. Schedulers
/// are stopping by then, so it cannot count on them or on the poller.
pub fn on_halt(hook: impl FnOnce(bool) + Send + 'static) {
    HOOKS.lock().expect("panics abort").push(Box::new(hook));
}

/// Has `dump` write a crash dump with the slogan that it is given, when there is a crash.
pub fn on_crash(dump: fn(&str)) {
    DUMPER.get_or_init(|| dump);
}

pub fn halt(status: i32, flush: bool) -> ! {
    // The first caller decides the status, but one that is flushing can be cut short.
    if IS_HALTING.swap(true, Ordering::SeqCst) && flush {
        stop_here_if_halting();
    }
    run_hooks(flush);
    beamc_sys::machine::exit(status)
}

fn run_hooks(flush: bool) {
    let hooks = std::mem::take(&mut *HOOKS.lock().expect("panics abort"));
    hooks.into_iter().for_each(|hook| hook(flush));
}

/// Says the slogan, writes a crash dump and ends the program.
pub fn crash(slogan: &str) -> ! {
    static HAS_CRASHED: AtomicBool = AtomicBool::new(false);
    thread_local!(static IS_DUMPING: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });

    IS_HALTING.store(true, Ordering::SeqCst);
    if HAS_CRASHED.swap(true, Ordering::SeqCst) && !IS_DUMPING.get() {
        stop_here_if_halting();
    }
    // There is nowhere to report a failure to report.
    let _ = writeln!(std::io::stderr(), "{slogan}\r");
    // Writing the dump can run out of memory too.
    if !IS_DUMPING.replace(true) {
        run_hooks(false);
        DUMPER.get().into_iter().for_each(|dump| dump(slogan));
    }
    beamc_sys::machine::exit(1)
}

impl Cx<'_> {
    /// As [`crash`], but lets the caller stop first, so that the dump shows it too.
    pub fn crash(&self, slogan: String) -> Stop {
        IS_HALTING.store(true, Ordering::SeqCst);
        let copy = slogan.clone();
        if std::thread::Builder::new().spawn(move || crash(&copy)).is_err() {
            crash(&slogan);
        }
        // It must not run again, whatever tracing does to its slice.
        self.spend_slice();
        self.give_way(false)
    }
}

/// For a crash dump: takes every process away from the schedulers, in the order of their pids.
pub fn seize_processes() -> Vec<Stopped<'static>> {
    assert!(IS_HALTING.load(Ordering::SeqCst));
    let (mut seized, start) = (Vec::new(), Instant::now());
    let mut seize = |process: Box<Process>, status| {
        let process = Box::leak(process);
        process.handle_light_signals();
        seized.push(Stopped::new(process, status));
        seized.len()
    };
    loop {
        let running = std::mem::take(&mut *SURRENDERED.lock().expect("panics abort"));
        let queued = scheduler::all().iter().flat_map(|one| std::iter::from_fn(|| one.pop()));
        let parked = table::pids().filter_map(|pid| table::slot(pid)?.claim(pid));
        let running = running.into_iter().map(|process| (process, Status::Running));
        let others = queued.chain(parked).map(|process| (process, Status::Runnable));
        let count = running.chain(others).map(|(process, status)| seize(process, status)).last();
        if count.is_some_and(|count| count >= table::pids().count()) || start.elapsed() > PATIENCE {
            break;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    seized.sort_unstable_by_key(|process| process.pid());
    seized
}

#[inline]
pub(crate) fn surrender_if_halting(process: Box<Process>) -> Box<Process> {
    if IS_HALTING.load(Ordering::Relaxed) {
        SURRENDERED.lock().expect("panics abort").push(process);
        loop {
            std::thread::park();
        }
    }
    process
}

#[inline]
pub(crate) fn stop_here_if_halting() {
    while IS_HALTING.load(Ordering::Relaxed) {
        std::thread::park();
    }
}
