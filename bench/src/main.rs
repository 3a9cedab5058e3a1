//! Measures the benchmark programs on the stock VM and as executables, side by side.
//!
//! Runs alternate between the two, so that a change in the machine's load falls on both. Each figure
//! is the median of the rounds, less the median time that the same VM takes for hello world.

mod program;
mod table;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use beamc_tests::{beamc_build, beamc_build_node, build, succeed};
use clap::Parser;
use program::{Kind, Program};

const HELLO_ROUNDS: u32 = 15;
const LIMIT: Duration = Duration::from_secs(300);

#[derive(Parser)]
#[command(about = "Measures beamc's executables against the stock VM")]
struct Options {
    /// Only the programs whose names contain one of these
    names: Vec<String>,
    /// How much work each program does; at 10, under a second's worth on the stock VM
    #[arg(long, default_value_t = 10)]
    scale: u32,
    /// How often each program runs on each VM
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// How many schedulers each VM has; the default is one for each core
    #[arg(long)]
    schedulers: Option<u32>,
    /// Measure processor time, which a busy machine disturbs less than elapsed time
    #[arg(long)]
    cpu_time: bool,
    /// Load the programs at run time, to measure beamc's interpreter
    #[arg(long)]
    interpreted: bool,
    /// Build with `--trim`
    #[arg(long, conflicts_with = "interpreted")]
    trim: bool,
    /// Leave the executables in this directory, for a profiler
    #[arg(long, value_name = "DIRECTORY")]
    keep: Option<PathBuf>,
}

#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    megabytes: f64,
}

#[derive(Clone, Copy)]
struct Pair {
    stock: Cost,
    beamc: Cost,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let mut programs = program::all()?;
    programs.retain(|program| match &options.names[..] {
        [] => program.kind.runs_by_default(),
        names => names.iter().any(|part| program.name.contains(part)),
    });
    ensure!(!programs.is_empty(), "no benchmark has such a name");

    let scratch = tempfile::tempdir()?;
    let directory = std::path::absolute(options.keep.as_deref().unwrap_or(scratch.path()))?;
    std::fs::create_dir_all(&directory)?;
    let bench = Bench { options, directory };
    eprintln!("Building. The first time, this compiles OTP's libraries.");
    if bench.options.interpreted {
        build(&mut beamc_build_node(&bench.directory.join("node"), &["compiler".into()])?)?;
    }

    for program in programs.extract_if(.., |program| program.kind == Kind::System) {
        bench.print_own_figures(&program)?;
    }
    let start_up =
        bench.measure(&Program { name: "hello".into(), kind: Kind::Erlang }, HELLO_ROUNDS)?;
    table::print_header();
    let mut results = Vec::new();
    for program @ Program { name, .. } in &programs {
        match bench.measure(program, bench.options.rounds).and_then(|total| total.less(start_up)) {
            Ok(pair) => {
                table::print_row(name, pair);
                results.push((name.as_str(), pair));
            }
            Err(error) => println!("{name} FAILED: {error:#}"),
        }
    }
    table::print_means(&results);
    table::print_start_up(start_up);
    let failures = programs.len() - results.len();
    ensure!(failures == 0, "{failures} programs failed, and are left out of the means");
    Ok(())
}

struct Bench {
    options: Options,
    directory: PathBuf,
}

impl Bench {
    fn measure(&self, program: &Program, rounds: u32) -> Result<Pair> {
        let mut commands = self.prepare(program)?;
        let mut expected = self.recorded_checksum(&program.name)?;
        let mut samples = [Vec::new(), Vec::new()];
        for _ in 0..rounds {
            for (command, samples) in commands.iter_mut().zip(&mut samples) {
                let finished = succeed(command, LIMIT)?;
                let printed = finished.stdout.trim_end();
                // At a scale with no recorded checksum, the stock VM gives it.
                let expected = expected.get_or_insert_with(|| printed.to_owned());
                ensure!(printed == expected, "{command:?} printed {printed}, not {expected}");
                let megabytes = finished.peak_bytes as f64 / 1e6;
                let time = if self.options.cpu_time { finished.cpu_time } else { finished.elapsed };
                samples.push(Cost { seconds: time.as_secs_f64(), megabytes });
            }
        }
        let [stock, beamc] = samples.map(|costs| Cost {
            seconds: median(costs.iter().map(|cost| cost.seconds).collect()),
            megabytes: median(costs.iter().map(|cost| cost.megabytes).collect()),
        });
        Ok(Pair { stock, beamc })
    }

    fn print_own_figures(&self, program: &Program) -> Result<()> {
        let mut commands = self.prepare(program)?;
        for _ in 0..self.options.rounds {
            for (command, vm) in commands.iter_mut().zip(["stock", "beamc"]) {
                print!("{:<18}{vm}: {}", program.name, succeed(command, LIMIT)?.stdout);
            }
        }
        Ok(())
    }

    /// Builds a program, and gives the commands that run it on the stock VM and on beamc.
    fn prepare(&self, program: &Program) -> Result<[Command; 2]> {
        let (name, scale) = (program.name.as_str(), self.options.scale.to_string());
        let code_path = program.compile(&self.directory)?;
        let start = |executable: &Path, arguments: &[&str]| {
            let mut command = Command::new(executable);
            command.args(arguments).current_dir(&self.directory);
            if let Some(count) = self.options.schedulers {
                command.env("ERL_FLAGS", format!("+S {count}"));
            }
            command
        };
        let through = |erl: &Path| {
            let mut command =
                start(erl, &["-noshell", "-run", name, "main", &scale, "-s", "erlang", "halt"]);
            command.arg("-pz").args(&code_path);
            command
        };
        if self.options.interpreted {
            return Ok([through("erl".as_ref()), through(&self.directory.join("node"))]);
        }
        let executable = self.directory.join(name);
        build(
            beamc_build(&executable, &program.applications())
                .args(&code_path)
                .args(self.options.trim.then_some("--trim"))
                .args(["--main", name]),
        )?;
        Ok([through("erl".as_ref()), start(&executable, &[&scale])])
    }

    fn recorded_checksum(&self, name: &str) -> Result<Option<String>> {
        let table = std::fs::read_to_string(Kind::Erlang.sources().join("expected.tsv"))?;
        let prefix = format!("{name}\t{}\t", self.options.scale);
        Ok(table.lines().find_map(|line| line.strip_prefix(&prefix)).map(str::to_owned))
    }
}

impl Pair {
    fn less(mut self, start_up: Pair) -> Result<Pair> {
        self.stock.seconds -= start_up.stock.seconds;
        self.beamc.seconds -= start_up.beamc.seconds;
        let shorter = self.stock.seconds.min(self.beamc.seconds);
        ensure!(
            shorter > 0.0,
            "the checksum is right, but it ran too briefly to time; raise --scale"
        );
        Ok(self)
    }

    fn speed_up(self) -> f64 {
        self.stock.seconds / self.beamc.seconds
    }

    fn memory_ratio(self) -> f64 {
        self.beamc.megabytes / self.stock.megabytes
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}
