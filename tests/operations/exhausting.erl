%% Uses up what the node has a limited amount of.
-module(exhausting).
-export([recoverable/0, fatal/1]).

%% Each of these must give BEAM's error, and work again once there is room.
recoverable() ->
    logger:set_primary_config(level, none),
    %% The code is loaded first, as that takes processes and ports.
    Attempts = fun() -> [attempt(Open) || Open <- port_openers()] end,
    Attempts(),
    Wait = fun() -> receive stop -> ok end end,
    Pids = fill(fun() -> spawn_monitor(Wait) end),
    Full = erlang:system_info(process_count) =:= erlang:system_info(process_limit),
    Spawns = [attempt(Spawn)
              || Spawn <- [fun() -> spawn(Wait) end, fun() -> spawn_link(Wait) end, fun() -> spawn_opt(Wait, [monitor]) end]],
    Request = spawn_request(Wait),
    Reply = receive {spawn_reply, Request, Outcome, Result} -> {Outcome, Result} end,
    [begin Pid ! stop, receive {'DOWN', Monitor, _, _, _} -> ok end end || {Pid, Monitor} <- Pids],
    io:format("processes: ~w~n", [{Full, Spawns, Reply, is_pid(spawn(Wait))}]),
    Ports = fill(fun() -> open_port({spawn_driver, "ram_file_drv"}, []) end),
    Refusals = {erlang:system_info(port_count) =:= erlang:system_info(port_limit), Attempts()},
    lists:foreach(fun port_close/1, Ports),
    io:format("ports: ~w~n", [{Refusals, Attempts()}]),
    Limit = erlang:system_info(ets_limit),
    io:format("tables: ~w~n", [{Limit, length([ets:new(table, []) || _ <- lists:seq(1, 2 * Limit)])}]),
    halt().

port_openers() ->
    [fun() -> gen_tcp:listen(0, [{ip, loopback}]) end, fun() -> gen_udp:open(0, [{ip, loopback}]) end,
     fun() -> open_port({spawn_executable, "/bin/cat"}, []) end].

attempt(Make) ->
    try Make() of
        {error, Reason} -> {error, Reason};
        _ -> ok
    catch error:Reason -> Reason
    end.

fill(Make) ->
    try Make() of Made -> [Made | fill(Make)] catch error:system_limit -> [] end.

%% Each of these must end the node with a crash dump.
fatal([What]) ->
    io:format("survived: ~P~n", [catch exhaust(What), 10]),
    halt().

exhaust("atoms") -> forever(fun(Number, _) -> list_to_atom(integer_to_list(Number)) end, none);
exhaust("decoded_atoms") -> forever(fun(Number, _) -> binary_to_term(<<131, (new_atom(Number))/binary>>) end, none);
exhaust("atoms_from_a_peer") ->
    mock_peer:start_node(#{}),
    Node = 'mock@127.0.0.1',
    Socket = mock_peer:connect(Node, headers),
    Send = mock_peer:frame({22, mock_peer:pid(Node, 1), self()}),
    forever(fun(Number, _) -> ok = gen_tcp:send(Socket, [Send, new_atom(Number)]), receive _ -> ok end end, none);
exhaust("huge_binary") -> <<0:(erlang:system_info(wordsize) bsl 33)>>;
exhaust("growing_binary") -> forever(fun(_, Binary) -> <<Binary/binary, 0:1000000/unit:8>> end, <<>>);
exhaust("recursion") -> descend(erlang:unique_integer());
exhaust("list") -> forever(fun(_, List) -> lists:duplicate(10000, x) ++ List end, []);
exhaust("table") ->
    Value = lists:seq(1, 200),
    forever(fun(Number, Table) -> ets:insert(Table, {Number, Value}), Table end, ets:new(table, []));
exhaust("updated_table") ->
    Value = lists:seq(1, 200),
    Grow = fun(Number, Table) -> ets:insert(Table, {Number, []}), ets:update_element(Table, Number, {2, Value}), Table end,
    forever(Grow, ets:new(table, [])).

new_atom(Number) ->
    Name = integer_to_binary(Number),
    <<119, (byte_size(Name)), Name/binary>>.

forever(Step, State) -> forever(Step, 0, State).

forever(_, -1, State) -> State;
forever(Step, Number, State) -> forever(Step, Number + 1, Step(Number, State)).

%% With no way out that it can see, the compiler would make a loop of this.
descend(-1) -> 0;
descend(Depth) -> Depth bxor descend(Depth + 1).
