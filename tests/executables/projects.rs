//! Whole projects: the example release, and suites in the style of Common Test.

use std::process::Command;

use anyhow::{Result, ensure};
use beamc_tests::{build, erlc, in_repository, modules_in, run, succeed};
use libtest_mimic::Trial;

use crate::{LIMIT, artifact, expect_agreement, trial};

const CONFORMANCE: &str = env!("CARGO_BIN_EXE_beamc-conformance");

pub fn trials() -> Vec<Trial> {
    vec![
        trial("examples::warehouse", warehouse),
        trial("conformance::own_suites", own_suites),
        trial("conformance::runner_tells_outcomes_apart", runner_tells_outcomes_apart),
    ]
}

fn warehouse() -> Result<()> {
    let output = artifact("warehouse");
    build(Command::new(in_repository("examples/warehouse/build.sh")).arg(&output))?;

    let mut erl = Command::new("erl");
    erl.current_dir(output.join("release")).args(["-noshell", "-boot", "warehouse"]);
    let stock = succeed(erl.args(["-config", "sys", "-pa", "warehouse/ebin"]), LIMIT)?;
    ensure!(stock.stdout.contains("restarted"), "on the stock VM:\n{}", stock.stdout);

    let elsewhere = tempfile::tempdir()?;
    let ours = run(Command::new(output.join("warehouse")).current_dir(&elsewhere), LIMIT)?;
    expect_agreement(&stock, &ours)
}

fn own_suites() -> Result<()> {
    let suites = compile("tests/conformance/suites")?;
    let report = suites.path().join("report.tsv");
    build(Command::new(CONFORMANCE).arg(suites.path()).arg("--report").arg(&report))?;
    // The runner is content with a case that fails on both.
    let report = std::fs::read_to_string(report)?;
    let mut rows = report.lines().skip(1).peekable();
    ensure!(rows.peek().is_some() && rows.all(|row| row.contains("\tpass\tpass\t")), "{report}");
    Ok(())
}

fn runner_tells_outcomes_apart() -> Result<()> {
    let suites = compile("tests/conformance/runner")?;
    let mut runner = Command::new(CONFORMANCE);
    runner.arg(suites.path()).args(["--subject", "stock", "--timeout", "3", "--baseline"]);
    let finished =
        succeed(runner.arg(in_repository("tests/conformance/runner/expected.tsv")), LIMIT)?;
    ensure!(finished.stdout.contains("7 cases, 0 differences"), "{}", finished.stdout);
    Ok(())
}

fn compile(directory: &str) -> Result<tempfile::TempDir> {
    let (sources, output) = (in_repository(directory), tempfile::tempdir()?);
    for module in modules_in(&sources, "erl")? {
        erlc(&sources, &module, output.path())?;
    }
    Ok(output)
}
