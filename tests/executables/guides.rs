//! Runs the `console` blocks of the guides in docs/, starting in a copy of the checkout's examples.

use std::process::Command;

use anyhow::{Result, ensure};
use beamc_tests::{build, in_repository};
use libtest_mimic::Trial;

use crate::releases::fresh_copy;
use crate::{expect_output, trial};

pub fn trials() -> Vec<Trial> {
    ["elixir", "erlang", "gleam"]
        .map(|name| trial(format!("guides::{name}"), move || follow(name)))
        .into()
}

/// A command must succeed, and print exactly the lines under it if there are any.
fn follow(name: &str) -> Result<()> {
    let guide = std::fs::read_to_string(in_repository(&format!("docs/{name}.md")))?;
    let mut directory =
        fresh_copy("examples", &format!("guide_{name}/examples"))?.with_file_name("");
    let blocks = guide.split("```console").skip(1).filter_map(|rest| rest.split("```").next());
    let steps: Vec<_> = blocks.flat_map(|block| block.trim_end().split("\n$ ").skip(1)).collect();
    ensure!(!steps.is_empty(), "the guide has no commands");
    for step in steps {
        let (line, output) = step.split_once('\n').unwrap_or((step, ""));
        let mut command = Command::new("sh");
        command.args(["-c", line]).current_dir(&directory);
        match line.strip_prefix("cd ") {
            Some(path) => directory.push(path),
            None if output.is_empty() => build(&mut command)?,
            None => expect_output(&mut command, &format!("{output}\n"))?,
        }
    }
    Ok(())
}
