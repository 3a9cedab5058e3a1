//! `beamc build`

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use beamc_abi::Target;
use beamc_driver::{self as driver, Stage};
use beamc_inputs::{File, Program, Request};
use beamc_stdlib_cache::Cache;
use clap::{Args, ValueEnum};

use crate::progress::{Progress, say};
use crate::{print, size};

#[derive(Args)]
pub struct Options {
    /// A release directory or tarball, an escript, a Gleam shipment, or a .boot, .script or .rel
    /// file; and any .beam or .erl files and ebin or application directories [default: the release
    /// of the project in the working directory]
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Where to write the executable [default: the program's name]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The function that gets the arguments [default: the only main/1]
    #[arg(long, value_name = "MODULE[:FUNCTION]")]
    main: Option<String>,
    /// Add an installed application that no module calls by name
    #[arg(long = "app", value_name = "NAME", value_delimiter = ',')]
    applications: Vec<String>,
    /// x86_64-linux or aarch64-linux
    #[arg(long, default_value = Target::HOST.name(), value_parser = beamc_linker::parse_target)]
    target: Target,
    /// The OTP installation [default: that of the erl on PATH]
    #[arg(long, value_name = "DIR")]
    otp: Option<PathBuf>,
    /// Let a module or application of OTP's or Elixir's core be replaced at run time, or `all`
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    unseal: Vec<String>,
    /// Embed a mix release's COOKIE file. Whoever can read the executable then controls its nodes
    #[arg(long)]
    embed_cookie: bool,
    /// Print the program's own modules in this form, and build no executable
    #[arg(long, value_name = "FORM")]
    emit: Option<Form>,
    /// With --emit, print this module instead
    #[arg(long = "module", value_name = "NAME", requires = "emit")]
    modules: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Form {
    Ir,
    Llvm,
    Asm,
}

pub fn run(options: Options) -> Result<()> {
    let start = Instant::now();
    let cache = Cache::open_default()?;
    let request = Request {
        inputs: options.inputs,
        main: options.main,
        applications: options.applications,
        otp: options.otp,
        unseal: options.unseal,
        embed_cookie: options.embed_cookie,
        needs_main: options.emit.is_none(),
        target: options.target,
    };
    let program = beamc_inputs::gather(&request, &cache)?;
    let launch = program.manifest.encode();
    let job = driver::Program {
        modules: program
            .modules
            .iter()
            .map(|module| driver::Module {
                file: borrow(&module.file),
                origin: &module.origin,
                preloaded: module.preloaded,
                sealed: module.sealed,
                own: module.own,
            })
            .collect(),
        files: program.files.iter().map(borrow).collect(),
        launch: &launch,
        target: options.target,
    };
    let output = destination(options.output.as_deref(), &program);
    if let Some(form) = options.emit {
        let text = emit(&program, &job, form, options.modules)?;
        return match options.output {
            Some(path) => std::fs::write(output?, text)
                .with_context(|| format!("cannot write {}", path.display())),
            None => print(text.trim_end()),
        };
    }

    let output = output?;
    for note in &program.notes {
        say(format_args!("note: {note}"));
    }
    let progress = Progress::new();
    let report = driver::build(&job, &cache, &output, &|step| {
        progress.compiled(step.done, step.total, step.module)
    })?;
    drop(progress);
    for warning in &report.warnings {
        say(format_args!("warning: {warning}"));
    }
    say(format_args!(
        "Built {} ({}, {} modules, {} from the cache) in {:.1} s",
        output.display(),
        size(output.metadata()?.len()),
        program.modules.len(),
        program.modules.len() - report.compiled,
        start.elapsed().as_secs_f64()
    ));
    Ok(())
}

fn borrow(file: &File) -> driver::File<'_> {
    driver::File { path: &file.path, bytes: &file.bytes, mode: file.mode }
}

fn emit(
    program: &Program,
    job: &driver::Program,
    form: Form,
    mut names: Vec<String>,
) -> Result<String> {
    if names.is_empty() {
        names = program
            .modules
            .iter()
            .filter(|module| module.own)
            .map(|module| module.name.clone())
            .collect();
    }
    ensure!(!names.is_empty(), "the program has no modules of its own; name one with --module");
    if let Some(name) =
        names.iter().find(|name| program.modules.iter().all(|module| module.name != **name))
    {
        bail!("--module {name}: the program has no such module");
    }
    let stage = match form {
        Form::Ir => Stage::Ir,
        Form::Llvm => Stage::Llvm,
        Form::Asm => Stage::Assembly,
    };
    Ok(driver::emit(job, stage, &names)?.join("\n"))
}

/// Checked before compiling, which may take minutes.
fn destination(given: Option<&Path>, program: &Program) -> Result<PathBuf> {
    let path = given.map_or_else(|| PathBuf::from(&program.name), Path::to_owned);
    let name = path.display();
    if let Ok(existing) = path.metadata() {
        ensure!(existing.is_file(), "{name} exists and is not a file; name the output with -o");
        let is_same = |input: &PathBuf| {
            input.metadata().is_ok_and(|i| (i.dev(), i.ino()) == (existing.dev(), existing.ino()))
        };
        ensure!(
            !program.inputs.iter().any(is_same),
            "the output would replace the input {name}; name another with -o"
        );
    }
    let directory = std::path::absolute(&path)?.with_file_name("");
    ensure!(
        directory.is_dir(),
        "cannot write {name}: there is no directory {}",
        directory.display()
    );
    Ok(path)
}
