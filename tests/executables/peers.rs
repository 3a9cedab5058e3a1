//! A node whose peers fail or send nonsense. They are played by tests/peers/mock_peer.erl.

use anyhow::{Result, ensure};
use beamc_tests::{erlc, in_repository, succeed};
use libtest_mimic::Trial;
use tempfile::TempDir;

use crate::operations::node_in;
use crate::{LIMIT, expect_agreement, node, trial};

/// Other tests share the network, and use the usual port.
const EPMD_PORT: &str = "14369";
const DEFAULT_CASES: u32 = 3000;

pub fn trials() -> Vec<Trial> {
    vec![
        trial("peers::faults_are_handled_as_on_beam", faults_are_handled_as_on_beam),
        trial("peers::damaged_frames", damaged_frames),
        trial("peers::damaged_epmd_requests", damaged_epmd_requests),
    ]
}

fn directory_with(module: &str) -> Result<TempDir> {
    let directory = tempfile::tempdir()?;
    for module in ["mock_peer", module] {
        erlc(&in_repository("tests/peers"), module, directory.path())?;
    }
    Ok(directory)
}

fn faults_are_handled_as_on_beam() -> Result<()> {
    let directory = directory_with("faulty_peers")?;
    let [stock, ours] = ["erl".into(), node::with(&[])?].map(|program| {
        succeed(node_in(directory.path(), program).args(["-s", "faulty_peers", "main"]), LIMIT)
    });
    expect_agreement(&stock?, &ours?)
}

/// What the node prints when it has survived `BEAMC_CASES` of this kind.
fn survive(kind: &str, arguments: &[&str]) -> Result<String> {
    let cases = std::env::var("BEAMC_CASES").map_or(Ok(DEFAULT_CASES), |text| text.parse())?;
    let directory = directory_with("damaged_traffic")?;
    let mut node = node_in(directory.path(), node::with(&[])?);
    node.env("ERL_EPMD_PORT", EPMD_PORT).env("ERL_EPMD_ADDRESS", "127.0.0.1").args(arguments);
    node.args(["-run", "damaged_traffic", kind, &cases.to_string()]);
    Ok(succeed(&mut node, LIMIT * cases.div_ceil(10 * DEFAULT_CASES))?.stdout)
}

fn damaged_frames() -> Result<()> {
    let said = survive("frames", &["+t", "10000000"])?;
    ensure!(said.ends_with(" dropped\n") && said != "0 dropped\n", "{said}");
    Ok(())
}

fn damaged_epmd_requests() -> Result<()> {
    let names = survive("epmd", &["-start_epmd", "true"])?;
    ensure!(names == "name holder at port 4660\n", "{names}");
    Ok(())
}
