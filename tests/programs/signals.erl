%% Links, monitors, aliases, exit signals, names and priority messages.
%% test: aarch64
-module(signals).
-export([main/1]).

main(_) ->
    process_flag(trap_exit, true),
    links(),
    exit_signals(),
    monitors(),
    aliases(),
    [priority_messages() || ?OTP_RELEASE >= 28],
    names(),
    spawn_requests(),
    suspension(),
    many_relations(),
    bad_arguments().

links() ->
    {Pid, Ref} = spawn_opt(fun() -> exit(done) end, [link, monitor]),
    show(link_before_monitor, [element(1, next()), element(1, next())]),
    show(link_to_dead, {link(Pid), next() =:= {'EXIT', Pid, noproc}, demonitor(Ref, [info])}),
    show(link_to_dead_untrapped, run(fun() -> link(Pid) end)),
    Unlinked = spawn_link(fun wait/0),
    unlink(Unlinked),
    stop(Unlinked),
    show(after_unlink, mailbox()),
    show(chain, run(fun() -> spawn_link(fun() -> exit(deep) end), wait() end)),
    show(kill_through_link, run(fun() -> spawn_link(fun() -> exit(kill) end), wait() end)).

exit_signals() ->
    show(normal_to_self, run(fun() -> exit(self(), normal), exit(survived) end)),
    show(kill_is_not_caught, run(fun() -> catch exit(self(), kill), exit(survived) end)),
    exit(self(), trapped),
    show(trapped_own, element(3, next())),
    Waiting = spawn(fun wait/0),
    exit(Waiting, normal),
    show(normal_is_ignored, is_process_alive(Waiting)),
    exit(Waiting, kill),
    show(dead_at_once, is_process_alive(Waiting)),
    Spinning = spawn(fun spin/0),
    exit(Spinning, kill),
    show(spinner_dead_at_once, {is_process_alive(Spinning), process_info(Spinning, status)}).

monitors() ->
    Pid = spawn(fun wait/0),
    register(watched, Pid),
    [_, _, _, Dropped] = [monitor(process, watched), monitor(process, {watched, node()}),
                          monitor(process, Pid, [{tag, {own, tag}}]), monitor(process, Pid)],
    show(demonitor, [demonitor(Dropped, [info]), demonitor(Dropped, [info])]),
    show(monitored_by, process_info(Pid, monitored_by) =:= {monitored_by, [self(), self(), self()]}),
    exit(Pid, bye),
    Downs = [next() || _ <- [1, 2, 3]],
    show(downs, lists:sort([{Tag, is_pid(Item) orelse Item, Why} || {Tag, _, process, Item, Why} <- Downs])),
    monitor(process, nobody),
    monitor(port, nobody),
    show(free_names, [erlang:delete_element(2, next()) || _ <- [1, 2]]),
    Flushed = monitor(process, Pid),
    receive after 10 -> ok end,
    show(flush, {demonitor(Flushed, [flush, info]), mailbox()}).

aliases() ->
    Plain = alias(),
    Once = alias([reply]),
    [Alias ! Message || Alias <- [Plain, Once], Message <- [first, second]],
    show(through_aliases, [next(), next(), next()]),
    show(unalias, [unalias(Plain), unalias(Plain), unalias(Once), unalias(make_ref())]),
    Plain ! dropped,
    Pid = spawn(fun() -> receive To -> To ! reply, To ! again end end),
    Pid ! monitor(process, Pid, [{alias, reply_demonitor}]),
    show(reply_demonitors, {next(), mailbox()}).

priority_messages() ->
    Urgent = alias([priority]),
    Ordinary = alias(),
    self() ! first,
    erlang:send(Ordinary, second, [priority]),
    erlang:send(Urgent, third, []),
    erlang:send(Urgent, urgent_1, [priority]),
    erlang:send(Urgent, urgent_2, [priority]),
    {_, _} = spawn_opt(fun() -> ok end, [{monitor, [priority, {tag, urgent_3}]}]),
    until(fun() -> process_info(self(), message_queue_len) =:= {message_queue_len, 6} end),
    show(priority_order, [if is_tuple(M) -> element(1, M); true -> M end || M <- mailbox()]),
    show(priority_messages, process_info(self(), priority_messages)).

