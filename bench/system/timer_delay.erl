%% How late a 1 ms timeout is while every scheduler is busy.
-module(timer_delay).
-export([main/1]).

-define(SAMPLES, 1000).

main(_) ->
    [spawn(fun churn/0) || _ <- lists:seq(1, 4 * erlang:system_info(schedulers_online))],
    Delays = lists:sort([delay() || _ <- lists:seq(1, ?SAMPLES)]),
    io:format("late by ~b us at the median, ~b us at p99~n",
              [lists:nth(?SAMPLES * Percent div 100, Delays) || Percent <- [50, 99]]).

delay() ->
    Start = erlang:monotonic_time(microsecond),
    receive after 1 -> erlang:monotonic_time(microsecond) - Start - 1000 end.

churn() ->
    _ = maps:from_list([{N * 7919 rem 1000, [N]} || N <- lists:sort(lists:seq(500, 1, -1))]),
    churn().
