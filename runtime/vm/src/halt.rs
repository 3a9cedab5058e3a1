//! The end of the program.

use std::io::Write;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

/// Told whether pending output is to be written first.
type Hook = Box<dyn FnOnce(bool) + Send>;

static HOOKS: Mutex<Vec<Hook>> = Mutex::new(Vec::new());
static IS_HALTING: AtomicBool = AtomicBool::new(false);

/// Runs `hook` before the program ends, with whether it should flush pending output. Schedulers
/// are stopping by then, so it cannot count on them or on the poller.
pub fn on_halt(hook: impl FnOnce(bool) + Send + 'static) {
    HOOKS.lock().expect("panics abort").push(Box::new(hook));
}

pub fn halt(status: i32, flush: bool) -> ! {
    // The first caller decides the status, but one that is flushing can be cut short.
    if IS_HALTING.swap(true, Ordering::SeqCst) && flush {
        stop_here_if_halting();
    }
    let hooks = std::mem::take(&mut *HOOKS.lock().expect("panics abort"));
    hooks.into_iter().for_each(|hook| hook(flush));
    beamc_sys::machine::exit(status)
}

/// Ends the program as BEAM does when it writes a crash dump, but says the slogan instead.
pub fn crash(slogan: &str) -> ! {
    // There is nowhere to report a failure to report.
    let _ = writeln!(std::io::stderr(), "{slogan}\r");
    halt(1, false)
}

#[inline]
pub(crate) fn stop_here_if_halting() {
    while IS_HALTING.load(Ordering::Relaxed) {
        std::thread::park();
    }
}
