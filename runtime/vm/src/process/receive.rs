//! Receiving: looking at messages, waiting for more, and timing out.

use std::cell::Cell;

use beamc_term::{Heap, OwnedTerm, Term};

use super::Process;
use super::mailbox::Message;
use crate::timer::{self, TimerId};
use crate::tracing::Event;
use crate::{literals, time};

const NO_DEADLINE: u64 = 0;
const EXPIRED: u64 = 1;

/// Most timeouts never happen. So a timer is left running when its receive ends, and serves every
/// later receive whose deadline is no earlier. If it fires too soon, it is started again.
#[derive(Default)]
pub struct ReceiveTimer {
    /// Of the present receive.
    deadline: Cell<u64>,
    running: Cell<Option<TimerId>>,
    fires_at: Cell<u64>,
}

impl Process {
    /// `message` must be on this process's heap.
    #[inline]
    pub fn receive(&self, message: Term<'_>, has_priority: bool) {
        self.queue(Message::OnHeap(message.raw()), has_priority);
    }

    #[inline]
    pub(crate) fn receive_owned(&self, message: OwnedTerm, has_priority: bool) {
        self.queue(Message::Apart(message), has_priority);
    }

    #[inline(always)]
    fn queue(&self, message: Message, has_priority: bool) {
        if self.is_marked() {
            return self.queue_and_report(message, has_priority, None, None);
        }
        self.queue_unreported(message, has_priority);
    }

    /// Returns the position of the message.
    #[inline(always)]
    pub(crate) fn queue_unreported(&self, message: Message, has_priority: bool) -> usize {
        let mut mailbox = self.mailbox.borrow_mut();
        self.has_news.set(true);
        if has_priority {
            return mailbox.push_with_priority(message);
        }
        mailbox.push(message);
        mailbox.len() - 1
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn queue_and_report(
        &self,
        message: Message,
        has_priority: bool,
        sender: Option<Term<'_>>,
        token: Option<Term<'_>>,
    ) {
        let message = match message {
            Message::OnHeap(word) => self.root(word),
            Message::Apart(owned) => self.heap.adopt(owned),
        };
        let position = self.queue_unreported(Message::OnHeap(message.raw()), has_priority);
        self.report_regardless(Event::Received { message, position, sender, token });
    }

    /// Takes out the message that was last peeked at.
    #[inline]
    pub(crate) fn take_message(&self) {
        if self.is_marked() {
            self.report_taken();
        }
        self.mailbox.borrow_mut().remove();
        self.end_receive();
    }

    #[cold]
    #[inline(never)]
    fn report_taken(&self) {
        let event = match self.mailbox.borrow().peeked() {
            Some((position, &Message::OnHeap(word))) => {
                Event::Taken { message: self.root(word), position }
            }
            _ => return,
        };
        self.report_regardless(event);
    }

    pub fn message_count(&self) -> usize {
        self.mailbox.borrow().len()
    }

    /// The messages, on `heap`.
    pub fn messages<'h>(&self, heap: &'h Heap) -> Vec<Term<'h>> {
        let term = |message: &Message| match message {
            Message::OnHeap(word) => self.share(self.root(*word), heap),
            Message::Apart(owned) => literals::copy(heap, owned.term()),
        };
        self.mailbox.borrow().iter().map(term).collect()
    }

    #[inline]
    pub(crate) fn peek(&self) -> Option<Term<'_>> {
        loop {
            if let Some(word) = self.mailbox.borrow_mut().peek(&self.heap) {
                return Some(self.root(word));
            }
            self.has_news.set(false);
            if !self.slot.has_signals() || self.has_refilled.replace(true) {
                return None;
            }
            self.is_stalled.set(!self.handle_light_signals());
        }
    }

    /// Starts the timeout unless it has been. False if the process should wait.
    #[inline]
    pub(crate) fn has_timed_out(&self, milliseconds: u32) -> bool {
        match (self.timer.deadline.get(), milliseconds) {
            (EXPIRED, _) => return true,
            (NO_DEADLINE, 0) if !self.is_stalled.get() => return true,
            // Messages that came before this receive are behind a signal for the scheduler.
            (NO_DEADLINE, 0) => self.timer.deadline.set(EXPIRED),
            (NO_DEADLINE, _) => {
                self.timer.deadline.set(time::now() + u64::from(milliseconds) * 1_000_000);
            }
            _ => {}
        }
        false
    }

    #[inline]
    pub(crate) fn end_receive(&self) {
        self.timer.deadline.set(NO_DEADLINE);
        self.has_refilled.set(false);
        self.is_stalled.set(false);
    }

    #[inline]
    pub(crate) fn start_waiting(&self) {
        self.is_waiting.set(true);
        match self.timer.deadline.get() {
            NO_DEADLINE => {}
            EXPIRED => self.has_news.set(true),
            deadline => self.fire_no_later_than(deadline),
        }
    }

    #[inline]
    pub(crate) fn stop_waiting(&self) {
        if self.is_waiting.take() {
            self.has_news.set(false);
            self.has_refilled.set(false);
        }
    }

    #[inline]
    fn fire_no_later_than(&self, deadline: u64) {
        if self.timer.running.get().is_none() || self.timer.fires_at.get() > deadline {
            self.stop_timer();
            self.timer.running.set(Some(timer::wake_at(deadline, self.pid())));
            self.timer.fires_at.set(deadline);
        }
    }

    #[inline]
    pub(super) fn stop_timer(&self) {
        if let Some(running) = self.timer.running.take() {
            timer::discard(running);
        }
    }

    /// While the process is suspended, its deadline is kept as the time that is left.
    pub(super) fn pause_timeout(&self) {
        self.stop_timer();
        if self.timer.deadline.get() > EXPIRED {
            self.timer
                .deadline
                .update(|deadline| deadline.saturating_sub(time::now()).max(EXPIRED + 1));
        }
    }

    pub(super) fn continue_timeout(&self) {
        if self.timer.deadline.get() > EXPIRED {
            self.timer.deadline.update(|left| time::now() + left);
            self.fire_no_later_than(self.timer.deadline.get());
        }
    }

    pub(crate) fn timer_fired(&self, id: TimerId) {
        if self.timer.running.get() != Some(id) {
            return;
        }
        self.timer.running.set(None);
        match self.timer.deadline.get() {
            NO_DEADLINE | EXPIRED => {}
            deadline if deadline > self.timer.fires_at.get() => self.fire_no_later_than(deadline),
            _ => {
                self.timer.deadline.set(EXPIRED);
                self.has_news.set(true);
            }
        }
    }
}
