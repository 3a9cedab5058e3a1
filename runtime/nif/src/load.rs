//! `erlang:load_nif/2`: checks what a library declares, and runs its `load` or `upgrade` callback.

use std::any::Any;
use std::cell::RefCell;
use std::ffi::{c_int, c_uint, c_void};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use beamc_abi::Release;
use beamc_abi::image::Entry;
use beamc_term::{Atom, atom};
use beamc_vm::Cx;
use beamc_vm::nifs::{self, Refusal, Request};
use parking_lot::Mutex;

use crate::c::Text;
use crate::call::{self, Code, Function, ThreadType};
use crate::env::Env;
use crate::handle::NifTerm;
use crate::library::{LOADING_OR_UNLOADING, Library, Unload};
use crate::resource_type::{self, Opened};
use crate::shared_object::SharedObject;
use crate::{callbacks, halting};

/// `ErlNifEntry`, as far as every version of the API has it.
#[repr(C)]
struct Declaration {
    version: [c_int; 2],
    module: Text<'static>,
    function_count: c_int,
    functions: *const DeclaredFunction,
    load: Option<for<'e> extern "C" fn(&Env<'e>, Private, NifTerm<'e>) -> c_int>,
    _reload: *const c_void,
    upgrade: Option<for<'e> extern "C" fn(&Env<'e>, Private, Private, NifTerm<'e>) -> c_int>,
    unload: Option<Unload>,
}

type Private = *mut *mut c_void;

/// `ErlNifFunc`. From API 2.7 on, a word with flags follows.
#[derive(Clone, Copy)]
#[repr(C)]
struct DeclaredFunction {
    name: Text<'static>,
    arity: c_uint,
    code: Code,
}

#[repr(C)]
struct FlaggedFunction(DeclaredFunction, c_uint);

/// The newest version of the API in the OTP that the program was built from.
pub fn api_version() -> [c_int; 2] {
    if beamc_vm::settings::release() >= Release::Otp29 { [2, 18] } else { [2, 17] }
}

/// The resource types that a `load` or `upgrade` callback has opened. They count if it succeeds.
pub type Loading = RefCell<Vec<Opened>>;

pub struct Loader;

static TAINTS: Mutex<Vec<Atom>> = Mutex::new(Vec::new());

/// A module's hold on its library.
struct Loaded {
    library: Arc<Library>,
    functions: Vec<(u32, &'static Entry)>,
}

impl nifs::Library for Loaded {
    fn functions(&self) -> &[(u32, &'static Entry)] {
        &self.functions
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        resource_type::withdraw(&self.library);
    }
}

fn refuse(reason: Atom, text: String) -> Refusal {
    Refusal::Error { reason, text }
}

fn bad_library(text: String) -> Refusal {
    refuse(atom!("bad_lib"), text)
}

impl nifs::Loader for Loader {
    fn load<'p>(
        &self,
        cx: &Cx<'p>,
        request: Request<'_, 'p>,
    ) -> Result<Arc<dyn nifs::Library>, Refusal> {
        let mut path = beamc_bifs_io::encode_argument(request.path).ok_or(Refusal::BadPath)?;
        path.push(".so");
        // A library that is being unloaded must be gone before its file is opened again.
        callbacks::run_waiting();
        let _alone = LOADING_OR_UNLOADING.lock();
        let object = SharedObject::open(path.as_ref()).map_err(|error| {
            refuse(atom!("load_failed"), format!("Failed to load NIF library: '{error}'"))
        })?;
        let declaration = declaration(&object, request.module)?;
        let library = Arc::new(Library::new(request.module, Some(object)));
        let functions = declaration.bind(&library, &request)?;
        let opened = declaration.start(cx, &library, &request)?;
        library.unload.get_or_init(|| declaration.unload);
        resource_type::commit(opened, &library);
        halting::register(&library);
        Ok(Arc::new(Loaded { library, functions }))
    }

    fn finish_callbacks(&self) {
        callbacks::finish();
    }

