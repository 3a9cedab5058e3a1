%% Native records, and the other BIFs that are new in OTP 29.
%% test: otp 29
%% test: apps compiler
-module(native_records).
-export([main/1, id/1]).
-export_record([point]).
%% One test is of a field that does not exist.
-compile(nowarn_undefined_field).

-record #point{x = 0, y = 0}.
-record #box{zebra = [1, {2}], apple, big = 1 bsl 70}.
-record #empty{}.
-record #one{only = 1}.

main(_) ->
    lists:foreach(fun(Part) -> Part() end, [
        fun making/0, fun reading/0, fun other_layouts/0, fun records_module/0, fun ordering/0,
        fun external_format/0, fun tables/0, fun moving/0, fun upgrading/0, fun other_bifs/0
    ]).

id(Term) -> Term.

%% The result, or the error and where it was raised.
show(Funs) ->
    [io:format("~p~n", [try F() catch error:Reason:Stack -> {Reason, place(hd(Stack))} end]) || F <- Funs].

place({Module, _, _, Info}) -> {Module, proplists:get_value(line, Info)}.

fake(Name, Exported, Fields) -> records:create(?MODULE, Name, Fields, #{is_exported => Exported}).

making() ->
    Box = ?MODULE:id(#box{apple = self() =:= self()}),
    show([
        fun() -> {#point{}, #point{y = ?MODULE:id(2)}, Box, #empty{}} end,
        fun() -> Box#box{big = 1, zebra = Box} end,
        fun() -> Box#_{apple = 2} end,
        fun() -> Box#_{pear = 2} end,
        fun() -> Box#point{x = 1} end,
        fun() -> Box#native_records:box{apple = 1} end,
        fun() -> #native_records:point{y = 3} end,
        fun() -> #native_records:point{z = 3} end,
        fun() -> #native_records:box{apple = 3} end,
        fun() -> #absent:point{} end,
        fun() -> erlang:display(#one{only = #empty{}}) end
    ]).

kind(#point{x = X, y = X}) -> {diagonal, X};
kind(#point{y = Y, x = X}) -> {point, X, Y};
kind(R) when R#box.apple > 1 -> many_apples;
kind(#_{only = Only}) -> {only, Only};
kind(#other:thing{}) -> thing;
kind(R) when is_record(R) -> record;
kind(_) -> other.

reading() ->
    Foreign = fun(Exported) -> records:create(other, item, [{only, 5}], #{is_exported => Exported}) end,
    Terms = ?MODULE:id([
        #point{}, #point{x = 1}, #box{apple = 2}, #box{apple = 0}, #one{}, #empty{}, Foreign(true),
        Foreign(false), records:create(other, thing, [], #{is_exported => false}), {point, 1, 2}, #{}, 1
    ]),
    show([
        F
     || T <- Terms,
        F <- [
            fun() -> {kind(T), is_record(T), is_record(T, point), is_record(T, other, item), is_tuple(T)} end,
            fun() -> [apply(erlang, ?MODULE:id(is_record), [T | Rest]) || Rest <- [[], [point], [point, 3], [other, item]]] end,
            fun() -> T#point.x end,
            fun() -> T#_.only end,
            fun() -> T#other:item.only end
        ]
    ]).

%% As another version of this module would have made them.
other_layouts() ->
    Layouts = [[{y, 1}, {x, 2}], [{x, 1}, {y, 2}], [{w, 0}, {x, 1}, {y, 2}], [{x, 1}], [{x, 1}, {z, 2}], []],
    show([
        F
     || R <- [fake(point, true, Fields) || Fields <- Layouts],
        F <- [fun() -> kind(R) end, fun() -> R#point.y end, fun() -> R#point{y = new} end, fun() -> R#point{x = new} end]
    ]).

records_module() ->
    Box = #box{apple = 1},
    Options = #{is_exported => true},
    Calls = [
        {Name, [T]} || Name <- [get_module, get_name, get_field_names, is_exported], T <- [Box, #point{}, {box}]
    ] ++ [
        {get, [apple, Box]}, {get, [pear, Box]}, {get, [apple, 1]},
        {get_definition, [?MODULE, box]}, {get_definition, [?MODULE, point]}, {get_definition, [?MODULE, none]},
        {get_definition, [lists, box]}, {get_definition, [1, box]},
        {create, [m, n, [{b, 1}, {a, 2}], Options]}, {create, [1, n, [], Options]}, {create, [m, n, [], 1]},
        {create, [m, n, [], #{}]}, {create, [m, n, [{a, 1}, {a, 1}], Options]}, {create, [m, n, [{1, 1}], Options]},
        {create, [m, n, [a], Options]}, {create, [m, n, [{a, 1} | b], Options]},
        {update, [Box, ?MODULE, box, #{apple => 2, big => 3}]}, {update, [Box, m, '_', #{}]},
        {update, [Box, m, box, #{}]}, {update, [Box, ?MODULE, box, #{pear => 2}]}, {update, [Box, ?MODULE, box, []]},
        {update, [1, m, n, #{}]}
    ],
    show([fun() -> apply(records, Name, Arguments) end || {Name, Arguments} <- Calls]).

assorted() ->
    [
        #point{x = 2}, #point{x = 1, y = 9}, #point{x = 1.5}, #empty{}, #one{}, #one{only = #one{}}, {1, 2}, #{}, [],
        fake(point, false, [{x, 9}, {y, 9}]), fake(point, true, [{z, 0}]), fake(point, true, [{y, 0}, {x, 0}]),
        records:create(a, z, [], #{is_exported => true}), list_to_tuple(lists:seq(1, 80))
    ].

ordering() ->
    Same = fake(point, true, [{x, 1}, {y, 0}]),
    Large = maps:from_list([{#point{x = N}, N} || N <- lists:seq(1, 100)]),
    show([
        fun() -> lists:sort(assorted()) end,
        fun() -> [{Same =:= R, Same == R} || R <- ?MODULE:id([#point{x = 1}, #point{x = 1.0}, #point{}])] end,
        fun() -> {maps:get(Same, Large), erlang:phash2(Same) =:= erlang:phash2(#point{x = 1})} end,
        fun() -> [erlang:phash2(R) || R <- [#empty{}, #one{}, [#one{only = {#one{}}}]]] end
    ]).

external_format() ->
    Bytes = term_to_binary(#box{apple = #empty{}}),
    Prefixes = [binary:part(Bytes, 0, N) || N <- lists:seq(0, byte_size(Bytes))],
    show([
        fun() -> Bytes end,
        fun() -> binary_to_term(term_to_binary(assorted(), [compressed])) =:= assorted() end,
        fun() -> [T || P <- Prefixes, {ok, T} <- [try {ok, binary_to_term(P)} catch error:badarg -> bad end]] end,
        fun() -> binary_to_term(<<131, 67, 0:32, 2, 119, 1, $a, 119, 1, $a>>) end,
        fun() -> binary_to_term(<<131, 67, 0:32, 0, 119, 1, $a, 97, 1>>) end,
        fun() -> binary_to_term(<<131, 67, -1:32, 0, 119, 1, $a, 119, 1, $a>>) end,
        fun() -> binary_to_term(<<131, 67, 0:32, 0, 119, 1, $a, 119, 6, "qzqzqz">>, [safe]) end
    ]).

tables() ->
    [Set, Ordered] = Tables = [ets:new(t, [Type]) || Type <- [set, ordered_set]],
    [ets:insert(T, [{Key, #one{only = N}} || {N, Key} <- lists:enumerate(assorted())]) || T <- Tables],
    persistent_term:put(#point{}, #box{apple = 1}),
    show([
        fun() -> [V#one.only || {_, V} <- ets:tab2list(Ordered)] end,
        fun() -> ets:lookup(Set, fake(one, false, [{only, 1}])) end,
        fun() -> ets:match(Set, {'$1', #one{only = 2}}) end,
        fun() -> ets:select(Ordered, [{{'$1', '_'}, [{is_record, '$1', ?MODULE, one}], ['$1']}]) end,
        fun() -> ets:test_ms({3}, [{{'$1'}, [{is_integer, '$1', 1, 5}], [#empty{}]}]) end,
        fun() -> persistent_term:get(#point{}) end
    ]).

moving() ->
    Grow = fun(N, R) -> R#box{zebra = #point{x = R#box.zebra, y = <<N:800>>}, apple = N} end,
    Deep = lists:foldl(Grow, #box{apple = 0}, lists:seq(1, 2000)),
    {Pid, Monitor} = spawn_monitor(fun() -> receive #box{} = R -> garbage_collect(), exit(R) end end),
    Pid ! Deep,
    garbage_collect(),
    show([fun() -> receive {'DOWN', Monitor, _, _, Copy} -> {Copy =:= Deep, Copy#box.apple} end end]).

load(Fields) ->
    Lines = ["-module(shapes).", "-export([]).", "-export_record([circle]).", "-record #circle{" ++ Fields ++ "}."],
    Forms = [F || L <- Lines, {ok, Tokens, _} <- [erl_scan:string(L)], {ok, F} <- [erl_parse:parse_form(Tokens)]],
    {ok, shapes, Code} = compile:forms(Forms),
    code:purge(shapes),
    {module, shapes} = code:load_binary(shapes, "shapes", Code),
    {ok, {shapes, Md5}} = beam_lib:md5(Code),
    Md5 = shapes:module_info(md5).

%% A record keeps its definition and its defaults when their module goes away.
upgrading() ->
    load("radius = {1, \"cm\"}"),
    Old = #shapes:circle{},
    load("colour, radius = 2"),
    New = #shapes:circle{colour = red},
    show([fun() -> #shapes:circle{} end, fun() -> records:get_definition(shapes, circle) end]),
    code:purge(shapes),
    code:delete(shapes),
    code:purge(shapes),
    timer:sleep(50),
    garbage_collect(),
    show([fun() -> {Old, New, Old#shapes:circle{radius = New#shapes:circle.radius}} end, fun() -> #shapes:circle{} end]).

other_bifs() ->
    Triples = ?MODULE:id([{2, 1, 3}, {1, 1, 1}, {4, 1, 3}, {2.0, 1, 3}, {1 bsl 70, 0, 1 bsl 80}, {a, 1, 3}, {2, 1.0, 3}]),
    show([fun() -> is_integer(N, Low, High) end || {N, Low, High} <- Triples]),
    {Pid, Monitor} = spawn_monitor(fun() -> receive never -> ok end end),
    show([
        fun() -> erlang:exit_signal(Pid, stop, [bad]) end,
        fun() -> erlang:exit_signal(Pid, stop, [priority]), receive {'DOWN', Monitor, _, _, Why} -> Why end end
    ]).
