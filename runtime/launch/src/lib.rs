//! What happens between `main` and `erl_init`: the work of `erl`, `escript` and the start scripts
//! of releases. [`plan`] decides it without side effects, and [`launch`] carries it out.

/// A list of arguments from any mix of string types.
macro_rules! words {
    ($($word:expr),* $(,)?) => { vec![$(std::ffi::OsString::from($word)),*] };
}

mod context;
mod cookie;
mod emulator;
pub mod env_sh;
mod erl;
mod heart;
pub mod manifest;
mod mix;
mod plus_flags;
mod process;
mod relx;
#[cfg(test)]
mod tests;
mod words;

use std::ffi::OsString;
use std::path::PathBuf;

use context::Context;
pub use emulator::*;
use manifest::Program;
pub use process::launch;

/// The path of the running executable, for the scripts and programs that it starts.
pub const EXECUTABLE_VARIABLE: &str = "BEAMC_EXECUTABLE";
/// Set by an executable that runs itself again: `erl`, `heart`, or `sourced` once a shell has run
/// `env.sh`. It is not passed on.
pub const ROLE_VARIABLE: &str = "BEAMC_ROLE";
/// The writable directory in memory.
const SCRATCH: &str = "/$beamc/tmp";

/// What the runtime starts with.
#[derive(Debug, Default)]
pub struct Boot {
    pub emulator: Emulator,
    /// The second argument of `erl_init:start/2`.
    pub init_arguments: Vec<Vec<u8>>,
    /// Files to create in the writable directory in memory, by absolute path.
    pub scratch_files: Vec<(String, Vec<u8>)>,
    /// Embedded directories, and the real ones that take their place.
    pub redirects: Vec<(String, PathBuf)>,
    /// Whether to serve the port mapper.
    pub epmd: bool,
}

/// A boot, and the changes to the environment that come before it.
#[derive(Debug)]
struct Start {
    boot: Boot,
    variables: Vec<(OsString, Option<OsString>)>,
}

#[derive(Debug)]
enum Plan {
    Run(Start),
    /// Runs `node` in the background. The caller's process runs `then`, or exits.
    Detach {
        node: Start,
        log: Option<PathBuf>,
        then: Option<Box<Start>>,
    },
    /// Becomes `/bin/sh` with these arguments, which runs `env.sh` and then the executable again.
    Shell {
        arguments: Vec<OsString>,
        variables: Vec<(OsString, Option<OsString>)>,
    },
    Heart,
    /// Prints to standard output and exits with 0.
    Print(String),
}

/// An error is a message for the user.
type Result<T> = std::result::Result<T, String>;

fn plan(mut cx: Context, arguments: &[OsString]) -> Result<Plan> {
    let role = cx.variable(ROLE_VARIABLE).unwrap_or_default();
    cx.unset(ROLE_VARIABLE);
    cx.set(EXECUTABLE_VARIABLE, cx.executable.clone());
    // A shell that is given an embedded path, as by os:cmd/1, would otherwise turn /$beamc/lib
    // into //lib and act on the real directory.
    cx.set("beamc", "$beamc");
    if role == "heart" {
        return Ok(Plan::Heart);
    }
    if role == "erl" {
        return erl::plan(cx, arguments.to_vec());
    }
    match &cx.manifest.program {
        Program::Erl => erl::plan(cx, arguments.to_vec()),
        Program::Main { module, function, flags } => {
            cx.set("ESCRIPT_NAME", cx.invoked_as.clone());
            let mut line = words!["+B", "-noshell", "-boot", "/$beamc/bin/no_dot_erlang"];
            line.extend(flags.iter().map(OsString::from));
            // The prefix keeps a name such as '-x' from being read as a flag.
            let (module, function) = (format!(":{module}"), format!(":{function}"));
            line.extend(words!["-run", "beamc_main", "start", module, function]);
            line.extend(words!["-extra", &cx.invoked_as]);
            line.extend_from_slice(arguments);
            erl::plan(cx, line)
        }
        Program::Gleam { package } => {
            let main = format!("{package}@@main");
            let mut line = words!["-eval", format!("{main}:run({package})"), "-noshell", "-extra"];
            line.extend_from_slice(arguments);
            erl::plan(cx, line)
        }
        Program::Mix(release) => mix::plan(cx, release, arguments, role == "sourced"),
        Program::Relx(release) => relx::plan(cx, release, arguments, "embedded"),
        Program::Systools(release) => relx::plan(cx, release, arguments, "interactive"),
    }
}
