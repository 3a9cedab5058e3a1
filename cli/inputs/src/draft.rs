//! A program while it is being put together.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use beamc_beam_file::{Container, Summary};

use crate::application::Application;
use crate::boot::BootScript;
use crate::library::Library;
use crate::limits::Allowance;
use crate::otp::Otp;
use crate::tree::{self, Entry, Tree};

/// The directory of the modules that belong to no application.
pub const LOOSE: &str = "ebin";

/// The chunks that running a module does not read, and that make up most of OTP's size.
const DOCUMENTATION: &[&[u8; 4]] = &[b"Dbgi", b"Docs", b"Abst", b"ExCk"];

pub struct Draft<'a> {
    pub otp: &'a Otp,
    pub library: Library,
    pub tree: Tree,
    /// For the files that are still to be read.
    pub allowance: Allowance,
    pub applications: BTreeMap<String, Application>,
    /// Of two modules with one name, the one in the earlier directory is compiled.
    pub code_path: Vec<PathBuf>,
    /// How many directories at the start of the code path come before those of any boot script.
    pub in_front: usize,
    pub boot_scripts: BTreeMap<PathBuf, BootScript>,
    pub notes: Vec<String>,
}

impl<'a> Draft<'a> {
    pub fn new(otp: &'a Otp) -> Result<Self> {
        Ok(Draft {
            otp,
            library: Library::scan(otp)?,
            tree: Tree::default(),
            allowance: Allowance::of_program(),
            applications: BTreeMap::new(),
            code_path: Vec::new(),
            in_front: 0,
            boot_scripts: BTreeMap::new(),
            notes: Vec::new(),
        })
    }

    pub fn add_to_path(&mut self, directory: PathBuf) {
        if !self.code_path.contains(&directory) {
            self.code_path.push(directory);
        }
    }

    /// Whether it comes with OTP or Elixir.
    pub fn is_standard(&self, application: &Application) -> bool {
        application.is_elixirs() || self.library.in_otp(&application.name).is_some()
    }

    /// The directories of the code path that are not those of standard applications.
    pub fn own_directories(&self) -> Vec<PathBuf> {
        let standard =
            self.applications.values().filter(|application| self.is_standard(application));
        let standard: HashSet<_> = standard.map(|application| application.directory()).collect();
        let own = |ebin: &&PathBuf| !ebin.parent().is_some_and(|parent| standard.contains(parent));
        self.code_path.iter().filter(own).cloned().collect()
    }

    /// Adds the application whose modules are in `ebin`, with the directories beside that.
    pub fn add_application(&mut self, application: Application, ebin: &Path) -> Result<PathBuf> {
        let mut files = Tree::default();
        let is_code = |file: &Path| {
            ["beam", "app", "appup"].iter().any(|kind| tree::has_extension(file, kind))
        };
        let named_ebin = std::path::absolute(ebin)?.ends_with("ebin");
        files
            .copy(ebin, "ebin".as_ref(), &mut self.allowance, |file| named_ebin || is_code(file))?;
        for beside in ["priv", "include"].into_iter().filter(|_| named_ebin) {
            let source = if ebin.ends_with("ebin") {
                ebin.with_file_name(beside)
            } else {
                ebin.join("..").join(beside)
            };
            if source.is_dir() {
                files.copy(&source, beside.as_ref(), &mut self.allowance, |_| true)?;
            }
        }
        self.add_files(application, files)
    }

    /// Adds an application from files whose paths are relative to its directory. Returns its `ebin`.
    pub fn add_files(&mut self, application: Application, files: Tree) -> Result<PathBuf> {
        let (name, directory) = (&application.name, application.directory());
        if self.applications.contains_key(name) {
            bail!("the application {name} is given twice; leave one out");
        }
        let installed = self.library.in_otp(name).map(|installed| &installed.directory);
        for (path, mut entry) in files.0 {
            if crate::native::is_otps_own(name, &entry) {
                continue;
            }
            if let (Some(installed), true) = (installed, tree::has_extension(&path, "beam")) {
                entry.bytes = otp_module(&entry, &installed.join(&path))?;
            }
            self.tree.0.insert(directory.join(path), entry);
        }
        self.applications.insert(name.clone(), application);
        self.add_to_path(directory.join("ebin"));
        Ok(directory.join("ebin"))
    }

