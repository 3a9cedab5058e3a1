//! Loading and deleting modules.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use beamc_term::{Atom, Term, atom};
use beamc_vm::code;
use beamc_vm::{Bif, Cx, OrBadarg, Stop, logger, natives};

use crate::version::{Version, is_sealed};
use crate::{probes, table};

natives! {
    "erts_internal" { "prepare_loading"/2 => prepare_loading }
    "erlang" {
        "has_prepared_code_on_load"/1 => has_prepared_code_on_load,
        "finish_loading"/1 => finish_loading,
        "call_on_load_function"/1 => call_on_load_function,
        "finish_after_on_load"/2 => finish_after_on_load,
        "delete_module"/1 => delete_module,
    }
}

/// The resource for prepared code. It is empty once the code has been loaded.
struct Prepared(Mutex<Option<Arc<Version>>>);

impl Prepared {
    fn version(&self) -> Bif<Arc<Version>> {
        self.0.lock().expect("panics abort").clone().or_badarg()
    }
}

fn report(cx: &Cx<'_>, text: &str) {
    logger::report(cx.process(), "~ts", &[cx.string(text)]);
}

fn prepare_loading<'p>(cx: &Cx<'p>, module: Atom, file: Cow<'p, [u8]>) -> Bif<Term<'p>> {
    cx.charge(file.len());
    Ok(match Version::prepare(module, &file) {
        Ok(version) => cx.resource(Arc::new(Prepared(Mutex::new(Some(Arc::new(version)))))),
        Err(problem) => {
            report(cx, &format!("Error loading module {}: {problem}\n", module.term()));
            cx.make((atom!("error"), atom!("badfile")))
        }
    })
}

fn has_prepared_code_on_load(_: &Cx<'_>, prepared: Arc<Prepared>) -> Bif<bool> {
    Ok(prepared.version()?.on_load().is_some())
}

/// Loads all of the modules or none.
fn finish_loading<'p>(cx: &Cx<'p>, prepared: Vec<Arc<Prepared>>) -> Bif<Term<'p>> {
    let mut table = table::write();
    let versions = prepared.iter().map(|each| each.version()).collect::<Bif<Vec<_>>>()?;
    if versions.len() > 1 && versions.iter().any(|version| version.on_load().is_some()) {
        return Err(Stop::SYSTEM_LIMIT);
    }
    let names_of = |is_wanted: &mut dyn FnMut(&Version) -> bool| -> Vec<Atom> {
        versions
            .iter()
            .filter(|version| is_wanted(version))
            .map(|version| version.name)
            .rev()
            .collect()
    };
    let mut seen = HashSet::new();
    let duplicated = names_of(&mut |version| !seen.insert(version.name));
    let not_purged = names_of(&mut |version| {
        table.get(&version.name).is_some_and(|has| has.current.is_some() && has.old.is_some())
    });
    let sealed = names_of(&mut |version| !version.is_compiled() && is_sealed(version.name));
    let refusals = [
        (atom!("duplicated"), duplicated),
        (atom!("not_purged"), not_purged),
        (atom!("sealed"), sealed),
    ];
    if let Some((reason, modules)) = refusals.into_iter().find(|(_, modules)| !modules.is_empty()) {
        drop(table);
        for module in
            modules.iter().filter(|_| reason == atom!("sealed")).map(|module| module.name())
        {
            let text = format!(
                "Module {module} is sealed in this executable, so other code cannot replace it. \
                 Build with `--unseal {module}` to allow that.\n"
            );
            report(cx, &text);
        }
        return Ok(cx.make((reason, modules)));
    }
    let mut outcome = atom!("ok").term();
    let replaced = names_of(&mut |version| version.on_load().is_none());
    for (prepared, version) in prepared.iter().zip(versions) {
        prepared.0.lock().expect("panics abort").take();
        version.bind_funs();
        let versions = table.entry(version.name).or_default();
        if version.on_load().is_some() {
            outcome = cx.make((atom!("on_load"), [version.name]));
            versions.awaiting_on_load = Some(version);
        } else {
            versions.replace(version);
        }
    }
    drop(table);
    replaced.into_iter().for_each(probes::announce_new_code);
    Ok(outcome)
}

fn call_on_load_function<'p>(cx: &Cx<'p>, module: Atom) -> Bif<Term<'p>> {
    let version = table::read().get(&module).and_then(|has| has.awaiting_on_load.clone());
    Err(cx.call_fun(code::fun_of(version.and_then(|version| version.on_load()).or_badarg()?), &[]))
}

/// A version that is not kept waits for the purge that follows.
fn finish_after_on_load(_: &Cx<'_>, module: Atom, keep: bool) -> Bif<bool> {
    let mut table = table::write();
    let versions =
        table.get_mut(&module).filter(|has| has.awaiting_on_load.is_some()).or_badarg()?;
    if let Some(version) = versions.awaiting_on_load.take_if(|_| keep) {
        versions.replace(version);
        drop(table);
        probes::announce_new_code(module);
    }
    Ok(true)
}

fn delete_module(cx: &Cx<'_>, module: Atom) -> Bif<Atom> {
    let mut table = table::write();
    let Some(versions) = table.get_mut(&module) else { return Ok(atom!("undefined")) };
    if versions.old.is_some() {
        drop(table);
        report(cx, &format!("Module {} must be purged before deleting\n", module.term()));
        return Err(Stop::BADARG);
    }
    versions.old = versions.current.take().inspect(|version| {
        probes::remove(version);
        version.unbind_exports();
    });
    drop(table);
    probes::announce_new_code(module);
    Ok(Atom::TRUE)
}
