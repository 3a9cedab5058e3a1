%% Clocks, calendars, unique values, and what the system says of itself.
-module(system_bifs).
-export([main/1]).

main(_) ->
    clocks(),
    calendar(),
    unique_values(),
    information(),
    flags(),
    statistics(),
    system_monitor().

clocks() ->
    Before = erlang:monotonic_time(),
    show(monotonic, Before =< erlang:monotonic_time()),
    show(system_time, abs(erlang:system_time(second) - os:system_time(second)) < 5),
    show(offset, abs(erlang:monotonic_time(1) + erlang:time_offset(1) - erlang:system_time(1)) < 5),
    show(now_increases, erlang:apply(erlang, now, []) < erlang:apply(erlang, now, [])),
    show(bad_units, [attempt(monotonic_time, [Unit]) || Unit <- [0, -1, hour, 1.0]]).

calendar() ->
    Seconds = [0, -1, 951782400, 4107542399, 253402300800, -2145916800],
    Dates = [erlang:posixtime_to_universaltime(Second) || Second <- Seconds],
    show(dates, Dates),
    show(round_trip, [erlang:universaltime_to_posixtime(Date) || Date <- Dates] =:= Seconds),
    Noon = {{2024, 7, 1}, {12, 0, 0}},
    show(local, erlang:localtime_to_universaltime(erlang:universaltime_to_localtime(Noon))),
    Bad = [{{2023, 2, 29}, {0, 0, 0}}, {{2024, 13, 1}, {0, 0, 0}}, {{2024, 1, 1}, {24, 0, 0}}, noon],
    show(bad_dates, [attempt(universaltime_to_localtime, [Date]) || Date <- Bad]).

unique_values() ->
    Ordered = [erlang:unique_integer([monotonic, positive]) || _ <- lists:seq(1, 3000)],
    show(ordered, {Ordered =:= lists:usort(Ordered), hd(Ordered) > 0}),
    show(distinct, length(lists:usort([make_ref() || _ <- Ordered] ++ [erlang:unique_integer() || _ <- Ordered]))),
    show(bad_modifier, attempt(unique_integer, [[even]])).

information() ->
    Items = [otp_release, version, wordsize, machine, os_type, process_limit, atom_limit,
             min_heap_size, fullsweep_after, message_queue_data, time_warp_mode, context_reductions, colour],
    [show(Item, attempt(system_info, [Item])) || Item <- Items],
    show(max_fds, [Limit || {max_fds, Limit} <- hd(erlang:system_info(check_io))]),
    show(heap_sizes, lists:sublist(erlang:system_info(heap_sizes), 30)),
    [show(iterator, lists:member(self(), iterate(erlang:processes_iterator()))) || ?OTP_RELEASE >= 28],
    Memory = erlang:memory(),
    show(memory, [{Kind, Bytes > 0} || {Kind, Bytes} <- Memory]),
    Table = ets:new(large, []),
    ets:insert(Table, {key, lists:seq(1, 100000)}),
    show(memory_follows, erlang:memory(ets) - proplists:get_value(ets, Memory) > 1500000).

iterate(Iterator) ->
    case erlang:processes_next(Iterator) of
        {Pid, Rest} -> [Pid | iterate(Rest)];
        none -> []
    end.

flags() ->
    Online = erlang:system_flag(schedulers_online, 1),
    Parent = self(),
    Pids = [spawn(fun() -> timer:sleep(50), Parent ! {self(), erlang:system_info(scheduler_id)} end)
            || _ <- lists:seq(1, 10)],
    show(one_scheduler, lists:usort([receive {Pid, Id} -> Id end || Pid <- Pids])),
    erlang:system_flag(schedulers_online, Online),
    Default = erlang:system_flag(min_heap_size, 1000),
    show(inherited, process_info(spawn(timer, sleep, [infinity]), min_heap_size)),
    erlang:system_flag(min_heap_size, Default),
    show(bad_flags, [attempt(system_flag, Args) || Args <- [[colour, red], [schedulers_online, 0]]]).

statistics() ->
    {Reductions, _} = statistics(exact_reductions),
    {Collections, _, 0} = statistics(garbage_collection),
    lists:seq(1, 100000),
    erlang:garbage_collect(),
    show(counted, {element(1, statistics(exact_reductions)) > Reductions,
                   element(1, statistics(garbage_collection)) > Collections}),
    show(queues, length(statistics(run_queue_lengths)) - erlang:system_info(schedulers)),
    show(wall_time_off, statistics(scheduler_wall_time)),
    erlang:system_flag(scheduler_wall_time, true),
    show(wall_time, lists:all(fun({_, Busy, Total}) -> Busy =< Total end, statistics(scheduler_wall_time))).

system_monitor() ->
    undefined = erlang:system_monitor(self(), [{large_heap, 100000}, {long_message_queue, {0, 3}}]),
    show(thresholds, element(2, erlang:system_monitor())),
    Pid = spawn(fun() ->
                    put(data, lists:seq(1, 100000)),
                    erlang:garbage_collect(),
                    receive never -> ok end
                end),
    show(large_heap, receive {monitor, Pid, large_heap, Sizes} -> [Key || {Key, _} <- Sizes] end),
    [Pid ! Message || Message <- [first, second, third]],
    show(long_queue, receive {monitor, Pid, long_message_queue, IsLong} -> IsLong end),
    erlang:system_monitor(undefined),
    show(monitor_off, erlang:system_monitor()).

attempt(Function, Arguments) ->
    try apply(erlang, Function, Arguments) catch error:Reason -> Reason end.

show(Label, Value) -> io:format("~w: ~w~n", [Label, Value]).
