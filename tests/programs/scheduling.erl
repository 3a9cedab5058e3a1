%% Process states, preemption, work stealing, registered names and message order.
%% test: aarch64
%% test: armv7
%% test: skip gc migrate -- each would go over ten million frames at every call
-module(scheduling).
-export([main/1]).

main(_) ->
    spinners_do_not_starve_others(),
    work_reaches_every_scheduler(),
    names_and_order(),
    many_processes(),
    deep_recursion().

spinners_do_not_starve_others() ->
    Spinners = [spawn(fun spin/0) || _ <- lists:seq(1, 4 * erlang:system_info(schedulers_online))],
    receive after 50 -> ok end,
    States = [element(2, process_info(Pid, status)) || Pid <- Spinners],
    show(spinner_states, lists:usort(States) -- [running, runnable]),
    show(every_spinner_ran, lists:all(fun has_run/1, Spinners)),
    [exit(Pid, kill) || Pid <- Spinners].

spin() -> spin().

has_run(Pid) -> element(2, process_info(Pid, reductions)) > 0.

work_reaches_every_scheduler() ->
    Parent = self(),
    Count = erlang:system_info(schedulers_online),
    Deadline = erlang:monotonic_time(millisecond) + 500,
    Workers = [spawn(fun() -> Parent ! {self(), visit(Deadline, #{})} end)
               || _ <- lists:seq(1, 4 * Count)],
    Seen = lists:usort(lists:append([receive {Pid, Ids} -> Ids end || Pid <- Workers])),
    show(all_schedulers_used, Seen =:= lists:seq(1, Count)).

visit(Deadline, Seen) ->
    case erlang:monotonic_time(millisecond) < Deadline of
        true -> visit(Deadline, Seen#{erlang:system_info(scheduler_id) => true});
        false -> maps:keys(Seen)
    end.

names_and_order() ->
    Parent = self(),
    {Pid, Ref} = spawn_monitor(fun() -> Parent ! {collected, collect([])} end),
    register(collector, Pid),
    [collector ! N || N <- lists:seq(1, 100000)],
    collector ! stop,
    receive {collected, Got} -> show(in_order, Got =:= lists:seq(1, 100000)) end,
    receive {'DOWN', Ref, _, _, _} -> show(name_after_exit, whereis(collector)) end,
    show(send_to_free_name, try collector ! hello catch error:E -> E end),
    show(timeout, receive never -> never after 10 -> expired end).

collect(Acc) ->
    receive
        stop -> lists:reverse(Acc);
        N -> collect([N | Acc])
    end.

many_processes() ->
    Last = lists:foldl(fun(_, Next) -> spawn(fun() -> receive N -> Next ! N + 1 end end) end,
                       self(), lists:seq(1, 200000)),
    Last ! 0,
    receive Hops when is_integer(Hops) -> show(hops, Hops) end.

deep_recursion() ->
    show(depth, depth(lists:seq(1, 10000000))).

depth([]) -> 0;
depth([_ | Tail]) -> 1 + depth(Tail).

show(Label, Value) -> io:format("~w: ~w~n", [Label, Value]).
