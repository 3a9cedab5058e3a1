//! Inputs that are only code: modules, applications, archives of them, and Gleam shipments.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use beamc_launch::manifest::Program;

use crate::application::Application;
use crate::draft::{Draft, LOOSE, summarize};
use crate::input::{Input, Kind};
use crate::otp;
use crate::tree::{self, Entry, REGULAR, Tree, has_extension};

/// These come first on the code path, single modules before directories.
pub fn add(draft: &mut Draft, inputs: &[Input]) -> Result<()> {
    for Input { path, kind } in inputs {
        match kind {
            Kind::Beam => add_module(draft, tree::read(path)?, path)?,
            Kind::Ebin => drop(add_ebin(draft, path)?),
            Kind::Application => add_application(draft, path)?,
            Kind::Library => add_library(draft, path)?,
            Kind::Archive => add_archive_file(draft, path)?,
            _ => {}
        }
    }
    compile_sources(draft, inputs)?;
    draft
        .code_path
        .sort_by_key(|directory| directory.ends_with("ebin") && directory != Path::new(LOOSE));
    draft.in_front = draft.code_path.len();
    Ok(())
}

/// A module that belongs to no application.
pub fn add_module(draft: &mut Draft, bytes: Vec<u8>, origin: &Path) -> Result<()> {
    let entry = Entry { bytes, mode: REGULAR, origin: origin.to_owned() };
    let name = summarize(&entry)?.name;
    ensure!(
        !name.contains(['/', '\0']),
        "{}: the module name {name:?} cannot name a file",
        origin.display()
    );
    let path = Path::new(LOOSE).join(format!("{name}.beam"));
    if let Some(other) = draft.tree.0.get(&path).filter(|other| other.bytes != entry.bytes) {
        bail!(
            "{} and {} both define the module {name}; leave one out",
            other.origin.display(),
            origin.display()
        );
    }
    draft.allowance.take(entry.bytes.len() as u64).with_context(|| origin.display().to_string())?;
    draft.tree.0.insert(path, entry);
    draft.add_to_path(LOOSE.into());
    Ok(())
}

/// Returns where the modules went.
pub fn add_ebin(draft: &mut Draft, ebin: &Path) -> Result<PathBuf> {
    if let Some(application) = Application::in_directory(ebin, None)? {
        return draft
            .add_application(application, ebin)
            .with_context(|| ebin.display().to_string());
    }
    for file in tree::list(ebin)?.iter().filter(|file| has_extension(file, "beam")) {
        add_module(draft, tree::read(file)?, file)?;
    }
    Ok(LOOSE.into())
}

fn add_application(draft: &mut Draft, directory: &Path) -> Result<()> {
    let ebin = add_ebin(draft, &directory.join("ebin"))?;
    // mix keeps the protocols of a whole project with its main application.
    let (consolidated, embedded) =
        (directory.join("consolidated"), ebin.with_file_name("consolidated"));
    if consolidated.is_dir() {
        draft.tree.copy(&consolidated, &embedded, &mut draft.allowance, |_| true)?;
        draft.add_to_path(embedded);
    }
    Ok(())
}

fn add_library(draft: &mut Draft, directory: &Path) -> Result<()> {
    for path in tree::list(directory)? {
        if path.join("ebin").is_dir() {
            add_application(draft, &path)?;
        } else if has_extension(&path, "ez") {
            add_archive_file(draft, &path)?;
        }
    }
    Ok(())
}

fn add_archive_file(draft: &mut Draft, path: &Path) -> Result<()> {
    add_archive(draft, &tree::read(path)?, path).with_context(|| path.display().to_string())
}

