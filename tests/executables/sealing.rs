//! Loading other code over a module of OTP, with and without `--unseal`.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use beamc_tests::{beamc_build_node, build, erlc, succeed};
use libtest_mimic::Trial;

use crate::{LIMIT, artifact, expect_output, node, trial};

const REPLACEMENT: &str = "-module(digraph_utils). -export([is_tree/1]). is_tree(_) -> replaced.";

/// Loads the executable's own file again, and then the replacement.
const RELOAD: &str = r#"
    M = digraph_utils, code:unstick_mod(M), {M, Own, _} = code:get_object_code(M),
    {ok, Other} = file:read_file("other.beam"),
    Results = [{code:load_binary(M, "m", Beam), M:is_tree(digraph:new())} || Beam <- [Own, Other]],
    logger_std_h:filesync(default), io:write(Results), halt()."#;

pub fn trials() -> Vec<Trial> {
    vec![trial("sealing::only_unsealed_modules_are_replaced", only_unsealed_modules_are_replaced)]
}

fn only_unsealed_modules_are_replaced() -> Result<()> {
    let directory = tempfile::tempdir()?;
    fs::write(directory.path().join("digraph_utils.erl"), format!("{REPLACEMENT}\n"))?;
    erlc(directory.path(), "digraph_utils", directory.path())?;
    fs::rename(directory.path().join("digraph_utils.beam"), directory.path().join("other.beam"))?;
    let reload = |executable| {
        let mut command = Command::new(executable);
        command.current_dir(directory.path()).args(["-noshell", "-eval", RELOAD]);
        command
    };
    let same_code = "{{module,digraph_utils},false}";

    let sealed = succeed(&mut reload(node::with(&[])?), LIMIT)?.stdout;
    ensure!(sealed.ends_with(&format!("[{same_code},{{{{error,sealed}},false}}]")), "{sealed}");
    ensure!(sealed.contains("--unseal digraph_utils"), "{sealed}");

    let unsealed = artifact("unsealed");
    build(beamc_build_node(&unsealed, &[])?.args(["--unseal", "digraph_utils"]))?;
    let expected = format!("[{same_code},{{{{module,digraph_utils}},replaced}}]");
    expect_output(&mut reload(unsealed), &expected)
}
