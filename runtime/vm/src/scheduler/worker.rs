//! What a thread does between two stretches of Erlang code.

use std::sync::atomic::Ordering::Relaxed;

use beamc_abi::context::Request;
use beamc_abi::term::NIL;

use super::sharing::Sharing;
use super::{SLICE_REDUCTIONS, Scheduler, idle, threads};
use crate::machine::stack::ThreadStack;
use crate::machine::switch::code;
use crate::process::{Collection, Priority, Process, Status, Stopped};
use crate::settings::Stress;
use crate::tracing::{self, Mark};
use crate::{exception, halt, settings, system_monitor, time};

/// What a switch counts as, when deciding whether it is time for the chores.
const SWITCH_REDUCTIONS: i64 = 40;
/// A busy thread keeps this many bytes of stack pages for the next deep recursion.
const BUSY_STACK_ALLOWANCE: usize = 64 << 20;

pub struct Worker {
    scheduler: &'static Scheduler,
    lease: u64,
    stack: ThreadStack,
    stress: Stress,
    reductions_since_chores: i64,
    sharing: Sharing,
    /// Only while there is a system monitor.
    slice_start: Option<u64>,
}

impl Worker {
    pub(super) fn new(scheduler: &'static Scheduler, lease: u64) -> Worker {
        scheduler.serve_on_this_thread();
        Worker {
            scheduler,
            lease,
            stack: ThreadStack::new(),
            stress: settings::get().stress,
            reductions_since_chores: 0,
            sharing: Sharing::default(),
            slice_start: None,
        }
    }

    /// Carries out the request of the process that was running. Returns the one to run now.
    #[inline]
    pub(crate) fn serve(&mut self, mut process: Box<Process>) -> Box<Process> {
        const POLL: u8 = Request::Poll as u8;
        const YIELD: u8 = Request::Yield as u8;
        const WAIT: u8 = Request::Wait as u8;

        let context = &process.context;
        let request = context.request.get();
        process.stack.arguments = (request >> 8) as u16;
        match request as u8 {
            WAIT => {
                context.target.set(0);
                context.callee.set(NIL);
                return self.wait(process);
            }
            POLL => context.callee.set(NIL),
            YIELD => {
                context.target.set(0);
                context.callee.set(NIL);
            }
            code::PAUSE => {}
            code::HIBERNATE => {
                process.hibernate();
                return self.wait(process);
            }
            code::FINISH => process.finish_normally(),
            code => {
                if exception::serve(&mut process, code) {
                    return process;
                }
            }
        }
        self.poll(process)
    }

    #[inline]
    fn wait(&mut self, mut process: Box<Process>) -> Box<Process> {
        process.start_waiting();
        process.handle_signals(Status::Running);
        if process.is_ready() {
            process.stop_waiting();
            process.charge(SWITCH_REDUCTIONS as usize);
            return self.poll(process);
        }
        process.shrink_if_wasteful();
        self.end_slice(&process);
        self.scheduler.list_if_roomy(&process);
        self.switch_from(process)
    }

    fn poll(&mut self, mut process: Box<Process>) -> Box<Process> {
        if !process.is_exiting() {
            self.make_room(&mut process);
            if process.is_marked() && polls_again_soon(&mut process) {
                return process;
            }
            let has_time = process.slice_used() < SLICE_REDUCTIONS;
            if has_time && process.is_ready() && !process.is_exiting() {
                return process;
            }
        }
        self.end_slice(&process);
        process.handle_signals(Status::Running);
        if process.is_exiting() {
            process.exit();
            self.stack.trim(BUSY_STACK_ALLOWANCE);
            return self.next();
        }
        process = halt::surrender_if_halting(process);
        if self.are_chores_due() {
            self.do_chores(1);
        }
        if process.is_ready() && !self.must_give_way(&process) {
            self.start_slice(&process);
            if process.is_marked() {
                polls_again_soon(&mut process);
            }
            return process;
        }
        self.switch_from(process)
    }

    #[inline(always)]
    fn switch_from(&mut self, mut process: Box<Process>) -> Box<Process> {
        if process.is_marked() {
            report_switch(&mut process, false);
        }
        self.stack.put_away(&mut process.stack, &process.context);
        self.set_aside(process);
        self.next()
    }

    #[inline]
    fn make_room(&mut self, process: &mut Process) {
        if self.stress == Stress::Collect {
            process.request_collection(Collection::Minor);
        }
        process.check_stack_against_limit();
        process.collect_if_needed();
        self.stack.ensure_room(&mut process.stack, &process.context);
    }

    fn must_give_way(&self, process: &Process) -> bool {
        let has_rival = || match process.priority.get() {
            Priority::Low | Priority::Normal => true,
            priority => self.scheduler.shared.lock().queue.highest() >= Some(priority),
        };
        (self.scheduler.length() > 0 && has_rival())
            || self.has_lost_scheduler()
            || !self.scheduler.is_online()
            || matches!(self.stress, Stress::Yield | Stress::Migrate)
    }

