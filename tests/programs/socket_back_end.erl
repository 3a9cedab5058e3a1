%% gen_tcp and gen_udp on top of the socket module.
-module(socket_back_end).
-export([main/1]).

-define(OPTIONS, [{inet_backend, socket}, binary, {ip, loopback}]).

main(_) ->
    modes(),
    bulk(),
    many(),
    datagrams(),
    show([inet:getifaddrs([{inet_backend, socket}]) =/= {ok, []}, inet:getiflist([{inet_backend, socket}])]).

modes() ->
    {A, B} = pair([{packet, 2}, {active, false}]),
    [ok = gen_tcp:send(A, Text) || Text <- ["passive", "once", "counted", "twice", "active"]],
    show(gen_tcp:recv(B, 0)),
    [begin ok = inet:setopts(B, [{active, Mode}]), show([next(B) || _ <- lists:seq(1, Count)]) end
     || {Mode, Count} <- [{once, 1}, {2, 3}, {true, 1}]],
    show([gen_tcp:recv(A, 0, 10), inet:getopts(A, [packet, nodelay, keepalive, linger]), inet:getstat(A, [send_oct])]),
    ok = gen_tcp:close(A),
    show(next(B)).

bulk() ->
    {A, B} = pair([{packet, 4}, {active, false}]),
    Data = << <<N:32>> || N <- lists:seq(1, 1 bsl 19) >>,
    ok = file:write_file("data", Data),
    spawn_link(fun() -> ok = gen_tcp:send(A, [Data, Data]) end),
    show(gen_tcp:recv(B, 0) =:= {ok, <<Data/binary, Data/binary>>}),
    [ok = inet:setopts(Socket, [{packet, raw}]) || Socket <- [A, B]],
    spawn_link(fun() -> {ok, _} = file:sendfile("data", A) end),
    show(gen_tcp:recv(B, byte_size(Data)) =:= {ok, Data}).

%% A report of the poller that went missing would leave one of these waiting.
many() ->
    Parent = self(),
    Converse = fun() ->
        {A, B} = pair([{packet, 1}, {active, true}]),
        ok = gen_tcp:send(A, <<0>>),
        Parent ! {self(), rally(A, B)}
    end,
    show(lists:usort([receive {Pid, Last} -> Last end || Pid <- [spawn_link(Converse) || _ <- lists:seq(1, 20)]])).

rally(A, B) ->
    receive
        {tcp, _, <<100>>} -> gen_tcp:close(A), next(B);
        {tcp, Socket, <<N>>} -> ok = gen_tcp:send(Socket, <<(N + 1)>>), rally(A, B)
    end.

datagrams() ->
    {ok, A} = gen_udp:open(0, ?OPTIONS ++ [{active, false}]),
    {ok, B} = gen_udp:open(0, ?OPTIONS ++ [{active, true}]),
    [{ok, PortA}, {ok, PortB}] = [inet:port(Socket) || Socket <- [A, B]],
    [ok = gen_udp:send(A, {127, 0, 0, 1}, PortB, Text) || Text <- ["one", "two"]],
    show([receive {udp, B, Host, PortA, Data} -> {Host, Data} end || _ <- "12"]),
    ok = gen_udp:send(B, {127, 0, 0, 1}, PortA, "back"),
    {ok, {_, PortB, Reply}} = gen_udp:recv(A, 0),
    show([Reply, gen_udp:recv(A, 0, 10), gen_udp:close(A), gen_udp:close(B)]).

pair(Options) ->
    {ok, Listener} = gen_tcp:listen(0, ?OPTIONS ++ Options),
    {ok, Port} = inet:port(Listener),
    {ok, Client} = gen_tcp:connect({127, 0, 0, 1}, Port, ?OPTIONS ++ Options),
    {ok, Server} = gen_tcp:accept(Listener),
    ok = gen_tcp:close(Listener),
    {Client, Server}.

next(Socket) ->
    receive
        {tcp, Socket, Data} -> Data;
        {Event, Socket} -> Event
    end.

show(Term) -> io:format("~kp~n", [Term]).
