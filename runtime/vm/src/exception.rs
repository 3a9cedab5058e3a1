//! Raising: from a request to the call that catches, or to the end of the process.
#![allow(unsafe_code)]

use std::cell::Cell;

use beamc_abi::context::Request;
use beamc_abi::term::NONE;
use beamc_term::{Atom, Heap, Term, atom};

use crate::FromTerm;
use crate::machine::walk::{Position, Walk};
use crate::process::Process;
use crate::trace::{self, Frames, Tokens, Top};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Error,
    Exit,
    Throw,
}

impl Class {
    pub fn atom(self) -> Atom {
        match self {
            Class::Error => atom!("error"),
            Class::Exit => atom!("exit"),
            Class::Throw => atom!("throw"),
        }
    }
}

impl FromTerm<'_> for Class {
    fn from_term(term: Term<'_>) -> Option<Class> {
        [Class::Error, Class::Exit, Class::Throw].into_iter().find(|class| term == class.atom())
    }
}

/// Where the trace of an exception starts.
#[derive(Clone, Copy)]
pub enum Origin<'p> {
    /// With the native in `callee`, if there is one.
    Native { cause: Option<Term<'p>> },
    /// With the newest frame, which shows `arguments` if they are a list, and the list `extra`.
    Caller { arguments: Term<'p>, extra: Term<'p> },
    /// The trace is this list.
    Given { trace: Term<'p> },
    /// The trace is that of an earlier exception.
    Earlier { raw_trace: Term<'p> },
}

impl Origin<'_> {
    pub const CALLER: Origin<'static> = Origin::Caller { arguments: Term::FALSE, extra: Term::NIL };
}

#[derive(Clone, Copy)]
pub struct Failure<'p> {
    pub class: Class,
    pub reason: Term<'p>,
    pub origin: Origin<'p>,
}

thread_local! {
    /// Of the last native to fail. It is raised, if at all, before anything is collected.
    static FAILURE: Cell<Failure<'static>> = const {
        Cell::new(Failure { class: Class::Error, reason: Term::NIL, origin: Origin::CALLER })
    };
}

impl<'p> Failure<'p> {
    #[inline]
    pub fn record(self, process: &Process) {
        // SAFETY: its terms are the process's, and it is read back only for that process, before
        // the next poll.
        FAILURE.set(unsafe { std::mem::transmute::<Failure<'p>, Failure<'static>>(self) });
        process.context.request.set(Request::NativeFailed.pack(0));
    }

    fn error(reason: Term<'p>) -> Failure<'p> {
        Failure { class: Class::Error, reason, origin: Origin::CALLER }
    }
}

/// The reason for which `fun` cannot be called with `arguments`.
#[cold]
pub fn bad_call<'h>(heap: &'h Heap, fun: Term<'h>, arguments: &[Term<'h>]) -> Term<'h> {
    match fun.as_fun() {
        Some(_) => heap.make((atom!("badarity"), (fun, arguments))),
        None => heap.make((atom!("badfun"), fun)),
    }
}

/// Serves a request to raise. True if the process goes on, and false if it is now exiting.
#[inline(never)]
pub fn serve(process: &mut Process, code: u8) -> bool {
    let Some(failure) = requested_failure(process, code) else {
        process.context.target.set(0);
        process.stack.set_arguments(&process.context, &[atom!("badarg").term().raw()]);
        return true;
    };
    let (raw_trace, handler) = trace_and_find_handler(process, failure, code);
    let Some(handler) = handler else {
        end_process(process, failure, raw_trace);
        return false;
    };
    let caught = [NONE, failure.class.atom().term().raw(), failure.reason.raw(), raw_trace.raw()];
    // SAFETY: the position comes from the walk just made.
    unsafe { handler.unwind(&process.context) };
    process.stack.set_arguments(&process.context, &caught);
    true
}

/// The first `count` arguments of the request.
///
/// # Safety
///
/// The request must have so many.
unsafe fn operands(process: &Process, count: usize) -> &[Term<'_>] {
    // SAFETY: the caller's promise that there are so many.
    unsafe { std::slice::from_raw_parts(process.context.roots.get() as *const Term, count) }
}

