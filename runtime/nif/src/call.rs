//! Calling a library's function as a native.
//!
//! A dirty function runs on the calling thread like any other, and the watchdog gives the scheduler
//! to another thread if it takes long.

use std::cell::Cell;
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};

use beamc_abi::context::{Context, NativeResult};
use beamc_abi::image::Entry;
use beamc_term::{Atom, Term, atom};
use beamc_vm::export::enter;
use beamc_vm::{Bif, Cx, OrBadarg, code};
use parking_lot::Mutex;

use crate::env::Env;
use crate::handle::NifTerm;
use crate::library::Library;
use crate::{callbacks, halting, loans};

pub type Code = for<'e> extern "C" fn(&Env<'e>, c_int, *const NifTerm<'e>) -> NifTerm<'e>;

#[derive(Clone, Copy)]
pub struct Function {
    pub code: Code,
    pub thread: ThreadType,
}

/// What `enif_thread_type` tells.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub enum ThreadType {
    Undefined,
    Normal,
    DirtyCpu,
    DirtyIo,
}

thread_local!(static THREAD_TYPE: Cell<ThreadType> = const { Cell::new(ThreadType::Undefined) });

impl ThreadType {
    pub fn current() -> ThreadType {
        THREAD_TYPE.get()
    }

    /// From the flags of an `ErlNifFunc`.
    pub fn from_flags(flags: u32) -> Option<ThreadType> {
        [ThreadType::Normal, ThreadType::DirtyCpu, ThreadType::DirtyIo].get(flags as usize).copied()
    }

    #[inline]
    pub fn run<R>(self, library_code: impl FnOnce() -> R) -> R {
        let outer = THREAD_TYPE.replace(self);
        let result = library_code();
        THREAD_TYPE.set(outer);
        result
    }
}

/// The data of a NIF's entry. It holds no count, which all callers would contend for: the module
/// keeps the library until no process can reach the entry.
struct Bound {
    function: Function,
    library: *const Library,
}

/// A new entry that runs `function`. It must not be called once the library's module is purged.
pub fn entry(library: &Arc<Library>, name: Atom, arity: u8, function: Function) -> &'static Entry {
    let entry = code::unlisted_export(library.module, name, arity);
    let bound = Box::into_raw(Box::new(Bound { function, library: Arc::as_ptr(library) }));
    // SAFETY: the native takes any arguments and this data, and nothing else binds the entry.
    unsafe { code::bind_native(entry, start, bound as u64) };
    entry
}

unsafe extern "C" fn start(process: *mut Context, top: u64, at: *mut u64) -> NativeResult {
    // SAFETY: this is called as a native, through an entry that `entry` has made.
    unsafe {
        enter(process, top, at, |cx, arguments| {
            let callee = cx.callee();
            let bound = &*(callee.entry.data.load(Ordering::Relaxed) as *const Bound);
            let library = ManuallyDrop::new(Arc::from_raw(bound.library));
            let arguments = arguments.as_slice(callee.arity());
            match run(cx, &library, bound.function, arguments) {
                Ending::Value(value) => Ok(value),
                Ending::Killed => Err(cx.give_way(false)),
                Ending::Exception(reason) => Err(cx.error(reason)),
                Ending::Next(function, next_arguments) => {
                    let (library, origin) = (Arc::clone(&library), callee.entry);
                    let step = Step { function, library, origin };
                    step.schedule(cx, cx.tuple(arguments), next_arguments)
                }
            }
        })
    }
}

enum Ending<'p> {
    Value(Term<'p>),
    Exception(Term<'p>),
    Next(Function, Term<'p>),
    /// A dirty function may have given up because of an exit signal, so its result must not be used.
    Killed,
}

/// What a call counts for, besides what the function reports by itself.
const REDUCTIONS: usize = 2;

#[inline]
fn run<'p>(
    cx: &Cx<'p>,
    library: &Arc<Library>,
    function: Function,
    arguments: &[Term<'p>],
) -> Ending<'p> {
    callbacks::run_waiting();
    cx.charge(REDUCTIONS);
    // SAFETY: the environment has the heap's lifetime for its terms, but itself ends with this call.
    let env: Env<'p> =
        unsafe { Env::of_process(&*std::ptr::from_ref(cx), &*std::ptr::from_ref(library)) };
    let _delay = library.delays_halt.load(Ordering::Relaxed).then(halting::delay);
    let call =
        || (function.code)(&env, arguments.len() as c_int, loans::array(Some(&env), arguments));
    let result = function.thread.run(call);
    if function.thread != ThreadType::Normal {
        cx.spend_slice();
        if cx.process().is_doomed() {
            return Ending::Killed;
        }
    }
    match (env.exception.get(), env.next.get()) {
        (Some(reason), _) => Ending::Exception(reason),
        _ if result != NifTerm::NONE => Ending::Value(result.term()),
        (None, Some((function, arguments))) => Ending::Next(function, arguments),
        (None, None) => Ending::Exception(atom!("badarg").term()),
    }
}

/// What `enif_schedule_nif` has asked for.
struct Step {
    function: Function,
    library: Arc<Library>,
    /// The NIF that Erlang called, which is the one that a stack trace shows.
    origin: &'static Entry,
}

/// Emptied when the step runs, so that the library does not wait for a collection to be unloaded.
type Scheduled = Mutex<Option<Step>>;

impl Step {
    /// Takes two tuples: the arguments of the NIF that Erlang called, and those of this step.
    fn schedule<'p>(self, cx: &Cx<'p>, original: Term<'p>, arguments: Term<'p>) -> Bif<Term<'p>> {
        static RESUME: LazyLock<&Entry> = LazyLock::new(|| {
            let entry = code::unlisted_export(atom!("erlang"), atom!("resume_nif"), 3);
            // SAFETY: the native takes three arguments and no data.
            unsafe { code::bind_native(entry, resume, 0) };
            entry
        });
        let scheduled = cx.resource(Arc::new(Scheduled::new(Some(self))));
        Err(cx.pause_and_call_fun(code::fun_of(*RESUME), &[scheduled, original, arguments]))
    }

    fn take<'p>(cx: &Cx<'p>, [scheduled, original, arguments]: [Term<'p>; 3]) -> Bif<Term<'p>> {
        let step = scheduled.as_resource::<Scheduled>().and_then(|step| step.lock().take());
        let step = step.or_badarg()?;
        match run(cx, &step.library, step.function, arguments.as_tuple().or_badarg()?) {
            Ending::Value(value) => Ok(value),
            Ending::Killed => Err(cx.give_way(false)),
            Ending::Exception(reason) => {
                Err(cx.error_in(step.origin, original.as_tuple().or_badarg()?, reason))
            }
            Ending::Next(function, next) => Step { function, ..step }.schedule(cx, original, next),
        }
    }
}

unsafe extern "C" fn resume(process: *mut Context, top: u64, at: *mut u64) -> NativeResult {
    // SAFETY: this is called as a native with three arguments.
    unsafe {
        enter(process, top, at, |cx, arguments| {
            Step::take(cx, arguments.as_slice(3).try_into().or_badarg()?)
        })
    }
}
