//! `beamc build --emit`

use anyhow::{Result, bail, ensure};
use beamc_driver::{self as driver, Stage};
use beamc_inputs::Program;
use clap::ValueEnum;

#[derive(Clone, Copy, ValueEnum)]
pub enum Form {
    Ir,
    Llvm,
    Asm,
    /// Which functions --trim keeps, and why
    Kept,
}

/// The named modules in this form. If none is named, the program's own, or all for what is kept.
pub fn text(
    program: &Program,
    job: &driver::Program,
    form: Form,
    names: &[String],
) -> Result<String> {
    let own = program.modules.iter().filter(|module| module.own || matches!(form, Form::Kept));
    let own: Vec<_> = own.map(|module| module.name.clone()).collect();
    let names = if names.is_empty() { &own } else { names };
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
        Form::Kept => Stage::Kept,
    };
    Ok(driver::emit(job, stage, names)?.join(if stage == Stage::Kept { "" } else { "\n" }))
}
