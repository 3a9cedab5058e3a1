//! `beamc build`

mod emit;
mod messages;
mod options;
mod outputs;
mod sbom;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use beamc_abi::Target;
use beamc_driver as driver;
use beamc_inputs::{File, Program};
use beamc_linker::{Linking, RuntimePack};
use beamc_stdlib_cache::Cache;

use crate::print;
use messages::{Built, Messages};
pub use options::Options;

/// The program as it is for one target.
struct Plan {
    target: Target,
    cpu: Option<String>,
    program: Program,
    launch: Vec<u8>,
    /// What `--keep` names, if the build is trimmed.
    kept: Option<Vec<String>>,
}

pub fn run(options: Options) -> Result<()> {
    let mut messages = Messages::new(options.message_format);
    build_all(&options, &mut messages).inspect_err(|error| messages.failed(error))
}

fn build_all(options: &Options, messages: &mut Messages) -> Result<()> {
    let mut start = Instant::now();
    let cache = Cache::open_default()?;
    // There, those of a build that is killed do not stay for good.
    tempfile::env::override_temp_dir(&cache.scratch_directory()).expect("a process builds once");
    let targets = options.targets();
    if let Some(form) = options.emit {
        ensure!(targets.len() == 1, "--emit takes one target");
        let plan = Plan::new(options, targets[0])?;
        let text = emit::text(&plan.program, &plan.job(), form, &options.modules)?;
        if options.output.is_none() {
            return print(text.trim_end());
        }
        let path = outputs::executable(options, &plan)?;
        return std::fs::write(&path, text)
            .with_context(|| format!("cannot write {}", path.display()));
    }

    // Whatever can be checked for every target is checked before compiling, which may take minutes.
    let prepare = |&target: &Target| {
        let plan = Plan::new(options, target)?;
        let executable = outputs::executable(options, &plan)?;
        let sbom = options.sbom.then(|| outputs::sbom(&executable, &plan)).transpose()?;
        Ok((plan, executable, sbom))
    };
    let plans: Vec<(Plan, PathBuf, _)> = targets.iter().map(prepare).collect::<Result<_>>()?;
    // The first build looks for its own runtime at once.
    for (index, (plan, ..)) in plans.iter().enumerate() {
        if index > 0 || plan.program.is_dynamic {
            plan.check_runtime()?;
        }
    }

    for (plan, executable, sbom) in plans {
        plan.program.notes.iter().for_each(|note| messages.note(note));
        let report = {
            let progress = messages.progress(plan.target);
            driver::build(&plan.job(), &cache, &executable, &progress)?
        };
        report.warnings.iter().for_each(|warning| messages.warning(&warning.to_string()));
        if let Some(path) = &sbom {
            sbom::write(path, &plan, &executable)?;
        }
        messages.built(Built {
            plan: &plan,
            executable: &executable,
            sbom: sbom.as_deref(),
            compiled: report.compiled,
            trimmed: report.trimmed,
            elapsed: std::mem::replace(&mut start, Instant::now()).elapsed(),
        })?;
    }
    if let Err(error) = cache.trim_if_idle() {
        messages.warning(&error.to_string());
    }
    Ok(())
}

impl Plan {
    fn new(options: &Options, target: Target) -> Result<Plan> {
        if let Some(cpu) = &options.cpu {
            driver::check_cpu(target, cpu)?;
        }
        let program = beamc_inputs::gather(&options.request(target))?;
        Ok(Plan {
            target,
            cpu: options.cpu.clone(),
            launch: program.manifest.encode(),
            kept: options.trim.then(|| options.keep.clone()),
            program,
        })
    }

    fn linking(&self) -> Linking {
        if self.program.is_dynamic { Linking::Dynamic } else { Linking::Static }
    }

    /// Fails unless the runtime is installed, and has all that the NIF libraries import.
    fn check_runtime(&self) -> Result<()> {
        let runtime = RuntimePack::find(self.target, self.linking())?;
        for nif in &self.program.nifs {
            let lacking = nif.imports.iter().filter(|name| !runtime.defines(name));
            let lacking = lacking.map(String::as_str).collect::<Vec<_>>().join(", ");
            let library = nif.origin.display();
            ensure!(lacking.is_empty(), "{library} imports {lacking}, which beamc does not have");
        }
        Ok(())
    }

    fn job(&self) -> driver::Program<'_> {
        let program = &self.program;
        let modules = program.modules.iter().map(|module| driver::Module {
            file: borrow(&module.file),
            origin: &module.origin,
            preloaded: module.preloaded,
            sealed: module.sealed,
            own: module.own,
        });
        driver::Program {
            modules: modules.collect(),
            files: program.files.iter().map(borrow).collect(),
            launch: &self.launch,
            linking: self.linking(),
            trim: self.kept.as_ref().map(|kept| driver::Roots {
                system: &program.entry_points.system,
                program: &program.entry_points.program,
                kept: kept.iter().map(|name| module_and_function(name)).collect(),
            }),
            release: program.release,
            target: self.target,
            cpu: self.cpu.as_deref(),
        }
    }
}

fn module_and_function(name: &str) -> (&str, Option<&str>) {
    name.split_once(':').map_or((name, None), |(module, function)| (module, Some(function)))
}

fn borrow(file: &File) -> driver::File<'_> {
    driver::File { path: &file.path, bytes: &file.bytes, mode: file.mode }
}
