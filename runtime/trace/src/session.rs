//! Trace sessions: sets of flags and patterns that know nothing of each other.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, LazyLock, RwLock, RwLockReadGuard};

use beamc_term::{Atom, Heap, Term, atom};
use beamc_vm::{system_monitor, tracing};

use crate::function::Patterns;
use crate::{Flags, Specification, Tracer, profile, tracee};

static SESSIONS: LazyLock<RwLock<Vec<Arc<Session>>>> =
    LazyLock::new(|| RwLock::new(vec![Session::new(atom!("legacy"), None)]));

pub struct Session {
    /// 0 for the one that `erlang:trace/3` uses.
    pub id: u64,
    name: Atom,
    /// Without one, each tracee has its own.
    pub tracer: Option<Tracer>,
    is_alive: AtomicBool,
    settings: RwLock<Settings>,
}

#[derive(Default)]
pub struct Settings {
    pub new_processes: Option<(Tracer, Flags)>,
    pub new_ports: Option<(Tracer, Flags)>,
    pub send: Filter,
    pub receive: Filter,
    /// For the functions of modules that are loaded from now on.
    pub on_load: Patterns,
}

/// Which messages are reported.
#[derive(Clone, Default)]
pub enum Filter {
    #[default]
    All,
    None,
    Matching(Specification),
}

impl Session {
    fn new(name: Atom, tracer: Option<Tracer>) -> Arc<Session> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let (id, is_alive) = (NEXT.fetch_add(1, Relaxed), AtomicBool::new(true));
        Arc::new(Session { id, name, tracer, is_alive, settings: RwLock::default() })
    }

    pub fn create(name: Atom, tracer: Option<Tracer>) -> Arc<Session> {
        let mut sessions = SESSIONS.write().expect("panics abort");
        let session = Session::new(name, tracer);
        sessions.push(session.clone());
        session
    }

    pub fn legacy() -> Arc<Session> {
        SESSIONS.read().expect("panics abort")[0].clone()
    }

    /// Oldest first.
    pub fn all() -> Vec<Arc<Session>> {
        SESSIONS.read().expect("panics abort").clone()
    }

    /// The term that names the session without keeping it alive.
    pub fn weak_name<'h>(&self, heap: &'h Heap) -> Term<'h> {
        match self.id {
            0 => heap.make((self.name, atom!("default"))),
            id => heap.make((self.name, id)),
        }
    }

    pub fn is_alive(&self) -> bool {
        self.is_alive.load(SeqCst)
    }

    /// Removes all that it has set, but for patterns on functions. False if that has been done.
    pub fn destroy(self: &Arc<Session>) -> bool {
        if !self.is_alive.swap(false, SeqCst) {
            return false;
        }
        SESSIONS.write().expect("panics abort").retain(|session| session.id != self.id);
        system_monitor::set(self.id, None);
        for peer in tracee::all() {
            tracee::change(peer, self, |_| None);
        }
        update_watches();
        true
    }

    pub fn settings(&self) -> RwLockReadGuard<'_, Settings> {
        self.settings.read().expect("panics abort")
    }

    pub fn change_settings(&self, change: impl FnOnce(&mut Settings)) {
        change(&mut self.settings.write().expect("panics abort"));
        update_watches();
    }
}

/// Tells the virtual machine which events of unmarked processes and of ports are wanted.
pub(crate) fn update_watches() {
    // The lock for writing keeps an earlier answer from overwriting a later one.
    let sessions = SESSIONS.write().expect("panics abort");
    let any = |wants: fn(&Settings) -> bool| sessions.iter().any(|it| wants(&it.settings()));
    let wants_spawns = any(|settings| settings.new_processes.is_some());
    tracing::WATCHES_SPAWNS.store(wants_spawns || profile::watches_processes(), SeqCst);
    let wants_ports = any(|settings| settings.new_ports.is_some());
    tracing::WATCHES_PORTS.store(wants_ports || tracee::has_ports(), SeqCst);
}
