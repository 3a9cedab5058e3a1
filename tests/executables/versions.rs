//! Choosing among installations of OTP. These need two, so they run only with `BEAMC_OTP`.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use beamc_tests::{beamc_build, build, erlc, in_repository};
use libtest_mimic::Trial;

use crate::{DEFAULT_OTP, artifact, expect_failure, expect_output, node, otp_release, trial};

pub fn trials() -> Vec<Trial> {
    match otp_release() {
        DEFAULT_OTP => Vec::new(),
        _ => vec![
            trial("versions::the_input_chooses_the_installation", input_chooses_the_installation),
            trial("versions::newer_code_is_refused", newer_code_is_refused),
        ],
    }
}

/// The toolchain's own installation, which is later on `PATH` than the one under test.
fn default_installation() -> Result<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let mut roots = env::split_paths(&path).map(|bin| bin.join("../lib/erlang"));
    let found = roots.find(|root| root.join(format!("releases/{DEFAULT_OTP}")).is_dir());
    found.context("the toolchain is not on PATH")
}

fn path_starting_with(directory: &Path) -> Result<OsString> {
    let rest = env::var_os("PATH").unwrap_or_default();
    Ok(env::join_paths([directory.to_owned()].into_iter().chain(env::split_paths(&rest)))?)
}

fn input_chooses_the_installation() -> Result<()> {
    let (other, executable) = (default_installation()?, artifact("chosen"));
    let script =
        PathBuf::from(env::var_os("OTP").context("OTP is not set")?).join("bin/start.boot");
    let mut beamc = beamc_build(&executable, &[]);
    build(beamc.arg(&script).env("PATH", path_starting_with(&other.join("bin"))?))?;
    let ask = ["-noshell", "-eval", "io:put_chars(erlang:system_info(otp_release)), halt()."];
    expect_output(Command::new(&executable).args(ask), &otp_release().to_string())?;
    expect_failure(beamc.arg("--otp").arg(other), "it needs kernel")
}

/// OTP 27 cannot read the atoms of a later module, and OTP 28 lacks the instructions for records.
fn newer_code_is_refused() -> Result<()> {
    let (ebin, default) = (tempfile::tempdir()?, default_installation()?);
    let mut beamc = beamc_build(&ebin.path().join("out"), &[]);
    beamc.arg(ebin.path()).arg("--otp");
    if otp_release() > DEFAULT_OTP {
        erlc(&in_repository("tests/programs"), "native_records", ebin.path())?;
        return expect_failure(beamc.arg(default), "native_records.beam: it needs OTP 29 or later");
    }
    let mut newer_erlc = Command::new(default.join("bin/erlc"));
    build(newer_erlc.current_dir(&ebin).arg(in_repository("bench/programs/hello.erl")))?;
    beamc.arg(env::var_os("OTP").context("OTP is not set")?);
    expect_failure(&mut beamc, "hello.beam: it needs OTP 28 or later")?;

    let load = "logger:remove_handler(default), io:write(code:load_abs(\"hello\")), halt().";
    let mut node = Command::new(node::with(&[])?);
    expect_output(node.current_dir(&ebin).args(["-noshell", "-eval", load]), "{error,badfile}")
}