names() ->
    Pid = spawn(fun wait/0),
    register(taken, Pid),
    show(name_taken, attempt(fun() -> register(taken, self()) end)),
    show(second_name, attempt(fun() -> register(other, Pid) end)),
    show(registered, {lists:member(taken, registered()), process_info(Pid, registered_name)}),
    show(unregister, [unregister(taken), attempt(fun() -> unregister(taken) end)]),
    stop(Pid),
    show(name_for_dead, attempt(fun() -> register(other, Pid) end)),
    show(free_name_with_node, {nobody, node()} ! dropped).

spawn_requests() ->
    Request = spawn_request(fun() -> exit(over) end, [monitor, {reply_tag, born}]),
    {born, Request, ok, Pid} = next(),
    show(request_monitors, next() =:= {'DOWN', Request, process, Pid, over}),
    Refused = spawn_request(fun wait/0, [nonsense]),
    show(request_refused, next() =:= {spawn_reply, Refused, error, badopt}),
    show(abandon, spawn_request_abandon(Refused)).

suspension() ->
    Parent = self(),
    Pid = spawn(fun() -> receive ping -> Parent ! pong end end),
    show(suspend, [erlang:suspend_process(Pid), erlang:suspend_process(Pid, [unless_suspending])]),
    Pid ! ping,
    show(while_suspended, {process_info(Pid, status), mailbox()}),
    erlang:resume_process(Pid),
    show(resumed, next()),
    Waiting = spawn(fun wait/0),
    run(fun() -> erlang:suspend_process(Waiting) end),
    show(resumed_by_exit, stop(Waiting)).

many_relations() ->
    Children = [spawn_opt(fun wait/0, [link, monitor]) || _ <- lists:seq(1, 300)],
    {Kept, Released} = lists:split(100, Children),
    [begin unlink(Pid), demonitor(Ref) end || {Pid, Ref} <- Released],
    [Pid ! stop || {Pid, _} <- Children],
    [receive {'EXIT', Pid, _} -> receive {'DOWN', Ref, _, _, _} -> ok end end || {Pid, Ref} <- Kept],
    show(only_kept_relations_fire, mailbox()).

bad_arguments() ->
    Calls = [{send, [1, hello]}, {send, [self(), hello, [soon]]}, {link, [name]}, {link, [self(), [x]]},
             {unlink, [name]}, {exit, [name, why]}, {monitor, [table, self()]}, {monitor, [port, self()]},
             {monitor, [process, self(), [x]]}, {monitor, [process, {name, other@host}]},
             {demonitor, [self()]}, {demonitor, [make_ref(), [x]]}, {alias, [[x]]}, {unalias, [1]},
             {register, [undefined, self()]}, {spawn, [m, f, [a | b]]}, {resume_process, [self()]},
             {spawn_opt, [m, f, [], [{max_heap_size, 1}]]}, {process_flag, [colour, red]},
             {process_flag, [priority, urgent]}, {process_info, [self(), colour]},
             {is_process_alive, [name]}, {group_leader, [name, self()]}],
    [show(F, attempt(fun() -> apply(erlang, F, Args) end)) || {F, Args} <- Calls].

attempt(Fun) ->
    try Fun()
    catch error:Reason:Trace ->
        [{_, _, _, Properties} | _] = Trace,
        {Reason, maps:get(cause, proplists:get_value(error_info, Properties, #{}), no_cause)}
    end.

run(Fun) ->
    {_, Ref} = spawn_monitor(fun() -> try Fun() catch error:Reason -> exit({error, Reason}) end end),
    receive {'DOWN', Ref, _, _, Why} -> Why end.

stop(Pid) ->
    Ref = monitor(process, Pid),
    Pid ! stop,
    receive {'DOWN', Ref, _, _, Why} -> Why end.

until(Condition) ->
    Condition() orelse receive after 1 -> until(Condition) end.

wait() -> receive stop -> ok end.

spin() -> spin().

next() -> receive Message -> Message end.

mailbox() ->
    receive after 50 -> ok end,
    {message_queue_len, Count} = process_info(self(), message_queue_len),
    [next() || _ <- lists:seq(1, Count)].

show(Label, Value) -> io:format("~w: ~w~n", [Label, Value]).
