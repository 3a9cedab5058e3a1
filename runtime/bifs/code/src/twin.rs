//! The interpreted twin of a compiled module, made from its embedded file. It runs the functions
//! whose machine code `--trim` left out, and the whole module while its local calls are traced.
//!
//! A twin is part of its module's compiled version. Like the machine code, it exists once and is
//! never freed.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock, OnceLock};

use beamc_abi::context::{Context, Native, NativeResult};
use beamc_abi::image::{Entry, LinkedModule};
use beamc_beam_file as beam;
use beamc_interp::Module;
use beamc_term::Atom;
use beamc_vm::code::{self, image};
use beamc_vm::halt::crash;

use crate::table;

/// If this is set, each trimmed function is named on standard error when it is first entered.
const SHOW_VARIABLE: &str = "BEAMC_SHOW_INTERPRETED";

static TWINS: LazyLock<Box<[OnceLock<Arc<Module>>]>> =
    LazyLock::new(|| image::modules().iter().map(|_| OnceLock::new()).collect());

fn place(linked: &'static LinkedModule) -> &'static OnceLock<Arc<Module>> {
    &TWINS[image::modules().element_offset(linked).expect("it is one of the image's modules")]
}

pub fn of(linked: &'static LinkedModule) -> &'static Arc<Module> {
    place(linked).get_or_init(|| {
        translate(linked).unwrap_or_else(|problem| {
            let name = Atom::from_number(linked.name).name();
            crash(&format!("Cannot interpret the embedded module {name}: {problem}"))
        })
    })
}

/// `None` unless something has needed it.
pub fn existing(linked: &'static LinkedModule) -> Option<&'static Arc<Module>> {
    place(linked).get()
}

fn translate(linked: &LinkedModule) -> Result<Arc<Module>, String> {
    let bytes = beamc_sys::fs::embedded_contents(linked.file as usize)
        .map_err(|_| "its file is damaged")?;
    let file = beam::Module::parse(&bytes).map_err(|error| error.to_string())?;
    Module::with_built_in_nifs(&file).map_err(|error| error.to_string())
}

/// Makes `entry` lead to the twin of its module, which need not exist yet.
pub fn bind_lazily(entry: &Entry) {
    // SAFETY: the native takes any arguments. The data stays for a caller that is already on its
    // way into the interpreter.
    unsafe { code::bind_native(entry, beamc_trimmed, entry.data.load(Ordering::Acquire)) };
}

/// Binds the callee to its function in the twin, and calls it again.
#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn beamc_trimmed(process: *mut Context, top: u64, at: *mut u64) -> NativeResult {
    // SAFETY: this is called as a native, with as many arguments as the callee takes.
    unsafe {
        beamc_vm::export::enter(process, top, at, |cx, arguments| {
            let fun = cx.callee();
            bind(fun.entry);
            Err(cx.call_fun(cx.fun(fun.entry, fun.captured), arguments.as_slice(fun.arity())))
        })
    }
}

/// The function that an export or a fun of the module stands for.
pub fn function_of(linked: &'static LinkedModule, entry: &Entry) -> beam::FunctionIndex {
    let mut bindings = of(linked).exports.iter().chain(&of(linked).funs);
    let found = bindings.find(|(bound, _)| std::ptr::eq(*bound, entry));
    found.expect("the twin has its module's exports and funs").1
}

fn bind(entry: &'static Entry) {
    let module = Atom::from_number(entry.module);
    let linked = image::module_named(module).expect("only compiled modules are trimmed");
    let (twin, function) = (of(linked), function_of(linked, entry));

    let table = table::write();
    // Another caller may have come first, or another version of the module.
    if entry.native.load(Ordering::Acquire) != beamc_trimmed as Native as usize as u64
        || entry.code.load(Ordering::Acquire) != code::call_native_address()
    {
        return;
    }
    twin.bind(entry, function);
    drop(table);
    if std::env::var_os(SHOW_VARIABLE).is_some_and(|value| !value.is_empty()) {
        use std::io::Write;
        let (name, arity) = twin.functions[function.index()];
        let line = format!("beamc: interpreting {}:{}/{arity}\n", module.name(), name.name());
        // A closed standard error must not change what the program does.
        let _ = std::io::stderr().write_all(line.as_bytes());
    }
}