/// A zip of `APP/ebin` and `APP/priv`. Other modules are loose, and other files go in `archive`.
pub fn add_archive(draft: &mut Draft, archive: &[u8], origin: &Path) -> Result<()> {
    let files = crate::archive::read_zip(archive, origin, &mut draft.allowance)?;
    let mut applications = BTreeMap::new();
    for (path, entry) in files.0.iter().filter(|(path, _)| has_extension(path, "app")) {
        let Some(ebin) = path.parent().filter(|parent| parent.ends_with("ebin")) else { continue };
        let application = Application::parse(&entry.bytes, &entry.origin)?;
        applications.insert(ebin.with_file_name(""), (application, Tree::default()));
    }
    for (path, entry) in files.0 {
        let owner = path.ancestors().find(|directory| applications.contains_key(*directory));
        if let Some((directory, (_, files))) =
            owner.and_then(|owner| Some((owner, applications.get_mut(owner)?)))
        {
            files.0.insert(path.strip_prefix(directory)?.to_owned(), entry);
        } else if has_extension(&path, "beam") {
            add_module(draft, entry.bytes, &entry.origin)?;
        } else if has_extension(&path, "app") {
            draft.tree.0.insert(Path::new(LOOSE).join(tree::file_name(&path)), entry);
        } else {
            draft.tree.0.insert(Path::new("archive").join(path), entry);
        }
    }
    for (application, files) in applications.into_values() {
        draft.add_files(application, files)?;
    }
    Ok(())
}

pub fn add_shipment(draft: &mut Draft, directory: &Path) -> Result<(String, Program)> {
    let script = tree::read(&directory.join("entrypoint.sh"))?;
    let script = String::from_utf8_lossy(&script);
    let is_name = |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let package = (script.lines().find_map(|line| line.strip_prefix("PACKAGE=")).filter(is_name))
        .context(
        "entrypoint.sh names no package; make the shipment with `gleam export erlang-shipment`",
    )?;
    let main = format!("{package}/ebin/{package}@@main.beam");
    ensure!(
        directory.join(&main).is_file(),
        "{main} is missing; run `gleam export erlang-shipment` again"
    );
    add_library(draft, directory)?;
    draft.in_front = draft.code_path.len();
    Ok((package.into(), Program::Gleam { package: package.into() }))
}

fn compile_sources(draft: &mut Draft, inputs: &[Input]) -> Result<()> {
    let sources: Vec<_> =
        inputs.iter().filter(|input| input.kind == Kind::Source).map(|input| &input.path).collect();
    if sources.is_empty() {
        return Ok(());
    }
    let output = tempfile::tempdir()?;
    let mut erlc = draft.otp.erlc();
    // Otherwise the modules would hold the paths of their sources.
    erlc.arg("+deterministic");
    erlc.arg("-o").arg(output.path()).arg("-pa").arg(output.path());
    // Behaviours, parse transforms and include_lib are looked for among the other inputs.
    for Input { path, kind } in inputs {
        let path = &otp::argument(path);
        match kind {
            Kind::Source => erlc.arg("-I").arg(path.with_file_name("../include")),
            Kind::Beam => erlc.arg("-pa").arg(path.with_file_name(".")),
            Kind::Ebin => erlc.arg("-pa").arg(path),
            Kind::Application => erlc.arg("-pa").arg(path.join("ebin")),
            _ => continue,
        };
    }
    for (index, source) in sources.iter().enumerate() {
        if let Some(other) = sources[..index]
            .iter()
            .find(|other| other.file_name() == source.file_name() && other != &source)
        {
            bail!(
                "{} and {} both define one module; leave one out",
                other.display(),
                source.display()
            );
        }
    }
    let warnings = otp::run(erlc.arg("--").args(sources.iter().map(|path| otp::argument(path))))
        .map_err(|report| anyhow::anyhow!("erlc failed:\n{report}"))?;
    if !warnings.is_empty() {
        draft.notes.push(format!("erlc warns:\n{warnings}"));
    }
    for source in sources {
        add_module(
            draft,
            tree::read(&output.path().join(format!("{}.beam", tree::stem(source))))?,
            source,
        )?;
    }
    Ok(())
}

/// The one module that exports `main/1`, for when `--main` is left out.
pub fn only_main(draft: &Draft) -> Result<String> {
    let mut candidates = Vec::new();
    for directory in draft.own_directories() {
        for (_, entry) in draft.tree.files_in(&directory, "beam") {
            let summary = summarize(entry)?;
            if summary
                .exports
                .iter()
                .any(|&(name, arity)| (summary.atom(name), arity) == ("main", 1))
            {
                candidates.push(summary.name);
            }
        }
    }
    match &candidates[..] {
        [only] => Ok(only.clone()),
        [] => bail!(
            "no module exports main/1; name a function with --main MODULE:FUNCTION, or add a .rel or .boot file"
        ),
        _ => bail!(
            "several modules export main/1; choose with --main among {}",
            candidates.join(", ")
        ),
    }
}
