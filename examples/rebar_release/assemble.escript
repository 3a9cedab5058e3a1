#!/usr/bin/env escript
%% Writes what `rebar3 release` and `rebar3 escriptize` write for this project, without rebar3.
%% The release has no ERTS, and its start script only marks it as one made by relx.

-define(ROOT, "_build/default/rel/depot").

main([]) ->
    _ = file:del_dir_r("_build"),
    Modules = [compile(Source) || Source <- filelib:wildcard("src/*.erl")],
    {ok, [{application, depot, Keys}]} = file:consult("src/depot.app.src"),
    App = {application, depot, [{modules, [Module || {Module, _} <- Modules]} | Keys]},
    Files =
        [{"ebin/depot.app", term(App)}, {"priv/stock.terms", read("priv/stock.terms")}] ++
            [{lists:concat(["ebin/", Module, ".beam"]), Code} || {Module, Code} <- Modules],
    release(proplists:get_value(vsn, Keys), Files),
    escript(Files).

release(Version, Files) ->
    Lib = ?ROOT "/lib/depot-" ++ Version,
    Releases = ?ROOT "/releases/" ++ Version,
    Erts = erlang:system_info(version),
    [write([Lib, "/", Name], Contents) || {Name, Contents} <- Files],
    [
        write([?ROOT "/lib/", filename:basename(code:lib_dir(App)), "/ebin/", filename:basename(File)], read(File))
     || App <- [kernel, stdlib, sasl], File <- filelib:wildcard(code:lib_dir(App) ++ "/ebin/*")
    ],
    Applications = [{App, version(App)} || App <- [kernel, stdlib, sasl]] ++ [{depot, Version}],
    write([Releases, "/depot.rel"], term({release, {"depot", Version}, {erts, Erts}, Applications})),
    Options = [{outdir, Releases}, {script_name, "start"}, {path, [Lib ++ "/ebin"]}, no_dot_erlang],
    ok = systools:make_script(Releases ++ "/depot", Options),
    [write([Releases, "/", Name], read("config/" ++ Name)) || Name <- ["sys.config.src", "vm.args.src"]],
    write(?ROOT "/releases/start_erl.data", [Erts, " ", Version]),
    write(?ROOT "/bin/depot", "#!/bin/sh\nexit 1\n"),
    {ok, _} = beam_lib:strip_release(?ROOT).

escript(Files) ->
    {ok, Config} = file:consult("rebar.config"),
    "%%! " ++ Flags = string:trim(proplists:get_value(escript_emu_args, Config)),
    Archive = [{"depot/" ++ Name, Contents} || {Name, Contents} <- Files],
    {ok, Script} = escript:create(binary, [shebang, comment, {emu_args, Flags}, {archive, Archive, []}]),
    write("_build/default/bin/depot", Script).

compile(Source) ->
    {ok, Module, Code} = compile:file(Source, [binary, report]),
    {Module, Code}.

version(App) ->
    _ = application:load(App),
    {ok, Version} = application:get_key(App, vsn),
    Version.

term(Term) ->
    unicode:characters_to_binary(io_lib:format("~tp.~n", [Term])).

read(File) ->
    {ok, Contents} = file:read_file(File),
    Contents.

write(File, Contents) ->
    ok = filelib:ensure_dir(File),
    ok = file:write_file(File, Contents).
