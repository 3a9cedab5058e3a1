//! The poller that schedulers run: descriptors, the timers of ports, and signals. It has no thread.

use std::collections::BTreeSet;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use beamc_sys::descriptor::Foreign;
use beamc_sys::errno::Result;
use beamc_sys::poll::{Interest, Poll};
use beamc_term::{OwnedTerm, Pid, Port};
use beamc_vm::Poller;
use parking_lot::Mutex;

use crate::driver::Channel;
use crate::{os_signals, port, watch};

pub struct Reactor {
    poll: Poll,
    timers: Mutex<Timers>,
    /// The message to send when standard input is readable.
    on_input: Mutex<Option<(Pid, OwnedTerm)>>,
}

#[derive(Default)]
struct Timers {
    /// At most one for each port.
    deadlines: BTreeSet<(Instant, Port)>,
    /// A scheduler is waiting, and knows only of the deadlines that were there when it began.
    is_waiting: bool,
}

static REACTOR: OnceLock<Reactor> = OnceLock::new();

/// The token of a port is its number, and then one bit for the channel.
const STANDARD_INPUT: u64 = 1 << 63;

pub fn start() -> Result<()> {
    let poll = Poll::new()?;
    let reactor = REACTOR.get_or_init(|| Reactor {
        poll,
        timers: Mutex::default(),
        on_input: Mutex::default(),
    });
    beamc_sys::signal::wake_on_signal(&reactor.poll);
    beamc_vm::set_poller(reactor);
    Ok(())
}

pub fn get() -> &'static Reactor {
    REACTOR.get().expect("ports are started before any process runs")
}

/// Sends `message`, once, when there is something to read on standard input.
pub fn send_on_standard_input(to: Pid, message: OwnedTerm) {
    let reactor = get();
    *reactor.on_input.lock() = Some((to, message));
    // What cannot be watched is a file, and always ready.
    if reactor.poll.watch(Foreign::STDIN.as_fd(), STANDARD_INPUT, Interest::ReadableOnce).is_err() {
        reactor.announce_input();
    }
}

impl Reactor {
    pub fn watch(
        &self,
        descriptor: BorrowedFd,
        port: Port,
        channel: Channel,
        interest: Interest,
    ) -> Result<()> {
        self.poll.watch(descriptor, port.number() << 1 | channel as u64, interest)
    }

    pub fn watch_token(
        &self,
        descriptor: BorrowedFd,
        token: u64,
        interest: Interest,
    ) -> Result<()> {
        self.poll.watch(descriptor, token, interest)
    }

    pub fn forget(&self, descriptor: BorrowedFd) {
        self.poll.forget(descriptor);
    }

    pub fn move_timer(&self, port: Port, from: Option<Instant>, to: Option<Instant>) {
        let mut timers = self.timers.lock();
        let is_first = |to| timers.deadlines.first().is_none_or(|&(first, _)| to < first);
        if timers.is_waiting && to.is_some_and(is_first) {
            self.poll.wake();
        }
        from.map(|from| timers.deadlines.remove(&(from, port)));
        timers.deadlines.extend(to.map(|to| (to, port)));
    }

    fn announce_input(&self) {
        let waiter = self.on_input.lock().take();
        if let Some((to, message)) = waiter {
            beamc_vm::send_owned(to, message);
        }
    }

    fn fire_timers(&self) {
        let mut timers = self.timers.lock();
        timers.is_waiting = false;
        let Some(&(first, _)) = timers.deadlines.first() else { return };
        let now = Instant::now();
        if first > now {
            return;
        }
        let due: Vec<_> = timers.deadlines.extract_if(..(now, Port::new(0)), |_| true).collect();
        drop(timers);
        for (deadline, port) in due {
            port::notify(port, |driver, io| {
                // Otherwise an earlier one has replaced it meanwhile.
                if io.core.timer.take_if(|timer| *timer == deadline).is_some() {
                    driver.timeout(io, now);
                }
            });
        }
    }
}

impl Poller for Reactor {
    fn poll(&self, mut timeout: Option<Duration>) {
        if timeout != Some(Duration::ZERO) {
            let mut timers = self.timers.lock();
            timers.is_waiting = true;
            let first = timers
                .deadlines
                .first()
                .map(|(at, _)| at.saturating_duration_since(Instant::now()));
            timeout = timeout.into_iter().chain(first).min();
        }
        self.poll.wait(timeout, |token, readiness| match token {
            STANDARD_INPUT => self.announce_input(),
            watch::TOKEN.. => watch::notify(token, readiness),
            _ => {
                let channel = if token & 1 == 0 { Channel::Main } else { Channel::Output };
                port::notify(Port::new(token >> 1), |driver, io| {
                    driver.ready(io, channel, readiness)
                });
            }
        });
        self.fire_timers();
        beamc_sys::signal::take_pending().for_each(os_signals::dispatch);
    }

    fn wake(&self) {
        self.poll.wake();
    }
}
