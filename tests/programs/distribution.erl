%% test: apps mnesia
%% test: timeout 240
%% Distribution, with a node of this program's own kind and then with the stock `erl`.
%% The module is its own port mapper, and every node listens on loopback only.
-module(distribution).
-export([main/1, start_node/1, on_peer/1]).
-export([start_link/0, register_node/3, listen_port_please/2, port_please/2, address_please/3]).

main(_) ->
    logger:set_primary_config(level, none),
    process_flag(trap_exit, true),
    ok = net_kernel:monitor_nodes(true, #{node_type => all, nodedown_reason => true}),
    start_node(main),
    show(started, next()),
    %% Under qemu, only this script can start the executable again.
    Twin = maps:from_list([{exec, "/$beamc/bin/erl"} || os:getenv("EMULATED") =/= false]),
    [cluster(Name, Options) || {Name, Options} <- [{twin, Twin}, {stock, #{exec => stock_erl()}}]],
    unreachable(),
    ok = net_kernel:stop(),
    until(fun() -> not is_alive() end),
    show(stopped, {next(), node(), nodes(connected)}).

stock_erl() ->
    hd([Erl || Directory <- string:split(os:getenv("PATH"), ":", all), not lists:prefix("/$beamc", Directory),
               Erl <- [filename:join(Directory, "erl")], filelib:is_regular(Erl)]).

cluster(Name, Options) ->
    {Peer, Node} = connect(Name, Options, []),
    [Test(Node) || Test <- [fun messages/1, fun links/1, fun monitors/1, fun spawning/1]],
    %% The same, asked for by the other side.
    [erpc:call(Node, ?MODULE, on_peer, [{Test, node()}]) || Test <- [messages, links, monitors, spawning]],
    %% These may leave messages behind, so they get a process of their own.
    {_, Monitor} = spawn_monitor(fun() -> services(Node), replication(Node) end),
    receive {'DOWN', Monitor, _, _, Reason} -> normal = Reason end,
    halt_peer(Peer, Node),
    reconnection(list_to_atom("hidden_" ++ atom_to_list(Name)), Options).

connect(Name, Options, Arguments) ->
    {ok, Peer, _} = peer:start(Options#{connection => standard_io, wait_boot => infinity,
                                        args => ["-kernel", "logger_level", "none" | Arguments]}),
    {?MODULE, Code, File} = code:get_object_code(?MODULE),
    {module, _} = peer:call(Peer, code, load_binary, [?MODULE, File, Code], infinity),
    {Node, Port} = peer:call(Peer, ?MODULE, start_node, [Name], infinity),
    persistent_term:put({port, atom_to_list(Name)}, Port),
    %% The first signal makes the connection.
    {echo, Node} ! {self(), first},
    show(connected, {next(), next(), nodes()}),
    {Peer, Node}.

on_peer({Test, Node}) ->
    process_flag(trap_exit, true),
    Tests = #{messages => fun messages/1, links => fun links/1, monitors => fun monitors/1, spawning => fun spawning/1},
    (maps:get(Test, Tests))(Node).

messages(Node) ->
    Terms = [[list_to_atom([N, $a]) || N <- lists:seq(1, 600)], make_ref(), self(), fun lists:sum/1, fun() -> Node end,
             hd(erlang:ports()), <<1:3>>, 1 bsl 200, maps:from_keys(lists:seq(1, 100), 1.5),
             binary:copy(<<"fragments">>, 300000), lists:seq(1, 100000)],
    show(echoed, [echo(Node, Term) =:= Term || Term <- Terms]),
    %% More than a connection queues, from several senders at once.
    Flood = fun() ->
        [{echo, Node} ! {self(), {N, <<N:50000/unit:8>>}} || N <- lists:seq(1, 60)],
        exit([element(1, next()) || _ <- lists:seq(1, 60)] =:= lists:seq(1, 60))
    end,
    show(in_order, [receive {'DOWN', Monitor, _, _, Ok} -> Ok end || {_, Monitor} <- [spawn_monitor(Flood) || _ <- [1, 2, 3]]]),
    Alias = alias([reply]),
    [{echo, Node} ! {Alias, N} || N <- [1, 2]],
    show(alias, [next(), echo(Node, 3)]).

links(Node) ->
    [Linked, Unlinked, Killed] = [spawn(Node, fun idle/0) || _ <- [1, 2, 3]],
    [link(Pid) || Pid <- [Linked, Unlinked, Killed]],
    unlink(Unlinked),
    {links, Links} = process_info(self(), links),
    show(links, [lists:member(Pid, Links) || Pid <- [Linked, Unlinked]]),
    exit(Unlinked, unheard),
    exit(Linked, {some, "reason"}),
    show(exit, reason()),
    exit(Killed, kill),
    show(exit, reason()),
    link(Killed),
    show(exit, reason()).

monitors(Node) ->
    Pid = spawn(Node, fun idle/0),
    true = erpc:call(Node, erlang, register, [watched, Pid]),
    demonitor(monitor(process, Pid)),
    ByPid = monitor(process, Pid, [{tag, gone}]),
    ByName = monitor(process, {watched, Node}),
    show(watched, erpc:call(Node, erlang, process_info, [Pid, monitored_by]) =:= {monitored_by, [self(), self()]}),
    exit(Pid, done),
    receive {gone, ByPid, process, Pid, First} -> show(down, First) end,
    receive {'DOWN', ByName, process, Object, Second} -> show(down, {Object, Second}) end,
    [show(down, begin monitor(process, Target), reason() end) || Target <- [Pid, {watched, Node}]].

spawning(Node) ->
    Self = self(),
    {_, _} = spawn_monitor(Node, fun() -> exit({process_info(self(), parent) =:= {parent, Self}, node(group_leader())}) end),
    show(spawned, reason()),
    Request = spawn_request(Node, erlang, exit, [bye], [link, {reply_tag, made}, {priority, low}]),
    receive {made, Request, ok, Child} -> show(spawned, {node(Child), reason()}) end,
    Bad = spawn_request(Node, erlang, self, [], [nonsense]),
    receive {spawn_reply, Bad, error, Error} -> show(refused, Error) end,
    show(failed, try erpc:call(Node, erlang, throw, [ball]) catch Thrown -> Thrown end).

services(Node) ->
    yes = global:register_name(leader, self()),
    %% The two name servers may still be getting to know each other.
    show(global, until(fun() -> erpc:call(Node, global, whereis_name, [leader]) =:= self() end)),
    global:unregister_name(leader),
    [{ok, _} = erpc:call(On, pg, start, [Node]) || On <- [node(), Node]],
    {Monitor, []} = pg:monitor(Node, group),
    Member = spawn(Node, fun() -> pg:join(node(), group, self()), idle() end),
    receive {Monitor, join, group, [Member]} -> exit(Member, kill) end,
    receive {Monitor, leave, group, [Member]} -> show(pg, pg:get_members(Node, group)) end,
    show(ping, net_adm:ping(Node)).

replication(Node) ->
    [ok = erpc:call(On, mnesia, start, []) || On <- [node(), Node]],
    {ok, [Node]} = mnesia:change_config(extra_db_nodes, [Node]),
    {atomic, ok} = mnesia:create_table(item, []),
    [mnesia:dirty_write({item, N, N}) || N <- lists:seq(1, 2000)],
    {atomic, ok} = mnesia:add_table_copy(item, Node, ram_copies),
    {atomic, ok} = erpc:call(Node, mnesia, sync_transaction, [fun() -> mnesia:write({item, 1, changed}) end]),
    show(replicated, {ets:lookup(item, 1), erpc:call(Node, ets, info, [item, size])}),
    [stopped = erpc:call(On, mnesia, stop, []) || On <- [Node, node()]].

%% With a hidden node, since `global` makes and breaks connections to visible ones when it sees fit.
reconnection(Name, Options) ->
    {Peer, Node} = connect(Name, Options, ["-hidden"]),
    hold(Node),
    true = disconnect_node(Node),
    show(disconnected, lists:sort([summary(next()) || _ <- [1, 2, 3, 4]])),
    show(again, {net_adm:ping(Node), next()}),
    halt_peer(Peer, Node).

%% Whether the connection is closed or reset depends on what was on its way.
halt_peer(Peer, Node) ->
    hold(Node),
    peer:cast(Peer, erlang, halt, []),
    show(halted, lists:sort([case summary(next()) of {nodedown, Down, _} -> {gone, Down}; Other -> Other end || _ <- [1, 2, 3, 4]])).

hold(Node) ->
    monitor(process, spawn_link(Node, fun idle/0)),
    monitor_node(Node, true).

unreachable() ->
    Node = 'nobody@127.0.0.1',
    monitor(process, {name, Node}),
    show(unreachable, {reason(), erlang:send({name, 'untried@127.0.0.1'}, hello, [noconnect]), rpc:call(Node, erlang, node, [])}).

%% Not `timer:sleep`: the stock VM can hang or crash if another node signals a process that is loading a module.
idle() ->
    receive after infinity -> ok end.

echo(Node, Term) ->
    {echo, Node} ! {self(), Term},
    next().

next() ->
    receive Message -> Message after 60000 -> exit(timeout) end.

until(IsSo) ->
    IsSo() orelse begin timer:sleep(5), until(IsSo) end.

reason() ->
    Message = next(),
    element(tuple_size(Message), Message).

summary({'EXIT', _, Reason}) -> {'EXIT', Reason};
summary({'DOWN', _, _, _, Reason}) -> {'DOWN', Reason};
summary(Other) -> Other.

show(Label, Term) ->
    io:format("~p: ~0kp~n", [Label, Term]).

start_node(Name) ->
    application:set_env([{kernel, [{epmd_module, ?MODULE}, {inet_dist_use_interface, {127, 0, 0, 1}}]}]),
    {ok, _} = net_kernel:start(list_to_atom(atom_to_list(Name) ++ "@127.0.0.1"), #{}),
    erlang:set_cookie(biscuit),
    register(echo, spawn(fun Echo() -> receive {From, Term} -> From ! Term, Echo() end end)),
    {node(), persistent_term:get({port, atom_to_list(Name)})}.

start_link() -> ignore.

register_node(Name, Port, _Family) ->
    persistent_term:put({port, atom_to_list(Name)}, Port),
    {ok, -1}.

listen_port_please(_Name, _Host) -> {ok, 0}.

address_please(_Name, _Host, _Family) -> {ok, {127, 0, 0, 1}}.

port_please(Name, _Address) ->
    case persistent_term:get({port, Name}, none) of
        none -> noport;
        Port -> {port, Port, 6}
    end.
