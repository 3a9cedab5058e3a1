//! What a native can ask its process to do in place of returning. Not for guard or leaf functions,
//! which compiled code calls directly.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering;

use beamc_abi::image::Entry;
use beamc_abi::term::NIL;
use beamc_term::{Atom, Fun, Reference, Term, ToTerm, atom};

use super::{Cx, Stop};
use crate::code::{self, MAX_ARITY};
use crate::exception::Class;
use crate::machine::switch::code as request;
use crate::machine::walk::Walk;
use crate::process::Collection;
use crate::trace::{self, Location};

impl<'p> Cx<'p> {
    /// Calls a function in place of the native.
    #[inline]
    pub fn call(&self, module: Atom, function: Atom, arguments: &[Term<'p>]) -> Stop {
        let Ok(arity) = u8::try_from(arguments.len()) else { return Stop::SYSTEM_LIMIT };
        self.call_fun(code::fun_of(code::export_or_stub(module, function, arity)), arguments)
    }

    /// Calls a fun in place of the native, or raises `badfun` or `badarity`.
    #[inline]
    pub fn call_fun(&self, fun: Term<'p>, arguments: &[Term<'p>]) -> Stop {
        match fun.as_fun() {
            Some(Fun { entry, .. }) if usize::from(entry.arity) == arguments.len() => {
                self.process.context.callee.set(fun.raw());
                self.ask(request::CALL, entry.code.load(Ordering::Acquire), arguments)
            }
            _ => self.raise(Class::Error, crate::exception::bad_call(self, fun, arguments)),
        }
    }

    /// Lets the scheduler collect, handle signals or switch, as far as any is due. Then returns
    /// `value` from the native.
    pub fn pause(&self, value: impl ToTerm<'p>) -> Stop {
        self.process.context.callee.set(NIL);
        self.ask(request::PAUSE, 0, &[self.make(value)])
    }

    /// Handles pending signals and lets other processes run. Then returns `value` from the native.
    pub fn give_way(&self, value: impl ToTerm<'p>) -> Stop {
        self.process.give_way_at_next_poll();
        self.pause(value)
    }

    /// As [`Cx::give_way`], but goes on with a call.
    pub fn give_way_and_call(&self, module: Atom, function: Atom, arguments: &[Term<'p>]) -> Stop {
        self.process.give_way_at_next_poll();
        self.before_call(request::PAUSE, self.call(module, function, arguments))
    }

    /// As [`Cx::pause`], but goes on with a call of a literal fun.
    pub fn pause_and_call_fun(&self, fun: Term<'static>, arguments: &[Term<'p>]) -> Stop {
        self.before_call(request::PAUSE, self.call_fun(fun, arguments))
    }

    /// As [`Cx::error`], where the trace starts with another native and its arguments.
    pub fn error_in(
        &self,
        native: &'static Entry,
        arguments: &[Term<'p>],
        reason: Term<'p>,
    ) -> Stop {
        let _puts_them_in_place = self.call_fun(code::fun_of(native), arguments);
        self.error(reason)
    }

    /// Collects garbage, and then returns `value` from the native.
    pub fn collect_garbage(&self, kind: Collection, value: impl ToTerm<'p>) -> Stop {
        self.process.request_collection(kind);
        self.pause(value)
    }

    /// Ends the process in a way that cannot be caught.
    pub fn terminate(&self, reason: impl ToTerm<'p>) -> Stop {
        self.process.start_exiting(self.make(reason));
        self.pause(false)
    }

    /// Shrinks the process and waits for a message. Then returns `ok` from the native.
    pub fn hibernate(&self) -> Stop {
        self.process.context.callee.set(NIL);
        self.ask(request::HIBERNATE, 0, &[atom!("ok").term()])
    }

    /// As [`Cx::hibernate`], but drops the stack and goes on with a call.
    pub fn hibernate_and_call(&self, module: Atom, function: Atom, arguments: &[Term<'p>]) -> Stop {
        self.before_call(request::HIBERNATE, self.call(module, function, arguments))
    }

    /// Waits for the message `{reference, Result}`, which is not yet in the mailbox, and returns
    /// `Result` from the native.
    pub fn await_reply(&self, reference: Reference) -> Stop {
        self.process.mailbox.borrow_mut().skip_all();
        self.call(atom!("erts_internal"), atom!("await_result"), &[self.reference(reference)])
    }

    /// Where the process is, starting with the native's caller.
    pub fn locations(&self, depth: usize) -> Vec<Location> {
        // SAFETY: only natives that `beamc_call_native` calls use this module.
        unsafe { trace::locations(self.process, None, depth) }
    }

    /// As [`crate::Stopped::catch_level`].
    pub fn catch_level(&self) -> usize {
        // SAFETY: as in `locations`.
        unsafe { Walk::new(&self.process.context) }.filter(|(call, _)| call.catches()).count()
    }

    /// The fun or export through which the native was called.
    #[inline]
    pub fn callee(&self) -> Fun<'p> {
        // SAFETY: the caller has just stored it, and nothing has moved since.
        let callee = unsafe { Term::from_raw(self.process.context.callee.get()) };
        callee.as_fun().expect("a native is called through a fun")
    }

    fn before_call(&self, first: u8, call: Stop) -> Stop {
        let pending = &self.process.context.request;
        if call == Stop::RECORDED && pending.get() as u8 == request::CALL {
            pending.set(pending.get() & !0xFF | u64::from(first));
        }
        call
    }

    #[inline]
    fn ask(&self, code: u8, target: u64, arguments: &[Term<'p>]) -> Stop {
        assert!(arguments.len() <= MAX_ARITY);
        let context = &self.process.context;
        let roots = context.roots.get() as *mut Term<'p>;
        for index in 0..arguments.len() {
            // SAFETY: a native has free space at `roots`. Arguments that are there already can
            // only move down. The volatile write keeps a short copy from becoming a call.
            unsafe { roots.add(index).write_volatile(arguments.as_ptr().add(index).read()) };
        }
        context.target.set(target);
        context.request.set((arguments.len() as u64) << 8 | u64::from(code));
        Stop::RECORDED
    }
}
