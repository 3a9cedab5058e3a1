//! Resource types, which a later version of a module may take over along with their objects.

use std::ffi::{c_int, c_void};
use std::sync::{Arc, Weak};

use beamc_term::Atom;
use parking_lot::{Mutex, RwLock};

use crate::api::{Monitor, NifPid};
use crate::call::ThreadType;
use crate::env::Env;
use crate::library::Library;
use crate::resource::Object;

pub type Destructor = extern "C" fn(&Env<'_>, Object);
pub type Stop = extern "C" fn(&Env<'_>, Object, c_int, c_int);
pub type Down = extern "C" fn(&Env<'_>, Object, &mut NifPid, &mut Monitor);
pub type DynamicCall = extern "C" fn(&Env<'_>, Object, *mut c_void);

#[derive(Clone, Copy, Default)]
pub struct Callbacks {
    pub destructor: Option<Destructor>,
    pub stop: Option<Stop>,
    pub down: Option<Down>,
    pub dynamic_call: Option<DynamicCall>,
}

pub struct ResourceType {
    pub module: Atom,
    pub name: Atom,
    code: RwLock<TypeCode>,
}

#[derive(Clone, Default)]
struct TypeCode {
    callbacks: Callbacks,
    /// Only if there are callbacks. Objects without any do not keep a library loaded.
    library: Option<Arc<Library>>,
}

/// The types that can be taken over, each with the library that it belongs to.
static REGISTERED: Mutex<Vec<(Arc<ResourceType>, Weak<Library>)>> = Mutex::new(Vec::new());

/// A type as a library that is loading has asked for it.
pub struct Opened {
    pub resource_type: Arc<ResourceType>,
    pub callbacks: Callbacks,
}

pub fn find(module: Atom, name: Atom) -> Option<Arc<ResourceType>> {
    let registered = REGISTERED.lock();
    let mut types = registered.iter().map(|(resource_type, _)| resource_type);
    types.find(|found| (found.module, found.name) == (module, name)).cloned()
}

pub fn commit(opened: Vec<Opened>, library: &Arc<Library>) {
    let mut registered = REGISTERED.lock();
    for Opened { resource_type, callbacks } in opened {
        *resource_type.code.write() = TypeCode::new(callbacks, library);
        registered.retain(|(other, _)| !Arc::ptr_eq(other, &resource_type));
        registered.push((resource_type, Arc::downgrade(library)));
    }
}

/// The types of a purged module live on only in their objects.
pub fn withdraw(library: &Arc<Library>) {
    REGISTERED.lock().retain(|(_, owner)| owner.as_ptr() != Arc::as_ptr(library));
}

impl TypeCode {
    fn new(callbacks: Callbacks, library: &Arc<Library>) -> TypeCode {
        let Callbacks { destructor, stop, down, dynamic_call } = callbacks;
        let has_any =
            destructor.is_some() || stop.is_some() || down.is_some() || dynamic_call.is_some();
        TypeCode { callbacks, library: has_any.then(|| Arc::clone(library)) }
    }
}

impl ResourceType {
    pub fn new(name: Atom, callbacks: Callbacks, library: &Arc<Library>) -> ResourceType {
        let code = RwLock::new(TypeCode::new(callbacks, library));
        ResourceType { module: library.module, name, code }
    }

    pub fn callbacks(&self) -> Callbacks {
        self.code.read().callbacks
    }

    /// The library stays loaded during `call`, even if another takes the type over.
    pub fn with_code<R>(&self, call: impl FnOnce(Callbacks, Option<&Arc<Library>>) -> R) -> R {
        let TypeCode { callbacks, library } = self.code.read().clone();
        call(callbacks, library.as_ref())
    }

    /// Lets `call` run one of the callbacks, with an environment of its own.
    pub fn call_back(&self, call: impl FnOnce(Callbacks, &Env<'_>)) {
        self.with_code(|callbacks, library| {
            ThreadType::Normal.run(|| call(callbacks, &Env::independent(library)));
        });
    }
}
