//! Purging. `erts_code_purger` prepares, has each process checked and those in the old code killed,
//! and then completes. In between, no process can enter that code, not even through a fun.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering;

use beamc_abi::context::{Context, NativeResult};
use beamc_abi::image::{ENTRY_BIF, ENTRY_NIF, Entry};
use beamc_term::{Atom, Reference, Term, atom};
use beamc_vm::{Bif, Cx, OrBadarg, Stop, Stopped, code, names, natives};

use crate::table::{self, Versions};
use crate::version::{Version, is_sealed};

natives! {
    "erlang" { "check_old_code"/1 => check_old_code }
    "erts_internal" {
        "check_process_code"/1 => check_own_code,
        "purge_module"/2 => purge_module,
    }
}

fn check_old_code(_: &Cx<'_>, module: Atom) -> Bif<bool> {
    Ok(table::read().get(&module).is_some_and(|versions| versions.old.is_some()))
}

/// Whether the process is running the version of `module` that a purge would remove.
pub fn check_process_code(process: &Stopped<'_>, module: Atom) -> bool {
    let table = table::read();
    let Some(versions) = table.get(&module) else { return false };
    let doomed = versions.being_purged.as_ref().or(versions.old.as_ref());
    doomed.is_some_and(|version| !code_outlives(version, versions) && version.is_run_by(process))
}

/// Machine code is in the executable once, however often it is loaded. It stays in use if another
/// version is the same code, or if other modules call it directly.
fn code_outlives(version: &Version, versions: &Versions) -> bool {
    version.is_compiled()
        && (is_sealed(version.name) || versions.others(version).any(Version::is_compiled))
}

fn check_own_code<'p>(cx: &Cx<'p>, module: Atom) -> Bif<Term<'p>> {
    let (pid, reference) = (cx.pid(), Reference::unique());
    let wait = cx.await_reply(reference);
    beamc_vm::visit(pid, move |process| {
        let answer = process.is_some_and(|process| check_process_code(process, module));
        beamc_vm::send_with(pid, |heap| heap.make((reference, answer)));
    });
    Err(wait)
}

fn purge_module(cx: &Cx<'_>, module: Term<'_>, step: Term<'_>) -> Bif<bool> {
    if names::whereis(atom!("erts_code_purger")) != Some(cx.pid().into()) {
        return Err(Stop::error(atom!("notsup")));
    }
    let mut table = table::write();
    let Some(versions) = table.get_mut(&module.as_atom().or_badarg()?) else { return Ok(false) };
    let (version, then): (_, fn(&mut Versions, _) -> bool) =
        match step.as_atom().or_badarg()?.name() {
            "prepare" => (versions.old.clone(), prepare),
            "prepare_on_load" => (versions.awaiting_on_load.take(), prepare),
            "abort" => (versions.being_purged.take(), abort),
            "complete" => (versions.being_purged.take(), complete),
            _ => return Err(Stop::BADARG),
        };
    let outcome = version.is_some_and(|version| then(versions, version));
    versions.bind_nifs();
    let is_over = versions.being_purged.is_none();
    let callers: Vec<_> = versions.suspended_callers.extract_if(.., |_| is_over).collect();
    drop(table);
    for pid in callers {
        beamc_vm::visit(pid, |process| process.into_iter().for_each(|process| process.resume()));
    }
    Ok(outcome)
}

type Shared = std::sync::Arc<Version>;

/// Whether the funs of `version` have other code to run once it is gone.
fn funs_outlive(version: &Version, versions: &Versions) -> bool {
    is_sealed(version.name) || versions.others(version).any(|other| other.md5 == version.md5)
}

fn prepare(versions: &mut Versions, version: Shared) -> bool {
    version.interpreted().into_iter().for_each(|module| module.leave_stubs());
    if funs_outlive(&version, versions) {
        versions
            .others(&version)
            .filter(|other| other.md5 == version.md5)
            .for_each(Version::bind_funs);
    } else {
        for entry in version.fun_entries() {
            // SAFETY: the native takes any arguments. The data stays for a caller that is already
            // on its way into the interpreter.
            unsafe { code::bind_native(entry, wait_for_purge, entry.data.load(Ordering::Acquire)) };
        }
    }
    versions.being_purged = Some(version);
    true
}

fn abort(versions: &mut Versions, version: Shared) -> bool {
    if !funs_outlive(&version, versions) {
        version.bind_funs();
    }
    false
}

fn complete(versions: &mut Versions, version: Shared) -> bool {
    if !funs_outlive(&version, versions) {
        version.fun_entries().for_each(code::unbind);
    }
    versions.old.take_if(|old| Shared::ptr_eq(old, &version));
    crate::nifs::unload(&version);
    // SAFETY: its exports went when it stopped being current and its funs and stubs at `prepare`,
    // and the purger has since seen every process leave it or die.
    unsafe { version.unload() };
    true
}

/// For an entry that has got machine code. A process that was spawned before that still goes to its
/// native when it starts, and no purge sees it on its way to the interpreted code there.
pub fn retire_native(entry: &Entry) {
    if entry.flags & (ENTRY_BIF | ENTRY_NIF) == 0 {
        entry.native.store(call_again as *const () as u64, Ordering::Release);
    }
}

unsafe extern "C" fn call_again(process: *mut Context, top: u64, at: *mut u64) -> NativeResult {
    // SAFETY: this is called as a native, with as many arguments as the callee takes.
    unsafe {
        beamc_vm::export::enter(process, top, at, |cx, arguments| {
            let fun = cx.callee();
            Err(cx.call_fun(cx.fun(fun.entry, fun.captured), arguments.as_slice(fun.arity())))
        })
    }
}

/// Whether the entry is that of a fun whose module is being purged.
pub fn is_held_up(entry: &Entry) -> bool {
    entry.native.load(Ordering::Acquire) == wait_for_purge as *const () as u64
        && entry.code.load(Ordering::Acquire) == code::call_native_address()
}

/// Stands in for a fun while its module is being purged: suspends the caller until that is over,
/// and then calls the fun again.
#[inline(never)]
unsafe extern "C" fn wait_for_purge(process: *mut Context, top: u64, at: *mut u64) -> NativeResult {
    // SAFETY: this is called as a native, with as many arguments as the callee takes.
    unsafe {
        beamc_vm::export::enter(process, top, at, |cx, arguments| {
            let fun = cx.callee();
            if let Some(versions) = table::write().get_mut(&fun.module())
                && versions.being_purged.is_some()
            {
                versions.suspended_callers.push(cx.pid());
                cx.process().suspend();
            }
            let arguments = cx.make(arguments.as_slice(fun.arity()));
            let call = [fun.module().term(), cx.fun(fun.entry, fun.captured), arguments];
            Err(cx.give_way_and_call(
                atom!("erts_code_purger"),
                atom!("pending_purge_lambda"),
                &call,
            ))
        })
    }
}
