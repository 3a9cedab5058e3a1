//! An executable and its surroundings: embedded files, the locale, and output at exit.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use anyhow::Result;
use beamc_tests::{beamc_build_node, build, run};
use libtest_mimic::Trial;

use crate::chroot::Chroot;
use crate::{LIMIT, artifact, expect_agreement, expect_output, node, trial};

pub fn trials() -> Vec<Trial> {
    vec![
        trial("system::embedded_files_are_read_only", embedded_files_are_read_only),
        trial("system::scratch_files_live_in_memory", scratch_files_live_in_memory),
        trial("system::embedded_programs_run", embedded_programs_run),
        trial("system::own_names_resolve_without_files", own_names_resolve_without_files),
        trial("system::os_mon_and_sockets_need_no_files", os_mon_and_sockets_need_no_files),
        trial("system::file_names_follow_the_locale", file_names_follow_the_locale),
        trial("system::runs_in_little_address_space", runs_in_little_address_space),
        trial("system::standard_streams_agree", standard_streams_agree),
        trial("system::a_finished_poly1305_is_refused", a_finished_poly1305_is_refused),
    ]
}

/// The expressions are matches, which stop the node if they fail.
fn holds_in_a_chroot(expressions: &str) -> Result<()> {
    let chroot = Chroot::with(&node::with(&[])?)?;
    let script = format!("{expressions}, io:put_chars(\"held\"), halt().");
    expect_output(chroot.command().args(["-noshell", "-eval", &script]), "held")?;
    chroot.expect_untouched()
}

/// Literals, a deep stack, many waiting deep stacks and a large heap all have to fit.
fn runs_in_little_address_space() -> Result<()> {
    let script = r#"persistent_term:put(key, lists:seq(1, 100000)),
        Self = self(),
        Wait = fun(_, _) -> Self ! deep, timer:sleep(infinity) end,
        Deep = fun() -> lists:foldr(Wait, 0, lists:seq(1, 10000)) end,
        [receive deep -> ok end || _ <- [spawn(Deep) || _ <- lists:seq(1, 100)]],
        2000000 = length(lists:map(fun erlang:abs/1, lists:seq(1, 2000000))),
        io:put_chars("held"), halt()."#;
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"ulimit -v 1000000 && exec "$@""#, "sh"]).arg(node::with(&[])?);
    expect_output(limited.args(["+S", "2", "-noshell", "-eval", script]), "held")
}

/// OpenSSL crashes the stock VM here, so no program can compare with it.
fn a_finished_poly1305_is_refused() -> Result<()> {
    let script = r#"State = crypto:mac_update(crypto:mac_init(poly1305, <<7:256>>), <<1:800>>),
        <<_:128>> = crypto:mac_final(State),
        {'EXIT', {{error, _, "mac update"}, _}} = catch crypto:mac_update(State, <<1:800>>),
        {'EXIT', {{error, _, "Signing"}, _}} = catch crypto:mac_final(State),
        io:put_chars("held"), halt()."#;
    let mut node = Command::new(node::with(&["crypto".into()])?);
    expect_output(node.args(["-noshell", "-eval", script]), "held")
}

fn embedded_files_are_read_only() -> Result<()> {
    holds_in_a_chroot(
        r#"Ebin = filename:join(code:lib_dir(kernel), "ebin"),
        App = Ebin ++ "/../ebin/./kernel.app",
        {ok, [{application, kernel, _}]} = file:consult(App),
        {ok, <<_:5/binary, Part:4/binary, _/binary>> = Bytes} = file:read_file(App),
        Size = filelib:file_size(App),
        Size = byte_size(Bytes),
        {ok, File} = file:open(App, [raw, binary]),
        [{ok, Part}, {ok, Size}, eof] = [file:pread(File, 5, 4), file:position(File, eof), file:read(File, 1)],
        ["kernel.app"] = filelib:wildcard("*.app", Ebin),
        [{error, eisdir}, {error, enotdir}, {error, enoent}] =
            [file:read_file(Name) || Name <- [Ebin, App ++ "/x", App ++ "x"]],
        [{error, erofs}] = lists:usort([file:write_file(App, ""), file:delete(App), file:change_mode(App, 0),
                                        file:make_dir(Ebin ++ "/x"), file:rename(App, "x")]),
        {ok, Listener} = gen_tcp:listen(0, [binary, {active, false}, {ip, loopback}]),
        {ok, Client} = gen_tcp:connect("localhost", element(2, inet:port(Listener)), []),
        {ok, Size} = file:sendfile(App, Client),
        {ok, Bytes} = gen_tcp:recv(element(2, gen_tcp:accept(Listener)), Size),
        ok = file:set_cwd(Ebin),
        [{ok, Ebin}, {ok, Bytes}] = [file:get_cwd(), file:read_file("kernel.app")]"#,
    )
}

fn scratch_files_live_in_memory() -> Result<()> {
    holds_in_a_chroot(
        r#"ok = filelib:ensure_path("/$beamc/tmp/a/b"),
        ok = file:set_cwd("/$beamc/tmp"),
        ok = file:write_file("a/b/file", "one"),
        ok = file:write_file("a/b/file", "two", [append]),
        {error, eexist} = file:open("a/b/file", [exclusive]),
        {error, eexist} = file:del_dir("a"),
        ok = file:rename("a", "c"),
        ["c/b/file"] = filelib:wildcard("{a,c}/*/*"),
        {ok, <<"onetwo">>} = file:read_file("c/b/file"),
        ok = file:del_dir_r("c"),
        {error, enoent} = file:list_dir("c")"#,
    )
}

