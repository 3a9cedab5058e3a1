%% Terms of every kind survive collections, copies and hibernation, and garbage goes away.
%% test: aarch64
%% test: armv7
%% test: skip gc -- it builds too much to collect at every call
-module(collector).
-export([main/1]).

main(_) ->
    [show(within(Options, fun keep_samples/0))
     || Options <- [[], [{fullsweep_after, 0}], [{min_heap_size, 100000}]]],
    show(within([], fun deep_terms/0)),
    show(within([], fun appended/0)),
    show(within([], fun dropped_binaries/0)),
    show(within([], fun hibernated/0)),
    show(within([], fun large_maps/0)).

within(Options, Fun) ->
    {_, Monitor} = spawn_opt(fun() -> exit(Fun()) end, [monitor | Options]),
    receive {'DOWN', Monitor, _, _, Result} -> Result end.

sample(N) ->
    Large = binary:copy(<<N:32>>, 40),
    <<_:3, Unaligned:100/bits, _/bits>> = binary:copy(<<N:32>>, 10),
    <<_:5/binary, Short:20/binary, Long/binary>> = Large,
    {N, N / 3, N bsl 70, Unaligned, Short, Long, #{N => [N]}, integer_to_list(N)}.

keep_samples() ->
    Kept = lists:foldl(fun(N, Acc) -> _ = sample(N + 1), [sample(N) | Acc] end,
                       [], lists:seq(1, 3000)),
    {Kept =:= [sample(N) || N <- lists:seq(3000, 1, -1)], erlang:phash2(Kept)}.

deep_terms() ->
    Nest = fun(Leaf) -> lists:foldl(fun(N, T) -> {[T], N} end, Leaf, lists:seq(1, 300000)) end,
    {A, B} = {Nest(1), Nest(1.0)},
    garbage_collect(),
    {A == B, A =:= B, A < Nest(2), within([], fun() -> A end) =:= A, map_size(#{A => 1, B => 2})}.

%% Two appends to one binary must not see each other, also after a collection.
appended() ->
    Base = lists:foldl(fun(N, Acc) -> <<Acc/binary, N:16>> end, <<>>, lists:seq(1, 5000)),
    Left = <<Base/binary, "left">>,
    garbage_collect(),
    Right = <<Base/binary, "right">>,
    [erlang:crc32(Binary) || Binary <- [Base, Left, Right, <<Left/binary, 1>>]].

dropped_binaries() ->
    lists:foreach(fun(N) -> put(last, binary:copy(<<N>>, 1000000)) end, lists:seq(1, 500)),
    {binary, Binaries} = process_info(self(), binary),
    length(Binaries) < 100.

hibernated() ->
    Parent = self(),
    Pid = spawn(fun() ->
                        Kept = sample(length(lists:seq(1, 200000))),
                        Parent ! ready,
                        if ?OTP_RELEASE >= 28 -> erlang:hibernate(); true -> garbage_collect() end,
                        receive wake -> Parent ! {Kept} end
                end),
    receive ready -> timer:sleep(50) end,
    {total_heap_size, Words} = process_info(Pid, total_heap_size),
    Pid ! wake,
    receive {Kept} -> {Words < 1000, Kept =:= sample(200000)} end.

large_maps() ->
    Keys = lists:seq(1, 2000),
    Grown = lists:foldl(fun(K, M) -> M#{K => {K}} end, #{}, Keys),
    Shrunk = lists:foldl(fun maps:remove/2, Grown, lists:seq(41, 2000)),
    %% OTP 29 lists the keys of a large map in another order.
    Listed = if ?OTP_RELEASE >= 29 -> lists:sort(maps:keys(Shrunk)); true -> maps:keys(Shrunk) end,
    {Grown =:= maps:from_list([{K, {K}} || K <- Keys]), Listed,
     maps:without(lists:seq(4, 40), Shrunk), Shrunk < maps:remove(1, Shrunk#{41 => 0})}.

show(Term) -> io:format("~w~n", [Term]).
