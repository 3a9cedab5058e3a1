%% gen_tcp and gen_udp on the loopback interface.
%% test: no-qemu -- qemu lacks socket options, and drops empty datagrams
-module(sockets).
-export([main/1]).

-define(LOOPBACK, {127, 0, 0, 1}).

main(_) ->
    passive(),
    active(),
    packets(),
    options(),
    accepting(),
    closing(),
    back_pressure(),
    sending_files(),
    datagrams(),
    local(),
    names().

show(Label, Value) -> io:format("~s: ~0p~n", [Label, anonymous(Value)]).

anonymous(Port) when is_port(Port) -> socket;
anonymous([Head | Tail]) -> [anonymous(Head) | anonymous(Tail)];
anonymous(Tuple) when is_tuple(Tuple) -> list_to_tuple(anonymous(tuple_to_list(Tuple)));
anonymous(Other) -> Other.

next() -> receive Message -> Message after 5000 -> silence end.
next(Count) -> [next() || _ <- lists:seq(1, Count)].
nothing() -> receive Message -> Message after 30 -> nothing end.

numbers(Rounds) -> binary:copy(<< <<N:32>> || N <- lists:seq(1, 1000) >>, Rounds).

listen(Options) ->
    {ok, Listener} = gen_tcp:listen(0, [binary, {active, false}, {ip, ?LOOPBACK} | Options]),
    {ok, Port} = inet:port(Listener),
    {Listener, Port}.

%% The options are for the accepted end, which comes second.
pair(Options) ->
    {Listener, Port} = listen(Options),
    {ok, Client} = gen_tcp:connect(?LOOPBACK, Port, [binary, {active, false}, {nodelay, true}]),
    {ok, Server} = gen_tcp:accept(Listener),
    ok = gen_tcp:close(Listener),
    {Client, Server}.

passive() ->
    {Client, Server} = pair([]),
    show(timeouts, [gen_tcp:recv(Server, 0, Timeout) || Timeout <- [0, 10]]),
    ok = gen_tcp:send(Client, ["ab", <<"cd">>, $e]),
    show(counts, [gen_tcp:recv(Server, 2), gen_tcp:recv(Server, 9, 10), gen_tcp:unrecv(Server, "x"), gen_tcp:recv(Server, 0)]),
    show(bad, [gen_tcp:recv(Server, 1 bsl 27), gen_tcp:accept(Server)]),
    show(addresses, inet:peername(Client) =:= inet:sockname(Server)),
    show(statistics, [inet:getstat(Socket) || Socket <- [Client, Server]]),
    Large = numbers(1000),
    ok = gen_tcp:send(Client, Large),
    show(large, gen_tcp:recv(Server, byte_size(Large)) =:= {ok, Large}),
    [begin
         ok = inet:setopts(Server, Options),
         ok = gen_tcp:send(Client, "abc"),
         show(form, gen_tcp:recv(Server, 3))
     end || Options <- [[{header, 2}], [{header, 4}], [list]]].

active() ->
    {Client, Server} = pair([{packet, 1}]),
    ok = gen_tcp:send(Client, [[1, N] || N <- lists:seq(1, 6)]),
    ok = inet:setopts(Server, [{active, once}]),
    show(once, [next(), nothing(), inet:getopts(Server, [active])]),
    ok = inet:setopts(Server, [{active, 2}]),
    show(count, next(3)),
    ok = inet:setopts(Server, [{active, true}, {deliver, port}, list]),
    show(always, [next(3), gen_tcp:recv(Server, 0)]),
    show(adding, [inet:setopts(Server, [{active, N}]) || N <- [32767, 1, -32760]]),
    show(sum, inet:getopts(Server, [active])),
    ok = inet:setopts(Server, [{active, -9}]),
    show(used_up, next()),
    ok = gen_tcp:close(Client),
    ok = inet:setopts(Server, [{active, once}]),
    show(closed, [next(), gen_tcp:send(Server, "x"), erlang:port_info(Server)]).

