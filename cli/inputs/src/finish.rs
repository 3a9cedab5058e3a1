//! Completes a draft: adds what every executable has, and chooses the modules to compile.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use beamc_abi::image::EMBEDDED_ROOT;
use beamc_etf::Value;
use beamc_launch::manifest::{self, Manifest};
use beamc_launch::{EXECUTABLE_VARIABLE, ROLE_VARIABLE};

use crate::boot::{BootScript, Search};
use crate::draft::{Draft, open, summarize};
use crate::otp::OtherOtp;
use crate::tree::{self, DIRECTORY, EXECUTABLE, REGULAR};
use crate::{File, Module, Program, Request, entry_points, helpers, native};

/// Applications whose modules may be inlined into their callers.
const SEALED: &[&str] = &["kernel", "stdlib", "compiler", "elixir"];
/// Where the modules of `cli/erlang` go. It is not on the code path.
const HELPERS: &str = "beamc";

pub fn finish(
    mut draft: Draft,
    request: &Request,
    mut program: manifest::Program,
    name: String,
    inputs: Vec<PathBuf>,
) -> Result<Program> {
    use manifest::Program::*;
    let is_release = matches!(program, Mix(_) | Relx(_) | Systools(_));
    add_stock_scripts(&mut draft, &["start", "start_clean", "no_dot_erlang"])?;
    let scripted = draft.code_path.len();
    for name in &request.applications {
        ensure!(
            draft.add_installed(name)?,
            "--app {name}: {} has no such application. Pass its directory as an input, or add its parent to ERL_LIBS",
            draft.otp.root.display()
        );
    }
    let asked_for = draft.code_path[scripted..].to_vec();
    draft.add_dependencies(!is_release)?;
    if draft.library.in_otp("sasl").zip(draft.applications.get("sasl")).is_some_and(
        |(installed, own)| installed.directory.ends_with(tree::file_name(&own.directory())),
    ) {
        add_stock_scripts(&mut draft, &["start_sasl"])?;
    }
    for (application, directory) in &request.priv_directories {
        native::replace_priv(&mut draft, application, directory)?;
    }
    let nifs = native::examine(&mut draft, request.target, request.dynamic)?;
    let is_dynamic = request.dynamic || !nifs.is_empty();
    let erts = add_installation(&mut draft, &program)?;

    let (modules, loaded) = choose_modules(&mut draft, &erts, &request.unseal)?;
    if let Main { module, function, .. } = &mut program {
        check_main(&modules, module, function)?;
    }
    let entry_points =
        if request.trim { entry_points::find(&draft, &program) } else { Default::default() };
    let index = Path::new(HELPERS).join("modules");
    draft.tree.insert(&index, module_index(&loaded).encode(), REGULAR);
    let loaded = loaded.iter().flat_map(|(_, names)| names).collect();
    let names: HashSet<_> = modules.iter().map(|module| &module.name).collect();
    for (path, script) in &draft.boot_scripts {
        if let Some(missing) = script.modules().find(|module| !names.contains(module)) {
            let script = tree::file_name(path);
            bail!(
                "{script} loads the module {missing}, which is in none of its directories; build the release again"
            );
        }
        let bytes = script.encode(
            &loaded,
            &embedded(&index),
            &draft.code_path[..draft.in_front],
            &asked_for,
        );
        draft.tree.insert(path, bytes, REGULAR);
    }

    let applications = draft.applications.values().map(|application| manifest::Application {
        name: application.name.clone(),
        version: application.version.clone(),
        directory: embedded(&application.directory()).display().to_string(),
    });
    let manifest = Manifest {
        beamc_version: env!("CARGO_PKG_VERSION").into(),
        target: request.target.name().into(),
        otp_version: draft.otp.version.clone(),
        erts_version: draft.applications["erts"].version.clone(),
        applications: applications.collect(),
        program,
    };
    let paths = draft
        .tree
        .0
        .keys()
        .map(|path| embedded(path))
        .chain(modules.iter().map(|m| m.file.path.clone()));
    let occupied: HashSet<_> = paths.filter_map(|path| path.parent().map(Path::to_owned)).collect();
    let files = draft.tree.0.into_iter().map(|(path, entry)| File {
        path: embedded(&path),
        bytes: entry.bytes,
        mode: entry.mode,
    });
    let files =
        files.filter(|file| file.mode != DIRECTORY || !occupied.contains(&file.path)).collect();
    let applications = draft.applications.into_values().collect();
    Ok(Program {
        name,
        nifs,
        is_dynamic,
        inputs,
        applications,
        modules,
        files,
        manifest,
        release: draft.otp.release,
        entry_points,
        notes: draft.notes,
    })
}

