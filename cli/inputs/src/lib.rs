//! Turns what a user hands to `beamc build` into the modules and files of one program.
//!
//! Each kind of input adds to a [`Draft`], which is laid out as an OTP installation is. The
//! applications it depends on are added next, and last the modules are chosen by code path order.

mod application;
mod archive;
mod boot;
mod code;
mod draft;
mod elf;
mod entry_points;
mod escript;
mod finish;
#[cfg(test)]
mod fuzz;
mod helpers;
mod input;
mod library;
mod limits;
mod native;
mod otp;
mod release;
mod terms;
mod tree;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use beamc_abi::Target;
use beamc_launch::manifest::{self, Manifest};

pub use application::Application;
use draft::Draft;
pub use entry_points::EntryPoints;
use input::Input;
pub use native::Nif;
use otp::Otp;

/// The options of `beamc build` that decide what goes into the program.
pub struct Request {
    /// If there are none, the project in the working directory.
    pub inputs: Vec<PathBuf>,
    /// `MODULE` or `MODULE:FUNCTION`
    pub main: Option<String>,
    pub applications: Vec<String>,
    pub otp: Option<PathBuf>,
    /// Modules, applications, or `all`.
    pub unseal: Vec<String>,
    pub embed_cookie: bool,
    /// Applications, each with the directory that takes the place of its `priv`.
    pub priv_directories: Vec<(String, PathBuf)>,
    /// Whether the executable is to be dynamic even if it holds no NIFs.
    pub dynamic: bool,
    pub trim: bool,
    /// If not, modules may be given with no way to start them, to be looked at.
    pub needs_main: bool,
    pub target: Target,
}

pub struct Program {
    /// What to call the executable.
    pub name: String,
    /// As given or found.
    pub inputs: Vec<PathBuf>,
    pub applications: Vec<Application>,
    pub modules: Vec<Module>,
    /// The rest of the embedded tree.
    pub files: Vec<File>,
    pub manifest: Manifest,
    pub nifs: Vec<Nif>,
    /// Whether the executable has to use the target's glibc, so that it can load libraries.
    pub is_dynamic: bool,
    /// Empty unless the request was to trim.
    pub entry_points: EntryPoints,
    pub release: beamc_abi::Release,
    /// What the user should know about the result.
    pub notes: Vec<String>,
}

pub struct Module {
    pub name: String,
    /// Its .beam file, not gzipped.
    pub file: File,
    /// Where it came from, for messages.
    pub origin: PathBuf,
    pub preloaded: bool,
    pub sealed: bool,
    /// Whether it is from neither OTP nor Elixir.
    pub own: bool,
}

pub struct File {
    /// Absolute, in the embedded tree.
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    /// As `st_mode`. A directory is listed only if it is empty.
    pub mode: u32,
}

pub fn gather(request: &Request) -> Result<Program> {
    let inputs = match &request.inputs[..] {
        [] => vec![input::in_project(".".as_ref())?],
        paths => paths.iter().map(|path| Input::classify(path)).collect::<Result<_>>()?,
    };
    let paths: Vec<_> = inputs.iter().map(|input| input.path.clone()).collect();
    let (programs, code): (Vec<_>, Vec<_>) =
        inputs.into_iter().partition(|input| input.kind.is_program());
    if let [first, second, ..] = &programs[..] {
        let (first, second) = (first.path.display(), second.path.display());
        bail!("{first} and {second} are each a whole program; build them one at a time");
    }

    Otp::with_fitting(request.otp.as_deref(), |otp| {
        gather_on(otp, request, programs.first(), &code, paths.clone())
    })
}

/// `whole` is the input that is a program by itself, if there is one.
fn gather_on(
    otp: &Otp,
    request: &Request,
    whole: Option<&Input>,
    code: &[Input],
    paths: Vec<PathBuf>,
) -> Result<Program> {
    let mut draft = Draft::new(otp)?;
    code::add(&mut draft, code)?;
    let (mut name, mut program) = match whole {
        Some(input) => add_program(&mut draft, input, request)
            .with_context(|| input.path.display().to_string())?,
        None if !request.needs_main && request.main.is_none() => {
            (String::new(), manifest::Program::Erl)
        }
        None => {
            let module = request.main.clone().map_or_else(|| code::only_main(&draft), Ok)?;
            (
                String::new(),
                manifest::Program::Main { module, function: "main".into(), flags: Vec::new() },
            )
        }
    };
    match (&mut program, &request.main) {
        (manifest::Program::Main { module, function, .. }, main) => {
            if let Some(main) = main {
                let (m, f) = main.split_once(':').unwrap_or((main, "main"));
                (*module, *function) = (m.into(), f.into());
            }
            if name.is_empty() {
                name = module.trim_start_matches("Elixir.").to_lowercase();
            }
        }
        (_, Some(_)) => {
            let input = whole.map_or(name, |input| input.path.display().to_string());
            bail!("{input} starts by itself; leave out --main")
        }
        (_, None) => {}
    }
    finish::finish(draft, request, program, name, paths)
}

/// Returns the program's name and how it starts.
fn add_program(
    draft: &mut Draft,
    input: &Input,
    request: &Request,
) -> Result<(String, manifest::Program)> {
    use input::Kind::*;
    let path = &input.path;
    match input.kind {
        Release => release::add(draft, path, request.embed_cookie),
        Tarball => release::add_tarball(draft, path, request.embed_cookie),
        Escript => escript::add(draft, path),
        Shipment => code::add_shipment(draft, path),
        _ => boot::add(draft, input).map(|()| (tree::stem(path), manifest::Program::Erl)),
    }
}
