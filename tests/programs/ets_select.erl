%% ETS: match specifications, continuations, and traversal of tables that change meanwhile.
-module(ets_select).
-export([main/1]).

main(_) ->
    specifications(),
    [selects([Type | Extra]) || Type <- [set, ordered_set, bag, duplicate_bag],
                                Extra <- [[], [{write_concurrency, true}]]],
    order(),
    first_page_of_a_key(),
    [fixed(Type) || Type <- [set, ordered_set, bag]],
    [concurrent(Options) || Options <- [[], [ordered_set], [{write_concurrency, auto}]]].

first_page_of_a_key() ->
    Table = ets:new(pages, [duplicate_bag]),
    [ets:insert(Table, {key, N}) || N <- lists:seq(1, 5)],
    First = fun(Limit) -> element(1, ets:select(Table, [{{key, '$1'}, [], ['$1']}], Limit)) end,
    io:format("~w~n", [[First(Limit) || Limit <- [1, 2, 5]]]).

specifications() ->
    Object = {key, 2, 2.5, [a, b], #{k => v, 1 => {x}}, <<"bytes">>},
    Head = {'$1', '$2', '$3', '$4', '$5', '$10'},
    [test(Object, [{Head, [], [Body]}], table)
     || Body <- ['$_', '$$', '$*', ['$2' | '$1'], {{'$1', {{}}, {const, {'$1'}}}}, #{'$1' => '$2', a => {{1}}},
                 {'+', '$2', '$3'}, {'-', '$2'}, {'div', 7, '$2'}, {'/', 1, 0}, {'bsl', '$2', 70}, {'*', '$1', 2},
                 {{{hd, '$2'}, {tl, '$4'}}}, {is_atom, {hd, 1}}, {element, 2, '$_'}, {length, '$4'}, {map_get, k, '$5'},
                 {is_map_key, 2, '$5'}, {binary_part, '$10', 1, 2}, {byte_size, '$10'}, {is_record, '$_', key, 6},
                 {max, '$2', 2.0}, {round, '$3'}, {float, '$2'}, {'andalso', true, '$2'}, {'andalso', 1, true},
                 {'orelse', false, false, true}, {'and', true, 1}, {'or', false, true, false}, {'xor', true, true},
                 {'==', '$2', 2.0}, {'=:=', '$2', 2.0}, {'not', 1}, {node}, {is_pid, {self}}, '$01', '_',
                 '$9', {'$1'}, {}, {1, 2}, {nothing, 1}, {const}, {'and'}, {self, 1}, {message, 1}, {caller},
                 {get_tcw}, {is_seq_trace}, {{'$8', '$9'}}]],
    [test(Object, Spec, table)
     || Spec <- [[], x, [x], [{'_', [], []}], [{'_', x, [1]}], [{'_', [], x}], [{'_', [], [1 | 2]}], [{'_', [], [1]} | x],
                 [{'_', [{hd, 1}], [a]}, {'_', [1], [b]}, {'$1', [true, true], [c, d]}],
                 [{'_', [{'orelse', true, {hd, 1}}], [a]}], [{'_', [{'or', true, {hd, 1}}], [a]}],
                 [{{'_', '$1', '$1', '_', '_', '_'}, [], [a]}], [{{'_', 2.0, '_', '_', '_', '_'}, [], [a]}],
                 [{{'_', '_', '_', ['$2' | '$1'], #{1 => {'$0'}}, '_'}, [], ['$$']}],
                 [{{'_', '_', '_', '_', #{}, '_'}, [], ['$$']}], [{#{'$1' => 1}, [], [a]}], [{#{'_' => 1}, [], [a]}]]],
    [test([a, 2], Spec, trace)
     || Spec <- [[], [{['$1', '_'], [], []}], [{['_'], [], []}], [{'$1', [], [{message, '$1'}]}], [{{'_', '_'}, [], []}],
                 [{'_', [], [{return_trace}, {message, '$_'}]}], [{'_', [], [{exception_trace}, {message, false}]}],
                 [{'_', [{message, 1}], []}], [{x, [], []}], [{'_', [], [{message, {{{get_tcw}, {is_seq_trace}}}}]}],
                 [{'_', [], [{message, {{{caller}, {get_seq_token}, {silent, true}, {set_tcw, 1}}}}]}]]],
    show(run, ets:match_spec_run([{1}, x, {2}, {3}], ets:match_spec_compile([{{'$1'}, [{'>', '$1', 1}], ['$1']}]))).

test(Object, Spec, Kind) ->
    case erlang:match_spec_test(Object, Spec, Kind) of
        {ok, #{} = Map, Flags, Notes} -> show(ok, {lists:sort(maps:to_list(Map)), Flags, Notes});
        {ok, Result, _, _} when Result =:= Object -> show(ok, object);
        {ok, [key, _, _, _, _, _], _, _} -> show(ok, bindings);
        Other -> show(result, Other)
    end.

selects(Options) ->
    T = ets:new(t, Options),
    ets:insert(T, [{{N rem 50, N rem 7}, N} || N <- lists:seq(1, 1000)]),
    Even = [{{'_', '$1'}, [{'=:=', {'rem', '$1', 2}, 0}], ['$1']}],
    All = ets:select(T, Even),
    show(select, {Options, length(All), lists:sum(All)}),
    show(chunks, [lists:sort(lists:append(chunks(ets:select(T, Even, N), fun ets:select/1))) =:= lists:sort(All)
                  || N <- [1, 7, 1000]]),
    show(chunk_sizes, [length(C) || C <- chunks(ets:match_object(T, '_', 150), fun ets:match_object/1)]),
    show(bound, lists:sort(ets:match(T, {{3, 3}, '$1'}))),
    show(bound_chunks, lists:sort(lists:append(chunks(ets:match(T, {{3, 3}, '$1'}, 2), fun ets:match/1)))),
    show(two_keys, lists:sort(ets:select(T, [{{K, '$1'}, [], ['$1']} || K <- [{4, 4}, {3, 3}, {4, 4}]]))),
    show(prefix, lists:sort(ets:match(T, {{3, '$1'}, '_'}))),
    {_, Continuation} = ets:select(T, Even, 3),
    Repaired = ets:repair_continuation(binary_to_term(term_to_binary(Continuation)), Even),
    show(repaired, element(1, ets:select(Repaired)) =:= element(1, ets:select(Continuation))),
    show(count, ets:select_count(T, [{{{'$1', '$1'}, '_'}, [], [true]}, {'_', [], [other]}])),
    [show(replace, try ets:select_replace(T, Spec) catch error:Reason -> Reason end)
     || Spec <- [[{{'$1', '$2'}, [{'>', '$2', 990}], [{{'$1', {'-', '$2'}, new}}]}],
                 [{{{1, '$1'}, '_'}, [], [{{{{1, '$1'}}, 0}}]}], [{{{2, 2}, '_'}, [], [{const, {{2, 2}, 0}}]}],
                 [{{'_', 0}, [], [{{{element, 1, '$_'}, 1}}]}], [{{'$1', '$2'}, [], [{{'$2', '$1'}}]}],
                 [{{'_', '_'}, [], [{{'_', 1}}]}]]],
    show(delete, ets:select_delete(T, [{{'_', '$1'}, [], [{'<', '$1', 800}]}])),
    show(rest, {ets:info(T, size), erlang:phash2(lists:sort(ets:tab2list(T)))}),
    show(slots, lists:sort(slots(T, 0)) =:= lists:sort(ets:tab2list(T))),
    show(fold, ets:foldl(fun(_, N) -> N + 1 end, 0, T) + ets:foldr(fun(_, N) -> N + 1 end, 0, T)).

chunks('$end_of_table', _) -> [];
chunks({Chunk, Continuation}, More) -> [Chunk | chunks(More(Continuation), More)].

slots(T, N) ->
    case ets:slot(T, N) of
        '$end_of_table' -> [];
        Objects -> Objects ++ slots(T, N + 1)
    end.

order() ->
    T = ets:new(t, [ordered_set]),
    Scalars = [-(1 bsl 80), -1.0e20, -3, -0.5, 0, 2.5, 1 bsl 53, (1 bsl 53) + 1, 1 bsl 61, 1.0e30, 1 bsl 2000, '', a, abcdefgh1,
               abcdefgh2, 'å', 'ā', [], <<>>, <<0>>, <<1:1>>, <<128>>, <<"abcdefgh1">>, <<"abcdefgh">>, #{}],
    Keys = Scalars ++ lists:append([[{K}, {K, 1}, {K, 2}, [K], [K | 1], {{K}}, erlang:make_tuple(20, K)] || K <- Scalars]),
    ets:insert(T, [{K} || K <- [{} | Keys]]),
    show(sorted, [K || {K} <- ets:tab2list(T)] =:= lists:sort([{} | Keys])),
    show(steps, [ets:first(T), ets:last(T), ets:next(T, 1), ets:prev(T, 1), ets:next(T, 0.0), ets:prev(T, -(1 bsl 80)),
                 ets:next_lookup(T, a), ets:prev_lookup(T, a), ets:last_lookup(T), ets:slot(T, 2)]),
    [show(prefix, {ets:match(T, {Key}), ets:select_reverse(T, [{{Key}, [], ['$$']}])})
     || Key <- [{a, '$1'}, {0.0, '$1'}, [a | '$1'], {#{}, '$1'}, {none, '$1'}, 0.0, 0]],
    Pairs = [{{{'$1', 2}}, [{is_atom, '$1'}], ['$1']}],
    show(reverse, chunks(ets:select_reverse(T, Pairs, 4), fun ets:select_reverse/1)),
    show(forward, chunks(ets:select(T, Pairs, 3), fun ets:select/1)).

%% Each key that stays in a fixed table is seen exactly once, whatever else comes and goes.
fixed(Type) ->
    T = ets:new(t, [Type]),
    ets:insert(T, [{N} || N <- lists:seq(1, 3000)]),
    [ets:safe_fixtable(T, true) || _ <- [1, 2]],
    {_, [{Self, 2}]} = ets:info(T, safe_fixed_monotonic_time),
    show(fixed, {Self =:= self(), lists:sort(churn(T, ets:first(T))) =:= lists:seq(1, 3000)}),
    [ets:safe_fixtable(T, false) || _ <- [1, 2, 3]],
    {_, Monitor} = spawn_monitor(fun() -> ets:safe_fixtable(T, true) end),
    receive {'DOWN', Monitor, _, _, _} -> show(released, ets:info(T, safe_fixed)) end.

churn(_, '$end_of_table') -> [];
churn(T, Key) when is_integer(Key) ->
    ets:delete(T, Key),
    ets:insert(T, [{{Key, N}} || N <- [1, 2, 3]]),
    [Key | churn(T, ets:next(T, Key))];
churn(T, Key) -> churn(T, ets:next(T, Key)).

%% Counters lose no update, and only one of several overlapping lists gets in.
concurrent(Options) ->
    T = ets:new(t, [public | Options]),
    Work = fun() ->
        exit(length([N || N <- lists:seq(1, 2000), ets:update_counter(T, N rem 5, 1, {key, 0}) > 0,
                          ets:insert_new(T, [{{a, N}}, {{b, N}}])]))
    end,
    Won = [receive {'DOWN', Monitor, _, _, Count} -> Count end || {_, Monitor} <- [spawn_monitor(Work) || _ <- lists:seq(1, 4)]],
    show(concurrent, {lists:sum(Won), ets:info(T, size), [ets:lookup_element(T, K, 2) || K <- lists:seq(0, 4)]}).

show(Label, Term) ->
    io:format("~p: ~0p~n", [Label, Term]).
