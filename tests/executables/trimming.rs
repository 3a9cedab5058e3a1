//! What `--trim` keeps and reports. tests/programs/trimming.erl checks how the rest behaves.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use beamc_tests::{beamc_build, run, succeed};
use libtest_mimic::Trial;

use crate::{LIMIT, trial};

const HELLO: &str = r#"
-module(hello).
-behaviour(gen_server).
-export([main/1, init/1, handle_call/3, handle_cast/2, unused/0]).
main([]) ->
    {ok, Server} = gen_server:start(?MODULE, "Hello", []),
    io:format("~s, world~n", [gen_server:call(Server, greeting)]);
main([Name]) -> io:format("~p~n", [?MODULE:(list_to_atom(Name))()]).
init(Greeting) -> {ok, Greeting}.
handle_call(greeting, _, Greeting) -> {reply, Greeting, Greeting}.
handle_cast(_, Greeting) -> {noreply, Greeting}.
unused() -> found.
"#;

/// Compiling the kept part of OTP takes longer than running it.
const BUILD_LIMIT: std::time::Duration = LIMIT.saturating_mul(10);

pub fn trials() -> Vec<Trial> {
    vec![trial("trimming::only_unreached_code_is_interpreted", only_unreached_code_is_interpreted)]
}

fn only_unreached_code_is_interpreted() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let (source, executable) = (directory.path().join("hello.erl"), directory.path().join("hello"));
    fs::write(&source, HELLO)?;
    let beamc = |options: &[&str]| {
        let mut beamc = beamc_build(&executable, &[]);
        beamc.arg(&source).arg("--trim").args(options);
        beamc
    };
    let expect = |arguments: &[&str], stdout: &str, stderr: &str| {
        let mut hello = Command::new(&executable);
        let ran = succeed(hello.args(arguments).env("BEAMC_SHOW_INTERPRETED", "1"), LIMIT)?;
        ensure!((&*ran.stdout, &*ran.stderr) == (stdout, stderr), "{}{}", ran.stdout, ran.stderr);
        Ok(())
    };

    let report = succeed(&mut beamc(&[]), BUILD_LIMIT)?.stderr;
    ensure!(report.lines().any(|line| line.starts_with("Trimmed ")), "{report}");
    expect(&[], "Hello, world\n", "")?;
    expect(&["unused"], "found\n", "beamc: interpreting hello:unused/0\n")?;

    succeed(&mut beamc(&["--keep", "hello:unused"]), BUILD_LIMIT)?;
    expect(&["unused"], "found\n", "")?;

    let refused = run(&mut beamc(&["--keep", "hello:absent"]), BUILD_LIMIT)?;
    let is_named = refused.stderr.contains("--keep hello:absent");
    ensure!(!refused.status.success() && is_named, "{}", refused.stderr);

    succeed(&mut beamc(&["--emit", "kept"]), BUILD_LIMIT)?;
    let kept = fs::read_to_string(&executable)?;
    for line in
        ["hello:main/1\tnamed by the boot", "hello:unused/0\tleft out", "dets:info/1\tleft out"]
    {
        ensure!(kept.lines().any(|kept| kept == line), "no line {line:?}");
    }
    Ok(())
}
