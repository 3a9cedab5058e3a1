//! The OTP installation at hand, and the few steps of a build that run on it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use beamc_stdlib_cache::{Cache, Entry};

use crate::tree::{self, file_name};

const SUPPORTED_RELEASE: &str = "28";

const HELPERS: &[(&str, &str)] = &[
    ("beamc_boot", include_str!("../../erlang/beamc_boot.erl")),
    ("beamc_main", include_str!("../../erlang/beamc_main.erl")),
    ("beamc_remote", include_str!("../../erlang/beamc_remote.erl")),
    ("beamc_tool", include_str!("../../erlang/beamc_tool.erl")),
];

pub struct Otp {
    pub root: PathBuf,
    /// Such as `28.5`.
    pub version: String,
    /// The modules of `cli/erlang`, compiled.
    helpers: Entry,
}

impl Otp {
    pub fn find(given: Option<&Path>, cache: &Cache) -> Result<Otp> {
        let (root, version) = match given {
            Some(directory) => installation(directory).with_context(|| {
                format!(
                    "{} is not an OTP installation; --otp takes what code:root_dir() returns",
                    directory.display()
                )
            })?,
            None => on_path()?,
        };
        if version.split('.').next() != Some(SUPPORTED_RELEASE) {
            bail!(
                "{} is OTP {version}, and beamc supports OTP {SUPPORTED_RELEASE}. Put its erl on \
                 PATH, or name it with --otp",
                root.display()
            );
        }
        let key = blake3::hash(format!("{version}{HELPERS:?}").as_bytes());
        let helpers = cache.get_or_build(key.as_bytes(), || compile_helpers(&root))?;
        Ok(Otp { root, version, helpers })
    }

    pub fn release(&self) -> &'static str {
        SUPPORTED_RELEASE
    }

    pub fn helper(&self, module: &str) -> Result<Vec<u8>> {
        Ok(self.helpers.read(&format!("{module}.beam"))?)
    }

    pub fn erlc(&self) -> Command {
        command(&self.root, "erlc")
    }

    /// Runs a command of `beamc_tool`.
    pub fn tool(&self, arguments: &[&OsStr]) -> Result<String> {
        let mut erl = command(&self.root, "erl");
        erl.args(["-noshell", "-boot", "no_dot_erlang", "-pa"]);
        erl.args(self.helpers.path("beamc_tool.beam").parent());
        run(erl.args(["-s", "beamc_tool", "start", "-extra"]).args(arguments))
    }
}

/// The root and version of the installation at `directory`, or under that prefix.
fn installation(directory: &Path) -> Option<(PathBuf, String)> {
    [directory.to_owned(), directory.join("lib/erlang")].into_iter().find_map(|root| {
        let releases = tree::list(&root.join("releases")).ok()?;
        let version = releases
            .iter()
            .rev()
            .find_map(|r| std::fs::read_to_string(r.join("OTP_VERSION")).ok())?;
        Some((root.canonicalize().ok()?, version.trim().to_owned()))
    })
}

fn on_path() -> Result<(PathBuf, String)> {
    let erl = find_program("erl").with_context(|| {
        format!(
            "there is no erl on PATH. Install Erlang/OTP {SUPPORTED_RELEASE}, or name it with --otp"
        )
    })?;
    if let Some(found) = erl.ancestors().nth(2).and_then(installation) {
        return Ok(found);
    }
    // A version manager's shim is outside the installation, and has to be asked.
    let root = run(Command::new(&erl).args([
        "-noshell",
        "-eval",
        "io:put_chars(code:root_dir()), halt().",
    ]))
    .with_context(|| format!("cannot run {}; name an installation with --otp", erl.display()))?;
    installation(root.as_ref()).with_context(|| {
        format!("{root} has no releases/*/OTP_VERSION; name a full installation with --otp")
    })
}

/// With symbolic links resolved.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    std::env::split_paths(&path)
        .map(|directory| directory.join(name))
        .find(|file| file.is_file())?
        .canonicalize()
        .ok()
}

fn compile_helpers(root: &Path) -> Result<Vec<(String, Vec<u8>)>> {
    let directory = tempfile::tempdir()?;
    let mut erlc = command(root, "erlc");
    erlc.current_dir(&directory).env_remove("ERL_COMPILER_OPTIONS").arg("+deterministic");
    for (module, source) in HELPERS {
        std::fs::write(directory.path().join(format!("{module}.erl")), source)?;
        erlc.arg(format!("{module}.erl"));
    }
    run(&mut erlc).with_context(|| format!("the compiler of {} does not work", root.display()))?;
    let beams =
        tree::list(directory.path())?.into_iter().filter(|file| tree::has_extension(file, "beam"));
    beams.map(|file| Ok((file_name(&file), tree::read(&file)?))).collect()
}

/// Flags in the environment are meant for the user's own nodes.
fn command(root: &Path, program: &str) -> Command {
    let mut command = Command::new(root.join("bin").join(program));
    command.env_remove("ERL_FLAGS").env_remove("ERL_AFLAGS").env_remove("ERL_ZFLAGS");
    command.env("ERL_CRASH_DUMP_SECONDS", "0").env("ERLC_EMULATOR", root.join("bin/erl"));
    command.env("LC_ALL", "C.UTF-8");
    command
}

/// Returns what the command printed, which is also the error if it fails.
pub fn run(command: &mut Command) -> Result<String> {
    let output = command.stdin(Stdio::null()).output();
    let output =
        output.with_context(|| format!("cannot run {}", command.get_program().display()))?;
    let text =
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim_end().to_owned();
    match output.status.success() {
        true => Ok(text),
        false if text.is_empty() => {
            bail!("{} ended with {}", command.get_program().display(), output.status)
        }
        false => bail!("{text}"),
    }
}
