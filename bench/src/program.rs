//! The benchmark programs, and how each language's compiler is run on them.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use beamc_tests::{build, erlc, in_repository, modules_in};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Erlang,
    Elixir,
    Gleam,
    /// Takes up to a minute, so it runs only when named.
    Tool,
    /// Measures itself and prints its figures. It too runs only when named.
    System,
}

pub struct Program {
    pub name: String,
    pub kind: Kind,
}

impl Kind {
    pub fn sources(self) -> PathBuf {
        in_repository(match self {
            Kind::Erlang => "bench/programs",
            Kind::Elixir => "bench/elixir/lib",
            Kind::Gleam => "bench/gleam/src",
            Kind::Tool => "bench/tools",
            Kind::System => "bench/system",
        })
    }

    pub fn runs_by_default(self) -> bool {
        !matches!(self, Kind::Tool | Kind::System)
    }
}

/// Sorted by name. A module with no `_` in its name is not a benchmark.
pub fn all() -> Result<Vec<Program>> {
    use Kind::*;
    let mut programs = Vec::new();
    for (kind, extension) in
        [(Erlang, "erl"), (Elixir, "ex"), (Gleam, "gleam"), (Tool, "erl"), (System, "erl")]
    {
        let names = modules_in(&kind.sources(), extension)?.into_iter();
        programs.extend(names.filter(|name| name.contains('_')).map(|name| Program { name, kind }));
    }
    programs.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(programs)
}

impl Program {
    /// Those that it needs and that no .app file or import names.
    pub fn applications(&self) -> Vec<String> {
        Vec::from_iter((self.name == "tool_dialyzer").then(|| "syntax_tools".into()))
    }

    /// Compiles it under `scratch`, and gives its code path.
    pub fn compile(&self, scratch: &Path) -> Result<Vec<PathBuf>> {
        let (sources, output) = (self.kind.sources(), scratch.join(format!("{}.build", self.name)));
        std::fs::create_dir_all(&output)?;
        Ok(match self.kind {
            Kind::Elixir => {
                let mut mix = Command::new("mix");
                mix.arg("compile").current_dir(sources.join("..")).env("MIX_BUILD_PATH", &output);
                build(mix.env("MIX_ENV", "prod"))?;
                let application = output.join("lib/bench");
                vec![
                    application.join("consolidated"),
                    application.join("ebin"),
                    elixir_library("elixir")?,
                ]
            }
            Kind::Gleam => {
                // Gleam builds inside the project.
                build(Command::new("cp").arg("-rT").arg(sources.join("..")).arg(&output))?;
                build(Command::new("gleam").arg("build").current_dir(&output))?;
                vec![output.join("build/dev/erlang").join(&self.name).join("ebin")]
            }
            Kind::Erlang | Kind::Tool | Kind::System => {
                erlc(&sources, &self.name, &output)?;
                let needed = if self.name == "tool_elixirc" {
                    &["elixir", "eex", "logger"][..]
                } else {
                    &[]
                };
                let libraries = needed.iter().map(|name| elixir_library(name));
                [Ok(output)].into_iter().chain(libraries).collect::<Result<_>>()?
            }
        })
    }
}

fn elixir_library(name: &str) -> Result<PathBuf> {
    let otp = std::env::var_os("OTP").context("OTP is not set: run this through ./x")?;
    Ok(Path::new(&otp).with_file_name("elixir/lib").join(name).join("ebin"))
}
