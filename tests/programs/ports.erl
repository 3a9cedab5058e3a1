%% Ports to other programs, their signals, and the environment.
-module(ports).
-export([main/1]).

main(_) ->
    process_flag(trap_exit, true),
    framing(),
    programs(),
    bad_arguments(),
    signals(),
    back_pressure(),
    descriptors(),
    environment(),
    os_signals().

show(Label, Value) -> io:format("~s: ~0p~n", [Label, Value]).

attempt(Fun) ->
    try Fun() catch error:Reason -> {raised, Reason} end.

%% All that the port sends, up to its exit or `eof`.
collect(Port) ->
    receive
        {'EXIT', Port, Reason} -> [{exit, Reason}];
        {Port, eof} -> port_close(Port), [eof | collect(Port)];
        {Port, Message} -> [Message | collect(Port)]
    end.

shell(Script, Options) ->
    collect(open_port({spawn_executable, "/bin/sh"}, [{args, ["-c", Script]} | Options])).

cat(Options) -> open_port({spawn, "cat"}, Options).

framing() ->
    [begin
         Port = cat([binary, {packet, Size}]),
         Packets = [binary:copy(<<"x">>, Length) || Length <- [0, 1, 255, 65535, 300000], Length < 1 bsl (8 * Size)],
         [port_command(Port, Packet) || Packet <- Packets],
         show(packets, [receive {Port, {data, Echo}} -> Echo =:= Packet end || Packet <- Packets]),
         show(counted, [erlang:port_info(Port, Item) || Item <- [input, output]]),
         port_close(Port),
         collect(Port)
     end || Size <- [1, 2, 4]],
    TooLong = cat([{packet, 1}]),
    port_command(TooLong, <<0:256/unit:8>>),
    show(too_long, collect(TooLong)),
    [show(lines, shell("printf '" ++ Text ++ "'", [{line, 4}, eof]))
     || Text <- ["a\\n\\nabcd\\nabcde\\nrest", "a\\r\\nabcdefghij", "a\\rb\\n"]].

