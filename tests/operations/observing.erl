%% On the stock VM: starts the given program as a node, and looks into it as OTP's tools do.
-module(observing).
-export([main/1]).

main([Program]) ->
    {ok, Listener} = gen_tcp:listen(0, [{ip, loopback}]),
    {ok, Port} = inet:port(Listener),
    ok = gen_tcp:close(Listener),
    Flags = ["-start_epmd", "false", "-erl_epmd_port", integer_to_list(Port), "-setcookie", "observing",
             "-kernel", "inet_dist_use_interface", "{127,0,0,1}"],
    {ok, Peer, Node} = peer:start_link(
        #{exec => os:find_executable(Program), name => observed, host => "127.0.0.1", longnames => true, connection => standard_io, args => Flags}),
    application:set_env(kernel, erl_epmd_node_listen_port, Port),
    {ok, _} = net_kernel:start('observer@127.0.0.1', #{name_domain => longnames, dist_listen => false}),
    true = erlang:set_cookie(observing),
    back_end(Node),
    top(Node),
    sequential_trace(Node),
    peer:stop(Peer),
    halt().

show(Term) -> io:format("~w~n", [Term]).

back_end(Node) ->
    Call = fun(Function, Arguments) -> erpc:call(Node, observer_backend, Function, Arguments) end,
    show(lists:usort([Key || {Key, _} <- Call(sys_info, [])])),
    Tables = Call(get_table_list, [ets, [{sys_hidden, false}, {unread_hidden, false}]]),
    show(lists:member(ac_tab, [proplists:get_value(name, Table) || Table <- Tables])),
    show(lists:all(fun(Port) -> is_pid(proplists:get_value(connected, Port)) end, Call(get_port_list, []))),
    show(is_list(Call(get_socket_list, []))),
    spawn_link(Node, observer_backend, procs_info, [self()]),
    receive {procs_info, _, Processes} -> show(lists:keymember(code_server, 5, Processes)) end,
    Feed = spawn(Node, observer_backend, fetch_stats, [self(), 10]),
    receive {stats, _, Schedulers, {{input, _}, {output, _}}, Memory} -> show({is_list(Schedulers), [Key || {Key, _} <- Memory]}) end,
    exit(Feed, kill).

top(Node) ->
    {ok, Screen} = file:open("screen.txt", [write]),
    spawn(fun() -> group_leader(Screen, self()), etop:start([{node, Node}, {lines, 1000}, {tracing, on}]) end),
    (fun Await() -> is_pid(whereis(etop_server)) orelse (timer:sleep(5) =:= ok andalso Await()) end)(),
    etop:dump("etop.txt"),
    Shows = fun Await() ->
        case file:read_file("etop.txt") of
            {ok, Text} -> binary:match(Text, <<"code_server">>) =/= nomatch;
            _ -> false
        end orelse (timer:sleep(5) =:= ok andalso Await())
    end,
    show(Shows()).

sequential_trace(Node) ->
    Rex = erpc:call(Node, erlang, whereis, [rex]),
    seq_trace:set_token(label, across),
    Rex ! {self(), features_request},
    seq_trace:set_token([]),
    receive {features_reply, _, _} -> ok end,
    Token = {seq_trace:get_token(label), seq_trace:get_token(serial)},
    seq_trace:set_token([]),
    show(Token).