    #[inline]
    fn set_aside(&self, process: Box<Process>) {
        if let Some(process) = process.park_unless_busy() {
            self.scheduler.push(process);
        }
    }

    /// Waits for a process to run, and makes it ready.
    #[inline]
    pub(crate) fn next(&mut self) -> Box<Process> {
        loop {
            if self.are_chores_due() {
                self.do_chores(0);
            }
            let own = if self.has_lost_scheduler() { None } else { self.scheduler.pop() };
            let mut process = own.unwrap_or_else(|| self.find_work());
            self.scheduler.progress.add(1);
            self.reductions_since_chores += SWITCH_REDUCTIONS;
            process.handle_signals(Status::Runnable);
            if process.is_ready() {
                process.collect_if_needed();
            }
            if process.is_exiting() {
                process.exit();
            } else if process.is_ready() {
                process.stop_waiting();
                self.stack.install(&mut process.stack, &process.context);
                if self.stress == Stress::Migrate {
                    self.stack.migrate(&mut process.stack, &process.context);
                }
                self.scheduler.statistics.context_switches.add(1);
                process.slot.set_scheduler(self.scheduler.index);
                self.start_slice(&process);
                if process.is_marked() {
                    report_switch(&mut process, true);
                    polls_again_soon(&mut process);
                }
                return process;
            } else {
                self.set_aside(process);
            }
        }
    }

    #[inline]
    fn start_slice(&mut self, process: &Process) {
        self.slice_start = system_monitor::start_timing();
        if self.stress != Stress::None {
            // The function that has just polled counts its reduction again.
            process.shorten_slice(1);
        }
    }

    #[inline]
    fn end_slice(&mut self, process: &Process) {
        if let Some(start) = self.slice_start {
            system_monitor::after_slice(process, start);
        }
        let used = process.end_slice();
        self.reductions_since_chores += used;
        self.scheduler.statistics.reductions.add(used as u64);
        self.scheduler.progress.add(1);
    }

    #[inline]
    fn has_lost_scheduler(&self) -> bool {
        self.scheduler.lease.load(Relaxed) != self.lease
    }

    #[inline]
    fn are_chores_due(&self) -> bool {
        self.reductions_since_chores >= SLICE_REDUCTIONS || self.scheduler.is_late.load(Relaxed)
    }

    /// Everything that needs the clock or another scheduler, and so is not done at every switch.
    #[inline(never)]
    fn do_chores(&mut self, running: usize) {
        self.reductions_since_chores = 0;
        halt::stop_here_if_halting();
        let scheduler = self.scheduler;
        let now = time::now();
        scheduler.is_late.store(false, Relaxed);
        scheduler.timers.fire(now);
        idle::poll_if_due(now);
        if !scheduler.is_online() {
            return scheduler.give(usize::MAX, &super::all()[scheduler.index % super::online()]);
        }
        self.sharing.offer(scheduler, scheduler.length() + running, now);
    }

    #[inline(never)]
    fn find_work(&mut self) -> Box<Process> {
        loop {
            if self.has_lost_scheduler() {
                self.stack.trim(0);
                (self.scheduler, self.lease) = threads::wait_as_spare();
                self.scheduler.serve_on_this_thread();
            }
            halt::stop_here_if_halting();
            let now = time::now();
            self.scheduler.progress.add(1);
            self.scheduler.timers.fire(now);
            if !self.scheduler.is_online() {
                self.do_chores(0);
            } else {
                if self.scheduler.length() == 0 {
                    self.sharing.steal(self.scheduler, now);
                }
                if let Some(process) = self.scheduler.pop() {
                    return process;
                }
            }
            self.stack.trim(0);
            let since = tracing::WATCHES_SCHEDULERS.load(Relaxed).then(time::monotonic);
            self.sharing.skip(self.scheduler.sleep(self.lease, now));
            if let Some(since) = since {
                tracing::get().woke(self.scheduler.index, since);
            }
        }
    }
}

#[cold]
#[inline(never)]
fn report_switch(process: &mut Process, is_in: bool) {
    tracing::get().scheduled(&Stopped::new(process, Status::Runnable), is_in);
}

/// Lets tracing move the process to other code. True if it goes on, to poll at its next call.
#[cold]
#[inline(never)]
fn polls_again_soon(process: &mut Process) -> bool {
    let is_wanted = process.has_mark(Mark::Moving)
        && tracing::get().polled(&mut Stopped::new(process, Status::Running));
    if !is_wanted || process.slot.has_signals() || !process.is_ready() || process.is_exiting() {
        return false;
    }
    process.restore_slice();
    let has_time = process.slice_used() < SLICE_REDUCTIONS;
    // A function that has just polled counts its reduction again.
    let recounts = Stopped::new(process, Status::Running).entering_address().is_some();
    process.shorten_slice(recounts.into());
    has_time
}
