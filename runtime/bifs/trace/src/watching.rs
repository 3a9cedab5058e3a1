//! Keeps the hooks in the code in step with the patterns on functions.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use beamc_bifs_code::probes::{self, Hooks, Outline};
use beamc_term::{Atom, Term, atom};
use beamc_trace::Session;
use beamc_trace::function::{self, Action, Change, Name, Patterns};

/// Compiled code calls built-in functions directly, so their callers have to be interpreted.
#[derive(Default)]
struct BuiltIns {
    watched: HashSet<(Atom, Name)>,
    callers: HashSet<Atom>,
}

/// Patterns change under this lock.
static BUILT_INS: LazyLock<Mutex<BuiltIns>> = LazyLock::new(|| {
    probes::on_new_code(reloaded);
    Mutex::default()
});

fn lock() -> MutexGuard<'static, BuiltIns> {
    BUILT_INS.lock().expect("panics abort")
}

pub fn follow_loading() {
    LazyLock::force(&BUILT_INS);
}

/// A module, a function and an arity, of which the last so many are wildcards.
#[derive(Clone, Copy)]
pub struct Selection {
    module: Option<Atom>,
    function: Option<Atom>,
    arity: Option<i64>,
}

impl Selection {
    pub fn parse(term: Term<'_>) -> Option<Selection> {
        let parts = term.as_array::<3>()?.map(|part| Some(part).filter(|&part| part != atom!("_")));
        if !parts.is_sorted_by_key(Option::is_none) {
            return None;
        }
        let [module, function, arity] = parts;
        let name = |part: Option<Term>| part.map_or(Some(None), |part| part.as_atom().map(Some));
        let arity = arity.map_or(Some(None), |arity| arity.as_small().map(Some))?;
        Some(Selection { module: name(module)?, function: name(function)?, arity })
    }

    fn includes(&self, (function, arity): Name) -> bool {
        self.function.is_none_or(|wanted| wanted == function)
            && self.arity.is_none_or(|wanted| wanted == i64::from(arity))
    }
}

/// Returns how many functions match. The error is a sealed module that has been named.
pub fn change(
    session: &Arc<Session>,
    selection: Selection,
    change: &Change,
) -> Result<usize, Atom> {
    let mut built_ins = lock();
    let (mut count, mut changed) = (0, Vec::new());
    for module in selection.module.map_or_else(probes::loaded, |module| vec![module]) {
        // Preloaded modules are sealed for good, but calls to them can be traced in their callers.
        let is_open = !probes::is_sealed(module)
            || selection.module.is_some() && probes::is_preloaded(module);
        let outline = match is_open {
            true => probes::outline(module),
            false if change.action == Action::Set && selection.module.is_some() => {
                return Err(module);
            }
            false if change.action == Action::Set || function::watched(module).is_empty() => None,
            false => probes::outline(module),
        };
        let Some(outline) = outline.filter(|_| session.is_alive()) else { continue };
        let reachable = outline.functions.iter().filter(|it| it.is_exported || !it.is_built_in);
        for described in reachable.filter(|it| selection.includes(it.name)) {
            count += usize::from(is_open && (described.is_exported || !change.is_global()));
            let function = match change.action {
                Action::Set => {
                    Some(function::find_or_add(module, described.name, described.is_built_in))
                }
                _ => function::find(module, described.name),
            };
            if let Some(function) = function {
                function.change(session, |patterns| patterns.apply(change, described.is_exported));
                changed.push(module);
            }
        }
    }
    install(&mut built_ins, changed);
    Ok(count)
}

pub fn forget(session: &Arc<Session>) {
    let mut built_ins = lock();
    let mut changed = function::modules();
    changed.retain(|&module| clear(module, std::slice::from_ref(session)));
    install(&mut built_ins, changed);
}

/// False if the module had no patterns.
fn clear(module: Atom, sessions: &[Arc<Session>]) -> bool {
    let watched = function::watched(module);
    for (function, session) in watched.iter().flat_map(|it| sessions.iter().map(move |by| (it, by)))
    {
        function.change(session, |patterns| *patterns = Patterns::default());
    }
    !watched.is_empty()
}

/// New code has no patterns but those that are set on loading.
fn reloaded(module: Atom) {
    let (mut built_ins, sessions) = (lock(), Session::all());
    let mut has_changed = clear(module, &sessions) | built_ins.review(module);
    for session in sessions.iter().filter(|_| !probes::is_sealed(module)) {
        let template = session.settings().on_load.clone();
        let Some(outline) = (!template.is_empty()).then(|| probes::outline(module)).flatten()
        else {
            continue;
        };
        for described in
            outline.functions.iter().filter(|it| it.is_exported || !template.is_global())
        {
            let function = function::find_or_add(module, described.name, described.is_built_in);
            function.change(session, |patterns| *patterns = template.fresh_copy());
        }
        has_changed = true;
    }
    if has_changed {
        install(&mut built_ins, vec![module]);
    }
}

impl BuiltIns {
    /// Finds out whether the module is a caller. True if it is, or has been until now.
    fn review(&mut self, module: Atom) -> bool {
        let calls_one =
            |outline: Arc<Outline>| outline.imports.iter().any(|it| self.watched.contains(it));
        let can_be = !self.watched.is_empty() && !probes::is_sealed(module);
        if can_be && probes::outline(module).is_some_and(calls_one) {
            self.callers.insert(module);
            return true;
        }
        self.callers.remove(&module)
    }

    /// Takes in the patterns of these modules. Returns those that start or stop being callers.
    fn update(&mut self, modules: &HashSet<Atom>) -> Vec<Atom> {
        let old: HashSet<_> = self.watched.extract_if(|it| modules.contains(&it.0)).collect();
        let functions = modules.iter().copied().flat_map(function::watched);
        let new: HashSet<_> =
            functions.filter(|it| it.is_built_in).map(|it| (it.module, it.name)).collect();
        let (has_grown, has_shrunk) = (!new.is_subset(&old), !old.is_subset(&new));
        self.watched.extend(new);
        let mut affected = if has_grown || has_shrunk { probes::loaded() } else { Vec::new() };
        affected.retain(|&module| match self.callers.contains(&module) {
            true => has_shrunk && self.review(module) && !self.callers.contains(&module),
            false => has_grown && self.review(module),
        });
        affected
    }
}

fn install(built_ins: &mut BuiltIns, changed: Vec<Atom>) {
    let mut changed = HashSet::from_iter(changed);
    changed.extend(built_ins.update(&changed));
    probes::install(changed.into_iter().map(|module| {
        let watched = function::watched(module);
        let hooks = |at_export| {
            watched.iter().filter_map(|it| Some((it.name, it.hook(at_export)?))).collect()
        };
        Hooks {
            module,
            exports: hooks(true),
            bodies: hooks(false),
            must_interpret: built_ins.callers.contains(&module),
        }
    }));
}
