//! Resources, their types and their monitors.

use std::ffi::{c_int, c_void};
use std::mem::ManuallyDrop;
use std::sync::Arc;

use beamc_term::{Atom, Pid, Reference};

use super::NifPid;
use crate::c::{Elements, Out, Text, Unused};
use crate::env::Env;
use crate::handle::NifTerm;
use crate::resource::{Object, PADDING};
use crate::resource_type::{self, Callbacks, Opened, ResourceType};
use crate::resource_type::{Destructor, Down, DynamicCall, Stop};

/// `ErlNifResourceTypeInit`. Older libraries have only the first three fields.
#[repr(C)]
struct TypeInit {
    destructor: Option<Destructor>,
    stop: Option<Stop>,
    down: Option<Down>,
    /// How many of the callbacks are set.
    members: c_int,
    dynamic_call: Option<DynamicCall>,
}

/// # Safety
/// `init` has so many callbacks.
unsafe fn read_callbacks(init: *const TypeInit, members: c_int) -> Callbacks {
    // SAFETY: only those are read.
    unsafe {
        Callbacks {
            destructor: if members >= 1 { (*init).destructor } else { None },
            stop: if members >= 2 { (*init).stop } else { None },
            down: if members >= 3 { (*init).down } else { None },
            dynamic_call: if members >= 4 { (*init).dynamic_call } else { None },
        }
    }
}

fn open_type(
    env: &Env<'_>,
    name: Text<'_>,
    callbacks: Callbacks,
    flags: c_int,
    tried: Out<'_, c_int>,
) -> *const ResourceType {
    const CREATE: c_int = 1;
    const TAKEOVER: c_int = 2;
    let open = || {
        let (loading, library) = env.loading.zip(env.library)?;
        let name = Atom::intern(&name.latin1()).ok()?;
        let (resource_type, action) = match resource_type::find(library.module, name) {
            Some(existing) => (existing, TAKEOVER),
            None => (Arc::new(ResourceType::new(name, callbacks, library)), CREATE),
        };
        let address = (flags & action != 0).then_some(Arc::as_ptr(&resource_type))?;
        loading.borrow_mut().push(Opened { resource_type, callbacks });
        Some((address, action))
    };
    let (address, action) = open().unwrap_or((std::ptr::null(), flags));
    tried.set(action);
    address
}

