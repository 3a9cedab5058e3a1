//! Environments, exceptions and scheduling.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering;

use beamc_term::Atom;
use beamc_vm::code::MAX_ARITY;
use beamc_vm::scheduler::SLICE_REDUCTIONS;

use crate::c::{Elements, Out, Text};
use crate::call::{Code, Function, ThreadType};
use crate::env::Env;
use crate::handle::NifTerm;
use crate::library::Notice;

#[unsafe(no_mangle)]
extern "C" fn enif_alloc_env() -> Box<Env<'static>> {
    Box::new(Env::independent(None))
}

#[unsafe(no_mangle)]
extern "C" fn enif_free_env(_: Option<Box<Env<'static>>>) {}

#[unsafe(no_mangle)]
extern "C" fn enif_clear_env(env: &mut Env<'_>) {
    *env = Env::independent(env.library);
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_copy<'e>(env: &Env<'e>, term: NifTerm<'_>) -> NifTerm<'e> {
    env.handle(env.copy(term.term()))
}

#[unsafe(no_mangle)]
extern "C" fn enif_priv_data(env: &Env<'_>) -> *mut c_void {
    env.library.map_or(std::ptr::null_mut(), |library| library.private_data())
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_badarg<'e>(env: &Env<'e>) -> NifTerm<'e> {
    env.badarg()
}

#[unsafe(no_mangle)]
extern "C" fn enif_raise_exception<'e>(env: &Env<'e>, reason: NifTerm<'e>) -> NifTerm<'e> {
    env.raise(reason.term())
}

#[unsafe(no_mangle)]
extern "C" fn enif_has_pending_exception<'e>(env: &Env<'e>, out: Out<'_, NifTerm<'e>>) -> c_int {
    out.give(env.exception.get().map(|reason| env.handle(reason)))
}

#[unsafe(no_mangle)]
extern "C" fn enif_is_exception<'e>(env: &Env<'e>, term: NifTerm<'e>) -> c_int {
    (term == NifTerm::NONE && env.exception.get().is_some()).into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_schedule_nif<'e>(
    env: &Env<'e>,
    name: Text<'_>,
    flags: c_int,
    code: Code,
    count: c_int,
    arguments: Elements<'_, NifTerm<'e>>,
) -> NifTerm<'e> {
    let is_valid = count as usize <= MAX_ARITY && name.bytes().len() <= Atom::MAX_CHARACTERS;
    let Some(thread) = ThreadType::from_flags(flags as u32).filter(|_| is_valid) else {
        return env.badarg();
    };
    let arguments = arguments.take(count as usize);
    let arguments = env.heap().tuple_from_fn(arguments.len(), |index| arguments[index].term());
    env.next.set(Some((Function { code, thread }, arguments)));
    NifTerm::NONE
}

/// Says whether the slice is over. A dirty function has none.
#[unsafe(no_mangle)]
extern "C" fn enif_consume_timeslice(env: &Env<'_>, percent: c_int) -> c_int {
    let Some(cx) = env.cx().filter(|_| ThreadType::current() == ThreadType::Normal) else {
        return 0;
    };
    cx.charge(SLICE_REDUCTIONS as usize / 100 * percent.clamp(1, 100) as usize);
    cx.is_slice_spent().into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_thread_type() -> ThreadType {
    ThreadType::current()
}

/// `enif_set_option`, once `variadic.c` has read the callback of an option that has one.
#[unsafe(no_mangle)]
extern "C" fn beamc_nif_set_option(
    env: Option<&Env<'_>>,
    option: c_int,
    callback: Option<Notice>,
) -> c_int {
    const DELAY_HALT: c_int = 1;
    const ON_HALT: c_int = 2;
    const ON_UNLOAD_THREAD: c_int = 3;
    let library = env.filter(|env| env.loading.is_some()).and_then(|env| env.library);
    let is_set = library.is_some_and(|library| match (option, callback) {
        (DELAY_HALT, _) => !library.delays_halt.swap(true, Ordering::Relaxed),
        (ON_HALT, Some(callback)) => library.on_halt.set(callback).is_ok(),
        (ON_UNLOAD_THREAD, Some(callback)) => library.on_unload_thread.set(callback).is_ok(),
        _ => false,
    });
    if is_set { 0 } else { libc::EINVAL }
}
