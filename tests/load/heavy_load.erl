%% `soak MINUTES` repeats a mix of work. `SCALE [LOAD]...` runs sizes far beyond the usual.
%% Each load gives the time, and the resident memory at the peak and some seconds after.
%% It needs `ERL_FLAGS="+P 4000000"`, `ulimit -n 20000` and, at scale 10, 20 GB of memory.
-module(heavy_load).
-export([main/1]).

main(["soak", Minutes]) ->
    ets:new(cache, [named_table, public, {read_concurrency, true}, {write_concurrency, true}]),
    lists:foreach(fun(Minute) ->
                      Rounds = soak(erlang:monotonic_time(second) + 60, 0),
                      io:format("minute ~b: ~b rounds, ~b MB~n", [Minute, Rounds, resident()])
                  end, lists:seq(1, list_to_integer(Minutes)));
main([Arg | Names]) ->
    Scale = list_to_integer(Arg),
    Loads = [{"processes", fun() -> waiting(200000 * Scale, 0) end},
             {"deep_stacks", fun() -> waiting(10000 * Scale, 10000) end},
             {"mailbox", fun() -> mailbox(1000000 * Scale) end},
             {"sockets", fun() -> sockets(500 * Scale) end}],
    [measure(Name, Load) || {Name, Load} <- Loads, Names =:= [] orelse lists:member(Name, Names)].

measure(Name, Load) ->
    {Microseconds, Peak} = timer:tc(fun() ->
        {_, Monitor} = spawn_monitor(fun() -> exit({peak, Load()}) end),
        receive {'DOWN', Monitor, _, _, Reason} -> {peak, Megabytes} = Reason, Megabytes end
    end),
    timer:sleep(8000),
    io:format("~s ~b ms, ~b MB, then ~b MB~n", [Name, Microseconds div 1000, Peak, resident()]).

waiting(Count, Depth) ->
    Parent = self(),
    Pids = [spawn(fun() -> Parent ! descend(Depth, Parent) end) || _ <- lists:seq(1, Count)],
    [receive waiting -> ok end || _ <- Pids],
    Peak = resident(),
    [Pid ! go || Pid <- Pids],
    [receive Depth -> ok end || _ <- Pids],
    Peak.

descend(0, Parent) -> Parent ! waiting, receive go -> 0 end;
descend(Depth, Parent) -> 1 + descend(Depth - 1, Parent).

mailbox(Count) ->
    Parent = self(),
    spawn_link(fun() -> send(Count, Parent) end),
    receive {0, _} -> ok end,
    Peak = resident(),
    take(Count),
    Peak.

send(-1, _) -> ok;
send(Number, To) -> To ! {Number, [payload]}, send(Number - 1, To).

take(0) -> ok;
take(Number) -> receive {Number, _} -> take(Number - 1) end.

%% Each connection has two sockets.
sockets(Count) ->
    Options = [binary, {active, false}],
    {ok, Listener} = gen_tcp:listen(0, [{ip, loopback} | Options]),
    {ok, Port} = inet:port(Listener),
    Pairs = [begin
                 {ok, Client} = gen_tcp:connect({127, 0, 0, 1}, Port, Options),
                 {ok, Server} = gen_tcp:accept(Listener),
                 {Client, Server}
             end || _ <- lists:seq(1, Count)],
    [ok = gen_tcp:send(Client, <<"ping">>) || {Client, _} <- Pairs],
    [{ok, <<"ping">>} = gen_tcp:recv(Server, 4) || {_, Server} <- Pairs],
    resident().

soak(End, Rounds) ->
    Work = [fun() -> waiting(500, 100) end, fun() -> mailbox(5000) end, fun() -> sockets(5) end,
            fun tables/0, fun timers/0, fun() -> code(Rounds) end, fun texts/0],
    Monitors = [element(2, spawn_monitor(Fun)) || Fun <- Work],
    [receive {'DOWN', Monitor, _, _, Reason} -> normal = Reason end || Monitor <- Monitors],
    timer:sleep(200),
    case erlang:monotonic_time(second) < End of
        true -> soak(End, Rounds + 1);
        false -> Rounds
    end.

tables() ->
    Own = ets:new(own, [ordered_set]),
    [ets:insert(Table, {rand:uniform(2000), rand:bytes(200), make_ref()}) || _ <- lists:seq(1, 1000), Table <- [cache, Own]],
    persistent_term:put(?MODULE, ets:tab2list(Own)).

timers() ->
    [erlang:cancel_timer(erlang:send_after(60000, self(), {late, rand:bytes(100)})) || _ <- lists:seq(1, 500)],
    [erlang:send_after(3600000, self(), never) || _ <- lists:seq(1, 500)],
    [demonitor(monitor(process, init, [{alias, demonitor}])) || _ <- lists:seq(1, 500)].

%% A new version each time, with a literal and a fun of its own.
code(Version) ->
    Source = ["-module(changing).", "-export([f/0]).", io_lib:format("f() -> fun() -> ~w end.", [lists:seq(Version, Version + 100)])],
    Forms = [element(2, erl_parse:parse_form(element(2, erl_scan:string(lists:flatten(Line))))) || Line <- Source],
    {ok, Module, Beam} = compile:forms(Forms),
    code:purge(Module),
    {module, Module} = code:load_binary(Module, "changing", Beam),
    [Version | _] = (Module:f())().

texts() ->
    Text = binary:encode_hex(rand:bytes(5000)),
    Text = zlib:gunzip(zlib:gzip(Text)),
    re:run(Text, binary:part(Text, 100, 8), [global]),
    {ok, File} = file:open("/dev/null", [write, raw]),
    ok = file:write(File, term_to_binary(Text)).

resident() ->
    {ok, Status} = file:read_file("/proc/self/status"),
    {match, [Kilobytes]} = re:run(Status, "VmRSS:\\s*(\\d+)", [{capture, all_but_first, binary}]),
    binary_to_integer(Kilobytes) div 1024.
