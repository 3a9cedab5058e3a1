//! Each of tests/programs must print the same, and exit the same way, as on the stock VM.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use beamc_tests::{Finished, beamc_build, build, erlc, in_repository, modules_in, run, tail};
use libtest_mimic::Trial;

use crate::directives::Directives;
use crate::{Shared, artifact, expect_agreement, node, trial};

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Native,
    /// With this value of `BEAMC_STRESS`.
    Stress(&'static str),
    Interpreted,
    Aarch64,
}

impl Mode {
    pub const ALL: [Mode; 6] = [
        Mode::Native,
        Mode::Stress("gc"),
        Mode::Stress("yield"),
        Mode::Stress("migrate"),
        Mode::Interpreted,
        Mode::Aarch64,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Mode::Native => "native",
            Mode::Stress(name) => name,
            Mode::Interpreted => "interpreted",
            Mode::Aarch64 => "aarch64",
        }
    }
}

pub fn trials() -> Result<Vec<Trial>> {
    let mut trials = Vec::new();
    for name in modules_in(&sources(), "erl")? {
        match Program::read(&name) {
            Ok(program) => {
                let program = Arc::new(program);
                for &mode in &program.directives.modes {
                    let (manual, program) = (program.directives.manual, Arc::clone(&program));
                    let trial =
                        trial(format!("{name}::{}", mode.name()), move || program.check(mode));
                    trials.push(trial.with_ignored_flag(manual));
                }
            }
            Err(error) => trials.push(trial(format!("{name}::native"), || Err(error))),
        }
    }
    Ok(trials)
}

fn sources() -> PathBuf {
    in_repository("tests/programs")
}

struct Program {
    name: String,
    directives: Directives,
    stock: Shared<Finished>,
    native: Shared<PathBuf>,
}

impl Program {
    fn read(name: &str) -> Result<Program> {
        let source = std::fs::read(sources().join(format!("{name}.erl")))?;
        let directives = Directives::parse(&String::from_utf8_lossy(&source))?;
        Ok(Program {
            name: name.to_owned(),
            directives,
            stock: Shared::new(),
            native: Shared::new(),
        })
    }

    fn check(&self, mode: Mode) -> Result<()> {
        let stock = self.stock.get(|| self.run_on_stock())?;
        let native = || self.native.get(|| self.build("x86_64-linux")).map(Command::new);
        let mut command = match mode {
            Mode::Native | Mode::Stress(_) => native()?,
            Mode::Interpreted => self.as_escript(&node::with(&self.directives.applications)?),
            Mode::Aarch64 => {
                let mut emulator = Command::new("qemu-execve-aarch64");
                emulator.arg(self.build("aarch64-linux")?);
                emulator
            }
        };
        if let Mode::Stress(name) = mode {
            command.env("BEAMC_STRESS", name);
        }
        let ours = self.run(&mut command)?;
        expect_agreement(stock, &ours).with_context(|| format!("{command:?}"))
    }

    fn run_on_stock(&self) -> Result<Finished> {
        std::fs::create_dir_all(self.artifacts())?;
        erlc(&sources(), &self.name, &self.artifacts())?;
        let stock = self.run(&mut self.as_escript("erl".as_ref()))?;
        // Otherwise a program that crashes at once would pass by crashing on both.
        ensure!(
            stock.status.code() == Some(self.directives.status) && !stock.stdout.is_empty(),
            "on the stock VM, the program fails or prints nothing ({})\n{}{}",
            stock.status,
            tail(&stock.stdout),
            tail(&stock.stderr)
        );
        Ok(stock)
    }

    fn build(&self, target: &str) -> Result<PathBuf> {
        let executable = self.artifacts().join(target);
        let mut beamc = beamc_build(&executable, &self.directives.applications);
        beamc.current_dir(sources()).arg(format!("{}.erl", self.name));
        build(beamc.args(["--main", &self.name, "--target", target]))?;
        Ok(executable)
    }

    /// The command that `escript` gives to `erl`, which `--main` imitates.
    fn as_escript(&self, erl: &Path) -> Command {
        let mut command = Command::new(erl);
        command.args(["+B", "-noshell", "-pa"]).arg(self.artifacts());
        command.args(["-run", "escript", "start", "-extra"]);
        command.arg(self.artifacts().join(format!("{}.beam", self.name)));
        command
    }

    /// Each run has an empty directory to itself, which is also its home.
    fn run(&self, command: &mut Command) -> Result<Finished> {
        let scratch = tempfile::tempdir()?;
        command.args(&self.directives.arguments).current_dir(&scratch);
        command.env("HOME", scratch.path()).env("LC_ALL", "C.UTF-8");
        run(command, self.directives.limit)
    }

    fn artifacts(&self) -> PathBuf {
        artifact("programs").join(&self.name)
    }
}
