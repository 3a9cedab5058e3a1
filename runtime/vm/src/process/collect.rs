//! A process's roots, and when it collects.
#![allow(unsafe_code)]

use beamc_term::{Collection, Heap, LiteralArea, Roots, Term, atom};

use super::Process;
use crate::tracing::Event;
use crate::{scheduler, system_monitor};

/// The roots of `$process`, in a form that leaves its heap free to be borrowed.
macro_rules! roots {
    ($process:ident) => {
        |roots: &mut Roots| {
            roots.visit($process.stack.roots(&$process.context));
            roots.visit(std::slice::from_mut($process.context.callee.get_mut()));
            $process.mailbox.get_mut().visit_roots(|word| roots.visit(std::slice::from_mut(word)));
            $process.dictionary.get_mut().values_mut().for_each(|entry| roots.visit(entry));
        }
    };
}

impl Process {
    /// A word that the process keeps among its roots, as a term.
    #[inline(always)]
    pub(super) fn root(&self, word: u64) -> Term<'_> {
        // SAFETY: the modules of `process` pass only words that `roots!` visits, and the reason of
        // an exiting process, which is never collected. Collecting takes `&mut self`.
        unsafe { Term::from_raw(word) }
    }

    /// A term of this process on `heap`, which is a copy unless that is the process's own.
    pub fn share<'p, 'h>(&'p self, term: Term<'p>, heap: &'h Heap) -> Term<'h> {
        if !std::ptr::eq(heap, &self.heap) {
            return crate::literals::copy(heap, term);
        }
        // SAFETY: the caller gives a term of this process, whose heap `'h` borrows.
        unsafe { Term::from_raw(term.raw()) }
    }

    /// The fun that is being entered, or an immediate.
    pub(crate) fn callee(&self) -> Term<'_> {
        self.root(self.context.callee.get())
    }

    pub(crate) fn request_collection(&self, kind: Collection) {
        self.wants_major_collection.update(|wants| wants || kind != Collection::Minor);
        self.heap.request_collection();
    }

    #[inline]
    pub(crate) fn collect_if_needed(&mut self) {
        if self.heap.wants_collection() {
            self.collect(Collection::Minor);
        }
    }

    /// A process that is about to wait may not need its heap for a long time.
    #[inline]
    pub(crate) fn shrink_if_wasteful(&mut self) {
        if self.heap.is_worth_shrinking() {
            self.collect(Collection::Idle);
        }
    }

    /// A stack grows without collections, so its size has to be looked at between them.
    #[inline]
    pub(crate) fn check_stack_against_limit(&self) {
        let limit = self.max_heap_size();
        if limit.words != 0 && limit.kill && self.stack_words() > limit.words {
            self.heap.request_collection();
        }
    }

    #[inline(never)]
    pub(crate) fn collect(&mut self, kind: Collection) {
        if self.is_exiting() {
            return;
        }
        let wants_major = self.wants_major_collection.take();
        let kind =
            if wants_major && kind != Collection::Compact { Collection::Major } else { kind };
        self.heap.settings = self.heap_settings();
        let is_major = matches!(kind, Collection::Major | Collection::Compact);
        let is_marked = self.is_marked();
        if is_marked {
            self.report_regardless(Event::Collecting { is_major });
        }
        let (before, start) = (self.heap.sizes(), system_monitor::start_timing());
        // SAFETY: the process is stopped, and these are all of its roots.
        unsafe { self.heap.collect(kind, roots!(self)) };
        if let Some(start) = start {
            system_monitor::after_collection(self, start);
        }
        let after = self.heap.sizes();
        let live = after.young_used + after.old_used;
        let statistics = &scheduler::current().statistics;
        statistics.collections.add(1);
        let reclaimed = (before.young_used + before.old_used).saturating_sub(live);
        statistics.words_reclaimed.add(reclaimed as u64);
        if is_marked {
            self.report_regardless(Event::Collected { is_major, reclaimed });
        }
        let copied = if after.minor_collections == 0 { live } else { after.young_used };
        self.charge(10 + copied / 10);
        // The limit covers the room to copy into, and what one step took beyond the budget.
        let words = 2 * live + before.young_used.saturating_sub(before.young_limit);
        self.enforce_heap_limit(words, after.young_buffers + after.old_buffers);
    }

    fn enforce_heap_limit(&self, heap_words: usize, buffer_words: usize) {
        let limit = self.max_heap_size();
        if limit.words == 0 {
            return;
        }
        let mut words = heap_words + self.stack_words();
        words += if limit.include_shared_binaries { buffer_words } else { 0 };
        if !self.has_off_heap_queue.get() {
            words += self.mailbox.borrow().words_apart();
        }
        if words > limit.words {
            self.report(Event::OverHeapLimit);
            if limit.error_logger {
                crate::logger::report_heap_limit(self, limit, words);
            }
            if limit.kill {
                self.start_exiting(atom!("killed").term());
            }
        }
    }

    /// Copies whatever the process uses of `areas` into its own memory.
    pub(crate) fn evacuate(&mut self, areas: &[&LiteralArea]) {
        for message in self.mailbox.get_mut().messages_apart() {
            message.evacuate(areas);
        }
        // SAFETY: as in `collect`. A task, which this is part of, never visits an exiting process.
        if unsafe { self.heap.evacuate(areas, roots!(self)) } {
            let sizes = self.heap.sizes();
            self.enforce_heap_limit(sizes.old_used, sizes.old_buffers);
        }
    }

    /// Drops the stack too, if the process is to go on with a call.
    pub(crate) fn hibernate(&mut self) {
        if self.context.target.get() != 0 {
            self.stack.discard_frames(&self.context);
            self.report(Event::StackDropped);
        }
        self.mailbox.get_mut().shrink();
        self.has_news.set(self.mailbox.get_mut().len() > 0);
        if !self.has_news.get() {
            self.collect(Collection::Compact);
        }
    }

    /// As `process_info(_, garbage_collection_info)`.
    pub fn collection_info(&self) -> [(beamc_term::Atom, usize); 11] {
        let sizes = self.heap.sizes();
        [
            (atom!("old_heap_block_size"), sizes.old_capacity),
            (atom!("heap_block_size"), sizes.young_capacity + self.stack_words()),
            (atom!("mbuf_size"), self.mailbox.borrow().words_apart()),
            (atom!("recent_size"), sizes.mature),
            (atom!("stack_size"), self.stack_words()),
            (atom!("old_heap_size"), sizes.old_used),
            (atom!("heap_size"), sizes.young_used),
            (atom!("bin_vheap_size"), sizes.young_buffers),
            (atom!("bin_vheap_block_size"), sizes.young_buffer_limit),
            (atom!("bin_old_vheap_size"), sizes.old_buffers),
            (atom!("bin_old_vheap_block_size"), sizes.old_buffer_limit),
        ]
    }
}
