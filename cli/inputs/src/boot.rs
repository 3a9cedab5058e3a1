//! Boot scripts: finds the applications on their paths, and rewrites them for an executable.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use beamc_etf::Value;

use crate::application::{Application, split_directory_name};
use crate::code;
use crate::draft::Draft;
use crate::input::{Input, Kind};
use crate::limits::check_term_size;
use crate::otp::OtherOtp;
use crate::terms;
use crate::tree::{self, file_name};

pub struct BootScript {
    /// The name and version of the release.
    pub id: Value,
    steps: Vec<Step>,
}

enum Step {
    /// As written until [`BootScript::resolve`], and then relative to the embedded root.
    Path(Vec<PathBuf>),
    Load(Vec<String>),
    /// An `apply` or a `kernelProcess`.
    Call(Value),
    Other(Value),
}

/// Where to look for the applications of a script, before looking among the installed ones.
#[derive(Default)]
pub struct Search {
    /// Directories of application directories.
    pub libraries: Vec<PathBuf>,
    /// Directories that may hold an .app file.
    pub ebins: Vec<PathBuf>,
    /// The ERTS version that the release asks for, to explain a mismatch.
    pub erts: Option<String>,
}

/// A .boot, .script or .rel file becomes the default boot script.
pub fn add(draft: &mut Draft, input: &Input) -> Result<()> {
    let directory = std::path::absolute(&input.path)?.with_file_name("");
    let search = Search {
        libraries: ["../../lib", "lib", "../lib", "."].map(|lib| directory.join(lib)).into(),
        ebins: [".", "ebin", "../ebin"].map(|ebin| directory.join(ebin)).into(),
        erts: None,
    };
    let scratch = tempfile::tempdir()?;
    let made = scratch.path().join("start.boot");
    // OTP does not say why it cannot read such a file.
    let convert = |arguments: &[&OsStr]| {
        draft.otp.tool(arguments).or_else(|report| {
            terms::outline(&tree::read(&input.path)?)?;
            Err(report)
        })?;
        tree::read(&made)
    };
    let bytes = match input.kind {
        Kind::Script => convert(&["script".as_ref(), input.path.as_ref(), made.as_ref()])?,
        Kind::Rel => {
            let given = draft.applications.values().filter_map(|application| {
                let ebin = application.directory().join("ebin");
                draft
                    .tree
                    .files_in(&ebin, "app")
                    .next()
                    .map(|(_, file)| file.origin.with_file_name("."))
            });
            let libraries =
                search.libraries.iter().flat_map(|lib| tree::list(lib).unwrap_or_default());
            let installed =
                draft.library.applications.values().map(|installed| installed.directory.clone());
            let found = libraries.chain(installed).map(|application| application.join("ebin"));
            let path: Vec<_> = given
                .chain(search.ebins.clone())
                .chain(found)
                .filter(|ebin| ebin.is_dir())
                .collect();
            let mut arguments: Vec<&OsStr> =
                vec!["rel".as_ref(), input.path.as_ref(), scratch.path().as_ref()];
            arguments.extend(path.iter().map(|ebin| ebin.as_os_str()));
            convert(&arguments)?
        }
        _ => tree::read(&input.path)?,
    };
    let mut script = BootScript::decode(&bytes)?;
    script.resolve(draft, &search)?;
    draft.boot_scripts.insert("bin/start.boot".into(), script);
    Ok(())
}

impl BootScript {
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let remedy = "make it again with systools:make_script/2";
        // A compressed term states its full size.
        let size = match *bytes {
            [131, 80, a, b, c, d, ..] => u32::from_be_bytes([a, b, c, d]) as usize,
            _ => bytes.len(),
        };
        check_term_size(size)?;
        let term = Value::decode(bytes)
            .map_err(|error| anyhow::anyhow!("the boot script is damaged ({error}); {remedy}"))?;
        let script = || match term.as_tuple()? {
            [tag, id, steps] if tag.as_atom()? == "script" => {
                let steps = steps.as_list()?.iter().map(Step::parse).collect::<Option<_>>()?;
                Some(BootScript { id: id.clone(), steps })
            }
            _ => None,
        };
        script().with_context(|| format!("the term is not a boot script; {remedy}"))
    }

    /// Adds the applications on the script's paths. The last path, which the system runs with,
    /// decides their order.
    pub fn resolve(&mut self, draft: &mut Draft, search: &Search) -> Result<()> {
        let mut found = HashMap::new();
        for step in self.steps.iter_mut().rev() {
            let Step::Path(path) = step else { continue };
            for directory in path {
                if !found.contains_key(directory) {
                    found.insert(directory.clone(), locate(draft, directory, search)?);
                }
                *directory = found[directory].clone();
                draft.add_to_path(directory.clone());
            }
        }
        Ok(())
    }

    pub fn modules(&self) -> impl Iterator<Item = &String> {
        self.steps
            .iter()
            .flat_map(|step| if let Step::Load(modules) = step { &modules[..] } else { &[] })
    }

    /// The steps that call a function.
    pub fn calls(&self) -> impl Iterator<Item = &Value> {
        self.steps
            .iter()
            .filter_map(|step| if let Step::Call(call) = step { Some(call) } else { None })
    }

    /// The script for an executable in which the modules of `loaded` are already loaded, and listed
    /// in the file `index`. `front` and `back` are added to its paths.
    pub fn encode(
        &self,
        loaded: &HashSet<&String>,
        index: &Path,
        front: &[PathBuf],
        back: &[PathBuf],
    ) -> Vec<u8> {
        let arguments = Value::list([Value::string(&index.to_string_lossy())]);
        let call = [Value::atom("beamc_boot"), Value::atom("load"), arguments];
        let mut steps = vec![tagged("apply", Value::tuple(call))];

        // A path is set only when a step is about to need it.
        let mut pending_path = None;
        for step in &self.steps {
            let needs_path = match step {
                Step::Path(path) => {
                    let mut seen = HashSet::new();
                    let path = front
                        .iter()
                        .chain(path)
                        .chain(back)
                        .filter(|directory| seen.insert(*directory));
                    let path = path
                        .map(|directory| Value::string(&format!("$ROOT/{}", directory.display())));
                    pending_path = Some(tagged("path", Value::list(path)));
                    continue;
                }
                Step::Load(modules) => match Value::list(
                    modules.iter().filter(|m| !loaded.contains(m)).map(Value::atom),
                ) {
                    Value::Nil => continue,
                    remaining => tagged("primLoad", remaining),
                },
                Step::Call(call) => call.clone(),
                Step::Other(other) => {
                    steps.push(other.clone());
                    continue;
                }
            };
            steps.extend(pending_path.take());
            steps.push(needs_path);
        }
        steps.extend(pending_path);
        Value::tuple([Value::atom("script"), self.id.clone(), Value::list(steps)]).encode()
    }
}