/// # Safety
///
/// The request must be one that sets the callee.
unsafe fn callee(process: &Process) -> Term<'_> {
    // SAFETY: the caller's promise that the request has set it.
    unsafe { Term::from_raw(process.context.callee.get()) }
}

/// `None` for a `RawRaise` whose class is not one.
fn requested_failure(process: &Process, code: u8) -> Option<Failure<'_>> {
    use Request::*;
    let heap = &process.heap;
    // SAFETY: the request counts its operands.
    let operands = unsafe { operands(process, process.stack.arguments.into()) };
    let tagged = |tag: Atom| Failure::error(heap.make((tag, operands[0])));
    let is = |request: Request| code == request as u8;
    Some(match () {
        () if is(NativeFailed) || is(InstructionFailed) => FAILURE.get(),
        () if is(FunctionClause) => Failure {
            origin: Origin::Caller { arguments: heap.make(operands), extra: Term::NIL },
            ..Failure::error(atom!("function_clause").term())
        },
        () if is(BadMatch) => tagged(atom!("badmatch")),
        () if is(CaseClause) => tagged(atom!("case_clause")),
        () if is(IfClause) => Failure::error(atom!("if_clause").term()),
        () if is(TryClause) => tagged(atom!("try_clause")),
        () if is(BadRecord) => tagged(atom!("badrecord")),
        () if is(Reraise) => Failure {
            class: trace::class_of(operands[1]),
            reason: operands[0],
            origin: Origin::Earlier { raw_trace: operands[1] },
        },
        () if is(RawRaise) => Failure {
            class: Class::from_term(operands[0])?,
            reason: operands[1],
            origin: Origin::Earlier { raw_trace: operands[2] },
        },
        // SAFETY: this request sets the callee.
        () if is(BadCall) => Failure::error(bad_call(heap, unsafe { callee(process) }, operands)),
        () => panic!("{code} is not a request"),
    })
}

fn trace_and_find_handler<'p>(
    process: &'p Process,
    Failure { class, origin, .. }: Failure<'p>,
    code: u8,
) -> (Term<'p>, Option<Position>) {
    let heap = &process.heap;
    // SAFETY: the process is suspended.
    let mut walk = unsafe { Walk::new(&process.context) };
    let mut find_handler = || walk.find(|(call, _)| call.catches()).map(|(_, position)| position);
    let top = match origin {
        Origin::Given { trace } => return (trace::given(heap, class, trace), find_handler()),
        Origin::Earlier { raw_trace } => {
            return (trace::in_class(heap, class, raw_trace), find_handler());
        }
        Origin::Native { cause } if code == Request::NativeFailed as u8 => {
            // SAFETY: this request sets the callee, and leaves the callee's arguments.
            unsafe {
                let fun = callee(process).as_fun().expect("a native is called through a fun");
                Top::Native { fun, arguments: heap.make(operands(process, fun.arity())), cause }
            }
        }
        Origin::Native { .. } => Top::Frame { arguments: Term::FALSE, extra: Term::NIL },
        Origin::Caller { arguments, extra } => Top::Frame { arguments, extra },
    };
    let (mut frames, mut tokens) = (Frames::below(&top), Tokens::new());
    let mut handler = None;
    for (call, position) in walk {
        frames.add(&call, &mut tokens);
        if handler.is_none() && call.catches() {
            handler = Some(position);
        }
        if handler.is_some() && frames.is_full() {
            break;
        }
    }
    (trace::raw(heap, class, top, &tokens), handler)
}

fn end_process<'p>(process: &'p Process, failure: Failure<'p>, raw_trace: Term<'p>) {
    let heap = &process.heap;
    let reason = match failure.class {
        Class::Exit => return process.finish(failure.reason),
        Class::Error => failure.reason,
        Class::Throw => heap.make((atom!("nocatch"), failure.reason)),
    };
    let reason = heap.make((reason, trace::expand(process, raw_trace)));
    crate::logger::report_crash(process, reason);
    process.finish(reason);
}
