%% Bulk data through one TLS 1.3 connection over loopback, in messages of 1 KB to 64 KB.
-module(lib_tls).
-export([main/1]).

-define(ROUNDS, 600).
-define(SIZES, [1024, 1024, 4096, 16384, 65536]).
-define(LOOPBACK, {127, 0, 0, 1}).
-define(OPTIONS, [binary, {active, false}, {nodelay, true}, {versions, ['tlsv1.3']}]).

main([Arg]) ->
    Rounds = list_to_integer(Arg) * ?ROUNDS,
    {ok, _} = application:ensure_all_started(ssl),
    Key = [{key, {namedCurve, secp256r1}}, {digest, sha256}],
    Chain = #{root => Key, peer => Key},
    #{server_config := Server, client_config := Client} =
        public_key:pkix_test_data(#{server_chain => Chain, client_chain => Chain}),
    {ok, Listener} = ssl:listen(0, [{ip, ?LOOPBACK} | Server ++ ?OPTIONS]),
    {ok, {_, Port}} = ssl:sockname(Listener),
    spawn_link(fun() -> serve(Listener, Rounds) end),
    {ok, Socket} = ssl:connect(?LOOPBACK, Port, [{server_name_indication, disable} | Client ++ ?OPTIONS]),
    Sum = consume(Socket, Rounds * lists:sum(?SIZES), erlang:crc32(<<>>)),
    ok = ssl:close(Socket),
    io:format("~b~n", [Sum]).

serve(Listener, Rounds) ->
    {ok, Accepted} = ssl:transport_accept(Listener),
    {ok, Socket} = ssl:handshake(Accepted),
    Filler = << <<(I * 2654435761):32>> || I <- lists:seq(1, lists:max(?SIZES) div 4) >>,
    [ok = ssl:send(Socket, [<<Round:32>>, binary_part(Filler, 0, Size - 4)])
     || Round <- lists:seq(1, Rounds), Size <- ?SIZES],
    {error, closed} = ssl:recv(Socket, 0).

consume(_Socket, 0, Sum) ->
    Sum;
consume(Socket, Left, Sum) ->
    {ok, Bytes} = ssl:recv(Socket, 0),
    consume(Socket, Left - byte_size(Bytes), erlang:crc32(Sum, Bytes)).
