%% The other end of a connection to this node, played over gen_tcp. It is a hidden node, so that
%% `global` leaves it alone, unless it asks to be visible. The module is also this node's port mapper.
-module(mock_peer).
-export([start_node/1, connect/2, handshake/3, pid/2, reference/2, body/1, frame/1, frame/2, pass_through/2,
         fragments/3, send_to/3, send_raw/2, outcome/2, await/1, until/1, resident_megabytes/0]).
-export([start_link/0, register_node/3, listen_port_please/2, port_please/2, address_please/3]).

%% The mandatory flags, with monitors, spawning and aliases.
-define(PLAIN, 16#D_074F_4FBC).
-define(ATOM_CACHE_AND_FRAGMENTS, 16#80_2000).
-define(CREATION, 77).

start_node(Options) ->
    logger:set_primary_config(level, none),
    application:set_env([{kernel, [{epmd_module, ?MODULE}, {inet_dist_use_interface, {127, 0, 0, 1}},
                                   {inet_dist_listen_options, [{sndbuf, 65536}]}]}]),
    {ok, _} = net_kernel:start('main@127.0.0.1', Options),
    erlang:set_cookie(biscuit),
    ok = net_kernel:monitor_nodes(true, #{node_type => all, nodedown_reason => true}).

connect(Node, Kind) ->
    {ok, Socket} = handshake(Node, Kind, "biscuit"),
    await(fun({nodeup, Up, _}) -> Up =:= Node; (_) -> false end),
    Socket.

%% Except with `headers`, this node sends only frames that `binary_to_term` can read.
handshake(Node, Kind, Cookie) ->
    Flags = ?PLAIN bor case Kind of plain -> 0; visible -> 1; headers -> ?ATOM_CACHE_AND_FRAGMENTS end,
    Options = [binary, {active, false}, {packet, 2}, {nodelay, true}, {recbuf, 65536}],
    {ok, Socket} = gen_tcp:connect({127, 0, 0, 1}, persistent_term:get(?MODULE), Options),
    Name = atom_to_binary(Node),
    ok = gen_tcp:send(Socket, <<$N, Flags:64, ?CREATION:32, (byte_size(Name)):16, Name/binary>>),
    case gen_tcp:recv(Socket, 0) of
        {ok, <<"sok">>} -> ok;
        %% net_kernel has yet to hear that the last connection has gone.
        {ok, <<"salive">>} -> ok = gen_tcp:send(Socket, "strue")
    end,
    {ok, <<$N, _:64, Challenge:32, _/binary>>} = gen_tcp:recv(Socket, 0),
    ok = gen_tcp:send(Socket, [<<$r, 0:32>>, erlang:md5([Cookie, integer_to_list(Challenge)])]),
    maybe
        {ok, <<$a, _:16/binary>>} ?= gen_tcp:recv(Socket, 0),
        ok = inet:setopts(Socket, [{packet, 4}]),
        {ok, Socket}
    end.

pid(Node, Number) ->
    binary_to_term(<<131, 88, (body(Node))/binary, Number:32, 0:32, ?CREATION:32>>).

reference(Node, Number) ->
    binary_to_term(<<131, 90, 3:16, (body(Node))/binary, ?CREATION:32, Number:32, 0:64>>).

body(Term) ->
    <<131, Body/binary>> = term_to_binary(Term),
    Body.

frame(Control) -> <<131, 68, 0, (body(Control))/binary>>.

frame(Control, Payload) -> <<(frame(Control))/binary, (body(Payload))/binary>>.

pass_through(Control, Payloads) -> iolist_to_binary([112 | [term_to_binary(Term) || Term <- [Control | Payloads]]]).

%% The message in three fragments.
fragments(Sequence, Control, Payload) ->
    Bytes = body(Payload),
    Third = byte_size(Bytes) div 3,
    <<First:Third/binary, Second:Third/binary, Last/binary>> = Bytes,
    [<<131, 69, Sequence:64, 3:64, 0, (body(Control))/binary, First/binary>>,
     <<131, 70, Sequence:64, 2:64, Second/binary>>, <<131, 70, Sequence:64, 1:64, Last/binary>>].

%% The frame of a message from `Node` to a process of this one.
send_to(Node, Pid, Message) -> frame({22, pid(Node, 1), Pid}, Message).

send_raw(Socket, Bytes) ->
    ok = inet:setopts(Socket, [{packet, raw}]),
    gen_tcp:send(Socket, Bytes).

%% Whether the connection still carries a message, after what has been sent on it.
outcome(Node, Socket) ->
    Probe = make_ref(),
    _ = gen_tcp:send(Socket, send_to(Node, self(), Probe)),
    case await(fun({nodedown, Down, _}) -> Down =:= Node; (Message) -> Message =:= Probe end) of
        Probe -> kept;
        _ -> dropped
    end.

%% The first message that is wanted. Earlier ones are thrown away.
await(IsWanted) ->
    receive Message -> case IsWanted(Message) of true -> Message; false -> await(IsWanted) end
    after 30000 -> error(timeout)
    end.

until(IsSo) ->
    IsSo() orelse begin timer:sleep(2), until(IsSo) end.

resident_megabytes() ->
    {ok, Status} = file:read_file("/proc/self/status"),
    [_, Rest] = binary:split(Status, <<"VmRSS:">>),
    {Kilobytes, _} = string:to_integer(string:trim(Rest)),
    Kilobytes div 1024.

start_link() -> ignore.

register_node(_Name, Port, _Family) ->
    persistent_term:put(?MODULE, Port),
    {ok, 16#11223344}.

listen_port_please(_Name, _Host) -> {ok, 0}.

address_please(_Name, _Host, _Family) -> {error, nxdomain}.

port_please(_Name, _Address) -> noport.
