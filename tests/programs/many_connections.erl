%% Sockets and programs in numbers: nothing is lost, hangs, or stays open afterwards.
%% test: apps inets
%% test: skip gc migrate -- too slow
-module(many_connections).
-export([main/1]).

-define(OPTIONS, [binary, {packet, 4}, {active, false}, {nodelay, true}]).

main(_) ->
    Before = open_things(),
    [io:format("echo ~w: ~w~n", [Active, echoes(Active)]) || Active <- [false, once, 3, true]],
    io:format("programs: ~w~n", [in_parallel(40, fun(N) -> lists:seq(1, N) =:= numbers_from_program(N) end)]),
    io:format("killed: ~w~n", [in_parallel(40, fun killed_owner/1)]),
    io:format("all closed: ~w~n", [eventually(fun() -> open_things() =:= Before end, 500)]),
    web_server().

open_things() ->
    {length(erlang:ports()), length(element(2, file:list_dir("/proc/self/fd")))}.

eventually(_, 0) -> false;
eventually(Check, Tries) -> Check() orelse (timer:sleep(10) =:= ok andalso eventually(Check, Tries - 1)).

in_parallel(Count, Fun) ->
    Monitors = [spawn_monitor(fun() -> exit(Fun(N)) end) || N <- lists:seq(1, Count)],
    lists:usort([receive {'DOWN', Monitor, _, _, Result} -> Result end || {_, Monitor} <- Monitors]).

echoes(Active) ->
    {ok, Listener} = gen_tcp:listen(0, [{ip, loopback}, {backlog, 256} | ?OPTIONS]),
    {ok, Address} = inet:sockname(Listener),
    [spawn(fun() -> accept(Listener, Active) end) || _ <- "abc"],
    Results = in_parallel(100, fun(N) -> [exchange(Address, N * Round) || Round <- lists:seq(1, 3)] end),
    ok = gen_tcp:close(Listener),
    Results.

accept(Listener, Active) ->
    maybe
        {ok, Socket} ?= gen_tcp:accept(Listener),
        spawn(fun() -> accept(Listener, Active) end),
        ok = inet:setopts(Socket, [{active, Active}, {exit_on_close, false}]),
        echo(Socket, Active),
        gen_tcp:close(Socket)
    end.

echo(Socket, false) ->
    maybe
        {ok, Packet} ?= gen_tcp:recv(Socket, 0, 30000),
        ok = gen_tcp:send(Socket, Packet),
        echo(Socket, false)
    end;
echo(Socket, Active) ->
    receive
        {tcp, Socket, Packet} ->
            ok = gen_tcp:send(Socket, Packet),
            [ok = inet:setopts(Socket, [{active, once}]) || Active =:= once],
            echo(Socket, Active);
        {tcp_passive, Socket} ->
            ok = inet:setopts(Socket, [{active, Active}]),
            echo(Socket, Active);
        {tcp_closed, Socket} ->
            ok
    end.

%% One process writes while another reads, in sizes on both sides of every buffer's.
exchange({Ip, Port}, Seed) ->
    {ok, Socket} = gen_tcp:connect(Ip, Port, ?OPTIONS),
    Packets = [binary:copy(<<N>>, erlang:phash2({Seed, N}, 1 bsl N)) || N <- lists:seq(0, 18)],
    spawn_link(fun() -> [ok = gen_tcp:send(Socket, Packet) || Packet <- Packets], gen_tcp:shutdown(Socket, write) end),
    [gen_tcp:recv(Socket, 0) || _ <- [closed | Packets]] =:= [{ok, Packet} || Packet <- Packets] ++ [{error, closed}].

numbers_from_program(Count) ->
    [list_to_integer(Word) || Word <- string:lexemes(os:cmd("seq " ++ integer_to_list(Count)), "\n")].

killed_owner(N) ->
    Self = self(),
    {Owner, Monitor} = spawn_monitor(fun() ->
        {ok, File} = file:open("file" ++ integer_to_list(N), [write, raw]),
        {ok, Socket} = gen_udp:open(0, [{ip, loopback}, {active, false}]),
        persistent_term:put({file, N}, File),
        Self ! open_port({spawn, "cat"}, []),
        gen_udp:recv(Socket, 0, 60000)
    end),
    receive Port when is_port(Port) -> exit(Owner, kill) end,
    receive {'DOWN', Monitor, _, _, Reason} -> Reason end.

web_server() ->
    Page = binary:copy(<<"0123456789">>, 50000),
    ok = file:write_file("page.txt", Page),
    ok = inets:start(),
    {ok, Server} = inets:start(httpd, [{port, 0}, {bind_address, {127, 0, 0, 1}}, {server_name, "test"},
                                       {server_root, "."}, {document_root, "."}]),
    [{port, Port}] = httpd:info(Server, [port]),
    Get = fun(Path) ->
        Request = {"http://localhost:" ++ integer_to_list(Port) ++ Path, []},
        {ok, {{_, Status, _}, _, Body}} = httpc:request(get, Request, [{ssl, []}], [{body_format, binary}]),
        {Status, Body =:= Page}
    end,
    io:format("web: ~w~n", [in_parallel(10, fun(_) -> [Get("/page.txt"), Get("/none")] end)]).
