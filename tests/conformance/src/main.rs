//! Runs suites in the style of Common Test on the stock VM and on beamc, and prints the differences.

mod report;
mod usage;
mod vm;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use beamc_tests::target::Target;
use beamc_tests::{beamc_build_node, build, erlc, in_repository, modules_in};
use clap::{Parser, ValueEnum};

use report::{Case, Compared};
use vm::{Outcome, Verdict, Vm};

const DRIVER: &str = "conformance_driver";
const STOCK: &str = "erl";

#[derive(Parser)]
#[command(
    about = "Runs Common Test suites on the stock VM and on beamc, and prints the differences"
)]
struct Options {
    /// Compiled NAME_SUITE.beam files, their helper modules and their NAME_SUITE_data directories
    directory: PathBuf,
    /// Only these suites
    #[arg(long = "suite", value_name = "NAME", value_delimiter = ',')]
    suites: Vec<String>,
    /// Only these cases, with or without their groups
    #[arg(long = "case", value_name = "NAME", value_delimiter = ',')]
    cases: Vec<String>,
    /// Take the stock VM's results from a TSV file with the columns suite, case, stock and
    /// optionally class
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Only the baseline's cases of these classes
    #[arg(long = "class", value_name = "NAME", value_delimiter = ',', requires = "baseline")]
    classes: Vec<String>,
    /// Only the cases that differed in an earlier report
    #[arg(long, value_name = "REPORT", conflicts_with = "baseline")]
    retry: Option<PathBuf>,
    /// Write every result to a TSV file
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// What to compare with the stock VM
    #[arg(long, default_value = "native")]
    subject: Subject,
    /// Build for this machine. An ARM executable runs under qemu, with ten times the timeout
    #[arg(long, default_value = "x86_64-linux")]
    target: Target,
    /// Build in an OTP application that the suites call only indirectly
    #[arg(long = "app", value_name = "NAME", value_delimiter = ',')]
    applications: Vec<String>,
    /// Make the executable dynamic, for suites that load NIF libraries
    #[arg(long)]
    dynamic: bool,
    /// As for `beamc build`. The tracing suites need `all`
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    unseal: Vec<String>,
    /// Flags for both VMs, as for erl
    #[arg(long, value_delimiter = ' ', allow_hyphen_values = true)]
    flags: Vec<String>,
    /// The limit for one case, not counting time spent waiting for a core
    #[arg(long, value_name = "SECONDS", default_value_t = 20)]
    timeout: u64,
    /// The limit on a VM's resident memory
    #[arg(long, value_name = "MB", default_value_t = 6000)]
    memory: u64,
    /// How many suites run at once
    #[arg(long, short, default_value = "1")]
    jobs: std::num::NonZeroUsize,
    /// Show what the cases print
    #[arg(long, short)]
    verbose: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Subject {
    /// The suites, compiled by beamc
    Native,
    /// The suites, loaded at run time into a node built by beamc
    Interpreted,
    /// The stock VM itself, to check a baseline
    Stock,
}

struct Runner {
    options: Options,
    /// Holds the driver and the executables.
    scratch: tempfile::TempDir,
}

fn main() -> Result<ExitCode> {
    let mut options = Options::parse();
    beamc_tests::network::keep_to_loopback()
        .context("cannot make a network namespace with only loopback")?;
    options.directory = options.directory.canonicalize().context("cannot open the suites")?;
    let runner = Runner { options, scratch: tempfile::tempdir()? };
    erlc(&in_repository("tests/conformance"), DRIVER, runner.scratch.path())?;

    let cases = runner.select()?;
    ensure!(!cases.is_empty(), "no case is selected");
    let results = runner.compare_all(&cases)?;
    if let Some(path) = &runner.options.report {
        report::write(path, &results)?;
    }
    report::print_summary(&results);
    Ok(if results.iter().any(Compared::differs) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

impl Runner {
    /// The cases to run, those of one suite together.
    fn select(&self) -> Result<Vec<Case>> {
        let Options { directory, suites, classes, .. } = &self.options;
        let allows =
            |names: &[String], name: &str| names.is_empty() || names.iter().any(|n| n == name);
        let mut cases = Vec::new();
        if let Some(path) = self.options.baseline.as_ref().or(self.options.retry.as_ref()) {
            cases = report::read(path, self.options.retry.is_some())?;
        } else {
            for suite in modules_in(directory, "beam")? {
                if is_suite(&suite) && allows(suites, &suite) {
                    let names = self.vm(STOCK.as_ref()).list(&suite)?;
                    cases.extend(names.into_iter().map(|name| Case::new(&suite, name)));
                }
            }
        }
        cases.retain(|case| {
            let own_name = case.name.rsplit('/').next().unwrap_or_default();
            let wanted = &self.options.cases;
            allows(suites, &case.suite)
                && allows(classes, &case.class)
                && (allows(wanted, &case.name) || allows(wanted, own_name))
        });
        cases.sort_by(|a, b| a.suite.cmp(&b.suite));
        Ok(cases)
    }

    fn compare_all(&self, cases: &[Case]) -> Result<Vec<Compared>> {
        let suites: Vec<_> = cases.chunk_by(|a, b| a.suite == b.suite).collect();
        let names: Vec<_> = suites.iter().map(|cases| cases[0].suite.as_str()).collect();
        let shared = match self.build("all", &names) {
            Ok(executable) => Some(executable),
            // One suite that beamc cannot compile should not hide the others' results.
            Err(error) if names.len() > 1 && self.build("none", &[]).is_ok() => {
                eprintln!("{error:#}\nBuilding each suite by itself.");
                None
            }
            Err(error) => return Err(error),
        };

        let queue = Mutex::new(suites.into_iter());
        let next = || queue.lock().expect("no worker panics").next();
        let work = || {
            std::iter::from_fn(next).map(|cases| self.compare(cases, shared.as_deref())).collect()
        };
        let mut results = Vec::new();
        std::thread::scope(|scope| {
            let workers: Vec<_> = (0..self.options.jobs.get()).map(|_| scope.spawn(work)).collect();
            for worker in workers {
                let suites: Result<Vec<_>> = worker.join().expect("no worker panics");
                results.extend(suites?.into_iter().flatten());
            }
            anyhow::Ok(())
        })?;
        results.sort_by(|a: &Compared, b| a.case.suite.cmp(&b.case.suite));
        Ok(results)
    }

    fn compare(&self, cases: &[Case], executable: Option<&Path>) -> Result<Vec<Compared>> {
        let suite = &cases[0].suite;
        let names: Vec<_> = cases.iter().map(|case| case.name.as_str()).collect();
        let stock: Vec<_> = match cases.iter().map(|case| case.stock).collect() {
            Some(known) => known,
            None => self.vm(STOCK.as_ref()).run(suite, &names)?.iter().map(|v| v.outcome).collect(),
        };
        let ours = match executable
            .map_or_else(|| self.build(suite, &[suite]), |path| Ok(path.into()))
        {
            Ok(executable) => self.vm(&executable).run(suite, &names)?,
            Err(error) => vec![Verdict::new(Outcome::Crash, &format!("{error:#}")); names.len()],
        };
        let results = cases.iter().cloned().zip(stock).zip(ours);
        let results: Vec<_> =
            results.map(|((case, stock), ours)| Compared { case, stock, ours }).collect();
        report::print_suite(suite, &results);
        Ok(results)
    }

    /// The executable that runs these suites.
    fn build(&self, name: &str, suites: &[&str]) -> Result<PathBuf> {
        let Options { directory, subject, applications, .. } = &self.options;
        if *subject == Subject::Stock {
            return Ok(STOCK.into());
        }
        let executable = self.scratch.path().join(name);
        let mut beamc = beamc_build_node(&executable, applications)?;
        beamc.args(["--target", &self.options.target.name()]);
        beamc.args(self.options.dynamic.then_some("--dynamic"));
        beamc.args(self.options.unseal.iter().flat_map(|name| ["--unseal", name]));
        beamc.args(["--app", "compiler", "--app", "common_test"]);
        beamc.arg(self.scratch.path().join(format!("{DRIVER}.beam")));
        for module in modules_in(directory, "beam")? {
            if !is_suite(&module) || (*subject == Subject::Native && suites.contains(&&*module)) {
                beamc.arg(directory.join(module + ".beam"));
            }
        }
        eprintln!("Building {} suites with beamc.", suites.len());
        build(&mut beamc)?;
        Ok(executable)
    }

    fn vm<'a>(&'a self, executable: &'a Path) -> Vm<'a> {
        let target = if executable == STOCK { Target::Host } else { self.options.target };
        Vm { executable, target, driver_directory: self.scratch.path(), options: &self.options }
    }
}

fn is_suite(module: &str) -> bool {
    module.ends_with("_SUITE")
}
