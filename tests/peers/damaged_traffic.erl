%% Valid frames and port mapper requests with seeded damage. A connection may be dropped, but the node
%% must go on, and keep neither processes, ports nor memory. The argument is the number of cases.
-module(damaged_traffic).
-export([frames/1, epmd/1]).
-import(mock_peer, [pid/2, reference/2, body/1]).

%% Frames are damaged while they name this process, which does not exist, and then readdressed.
%% Otherwise damage to a pid could aim an exit signal at one that the node needs.
-define(STAND_IN, <<16#0ABCDEF1:32, 0:32>>).
-define(TOKEN(From), {7, label, 1, From, 0}).

frames([Count]) ->
    mock_peer:start_node(#{}),
    seq_trace:set_system_tracer(spawn(fun Drain() -> receive _ -> Drain() end end)),
    %% An undamaged run shows that the samples are valid.
    check(fun() -> 0 = connections(300, fun(Peer) -> pick(framings(pick(signals(Peer)))) end, 0) end),
    check(fun() -> io:format("~b dropped~n", [connections(list_to_integer(Count), fun damaged/1, 0)]) end),
    halt().

check(Work) ->
    rand:seed(exsss, 1),
    Counts = fun() -> [erlang:system_info(Item) || Item <- [process_count, port_count]] end,
    {Before, Resident} = {Counts(), mock_peer:resident_megabytes()},
    Work(),
    mock_peer:until(fun() -> lists:all(fun({Now, Then}) -> Now =< Then end, lists:zip(Counts(), Before)) end),
    Growth = mock_peer:resident_megabytes() - Resident,
    Growth < 100 orelse error({grew_by_megabytes, Growth}).

%% Returns how many were dropped.
connections(0, _, Dropped) ->
    Dropped;
connections(Count, MakeFrames, Dropped) ->
    Node = list_to_atom("mock" ++ integer_to_list(erlang:unique_integer([positive])) ++ "@127.0.0.1"),
    Socket = mock_peer:connect(Node, headers),
    ok = inet:setopts(Socket, [{active, true}, {linger, {true, 0}}]),
    Target = start_target(Node),
    {Left, Outcome} = cases(Count, 20, MakeFrames, Target#{node => Node, socket => Socket}),
    gen_tcp:close(Socket),
    Monitor = monitor(process, map_get(pid, Target)),
    exit(map_get(pid, Target), kill),
    receive {'DOWN', Monitor, _, _, _} -> ok end,
    connections(Left, MakeFrames, Dropped + case Outcome of dropped -> 1; kept -> 0 end).

cases(Count, Allowed, _, _) when Count =:= 0; Allowed =:= 0 ->
    {Count, kept};
cases(Count, Allowed, MakeFrames, #{node := Node, socket := Socket, pid := Pid} = Peer) ->
    [gen_tcp:send(Socket, binary:replace(Frame, ?STAND_IN, numbers(Pid), [global])) || Frame <- MakeFrames(Peer)],
    case mock_peer:outcome(Node, Socket) of
        kept -> cases(Count - 1, Allowed - 1, MakeFrames, Peer);
        dropped -> {Count - 1, dropped}
    end.

numbers(Pid) -> binary:part(body(Pid), byte_size(body(Pid)) - 12, 8).

%% A process with every kind of tie to the peer. It answers each message, with the token that it came with.
start_target(Node) ->
    {Parent, Remote} = {self(), pid(Node, 1)},
    Pid = spawn(fun() ->
        process_flag(trap_exit, true),
        register(target, self()),
        link(Remote),
        Parent ! {self(), #{pid => self(), alias => alias(), monitor => monitor(process, Remote),
                            request => spawn_request(Node, erlang, self, [], [link, monitor])}},
        answer(Remote)
    end),
    receive {Pid, Target} -> Target end.

answer(Remote) ->
    receive Message -> erlang:send(Remote, {Message, erlang:phash2(Message), seq_trace:get_token()}, [noconnect]) end,
    answer(Remote).

stand_in() -> binary_to_term(binary:replace(term_to_binary(self()), numbers(self()), ?STAND_IN)).

%% Every control message, and its payload if it has one.
signals(#{node := Node, alias := Alias, monitor := Monitor, request := Request}) ->
    {From, To, Id} = {pid(Node, 1), stand_in(), reference(Node, 1)},
    {Token, Call} = {?TOKEN(From), {lists, reverse, 1}},
    Bare = [{1, From, To}, {3, From, To, why}, {7, From, To}, {8, From, To, why}, {13, From, To, Token, why},
            {18, From, To, Token, why}, {19, From, To, Id}, {19, From, target, Id}, {20, From, To, Id},
            {21, From, To, Monitor, why}, {31, Request, To, 3, pid(Node, 2)}, {32, Request, To, 0, badopt, Token},
            {35, 1, From, To}, {36, 1, From, To}],
    Laden = [{2, '', To}, {6, From, '', target}, {12, '', To, Token}, {16, From, '', target, Token}, {22, From, To},
             {23, From, To, Token}, {24, From, To}, {25, From, To, Token}, {26, From, To}, {27, From, To, Token},
             {28, From, To, Monitor}, {29, Id, From, From, Call, [link, monitor]},
             {30, Id, From, From, Call, [{priority, low}], Token}, {33, From, Alias}, {34, From, Alias, Token},
             {37, 0, From, To}, {37, 7, From, Alias, Token}, {37, 8, From, target}, {37, 21, From, Alias}],
    Payload = [[pick(operands(Node, Alias)), pick(operands(Node, Alias))]],
    [{Control, []} || Control <- Bare] ++ [{Control, [Payload]} || Control <- Laden].

operands(Node, Alias) ->
    From = pid(Node, 1),
    [From, pid('third@127.0.0.1', 1), stand_in(), reference(Node, 1), Alias, hd(erlang:ports()), target, '', kill,
     0, -1, 255, 1 bsl 59, 1 bsl 64, 1.5, [], [link | monitor], "text", <<"bytes">>, <<1:3>>, {}, {target, node()},
     #{From => []}, maps:from_keys(lists:seq(1, 33), 0), fun lists:sum/1, fun() -> Node end, ?TOKEN(From),
     {-1, From, 1 bsl 59 - 1, x, 1 bsl 59 - 1}, {7, label, 1 bsl 64, From, -1}, {a, b, c, d, e}].

%% Each is a list of frames.
framings({Control, Payloads}) ->
    Terms = << <<(body(Term))/binary>> || Term <- [Control | Payloads] >>,
    Cached = binary:replace(Terms, body(target), <<82, 1>>, [global]),
    [[<<131, 68, 0, Terms/binary>>], [mock_peer:pass_through(Control, Payloads)],
     [<<131, 68, 2, 16#F8, 0, 9, 2, "ok", 255, 6, "target", Cached/binary>>],
     [<<131, 68, 2, 16#F8, 1, 9, 2:16, "ok", 255, 6:16, "target", Cached/binary>>, <<131, 68, 2, 16#70, 0, 9, 255, Cached/binary>>]
     | [mock_peer:fragments(rand:uniform(3), Control, Payload) || Payload <- Payloads]].

damaged(#{node := Node, alias := Alias} = Peer) ->
    {Control, Payloads} = Signal = pick(signals(Peer)),
    Operand = pick(operands(Node, Alias)),
    At = rand:uniform(tuple_size(Control)),
    case rand:uniform(10) of
        1 -> pick(framings({setelement(1, Control, rand:uniform(40) - 1), Payloads}));
        2 -> pick(framings({pick([erlang:delete_element(At, Control), erlang:insert_element(At, Control, Operand)]), Payloads}));
        3 -> pick(framings({Control, pick([[], [Operand], [Operand, Operand]])}));
        4 -> Frames = lists:append(framings(Signal)), [pick(Frames) || _ <- [1, 2, 3]];
        Kind when Kind =< 7 -> pick(framings({setelement(max(2, At), Control, Operand), Payloads}));
        _ -> Frames = pick(framings(Signal)), Chosen = pick(Frames), [case Frame of Chosen -> damage(Frame); _ -> Frame end || Frame <- Frames]
    end.

%% The node serves the port in ERL_EPMD_PORT.
epmd([Count]) ->
    Port = list_to_integer(os:getenv("ERL_EPMD_PORT")),
    Holder = request(Port, sized(registration(<<"holder">>))),
    {ok, <<118, 0, _:32>>} = gen_tcp:recv(Holder, 6),
    Silent = [request(Port, Start) || Start <- [<<>>, <<0>>, <<-1:16, $x>>]],
    Long = binary:copy(<<"n">>, 60000),
    Valid = [registration(<<"other">>), registration(<<"holder">>), <<"zholder">>, <<"n">>, <<"k">>, <<"d">>, <<"sholder">>],
    check(fun() ->
        [ask(Port, pick([damage(sized(Request)), sized(damage(Request))]))
         || _ <- lists:seq(1, list_to_integer(Count)), Request <- [pick(Valid)]]
    end),
    Cut = binary:part(registration(<<"other">>), 0, 17),
    [<<>> = ask(Port, sized(Bad)) || Bad <- [<<>>, Cut, registration(Long), registration(<<"a\nb">>), registration(<<255>>)]],
    <<119, 1>> = ask(Port, sized(<<$z, Long/binary>>)),
    <<Port:32, Names/binary>> = ask(Port, sized(<<"n">>)),
    io:put_chars(Names),
    lists:foreach(fun gen_tcp:close/1, Silent),
    halt().

registration(Name) -> <<$x, 4660:16, $M, 0, 6:16, 6:16, (byte_size(Name)):16, Name/binary, 2:16, "xy">>.

sized(Request) -> <<(byte_size(Request)):16, Request/binary>>.

request(Port, Bytes) ->
    {ok, Socket} = gen_tcp:connect({127, 0, 0, 1}, Port, [binary, {active, false}, {linger, {true, 0}}]),
    ok = gen_tcp:send(Socket, Bytes),
    Socket.

ask(Port, Bytes) ->
    Socket = request(Port, Bytes),
    _ = gen_tcp:shutdown(Socket, write),
    read_all(Socket, <<>>).

read_all(Socket, Read) ->
    case gen_tcp:recv(Socket, 0, 30000) of
        {ok, More} -> read_all(Socket, <<Read/binary, More/binary>>);
        {error, Reason} when Reason =/= timeout -> gen_tcp:close(Socket), Read
    end.

damage(Bytes) ->
    At = rand:uniform(byte_size(Bytes) + 1) - 1,
    <<Before:At/binary, After/binary>> = Bytes,
    New = pick([<<0>>, <<1>>, <<255>>, <<128>>, <<(66 + rand:uniform(55))>>, rand:bytes(1), <<-1:32>>, <<0:64>>]),
    Damaged = case {rand:uniform(8), After} of
        {1, _} -> Before;
        {2, <<_, Rest/binary>>} -> <<Before/binary, Rest/binary>>;
        {Kind, <<_:(byte_size(New))/binary, Rest/binary>>} when Kind > 3 -> <<Before/binary, New/binary, Rest/binary>>;
        _ -> <<Before/binary, New/binary, After/binary>>
    end,
    case rand:uniform(3) of 1 -> damage(Damaged); _ -> Damaged end.

pick(Choices) -> lists:nth(rand:uniform(length(Choices)), Choices).
