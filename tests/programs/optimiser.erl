%% The patterns that the optimiser rewrites give the results and stack traces that BEAM gives.
%% test: aarch64
-module(optimiser).
-export([main/1, id/1]).

-record(wide, {a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8, i = 9, j = 10}).

main(_) ->
    arithmetic(),
    masked(),
    floats(),
    recursion(),
    results(),
    higher_order(),
    many_arguments(),
    records_and_maps(),
    bits(),
    handlers().

id(X) -> X.
hide(X) -> ?MODULE:id(X).

edges() ->
    Powers = [1 bsl N || N <- [0, 1, 31, 32, 58, 59, 60, 61, 62, 63, 64]],
    hide([0, 1.5, a | [S * P + D || P <- Powers, S <- [1, -1], D <- [-1, 0, 1]]]).

arithmetic() ->
    Ops = [fun(A, B) -> A + B end, fun(A, B) -> A - B end, fun(A, B) -> A * B end,
           fun(A, B) -> A div B end, fun(A, B) -> A rem B end, fun(A, B) -> A band B end,
           fun(A, B) -> A bor B end, fun(A, B) -> A bxor B end, fun(A, B) -> A / B end,
           fun(A, B) -> A bsl (B rem 70) end, fun(A, B) -> A bsr (B rem 70) end,
           fun(A, B) -> {A < B, A =< B, A == B, A =:= B, max(A, B), min(A, B)} end,
           fun(A, _) -> {-A, abs(A), bnot A, A div -1, A rem 7, A div 8, A * -3} end,
           fun(A, B) when A >= 0, A < 1000, B > 0 -> {A * A - 7, A div B, A bsl 53, A bsr 2} end,
           fun(A, B) -> (A band 16#FFFF) * (B rem 1000) - (B bsr 40) end],
    show(arithmetic, [erlang:phash2([reason(Op, A, B) || A <- edges(), B <- edges()]) || Op <- Ops]).

reason(Op, A, B) -> try Op(A, B) catch error:Reason -> Reason end.

masked() ->
    Ops = [fun(A, B) -> (A * B + 12345) band 16#FFFFFFFF end,
           fun(A, B) -> ((A bsl 13) bxor (B * 1103515245)) band (1 bsl 58 - 1) end,
           fun(A, B) -> Whole = A * B, {Whole band 255, Whole} end,
           fun(A, B) -> ((A * B) bsr 3) band 255 end],
    show(masked, [erlang:phash2([reason(Op, A, B) || A <- edges(), B <- edges()]) || Op <- Ops]),
    trace(fun() -> (hide(1 bsl 60) * 1000 + hide(0.5)) band 255 end).

floats() ->
    Points = hide([{3.0, 4.0}, {3, 4.0}, {3, 4}, {1 bsl 70, 1.0}]),
    show(floats, [{distance(P, Q), P =:= Q} || P <- Points, Q <- Points]),
    trace(fun() -> distance(hide({1.0e200, 0.0}), hide({0.0, 0.0})) end),
    trace(fun() -> distance(hide({x, 0.0}), hide({0.0, 0.0})) end),
    trace(fun() -> math:sqrt(hide(1) - 2.0) end).

distance({X1, Y1}, {X2, Y2}) ->
    Dx = X1 - X2,
    Dy = Y1 - Y2,
    {Dx, math:sqrt(Dx * Dx + Dy * Dy)}.

recursion() ->
    show(doubled, lists:sum(doubled(lists:seq(1, 20000)))),
    show(tree, sum(tree(hide(9)))),
    [trace(fun() -> {doubled(List)} end) || List <- hide([[x], [1, x], [1, 2, 3, x], [1, 2 | tail]])],
    [trace(fun() -> {ending(List)} end) || List <- hide([[], [1], [1, 2, 3]])],
    trace(fun() -> {sum(hide({{{1, 2}, {{x, 3}, 4}}, 5}))} end).

doubled([H | T]) -> [H * 2 | doubled(T)];
doubled([]) -> [].

ending([H | T]) -> {H, ending(T)};
ending([]) -> lists:last(hide([])).

tree(0) -> 1;
tree(N) -> {tree(N - 1), tree(N - 1)}.

sum({Left, Right}) -> sum(Left) + sum(Right);
sum(Leaf) -> Leaf + 0.

results() ->
    show(split, [split(lists:seq(1, N)) || N <- hide([0, 1, 2, 7])]),
    show(long_split, erlang:phash2(split(lists:seq(1, 20000)))),
    show(lookup, [case first(L) of {ok, V} -> V; error -> none end || L <- hide([[], [1]])]),
    trace(fun() -> {error, _} = first(hide([1])) end).

split([A, B | T]) -> {As, Bs, N} = split(T), {[A | As], [B | Bs], N + 1};
split([]) -> {[], [], 0};
split(L) -> {L, [], 0}.

first([V | _]) -> {ok, V};
first(_) -> error.

higher_order() ->
    Step = hide(3),
    List = lists:seq(1, 10),
    show(mapfoldl, lists:mapfoldl(fun(X, Sum) -> {X * Step, Sum + X} end, 0, List)),
    show(filter, lists:filter(fun(X) -> X rem Step =:= 0 end, List)),
    show(external, lists:map(fun lists:reverse/1, [List])),
    trace(fun() -> {lists:map(fun(X) -> 1 div (X - Step) end, List)} end),
    trace(fun() -> {lists:foldl(fun(X, _) when X < Step -> X end, 0, List)} end),
    trace(fun() -> {lists:foreach(fun(X) -> throw(X) end, List)} end),
    trace(fun() -> {(hide(not_a_fun))(1)} end),
    trace(fun() -> (hide(not_a_fun))(1) end),
    trace(fun() -> {(hide(1)):f(2)} end).

many_arguments() ->
    show(rotated, rotate(hide(10001), a, {b}, [c], d, <<"e">>, f, {g}, [h], 1.5, j)),
    [A, B, C] = hide([{1}, {2}, {3}]),
    Fun = hide(fun(P, Q, R, S, T, U, V, W) -> {hide(P), Q, R, S, T, U, V, W, A, B, C} end),
    show(closure, Fun(1, 2, 3, 4, 5, 6, {7}, [8])).

rotate(0, A, B, C, D, E, F, G, H, I, J) -> [A, B, C, D, E, F, G, H, I, J];
rotate(N, A, B, C, D, E, F, G, H, I, J) -> rotate(N - 1, B, C, D, E, F, G, H, I, J, hide(A)).

records_and_maps() ->
    show(aliased, set_twice(erlang:make_tuple(hide(3), x))),
    show(record, count(hide(5000), #wide{})),
    Shapes = hide([#{b => 1}, #{a => 0, b => 2}, #{1 => x, a => 0, b => 3, c => 0},
                   maps:from_keys([b | lists:seq(1, 40)], 4), #{}]),
    Update = fun(Map) -> try Map#{b := {Map =:= #{}}} catch error:Reason -> Reason end end,
    show(maps, [erlang:phash2({maps:find(b, M), Update(M), M#{a => new, b => new}})
                || M <- Shapes ++ Shapes]),
    show(made, lists:sort(maps:to_list(#{z => hide(1), 3 => x, <<"k">> => hide(2), a => y}))).

set_twice(Tuple) ->
    Shared = setelement(2, setelement(3, Tuple, a), b),
    {setelement(1, Shared, c), setelement(1, Shared, d)}.

count(0, Record) -> Record;
count(N, #wide{c = C} = Record) -> count(N - 1, Record#wide{c = C + 1, j = [N]}).

bits() ->
    Bytes = << <<(N * 37)>> || N <- lists:seq(200, 240) >>,
    Read = fun(Skip) ->
               <<_:Skip, A:1, B:7/signed, C:16/little, D:24/signed-little, E:57, F:61, G:64,
                 H:64/signed-little, _/bits>> = Bytes,
               {A, B, C, D, E, F, G, H,
                <<A:1, B:7, C:16/little, D:24/little, E:57, F:63, G:64, H:64/little, "text">>}
           end,
    show(bits, [Read(Skip) || Skip <- hide([0, 3, 8])]),
    Base = lists:foldl(fun(C, Acc) -> <<Acc/binary, C/utf8>> end, <<>>, hide("aé€😀" ++ lists:seq($a, $z))),
    show(shared, {<<Base/binary, 1>>, <<Base/binary, 2:16>>, Base, [C || <<C/utf8>> <= Base]}),
    Iterator = maps:iterator(maps:from_keys(lists:seq(1, 50), 1), ordered),
    show(zipped, erlang:phash2(zipped(Iterator))),
    trace(fun() -> <<Base:(hide(all))/binary>> end),
    trace(fun() -> <<(hide(x)):8, 1>> end).

-if(?OTP_RELEASE >= 28).
zipped(Iterator) -> << <<(A + B + C + D):64>> || A := B <- Iterator && C := D <- Iterator >>.
-else.
zipped(Iterator) -> << <<(A + B):64>> || A := B <- Iterator >>.
-endif.

handlers() ->
    Kept = hide({kept}),
    Caught = try doubled(hide([1, 2, x])) catch error:badarith -> {Kept, catch throw(Kept)} end,
    show(handlers, {Caught, Kept, catch first(hide([Kept]))}),
    trace(fun() -> try doubled(hide([x])) after hide(Kept) end end).

trace(Fun) ->
    try Fun() of
        Value -> show(no_error, Value)
    catch
        Class:Reason:Stack ->
            Frames = lists:takewhile(fun({_, Name, _, _}) -> Name =/= trace end, Stack),
            show(Class, {Reason, [{M, F, arguments(A), proplists:get_value(line, Info)}
                                  || {M, F, A, Info} <- Frames]})
    end.

arguments(List) when is_list(List) -> [Argument || Argument <- List, not is_function(Argument)];
arguments(Arity) -> Arity.

show(Label, Value) -> io:format("~w: ~w~n", [Label, Value]).
