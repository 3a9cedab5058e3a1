%% A keep-alive HTTP server on loopback. It prints its port and process id, and serves until killed.
%%
%% `passive` lets the socket parse each line, as Mochiweb and Elli do. `active` takes raw data one
%% message at a time under an idle timer, as Cowboy does.
-module(http_server).
-export([main/1]).

-define(IDLE, 60000).

main([Style]) ->
    Options = [binary, {ip, loopback}, {active, false}, {nodelay, true}, {backlog, 1024}],
    {ok, Listener} = gen_tcp:listen(0, Options),
    {ok, Port} = inet:port(Listener),
    [spawn(fun() -> accept(Listener, Style) end) || _ <- lists:seq(1, 8)],
    io:format("~b ~s~n", [Port, os:getpid()]),
    timer:sleep(infinity).

accept(Listener, Style) ->
    {ok, Socket} = gen_tcp:accept(Listener),
    spawn(fun() -> accept(Listener, Style) end),
    case Style of
        "passive" -> ok = inet:setopts(Socket, [{packet, http_bin}]), passive(Socket, none, #{});
        "active" -> active(Socket, <<>>)
    end.

passive(Socket, Path, Headers) ->
    case gen_tcp:recv(Socket, 0, ?IDLE) of
        {ok, {http_request, _, {abs_path, New}, _}} -> passive(Socket, New, #{});
        {ok, {http_header, _, Name, _, Value}} -> passive(Socket, Path, Headers#{Name => Value});
        {ok, http_eoh} -> respond(Socket, Path, Headers), passive(Socket, none, #{});
        _ -> gen_tcp:close(Socket)
    end.

active(Socket, Buffer) ->
    case binary:split(Buffer, <<"\r\n\r\n">>) of
        [Head, Rest] ->
            [Line | Fields] = binary:split(Head, <<"\r\n">>, [global]),
            [_, Path, _] = binary:split(Line, <<" ">>, [global]),
            respond(Socket, Path, maps:from_list([list_to_tuple(binary:split(Field, <<": ">>)) || Field <- Fields])),
            active(Socket, Rest);
        [_] ->
            _ = inet:setopts(Socket, [{active, once}]),
            receive
                {tcp, Socket, Data} -> active(Socket, <<Buffer/binary, Data/binary>>);
                {tcp_closed, Socket} -> ok
            after ?IDLE -> ok
            end
    end.

respond(Socket, Path, Headers) ->
    Body = json:encode(#{path => Path, headers => map_size(Headers), message => <<"Hello, world">>}),
    gen_tcp:send(Socket, [<<"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: ">>,
                          integer_to_binary(iolist_size(Body)), <<"\r\n\r\n">>, Body]).
