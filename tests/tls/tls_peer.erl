%% One end of a TLS connection, for tests/executables/tls_peers.rs. The environment holds the
%% certificates and the key.
-module(tls_peer).
-export([server/1, client/1, called/0, caller/0]).

-define(LOOPBACK, {127, 0, 0, 1}).

%% Prints its port, and answers one line with the same line backwards.
server([Version]) ->
    {KeyType, Key, _} = pem("KEY"),
    Own = [{ip, ?LOOPBACK}, {cert, element(2, pem("CERTIFICATE"))}, {key, {KeyType, Key}}],
    {ok, Listener} = ssl:listen(0, Own ++ options(Version)),
    {ok, {_, Port}} = ssl:sockname(Listener),
    io:format("~b~n", [Port]),
    {ok, Accepted} = ssl:transport_accept(Listener),
    {ok, Socket} = ssl:handshake(Accepted),
    {ok, Line} = ssl:recv(Socket, 0),
    ok = ssl:send(Socket, [lists:reverse(string:chomp(Line)), $\n]),
    ok = ssl:close(Socket),
    halt().

%% Sends one line, and prints the answer.
client([Version, Port]) ->
    {_, Certificate, _} = pem("AUTHORITY"),
    Trust = [{verify, verify_peer}, {cacerts, [Certificate]}, {server_name_indication, "localhost"}],
    {ok, Socket} = ssl:connect(?LOOPBACK, list_to_integer(Port), Trust ++ options(Version)),
    ok = ssl:send(Socket, "hello\n"),
    {ok, Line} = ssl:recv(Socket, 0),
    io:put_chars(Line),
    halt().

options(Version) ->
    {ok, _} = application:ensure_all_started(ssl),
    [{versions, [list_to_atom(Version)]}, {active, false}, {packet, line}].

pem(Variable) ->
    hd(public_key:pem_decode(list_to_binary(os:getenv(Variable)))).

called() ->
    io:format("up~n").

caller() ->
    Large = rand:bytes(1000000),
    Large = erpc:call(called@localhost, erlang, hd, [[Large]]),
    {ok, {net_address, _, _, Protocol, _}} = net_kernel:node_info(called@localhost, address),
    io:format("~w~n", [Protocol]),
    halt().
