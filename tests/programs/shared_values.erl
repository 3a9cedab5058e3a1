%% persistent_term, atomics and counters.
-module(shared_values).
-export([main/1]).

main(_) ->
    persistent_terms(),
    [atomics(Signed) || Signed <- [true, false]],
    [counters(Options) || Options <- [[], [write_concurrency]]].

persistent_terms() ->
    #{count := Before} = persistent_term:info(),
    Keys = [1, 1.0, {?MODULE, "key"}, binary:copy(<<"k">>, 100) | [{?MODULE, N} || N <- lists:seq(1, 500)]],
    [persistent_term:put(Key, {value, Key}) || Key <- Keys],
    show(lists:all(fun(Key) -> persistent_term:get(Key) =:= {value, Key} end, Keys)),
    show(lists:sort([Key || {Key, {value, Key}} <- persistent_term:get()]) == lists:sort(Keys)),
    [attempt(fun() -> persistent_term:put_new(1, Value) end) || Value <- [{value, 1}, other]],
    show(lists:usort([persistent_term:erase(Key) || Key <- Keys])),
    show([persistent_term:erase(1), persistent_term:get(1, default), maps:get(count, persistent_term:info()) - Before]),
    attempt(fun() -> persistent_term:get(1) end),
    %% A replaced value lives on wherever it has got to: a heap, a mailbox, a table.
    Value = fun(N) -> {lists:seq(N, N + 50), binary:copy(<<N>>, 100), #{N => N / 2}} end,
    Table = ets:new(t, []),
    Held = [begin
                persistent_term:put(?MODULE, Value(N)),
                self() ! persistent_term:get(?MODULE),
                ets:insert(Table, {N, persistent_term:get(?MODULE)}),
                persistent_term:get(?MODULE)
            end || N <- lists:seq(1, 200)],
    persistent_term:erase(?MODULE),
    receive after 100 -> ok end,
    Expected = [Value(N) || N <- lists:seq(1, 200)],
    show([Held =:= Expected, [receive {_, _, _} = M -> M end || _ <- Held] =:= Expected,
          [V || {_, V} <- lists:sort(ets:tab2list(Table))] =:= Expected]).

atomics(Signed) ->
    A = atomics:new(2, [{signed, Signed}]),
    #{size := 2, min := Min, max := Max} = atomics:info(A),
    show({Min, Max, atomics:get(binary_to_term(term_to_binary(A)), 1)}),
    [attempt(fun() -> apply(atomics, F, [A | Args]) end)
     || {F, Args} <- [{put, [1, Max]}, {add_get, [1, 1]}, {sub_get, [1, 1]}, {exchange, [2, 5]}, {compare_exchange, [2, 4, 6]},
                      {compare_exchange, [2, 5, Max]}, {get, [2]}, {put, [1, Max + 1]}, {put, [1, Min - 1]}, {get, [0]}, {get, [3]},
                      {add_get, [1, (1 bsl 64) - 1]}, {add, [1, 1 bsl 64]}, {add, [1, -(1 bsl 63) - 1]}, {add, [1, a]}]],
    [attempt(fun() -> atomics:new(Size, []) end) || Size <- [0, -1, a, 1 bsl 62, 1 bsl 64]].

counters(Options) ->
    C = counters:new(20, Options),
    Add = fun() -> [counters:add(C, 1 + N rem 20, 2) || N <- lists:seq(1, 10000)] end,
    [receive {'DOWN', Monitor, _, _, _} -> ok end || {_, Monitor} <- [spawn_monitor(Add) || _ <- lists:seq(1, 4)]],
    counters:put(C, 2, -7),
    counters:sub(C, 3, 1),
    show({[counters:get(C, N) || N <- [1, 2, 3, 20]], maps:get(size, counters:info(C))}),
    attempt(fun() -> counters:get(C, 21) end).

attempt(Fun) ->
    show(try Fun() catch error:Reason -> {error, Reason} end).

show(Term) ->
    io:format("~0p~n", [Term]).
