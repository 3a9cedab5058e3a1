%% Many processes signalling each other across schedulers, and natives that block.
%% test: skip gc migrate -- too slow
-module(contention).
-export([main/1]).

-define(SENDERS, 8).
-define(ROUNDS, 1500).

main(_) ->
    order_from_each_sender(),
    monitors_race_with_exits(),
    cancels_race_with_timers(),
    one_holder_for_a_name(),
    blocked_natives_hold_nobody_up(),
    idle_processes_keep_their_data().

order_from_each_sender() ->
    Receiver = self(),
    Sender = fun(Id) -> [begin Receiver ! {Id, N, work(N)}, ok end || N <- lists:seq(1, ?ROUNDS)] end,
    [spawn_monitor(fun() -> Sender(Id), exit({Id, ?ROUNDS + 1}) end) || Id <- lists:seq(1, ?SENDERS)],
    show(last_in_order, lists:usort(maps:values(follow(#{}, ?SENDERS)))).

follow(Last, 0) -> Last;
follow(Last, Alive) ->
    {Id, N, Ended} = receive
                         {'DOWN', _, _, _, {From, Number}} -> {From, Number, 1};
                         {From, Number, _} -> {From, Number, 0}
                     end,
    N = maps:get(Id, Last, 0) + 1,
    follow(Last#{Id => N}, Alive - Ended).

monitors_race_with_exits() ->
    Round = fun(N) ->
                Pid = spawn(fun() -> work(N) end),
                work(N + 7),
                Ref = monitor(process, Pid),
                process_info(Pid, [status, current_stacktrace]),
                N rem 3 =:= 0 andalso exit(Pid, kill),
                receive {'DOWN', Ref, _, _, _} -> is_process_alive(Pid) end
            end,
    show(alive_after_down, in_parallel(Round)).

%% A timer has either been cancelled, or has already delivered its message.
cancels_race_with_timers() ->
    Round = fun(N) ->
                Timer = erlang:start_timer(0, self(), ring),
                work(N),
                IsCancelled = is_integer(erlang:cancel_timer(Timer)),
                IsCancelled xor receive {timeout, Timer, ring} -> true after 0 -> false end
            end,
    show(cancelled_or_delivered, in_parallel(Round)).

one_holder_for_a_name() ->
    Round = fun(N) ->
                try register(contested, self()) of
                    true -> work(N), whereis(contested) =:= self() andalso unregister(contested)
                catch error:badarg -> true
                end
            end,
    show(name_is_exclusive, in_parallel(Round)).

%% Opening a pipe blocks until its other end is opened, by a process that must get to run.
blocked_natives_hold_nobody_up() ->
    Online = erlang:system_flag(schedulers_online, 1),
    Parent = self(),
    Pipes = ["pipe" ++ [Digit] || Digit <- "1234"],
    "" = os:cmd(lists:flatten(["mkfifo" | [[$\s | Pipe] || Pipe <- Pipes]])),
    Read = fun(Pipe) ->
               {ok, File} = file:open(Pipe, [read, raw, binary]),
               Parent ! {Pipe, file:read(File, 5)}
           end,
    [spawn_link(fun() -> Read(Pipe) end) || Pipe <- Pipes],
    timer:sleep(50),
    [ok = file:write_file(Pipe, Pipe, [raw]) || Pipe <- lists:reverse(Pipes)],
    show(read, [receive {Pipe, {ok, Bytes}} -> binary_to_atom(Bytes) end || Pipe <- Pipes]),
    [ok = file:delete(Pipe) || Pipe <- Pipes],
    erlang:system_flag(schedulers_online, Online).

%% So many that most are compacted while they wait.
idle_processes_keep_their_data() ->
    Parent = self(),
    Wait = fun(N) ->
               put(key, {N}),
               Held = [float(M) || M <- lists:seq(N, N + 100), M rem 10 =:= 0],
               Parent ! ready,
               receive go -> Parent ! {self(), trunc(lists:sum(Held)) + element(1, get(key))} end
           end,
    Pids = [spawn_link(fun() -> Wait(N) end) || N <- lists:seq(1, 2000)],
    [receive ready -> ok end || _ <- Pids],
    show(kept, lists:sum([begin Pid ! go, receive {Pid, Sum} -> Sum end end || Pid <- Pids])).

%% The distinct results of running a round many times in several processes.
in_parallel(Round) ->
    Run = fun() -> exit(lists:usort([Round(N) || N <- lists:seq(1, ?ROUNDS)])) end,
    Workers = [spawn_monitor(Run) || _ <- lists:seq(1, ?SENDERS)],
    lists:usort(lists:append([receive {'DOWN', Ref, _, _, Results} -> Results end || {_, Ref} <- Workers])).

work(N) -> lists:sum(lists:seq(1, N rem 400)).

show(Label, Value) -> io:format("~w: ~w~n", [Label, Value]).
