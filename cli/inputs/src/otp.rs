//! The OTP installation at hand, and the few steps of a build that run on it.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use beamc_abi::Release;

use crate::{helpers, tree};

pub struct Otp {
    pub root: PathBuf,
    /// Such as `28.5`.
    pub version: String,
    pub release: Release,
}

/// An error that another installation might not have.
#[derive(Debug)]
pub struct OtherOtp(pub String);

impl fmt::Display for OtherOtp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for OtherOtp {}

impl Otp {
    /// Runs `build` on the installation that is given, or else on that of each `erl` on `PATH` until
    /// one fits the input. If none does, the error is about the first.
    pub fn with_fitting<T>(given: Option<&Path>, build: impl Fn(&Otp) -> Result<T>) -> Result<T> {
        let build_on = |(root, version)| build(&Otp::new(root, version)?);
        if let Some(directory) = given {
            return build_on(installation(directory).with_context(|| {
                format!(
                    "{} is not an OTP installation; --otp takes what code:root_dir() returns",
                    directory.display()
                )
            })?);
        }
        let mut on_path = find_programs("erl").map(|erl| installation_of(&erl));
        let first = on_path.next().with_context(|| {
            format!("there is no erl on PATH. Install {}, or name it with --otp", supported())
        })?;
        let does_not_fit =
            |result: &Result<T>| result.as_ref().is_err_and(anyhow::Error::is::<OtherOtp>);
        let result = build_on(first?);
        match does_not_fit(&result) {
            true => on_path.flatten().map(build_on).find(|r| !does_not_fit(r)).unwrap_or(result),
            false => result,
        }
    }

    fn new(root: PathBuf, version: String) -> Result<Otp> {
        let Some(release) = Release::of_version(&version) else {
            bail!(OtherOtp(format!(
                "{} is OTP {version}, and beamc supports {}. Put the erl of one of those on PATH, \
                 or name it with --otp",
                root.display(),
                supported()
            )));
        };
        Ok(Otp { root, version, release })
    }

    pub fn erlc(&self) -> Command {
        command(&self.root, "erlc")
    }

    /// Runs a command of `beamc_tool`.
    pub fn tool(&self, arguments: &[&OsStr]) -> Result<String> {
        let directory = tempfile::tempdir()?;
        std::fs::write(directory.path().join(helpers::TOOL.file_name), helpers::TOOL.bytes)?;
        let mut erl = command(&self.root, "erl");
        erl.args(["-noshell", "-boot", "no_dot_erlang", "-pa"]);
        erl.arg(directory.path());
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

fn supported() -> String {
    format!("OTP {} to {}", Release::OLDEST, Release::NEWEST)
}

fn installation_of(erl: &Path) -> Result<(PathBuf, String)> {
    if let Some(found) = erl.ancestors().nth(2).and_then(installation) {
        return Ok(found);
    }
    // A version manager's shim is outside the installation, and has to be asked.
    let root = run(Command::new(erl).args([
        "-noshell",
        "-eval",
        "io:put_chars(code:root_dir()), halt().",
    ]))
    .with_context(|| format!("cannot run {}; name an installation with --otp", erl.display()))?;
    installation(root.as_ref()).with_context(|| {
        format!("{root} has no releases/*/OTP_VERSION; name a full installation with --otp")
    })
}

/// In the order of `PATH`, with symbolic links resolved.
pub fn find_programs(name: &str) -> impl Iterator<Item = PathBuf> {
    let directories: Vec<_> =
        std::env::var_os("PATH").iter().flat_map(std::env::split_paths).collect();
    let files = directories.into_iter().map(move |directory| directory.join(name));
    files.filter(|file| file.is_file()).filter_map(|file| file.canonicalize().ok())
}

/// Flags in the environment are meant for the user's own nodes.
fn command(root: &Path, program: &str) -> Command {
    let mut command = Command::new(root.join("bin").join(program));
    command.env_remove("ERL_FLAGS").env_remove("ERL_AFLAGS").env_remove("ERL_ZFLAGS");
    command.env("ERL_CRASH_DUMP_SECONDS", "0").env("ERLC_EMULATOR", root.join("bin/erl"));
    command.env("LC_ALL", "C.UTF-8");
    command
}

/// The path in a form that is not taken for an option.
pub fn argument(path: &Path) -> PathBuf {
    match path.as_os_str().as_encoded_bytes() {
        [b'-' | b'+', ..] => Path::new(".").join(path),
        _ => path.to_owned(),
    }
}

/// Returns what the command printed, which is also the error if it fails.
pub fn run(command: &mut Command) -> Result<String> {
    // In such a directory the VM hangs.
    let directory = command.get_current_dir().map_or_else(std::env::current_dir, |d| Ok(d.into()));
    let directory = directory.unwrap_or_default().into_os_string();
    if let Some(path) = command.get_args().chain([&*directory]).find(|word| word.to_str().is_none())
    {
        bail!("the path {path:?} is not UTF-8, so OTP's tools cannot open it; rename it");
    }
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
