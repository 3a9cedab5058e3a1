//! The executable that is built from OTP's start.boot, and so behaves like `erl`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use beamc_tests::target::Target;
use beamc_tests::{beamc_build_node, build, erlc, in_repository, succeed};
use libtest_mimic::Trial;

use crate::chroot::Chroot;
use crate::{LIMIT, Shared, artifact, expect_output, trial};

pub fn trials() -> Vec<Trial> {
    vec![
        trial("node::boots_alone_in_a_chroot", boots_alone_in_a_chroot),
        trial("node::loads_code_from_its_path", loads_code_from_its_path),
    ]
}

/// A node that also holds these applications.
pub fn with(applications: &[String]) -> Result<PathBuf> {
    for_target(Target::Host, applications)
}

pub fn for_target(target: Target, applications: &[String]) -> Result<PathBuf> {
    static NODES: Mutex<BTreeMap<String, Arc<Shared<PathBuf>>>> = Mutex::new(BTreeMap::new());
    let stem = if target == Target::Host { "node".to_owned() } else { target.name() + "-node" };
    let name = applications.iter().fold(stem, |name, next| name + "+" + next);
    let node = NODES.lock().unwrap().entry(name.clone()).or_insert(Arc::new(Shared::new())).clone();
    let make = || {
        let executable = artifact(&name);
        build(beamc_build_node(&executable, applications)?.args(["--target", &target.name()]))?;
        Ok(executable)
    };
    node.get(make).cloned()
}

fn boots_alone_in_a_chroot() -> Result<()> {
    const AWAIT_START: &str = r#"
        spawn(fun Wait() ->
            case init:get_status() of
                {started, started} = Status -> io:format("~w~n", [Status]), init:stop();
                _ -> timer:sleep(1), Wait()
            end
        end)."#;

    let chroot = Chroot::with(&with(&[])?)?;
    expect_output(
        chroot.command().args(["-noshell", "-eval", AWAIT_START]),
        "{started,started}\n",
    )?;
    chroot.expect_untouched()
}

fn loads_code_from_its_path() -> Result<()> {
    let ebin = tempfile::tempdir()?;
    erlc(&in_repository("bench/programs"), "hello", ebin.path())?;
    let mut command = Command::new(with(&[])?);
    command.args(["-noshell", "-pa"]).arg(ebin.path()).current_dir(&ebin);
    let finished = succeed(command.args(["-eval", "hello:main([]), halt()."]), LIMIT)?;
    ensure!(finished.stdout == "Hello, world\n", "{}{}", finished.stdout, finished.stderr);
    Ok(())
}
