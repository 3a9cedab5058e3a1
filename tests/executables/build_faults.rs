//! Builds that are killed, that run out of disk, or that find their cache damaged.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use beamc_tests::{BUILD_LIMIT, beamc_build, build, run, succeed};
use libtest_mimic::Trial;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::{LIMIT, artifact, expect_failure, expect_output, trial};

const OLDER: &[u8] = b"an older executable";
const WORK: &str = "cache/.beamc-work";

pub fn trials() -> Vec<Trial> {
    vec![
        trial("build_faults::killed", killed),
        trial("build_faults::full_or_read_only_disk", full_or_read_only_disk),
        trial("build_faults::damaged_cache", damaged_cache),
        trial("build_faults::too_much_to_embed", too_much_to_embed),
    ]
}

/// A directory with `m.beam`, an older `out/m`, and a cache that has OTP but not `m`.
struct Site(TempDir);

impl Site {
    fn new() -> Result<Site> {
        let site = Site(tempfile::tempdir()?);
        for directory in ["out", "tmp", "cache/entries"] {
            fs::create_dir_all(site.path(directory))?;
        }
        site.write_module("shared")?;
        build(beamc_build(&artifact("build_faults"), &[]).arg(site.path("m.beam")))?;
        let info = succeed(Command::new("beamc").args(["cache", "info"]), LIMIT)?.stdout;
        let shared = info.lines().find_map(|line| line.strip_prefix("directory: "));
        for entry in Path::new(shared.context(info.clone())?).join("entries").read_dir()? {
            let entry = entry?;
            let link = site.path("cache/entries").join(entry.file_name());
            std::os::unix::fs::symlink(entry.path(), link)?;
        }
        site.write_module("own")?;
        fs::write(site.path("out/m"), OLDER)?;
        Ok(site)
    }

    fn write_module(&self, text: &str) -> Result<()> {
        let source = format!("-module(m). -export([main/1]). main(_) -> io:write({text}).");
        fs::write(self.path("m.erl"), source)?;
        build(self.command("erlc").args(["+deterministic", "m.erl"]))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0).env("TMPDIR", self.path("tmp"));
        // Those of the shared cache are not this test's to evict.
        command.env("BEAMC_CACHE_DIR", "cache").env("BEAMC_CACHE_LIMIT", "1000GB");
        command
    }

    fn build(&self, input: &str) -> Command {
        let mut command = self.command("beamc");
        command.args(["build", input, "-o", "out/m"]);
        command
    }

    /// A build after a line of shell, in a mount namespace of its own.
    fn build_after(&self, line: &str) -> Command {
        let mut command = self.command("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-ec"]);
        command.arg(format!("{line}; exec beamc build m.beam -o out/m"));
        command
    }

    /// Builds, and returns the executable, which works.
    fn built(&self) -> Result<Vec<u8>> {
        build(&mut self.build("m.beam"))?;
        expect_output(&mut Command::new(self.path("out/m")), "own")?;
        Ok(fs::read(self.path("out/m"))?)
    }

    fn names_in(&self, directory: &str) -> Vec<String> {
        let entries = self.path(directory).read_dir().into_iter().flatten().flatten();
        entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
    }

    fn has(&self, directory: &str, prefix: &str) -> bool {
        self.names_in(directory).iter().any(|name| name.starts_with(prefix))
    }

    fn expect_older_output(&self) -> Result<()> {
        ensure!(fs::read(self.path("out/m"))? == OLDER, "the older output was changed");
        Ok(())
    }

    /// Kills a build as soon as `moment` holds. One that gets to its end first is tried again.
    fn kill_when(&self, input: &str, mut moment: impl FnMut(&Child) -> bool) -> Result<()> {
        for attempt in 0..10 {
            let mut child = self.build(input).stderr(Stdio::null()).spawn()?;
            while child.try_wait()?.is_none() && !moment(&child) {
                std::thread::sleep(Duration::from_millis(1));
            }
            child.kill()?;
            let was_killed = child.wait()?.signal() == Some(Signal::KILL.as_raw());
            if was_killed && self.expect_older_output().is_ok() {
                return Ok(());
            }
            // The newer output must then be whole.
            succeed(&mut Command::new(self.path("out/m")), LIMIT)?;
            fs::write(self.path("out/m"), OLDER)?;
            self.write_module(&attempt.to_string())?;
        }
        anyhow::bail!("no build was caught at that moment")
    }
}

