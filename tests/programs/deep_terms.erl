%% Terms nested far deeper than a native stack could follow.
%% test: skip gc yield migrate -- each collection would copy all of them
-module(deep_terms).
-compile(nowarn_deprecated_function).
-export([main/1]).

-define(DEPTH, 100000).

main(_) ->
    [check(Name, Wrap) || {Name, Wrap} <- [{list, fun(T) -> [T, <<"x">>] end}, {tuple, fun(T) -> {T, 1} end},
                                           {value, fun(T) -> #{1 => T, 2 => 0} end}, {key, fun(T) -> #{T => 1} end},
                                           {closure, fun(T) -> fun() -> T end end}]],
    Iodata = nest(fun(T) -> [T, <<"x">>] end, []),
    io:format("~w~n", [[iolist_size(Iodata), byte_size(list_to_binary(Iodata)), iolist_size(erlang:iolist_to_iovec(Iodata)),
                        byte_size(unicode:characters_to_binary(Iodata)), length(unicode:characters_to_list(Iodata))]]).

nest(Wrap, Core) ->
    lists:foldl(fun(_, Term) -> Wrap(Term) end, Core, lists:seq(1, ?DEPTH)).

check(Name, Wrap) ->
    [A, Same, Greater] = [nest(Wrap, Core) || Core <- [1, 1, 2]],
    garbage_collect(),
    {Echo, Monitor} = spawn_monitor(fun() -> receive Term -> exit(Term) end end),
    Echo ! A,
    Returned = receive {'DOWN', Monitor, _, _, Reason} -> Reason end,
    Stored = [begin
                  Table = ets:new(deep, [Type]),
                  ets:insert(Table, [{A, 1}, {Greater, 2}]),
                  {ets:lookup_element(Table, Same, 2), length(ets:select(Table, [{{'$1', 2}, [], ['$1']}]))}
              end || Type <- [set, ordered_set]],
    persistent_term:put({?MODULE, Name}, A),
    Large = maps:from_keys([A | lists:seq(1, 40)], found),
    io:format("~w ~w~n", [Name, [A =:= Same, A == Same, A < Greater, Returned =:= A, Stored, map_get(Same, Large),
                                 persistent_term:get({?MODULE, Name}) =:= A, erlang:phash2(A) =:= erlang:phash2(Same),
                                 erlang:phash(A, 1000) =:= erlang:phash(Same, 1000), erlang:external_size(A) > ?DEPTH,
                                 binary_to_term(term_to_binary(A)) =:= A,
                                 binary_to_term(term_to_binary(A, [deterministic, compressed])) =:= A]]).
