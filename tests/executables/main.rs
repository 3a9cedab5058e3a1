//! Tests of what beamc builds. `./x test NAME` runs those whose names contain NAME.

mod build_faults;
mod c_library;
mod chroot;
mod command_line;
mod directives;
mod generated;
mod guides;
mod installation;
mod limits;
mod nifs;
mod node;
mod operations;
mod packaging;
mod peers;
mod programs;
mod projects;
mod releases;
mod saved_inputs;
mod sealing;
mod system;
mod terminal;
mod tls_peers;
mod trimming;
mod versions;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use beamc_tests::target::Target;
use beamc_tests::{Finished, run, succeed, tail};
use clap::ValueEnum;
use libtest_mimic::{Arguments, Trial};
use similar::TextDiff;

/// How long an executable may run, unless a test says otherwise.
const LIMIT: Duration = Duration::from_secs(60);

fn main() -> Result<std::process::ExitCode> {
    // Nodes listen and look for epmd, and must meet only each other.
    beamc_tests::network::keep_to_loopback()?;
    std::fs::create_dir_all(artifact(""))?;
    let on_any_target =
        [programs::trials()?, generated::trials()?, releases::samples(), nifs::agreements()];
    let on_this_machine = [
        nifs::trials(),
        node::trials(),
        operations::trials(),
        limits::trials(),
        peers::trials(),
        c_library::trials(),
        installation::trials(),
        projects::trials(),
        command_line::trials(),
        saved_inputs::trials(),
        build_faults::trials(),
        releases::trials(),
        packaging::trials(),
        guides::trials(),
        sealing::trials(),
        system::trials(),
        terminal::trials(),
        tls_peers::trials(),
        trimming::trials(),
        versions::trials(),
    ];
    let on_this_machine = on_this_machine.into_iter().filter(|_| target() == Target::Host);
    let trials = on_any_target.into_iter().chain(on_this_machine).flatten().collect();
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

fn trial(name: impl Into<String>, test: impl FnOnce() -> Result<()> + Send + 'static) -> Trial {
    Trial::test(name, || test().map_err(|error| format!("{error:#}").into()))
}

/// Where to build something. It stays there, so that a failed command can be run again by hand.
fn artifact(name: &str) -> PathBuf {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR"));
    match otp_release() {
        DEFAULT_OTP => directory.join(name),
        other => directory.join(format!("otp{other}")).join(name),
    }
}

const DEFAULT_OTP: u32 = 28;

/// The release of the stock VM, which `./x` has put first on `PATH`.
fn otp_release() -> u32 {
    std::env::var("BEAMC_OTP").ok().and_then(|text| text.parse().ok()).unwrap_or(DEFAULT_OTP)
}

/// The machine that the programs and the release samples are built for.
fn target() -> Target {
    let parse = |name: String| Target::from_str(&name, false).expect("BEAMC_TARGET names a target");
    std::env::var("BEAMC_TARGET").map_or(Target::Host, parse)
}

/// Work that several tests need, done by the first to ask.
struct Shared<T>(OnceLock<Result<T, String>>);

impl<T> Shared<T> {
    const fn new() -> Self {
        Shared(OnceLock::new())
    }

    fn get(&self, make: impl FnOnce() -> Result<T>) -> Result<&T> {
        let result = self.0.get_or_init(|| make().map_err(|error| format!("{error:#}")));
        result.as_ref().map_err(|error| anyhow!("{error}"))
    }
}

fn expect_agreement(stock: &Finished, ours: &Finished) -> Result<()> {
    ensure!(
        stock.stdout == ours.stdout && stock.status == ours.status,
        "stock: {}; beamc: {}\n{}{}",
        stock.status,
        ours.status,
        difference(&stock.stdout, &ours.stdout),
        tail(&ours.stderr)
    );
    Ok(())
}

fn expect_output(command: &mut Command, expected: &str) -> Result<()> {
    let Finished { stdout, stderr, .. } = succeed(command, LIMIT)?;
    ensure!(stdout == expected, "{command:?}\n{}{}", difference(expected, &stdout), tail(&stderr));
    Ok(())
}

/// The command must exit with an error, and not by a panic or a signal.
fn expect_failure(command: &mut Command, message: &str) -> Result<()> {
    let Finished { status, stderr, .. } = run(command, LIMIT)?;
    let explained = matches!(status.code(), Some(1 | 2 | 127)) && stderr.contains(message);
    ensure!(explained, "{command:?}\n{status}, without {message:?}:\n{}", tail(&stderr));
    Ok(())
}

fn difference(stock: &str, ours: &str) -> String {
    let diff = TextDiff::from_lines(stock, ours);
    let text = diff.unified_diff().context_radius(1).header("stock", "beamc").to_string();
    text.lines().take(60).flat_map(|line| line.chars().take(400).chain(['\n'])).collect()
}