    fn taints(&self) -> Vec<Atom> {
        TAINTS.lock().clone()
    }
}

/// The result lasts as long as the library is open.
fn declaration<'o>(object: &SharedObject, module: Atom) -> Result<&'o Declaration, Refusal> {
    let init = object
        .symbol(c"nif_init")
        .map_err(|error| bad_library(format!("Failed to find library init function: '{error}'")))?;
    let mut taints = TAINTS.lock();
    if !taints.contains(&module) {
        taints.insert(0, module);
    }
    drop(taints);
    // SAFETY: `ERL_NIF_INIT` defines it so.
    let init: extern "C" fn() -> Option<&'o Declaration> = unsafe { std::mem::transmute(init) };
    let declaration = init().ok_or_else(|| bad_library("Library init-call unsuccessful".into()))?;
    let (version @ [major, minor], own @ [own_major, own_minor]) =
        (declaration.version, api_version());
    // 2.5 had an experimental layout for dirty functions.
    if version > own || major < 2 || version == [2, 5] {
        return Err(bad_library(format!(
            "The NIF library of '{}' has API version {major}.{minor}, and this executable has \
             {own_major}.{own_minor}. Compile it with the same OTP.",
            module.name()
        )));
    }
    let declared = declaration.module.latin1();
    if declared != module.name() {
        return Err(bad_library(format!(
            "Library module name '{declared}' does not match calling module '{}'",
            module.term()
        )));
    }
    Ok(declaration)
}

impl Declaration {
    fn functions(&self) -> impl Iterator<Item = FlaggedFunction> {
        // SAFETY: the array has this many, in the layout of this version.
        (0..self.function_count as usize).map(|index| unsafe {
            match self.version >= [2, 7] {
                true => self.functions.cast::<FlaggedFunction>().add(index).read(),
                false => FlaggedFunction(self.functions.add(index).read(), 0),
            }
        })
    }

    fn bind(
        &self,
        library: &Arc<Library>,
        request: &Request<'_, '_>,
    ) -> Result<Vec<(u32, &'static Entry)>, Refusal> {
        let mut bound: Vec<(u32, &Entry)> = Vec::new();
        for FlaggedFunction(DeclaredFunction { name, arity, code }, flags) in self.functions() {
            let name = name.latin1();
            let problem = |what: &str| {
                bad_library(format!("{what} {}:{name}/{arity}", request.module.term()))
            };
            let is_named =
                |own: &&nifs::Function| own.name.name() == name && c_uint::from(own.arity) == arity;
            let own = request.functions.iter().find(is_named);
            let own = own.ok_or_else(|| problem("Function not found"))?;
            let slot = own.slot.ok_or_else(|| problem("Function not declared as nif"))?;
            let thread = ThreadType::from_flags(flags)
                .ok_or_else(|| problem(&format!("Illegal flags field value {flags} for NIF")))?;
            if bound.iter().any(|&(taken, _)| taken == slot) {
                return Err(problem("Duplicate NIF entry for"));
            }
            bound
                .push((slot, call::entry(library, own.name, own.arity, Function { code, thread })));
        }
        Ok(bound)
    }

    fn start<'p>(
        &self,
        cx: &Cx<'p>,
        library: &Arc<Library>,
        request: &Request<'_, 'p>,
    ) -> Result<Vec<Opened>, Refusal> {
        let loading = Loading::default();
        // SAFETY: only the lifetime shrinks, to that of the environment, whose terms are on the
        // process's heap.
        let cx = unsafe { &*std::ptr::from_ref(cx).cast::<Cx<'_>>() };
        let mut env = Env::of_process(cx, library);
        env.loading = Some(&loading);
        let (private, info) = (library.private.as_ptr(), env.handle(request.load_info));
        let previous = request.previous.and_then(|any| (any as &dyn Any).downcast_ref::<Loaded>());
        let (callback, status) = ThreadType::Normal.run(|| match (previous, self.upgrade) {
            (None, _) => Ok((atom!("load"), self.load.map_or(0, |load| load(&env, private, info)))),
            (Some(Loaded { library: old, .. }), Some(upgrade)) => {
                let before = old.private_data();
                let status = upgrade(&env, private, old.private.as_ptr(), info);
                if status != 0 {
                    old.private.store(before, Ordering::Relaxed);
                }
                Ok((atom!("upgrade"), status))
            }
            (Some(_), None) => {
                Err(refuse(atom!("upgrade"), "Upgrade not supported by this NIF library.".into()))
            }
        })?;
        if status != 0 {
            let text = format!("Library {}-call unsuccessful ({status}).", callback.name());
            return Err(refuse(callback, text));
        }
        Ok(loading.take())
    }
}
