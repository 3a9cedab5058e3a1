//! The executable that is built from OTP's start.boot, and so behaves like `erl`.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use beamc_tests::{beamc_build_node, build, erlc, in_repository, succeed};
use libtest_mimic::Trial;

use crate::{LIMIT, Shared, artifact, trial};

const NOBODY: &str = "65534";

pub fn trials() -> Vec<Trial> {
    vec![
        trial("node::boots_alone_in_a_chroot", boots_alone_in_a_chroot),
        trial("node::loads_code_from_its_path", loads_code_from_its_path),
    ]
}

/// A node that also holds these applications.
pub fn with(applications: &[String]) -> Result<PathBuf> {
    static NODES: Mutex<BTreeMap<String, Arc<Shared<PathBuf>>>> = Mutex::new(BTreeMap::new());
    let name = applications.iter().fold("node".to_owned(), |name, next| name + "+" + next);
    let node = NODES.lock().unwrap().entry(name.clone()).or_insert(Arc::new(Shared::new())).clone();
    let make = || {
        let executable = artifact(&name);
        build(&mut beamc_build_node(&executable, applications)?)?;
        Ok(executable)
    };
    node.get(make).cloned()
}

/// With no /proc, /dev or /etc, no environment and no privileges.
fn boots_alone_in_a_chroot() -> Result<()> {
    const AWAIT_START: &str = r#"
        spawn(fun Wait() ->
            case init:get_status() of
                {started, started} = Status -> io:format("~w~n", [Status]), init:stop();
                _ -> timer:sleep(1), Wait()
            end
        end)."#;

    let root = tempfile::Builder::new().permissions(Permissions::from_mode(0o755)).tempdir()?;
    fs::copy(with(&[])?, root.path().join("node"))?;

    let mut command = Command::new("unshare");
    if rustix::process::geteuid().is_root() {
        command.args(["--setuid", NOBODY, "--setgid", NOBODY]);
    } else {
        // A user namespace allows chroot, and its privileges end at exec.
        command.args(["--user", "--map-user", NOBODY, "--map-group", NOBODY]);
    }
    command.env_clear().arg("--root").arg(root.path());
    let finished = succeed(command.args(["/node", "-noshell", "-eval", AWAIT_START]), LIMIT)?;
    ensure!(finished.stdout == "{started,started}\n", "{}{}", finished.stdout, finished.stderr);
    ensure!(root.path().read_dir()?.count() == 1, "the node left files behind");
    Ok(())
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
