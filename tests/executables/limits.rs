//! A node that runs out of processes, ports, atoms or memory.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use beamc_tests::{erlc, in_repository, succeed, tail};
use libtest_mimic::Trial;

use crate::operations::{crash, expect_same, node_in};
use crate::{LIMIT, node, trial};

const ADDRESS_SPACE: &str = "--as=400000000";

pub fn trials() -> Vec<Trial> {
    vec![
        trial("limits::processes_ports_and_tables", processes_ports_and_tables),
        trial("limits::atoms", atoms),
        trial("limits::memory", memory),
    ]
}

fn processes_ports_and_tables() -> Result<()> {
    expect_same("exhausting", &node::with(&[])?, |directory, program| {
        let mut node = node_in(directory, program);
        node.args(["+P", "1024", "+Q", "1024", "+e", "100", "-s", "exhausting", "recoverable"]);
        Ok(succeed(&mut node, LIMIT)?.stdout)
    })
}

fn atoms() -> Result<()> {
    expect_same("exhausting", &node::with(&[])?, |directory, program| {
        erlc(&in_repository("tests/peers"), "mock_peer", directory)?;
        let slogans = ["atoms", "decoded_atoms", "atoms_from_a_peer"].map(|cause| {
            let mut node = node_in(directory, program);
            crash(node.args(["+t", "32768", "-run", "exhausting", "fatal", cause]))?;
            slogan_of_whole_dump(directory)
        });
        slogans.into_iter().collect()
    })
}

/// The stock VM does not start in so little.
fn memory() -> Result<()> {
    let directory = tempfile::tempdir()?;
    erlc(&in_repository("tests/operations"), "exhausting", directory.path())?;
    for cause in ["huge_binary", "growing_binary", "recursion", "list", "table", "updated_table"] {
        let mut command = std::process::Command::new("prlimit");
        command.arg(ADDRESS_SPACE).arg(node::with(&[])?).current_dir(&directory);
        command.env_remove("ERL_CRASH_DUMP").env_remove("RUST_BACKTRACE");
        crash(command.args(["+S", "2", "-noshell", "-run", "exhausting", "fatal", cause]))?;
        let slogan = slogan_of_whole_dump(directory.path())?;
        ensure!(slogan.starts_with("Cannot "), "{cause}: {slogan}");
    }
    Ok(())
}

fn slogan_of_whole_dump(directory: &Path) -> Result<String> {
    let path = directory.join("erl_crash.dump");
    let dump = String::from_utf8_lossy(&fs::read(&path)?).into_owned();
    fs::remove_file(path)?;
    ensure!(dump.contains("\nName: init\n") && dump.ends_with("\n=end\n"), "{}", tail(&dump));
    Ok(dump.lines().find_map(|line| line.strip_prefix("Slogan: ")).unwrap_or_default().into())
}