    /// Returns false if there is no such application.
    pub fn add_installed(&mut self, name: &str) -> Result<bool> {
        if !self.applications.contains_key(name) {
            let Some(installed) = self.library.applications.get(name) else { return Ok(false) };
            let ebin = installed.directory.join("ebin");
            let Some(application) = Application::in_directory(&ebin, Some(name))? else {
                return Ok(false);
            };
            self.add_application(application, &ebin)?;
        }
        Ok(true)
    }

    /// Adds the installed applications that .app files name and, if `by_imports`, those that the
    /// program's own modules call. OTP's own calls are not followed: they reach most of OTP.
    pub fn add_dependencies(&mut self, by_imports: bool) -> Result<()> {
        let (mut seen_applications, mut seen_directories) = (HashSet::new(), HashSet::new());
        loop {
            let before = self.applications.len();
            let unseen =
                self.applications.values().filter(|a| seen_applications.insert(a.name.clone()));
            for application in unseen.cloned().collect::<Vec<_>>() {
                for name in &application.required {
                    if !self.add_installed(name)? {
                        self.notes.push(format!(
                            "{} needs the application {name}, which was not found; pass its directory too",
                            application.name
                        ));
                    }
                }
                for name in application
                    .optional
                    .iter()
                    .filter(|_| by_imports && !self.is_standard(&application))
                    .collect::<Vec<_>>()
                {
                    self.add_installed(name)?;
                }
            }
            let mut directories = self.own_directories();
            directories
                .retain(|directory| by_imports && seen_directories.insert(directory.clone()));
            for name in self.applications_called_from(&directories)? {
                self.add_installed(&name)?;
            }
            if self.applications.len() == before {
                return Ok(());
            }
        }
    }

    /// Sorted, and without those whose called modules the program already has.
    fn applications_called_from(&self, directories: &[PathBuf]) -> Result<Vec<String>> {
        let present =
            self.code_path.iter().flat_map(|directory| self.tree.files_in(directory, "beam"));
        let present: HashSet<_> = present.map(|(path, _)| tree::stem(path)).collect();
        let mut names = Vec::new();
        for (_, entry) in
            directories.iter().flat_map(|directory| self.tree.files_in(directory, "beam"))
        {
            let summary = summarize(entry)?;
            let called = summary
                .imports
                .iter()
                .chain(&summary.external_funs)
                .map(|call| summary.atom(call.module));
            let missing = called.filter(|module| !present.contains(*module));
            names.extend(missing.filter_map(|module| self.library.application_of(module)).cloned());
        }
        names.sort();
        names.dedup();
        Ok(names)
    }
}

pub fn summarize(entry: &Entry) -> Result<Summary> {
    Summary::parse(&entry.bytes).with_context(|| entry.origin.display().to_string())
}

pub fn open(entry: &Entry) -> Result<Container<'_>> {
    Container::open(&entry.bytes).with_context(|| entry.origin.display().to_string())
}

/// A module of OTP without its documentation. A release's stripped copy of an installed module
/// gives the same bytes as the installed one, so that both use one cached object.
fn otp_module(entry: &Entry, installed: &Path) -> Result<Vec<u8>> {
    let own = open(entry)?;
    if entry.origin != installed
        && let Ok(bytes) = std::fs::read(installed)
        && let Ok(original) = Container::open(&bytes)
        && own.chunks().all(|(name, contents)| original.chunk(name) == Some(contents))
    {
        return Ok(without_documentation(&original));
    }
    Ok(without_documentation(&own))
}

pub fn without_documentation(module: &Container) -> Vec<u8> {
    Container::write(module.chunks().filter(|(name, _)| !DOCUMENTATION.contains(&name)))
}
