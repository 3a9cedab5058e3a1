//! What a release pipeline relies on: several targets, JSON, bills of materials, the same bytes.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use beamc_tests::{BUILD_LIMIT, build, run, succeed};
use libtest_mimic::Trial;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::releases::{self, fresh_copy};
use crate::{LIMIT, expect_failure, expect_output, node, trial};

const MODULE: &str = r#"-module(where).
-export([main/1]).
-include("where.hrl").
main(Arguments) -> io:format("~s ~s ~p~n", [?FILE, header(), lists:map(fun length/1, Arguments)]).
"#;

pub fn trials() -> Vec<Trial> {
    vec![
        trial("packaging::x86_64_and_aarch64_in_one_call", several_targets)
            .with_ignored_flag(!beamc_tests::target::Target::Aarch64.is_tested()),
        trial("packaging::errors_are_json_too", errors_are_json_too),
        trial("packaging::sources_give_the_same_bytes", sources_give_the_same_bytes),
        trial("packaging::a_release_gives_the_same_bytes", a_release_gives_the_same_bytes),
        trial("packaging::mix_release_step", mix_release_step),
    ]
}

fn project() -> Result<TempDir> {
    let directory = tempfile::tempdir()?;
    fs::write(directory.path().join("where.erl"), MODULE)?;
    fs::write(directory.path().join("where.hrl"), "header() -> ?FILE.\n")?;
    Ok(directory)
}

fn build_in(directory: impl AsRef<Path>) -> Command {
    let mut command = Command::new("beamc");
    command.args(["build", "--message-format", "json", "--sbom"]).current_dir(directory);
    command
}

fn messages(output: &str, kind: &str) -> Result<Vec<Value>> {
    let all: Vec<Value> = output.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    Ok(all.into_iter().filter(|message| message["type"] == kind).collect())
}

fn several_targets() -> Result<()> {
    let project = project()?;
    let mut command = build_in(&project);
    command.args(["where.erl", "--target", "x86_64-linux,aarch64-linux,x86_64-linux"]);
    let built = messages(&succeed(&mut command, BUILD_LIMIT)?.stdout, "built")?;
    ensure!(built.len() == 2, "{built:?}");
    for (message, target) in built.iter().zip(["x86_64-linux", "aarch64-linux"]) {
        let name = format!("where-{target}");
        ensure!(message["target"] == target && message["executable"] == name, "{message}");
        let executable = project.path().join(&name);
        let report = succeed(Command::new("beamc").arg("inspect").arg(&executable), LIMIT)?.stdout;
        ensure!(report.contains(target), "{report}");

        let sbom = project.path().join(message["sbom"].as_str().context("no sbom")?);
        let sbom: Value = serde_json::from_slice(&fs::read(sbom)?)?;
        let sum = succeed(Command::new("sha256sum").arg(&executable), LIMIT)?.stdout;
        ensure!(sbom["metadata"]["component"]["hashes"][0]["content"] == sum[..64], "{sbom:#}");
        let find = |list: &str, key: &str, value: &Value| {
            let found = sbom[list].as_array().into_iter().flatten().find(|row| row[key] == *value);
            found.with_context(|| format!("no {value} in {sbom:#}"))
        };
        let [kernel, stdlib] =
            ["kernel", "stdlib"].map(|name| find("components", "name", &json!(name)));
        let needs = &find("dependencies", "ref", &stdlib?["bom-ref"])?["dependsOn"];
        ensure!(*needs == json!([kernel?["bom-ref"]]), "stdlib needs {needs}");
    }
    let executable = project.path().join("where-x86_64-linux");
    expect_output(Command::new(executable).arg("ab"), "where.erl where.hrl [2]\n")
}

fn errors_are_json_too() -> Result<()> {
    let project = project()?;
    let finished = run(build_in(&project).args(["where.erl", "-o", "\"{target}\"/out"]), LIMIT)?;
    let errors = messages(&finished.stdout, "error")?;
    let text = errors.first().and_then(|error| error["message"].as_str()).unwrap_or_default();
    ensure!(text.starts_with("cannot write \"x86_64-linux\"/out"), "{}", finished.stdout);
    ensure!(finished.status.code() == Some(1), "{}", finished.status);
    let mut command = build_in(&project);
    expect_failure(command.arg("where.erl").env("BEAMC_CACHE_LIMIT", "ample"), "BEAMC_CACHE_LIMIT")
}

/// A cache that has what the shared one has now, and keeps what it gains to itself.
fn private_cache() -> Result<TempDir> {
    let info = succeed(Command::new("beamc").args(["cache", "info"]), LIMIT)?.stdout;
    let shared =
        info.lines().find_map(|line| line.strip_prefix("directory: ")).context("no cache")?;
    let cache = tempfile::tempdir()?;
    let entries = cache.path().join("entries");
    fs::create_dir(&entries)?;
    for entry in Path::new(shared).join("entries").read_dir()? {
        let entry = entry?;
        symlink(entry.path(), entries.join(entry.file_name()))?;
    }
    Ok(cache)
}

/// Builds in two directories, each with a cache that lacks the program's own modules, and then
/// from a third place with one that has them. No other test may build these modules.
fn expect_same_bytes(first: &Path, input: &str) -> Result<()> {
    let elsewhere = tempfile::tempdir()?;
    let second = elsewhere.path().join("a longer name");
    build(
        Command::new("sh").args(["-c", r#"umask 077; cp -rL "$0" "$1""#]).args([first, &second]),
    )?;
    let caches = [private_cache()?, private_cache()?];
    let builds = [
        (first, input.into(), &caches[0], true),
        (&second, input.into(), &caches[1], true),
        (elsewhere.path(), second.join(input), &caches[1], false),
    ];
    let mut results = Vec::new();
    for (directory, input, cache, is_cold) in builds {
        let mut command = build_in(directory);
        command.arg(input).args(["-o", "out"]).env("BEAMC_CACHE_DIR", cache.path());
        let built = messages(&succeed(&mut command, BUILD_LIMIT)?.stdout, "built")?;
        ensure!((built[0]["compiled"] != 0) == is_cold, "{command:?}\n{built:?}");
        results.push((fs::read(directory.join("out"))?, fs::read(directory.join("out.cdx.json"))?));
    }
    ensure!(results[0] == results[1], "the directory changes the result");
    ensure!(results[1] == results[2], "the cache or the input's path changes the result");
    Ok(())
}

fn sources_give_the_same_bytes() -> Result<()> {
    node::with(&[])?;
    let project = project()?;
    fs::write(project.path().join("where.hrl"), "header() -> ?FILE ++ \"!\".\n")?;
    expect_same_bytes(project.path(), "where.erl")
}

fn a_release_gives_the_same_bytes() -> Result<()> {
    releases::DEPOT.executable()?;
    let project = fresh_copy("examples/rebar_release", "depot_again")?;
    let mut assemble = Command::new("escript");
    assemble.arg("assemble.escript").env("ERL_COMPILER_OPTIONS", "no_line_info");
    build(assemble.current_dir(&project))?;
    expect_same_bytes(&project, "_build/default/rel/depot")
}

fn mix_release_step() -> Result<()> {
    let project = fresh_copy("examples/mix_release", "shop_native")?;
    let mut mix = Command::new("mix");
    build(mix.args(["release", "shop_native"]).env("MIX_ENV", "prod").current_dir(&project))?;
    let executable = project.join("_build/prod/shop_native");
    expect_output(Command::new(executable).arg("version"), "shop_native 0.1.0\n")
}
