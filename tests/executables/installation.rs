//! What beamc says of its runtimes, and the tarball of `./x dist`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use beamc_tests::{build, erlc, in_repository, succeed};
use libtest_mimic::Trial;

use crate::{LIMIT, artifact, expect_failure, expect_output, trial};

/// All that beamc may ask of the machine.
const C_LIBRARY: [&str; 3] = ["ld-linux-x86-64.so.2", "libc.so.6", "libm.so.6"];

const LARGEST_STRIPPED_HELLO: u64 = 16_000_000;

pub fn trials() -> Vec<Trial> {
    vec![
        trial("installation::targets", targets),
        trial("installation::licenses", licenses),
        trial("installation::tarball_builds_in_a_chroot", tarball_builds_in_a_chroot)
            .with_ignored_flag(true),
    ]
}

fn beamc(arguments: &[&str]) -> Result<String> {
    Ok(succeed(Command::new("beamc").args(arguments), LIMIT)?.stdout)
}

fn targets() -> Result<()> {
    let listed = beamc(&["targets"])?;
    ensure!(listed.starts_with("x86_64-linux   static (musl)"), "{listed}");
    let empty = tempfile::tempdir()?;
    let mut without_runtimes = Command::new("beamc");
    without_runtimes.arg("targets").env("BEAMC_RUNTIME_DIR", empty.path());
    expect_failure(&mut without_runtimes, "no runtime for x86_64-linux")
}

fn licenses() -> Result<()> {
    let text = beamc(&["licenses"])?;
    // musl, OTP, PCRE2, its JIT, zlib, zstd, mimalloc and Rust.
    let holders = ["Rich Felker", "Ericsson", "University of Cambridge", "Zoltan Herczeg"];
    let more = ["Mark Adler", "Meta Platforms", "Daan Leijen", "The Rust Project Developers"];
    for holder in holders.iter().chain(&more) {
        ensure!(text.contains(holder), "no notice names {holder}");
    }
    ensure!(text.matches("Rich Felker, et al.").count() == 1, "a notice is repeated");
    Ok(())
}

/// Needs `./x dist` first, and compiles OTP for each target.
fn tarball_builds_in_a_chroot() -> Result<()> {
    let dist = artifact("../dist");
    build(Command::new("sha256sum").args(["--check", "SHA256SUMS"]).current_dir(&dist))?;
    let root = tempfile::tempdir()?;
    let root = root.path();
    let tarball = dist.join(format!("beamc-{}-x86_64-linux.tar.gz", env!("CARGO_PKG_VERSION")));
    build(
        Command::new("tar").args(["--strip-components=1", "-xf"]).arg(tarball).current_dir(root),
    )?;

    for directory in ["lib64", "otp", "tmp"] {
        fs::create_dir(root.join(directory))?;
    }
    for library in C_LIBRARY {
        fs::copy(mapped_library(library)?, root.join("lib64").join(library))?;
    }
    let otp = PathBuf::from(std::env::var_os("OTP").context("OTP is not set")?);
    build(Command::new("cp").arg("-R").arg(otp.join(".")).arg(root.join("otp")))?;
    erlc(&in_repository("bench/programs"), "hello", root)?;

    // `env` runs a program as it is.
    let runners = ["env", "qemu-execve-aarch64", "qemu-arm"];
    for (target, runner) in ["x86_64-linux", "aarch64-linux", "armv7-linux"].iter().zip(runners) {
        let mut beamc = Command::new("unshare");
        beamc.env_clear().env("BEAMC_CACHE_DIR", "/tmp/cache").env("LD_LIBRARY_PATH", "/lib64");
        beamc.args(["--user", "--map-root-user", "--root"]).arg(root);
        beamc.args(["/bin/beamc", "build", "/hello.beam", "--otp", "/otp"]);
        build(beamc.args(["--target", target, "-o", target]))?;
        expect_output(Command::new(runner).arg(root.join(target)), "Hello, world\n")?;
    }

    let hello = root.join("x86_64-linux");
    build(Command::new("llvm-strip").arg(&hello))?;
    let bytes = fs::metadata(&hello)?.len();
    ensure!(bytes <= LARGEST_STRIPPED_HELLO, "hello world has grown to {bytes} bytes");
    Ok(())
}

/// The system's file of a part of the C library. awk uses them all.
fn mapped_library(name: &str) -> Result<PathBuf> {
    let maps =
        succeed(Command::new("awk").args(["{ print $6 }", "/proc/self/maps"]), LIMIT)?.stdout;
    let path = maps.lines().map(Path::new).find(|path| path.ends_with(name));
    Ok(path.with_context(|| format!("awk does not use {name}"))?.to_owned())
}