fn killed() -> Result<()> {
    let site = Site::new()?;
    // The signal for a file that is too large ends it in the middle of writing to the cache.
    let status = run(&mut site.build_after("ulimit -c 0; ulimit -f 1"), BUILD_LIMIT)?.status;
    ensure!(status.signal() == Some(Signal::XFSZ.as_raw()) && site.has(WORK, ".tmp"), "{status}");
    site.expect_older_output()?;

    // A module's lock appears as its compilation starts, beside that of beamc's own modules.
    fs::remove_dir_all(site.path(WORK))?;
    site.kill_when("m.beam", |_| site.names_in(WORK).len() > 1)?;
    site.kill_when("m.beam", |_| site.has(WORK, "beamc-image"))?;
    let mut linker = None;
    site.kill_when("m.beam", |build| {
        stop_linker(build).inspect(|&pid| linker = Some(pid)).is_some()
    })?;
    expect_end(linker.context("the linker was not seen")?)?;

    site.write_module("own")?;
    let executable = site.built()?;
    let work = site.names_in(WORK);
    ensure!(work.iter().all(|name| name.len() == 64), "the cache is left with {work:?}");
    ensure!(site.names_in("out") == ["m"], "files are left beside the output");
    ensure!(site.names_in("tmp").is_empty(), "temporary files are left");
    ensure!(executable == Site::new()?.built()?, "it differs from a build that was left alone");
    Ok(())
}

/// Stops the build's lld if it has begun to read its inputs, so that it cannot end by itself.
fn stop_linker(build: &Child) -> Option<Pid> {
    let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", build.id())).ok()?;
    let child = children.trim().parse().ok()?;
    let is_linking = fs::read_to_string(format!("/proc/{child}/maps")).ok()?.contains(".o\n");
    Pid::from_raw(child).filter(|&pid| is_linking && kill_process(pid, Signal::STOP).is_ok())
}

fn expect_end(process: Pid) -> Result<()> {
    for _ in 0..6000 {
        // One that has ended has no mappings, though nothing may have collected its status.
        let maps = fs::read(format!("/proc/{}/maps", process.as_raw_nonzero()));
        if maps.unwrap_or_default().is_empty() {
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    kill_process(process, Signal::KILL)?;
    anyhow::bail!("the linker outlived the build")
}

fn full_or_read_only_disk() -> Result<()> {
    let site = Site::new()?;
    // The cache's disk has no room for the module, and then none for the image.
    for size in ["4k", "1m"] {
        let cache = format!(
            "mkdir -p small; mount -t tmpfs -o size={size} none small; export BEAMC_CACHE_DIR=small
             cp -a cache/entries small"
        );
        expect_failure(&mut site.build_after(&cache), "No space left on device")?;
    }
    let read_only = "mount --bind cache cache; mount -o remount,bind,ro cache";
    expect_failure(&mut site.build_after(read_only), "cannot use the cache at cache: Read-only")?;
    site.expect_older_output()?;

    let output = "cp out/m older; mount -t tmpfs -o size=1m none out; cp older out/m
        beamc build m.beam -o out/m || { cmp older out/m; ls -A out >left; exit 1; }";
    expect_failure(&mut site.build_after(output), "No space left on device")?;
    ensure!(fs::read_to_string(site.path("left"))? == "m\n", "files are left beside the output");
    site.built().map(drop)
}

fn damaged_cache() -> Result<()> {
    let site = Site::new()?;
    let executable = site.built()?;
    let mut entries = site.path("cache/entries").read_dir()?.flatten().map(|entry| entry.path());
    let own = entries.find(|entry| !entry.is_symlink() && entry.join("module.o").exists());
    let object = own.context("the cache has no new object")?.join("module.o");
    let whole = fs::read(&object)?;
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    for damaged in [Some(&whole[..whole.len() / 2]), Some(&flipped), None] {
        damaged.map_or_else(|| fs::remove_file(&object), |bytes| fs::write(&object, bytes))?;
        ensure!(site.built()? == executable && fs::read(&object)? == whole, "it was not mended");
    }
    Ok(())
}

/// The files are holes, so only a build that read them would need memory.
fn too_much_to_embed() -> Result<()> {
    let directory = tempfile::tempdir()?;
    for name in ["ebin", "priv"] {
        fs::create_dir(directory.path().join(name))?;
    }
    fs::write(directory.path().join("ebin/a.app"), "{application, a, []}.")?;
    for name in ["priv/1", "priv/2", "priv/3"] {
        fs::File::create(directory.path().join(name))?.set_len(700_000_000)?;
    }
    let mut command = beamc_build(&directory.path().join("out"), &[]);
    let refusal = run(command.arg(directory.path()).args(["--main", "a"]), LIMIT)?;
    let message = &refusal.stderr;
    ensure!(message.contains("/priv/") && message.contains("holds over 2 GB"), "{message}");
    ensure!(refusal.peak_bytes < 500_000_000, "it took {} bytes", refusal.peak_bytes);
    Ok(())
}