fn embedded(path: &Path) -> PathBuf {
    Path::new(EMBEDDED_ROOT).iter().chain(path).collect()
}

/// A script that runs the executable again, as `role` if that is not empty.
pub fn trampoline(role: &str) -> Vec<u8> {
    format!("#!/bin/sh\n{ROLE_VARIABLE}={role} exec \"${EXECUTABLE_VARIABLE}\" \"$@\"\n").into()
}

fn add_stock_scripts(draft: &mut Draft, names: &[&str]) -> Result<()> {
    for name in names {
        let path = PathBuf::from(format!("bin/{name}.boot"));
        if !draft.boot_scripts.contains_key(&path) {
            let source = draft.otp.root.join(&path);
            let name = || source.display().to_string();
            let mut script = BootScript::decode(&tree::read(&source)?).with_context(name)?;
            script.resolve(draft, &Search::default()).with_context(name)?;
            draft.boot_scripts.insert(path, script);
        }
    }
    Ok(())
}

/// Adds the preloaded modules, the helpers and the files that OTP expects under its root. Returns
/// the directory of the preloaded modules.
fn add_installation(draft: &mut Draft, program: &manifest::Program) -> Result<PathBuf> {
    let otp = draft.otp;
    // A release that names this application has only the modules in erts.app, which omits some.
    if let Some(partial) = draft.applications.remove("erts").map(|erts| erts.directory()) {
        draft.tree.0.retain(|path, _| !path.starts_with(&partial));
    }
    ensure!(
        draft.add_installed("erts")?,
        "{} has no lib/erts-*/ebin; install the whole of OTP",
        otp.root.display()
    );
    let erts = draft.applications["erts"].directory().join("ebin");
    let mut needed = vec![helpers::BOOT, helpers::SOCKET];
    match program {
        manifest::Program::Main { .. } => {
            needed.push(helpers::MAIN);
            draft.tree.insert(format!("{HELPERS}/left_out"), left_out(draft).encode(), REGULAR);
        }
        manifest::Program::Relx(_) | manifest::Program::Systools(_) => needed.push(helpers::REMOTE),
        _ => {}
    }
    for helper in needed {
        draft.tree.insert(Path::new(HELPERS).join(helper.file_name), helper.bytes.into(), REGULAR);
    }
    // `disksup` has to find a `df`, although the runtime answers its commands without running one.
    if draft.applications.contains_key("os_mon") {
        let script = b"#!/bin/sh\necho 'df: not installed' >&2; exit 127\n";
        draft.tree.insert(format!("{HELPERS}/os_mon/df"), script.into(), EXECUTABLE);
    }
    draft.tree.insert("bin/erl", trampoline("erl"), EXECUTABLE);
    draft.tree.insert(
        format!("releases/{}/OTP_VERSION", otp.release),
        format!("{}\n", otp.version).into(),
        REGULAR,
    );
    // Headers are of use only to the compiler.
    if !draft.applications.contains_key("compiler") {
        let standard =
            draft.applications.values().filter(|application| draft.is_standard(application));
        let headers: Vec<_> =
            standard.map(|application| application.directory().join("include")).collect();
        draft.tree.0.retain(|path, _| !headers.iter().any(|directory| path.starts_with(directory)));
    }
    Ok(erts)
}

/// The modules of OTP's other applications, for `beamc_main` to explain an `undef` with.
fn left_out(draft: &Draft) -> Value {
    let others =
        draft.library.applications.iter().filter(|(name, installed)| {
            installed.from_otp && !draft.applications.contains_key(*name)
        });
    Value::list(others.map(|(name, installed)| {
        let modules = installed.modules.iter().map(|module| Value::binary(module.as_str()));
        Value::tuple([Value::binary(name.as_str()), Value::list(modules)])
    }))
}

