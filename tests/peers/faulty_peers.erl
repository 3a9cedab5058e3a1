%% Peers that break the protocol, die in the middle of a frame, lack the cookie or stop reading.
%% What this prints must be the same on the stock VM.
-module(faulty_peers).
-export([main/0]).
-import(mock_peer, [connect/2, pid/2, body/1, frame/1, frame/2, fragments/3, send_to/3, await/1, until/1]).

-define(PEER, 'mock@127.0.0.1').
%% Together they are thirty times what a connection queues.
-define(MESSAGES, 3000).
-define(MESSAGE_BYTES, 10000).

main() ->
    process_flag(trap_exit, true),
    mock_peer:start_node(#{}),
    wrong_cookie(),
    [show(Name, outcome_of(Frames)) || {Name, Frames} <- bad_frames()],
    large_frames(),
    [killed(Name, Bytes, Linger) || {Name, Bytes} <- unfinished(), Linger <- [false, true]],
    slow_node(),
    slow_socket(),
    [send_timeout(Closes) || Closes <- [false, true]],
    silent_node(),
    halt().

wrong_cookie() ->
    show(wrong_cookie, {mock_peer:handshake(?PEER, plain, "cracker"), nodes(connected)}),
    show(right_cookie, outcome_of([])).

bad_frames() ->
    {From, To} = {pid(?PEER, 1), spawn(timer, sleep, [infinity])},
    Send = {22, From, To},
    Terms = <<(body(Send))/binary, (body(hello))/binary>>,
    [First, Second, Last] = fragments(1, Send, "a message in three parts"),
    [{tick, [<<>>]}, {unknown_tag, [<<1, 2, 3>>]}, {unknown_header, [<<131, 71, 0, Terms/binary>>]},
     {no_control, [<<131, 68, 0>>]}, {half_a_control, [binary:part(frame(Send), 0, 12)]},
     {not_a_tuple, [frame([22, From, To], hello)]}, {empty_tuple, [frame({})]},
     {unknown_operation, [frame({99, From, To})]}, {too_few_operands, [frame({1, From})]},
     {too_many_operands, [frame({1, From, To, To})]}, {link_from_an_atom, [frame({1, from, To})]},
     {send_to_a_number, [frame({22, From, 5}, hello)]}, {monitor_without_a_reference, [frame({19, From, To, 5})]},
     {huge_tuple, [<<131, 68, 0, 105, -1:32>>]},
     {new_cache_entry, [<<131, 68, 1, 8, 5, 2, "ok", Terms/binary>>]},
     {empty_cache_entry, [<<131, 68, 1, 0, 5, Terms/binary>>]},
     {cache_entry_past_the_end, [<<131, 68, 1, 8, 5, 200, "ok">>]},
     {cache_entry_not_utf8, [<<131, 68, 1, 8, 5, 1, 255, Terms/binary>>]},
     {fragments, [First, Second, Last]}, {first_fragment_twice, [First, First]},
     {fragment_skipped, [First, Last]}, {first_fragment_missing, [Second]}].

outcome_of(Frames) ->
    Socket = connect(?PEER, headers),
    [gen_tcp:send(Socket, Frame) || Frame <- Frames],
    Outcome = mock_peer:outcome(?PEER, Socket),
    gen_tcp:close(Socket),
    Outcome =:= kept andalso await_nodedown(),
    Outcome.

large_frames() ->
    Socket = connect(?PEER, headers),
    Send = {22, pid(?PEER, 1), self()},
    Depth = 200000,
    [begin
         Deep = [binary:copy(Open, Depth), 106, binary:copy(Close, Depth)],
         ok = gen_tcp:send(Socket, [frame(Send), Deep]),
         receive Term -> show(deep, iolist_to_binary(Deep) =:= body(Term)) end
     end || {Open, Close} <- [{<<104, 1>>, <<>>}, {<<108, 1:32>>, <<106>>}, {<<116, 1:32, 106>>, <<>>}]],
    Numbers = lists:seq(1, 5000),
    Messages = [fragments(Number, Send, {part, Number}) || Number <- Numbers],
    [ok = gen_tcp:send(Socket, lists:nth(Part, Message)) || Part <- [1, 2, 3], Message <- Messages],
    show(interleaved, [receive {part, Number} -> Number end || _ <- Numbers] =:= Numbers),
    mock_peer:send_raw(Socket, <<-1:32, "more than a frame can hold">>),
    await_nodedown(),
    gen_tcp:close(Socket).

unfinished() ->
    Whole = fun(Frame) -> <<(byte_size(Frame)):32, Frame/binary>> end,
    [First, Second, _] = fragments(1, {22, pid(?PEER, 1), self()}, "a message that never arrives"),
    [{in_a_length, <<0, 0>>}, {in_a_frame, binary:part(Whole(send_to(?PEER, self(), never)), 0, 30)},
     {in_a_huge_frame, <<(1 bsl 30):32, 131, 68>>}, {between_fragments, [Whole(First), Whole(Second)]}].

%% A socket that does not linger is reset, as is that of a killed program with unread input.
killed(Name, Bytes, Resets) ->
    Socket = connect(?PEER, headers),
    Remote = pid(?PEER, 1),
    link(Remote),
    Monitors = [monitor(process, Target) || Target <- [Remote, {name, ?PEER}]],
    monitor_node(?PEER, true),
    Request = spawn_request(?PEER, erlang, self, []),
    ok = mock_peer:send_raw(Socket, Bytes),
    ok = inet:setopts(Socket, [{linger, {Resets, 0}}]),
    gen_tcp:close(Socket),
    Reasons = [receive {'EXIT', Remote, Exit} -> Exit end, receive {nodedown, ?PEER} -> nodedown end,
               receive {spawn_reply, Request, error, Error} -> Error end
               | [receive {'DOWN', Monitor, _, _, Reason} -> Reason end || Monitor <- Monitors]],
    receive {nodedown, ?PEER, _} -> ok end,
    Stray = receive Message -> Message after 0 -> none end,
    show(Name, {Reasons, Stray, outcome_of(fragments(1, {22, Remote, self()}, "the same sequence number"))}).

slow_node() ->
    Socket = connect(?PEER, plain),
    Remote = pid(?PEER, 1),
    {Sender, Sent} = start_sender(fun(Message) -> Remote ! Message end),
    until(fun() -> is_suspended(Sender) andalso erlang:send(Remote, extra, [nosuspend]) =:= nosuspend end),
    {_, Watched} = start_sender(fun(_) -> demonitor(monitor(process, Remote)) end),
    show(slow_node, {held_back(Sent), held_back(Watched), arrives_in_order(fun() -> next_payload(Socket) end)}),
    gen_tcp:close(Socket),
    await_nodedown().

next_payload(Socket) ->
    maybe
        {ok, <<112, Terms/binary>>} ?= gen_tcp:recv(Socket, 0),
        {_Control, Used} = binary_to_term(Terms, [used]),
        <<_:Used/binary, Payload/binary>> = Terms,
        true ?= byte_size(Payload) > ?MESSAGE_BYTES,
        binary_to_term(Payload)
    else
        {error, Reason} -> error(Reason);
        _ -> next_payload(Socket)
    end.

%% It neither reads nor ticks. It is visible, as `dist_util` would wait for ever to send a hidden one a tick.
silent_node() ->
    ok = net_kernel:stop(),
    until(fun() -> not is_alive() end),
    ok = net_kernel:monitor_nodes(false, #{node_type => all, nodedown_reason => true}),
    mock_peer:start_node(#{net_ticktime => 1}),
    Socket = connect(?PEER, visible),
    {_, Sent} = start_sender(fun(Message) -> erlang:send(pid(?PEER, 1), Message, [noconnect]) end),
    {nodedown, _, #{nodedown_reason := Reason}} = await_nodedown(),
    show(silent_node, {Reason, until(fun() -> counters:get(Sent, 1) =:= ?MESSAGES end)}),
    gen_tcp:close(Socket).

slow_socket() ->
    {Writer, Reader} = socket_pair([]),
    {_, Sent} = start_sender(fun(Message) -> ok = gen_tcp:send(Writer, Message) end),
    until(fun() -> inet:getstat(Writer, [send_pend]) =/= {ok, [{send_pend, 0}]} end),
    show(slow_socket, {held_back(Sent), arrives_in_order(fun() -> next_packet(Reader) end)}).

%% A send that times out has still been queued, unless the socket is closed for it.
send_timeout(Closes) ->
    {Writer, Reader} = socket_pair([{send_timeout, 50}, {send_timeout_close, Closes}]),
    Fill = fun Fill(Number) ->
        case gen_tcp:send(Writer, message(Number)) of ok -> Fill(Number + 1); Error -> {Number, Error} end
    end,
    {Count, Error} = Fill(1),
    After = case Closes of
        true -> gen_tcp:send(Writer, "more");
        false -> lists:all(fun(Number) -> next_packet(Reader) =:= message(Number) end, lists:seq(1, Count))
    end,
    show(send_timeout, {Closes, Error, Count < ?MESSAGES div 10, After}).

socket_pair(WriterOptions) ->
    Options = [binary, {active, false}, {packet, 4}, {sndbuf, 65536}, {recbuf, 65536}],
    {ok, Listener} = gen_tcp:listen(0, [{ip, loopback} | Options]),
    {ok, Port} = inet:port(Listener),
    {ok, Writer} = gen_tcp:connect({127, 0, 0, 1}, Port, WriterOptions ++ Options),
    {ok, Reader} = gen_tcp:accept(Listener),
    {Writer, Reader}.

next_packet(Socket) ->
    {ok, Packet} = gen_tcp:recv(Socket, 0),
    Packet.

start_sender(Send) ->
    Sent = counters:new(1, []),
    Each = fun(Number) -> Send(message(Number)), counters:add(Sent, 1, 1) end,
    {spawn(fun() -> lists:foreach(Each, lists:seq(1, ?MESSAGES)) end), Sent}.

message(Number) -> <<Number:32, 0:?MESSAGE_BYTES/unit:8>>.

%% The pause gives a sender that is not held back the time to show it.
held_back(Sent) ->
    timer:sleep(100),
    counters:get(Sent, 1) < ?MESSAGES div 10.

arrives_in_order(Next) ->
    lists:all(fun(Number) -> Next() =:= message(Number) end, lists:seq(1, ?MESSAGES)).

is_suspended(Pid) -> process_info(Pid, status) =:= {status, suspended}.

await_nodedown() -> await(fun({nodedown, ?PEER, _}) -> true; (_) -> false end).

show(Label, Term) -> io:format("~p: ~0p~n", [Label, Term]).
