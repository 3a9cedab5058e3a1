//! The `beamc` command.

mod build;
mod inspect;
mod progress;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use beamc_stdlib_cache::Cache;
use clap::{Parser, Subcommand};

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
    Build(build::Options),
    /// Show what is in an executable that beamc built
    Inspect {
        file: PathBuf,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Manage the cache of compiled modules (BEAMC_CACHE_DIR moves it)
    #[command(subcommand)]
    Cache(CacheCommand),
}

#[derive(Subcommand)]
enum CacheCommand {
    /// Show where the cache is and how large
    Info,
    /// Remove everything in it
    Clean,
}

fn main() -> ExitCode {
    beamc_linker::become_lld_if_asked();
    match run(Arguments::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // Some errors already quote their cause.
            let message = error.chain().map(|cause| cause.to_string()).reduce(|message, cause| {
                if message.contains(&cause) { message } else { format!("{message}: {cause}") }
            });
            progress::say(format_args!("error: {}", message.unwrap_or_default()));
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Result<()> {
    let report = match command {
        Command::Build(options) => return build::run(options),
        Command::Inspect { file, json } => inspect::report(&file, json)?,
        Command::Cache(CacheCommand::Info) => {
            let cache = Cache::open_default()?;
            let (directory, info) = (cache.directory().display(), cache.info()?);
            format!("directory: {directory}\nentries: {}\nsize: {}", info.entries, size(info.bytes))
        }
        Command::Cache(CacheCommand::Clean) => {
            let removed = Cache::open_default()?.clean()?;
            format!("Removed {} entries, {}", removed.entries, size(removed.bytes))
        }
    };
    print(&report)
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
