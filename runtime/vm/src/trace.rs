//! Stack traces. An exception records a *raw trace*, which is cheap, and only a program that asks
//! gets the list.
//!
//! A raw trace is `{Class, List}` if the list was given, and otherwise
//! `{Class, Arguments, Extra, Module, Function, Token...}`. With a module, the trace starts with
//! that native, and `Extra` holds its cause or nothing. Without, the first token's frame takes the
//! arguments and the extra properties.
#![allow(unsafe_code)]

use std::borrow::Cow;
use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrayvec::ArrayVec;
use beamc_abi::frame_table::Frame;
use beamc_term::{Atom, Fun, Heap, Term, ToTerm, atom};

use crate::exception::Class;
use crate::machine::sites::{self, Chain};
use crate::machine::walk::{Call, Walk};
use crate::process::Process;
use crate::{FromTerm, interpreter};

/// BEAM keeps no location for lines from here on.
const LINE_LIMIT: u32 = (1 << 24) - 1;
const MAX_DEPTH: usize = 64;
static DEPTH: AtomicUsize = AtomicUsize::new(8);

pub fn backtrace_depth() -> usize {
    DEPTH.load(Ordering::Relaxed)
}

/// Returns the previous depth.
pub fn set_backtrace_depth(depth: usize) -> usize {
    DEPTH.swap(depth.min(MAX_DEPTH), Ordering::Relaxed)
}

/// One item of a stack trace.
#[derive(Clone, Debug)]
pub struct Location {
    pub module: Atom,
    pub function: Atom,
    pub arity: u8,
    /// The file and the line.
    pub source: Option<(Cow<'static, str>, u32)>,
}

impl Location {
    pub fn of_function(module: Atom, function: Atom, arity: u8) -> Location {
        Location { module, function, arity, source: None }
    }

    /// `{Module, Function, Arity}`
    pub fn function_term<'h>(&self, heap: &'h Heap) -> Term<'h> {
        heap.make((self.module, self.function, self.arity))
    }

    /// `{Module, Function, Arity, Properties}`, with `arguments` for the arity if they are a list.
    fn item<'h>(&self, heap: &'h Heap, arguments: Term<'h>, extra: Term<'h>) -> Term<'h> {
        let properties = match &self.source {
            Some((file, line)) if *line < LINE_LIMIT => {
                let file = heap.make((atom!("file"), heap.string(file)));
                heap.cons(file, heap.cons(heap.make((atom!("line"), *line)), extra))
            }
            _ => extra,
        };
        let arguments = if arguments.is_list() { arguments } else { heap.make(self.arity) };
        heap.make((self.module, self.function, arguments, properties))
    }
}

impl<'h> ToTerm<'h> for &Location {
    fn to_term(self, heap: &'h Heap) -> Term<'h> {
        self.item(heap, Term::FALSE, Term::NIL)
    }
}

/// A token is a small integer: an interpreter's token and a 1 bit, or the indices of a [`Chain`]
/// and a 0 bit.
fn compiled_token(module: u32, frame: u32) -> Term<'static> {
    Term::small((i64::from(module) << 32 | i64::from(frame)) << 1)
}