packets() ->
    Received = fun(Options, Bytes) ->
        {Client, Server} = pair([{active, true} | Options]),
        ok = gen_tcp:send(Client, Bytes),
        ok = gen_tcp:close(Client),
        fun Collect() -> case next() of {tcp_closed, Server} -> []; Message -> [Message | Collect()] end end()
    end,
    Request = "GET /a HTTP/1.1\r\nHost: b\r\nX-y: c\r\n d\r\n\r\nHTTP/1.0 200 OK\r\n\r\nbad\r\n",
    [show(packets, Received(Options, Bytes))
     || {Options, Bytes} <- [{[{packet, 2}], [0, 0, 0, 2, "ab", 0, 9]},
                             {[{packet, 4}, {read_ahead, false}], [0, 0, 0, 1, "a", 0, 0, 0, 2, "bc"]},
                             {[{packet, 4}, {packet_size, 2}], [0, 0, 0, 3, "abc"]},
                             {[{packet, line}], "a\nbc\r\nd"},
                             {[{packet, line}, {buffer, 4}], "abcdefghi\n"},
                             {[{packet, http}], Request},
                             {[{packet, http_bin}], Request},
                             {[{packet, ssl_tls}], [22, 3, 3, 0, 2, "ab"]},
                             {[{packet, asn1}], [4, 2, "ab"]},
                             {[{packet, tpkt}], [3, 0, 0, 5, "a", 9, 9, 9, 9]}]],
    {Client, Server} = pair([{packet, http_bin}]),
    ok = gen_tcp:send(Client, "PUT * HTTP/1.1\r\n\r\nbody"),
    show(switching, [gen_tcp:recv(Server, 0), gen_tcp:recv(Server, 0), gen_tcp:recv(Server, 4),
                     inet:setopts(Server, [{packet, raw}]), gen_tcp:recv(Server, 4)]),
    show(headers, [begin
                       ok = inet:setopts(Server, [{packet, Size}]),
                       ok = gen_tcp:send(Server, "ab"),
                       gen_tcp:recv(Client, Size + 2)
                   end || Size <- [1, 2, 4]]).

options() ->
    Names = [active, buffer, delay_send, deliver, dontroute, exit_on_close, header, high_msgq_watermark,
             high_watermark, keepalive, linger, low_msgq_watermark, low_watermark, mode, nodelay, nopush, packet,
             packet_size, priority, read_ahead, read_packets, recvtos, recvttl, reuseaddr, reuseport, send_timeout,
             send_timeout_close, show_econnreset, tos, ttl, bind_to_device, exclusiveaddruse, netns, broadcast,
             multicast_ttl, multicast_loop, ipv6_v6only, {raw, 6, 1, 4}],
    Each = fun(Socket) -> [inet:getopts(Socket, [Name]) || Name <- Names] end,
    {Client, Server} = pair([{nodelay, true}, {keepalive, true}, {linger, {true, 3}}, {priority, 2}, {tos, 16},
                             {ttl, 9}, {send_timeout, 70}, {low_watermark, 9000}, {delay_send, true}, {recbuf, 20000}]),
    show(defaults, Each(Client)),
    show(inherited, Each(Server)),
    show(changed, [inet:setopts(Server, [{nodelay, false}, {raw, 1, 9, <<0:32>>}, {keepidle, 7}, {high_watermark, 5}]),
                   inet:getopts(Server, [nodelay, keepalive, keepidle, low_watermark])]),
    show(refused, [inet:setopts(Server, [Option]) || Option <- [{ttl, 999}, {keepcnt, -1}, {packet, 3}, x]]),
    {ok, Datagram} = gen_udp:open(0, [{ip, ?LOOPBACK}]),
    show(datagram, Each(Datagram)),
    show(status, [prim_inet:getstatus(Socket) || Socket <- [Client, Datagram, element(1, listen([]))]]).

