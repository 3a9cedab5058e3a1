//! Each of tests/programs must print the same, and exit the same way, as on the stock VM.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use beamc_tests::target::Target;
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
    /// Built with `--trim`.
    Trimmed,
    /// Native, under qemu.
    Emulated(Target),
}

impl Mode {
    pub const ALL: [Mode; 5] = [
        Mode::Native,
        Mode::Stress("gc"),
        Mode::Stress("yield"),
        Mode::Stress("migrate"),
        Mode::Interpreted,
    ];

    /// `BEAMC_TARGET` takes the place of the emulated modes.
    fn is_available(self) -> bool {
        let Mode::Emulated(target) = self else { return true };
        crate::target() == Target::Host && target.is_tested()
    }

    pub fn name(self) -> &'static str {
        match self {
            Mode::Native => "native",
            Mode::Stress(name) => name,
            Mode::Interpreted => "interpreted",
            Mode::Trimmed => "trimmed",
            Mode::Emulated(Target::Armv7) => "armv7",
            Mode::Emulated(_) => "aarch64",
        }
    }
}

pub fn trials() -> Result<Vec<Trial>> {
    let mut trials = Vec::new();
    for name in modules_in(&sources(), "erl")? {
        match Program::read(sources(), &name) {
            Ok(program) if !program.directives.fit_release() => {}
            Ok(program) => {
                let program = Arc::new(program);
                for &mode in &program.directives.modes {
                    let is_ignored = program.directives.manual || !mode.is_available();
                    let program = Arc::clone(&program);
                    let trial =
                        trial(format!("{name}::{}", mode.name()), move || program.check(mode));
                    trials.push(trial.with_ignored_flag(is_ignored));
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

pub struct Program {
    directory: PathBuf,
    name: String,
    directives: Directives,
    stock: Shared<Finished>,
    native: Shared<PathBuf>,
}

impl Program {
    pub fn read(directory: PathBuf, name: &str) -> Result<Program> {
        let source = std::fs::read(directory.join(format!("{name}.erl")))?;
        let directives = Directives::parse(&String::from_utf8_lossy(&source))?;
        Ok(Program {
            directory,
            name: name.to_owned(),
            directives,
            stock: Shared::new(),
            native: Shared::new(),
        })
    }

    pub fn check(&self, mode: Mode) -> Result<()> {
        let stock = self.stock.get(|| self.run_on_stock())?;
        let target = if let Mode::Emulated(target) = mode { target } else { crate::target() };
        let mut command = match mode {
            Mode::Native | Mode::Stress(_) => {
                target.command(self.native.get(|| self.build(target, &[]))?)
            }
            Mode::Interpreted => {
                let node = node::for_target(target, &self.directives.applications)?;
                self.as_escript(target.command(&node))
            }
            Mode::Trimmed => target.command(&self.build(target, &["--trim"])?),
            Mode::Emulated(_) => target.command(&self.build(target, &[])?),
        };
        if let Mode::Stress(name) = mode {
            command.env("BEAMC_STRESS", name);
        }
        let ours = self.run(&mut command, target)?;
        expect_agreement(stock, &ours).with_context(|| format!("{command:?}"))
    }

    fn run_on_stock(&self) -> Result<Finished> {
        std::fs::create_dir_all(self.artifacts())?;
        erlc(&self.directory, &self.name, &self.artifacts())?;
        let stock = self.run(&mut self.as_escript(Command::new("erl")), Target::Host)?;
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

    fn build(&self, target: Target, options: &[&str]) -> Result<PathBuf> {
        let executable = self.artifacts().join(format!("{}{}", target.name(), options.concat()));
        let mut beamc = beamc_build(&executable, &self.directives.applications);
        beamc.current_dir(&self.directory).arg(format!("{}.erl", self.name)).args(options);
        build(beamc.args(["--main", &self.name, "--target", &target.name()]))?;
        Ok(executable)
    }

    /// The command that `escript` gives to `erl`, which `--main` imitates.
    fn as_escript(&self, mut command: Command) -> Command {
        command.args(["+B", "-noshell", "-pa"]).arg(self.artifacts());
        command.args(["-run", "escript", "start", "-extra"]);
        command.arg(self.artifacts().join(format!("{}.beam", self.name)));
        command
    }

    /// Each run has an empty directory to itself, which is also its home.
    fn run(&self, command: &mut Command, target: Target) -> Result<Finished> {
        let scratch = tempfile::tempdir()?;
        command.args(&self.directives.arguments).current_dir(&scratch);
        command.env("HOME", scratch.path()).env("LC_ALL", "C.UTF-8");
        run(command, target.stretch(self.directives.limit))
    }

    fn artifacts(&self) -> PathBuf {
        artifact("programs").join(&self.name)
    }
}
