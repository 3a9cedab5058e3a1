//! The patterns that sessions have set on functions.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, RwLock};

use beamc_interp::probe::Hook;
use beamc_term::Atom;

use crate::call::Watcher;
use crate::{Counter, Session, Specification, Tally, Tracer};

/// A function's name and arity.
pub type Name = (Atom, u8);

/// Each session that has patterns on a function, with them.
pub type Watches = Arc<[(Arc<Session>, Patterns)]>;

/// By atom number. Code may be calling a hook at any time, so nothing here is ever freed.
static MODULES: Mutex<BTreeMap<u32, HashMap<Name, &'static Function>>> =
    Mutex::new(BTreeMap::new());

pub struct Function {
    pub module: Atom,
    pub name: Name,
    /// It has no body to watch, so all of its patterns apply to calls of its export.
    pub is_built_in: bool,
    watches: RwLock<Watches>,
    /// A pattern applies to processes that are not traced.
    concerns_all: AtomicBool,
    export_hook: OnceLock<Hook>,
    body_hook: OnceLock<Hook>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Calls that name the module.
    Global,
    Local,
}

/// What one session wants of one function. A global pattern excludes all others.
#[derive(Clone, Default)]
pub struct Patterns {
    pub calls: Option<(Scope, Option<Specification>)>,
    pub meta: Option<(Tracer, Option<Specification>)>,
    pub count: Option<Arc<Counter>>,
    pub time: Option<Arc<Tally>>,
    pub memory: Option<Arc<Tally>>,
}

/// What a call of `trace_pattern` asks for. With none of the flags, it is about global calls.
#[derive(Clone, Default)]
pub struct Change {
    pub action: Action,
    pub specification: Option<Specification>,
    pub local: bool,
    pub meta: Option<Tracer>,
    pub count: bool,
    pub time: bool,
    pub memory: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Action {
    #[default]
    Set,
    Clear,
    Pause,
    Restart,
}

impl Change {
    pub fn is_global(&self) -> bool {
        !(self.local || self.meta.is_some() || self.is_counting())
    }

    pub fn is_counting(&self) -> bool {
        self.count || self.time || self.memory
    }

    fn apply_to_counter<T: Default>(
        &self,
        is_meant: bool,
        counter: &mut Option<Arc<T>>,
        pause: fn(&T),
    ) {
        match self.action {
            _ if !is_meant => {}
            Action::Clear => *counter = None,
            Action::Pause => counter.iter().for_each(|counter| pause(counter)),
            Action::Restart if counter.is_none() => {}
            Action::Set | Action::Restart => *counter = Some(Arc::default()),
        }
    }
}

impl Patterns {
    pub fn is_global(&self) -> bool {
        matches!(self.calls, Some((Scope::Global, _)))
    }

    pub fn is_empty(&self) -> bool {
        self.calls.is_none() && !self.concerns_all() && self.time.is_none() && self.memory.is_none()
    }

    fn concerns_all(&self) -> bool {
        self.meta.is_some() || self.count.is_some()
    }

    pub fn apply(&mut self, change: &Change, is_exported: bool) {
        let is_set = change.action != Action::Clear;
        let specification = || change.specification.clone();
        if (is_set || change.is_global()) && (self.is_global() || is_set && change.is_global()) {
            *self = Patterns::default();
        }
        if change.is_global() && is_set && is_exported {
            self.calls = Some((Scope::Global, specification()));
        }
        if change.local && !self.is_global() {
            self.calls = is_set.then(|| (Scope::Local, specification()));
        }
        if let Some(tracer) = change.meta {
            self.meta = is_set.then(|| (tracer, specification()));
        }
        change.apply_to_counter(change.count, &mut self.count, Counter::pause);
        change.apply_to_counter(change.time, &mut self.time, Tally::pause);
        change.apply_to_counter(change.memory, &mut self.memory, Tally::pause);
    }

    /// The same patterns with counters of their own.
    pub fn fresh_copy(&self) -> Patterns {
        Patterns {
            count: self.count.as_ref().map(|_| Arc::default()),
            time: self.time.as_ref().map(|_| Arc::default()),
            memory: self.memory.as_ref().map(|_| Arc::default()),
            ..self.clone()
        }
    }
}

pub fn find(module: Atom, name: Name) -> Option<&'static Function> {
    MODULES.lock().expect("panics abort").get(&module.number())?.get(&name).copied()
}

pub fn find_or_add(module: Atom, name: Name, is_built_in: bool) -> &'static Function {
    let mut modules = MODULES.lock().expect("panics abort");
    modules.entry(module.number()).or_default().entry(name).or_insert_with(|| {
        Box::leak(Box::new(Function {
            module,
            name,
            is_built_in,
            watches: RwLock::default(),
            concerns_all: AtomicBool::new(false),
            export_hook: OnceLock::new(),
            body_hook: OnceLock::new(),
        }))
    })
}

/// The modules whose functions have ever had a pattern.
pub fn modules() -> Vec<Atom> {
    MODULES.lock().expect("panics abort").keys().copied().map(Atom::from_number).collect()
}

/// Those functions of the module that have a pattern.
pub fn watched(module: Atom) -> Vec<&'static Function> {
    let modules = MODULES.lock().expect("panics abort");
    let all = modules.get(&module.number()).into_iter().flat_map(HashMap::values).copied();
    all.filter(|function| !function.watches().is_empty()).collect()
}

impl Function {
    pub fn watches(&self) -> Watches {
        self.watches.read().expect("panics abort").clone()
    }

    pub(crate) fn concerns_all(&self) -> bool {
        self.concerns_all.load(Relaxed)
    }

    pub fn patterns(&self, session: &Session) -> Patterns {
        let watches = self.watches();
        let found = watches.iter().find(|(owner, _)| owner.id == session.id);
        found.map(|(_, patterns)| patterns.clone()).unwrap_or_default()
    }

    /// The caller sees to it that there is one change at a time, and then installs the hooks.
    pub fn change(&self, session: &Arc<Session>, change: impl FnOnce(&mut Patterns)) {
        let (mut patterns, mut watches) = (self.patterns(session), self.watches().to_vec());
        change(&mut patterns);
        watches.retain(|(owner, _)| owner.id != session.id);
        if !patterns.is_empty() {
            watches.push((session.clone(), patterns));
        }
        self.concerns_all.store(watches.iter().any(|(_, it)| it.concerns_all()), Relaxed);
        *self.watches.write().expect("panics abort") = watches.into();
    }

    /// Whether the patterns apply at the export, rather than at the start of the body.
    pub(crate) fn is_at_export(&self, patterns: &Patterns) -> bool {
        self.is_built_in || patterns.is_global()
    }

    /// What is to run at the export or at the start of the body, if anything.
    pub fn hook(&'static self, at_export: bool) -> Option<&'static Hook> {
        let hook = if at_export { &self.export_hook } else { &self.body_hook };
        let is_needed = self.watches().iter().any(|(_, it)| self.is_at_export(it) == at_export);
        is_needed.then(|| {
            hook.get_or_init(|| Hook::Probe(Box::new(Watcher { function: self, at_export })))
        })
    }
}
