%% A connection whose controller is a process. The program also stands in for the other node:
%% it reads the frames that leave, and writes those that arrive. No socket is involved.
-module(distribution_carrier).
-export([main/1]).

-define(OTHER, other@host).
-define(FRAGMENTS, 16#800000).

main(_) ->
    logger:set_primary_config(level, none),
    application:set_env(kernel, connect_all, false),
    {ok, _} = net_kernel:start(this@host, #{name_domain => shortnames, dist_listen => false}),
    ok = net_kernel:monitor_nodes(true, [{node_type, all}, nodedown_reason]),
    [connection(Flags, Work) || {Flags, Work} <- [{0, fun frames/1}, {0, fun back_pressure/1},
                                                  {?FRAGMENTS, fun fragments/1}, {0, fun corruption/1}]].

connection(Flags, Work) ->
    {erts_dflags, _, Mandatory, _, _, _} = erts_internal:get_dflags(),
    {_, Monitor} = spawn_monitor(fun() ->
        register(controller, self()),
        erts_internal:new_connection(?OTHER),
        Work(erlang:setnode(?OTHER, self(), {Mandatory bor Flags, 7})),
        exit({shutdown, finished})
    end),
    receive {'DOWN', Monitor, _, _, Reason} -> show(controller, Reason) end,
    [receive {Event, ?OTHER, Details} -> show(Event, lists:keyfind(nodedown_reason, 1, Details) =/= false) end
     || Event <- [nodeup, nodedown]].

frames(Handle) ->
    show(empty, {erlang:dist_ctrl_get_data(Handle), nodes(hidden)}),
    erlang:dist_ctrl_get_data_notification(Handle),
    {name, ?OTHER} ! hello,
    receive dist_data -> ok end,
    show(get_size, [erlang:dist_ctrl_set_opt(Handle, get_size, true), erlang:dist_ctrl_get_opt(Handle, get_size)]),
    {Size, Frame} = erlang:dist_ctrl_get_data(Handle),
    <<$p, Terms/binary>> = iolist_to_binary(Frame),
    {{6, Self, '', name}, Used} = binary_to_term(Terms, [used]),
    show(sent, {Size =:= iolist_size(Frame), Self =:= self(), binary_to_term(binary:part(Terms, Used, byte_size(Terms) - Used))}),
    erlang:dist_ctrl_put_data(Handle, <<>>),
    erlang:dist_ctrl_put_data(Handle, [$p, term_to_binary({6, remote_pid(), '', controller}), term_to_binary(reply)]),
    receive reply -> show(statistics, erlang:dist_get_stat(Handle)) end,
    {_, Monitor} = spawn_monitor(fun() -> exit(catch erlang:dist_ctrl_get_data(Handle)) end),
    receive {'DOWN', Monitor, _, _, {'EXIT', {Reason, _}}} -> show(stranger, Reason) end.

back_pressure(Handle) ->
    erlang:system_monitor(self(), [busy_dist_port]),
    Block = binary:copy(<<"x">>, 50000),
    {Sender, Monitor} = spawn_monitor(fun() -> [{name, ?OTHER} ! Block || _ <- lists:seq(1, 100)] end),
    receive {monitor, Sender, busy_dist_port, Controller} -> show(busy, Controller =:= self()) end,
    erlang:system_monitor(undefined),
    receive after 100 -> show(sender, process_info(Sender, status)) end,
    show(no_suspend, erlang:send({name, ?OTHER}, x, [nosuspend])),
    process_flag(async_dist, true),
    show(async, erlang:send({name, ?OTHER}, x, [nosuspend])),
    drain(Handle, 101),
    receive {'DOWN', Monitor, _, _, Reason} -> show(sender, Reason) end.

drain(_, 0) -> ok;
drain(Handle, Count) ->
    case erlang:dist_ctrl_get_data(Handle) of
        none ->
            erlang:dist_ctrl_get_data_notification(Handle),
            receive dist_data -> drain(Handle, Count) end;
        _ -> drain(Handle, Count - 1)
    end.

%% Two messages arrive with their fragments interleaved.
fragments(Handle) ->
    Body = fun(Term) -> <<131, Bytes/binary>> = term_to_binary(Term), Bytes end,
    Split = fun(Sequence, Message) ->
        <<Start:3/binary, Rest/binary>> = Body(Message),
        [[<<131, 69, Sequence:64, 2:64, 0>>, Body({6, remote_pid(), '', controller}), Start], [<<131, 70, Sequence:64, 1:64>>, Rest]]
    end,
    [[A1, A2], [B1, B2]] = [Split(1, {first, "message"}), Split(2, {second, "message"})],
    [erlang:dist_ctrl_put_data(Handle, Frame) || Frame <- [A1, B1, B2, A2]],
    show(joined, [receive {_, "message"} = Message -> Message end || _ <- [1, 2]]).

corruption(Handle) ->
    erlang:dist_ctrl_put_data(Handle, [$p, term_to_binary({999})]),
    timer:sleep(infinity).

remote_pid() ->
    binary_to_term(<<131, 88, 119, 10, "other@host", 1:32, 0:32, 7:32>>).

show(Label, Term) ->
    io:format("~p: ~0p~n", [Label, Term]).
