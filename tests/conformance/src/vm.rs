//! Runs conformance_driver.erl on a VM, and starts it again whenever a case ends or hangs it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use beamc_tests::target::Target;
use beamc_tests::{succeed, tail};
use clap::ValueEnum;

use crate::usage::{Stopwatch, resident_bytes};
use crate::{DRIVER, Options};

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Outcome {
    Pass,
    Fail,
    Skip,
    Timeout,
    /// The VM ended, or outgrew its memory.
    Crash,
}

impl Outcome {
    pub fn parse(name: &str) -> Result<Outcome> {
        Outcome::from_str(name, false).map_err(|_| anyhow!("`{name}` is not an outcome"))
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Clone)]
pub struct Verdict {
    pub outcome: Outcome,
    /// One line.
    pub detail: String,
    pub elapsed: Duration,
}

impl Verdict {
    pub fn new(outcome: Outcome, detail: &str) -> Verdict {
        let detail = detail.split_whitespace().collect::<Vec<_>>().join(" ");
        Verdict { outcome, detail, elapsed: Duration::ZERO }
    }
}

pub struct Vm<'a> {
    pub executable: &'a Path,
    pub target: Target,
    pub driver_directory: &'a Path,
    pub options: &'a Options,
}

impl Vm<'_> {
    pub fn list(&self, suite: &str) -> Result<Vec<String>> {
        let scratch = tempfile::tempdir()?;
        succeed(&mut self.command(scratch.path(), "list", suite)?, self.limit())?;
        let lines = fs::read_to_string(scratch.path().join("results"))?;
        Ok(lines
            .lines()
            .filter_map(|line| line.strip_prefix("case\t"))
            .map(str::to_owned)
            .collect())
    }

    /// One verdict for each case.
    pub fn run(&self, suite: &str, cases: &[&str]) -> Result<Vec<Verdict>> {
        let mut verdicts = Vec::new();
        while verdicts.len() < cases.len() {
            verdicts.extend(self.run_until_trouble(suite, &cases[verdicts.len()..])?);
        }
        Ok(verdicts)
    }

    /// Verdicts for at least the first case, from one life of the VM.
    fn run_until_trouble(&self, suite: &str, cases: &[&str]) -> Result<Vec<Verdict>> {
        let scratch = tempfile::tempdir()?;
        let [private, log, results] =
            ["priv", "log", "results"].map(|name| scratch.path().join(name));
        fs::create_dir(&private)?;
        let log_file = File::create(&log)?;

        let mut command = self.command(scratch.path(), "run", suite)?;
        command.arg(if self.options.verbose { "show" } else { "drop" });
        command.arg(self.options.directory.join(format!("{suite}_data"))).arg(private).args(cases);
        if !self.options.verbose {
            command.stdout(log_file.try_clone()?).stderr(log_file);
        }
        let results = BufReader::new(File::open(results)?);
        let child = command.stdin(Stdio::null()).spawn().with_context(|| format!("{command:?}"))?;
        let mut running = Running { child, results, log: &log };

        let mut verdicts = Vec::new();
        for _ in cases {
            let stopwatch = Stopwatch::start(running.child.id());
            let verdict = self.await_verdict(&mut running, &stopwatch)?;
            let carries_on = matches!(verdict.outcome, Outcome::Pass | Outcome::Skip);
            verdicts.push(Verdict { elapsed: stopwatch.wall_time(), ..verdict });
            if !carries_on {
                break;
            }
        }
        Ok(verdicts)
    }

    fn await_verdict(&self, running: &mut Running, stopwatch: &Stopwatch) -> Result<Verdict> {
        let mut line = Vec::new();
        loop {
            // Asked first, so that a line written just before the end is not missed.
            let ended = running.child.try_wait()?;
            running.results.read_until(b'\n', &mut line)?;
            if line.ends_with(b"\n") {
                let line = String::from_utf8_lossy(&line);
                let (outcome, detail) = line.split_once('\t').context("the driver wrote no tab")?;
                return Ok(Verdict::new(Outcome::parse(outcome)?, detail));
            } else if let Some(status) = ended {
                let log = fs::read(running.log)?;
                let detail = format!("{status} {}", tail(&String::from_utf8_lossy(&log)));
                return Ok(Verdict::new(Outcome::Crash, &detail));
            } else if stopwatch.has_passed(self.limit()) {
                return Ok(Verdict::new(Outcome::Timeout, ""));
            } else if resident_bytes(running.child.id()) >> 20 > self.options.memory {
                return Ok(Verdict::new(Outcome::Crash, "over the memory limit"));
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    fn command(&self, scratch: &Path, task: &str, suite: &str) -> Result<Command> {
        let results = scratch.join("results");
        File::create(&results)?;
        let mut command = self.target.command(self.executable);
        command.current_dir(scratch).env("HOME", scratch).env("ERL_CRASH_DUMP_SECONDS", "0");
        command.args(&self.options.flags).args(["+B", "-noshell", "-pa"]);
        command.args([self.driver_directory, &self.options.directory]);
        command.args(["-s", DRIVER, "main", "-extra", task]).arg(results).arg(suite);
        Ok(command)
    }

    fn limit(&self) -> Duration {
        self.target.stretch(Duration::from_secs(self.options.timeout))
    }
}

/// A VM that is killed when it is no longer wanted.
struct Running<'a> {
    child: Child,
    results: BufReader<File>,
    log: &'a Path,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
