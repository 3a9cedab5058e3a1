//! `beamc build` on good and bad input, and command-line programs beside `escript`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use beamc_tests::{beamc_build, beamc_build_node, build, erlc, run, succeed};
use libtest_mimic::Trial;

use crate::{
    LIMIT, Shared, artifact, expect_agreement, expect_failure, expect_output, node, trial,
};

const SCRIPT: &str = r#"#!/usr/bin/env escript
%%! +P 4096 -greeting hello
main(["halt", Status]) -> halt(list_to_integer(Status));
main(["crash"]) -> error(asked);
main(["line"]) -> io:format("~p~n", [io:get_line("")]);
main(["flood"]) -> io:put_chars("y\n"), main(["flood"]);
main(["call", Module]) -> (list_to_atom(Module)):module_info();
main(["peer"]) ->
    {ok, Peer, _} = peer:start(#{connection => standard_io}),
    io:format("~p~n", [peer:call(Peer, lists, seq, [1, 3])]),
    peer:stop(Peer);
main(["heart"]) -> ok = heart:set_cmd("echo revived >&2"), halt(3);
main(["shell"]) -> io:put_chars(os:cmd("echo " ++ code:lib_dir()));
main(Arguments) ->
    io:format("~p~n", [{Arguments, erlang:system_info(process_limit), init:get_argument(greeting)}]).
"#;

pub fn trials() -> Vec<Trial> {
    vec![
        trial("command_line::behaves_as_an_escript", behaves_as_an_escript),
        trial("command_line::runs_itself_again", runs_itself_again),
        trial("command_line::works_after_strip", works_after_strip),
        trial("command_line::builds_are_reproducible", builds_are_reproducible),
        trial("command_line::bad_input_is_explained", bad_input_is_explained),
        trial("command_line::code_server_knows_the_modules", code_server_knows_the_modules),
        trial("command_line::a_deleted_module_stays_deleted", a_deleted_module_stays_deleted),
        trial("command_line::pa_shadows_a_compiled_module", pa_shadows_a_compiled_module),
    ]
}

/// The executable, with its script beside it.
fn script() -> Result<&'static PathBuf> {
    static EXECUTABLE: Shared<PathBuf> = Shared::new();
    EXECUTABLE.get(|| {
        let executable = artifact("echo");
        fs::write(executable.with_extension("escript"), SCRIPT)?;
        build(beamc_build(&executable, &[]).arg(executable.with_extension("escript")))?;
        Ok(executable)
    })
}

fn behaves_as_an_escript() -> Result<()> {
    let lines = [
        r#""$@" --help -- -extra +P '' -args_file 'a b' é -detached"#,
        r#""$@" halt 3"#,
        r#""$@" crash"#,
        r#"printf 'one\ntwo\n' | "$@" line"#,
        r#"printf 'unread\n' | { "$@" halt 0; cat; }"#,
        r#"{ "$@" flood; echo "$?" >&3; } 3>"$OUT" | head -n 1; cat "$OUT""#,
    ];
    let scratch = tempfile::tempdir()?;
    // OTP 27 reads its input unasked, so what is left of it there depends on a race.
    for line in
        lines.into_iter().filter(|line| crate::otp_release() > 27 || !line.contains("unread"))
    {
        let shell = |program: &[&Path]| {
            let mut command = Command::new("sh");
            command.env("LC_ALL", "C.UTF-8").env("OUT", scratch.path().join("status"));
            run(command.args(["-c", line, "sh"]).args(program), LIMIT)
        };
        let stock = shell(&["escript".as_ref(), &script()?.with_extension("escript")])?;
        expect_agreement(&stock, &shell(&[script()?])?).map_err(|error| error.context(line))?;
    }
    expect_output(Command::new(script()?).arg("shell"), "/$beamc/lib\n")?;
    expect_failure(Command::new(script()?).args(["call", "ssl"]), "--app ssl")
}

fn runs_itself_again() -> Result<()> {
    expect_output(Command::new(script()?).arg("peer"), "[1,2,3]\n")?;
    // The pipe stays open until heart has run its command.
    let revive = r#"ERL_FLAGS=-heart "$0" heart 2>&1 | tail -n 1"#;
    expect_output(Command::new("sh").args(["-c", revive]).arg(script()?), "revived\n")
}

fn works_after_strip() -> Result<()> {
    let stripped = artifact("echo-stripped");
    build(Command::new("llvm-strip").arg(script()?).arg("-o").arg(&stripped))?;
    expect_output(Command::new(&stripped).arg("x"), "{[\"x\"],4096,{ok,[[\"hello\"]]}}\n")?;
    build(Command::new("beamc").arg("inspect").arg(&stripped))
}

fn builds_are_reproducible() -> Result<()> {
    let again = artifact("echo-again");
    build(beamc_build(&again, &[]).arg(script()?.with_extension("escript")))?;
    ensure!(fs::read(again)? == fs::read(script()?)?, "two builds of one script differ");
    Ok(())
}

