//! The processes that wait for one scheduler, by priority.

use std::collections::VecDeque;

use crate::process::{Priority, Process};

/// A process of low priority runs once for this many of normal priority.
const LOW_INTERVAL: u8 = 8;

#[derive(Default)]
pub struct RunQueue {
    by_priority: [VecDeque<Box<Process>>; 4],
    length: usize,
    /// How many are not of normal priority. Usually none, which makes choosing trivial.
    unusual: usize,
    low_passed_over: u8,
}

impl RunQueue {
    #[inline]
    pub fn len(&self) -> usize {
        self.length
    }

    #[inline]
    pub fn push(&mut self, process: Box<Process>) {
        let priority = process.priority.get();
        self.length += 1;
        self.unusual += usize::from(priority != Priority::Normal);
        self.by_priority[priority as usize].push_back(process);
    }

    #[inline]
    pub fn pop(&mut self) -> Option<Box<Process>> {
        let priority = if self.unusual == 0 { Priority::Normal } else { self.choose_priority() };
        let process = self.by_priority[priority as usize].pop_front()?;
        self.length -= 1;
        self.unusual -= usize::from(priority != Priority::Normal);
        Some(process)
    }

    #[cold]
    fn choose_priority(&mut self) -> Priority {
        let highest = self.highest().unwrap_or(Priority::Normal);
        if highest == Priority::Normal && self.holds(Priority::Low) {
            self.low_passed_over = (self.low_passed_over + 1) % LOW_INTERVAL;
            if self.low_passed_over == 0 {
                return Priority::Low;
            }
        }
        highest
    }

    fn holds(&self, priority: Priority) -> bool {
        !self.by_priority[priority as usize].is_empty()
    }

    pub fn highest(&self) -> Option<Priority> {
        use Priority::*;
        [Max, High, Normal, Low].into_iter().find(|&priority| self.holds(priority))
    }
}