fn embedded_programs_run() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (application, executable) = (scratch.path().join("kit"), artifact("kit"));
    let place = |name: &str, mode, bytes: &[u8]| {
        let path = application.join(name);
        fs::create_dir_all(path.with_file_name(""))?;
        fs::write(&path, bytes)?;
        fs::set_permissions(&path, fs::Permissions::from_mode(mode))
    };
    place("ebin/kit.app", 0o644, br#"{application, kit, [{vsn, "1"}, {modules, []}]}."#)?;
    place("priv/echo", 0o755, &fs::read("/bin/echo")?)?;
    place("priv/script", 0o755, b"#!/bin/sh\necho script \"$1\"\n")?;
    place("priv/data", 0o644, b"")?;
    build(beamc_build_node(&executable, &[])?.arg(&application))?;
    let script = r#"
        [try open_port({spawn_executable, filename:join(code:priv_dir(kit), Name)}, [{args, ["ran"]}]) of
             Port -> receive {Port, {data, Text}} -> io:put_chars(Text) end
         catch error:Reason -> io:format("~w~n", [Reason])
         end || Name <- ["echo", "script", "data", "none"]],
        halt()."#;
    let expected = "ran\nscript ran\neacces\nenoent\n";
    expect_output(Command::new(executable).args(["-noshell", "-eval", script]), expected)
}

fn own_names_resolve_without_files() -> Result<()> {
    holds_in_a_chroot(
        r#"{ok, Host} = inet:gethostname(),
        [{ok, {127, 0, 0, 1}}, {ok, {127, 0, 0, 1}}] = [inet:getaddr(Name, inet) || Name <- ["localhost", Host]],
        {error, _} = inet:getaddr("nowhere.invalid", inet)"#,
    )
}

fn agree_on(lines: &[&str]) -> Result<()> {
    lines.iter().try_for_each(|line| {
        let shell = |program: &std::ffi::OsStr| {
            let directory = tempfile::tempdir()?;
            let mut command = Command::new("sh");
            run(command.args(["-c", line, "sh"]).arg(program).current_dir(&directory), LIMIT)
        };
        let (stock, ours) = (shell("erl".as_ref())?, shell(node::with(&[])?.as_os_str())?);
        expect_agreement(&stock, &ours).map_err(|error| error.context(line.to_string()))
    })
}

/// The tables of `socket` are made on first use, and again after a restart has erased them.
fn os_mon_and_sockets_need_no_files() -> Result<()> {
    const CHECK: &str = r#"logger:set_primary_config(level, error),
        {ok, _} = application:ensure_all_started(os_mon),
        [{"/", Size, _}] = disksup:get_disk_data(),
        {Total, _, _} = memsup:get_memory_data(),
        true = Size > 0 andalso Total > 0 andalso cpu_sup:nprocs() > 0,
        {ok, Listener} = gen_tcp:listen(0, [{ip, loopback}]),
        {ok, _} = gen_tcp:connect("localhost", element(2, inet:port(Listener)), []),
        {ok, [_ | _]} = net:getaddrinfo("localhost"),
        true = socket:number_of() >= 2,
        io:put_chars("held "),
        case os:getenv("RESTARTED") of false -> os:putenv("RESTARTED", "1"), init:restart(); _ -> halt() end."#;
    let chroot = Chroot::with(&node::with(&["os_mon".into(), "sasl".into()])?)?;
    let flags = ["-noshell", "-kernel", "inet_backend", "socket", "-eval", CHECK];
    expect_output(chroot.command().args(flags), "held held ")
}

fn file_names_follow_the_locale() -> Result<()> {
    let line = |locale: &str, flag: &str| {
        format!(
            r#"touch é "$(printf 'x\377')"; LC_ALL={locale} NAME=é "$1" {flag} -noshell -eval '
                Sorted = fun({{ok, Names}}) -> lists:sort(Names); (Error) -> Error end,
                io:write([file:native_name_encoding(), os:getenv("NAME"), file:read_file([300]),
                          Sorted(file:list_dir(".")), Sorted(file:list_dir_all("."))]),
                halt().'"#
        )
    };
    agree_on(&[
        &line("C", ""),
        &line("C", "+fnue"),
        &line("C.UTF-8", "+fnai"),
        &line("C.UTF-8", "+fnl"),
    ])
}

fn standard_streams_agree() -> Result<()> {
    agree_on(&[
        r#"seq 9999 >in; "$1" -noshell -eval 'io:write(length(io:get_chars("", 99999))), halt().' <in"#,
        r#""$1" -noshell -eval 'io:write(io:get_line("")), halt().' <&-"#,
        r#""$1" -noinput -eval 'port_command(open_port({fd, 0, 1}, [out]), <<0:8000000>>), halt().' | { sleep 1; wc -c; }"#,
        r#"seq 99999 | "$1" -noinput -eval 'P = open_port({fd, 0, 1}, [eof]),
            fun L() -> receive {P, {data, D}} -> port_command(P, D), L(); {P, eof} -> halt() end end().' | cksum"#,
        r#""$1" -noshell -kernel logger_level none -eval 'os:cmd("kill " ++ os:getpid()).'"#,
    ])
}
