//! The code table: an entry for every export that has been defined or named.
//!
//! The executable's entries are found through its own index, so start-up does no work for them.
//! Which modules are loaded is the business of whoever redirects the entries.
#![allow(unsafe_code)]

mod funs;
pub mod image;

use std::marker::PhantomData;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use beamc_abi::context::{Context, Native, NativeResult};
use beamc_abi::image::{Address, ENTRY_BIF, ENTRY_NIF, Entry, LinkedModule, export_hash};
use beamc_abi::term::{BOXED_TAG, FUN_EXTERNAL, header, kind};
use beamc_term::{Atom, Term, atom, leak_as_literal};

use crate::collections::AppendMap;
use crate::native::export::enter;
use crate::{Bif, Class, Cx};

pub use crate::machine::switch::call_native_address;
pub use funs::{FunKey, Funs, local_fun};

pub const MAX_ARITY: usize = 255;

static LATER_EXPORTS: AppendMap<Entry> = AppendMap::new();

#[inline]
fn is_named(entry: &Entry, module: Atom, function: Atom, arity: u8) -> bool {
    entry.function == function.number() && entry.module == module.number() && entry.arity == arity
}

/// The entry of an export, which need not be defined.
#[inline]
pub fn export(module: Atom, function: Atom, arity: u8) -> Option<&'static Entry> {
    let hash = export_hash(module.number(), function.number(), arity.into());
    let is_wanted = |entry: &Entry| is_named(entry, module, function, arity);
    image::export(hash, is_wanted).or_else(|| LATER_EXPORTS.get(hash as u64, is_wanted))
}

/// The entry of an export. If there was none, the new one is undefined.
#[inline]
pub fn export_or_stub(module: Atom, function: Atom, arity: u8) -> &'static Entry {
    export(module, function, arity).unwrap_or_else(|| add_export(module, function, arity))
}

#[cold]
fn add_export(module: Atom, function: Atom, arity: u8) -> &'static Entry {
    let hash = export_hash(module.number(), function.number(), arity.into());
    let make = || &*new_entry(module, function, arity, FUN_EXTERNAL);
    LATER_EXPORTS.get_or_insert(hash as u64, |entry| is_named(entry, module, function, arity), make)
}

/// A new, undefined entry with an export's name, which only its own fun leads to.
pub fn unlisted_export(module: Atom, function: Atom, arity: u8) -> &'static Entry {
    new_entry(module, function, arity, FUN_EXTERNAL)
}

/// An undefined entry that no name leads to. It is never freed.
pub fn private_entry(module: Atom, function: Atom, arity: u8) -> &'static Entry {
    new_entry(module, function, arity, FUN_EXTERNAL)
}

/// An undefined entry, whose own fun has `fun_flags` in its header.
fn new_entry(module: Atom, function: Atom, arity: u8, fun_flags: u32) -> &'static mut Entry {
    let entry = leak_as_literal(Entry {
        code: AtomicU64::new(call_native_address()),
        native: AtomicU64::new(undefined_address()),
        data: AtomicU64::new(0),
        fun: [header(kind::FUN, 1, u32::from(arity) | fun_flags), 0],
        checksum: Address { address: 0, of: PhantomData },
        module: module.number(),
        function: function.number(),
        arity,
        captured: 0,
        flags: 0,
        index: 0,
        old_unique: 0,
    });
    let entry = entry.unwrap_or_else(|_| crate::halt::crash("no room for another function"));
    entry.fun[1] = std::ptr::from_ref(entry) as u64;
    entry
}

/// The name, arity and address of each function of a module that is compiled as it was written:
/// for any arguments, and to return its result in the usual way.
pub fn plain_functions(module: &'static LinkedModule) -> impl Iterator<Item = (Atom, u8, u64)> {
    let index = image::modules().element_offset(module).expect("it is one of the image's modules");
    let (table, start) =
        (crate::machine::sites::table(index), image::compiled(module).code.address);
    table.functions.iter().filter(|function| function.plain != 0).filter_map(move |function| {
        let frame = table.frames.get(function.frame as usize)?;
        Some((Atom::from_number(frame.function), frame.arity, start + u64::from(function.offset)))
    })
}