/// The names of modules by their directory.
type Loaded = Vec<(PathBuf, Vec<String>)>;

/// What `beamc_boot` reads.
fn module_index(loaded: &Loaded) -> Value {
    Value::list(loaded.iter().map(|(directory, names)| {
        let directory = Value::string(&embedded(directory).to_string_lossy());
        Value::tuple([directory, Value::list(names.iter().map(Value::atom))])
    }))
}

/// Moves the first module of each name out of the tree. Also returns those that start out loaded
/// and are not preloaded.
fn choose_modules(
    draft: &mut Draft,
    erts: &Path,
    unseal: &[String],
) -> Result<(Vec<Module>, Loaded)> {
    let own = draft.own_directories();
    let is_unsealed = |name: &str| unseal.iter().any(|given| given == name || given == "all");
    let sealed = SEALED
        .iter()
        .filter(|name| !is_unsealed(name))
        .filter_map(|name| draft.applications.get(*name));
    let sealed: Vec<_> = sealed.map(|application| application.directory().join("ebin")).collect();

    let (mut modules, mut loaded, mut chosen) = (Vec::new(), Loaded::new(), HashSet::new());
    let others =
        draft.code_path.iter().map(PathBuf::as_path).filter(|directory| *directory != erts);
    for directory in [erts, HELPERS.as_ref()].into_iter().chain(others) {
        let mut starts_loaded = Vec::new();
        let paths: Vec<_> =
            draft.tree.files_in(directory, "beam").map(|(path, _)| path.clone()).collect();
        for path in paths {
            let name = tree::stem(&path);
            if chosen.contains(&name) {
                continue;
            }
            let Some(entry) = draft.tree.0.remove(&path) else { continue };
            let summary = summarize(&entry)?;
            if summary.name != name {
                bail!(
                    "{} holds the module {}; rename or remove the file",
                    entry.origin.display(),
                    summary.name
                );
            }
            summary.check_release(draft.otp.release).map_err(|error| {
                let (module, otp) = (entry.origin.display(), draft.otp.root.display());
                OtherOtp(format!("{module}: {error}, which {otp} is, or name another with --otp"))
            })?;
            let preloaded = directory == erts || name == "beamc_boot";
            // A protocol is replaced when it is consolidated.
            let protocol = summary
                .exports
                .iter()
                .any(|&(function, _)| summary.atom(function) == "__protocol__");
            let in_core = sealed.iter().any(|ebin| ebin == directory);
            if !preloaded && !summary.has_on_load {
                starts_loaded.push(name.clone());
            }
            chosen.insert(name.clone());
            modules.push(Module {
                sealed: preloaded
                    || (in_core && !protocol && !summary.has_on_load && !is_unsealed(&name)),
                preloaded,
                own: own.iter().any(|ebin| ebin == directory),
                file: File {
                    path: embedded(&path),
                    bytes: open(&entry)?.bytes().to_vec(),
                    mode: REGULAR,
                },
                origin: entry.origin,
                name,
            });
        }
        if !starts_loaded.is_empty() {
            loaded.push((directory.to_owned(), starts_loaded));
        }
    }
    for name in unseal {
        if modules.iter().any(|module| module.preloaded && module.name == *name) {
            bail!("--unseal {name}: a preloaded module cannot be replaced");
        }
        let known = name == "all" || chosen.contains(name) || draft.applications.contains_key(name);
        ensure!(known, "--unseal {name}: the program has no such module or application");
    }
    Ok((modules, loaded))
}

/// An Elixir module may be named without its prefix.
fn check_main(modules: &[Module], name: &mut String, function: &str) -> Result<()> {
    let find = |name: &str| modules.iter().find(|module| module.name == name);
    let module = (find(name).or_else(|| find(&format!("Elixir.{name}")))).with_context(|| {
        format!("the main module {name} is in none of the inputs; pass its file, or correct --main")
    })?;
    name.clone_from(&module.name);
    let summary = beamc_beam_file::Summary::parse(&module.file.bytes)?;
    let exported = summary
        .exports
        .iter()
        .any(|&(export, arity)| (summary.atom(export), arity) == (function, 1));
    ensure!(
        exported,
        "{} does not export {function}/1; export it, or name another with --main MODULE:FUNCTION",
        module.origin.display()
    );
    Ok(())
}
