//! Running beamc, the stock VM and executables, for the tests, the benchmarks and the conformance
//! runner. Every program is found on `PATH`, which `./x` sets.

pub mod network;
pub mod target;

use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use wait4::Wait4;

/// Long enough for a cold build of a large part of OTP on a busy machine.
pub const BUILD_LIMIT: Duration = Duration::from_secs(3600);

pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    pub elapsed: Duration,
    pub cpu_time: Duration,
    pub peak_bytes: u64,
}

/// Runs a command with no input. It is an error if it has to be killed at `limit`.
pub fn run(command: &mut Command, limit: Duration) -> Result<Finished> {
    // Files, unlike pipes, need no reader and are not held open by stray children.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let start = Instant::now();
    let mut child = command.spawn().with_context(|| format!("cannot run {command:?}"))?;

    let pid = Pid::from_child(&child);
    let (done, wait_until_done) = mpsc::channel::<()>();
    let watchdog = std::thread::spawn(move || {
        wait_until_done.recv_timeout(limit) == Err(RecvTimeoutError::Timeout)
            && kill_process(pid, Signal::KILL).is_ok()
    });
    let usage = child.wait4()?;
    let elapsed = start.elapsed();
    drop(done);

    let (stdout, stderr) = (text_of(stdout)?, text_of(stderr)?);
    if watchdog.join().expect("the watchdog does not panic") {
        bail!("{command:?}\nwas killed after {limit:?}\n{}{}", tail(&stdout), tail(&stderr));
    }
    Ok(Finished {
        status: usage.status,
        stdout,
        stderr,
        elapsed,
        cpu_time: usage.rusage.utime + usage.rusage.stime,
        peak_bytes: usage.rusage.maxrss,
    })
}

/// As [`run`], and it is also an error if the command fails.
pub fn succeed(command: &mut Command, limit: Duration) -> Result<Finished> {
    let finished = run(command, limit)?;
    let Finished { status, stdout, stderr, .. } = &finished;
    ensure!(status.success(), "{command:?}\n{status}\n{}{}", tail(stdout), tail(stderr));
    Ok(finished)
}

/// Runs a compiler or a build script, which must succeed.
pub fn build(command: &mut Command) -> Result<()> {
    succeed(command, BUILD_LIMIT).map(drop)
}

/// `beamc build`, still without its inputs.
pub fn beamc_build(output: &Path, applications: &[String]) -> Command {
    let mut command = Command::new("beamc");
    command.arg("build").arg("-o").arg(output);
    command.args(applications.iter().flat_map(|name| ["--app", name]));
    command
}

/// `beamc build` of an executable that behaves like `erl`.
pub fn beamc_build_node(output: &Path, applications: &[String]) -> Result<Command> {
    let otp = std::env::var_os("OTP").context("OTP is not set: run this through ./x")?;
    let mut command = beamc_build(output, applications);
    command.arg(Path::new(&otp).join("bin/start.boot"));
    Ok(command)
}

/// Compiles `directory/module.erl` into `output`. Stack traces show the bare file name.
pub fn erlc(directory: &Path, module: &str, output: &Path) -> Result<()> {
    let source = format!("{module}.erl");
    build(Command::new("erlc").current_dir(directory).arg("-o").arg(output).arg(source))
}

/// The sorted names, without the extension, of the files in `directory` that have it.
pub fn modules_in(directory: &Path, extension: &str) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in directory.read_dir().with_context(|| format!("{}", directory.display()))? {
        let path = entry?.path();
        if let Some(name) =
            path.file_stem().filter(|_| path.extension() == Some(extension.as_ref()))
        {
            names.push(name.to_string_lossy().into_owned());
        }
    }
    names.sort();
    Ok(names)
}

/// A path within the checkout.
pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

/// The end of a program's output, short enough for a report.
pub fn tail(text: &str) -> &str {
    &text[text.floor_char_boundary(text.len().saturating_sub(3000))..]
}

/// Bytes that are not UTF-8 become escapes, so that a comparison still tells them apart.
fn text_of(mut file: File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    let escape =
        |chunk: std::str::Utf8Chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii());
    Ok(bytes.utf8_chunks().map(escape).collect())
}