impl Step {
    fn parse(term: &Value) -> Option<Step> {
        let (tag, arguments) = term.as_tuple()?.split_first()?;
        let texts = || -> Option<Vec<String>> {
            let text = |item: &Value| item.as_atom().map(Into::into).or_else(|| item.as_string());
            arguments.first()?.as_list()?.iter().map(text).collect()
        };
        Some(match tag.as_atom()? {
            "path" => Step::Path(texts()?.into_iter().map(Into::into).collect()),
            "primLoad" => Step::Load(texts()?),
            // init only skips this list.
            "preLoaded" => Step::Load(Vec::new()),
            "apply" | "kernelProcess" => Step::Call(term.clone()),
            "progress" | "kernel_load_completed" => Step::Other(term.clone()),
            _ => return None,
        })
    }
}

fn tagged(tag: &str, value: Value) -> Value {
    Value::tuple([Value::atom(tag), value])
}

/// Adds the code that a script expects at `written`, and returns where it is in the embedded tree.
fn locate(draft: &mut Draft, written: &Path, search: &Search) -> Result<PathBuf> {
    if let Ok(in_release) = written.strip_prefix("$RELEASE_LIB/..") {
        return Ok(in_release.to_owned());
    }
    // systools' option `local` writes the real directories.
    let local = !written.to_string_lossy().starts_with('$') && written.is_dir();
    let application = if local { Application::in_directory(written, None)? } else { None };
    if local && application.is_none() {
        return code::add_ebin(draft, written);
    }
    let directory = file_name(written.parent().unwrap_or(written));
    let (name, version) = match &application {
        Some(application) => (application.name.as_str(), Some(application.version.as_str())),
        None => split_directory_name(&directory),
    };
    let matches =
        |application: &Application| version.is_none_or(|version| version == application.version);
    let wanted = [name, version.unwrap_or_default()].join(" ");
    let installed =
        draft.library.applications.get(name).map(|installed| installed.directory.join("ebin"));

    // The preloaded modules come from the installation, and go with its kernel alone.
    if let ("kernel", Some(ebin)) = (name, &installed)
        && let Some(kernel) =
            Application::in_directory(ebin, Some(name))?.filter(|kernel| !matches(kernel))
    {
        let release = search.erts.as_ref().and_then(|erts| {
            let major: u32 = erts.split('.').next()?.parse().ok()?;
            Some(format!(" (OTP {} with ERTS {erts})", major.checked_add(12)?))
        });
        bail!(OtherOtp(format!(
            "it needs {wanted}{}, but {} is OTP {} with kernel {}. Name the matching OTP with \
             --otp, or build it again with this one",
            release.unwrap_or_default(),
            draft.otp.root.display(),
            draft.otp.version,
            kernel.version
        )));
    }
    if let Some(present) = draft.applications.get(name) {
        ensure!(matches(present), "it needs {wanted}, but version {} is given", present.version);
        return Ok(present.directory().join("ebin"));
    }
    let in_libraries = search
        .libraries
        .iter()
        .flat_map(|lib| [&directory, name].map(|d| lib.join(d).join("ebin")));
    let candidates = local.then(|| written.to_owned()).into_iter().chain(in_libraries);
    let mut other_version = None;
    for ebin in candidates.chain(search.ebins.clone()).chain(installed).filter(|ebin| ebin.is_dir())
    {
        match Application::in_directory(&ebin, Some(name))? {
            Some(application) if matches(&application) => {
                return draft.add_application(application, &ebin);
            }
            Some(other) => {
                other_version = Some(format!(" ({} has {})", ebin.display(), other.version))
            }
            None => {}
        }
    }
    bail!(
        "it needs the application {wanted}, which was not found{}. Pass that application's directory too",
        other_version.unwrap_or_default()
    )
}