fn bad_input_is_explained() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let files = [
        ("empty.beam", ""),
        ("junk.boot", "junk"),
        ("junk.tar.gz", "junk"),
        ("syntax.erl", "-module(syntax).\nf( ->"),
        ("quiet.erl", "-module(quiet)."),
        ("app/ebin/app.app", "{application, app,\n[{vsn \"1\"}]}."),
        ("old.script", r#"{script, {"old", "1"}, [{path, ["$ROOT/lib/kernel-9.0/ebin"]}]}."#),
        ("needy.script", r#"{script, {"needy", "1"}, [{path, ["$ROOT/lib/absent-1/ebin"]}]}."#),
        ("otp26/releases/26/OTP_VERSION", "26.2\n"),
        ("otp30/releases/30/OTP_VERSION", "30.0-rc1\n"),
        ("marked.rel", "\u{feff}{release, {\"r\", \"1\"}, {erts, \"1\"}, []}."),
        ("project/mix.exs", ""),
    ];
    for (name, text) in files {
        let path = directory.path().join(name);
        fs::create_dir_all(path.with_file_name(""))?;
        fs::write(path, text)?;
    }
    std::os::unix::fs::symlink(directory.path().join("quiet.erl"), directory.path().join("link"))?;
    fs::File::create(directory.path().join("hole"))?.set_len(5 << 30)?;
    for arguments in [["-cf", "link.tar", "link"], ["-cSf", "huge.tar", "hole"]] {
        succeed(Command::new("tar").args(arguments).current_dir(&directory), LIMIT)?;
    }
    let cases = [
        ("link.tar", "quiet.erl, outside the tarball"),
        ("huge.tar", "holds over 4 GB"),
        ("absent.beam", "cannot read absent.beam"),
        ("empty.beam", "empty.beam: "),
        ("junk.boot", "junk.boot: the boot script is damaged"),
        ("junk.tar.gz", "junk.tar.gz: the tarball is damaged"),
        ("syntax.erl", "syntax.erl:2"),
        ("quiet.erl", "no module exports main/1"),
        ("quiet.erl --main quiet", "quiet.erl does not export main/1"),
        ("quiet.erl --main loud", "the main module loud is in none of the inputs"),
        ("quiet.erl --main quiet --app absent", "--app absent"),
        ("quiet.erl --main quiet --otp otp26", "is OTP 26.2, and beamc supports OTP 27 to 29"),
        ("quiet.erl --main quiet --otp otp30", "is OTP 30.0-rc1, and beamc supports"),
        ("quiet.erl --main quiet --target z80", "x86_64-linux"),
        ("app --main app", "app.app: line 2"),
        ("old.script", "needs kernel 9.0"),
        ("needy.script", "needs the application absent 1"),
        ("marked.rel", "marked.rel: it starts with a byte order mark"),
        ("/dev/null", "neither a file nor a directory"),
        ("project", "mix release"),
    ];
    for (arguments, message) in cases {
        let mut command = beamc_build("out".as_ref(), &[]);
        expect_failure(command.args(arguments.split(' ')).current_dir(&directory), message)?;
        ensure!(!directory.path().join("out").exists(), "{arguments} left an output");
    }
    Ok(())
}

/// Before and after a restart. `zstd`, which OTP 27 lacks, has an `on_load` function, and the others start out loaded.
fn code_server_knows_the_modules() -> Result<()> {
    const CHECK: &str = r#"
        Known = fun(M) -> M:module_info(module), {file, F} = code:is_loaded(M), F = code:which(M), filelib:is_file(F) end,
        OnLoad = case erlang:system_info(otp_release) of "27" -> digraph; _ -> zstd end,
        Unknown = erlang:loaded() -- [M || {M, _} <- code:all_loaded()],
        io:format("~w~n", [{code:get_mode(), [Known(M) || M <- [lists, digraph, OnLoad]], Unknown -- [logger_server]}]),
        case os:getenv("RESTARTED") of false -> os:putenv("RESTARTED", "1"), init:restart(); _ -> halt() end."#;
    for mode in ["interactive", "embedded"] {
        let mut command = Command::new(node::with(&[])?);
        let expected = format!("{{{mode},[true,true,true],[]}}\n").repeat(2);
        expect_output(command.args(["-noshell", "-mode", mode, "-eval", CHECK]), &expected)?;
    }
    Ok(())
}

fn a_deleted_module_stays_deleted() -> Result<()> {
    const CHECK: &str = r#"
        {file, _} = code:is_loaded(dets), true = code:delete(dets), true = code:delete(sofs),
        io:write([{code:is_loaded(M), lists:keymember(M, 1, code:all_loaded())} || M <- [dets, sofs]]), halt()."#;
    let mut command = Command::new(node::with(&[])?);
    expect_output(command.args(["-noshell", "-eval", CHECK]), "[{false,false},{false,false}]")
}

fn pa_shadows_a_compiled_module() -> Result<()> {
    let (inside, outside) = (tempfile::tempdir()?, tempfile::tempdir()?);
    for (directory, name) in [(&inside, "inside"), (&outside, "outside")] {
        fs::write(
            directory.path().join("m.erl"),
            format!("-module(m). -export([f/0]). f() -> {name}."),
        )?;
        erlc(directory.path(), "m", directory.path())?;
    }
    let executable = artifact("shadowed");
    build(beamc_build_node(&executable, &[])?.arg(inside.path()))?;
    let print = ["-noshell", "-eval", "io:write(m:f()), halt()."];
    expect_output(Command::new(&executable).args(print), "inside")?;
    expect_output(Command::new(&executable).arg("-pa").arg(outside.path()).args(print), "outside")
}