accepting() ->
    Self = self(),
    {Listener, Port} = listen([]),
    show(timeouts, [gen_tcp:accept(Listener, Timeout) || Timeout <- [0, 10]]),
    Acceptor = fun(Timeout) ->
        Pid = spawn(fun() -> Self ! gen_tcp:accept(Listener, Timeout) end),
        fun Wait() -> process_info(Pid, status) =:= {status, waiting} orelse (erlang:yield() andalso Wait()) end(),
        Pid
    end,
    [Doomed | _] = [Acceptor(Timeout) || Timeout <- [infinity, infinity, 500, 60000]],
    exit(Doomed, kill),
    show(impatient, next()),
    {ok, Client} = gen_tcp:connect("localhost", Port, [{active, false}]),
    show(accepted, [next(), gen_tcp:recv(Client, 0)]),
    show(in_use, gen_tcp:listen(Port, [{ip, ?LOOPBACK}])),
    ok = gen_tcp:close(Listener),
    show(closed, [next(), gen_tcp:accept(Listener), gen_tcp:connect(?LOOPBACK, Port, [])]).

closing() ->
    {Client, Server} = pair([{exit_on_close, false}]),
    ok = gen_tcp:send(Client, "last"),
    ok = gen_tcp:shutdown(Client, write),
    show(half_closed, [gen_tcp:recv(Server, 0), gen_tcp:recv(Server, 0), gen_tcp:send(Server, "reply"),
                       gen_tcp:close(Server), gen_tcp:recv(Client, 0), gen_tcp:recv(Client, 0), gen_tcp:recv(Client, 0),
                       gen_tcp:send(Client, "x"), gen_tcp:send(Client, "x"), inet:peername(Client)]),
    [begin
         {Resetting, Reset} = pair([{show_econnreset, Show}]),
         ok = inet:setopts(Resetting, [{linger, {true, 0}}]),
         ok = gen_tcp:close(Resetting),
         show(reset, [gen_tcp:recv(Reset, 0), inet:setopts(Reset, [{active, true}]), next()])
     end || Show <- [false, true]],
    {Reader, Writer} = pair([]),
    Owner = spawn(fun() -> receive go -> gen_tcp:send(Writer, <<0:(8 * 20000000)>>) end end),
    ok = gen_tcp:controlling_process(Writer, Owner),
    Owner ! go,
    show(flushed_after_exit, [byte_size(element(2, gen_tcp:recv(Reader, 20000000))), gen_tcp:recv(Reader, 0)]).

back_pressure() ->
    Block = <<0:(8 * 100000)>>,
    Fill = fun Fill(Socket) -> case gen_tcp:send(Socket, Block) of ok -> Fill(Socket); Error -> Error end end,
    {_, Patient} = pair([{send_timeout, 20}]),
    show(send_timeout, [Fill(Patient), inet:getstat(Patient, [send_pend]) > {ok, [{send_pend, 0}]},
                        inet:setopts(Patient, [{linger, {true, 0}}]), gen_tcp:close(Patient)]),
    {_, Impatient} = pair([{send_timeout, 20}, {send_timeout_close, true}]),
    show(send_timeout_close, [Fill(Impatient), gen_tcp:send(Impatient, "x")]),
    {Client, Server} = pair([{packet, 4}]),
    ok = inet:setopts(Client, [{packet, 4}]),
    [spawn(fun() -> [ok = gen_tcp:send(Client, [Sender, N, Block]) || N <- lists:seq(1, 50)] end) || Sender <- "abcd"],
    timer:sleep(50),
    Got = [begin {ok, <<Sender, N, _/binary>>} = gen_tcp:recv(Server, 0), {Sender, N} end || _ <- lists:seq(1, 200)],
    show(in_order, [[N || {From, N} <- Got, From =:= Sender] =:= lists:seq(1, 50) || Sender <- "abcd"]),
    Self = self(),
    spawn(fun() -> Self ! Fill(Client) end),
    timer:sleep(50),
    ok = gen_tcp:close(Server),
    show(blocked_sender, next()).

