%% ssl, httpc and ssh on loopback, with certificates and keys made on the spot.
%% test: apps ssl inets ssh
%% test: manual -- compiling these applications takes minutes
%% test: skip gc yield migrate interpreted
-module(tls).
-export([main/1]).

-define(LOOPBACK, {127, 0, 0, 1}).

main(_) ->
    {ok, _} = application:ensure_all_started([ssl, inets, ssh]),
    Rsa = certificates({rsa, 2048, 65537}),
    Ecdsa = certificates({namedCurve, secp256r1}),
    [connect(Rsa, 'tlsv1.3', [{ciphers, [Suite]}]) || Suite <- ssl:cipher_suites(exclusive, 'tlsv1.3')],
    [connect(Ecdsa, 'tlsv1.3', [{supported_groups, [Group]}])
     || Group <- [x25519, x448, secp256r1, secp384r1, secp521r1, ffdhe2048, mlkem768, x25519mlkem768],
        lists:member(Group, ssl:groups())],
    connect(certificates({namedCurve, ed25519}), 'tlsv1.3', []),
    [connect(Keys, 'tlsv1.2', [{ciphers, [Suite]}])
     || #{key_exchange := Exchange} = Suite <- ssl:cipher_suites(all, 'tlsv1.2'),
        {Kinds, Keys} <- [{[ecdhe_rsa, dhe_rsa, rsa], Rsa}, {[ecdhe_ecdsa], Ecdsa}], lists:member(Exchange, Kinds)],
    %% Each side trusts only its own peer's root.
    [connect(Ecdsa#{client_config := maps:get(client_config, Rsa)}, Version, []) || Version <- ['tlsv1.2', 'tlsv1.3']],
    https(Ecdsa),
    ssh(),
    io:format("~w system roots~n", [try length(public_key:cacerts_get()) catch error:_ -> no end]).

certificates(Key) ->
    Options = [{key, Key}, {digest, sha256}],
    Chain = #{root => Options, intermediates => [Options], peer => Options},
    public_key:pkix_test_data(#{server_chain => Chain, client_chain => Chain}).

listen(#{server_config := Server}, Options, Serve) ->
    {ok, Listener} = ssl:listen(0, [{ip, ?LOOPBACK}, {verify, verify_peer} | Server ++ Options]),
    {ok, {_, Port}} = ssl:sockname(Listener),
    spawn_link(fun() ->
        {ok, Accepted} = ssl:transport_accept(Listener),
        [Serve(Socket) || {ok, Socket} <- [ssl:handshake(Accepted)]]
    end),
    Port.

client(#{client_config := Client}) ->
    [{verify, verify_peer}, {server_name_indication, disable} | Client].

connect(Keys, Version, Choices) ->
    Options = [binary, {active, false}, {packet, 4}, {nodelay, true}, {log_level, none}, {versions, [Version]} | Choices],
    Port = listen(Keys, Options, fun echo/1),
    Outcome = case ssl:connect(?LOOPBACK, Port, client(Keys) ++ Options) of
        {ok, Socket} ->
            Message = crypto:strong_rand_bytes(100000),
            ok = ssl:send(Socket, Message),
            {ok, Message} = ssl:recv(Socket, 0),
            {ok, [{selected_cipher_suite, Suite}]} = ssl:connection_information(Socket, [selected_cipher_suite]),
            ok = ssl:close(Socket),
            ssl:suite_to_str(Suite);
        {error, {tls_alert, {Alert, _}}} -> Alert
    end,
    io:format("~s ~w ~s~n", [Version, proplists:get_value(supported_groups, Choices, []), Outcome]).

echo(Socket) ->
    [echo(Socket) || {ok, Message} <- [ssl:recv(Socket, 0)], ok =:= ssl:send(Socket, Message)].

https(Keys) ->
    Port = listen(Keys, [{active, false}], fun(Socket) ->
        {ok, _} = ssl:recv(Socket, 0),
        ok = ssl:send(Socket, "HTTP/1.1 200 OK\r\ncontent-length: 5\r\nconnection: close\r\n\r\nhello"),
        ssl:recv(Socket, 0)
    end),
    Url = "https://127.0.0.1:" ++ integer_to_list(Port),
    {ok, {Status, _, Body}} = httpc:request(get, {Url, []}, [{ssl, client(Keys)}], []),
    io:format("~p ~s~n", [Status, Body]).

ssh() ->
    HostKey = public_key:generate_key({namedCurve, secp256r1}),
    ok = file:write_file("ssh_host_ecdsa_key", public_key:pem_encode([public_key:pem_entry_encode('ECPrivateKey', HostKey)])),
    {ok, Daemon} = ssh:daemon(?LOOPBACK, 0, [{system_dir, "."}, {user_dir, "."}, {user_passwords, [{"ann", "secret"}]},
                                             {exec, {direct, fun(Command) -> {ok, string:uppercase(Command)} end}}]),
    {port, Port} = ssh:daemon_info(Daemon, port),
    {ok, Connection} = ssh:connect(?LOOPBACK, Port, [{user, "ann"}, {password, "secret"}, {user_dir, "."},
                                                     {silently_accept_hosts, true}, {user_interaction, false}]),
    {ok, Channel} = ssh_connection:session_channel(Connection, infinity),
    success = ssh_connection:exec(Connection, Channel, "hello", infinity),
    receive {ssh_cm, Connection, {data, Channel, 0, Reply}} -> io:format("ssh: ~s~n", [Reply]) end,
    ok = ssh:close(Connection).
