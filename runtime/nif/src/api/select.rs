//! `enif_select`: a message when a descriptor is ready, through the schedulers' own poller.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::os::fd::BorrowedFd;
use std::sync::{Arc, Weak};

use beamc_ports::{Watch, Watcher};
use beamc_sys::errno::Errno;
use beamc_sys::poll::{Interest, Readiness};
use beamc_term::{Atom, OwnedTerm, Pid, Term, atom};
use parking_lot::Mutex;

use super::NifPid;
use crate::c::Unused;
use crate::env::Env;
use crate::handle::NifTerm;
use crate::resource::{Object, Resource};

mod mode {
    pub const STOP: i32 = 1 << 2;
    pub const CANCEL: i32 = 1 << 3;
    pub const CUSTOM_MESSAGE: i32 = 1 << 4;
}

mod result {
    pub const STOP_CALLED: i32 = 1 << 0;
    pub const INVALID_EVENT: i32 = i32::MIN | 1 << 2;
    pub const FAILED: i32 = i32::MIN | 1 << 3;
}

struct Event {
    /// Its bit in the mode.
    flag: c_int,
    /// Its bit in the result, if it was cancelled.
    cancelled: c_int,
    name: Atom,
}

const EVENTS: [Event; 3] = [
    Event { flag: 1 << 0, cancelled: 1 << 4, name: atom!("ready_input") },
    Event { flag: 1 << 1, cancelled: 1 << 5, name: atom!("ready_output") },
    Event { flag: 1 << 5, cancelled: 1 << 6, name: atom!("ready_error") },
];

/// The message to send for each of [`EVENTS`].
type Waiters = [Option<(Pid, OwnedTerm)>; 3];

/// A descriptor, from its first selection until it is stopped.
struct Selected {
    descriptor: c_int,
    resource: Arc<Resource>,
    watch: Watch,
    waiters: Mutex<Waiters>,
}

static SELECTED: Mutex<BTreeMap<c_int, Arc<Selected>>> = Mutex::new(BTreeMap::new());

impl Selected {
    /// Another resource may have had the descriptor, or its number, without stopping it.
    fn get(descriptor: c_int, resource: Arc<Resource>) -> Arc<Selected> {
        let mut all = SELECTED.lock();
        match all.get(&descriptor) {
            Some(known) if Arc::ptr_eq(&known.resource, &resource) => return Arc::clone(known),
            Some(stolen) => stolen.forget(),
            None => {}
        }
        let selected = Arc::new_cyclic(|weak: &Weak<Selected>| {
            let watch = Watch::new(weak.clone());
            Selected { descriptor, resource, watch, waiters: Mutex::default() }
        });
        all.insert(descriptor, Arc::clone(&selected));
        selected
    }

    fn borrow(&self) -> BorrowedFd<'_> {
        // SAFETY: it is not negative, and the library keeps it open until it has been stopped.
        unsafe { BorrowedFd::borrow_raw(self.descriptor) }
    }

    fn forget(&self) {
        let mut waiters = self.waiters.lock();
        *waiters = Waiters::default();
        self.watch.disarm(self.borrow());
    }

    fn arm(&self, waiters: &mut Waiters) -> Result<(), Errno> {
        let interest = match waiters {
            [None, None, None] => return Ok(()),
            [None, None, Some(_)] => Interest::FailureOnce,
            [Some(_), None, _] => Interest::ReadableOnce,
            [None, Some(_), _] => Interest::WritableOnce,
            [Some(_), Some(_), _] => Interest::EitherOnce,
        };
        match self.watch.arm(self.borrow(), interest) {
            // What cannot be watched is a file, and always ready.
            Err(Errno::PERM) => announce(waiters, [true, true, false]),
            result => result?,
        }
        Ok(())
    }
}

fn announce(waiters: &mut Waiters, happened: [bool; 3]) {
    for (waiter, happened) in waiters.iter_mut().zip(happened) {
        if let Some((to, message)) = waiter.take_if(|_| happened) {
            beamc_vm::send_owned(to, message);
        }
    }
}

impl Watcher for Selected {
    fn ready(self: Arc<Self>, readiness: Readiness) {
        let mut waiters = self.waiters.lock();
        announce(&mut waiters, [readiness.readable, readiness.writable, readiness.hung_up]);
        if self.arm(&mut waiters).is_err() {
            announce(&mut waiters, [true; 3]);
        }
    }
}

/// The poller has let go when this returns, so the callback never has to be scheduled.
fn stop(descriptor: c_int, object: Object) -> c_int {
    let selected = SELECTED.lock().remove(&descriptor);
    selected.iter().for_each(|selected| selected.forget());
    object.header().resource_type.call_back(|callbacks, env| {
        let is_direct_call = 1;
        callbacks.stop.into_iter().for_each(|stop| stop(env, object, descriptor, is_direct_call));
    });
    result::STOP_CALLED
}

fn cancel(descriptor: c_int, mode: c_int) -> c_int {
    let Some(selected) = SELECTED.lock().get(&descriptor).cloned() else { return 0 };
    let mut waiters = selected.waiters.lock();
    let asked = waiters.iter_mut().zip(&EVENTS).filter(|(_, event)| mode & event.flag != 0);
    asked.filter_map(|(waiter, event)| waiter.take().map(|_| event.cancelled)).sum()
}

fn select(descriptor: c_int, mode: c_int, object: Object, to: Pid, given: Term<'_>) -> Option<()> {
    let selected = Selected::get(descriptor, object.resource()?);
    let mut waiters = selected.waiters.lock();
    for (waiter, event) in waiters.iter_mut().zip(&EVENTS) {
        if mode & event.flag != 0 {
            let message = match mode & mode::CUSTOM_MESSAGE {
                0 => OwnedTerm::build(|heap| {
                    heap.make((atom!("select"), object.term(heap), heap.copy(given), event.name))
                }),
                _ => OwnedTerm::lasting(given),
            };
            *waiter = Some((to, message));
        }
    }
    selected.arm(&mut waiters).inspect_err(|_| *waiters = Waiters::default()).ok()
}

#[unsafe(no_mangle)]
extern "C" fn enif_select(
    env: Option<&Env<'_>>,
    descriptor: c_int,
    mode: c_int,
    object: Object,
    to: Option<&NifPid>,
    message: NifTerm<'_>,
) -> c_int {
    let to = to.map_or_else(|| Some(env?.cx()?.pid()), |to| to.pid());
    if descriptor < 0 {
        result::INVALID_EVENT
    } else if mode & mode::STOP != 0 {
        stop(descriptor, object)
    } else if mode & mode::CANCEL != 0 {
        cancel(descriptor, mode)
    } else {
        let selected = to.and_then(|to| select(descriptor, mode, object, to, message.term()));
        selected.map_or(result::FAILED, |()| 0)
    }
}

#[unsafe(no_mangle)]
extern "C" fn enif_select_x(
    env: Option<&Env<'_>>,
    descriptor: c_int,
    mode: c_int,
    object: Object,
    to: Option<&NifPid>,
    message: NifTerm<'_>,
    _message_env: Unused,
) -> c_int {
    enif_select(env, descriptor, mode, object, to, message)
}
