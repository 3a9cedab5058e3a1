%% A process's birth: spawn options, links, monitors, and what process_info shows of it.
%% test: aarch64
-module(process_birth).
-export([main/1, wait/0]).

main(_) ->
    defaults(),
    options(),
    heap_grows_and_shrinks(),
    deaths(),
    heap_limit().

wait() ->
    receive stop -> ok end.

defaults() ->
    Pid = spawn(?MODULE, wait, []),
    until_waiting(Pid),
    show(keys, lists:sort([Key || {Key, _} <- process_info(Pid)])),
    show(defaults, process_info(Pid, [current_function, initial_call, status, message_queue_len,
                                      links, dictionary, trap_exit, error_handler, priority,
                                      message_queue_data, min_heap_size, min_bin_vheap_size,
                                      fullsweep_after, suspending])),
    show(inherits_group_leader, process_info(Pid, group_leader) =:= {group_leader, group_leader()}),
    Pid ! stop.

options() ->
    {Pid, Ref} = spawn_opt(?MODULE, wait, [], [link, monitor, {min_heap_size, 5000},
                                               {message_queue_data, off_heap},
                                               {priority, high}, {fullsweep_after, 10}]),
    Pid ! unread,
    until_waiting(Pid),
    {min_heap_size, Words} = process_info(Pid, min_heap_size),
    show(min_heap_honoured, Words >= 5000),
    show(linked, process_info(Pid, links) =:= {links, [self()]}),
    show(options, process_info(Pid, [message_queue_data, priority, fullsweep_after, messages])),
    Pid ! stop,
    receive {'DOWN', Ref, process, Pid, Reason} -> show(down, Reason) end,
    show(bad_option, try spawn_opt(fun wait/0, [{priority, urgent}]) catch error:E -> E end).

heap_grows_and_shrinks() ->
    Parent = self(),
    Pid = spawn(fun() ->
                    put(data, lists:seq(1, 100000)),
                    erlang:garbage_collect(),
                    Parent ! process_info(self(), total_heap_size),
                    erase(data),
                    erlang:garbage_collect(),
                    Parent ! process_info(self(), total_heap_size),
                    wait()
                end),
    Full = receive {total_heap_size, A} -> A end,
    Emptied = receive {total_heap_size, B} -> B end,
    {reductions, Reductions} = process_info(Pid, reductions),
    show(heap, {Full >= 200000, Emptied < Full div 10, Reductions > 0}),
    Pid ! stop.

deaths() ->
    process_flag(trap_exit, true),
    Crashing = spawn_link(fun() -> exit(accident) end),
    receive {'EXIT', Crashing, Why} -> show(link_exit, Why) end,
    Trapping = spawn_link(fun() -> process_flag(trap_exit, true), wait() end),
    until_waiting(Trapping),
    exit(Trapping, kill),
    receive {'EXIT', Trapping, Killed} -> show(kill, Killed) end,
    Ref = monitor(process, Trapping),
    receive {'DOWN', Ref, _, _, Gone} -> show(monitor_dead, Gone) end,
    show(info_of_dead, process_info(Trapping)).

heap_limit() ->
    Limit = #{size => 100000, kill => true, error_logger => false},
    {_, Ref} = spawn_opt(fun() -> hoard([]) end, [monitor, {max_heap_size, Limit}]),
    receive {'DOWN', Ref, _, _, Why} -> show(max_heap_size, Why) end.

hoard(Acc) -> hoard([make_ref() | Acc]).

until_waiting(Pid) ->
    case process_info(Pid, status) of
        {status, waiting} -> ok;
        _ -> receive after 1 -> until_waiting(Pid) end
    end.

show(Label, Value) -> io:format("~w: ~w~n", [Label, Value]).