#[unsafe(no_mangle)]
extern "C" fn enif_open_resource_type(
    env: &Env<'_>,
    _module: Unused,
    name: Text<'_>,
    destructor: Option<Destructor>,
    flags: c_int,
    tried: Out<'_, c_int>,
) -> *const ResourceType {
    open_type(env, name, Callbacks { destructor, ..Callbacks::default() }, flags, tried)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enif_open_resource_type_x(
    env: &Env<'_>,
    name: Text<'_>,
    init: *const TypeInit,
    flags: c_int,
    tried: Out<'_, c_int>,
) -> *const ResourceType {
    // SAFETY: this function came with the first three.
    open_type(env, name, unsafe { read_callbacks(init, 3) }, flags, tried)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enif_init_resource_type(
    env: &Env<'_>,
    name: Text<'_>,
    init: *const TypeInit,
    flags: c_int,
    tried: Out<'_, c_int>,
) -> *const ResourceType {
    // SAFETY: this function came with the count.
    open_type(env, name, unsafe { read_callbacks(init, (*init).members) }, flags, tried)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enif_alloc_resource(of: *const ResourceType, size: usize) -> Object {
    // SAFETY: the address is from `open_type`, and the type lives while its module can use it.
    Object::new(Arc::clone(&ManuallyDrop::new(unsafe { Arc::from_raw(of) })), size)
}

#[unsafe(no_mangle)]
extern "C" fn enif_keep_resource(object: Object) {
    std::mem::forget(object.resource());
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enif_release_resource(object: Object) {
    // SAFETY: each call answers one of `enif_alloc_resource` or `enif_keep_resource`.
    unsafe { object.release() };
}

#[unsafe(no_mangle)]
extern "C" fn enif_sizeof_resource(object: Object) -> usize {
    object.header().size
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_resource<'e>(env: &Env<'e>, object: Object) -> NifTerm<'e> {
    object.term(env.heap()).into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_get_resource(
    _: Unused,
    term: NifTerm<'_>,
    of: *const ResourceType,
    out: Out<'_, Object>,
) -> c_int {
    let is_wanted = |object: &Object| Arc::as_ptr(&object.header().resource_type) == of;
    out.give(Object::of(term.term()).filter(is_wanted))
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_resource_binary<'e>(
    env: &Env<'e>,
    object: Object,
    data: Elements<'_, u8>,
    size: usize,
) -> NifTerm<'e> {
    const SMALLEST_PAGE: usize = 4096;
    let bytes = data.take(size);
    let Some(resource) = object.resource() else { return env.heap().binary(bytes).into() };
    // The eight bytes after a binary must be readable. They are if the object's padding or the
    // page of the last byte holds them.
    let (end, start) = (bytes.as_ptr_range().end.addr(), object.address().addr());
    let is_padded = (start..=start + object.header().size).contains(&end)
        || (size > 0 && (end - 1) % SMALLEST_PAGE < SMALLEST_PAGE - PADDING);
    // SAFETY: the library keeps the bytes unchanged until the object's destructor runs.
    unsafe { env.heap().foreign_binary(resource, bytes, is_padded) }.into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_dynamic_resource_call(
    env: &Env<'_>,
    module: NifTerm<'_>,
    name: NifTerm<'_>,
    resource: NifTerm<'_>,
    data: *mut c_void,
) -> c_int {
    let call = || {
        let object = Object::of(resource.term())?;
        let of = &object.header().resource_type;
        let is_named = module.term() == of.module && name.term() == of.name;
        of.with_code(|callbacks, _| {
            callbacks.dynamic_call.filter(|_| is_named).map(|call| call(env, object, data))
        })
    };
    call().is_none().into()
}

/// `ErlNifMonitor`: the id of a reference, in four words that need not be aligned.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub struct Monitor {
    id: u64,
    _rest: [u8; 4 * size_of::<usize>() - size_of::<u64>()],
}

impl Monitor {
    fn new(id: u64) -> Monitor {
        Monitor { id, _rest: [0; _] }
    }
}

/// Below 0 if the type has no `down` callback, and above if the process is not alive.
#[unsafe(no_mangle)]
extern "C" fn enif_monitor_process(
    _: Unused,
    object: Object,
    target: &NifPid,
    out: Out<'_, Monitor>,
) -> c_int {
    let header = object.header();
    if header.resource_type.callbacks().down.is_none() {
        return -1;
    }
    let Some(pid) = target.pid().filter(|&pid| beamc_vm::is_alive(pid)) else { return 1 };
    let (id, owner) = (Reference::unique().id, header.owner.clone());
    // The callback may run at once on another thread. It waits for the lock, and may read `out`.
    let mut monitors = header.monitors.lock();
    out.set(Monitor::new(id));
    let down = move || owner.upgrade().into_iter().for_each(|resource| down(resource.0, pid, id));
    let holder = header.owner.clone();
    let watch = beamc_vm::watch_as(pid, move |heap| Some(holder.upgrade()?.0.term(heap)), down);
    watch.map(|watch| monitors.insert(id, watch)).is_none().into()
}

fn down(object: Object, pid: Pid, id: u64) {
    let header = object.header();
    if header.monitors.lock().remove(&id).is_some() {
        header.resource_type.call_back(|callbacks, env| {
            if let Some(down) = callbacks.down {
                down(env, object, &mut pid.into(), &mut Monitor::new(id));
            }
        });
    }
}

/// 0 if the monitor was in force, and then its callback does not run.
#[unsafe(no_mangle)]
extern "C" fn enif_demonitor_process(_: Unused, object: Object, monitor: &Monitor) -> c_int {
    let watch = object.header().monitors.lock().remove(&{ monitor.id });
    watch.map(beamc_vm::Watch::cancel).is_none().into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_compare_monitors(left: &Monitor, right: &Monitor) -> c_int {
    { left.id }.cmp(&{ right.id }) as c_int
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_monitor_term<'e>(env: &Env<'e>, monitor: &Monitor) -> NifTerm<'e> {
    env.make(Reference { id: monitor.id, owner: None })
}