/// Every export's entry, defined or not.
pub fn exports() -> impl Iterator<Item = &'static Entry> {
    image::elements(&image::get().exports).iter().chain(LATER_EXPORTS.iter().map(|found| found.1))
}

/// The fun inside an entry that captures nothing.
#[inline]
pub fn fun_of(entry: &'static Entry) -> Term<'static> {
    // SAFETY: entries are literals, and this field is laid out as a fun.
    unsafe { Term::from_raw(entry.fun.as_ptr() as u64 | BOXED_TAG) }
}

/// Whether a call of the export would run a function, and not the error handler.
#[inline]
pub fn is_defined(entry: &Entry) -> bool {
    entry.code.load(Acquire) != call_native_address()
        || entry.native.load(Acquire) != undefined_address()
}

/// Whether the entry stands for a native function of OTP that this runtime lacks.
pub fn is_unwritten(entry: &Entry) -> bool {
    entry.native.load(Acquire) == beamc_unwritten as Native as usize as u64
}

/// # Safety
///
/// `code` must be a compiled function that suits the entry.
pub unsafe fn bind_compiled(entry: &Entry, code: u64) {
    entry.code.store(code, Release);
}

/// # Safety
///
/// `native` must accept the entry's arguments, and any `data` that the entry has had or will have.
pub unsafe fn bind_native(entry: &Entry, native: Native, data: u64) {
    entry.data.store(data, Release);
    entry.native.store(native as usize as u64, Release);
    entry.code.store(call_native_address(), Release);
}

/// Sends calls of an export to the error handler, and makes those of a fun fail with `badfun`.
/// A built-in function keeps its native.
pub fn unbind(entry: &Entry) {
    if entry.flags & (ENTRY_BIF | ENTRY_NIF) == 0 {
        entry.native.store(undefined_address(), Release);
    }
    entry.code.store(call_native_address(), Release);
}

#[inline]
fn undefined_address() -> u64 {
    beamc_undefined as Native as usize as u64
}

#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn beamc_undefined(
    process: *mut Context,
    top: u64,
    at: *mut u64,
) -> NativeResult {
    // SAFETY: this is called as a native, with as many arguments as the callee takes.
    unsafe {
        enter(process, top, at, |cx, arguments| {
            call_error_handler(cx, cx.make(arguments.as_slice(cx.callee().arity())))
        })
    }
}

fn call_error_handler<'p>(cx: &Cx<'p>, arguments: Term<'p>) -> Bif<Term<'p>> {
    let callee = cx.callee();
    let (handler, missing) = if callee.is_external() {
        (atom!("undefined_function"), callee.function().term())
    } else if export(callee.module(), atom!("module_info"), 0).is_some_and(is_defined) {
        // The module is loaded, and is not the version that has the fun.
        return Err(cx.raise(Class::Error, (atom!("badfun"), cx.process().callee())));
    } else {
        (atom!("undefined_lambda"), cx.process().callee())
    };
    match export(cx.process().error_handler(), handler, 3) {
        Some(handler) if is_defined(handler) => {
            let call = [callee.module().term(), missing, arguments];
            Err(cx.call_fun(fun_of(handler), &call))
        }
        _ => Err(cx.error(atom!("undef"))),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn beamc_unwritten(
    process: *mut Context,
    top: u64,
    at: *mut u64,
) -> NativeResult {
    // SAFETY: this is called as a native.
    unsafe {
        enter(process, top, at, |cx, _| {
            let callee = cx.callee();
            let name = (callee.module(), callee.function(), callee.arity());
            Err(cx.error((atom!("not_implemented"), name)))
        })
    }
}
