//! What operators rely on: crash dumps, OTP's tools from another node, and the limit that sealing sets.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use beamc_tests::{Finished, erlc, in_repository, run, succeed};
use libtest_mimic::Trial;

use crate::{LIMIT, node, trial};

const HALT: &str = r#"crashing:prepare(), halt("the slogan")."#;

pub fn trials() -> Vec<Trial> {
    vec![
        trial("operations::the_viewer_reads_a_crash_dump", the_viewer_reads_a_crash_dump),
        trial("operations::fatal_errors_leave_a_dump", fatal_errors_leave_a_dump),
        trial("operations::variables_control_the_dump", variables_control_the_dump),
        trial("operations::a_stock_node_observes", a_stock_node_observes),
        trial("operations::sealed_modules_are_not_traced", sealed_modules_are_not_traced),
    ]
}

pub fn node_in(directory: &Path, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(directory).env("HOME", directory).args(["-noshell", "-pa", "."]);
    command.env_remove("ERL_CRASH_DUMP").env_remove("ERL_CRASH_DUMP_SECONDS");
    command
}

pub fn crash(command: &mut Command) -> Result<Finished> {
    let finished = run(command, LIMIT)?;
    ensure!(finished.status.code() == Some(1), "{}{}", finished.stdout, finished.stderr);
    Ok(finished)
}

/// Has `observe` look at the stock VM and at `ours`, each in a directory with `module` in it.
pub fn expect_same(
    module: &str,
    ours: &Path,
    observe: fn(&Path, &Path) -> Result<String>,
) -> Result<()> {
    let [stock, ours] = [Path::new("erl"), ours].map(|program| {
        let directory = tempfile::tempdir()?;
        erlc(&in_repository("tests/operations"), module, directory.path())?;
        observe(directory.path(), program)
    });
    let (stock, ours) = (stock?, ours?);
    ensure!(stock == ours, "on the stock VM:\n{stock}\non beamc:\n{ours}");
    Ok(())
}

fn the_viewer_reads_a_crash_dump() -> Result<()> {
    expect_same("crashing", &node::with(&[])?, |directory, program| {
        let said = crash(node_in(directory, program).args(["-eval", HALT]))?.stderr;
        let mut viewer = node_in(directory, "erl");
        let read = succeed(viewer.args(["-run", "crashing", "read", "erl_crash.dump"]), LIMIT)?;
        Ok(said.replace('\r', "") + &read.stdout)
    })
}

fn fatal_errors_leave_a_dump() -> Result<()> {
    let signal = r#"os:cmd("kill -USR1 " ++ os:getpid()), timer:sleep(infinity)."#;
    let causes = [
        (["-s", "missing_module"], "Slogan: Runtime terminating during boot"),
        (["-eval", signal], "Slogan: Received SIGUSR1"),
        (["-eval", "binary:copy(<<0>>, 1 bsl 47)."], "Slogan: Cannot allocate"),
    ];
    for (arguments, slogan) in causes {
        let directory = tempfile::tempdir()?;
        crash(node_in(directory.path(), node::with(&[])?).args(arguments))?;
        let dump = fs::read_to_string(directory.path().join("erl_crash.dump"))?;
        let is_whole = dump.contains("\nName: init\n") && dump.ends_with("\n=end\n");
        ensure!(dump.contains(slogan) && is_whole, "{}", beamc_tests::tail(&dump));
    }
    Ok(())
}

fn variables_control_the_dump() -> Result<()> {
    let dump_with = |variable: &str, value: &str| {
        let directory = tempfile::tempdir()?;
        let mut command = node_in(directory.path(), node::with(&[])?);
        command.env("ERL_CRASH_DUMP", "other name").env(variable, value);
        crash(command.args(["-eval", r#"halt("slogan")."#]))?;
        ensure!(!directory.path().join("erl_crash.dump").exists());
        anyhow::Ok(fs::read_to_string(directory.path().join("other name")).ok())
    };
    ensure!(dump_with("ERL_CRASH_DUMP_SECONDS", "-1")?.is_some_and(|it| it.ends_with("=end\n")));
    ensure!(dump_with("ERL_CRASH_DUMP_SECONDS", "0")?.is_none());
    ensure!(dump_with("ERL_CRASH_DUMP_BYTES", "0")?.is_none());
    let cut = dump_with("ERL_CRASH_DUMP_BYTES", "1000")?.unwrap_or_default();
    ensure!(cut.get(1000..) == Some("\n=abort:CRASH DUMP SIZE LIMIT REACHED\n"), "{cut}");
    Ok(())
}

fn a_stock_node_observes() -> Result<()> {
    let ours = node::with(&["runtime_tools".into(), "tools".into()])?;
    expect_same("observing", &ours, |directory, program| {
        let mut observer = node_in(directory, "erl");
        observer.args(["-start_epmd", "false", "-run", "observing", "main"]).arg(program);
        Ok(succeed(&mut observer, LIMIT)?.stdout)
    })
}

fn sealed_modules_are_not_traced() -> Result<()> {
    const SCRIPT: &str = r#"
        {'EXIT', {{sealed, queue, _}, _}} = (catch erlang:trace_pattern({queue, '_', '_'}, true, [local])),
        erlang:trace_pattern({'_', '_', '_'}, true, [call_count]),
        {call_count, false} = erlang:trace_info({queue, new, 0}, call_count),
        0 = erlang:trace_pattern({queue, '_', '_'}, false, [local]),
        logger_std_h:filesync(default), halt()."#;
    let directory = tempfile::tempdir()?;
    let mut command = node_in(directory.path(), node::with(&[])?);
    let logged = succeed(command.args(["-eval", SCRIPT]), LIMIT)?.stdout;
    ensure!(logged.contains("--unseal queue"), "{logged}");
    Ok(())
}
