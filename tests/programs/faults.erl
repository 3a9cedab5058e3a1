%% A full disk, no descriptors left, and a node that is killed while it writes.
%% test: apps mnesia
%% test: skip gc yield migrate interpreted -- the work is in native functions and other nodes
-module(faults).
-export([main/1]).

main(_) ->
    logger:set_primary_config(level, none),
    full_disk(),
    killed_writer(),
    no_descriptors().

full_disk() ->
    io:format("~w~n", [file:write_file("/dev/full", <<"x">>)]),
    [begin
         {ok, File} = file:open("/dev/full", [write | Modes]),
         Written = file:write(File, <<"x">>),
         io:format("~w ~w ~w~n", [Modes, Written, file:close(File)])
     end || Modes <- [[], [raw], [raw, delayed_write], [compressed]]].

%% Whatever was acknowledged must be there after the repair.
killed_writer() ->
    {Peer, Call} = start_node(),
    ok = Call(mnesia, create_schema, [[nonode@nohost]]),
    ok = Call(mnesia, start, []),
    [{atomic, ok} = Call(mnesia, create_table, [Copies, [{Copies, [nonode@nohost]}]]) || Copies <- tables()],
    Write = fun(Send, Keys) -> [Send(mnesia, dirty_write, [{Table, Key, Key}]) || Key <- Keys, Table <- tables()] end,
    Write(Call, lists:seq(1, 200)),
    ok = Call(mnesia, sync_log, []),
    Victim = Call(os, getpid, []),
    Monitor = monitor(process, Peer),
    spawn(fun() -> catch Write(Call, lists:seq(201, 100000)) end),
    timer:sleep(50),
    os:cmd("kill -9 " ++ Victim),
    receive {'DOWN', Monitor, _, _, _} -> ok end,
    %% Repairs are reported to the user, with paths and counts that vary.
    {ok, Silence} = file:open("/dev/null", [write]),
    Output = group_leader(),
    group_leader(Silence, self()),
    {Successor, Ask} = start_node(),
    ok = Ask(mnesia, start, []),
    ok = Ask(mnesia, wait_for_tables, [tables(), infinity]),
    Kept = [lists:all(fun(Key) -> Ask(mnesia, dirty_read, [Table, Key]) =:= [{Table, Key, Key}] end, lists:seq(1, 200))
            || Table <- tables()],
    peer:stop(Successor),
    group_leader(Output, self()),
    io:format("~w~n", [Kept]).

start_node() ->
    {ok, Peer, _} = peer:start(#{connection => standard_io, args => ["-mnesia", "dir", "\"db\""]}),
    {Peer, fun(Module, Function, Arguments) -> peer:call(Peer, Module, Function, Arguments, infinity) end}.

tables() -> [disc_copies, disc_only_copies].

no_descriptors() ->
    Attempts = fun() ->
        [element(1, Result) =:= ok orelse Result
         || Result <- [file:read_file("/dev/null"), file:list_dir("."), gen_tcp:listen(0, [{ip, loopback}]),
                       gen_udp:open(0, [{ip, loopback}]),
                       try {ok, open_port({spawn_executable, "/bin/true"}, [])} catch error:Reason -> {error, Reason} end]]
    end,
    %% The first round also loads the code.
    io:format("~w~n", [Attempts()]),
    os:cmd("prlimit --nofile=200 --pid " ++ os:getpid()),
    timer:sleep(200),
    Files = open_all(),
    Failures = Attempts(),
    lists:foreach(fun file:close/1, Files),
    io:format("~w~n~w~n", [Failures, Attempts()]).

open_all() ->
    case file:open("/dev/null", [read, raw]) of
        {ok, File} -> [File | open_all()];
        {error, emfile} -> []
    end.
