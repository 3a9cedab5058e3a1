%% Selective receive, timeouts, timers, hibernation and the process dictionary.
%% test: aarch64
-module(receiving).
-export([main/1, woken/1]).

main(_) ->
    selection(),
    calls_past_a_backlog(),
    timeouts(),
    timers(),
    hibernation(),
    deep_waiters(),
    dictionary().

selection() ->
    [self() ! {N, lists:seq(1, N)} || N <- lists:seq(1, 6)],
    Even = [receive {N, List} when N rem 2 =:= 0 -> length(List) end || _ <- [1, 2, 3]],
    erlang:garbage_collect(),
    show(selected, {Even, flush()}).

%% Without the receive markers, this takes time in proportion to the product of the two counts.
calls_past_a_backlog() ->
    Server = spawn(fun echo/0),
    [self() ! {backlog, N} || N <- lists:seq(1, 5000)],
    Sum = lists:sum([call(Server, N) || N <- lists:seq(1, 500)]),
    show(past_backlog, {Sum, flush() =:= [{backlog, N} || N <- lists:seq(1, 5000)]}).

call(Server, Request) ->
    Ref = monitor(process, Server),
    Server ! {self(), Ref, Request},
    receive {Ref, Reply} -> demonitor(Ref, [flush]), Reply end.

echo() ->
    receive {From, Ref, Request} -> From ! {Ref, Request}, echo() end.

timeouts() ->
    %% A receive that ends early must not shorten or lengthen the next one.
    erlang:send_after(1, self(), early),
    receive early -> ok after 30 -> receive early -> ok end end,
    show(longer_after_short, lasts(60, fun() -> receive never -> ok after 60 -> ok end end)),
    erlang:send_after(1, self(), early),
    receive early -> ok after 3600000 -> ok end,
    show(shorter_after_long, receive never -> ok after 5 -> expired end),
    self() ! ignored,
    show(sleep_with_mail, {lasts(20, fun() -> timer:sleep(20) end), flush()}),
    show(bad_timeouts, [try receive after T -> ok end catch error:E -> E end || T <- [-1, 1.0, soon, 1 bsl 32]]).

lasts(Milliseconds, Fun) -> element(1, timer:tc(Fun, millisecond)) >= Milliseconds.

timers() ->
    Now = erlang:monotonic_time(millisecond),
    [erlang:send_after(Now + 200 + Delay, self(), Delay, [{abs, true}]) || Delay <- [20, 0, 10]],
    show(by_deadline, [receive N -> N end || _ <- [1, 2, 3]]),
    Fired = erlang:start_timer(0, self(), ring),
    show(fired, receive {timeout, Fired, What} -> {What, erlang:cancel_timer(Fired)} end),
    Distant = erlang:send_after(3600000, self(), never),
    show(read, erlang:read_timer(Distant) > 3500000),
    ok = erlang:cancel_timer(Distant, [{async, true}]),
    show(cancelled, receive {cancel_timer, Distant, Left} -> {Left > 3500000, erlang:read_timer(Distant)} end),
    erlang:send_after(20, named_later, by_name),
    register(named_later, self()),
    show(named, receive by_name -> ok end),
    {Pid, Ref} = spawn_monitor(fun() -> receive stop -> ok end end),
    Orphan = erlang:send_after(3600000, Pid, never),
    Pid ! stop,
    receive {'DOWN', Ref, _, _, _} -> show(ends_with_process, erlang:read_timer(Orphan)) end,
    Bad = [[-1, self(), x], [1 bsl 62, self(), x], [1, {a, b}, x], [1, self(), x, [{abs, 1}]]],
    show(bad_timers, [try apply(erlang, start_timer, Args) catch error:E -> E end || Args <- Bad]).

hibernation() ->
    Parent = self(),
    {Pid, Ref} = spawn_monitor(fun() -> put(kept, lists:seq(1, 3)), catch erlang:hibernate(?MODULE, woken, [Parent]) end),
    until(fun() -> process_info(Pid, current_function) =:= {current_function, {erlang, hibernate, 3}} end),
    Pid ! wake,
    show(woken, receive {woken, State} -> State end),
    show(catch_is_gone, receive {'DOWN', Ref, _, _, Why} -> Why end),
    erlang:send_after(5, self(), wake),
    show(hibernate_in_place, {[erlang:hibernate() || ?OTP_RELEASE >= 28], receive wake -> flush() end}).

woken(Parent) ->
    Parent ! {woken, {get(kept), flush()}},
    exit(uncaught).

%% Some stacks are copied while their process waits, and the deeper ones stay where they are.
deep_waiters() ->
    Parent = self(),
    Pids = [spawn(fun() -> Parent ! {self(), descend(Depth, Parent)} end) || Depth <- [0, 10, 1000, 6000]],
    [receive {bottom, Pid} -> erlang:garbage_collect(Pid) end || Pid <- Pids],
    [Pid ! go || Pid <- Pids],
    show(depths, [receive {Pid, List} -> lists:sum([N || {N} <- List]) end || Pid <- Pids]).

descend(0, Parent) ->
    Parent ! {bottom, self()},
    receive go -> [] end;
descend(Depth, Parent) ->
    Held = list_to_tuple([Depth]),
    [Held | descend(Depth - 1, Parent)].

dictionary() ->
    erase(),
    Keys = [1, 1.0, a, "text", <<"text">>, {1}, 1 bsl 80, #{k => v} | lists:seq(2, 200)],
    show(fresh, lists:usort([put(Key, {Key}) || Key <- Keys])),
    erlang:garbage_collect(),
    show(found, [Key || Key <- Keys, get(Key) =/= {Key}]),
    show(replaced, {put(a, 1), put("text", 1), lists:sort(get_keys(1))}),
    [erase(Key) || Key <- lists:seq(1, 200)],
    show(left, {length(get_keys()), lists:sort(erase()), get()}).

until(Condition) ->
    Condition() orelse receive after 1 -> until(Condition) end.

flush() ->
    receive Message -> [Message | flush()] after 0 -> [] end.

show(Label, Value) -> io:format("~w: ~w~n", [Label, Value]).
