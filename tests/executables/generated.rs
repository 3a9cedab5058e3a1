//! Random programs from tests/generator, compared with the stock VM as tests/programs are.

use std::process::Command;

use anyhow::{Context, Result};
use beamc_tests::{erlc, in_repository, succeed};
use libtest_mimic::Trial;

use crate::programs::{Mode, Program};
use crate::{LIMIT, Shared, artifact, trial};

pub fn trials() -> Result<Vec<Trial>> {
    let seeds = std::env::var("BEAMC_SEEDS").unwrap_or("1-3".into());
    let (first, last) = seeds.split_once('-').context("BEAMC_SEEDS is FIRST-LAST")?;
    let seeds = first.parse::<u64>()?..=last.parse()?;
    Ok(seeds.map(|seed| trial(format!("generated_{seed}"), move || check(seed))).collect())
}

fn check(seed: u64) -> Result<()> {
    static GENERATOR: Shared<()> = Shared::new();
    let (directory, name) = (artifact("generated"), format!("generated_{seed}"));
    GENERATOR.get(|| {
        std::fs::create_dir_all(&directory)?;
        erlc(&in_repository("tests/generator"), "generator", &directory)
    })?;
    let mut generate = Command::new("escript");
    generate.current_dir(&directory).args(["generator.beam", &seed.to_string()]);
    succeed(generate.arg(format!("{name}.erl")), LIMIT)?;
    let program = Program::read(directory, &name)?;
    Mode::ALL.into_iter().try_for_each(|mode| program.check(mode))
}