/// The first `depth` frames that some tokens stand for.
fn describe(tokens: &[Term<'_>], depth: usize) -> Vec<Location> {
    let mut locations = Vec::with_capacity(depth.min(MAX_DEPTH));
    let mut last_point = 0;
    for token in tokens.iter().filter_map(|token| Some(token.as_small()? as u64)) {
        if token & 1 == 1 {
            locations.extend((interpreter::installed().describe)(token >> 1));
            last_point = 0;
            continue;
        }
        let module = (token >> 33) as u32;
        for frame in sites::frames(module, (token >> 1) as u32) {
            let point = sites::point_of(frame);
            if std::mem::replace(&mut last_point, point) != point {
                locations.push(describe_frame(module, frame));
            }
        }
    }
    locations.truncate(depth);
    locations
}

fn describe_frame(module: u32, frame: &Frame) -> Location {
    let file = || {
        let names = sites::table(module as usize).file_names.get(frame.file as usize..)?;
        CStr::from_bytes_until_nul(names).ok()?.to_str().ok()
    };
    Location {
        module: Atom::from_number(frame.module),
        function: Atom::from_number(frame.function),
        arity: frame.arity,
        source: (frame.line != 0).then(file).flatten().map(|file| (file.into(), frame.line)),
    }
}

/// The first item of a new trace.
pub enum Top<'p> {
    Native { fun: Fun<'p>, arguments: Term<'p>, cause: Option<Term<'p>> },
    Frame { arguments: Term<'p>, extra: Term<'p> },
}

/// Room for the tokens of an exception.
pub type Tokens = ArrayVec<Term<'static>, MAX_DEPTH>;

/// Picks the tokens for the frames that BEAM would show. Each adds at least one frame.
pub struct Frames {
    wanted: usize,
    last_point: u64,
}

impl Frames {
    #[inline]
    pub fn below(top: &Top<'_>) -> Frames {
        let wanted = backtrace_depth().max(1) - usize::from(matches!(top, Top::Native { .. }));
        Frames { wanted, last_point: 0 }
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.wanted == 0
    }

    #[inline(always)]
    pub fn add(&mut self, call: &Call<'_>, tokens: &mut impl Extend<Term<'static>>) {
        match *call {
            _ if self.is_full() => {}
            Call::Compiled { site, is_recursing } => {
                self.add_chain(site.frames, tokens);
                if is_recursing && !self.is_full() {
                    self.add_chain(Chain::new(site.frames.module, site.recursion_frame), tokens);
                }
            }
            Call::Interpreted(words) => {
                self.wanted = add_interpreted(words, self.wanted, tokens);
                self.last_point = 0;
            }
        }
    }

    #[inline(always)]
    fn add_chain(&mut self, chain: Chain, tokens: &mut impl Extend<Term<'static>>) {
        let added = chain.length.saturating_sub((chain.first_point == self.last_point).into());
        if added > 0 {
            tokens.extend([compiled_token(chain.module, chain.first)]);
            self.wanted = self.wanted.saturating_sub(added as usize);
            self.last_point = chain.last_point;
        }
    }
}

/// Returns how many frames are still wanted.
#[inline(never)]
fn add_interpreted(
    words: &[u64],
    mut wanted: usize,
    tokens: &mut impl Extend<Term<'static>>,
) -> usize {
    let mut last = None;
    (interpreter::installed().frames)(words, &mut |token| {
        if last.replace(token) != Some(token) && wanted > 0 {
            tokens.extend([Term::small((token << 1 | 1) as i64)]);
            wanted -= 1;
        }
        wanted > 0
    });
    wanted
}

#[inline]
pub fn raw<'h>(heap: &'h Heap, class: Class, top: Top<'h>, tokens: &Tokens) -> Term<'h> {
    let class = class.atom().term();
    let start = match top {
        Top::Native { fun, arguments, cause } => {
            [class, arguments, heap.list(cause), fun.module().term(), fun.function().term()]
        }
        Top::Frame { arguments, extra } => [class, arguments, extra, Term::NIL, Term::NIL],
    };
    // Word by word, because wider reads would stall on the stores that have just been made.
    heap.tuple_from_fn(start.len() + tokens.len(), |at| match at.checked_sub(start.len()) {
        None => start[at],
        Some(at) => tokens[at],
    })
}

pub fn given<'h>(heap: &'h Heap, class: Class, trace: Term<'h>) -> Term<'h> {
    heap.make((class.atom(), trace))
}

pub fn class_of(raw_trace: Term<'_>) -> Class {
    let first = raw_trace.as_tuple().and_then(<[_]>::first);
    first.and_then(|&class| Class::from_term(class)).unwrap_or(Class::Error)
}

pub fn in_class<'h>(heap: &'h Heap, class: Class, raw_trace: Term<'h>) -> Term<'h> {
    match raw_trace.as_tuple() {
        Some([recorded, ..]) if *recorded == class.atom() => raw_trace,
        Some([_, rest @ ..]) => heap.tuple_of_parts([&[class.atom().term()], rest]),
        _ => given(heap, class, Term::NIL),
    }
}

/// The list that a raw trace stands for.
pub fn expand<'p>(process: &'p Process, raw_trace: Term<'p>) -> Term<'p> {
    let heap = &process.heap;
    let (arguments, extra, module, function, tokens) = match raw_trace.as_tuple() {
        Some(&[_, trace]) => return trace,
        Some(&[_, arguments, extra, module, function, ref tokens @ ..]) => {
            (arguments, extra, module, function, tokens)
        }
        _ => return Term::NIL,
    };
    let depth = backtrace_depth().max(1) - usize::from(module.is_atom());
    let mut locations = describe(tokens, depth).into_iter();
    let first = match module.as_atom() {
        Some(module) => {
            let cause = extra.items().next();
            heap.make((module, function, arguments, error_info(heap, module, cause)))
        }
        None => match locations.next() {
            Some(location) => location.item(heap, arguments, extra),
            None => process.initial_call().item(heap, Term::FALSE, extra),
        },
    };
    heap.cons(first, heap.list(locations.map(|location| heap.make(&location))))
}

/// The properties of a failed native, which say who can explain the error.
fn error_info<'h>(heap: &'h Heap, module: Atom, cause: Option<Term<'h>>) -> Term<'h> {
    let explainer = match module.name() {
        "erlang" | "erts_internal" | "atomics" | "counters" | "persistent_term" => {
            atom!("erl_erts_errors")
        }
        "code" | "os" => atom!("erl_kernel_errors"),
        "binary" | "ets" | "lists" | "maps" | "math" | "re" | "unicode" => {
            atom!("erl_stdlib_errors")
        }
        _ => return Term::NIL,
    };
    let cause = cause.map(|cause| (atom!("cause").term(), cause));
    let info = heap.map(cause.into_iter().chain([(atom!("module").term(), explainer.term())]));
    heap.list([(atom!("error_info"), info)])
}

/// The function that a suspended process is about to enter, if it is not about to return.
pub fn entering(process: &Process) -> Option<Location> {
    match process.callee().as_fun() {
        _ if process.context.target.get() == 0 => None,
        Some(fun) => Some(Location::of_function(fun.module(), fun.function(), fun.entry.arity)),
        None => {
            let (module, frame) = sites::function_at(process.context.target.get())?;
            describe(&[compiled_token(module, frame)], 1).pop()
        }
    }
}

/// # Safety
///
/// As [`Walk::new`].
pub unsafe fn locations(process: &Process, first: Option<Location>, depth: usize) -> Vec<Location> {
    let (mut frames, mut tokens) = (Frames { wanted: depth, last_point: 0 }, Vec::new());
    // SAFETY: the caller's promise.
    for (call, _) in unsafe { Walk::new(&process.context) } {
        frames.add(&call, &mut tokens);
        if frames.is_full() {
            break;
        }
    }
    first.into_iter().chain(describe(&tokens, depth)).take(depth).collect()
}

/// The first `depth` frames that one call stands for.
pub fn of_call(call: &Call<'_>, depth: usize) -> Vec<Location> {
    let mut tokens = Vec::new();
    Frames { wanted: depth, last_point: 0 }.add(call, &mut tokens);
    describe(&tokens, depth)
}
