//! The `beamc` command.

mod build;
mod inspect;
mod installation;
mod progress;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use beamc_abi::Target;
use beamc_linker::Linking;
use beamc_stdlib_cache::{Cache, Info};
use clap::{CommandFactory, Parser, Subcommand};

/// It replaces `malloc` too, in which LLVM would otherwise spend a fifth of a build.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Compiles an Erlang, Elixir or Gleam program into one native executable.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Build an executable
    Build(Box<build::Options>),
    /// Show what is in an executable that beamc built
    Inspect {
        file: PathBuf,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Manage the cache of compiled modules (BEAMC_CACHE_DIR moves it, BEAMC_CACHE_LIMIT bounds it)
    #[command(subcommand)]
    Cache(CacheCommand),
    /// List the installed runtimes
    Targets,
    /// Print the notices that must go with copies of an executable
    Licenses {
        /// The machine that the executable is for
        #[arg(long, default_value = Target::HOST.name(), value_parser = beamc_linker::parse_target)]
        target: Target,
        /// For an executable that uses the machine's glibc
        #[arg(long)]
        dynamic: bool,
    },
    /// Print a shell's completions for beamc
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a directory
    Manual { directory: PathBuf },
}

#[derive(Subcommand)]
enum CacheCommand {
    /// Show where the cache is and how large
    Info,
    /// Remove the least recently used entries until it is within its limit
    Trim,
    /// Remove everything in it
    Clean,
}

fn main() -> ExitCode {
    beamc_linker::become_lld_if_asked();
    match run(Arguments::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            progress::say(format_args!("error: {}", explain(&error)));
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Result<()> {
    let report = match command {
        Command::Build(options) => return build::run(*options),
        Command::Inspect { file, json } => inspect::report(&file, json)?,
        Command::Cache(CacheCommand::Info) => {
            let cache = Cache::open_default()?;
            let (directory, info) = (cache.directory().display(), cache.info()?);
            let (entries, used, limit) = (info.entries, size(info.bytes), size(cache.limit()));
            format!("directory: {directory}\nentries: {entries}\nsize: {used}\nlimit: {limit}")
        }
        Command::Cache(CacheCommand::Trim) => removed(Cache::open_default()?.trim()?),
        Command::Cache(CacheCommand::Clean) => removed(Cache::open_default()?.clean()?),
        Command::Targets => installation::targets()?,
        Command::Licenses { target, dynamic } => {
            let linking = if dynamic { Linking::Dynamic } else { Linking::Static };
            installation::licenses(target, linking)?
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "beamc", &mut script);
            String::from_utf8(script)?
        }
        Command::Manual { directory } => {
            return clap_mangen::generate_to(Arguments::command(), &directory)
                .with_context(|| format!("cannot write to {}", directory.display()));
        }
    };
    print(&report)
}

fn removed(info: Info) -> String {
    format!("Removed {} entries, {}", info.entries, size(info.bytes))
}

/// An error with its causes. Some errors already quote theirs.
fn explain(error: &anyhow::Error) -> String {
    let message = error.chain().map(|cause| cause.to_string()).reduce(|message, cause| {
        if message.contains(&cause) { message } else { format!("{message}: {cause}") }
    });
    message.unwrap_or_default()
}

/// A reader that has seen enough is not an error.
fn print(text: &str) -> Result<()> {
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn size(bytes: u64) -> String {
    match bytes {
        ..999_950 => format!("{:.1} kB", bytes as f64 / 1e3),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}
