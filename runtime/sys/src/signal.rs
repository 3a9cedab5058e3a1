//! Signals from the operating system. A handler only notes the signal and wakes the poller.
#![allow(unsafe_code)]

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::*};

pub use libc::{
    SIGABRT, SIGALRM, SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGSTOP, SIGTERM,
    SIGTSTP, SIGUSR1, SIGUSR2, SIGWINCH,
};

use crate::errno::{Result, check};
use crate::poll::Poll;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Default,
    Ignore,
    /// Report it through [`take_pending`].
    Handle,
}

static PENDING: AtomicU64 = AtomicU64::new(0);
static HANDLED: AtomicU64 = AtomicU64::new(0);
static POLL: OnceLock<&'static Poll> = OnceLock::new();

pub fn wake_on_signal(poll: &'static Poll) {
    POLL.get_or_init(|| poll);
}

extern "C" fn note(signal: i32) {
    PENDING.fetch_or(1 << signal, SeqCst);
    if let Some(poll) = POLL.get() {
        poll.wake();
    }
}

pub fn set_action(signal: i32, action: Action) -> Result<()> {
    if action == Action::Handle {
        HANDLED.fetch_or(1 << signal, SeqCst);
    }
    // SAFETY: zeros are a valid `sigaction` with an empty mask, and `note` is async-signal-safe.
    unsafe {
        let mut setting: libc::sigaction = std::mem::zeroed();
        setting.sa_flags = libc::SA_RESTART | libc::SA_ONSTACK;
        setting.sa_sigaction = match action {
            Action::Default => libc::SIG_DFL,
            Action::Ignore => libc::SIG_IGN,
            Action::Handle => note as extern "C" fn(i32) as usize,
        };
        check(libc::sigaction(signal, &setting, std::ptr::null_mut())).map(drop)
    }
}

fn members(set: u64) -> impl Iterator<Item = i32> {
    (0..(u64::BITS - set.leading_zeros()) as i32).filter(move |signal| set >> signal & 1 == 1)
}

/// The signals that have arrived since the last call.
#[inline]
pub fn take_pending() -> impl Iterator<Item = i32> {
    members(if PENDING.load(Relaxed) == 0 { 0 } else { PENDING.swap(0, SeqCst) })
}

/// The signals that have had our handler.
pub(crate) fn handled() -> impl Iterator<Item = i32> {
    members(HANDLED.load(SeqCst))
}