programs() ->
    show(status, [shell(Script, [exit_status]) || Script <- ["exit 3", "echo a", "kill -9 $$"]]),
    show(errors, shell("echo a >&2", [stderr_to_stdout, binary, in])),
    show(other_descriptors, shell("echo a >&4", [nouse_stdio])),
    show(directory, shell("pwd", [{cd, "/"}])),
    show(first_argument, shell("echo $0", [{arg0, "name"}])),
    os:putenv("KEPT", "1"),
    os:putenv("DROPPED", "2"),
    show(variables, shell("echo $KEPT$DROPPED$ADDED", [{env, [{"ADDED", "3"}, {"DROPPED", false}]}])),
    show(command, [os:cmd(Command) || Command <- ["echo a; echo b >&2", "exit 1", "cat"]]),
    show(long_output, length(os:cmd("head -c 1000000 /dev/zero"))),
    show(limited_output, os:cmd("yes", #{max_size => 5})),
    ok = file:write_file("plain", ""),
    show(cannot_run, [attempt(fun() -> open_port({spawn_executable, Path}, []) end) || Path <- ["none", "plain"]]).

bad_arguments() ->
    show(bad_options, lists:usort([attempt(fun() -> cat(Options) end)
                                   || Options <- [x, [x], [{packet, 3}], [{line, 0}], [line, {packet, 1}], [in | out],
                                                  [{args, []}], [{env, [{"a=b", "c"}]}], [{env, [x]}], [{cd, 1}],
                                                  [nouse_stdio, stderr_to_stdout], [{busy_limits_port, {0, 1}}]]])),
    show(bad_names, lists:usort([attempt(fun() -> open_port(Name, []) end)
                                 || Name <- [x, {}, {spawn, 1}, {spawn, ""}, {spawn_driver, "cat"}, {fd, a, b}]])),
    Port = cat([]),
    show(bad_calls, [attempt(Call) || Call <- [fun() -> port_command(Port, "", [x]) end,
                                                fun() -> port_command(Port, "", [force]) end,
                                                fun() -> port_control(Port, 1, "") end,
                                                fun() -> erlang:port_call(Port, 1, x) end,
                                                fun() -> port_connect(Port, x) end,
                                                fun() -> erlang:port_info(Port, x) end,
                                                fun() -> erlang:port_info(1) end]]),
    Port ! nonsense,
    show(bad_message, collect(Port)),
    port_close(Port),
    show(closed, [collect(Port), erlang:port_info(Port), attempt(fun() -> port_close(Port) end)]),
    show(drivers, [erl_ddll:load("/none", "none") =:= ok, erl_ddll:unload("none"), erl_ddll:unload("tcp_inet")]).

signals() ->
    Self = self(),
    Named = cat([]),
    register(named, Named),
    erlang:port_set_data(named, {some, <<"data">>}),
    Monitor = monitor(port, named),
    named ! {Self, {command, "hi"}},
    show(by_name, [receive {Named, Data} -> Data end, erlang:port_get_data(Named), lists:member(Named, erlang:ports()),
                   [Item || {Item, _} <- erlang:port_info(named)], erlang:port_info(named, name),
                   erlang:port_info(named, monitored_by) =:= {monitored_by, [Self]}]),
    named ! {Self, close},
    show(close_message, [receive {Named, Closed} -> Closed end, collect(Named), whereis(named),
                         receive {'DOWN', Monitor, Type, Object, Info} -> {Type, Object, Info} end]),
    show(exits, [begin Port = cat([]), exit(Port, Reason), collect(Port) end || Reason <- [normal, kill, {some, reason}]]),
    Moved = cat([]),
    Owner = spawn(fun() -> receive {Moved, {data, Echo}} -> exit({got, Echo}) end end),
    port_connect(Moved, Owner),
    port_command(Moved, "x"),
    show(new_owner, collect(Moved)),
    Linked = cat([]),
    {_, Done} = spawn_monitor(fun() -> link(Linked) end),
    receive {'DOWN', Done, _, _, _} -> ok end,
    spawn(fun() -> link(Linked), exit(failure) end),
    show(linked, collect(Linked)).

back_pressure() ->
    Port = open_port({spawn_executable, "/bin/sh"},
                     [{args, ["-c", "until [ -e go ]; do sleep 0.02; done; head -c 1000003 | wc -c"]}]),
    port_command(Port, <<0:8000000>>),
    show(busy, [port_command(Port, "x", [nosuspend]), erlang:port_info(Port, queue_size) > {queue_size, 0}]),
    erlang:system_monitor(self(), [busy_port]),
    {Sender, Sent} = spawn_monitor(fun() -> port_command(Port, "abc") end),
    Self = self(),
    Messenger = spawn(fun() -> Port ! {Self, {command, ""}} end),
    show(waits, [fun Wait() -> process_info(Pid, status) =:= {status, suspended} orelse Wait() end()
                 || Pid <- [Sender, Messenger]]),
    show(warning, receive {monitor, Sender, Warning, Port} -> Warning end),
    show(not_sent, erlang:send(Port, {Self, {command, "x"}}, [nosuspend])),
    ok = file:write_file("go", ""),
    show(drained, [collect(Port), receive {'DOWN', Sent, _, _, Reason} -> Reason end]).

descriptors() ->
    Output = open_port({fd, 0, 1}, [out]),
    ok = file:write_file("input", "a\nb\n"),
    {ok, File} = file:open("input", [raw, binary]),
    <<Number:32/native>> = prim_file:get_handle(File),
    show(name, erlang:port_info(Output, name)),
    Input = open_port({fd, Number, Number}, [in, eof, line]),
    show(from_file, [collect(Input), file:close(File)]).

environment() ->
    show(set, [os:putenv("NAME", "a=b"), os:getenv("NAME"), lists:member({"NAME", "a=b"}, os:env()),
               os:unsetenv("NAME"), os:getenv("NAME")]),
    show(bad_variables, [attempt(fun() -> os:putenv(Name, Value) end) || {Name, Value} <- [{"a=", ""}, {"a", [0]}, {a, ""}]]),
    show(parent, list_to_integer(os:getpid()) > 0).

os_signals() ->
    Server = whereis(erl_signal_server),
    unregister(erl_signal_server),
    register(erl_signal_server, self()),
    ok = os:set_signal(sighup, ignore),
    ok = os:set_signal(sigusr2, handle),
    [os:cmd("kill -" ++ Name ++ " " ++ os:getpid()) || Name <- ["HUP", "USR2"]],
    show(signal, receive {notify, Signal} -> Signal end),
    unregister(erl_signal_server),
    register(erl_signal_server, Server),
    show(bad_signals, [attempt(fun() -> os:set_signal(Name, How) end) || {Name, How} <- [{sigkill, handle}, {sighup, x}]]).
