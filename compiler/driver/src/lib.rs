//! Turns a program's modules and files into an executable.
//!
//! The steps: read what each module names and number the atoms (`world`), choose the functions to
//! compile (`trim`), decide what each module
//! may assume of the others (`view`), compile those that the cache lacks (`compile`), compress
//! the files (`files`), write the image and link.

mod boot_modules;
mod compile;
mod error;
mod files;
mod parallel;
mod program;
mod seldom_run;
#[cfg(test)]
mod tests;
mod trim;
mod view;
mod world;

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use beamc_abi::Target;
use beamc_image::program as image;
use beamc_linker::RuntimePack;
use beamc_stdlib_cache::Cache;

pub use error::Error;
pub use program::{File, Module, Program, Progress, Report, Stage, Warning};
pub use trim::{Roots, Trimmed};
use world::World;

/// Writes the executable `output`. The same program and runtime give the same bytes.
pub fn build(
    program: &Program<'_>,
    cache: &Cache,
    output: &Path,
    progress: &(dyn Fn(Progress<'_>) + Sync),
) -> Result<Report, Error> {
    let runtime = RuntimePack::find(program.target, program.linking)?;
    let world = World::new(program, runtime.atoms())?;
    let libcrypto = world.member("crypto").map(|_| runtime.libcrypto()).transpose()?;
    let (mut objects, compiled) = compile::all(&world, cache, progress)?;

    let modules = world.members.iter().map(|member| image::Module {
        summary: &member.summary,
        path: member.input.file.path.as_os_str().as_bytes(),
        preloaded: member.input.preloaded,
        sealed: member.input.sealed,
        trimmed_exports: member.kept.as_ref().map(|kept| &kept.trimmed_exports),
    });
    let image = image::Program {
        modules: modules.collect(),
        files: files::compress_all(program, cache)?,
        launch: program.launch,
        release: program.release,
        atoms: &world.atoms,
        defined_natives: runtime.defined_natives(),
        target: program.target,
    };
    let mut image_file =
        tempfile::NamedTempFile::with_prefix("beamc-image").map_err(Error::Scratch)?;
    std::io::Write::write_all(&mut image_file, &image.object()?).map_err(Error::Scratch)?;
    objects.push(image_file.path().to_owned());
    objects.extend(libcrypto);
    beamc_linker::link(&runtime, &objects, output)?;
    Ok(Report {
        compiled,
        trimmed: trim::summarise(&world),
        warnings: world.unwritten_natives(&runtime),
    })
}

/// Fails, with the names of those that can, unless the CPU can run the target's executables.
pub fn check_cpu(target: Target, cpu: &str) -> Result<(), Error> {
    let known = beamc_llvm::processors(target);
    if known.iter().any(|name| name == cpu) {
        return Ok(());
    }
    Err(Error::UnknownCpu { cpu: cpu.to_owned(), target: target.name(), known })
}

/// Shows the named modules as they would be compiled for this program, one text for each.
pub fn emit(program: &Program<'_>, stage: Stage, modules: &[String]) -> Result<Vec<String>, Error> {
    let world = World::new(program, RuntimePack::find(program.target, program.linking)?.atoms())?;
    let show = |name: &String| {
        let member = world.member(name).ok_or_else(|| Error::NoSuchModule(name.clone()))?;
        compile::show(&world, member, stage)
    };
    parallel::map(modules, show).into_iter().collect()
}
