%% ETS: creating, reading, writing and owning tables, and the errors of each.
-module(ets_basics).
-export([main/1]).

-define(TYPES, [set, ordered_set, bag, duplicate_bag]).

main(_) ->
    [objects([Type | Extra]) || Type <- ?TYPES, Extra <- [[], [{write_concurrency, true}]]],
    [updates(Type) || Type <- [set, ordered_set]],
    [info(Options) || Options <- [[], [bag, set, private, protected], [compressed, {keypos, 3}],
                                  [ordered_set, {write_concurrency, true}],
                                  [{write_concurrency, auto}, {read_concurrency, true}, public],
                                  [private, {write_concurrency, true}, {read_concurrency, true}]]],
    names(),
    access(),
    ownership(),
    errors().

objects(Options) ->
    T = ets:new(t, [{keypos, 2} | Options]),
    Big = binary:copy(<<"x">>, 100),
    Keys = [1, 1.0, 0.0, -0.0, a, {1, [2]}, {1.0, [2]}, <<"k">>, <<1:3>>, Big, #{a => 1}, 1 bsl 70, [], "s"],
    [ets:insert(T, [{x, K}, {y, K, more}, {x, K}]) || K <- Keys],
    show(size, {Options, ets:info(T, size)}),
    show(lookup, [length(ets:lookup(T, K)) || K <- [none | Keys]]),
    show(element, [ets:lookup_element(T, a, 1), ets:lookup_element(T, none, 1, default)]),
    show(insert_new, [ets:insert_new(T, O) || O <- [{z, a}, [{z, b}, {z, a}], [{z, c}, {w, c}], []]]),
    show(member, [ets:member(T, K) || K <- [a, b, c]]),
    show(lookup, ets:lookup(T, c)),
    ets:delete_object(T, {x, 1}),
    ets:delete_object(T, {nothing, a}),
    show(delete_object, {ets:lookup(T, 1), ets:lookup(T, 1.0), ets:lookup(T, a)}),
    show(take, [ets:take(T, a), ets:take(T, a)]),
    ets:delete(T, Big),
    show(size, ets:info(T, size)),
    show(delete_all, [ets:select_delete(T, [{'_', [], [true]}]), ets:tab2list(T), ets:first(T)]),
    ets:delete(T).

updates(Type) ->
    T = ets:new(t, [Type]),
    ets:insert(T, [{k, 1, 2, text}, {1, 0}]),
    [try_it(fun() -> ets:update_counter(T, k, Op) end)
     || Op <- [5, {3, -1}, [], [{2, 1}, {2, 1}, {3, 1}], {2, 100, 50, 0}, {2, -100, -50, 7}, {2, 1 bsl 64},
               {2, -(1 bsl 64)}, {1, 1}, {0, 1}, {5, 1}, {4, 1}, 1.0, [{2, 1}, {4, 1}], [{2, 1} | x], {2, 1, 2}]],
    [try_it(fun() -> ets:update_counter(T, Key, 1, Default) end)
     || {Key, Default} <- [{new, {any, 10}}, {new, {any, 20}}, {1.0, {x, 5}}, {n2, {any}}, {n3, {}}, {n4, x},
                           {n5, {any, text}}, {k, {}}, {k, x}],
        %% The stock OTP 27 crashes on a default that is too short.
        ?OTP_RELEASE >= 28 orelse not is_tuple(Default) orelse tuple_size(Default) > 1],
    try_it(fun() -> ets:update_counter(T, missing, 1) end),
    [try_it(fun() -> ets:update_element(T, k, Op) end)
     || Op <- [{2, [a, "list"]}, [{3, x}, {3, y}, {2, z}], [], {1, x}, {9, x}, [{4, a}, b], x]],
    try_it(fun() -> ets:update_element(T, missing, {2, x}) end),
    try_it(fun() -> ets:update_element(T, missing, x) end),
    [try_it(fun() -> ets:update_element(T, Key, {2, x}, Default) end)
     || {Key, Default} <- [{e1, {any, 1, 2}}, {e2, {any}}, {e3, {}}, {e4, x}],
        ?OTP_RELEASE >= 28 orelse not is_tuple(Default) orelse tuple_size(Default) > 1],
    show(all, lists:sort([{term_to_binary(O), O} || O <- ets:tab2list(T)])).

info(Options) ->
    T = ets:new(t, Options),
    show(info, [case K of id -> V =:= T; owner -> V =:= self(); memory -> V > 0; _ -> {K, V} end
                || {K, V} <- ets:info(T)]),
    Empty = ets:info(T, memory),
    ets:insert(T, {a, b, lists:seq(1, 1000)}),
    show(memory_grows, ets:info(T, memory) > Empty + 100).

names() ->
    named = ets:new(named, [named_table]),
    Id = ets:whereis(named),
    try_it(fun() -> ets:new(named, [named_table]) end),
    ets:insert(named, {k, v}),
    show(rename, ets:rename(Id, renamed)),
    try_it(fun() -> ets:lookup(named, k) end),
    show(lookup, [ets:lookup(T, k) || T <- [renamed, Id, binary_to_term(term_to_binary(Id))]]),
    named = ets:new(named, [named_table]),
    try_it(fun() -> ets:rename(named, renamed) end),
    Plain = ets:new(plain, []),
    show(rename, {ets:rename(Plain, named) =:= Plain, ets:info(Plain, name)}),
    show(all, [lists:member(T, ets:all()) || T <- [named, renamed, Id, Plain]]),
    ets:delete(renamed),
    show(gone, [ets:whereis(renamed), ets:info(renamed), ets:info(Id, size)]),
    try_it(fun() -> ets:lookup(Id, k) end).

access() ->
    [begin
         T = ets:new(t, [Protection]),
         elsewhere(fun() ->
             try_it(fun() -> ets:lookup(T, k) end),
             try_it(fun() -> ets:insert(T, {k}) end),
             try_it(fun() -> ets:info(T, size) end),
             try_it(fun() -> ets:setopts(T, {protection, public}) end),
             try_it(fun() -> ets:give_away(T, group_leader(), x) end),
             try_it(fun() -> ets:delete(T) end)
         end)
     end || Protection <- [private, protected, public]].

ownership() ->
    Self = self(),
    elsewhere(fun() -> ets:new(orphan, [named_table]) end),
    elsewhere(fun() -> ets:new(willed, [named_table, private, {heir, Self, {some, "data"}}]) end),
    elsewhere(fun() -> ets:new(silent, [named_table | [{heir, Self} || ?OTP_RELEASE >= 28]]) end),
    elsewhere(fun() -> ets:give_away(ets:new(gift, [named_table]), Self, wrapped) end),
    elsewhere(fun() -> ets:setopts(ets:new(later, [named_table]), [{heir, Self, late}]) end),
    show(owners, [ets:info(T, owner) =:= Self || T <- [orphan, willed, silent, gift, later]]),
    show(heirs, [ets:info(T, heir) =:= Self || T <- [willed, gift]]),
    show(messages, transfers()),
    try_it(fun() -> ets:give_away(gift, Self, x) end),
    try_it(fun() -> ets:give_away(gift, elsewhere(fun() -> ok end), x) end),
    show(dead_heir, ets:info(ets:new(t, [{heir, elsewhere(fun() -> ok end), x}]), heir)),
    Taker = spawn(fun() -> receive {'ETS-TRANSFER', _, _, _} -> ok end end),
    Monitor = monitor(process, Taker),
    ets:give_away(willed, Taker, x),
    receive {'DOWN', Monitor, _, _, _} -> show(returned, transfers()) end.

transfers() ->
    receive {'ETS-TRANSFER', T, From, Data} -> [{T, is_pid(From), Data} | transfers()] after 0 -> [] end.

errors() ->
    T = ets:new(t, [{keypos, 2}]),
    Bag = ets:new(t, [bag]),
    ets:insert(T, {v, k}),
    [try_it(fun() -> apply(ets, F, Args) end)
     || {F, Args} <- [{new, ["t", []]}, {new, [t, [x]]}, {new, [t, [{keypos, 0}]]}, {new, [t, [set | x]]},
                      {lookup, [1, k]}, {lookup, [make_ref(), k]}, {lookup, [none, k]}, {info, [make_ref()]},
                      {info, [1]}, {info, [T, what]}, {info, [none, what]}, {insert, [T, {a}]}, {insert, [T, x]},
                      {insert, [T, [{a, b}, c]]}, {insert, [T, [{a, b} | c]]}, {insert_new, [T, {a}]},
                      {lookup_element, [T, k, 3]}, {lookup_element, [T, k, 0]}, {lookup_element, [T, x, 1]},
                      {lookup_element, [T, k, 3, d]}, {lookup_element, [T, x, 0, d]}, {delete_object, [T, {a}]},
                      {update_counter, [Bag, k, 1]}, {update_element, [Bag, k, {2, 1}]}, {next, [T, x]},
                      {safe_fixtable, [T, x]}, {setopts, [T, [x]]}, {setopts, [T, [{heir, none}, {heir, none}]]},
                      {whereis, [1]}, {rename, [T, 1]}, {slot, [T, -1]}, {slot, [T, 1 bsl 40]},
                      {select, [T, x]}, {select, [T, [], 0]}, {select, [x]}, {match, [{a}]}, {select, [T, []]},
                      {select_count, [T, [x]]}, {match_spec_compile, [[]]}, {match_spec_run, [[a], x]}]],
    show(untouched, ets:tab2list(T)).

elsewhere(Fun) ->
    {Pid, Monitor} = spawn_monitor(Fun),
    receive {'DOWN', Monitor, _, _, normal} -> Pid end.

try_it(Fun) ->
    try show(ok, Fun())
    catch error:Reason:Stack ->
        [{M, F, _, Info} | _] = Stack,
        show(error, {Reason, M, F, maps:get(cause, proplists:get_value(error_info, Info, #{}), none)})
    end.

show(Label, Term) ->
    io:format("~p: ~0p~n", [Label, Term]).