sending_files() ->
    Bytes = numbers(3000),
    ok = file:write_file("sent", Bytes),
    {Client, Server} = pair([]),
    Self = self(),
    spawn(fun() -> Self ! gen_tcp:recv(Server, byte_size(Bytes) + 4) =:= {ok, <<Bytes/binary, 2:32>>} end),
    {ok, File} = file:open("sent", [raw]),
    show(sendfile, [file:sendfile("sent", Client), file:sendfile(File, Client, 4, 4, []), next()]).

datagrams() ->
    Open = fun(Options) ->
        {ok, Socket} = gen_udp:open(0, [binary, {ip, ?LOOPBACK}, {active, false} | Options]),
        {Socket, element(2, inet:port(Socket))}
    end,
    {{Sender, From}, {Receiver, To}} = {Open([]), Open([])},
    Plain = fun(Tuple) -> [Element || Element <- tuple_to_list(Tuple), Element =/= From] end,
    Receive = fun() -> Plain(element(2, gen_udp:recv(Receiver, 0))) end,
    show(timeouts, [gen_udp:recv(Receiver, 0, Timeout) || Timeout <- [0, 10]]),
    [ok = gen_udp:send(Sender, ?LOOPBACK, To, Data) || Data <- ["a", [], ["b", <<0:8000>>], "c", "d"]],
    show(passive, [Receive(), Receive(), byte_size(lists:last(Receive()))]),
    ok = inet:setopts(Receiver, [{active, 2}, list]),
    show(active, [Plain(Message) || Message <- next(3)]),
    ok = inet:setopts(Receiver, [{recvttl, true}, {recvtos, true}]),
    ok = gen_udp:send(Sender, {?LOOPBACK, To}, [{ttl, 7}, {tos, 8}], "e"),
    show(ancillary, Receive()),
    show(too_long, gen_udp:send(Sender, ?LOOPBACK, To, <<0:(8 * 70000)>>)),
    ok = gen_udp:connect(Sender, ?LOOPBACK, To),
    show(connected, [gen_udp:send(Sender, "f"), Receive(), gen_udp:close(Receiver), gen_udp:send(Sender, "g"),
                     gen_udp:recv(Sender, 0, 1000)]).

local() ->
    {ok, Listener} = gen_tcp:listen(0, [{ifaddr, {local, "stream"}}, {active, false}]),
    {ok, Client} = gen_tcp:connect({local, "stream"}, 0, []),
    {ok, Server} = gen_tcp:accept(Listener),
    show(local_stream, [gen_tcp:send(Server, "a"), next(), inet:peername(Client), inet:peername(Server)]),
    {ok, Named} = gen_udp:open(0, [{ifaddr, {local, "datagram"}}]),
    show(local_datagram, [gen_udp:send(Named, {local, "datagram"}, 0, "b"), next()]),
    %% A machine may have no IPv6, which both sides then report alike.
    case gen_udp:open(0, [inet6, {ip, loopback}]) of
        {ok, Six} ->
            {ok, Address} = inet:sockname(Six),
            show(inet6, [gen_udp:send(Six, Address, "c"), erlang:delete_element(4, next())]);
        Error ->
            show(inet6, Error)
    end.

names() ->
    show(localhost, [inet:getaddr("localhost", inet), element(1, inet:gethostbyaddr(?LOOPBACK))]),
    show(host, inet:gethostname()),
    show(services, [inet:getservbyname(ssh, tcp), inet:getservbyport(22, tcp), inet:getservbyname(none, tcp)]),
    {ok, Interfaces} = inet:getifaddrs(),
    show(loopback, [proplists:get_value("lo", Interfaces), inet:ifget("lo", [addr, netmask, flags, mtu])]).
