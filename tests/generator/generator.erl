%% Writes a random program, the same for the same seed, whose output any two VMs must agree on.
%%
%% Expressions are mostly well typed, so that they run deep, and now and then not, so that they
%% raise. Each line holds little, so that the lines in stack traces say a lot.
-module(generator).
-export([main/1]).

-define(LEVELS, 3).
-define(FUNCTIONS_PER_LEVEL, 14).
-define(CALLS_PER_FUNCTION, 12).
-define(TYPES, [int, int, int, float, list, pair, bits, map, bool]).

%% What an expression may use: `{Name, Type}` and `{Name, ParameterTypes, ResultType}`.
-record(scope, {variables = [], functions = [], depth = 4}).

main([Seed, File]) ->
    rand:seed(exsss, list_to_integer(Seed)),
    {Signatures, Definitions} = lists:foldl(fun level/2, {[], []}, lists:seq(1, ?LEVELS)),
    %% The rest are private, which leaves the optimiser free to change them.
    Entries = [Signature || Signature <- Signatures, chance(60)],
    ok = file:write_file(File, [
        "-module(", filename:basename(File, ".erl"), ").\n",
        "-compile(nowarn_unused_function).\n",
        "-export([main/1", [[", ", Name, "/", count(Types)] || {Name, Types, _} <- Entries], "]).\n",
        "-record(r, {a, b, c}).\n",
        "main(_) -> lists:foreach(fun check/1, [\n", commas(lists:flatmap(fun calls/1, Entries)), "]).\n",
        harness(),
        Definitions
    ]).

harness() ->
    "check({Name, Arguments}) ->
         Outcome = try apply(?MODULE, Name, Arguments)
                   catch Class:Reason:Trace -> {Class, Reason, frames(Trace)} end,
         io:format(\"~w ~w~n\", [Name, sorted(Outcome)]).
     frames(Trace) ->
         Own = lists:takewhile(fun(Frame) -> element(2, Frame) =/= check end, Trace),
         [{M, F, if is_list(A) -> length(A); true -> A end, proplists:get_value(line, Info)}
          || {M, F, A, Info} <- Own].
     sorted(Map) when is_map(Map) -> {map, [sorted(Pair) || Pair <- maps:to_list(maps:iterator(Map, ordered))]};
     sorted(Tuple) when is_tuple(Tuple) -> list_to_tuple(sorted(tuple_to_list(Tuple)));
     sorted([Head | Tail]) -> [sorted(Head) | sorted(Tail)];
     sorted(Other) -> Other.\n".

calls({Name, Types, _}) ->
    [["{", Name, ", [", commas([literal(mostly(Type)) || Type <- Types]), "]}\n"]
     || _ <- lists:seq(1, ?CALLS_PER_FUNCTION)].

%% Functions call only those of earlier levels, or themselves on less, so every call ends.
level(_, {Callable, Definitions}) ->
    {Signatures, More} = lists:unzip([function(Callable) || _ <- lists:seq(1, ?FUNCTIONS_PER_LEVEL)]),
    {Signatures ++ Callable, [Definitions, More]}.

function(Callable) ->
    Name = name("f"),
    Parameters = [{name("P"), pick(?TYPES)} || _ <- lists:seq(1, rand:uniform(pick([2, 3, 9])))],
    Scope = #scope{variables = Parameters, functions = Callable},
    {Names, Types} = lists:unzip(Parameters),
    Head = fun(First) -> [Name, "(", commas(First ++ Names), ")"] end,
    Result = pick(?TYPES),
    {Leading, Returns, Clauses} = clauses(rand:uniform(9), Head, Result, Scope),
    {{Name, Leading ++ Types, Returns}, [Clauses, ".\n"]}.

clauses(1, Head, _, Scope) ->
    {[list], list, [Head(["[H | T]"]), " ->\n[", expression(int, with([{"H", int}], Scope)), " |\n", Head(["T"]), "];\n",
                    Head(["[]"]), " ->\n", expression(list, Scope)]};
clauses(2, Head, _, Scope) ->
    Inner = with([{"H", int}, {"R", int}], Scope),
    {[list], int, [Head(["[H | T]"]), " ->\nR = ", Head(["T"]), ",\n", bounded(int, Inner), ";\n",
                   Head(["[]"]), " ->\n", expression(int, Scope)]};
clauses(3, Head, _, Scope) ->
    Type = pick([int, float, pair, map]),
    Inner = with([{"N", int}, {"Sum", Type}], Scope),
    {[int, Type], Type, [Head(["N", "Sum"]), " when is_integer(N), N band 7 > 0 ->\n",
                         Head(["N - 1", bounded(Type, Inner)]), ";\n", Head(["_", "Sum"]), " -> Sum"]};
clauses(4, Head, _, Scope) ->
    Inner = with([{"H", int}, {"Sum", int}], Scope),
    Clause = fun() ->
        [Head([["<<H", pick([":8", ":16/little", ":13/signed", "/utf8", ":64"]), ", T/bits>>"], "Sum"]),
         " when ", guard(Inner), " ->\n", Head(["T", bounded(int, Inner)]), ";\n"]
    end,
    {[bits, int], pair, [Clause(), Clause(), Head(["T", "Sum"]), " -> {Sum, bit_size(T)}"]};
clauses(5, Head, _, Scope) ->
    Inner = with([{"A", int}, {"B", int}, {"C", int}], Scope),
    {[list], pair, [Head(["[A | T]"]), " ->\n{B, C} = ", Head(["T"]), ",\n{", bounded(int, Inner), ", ",
                    bounded(int, Inner), "};\n", Head(["_"]), " -> {0, 1}"]};
clauses(_, Head, Result, Scope) ->
    {[], Result, [Head([]), " when ", guard(Scope), " ->\n", expression(Result, Scope), ";\n",
                  Head([]), [[" when ", guard(Scope)] || chance(10)], " ->\n", expression(Result, Scope)]}.

%% What is fed back must not grow without limit.
bounded(int, Scope) ->
    ["(", expression(int, Scope), pick([" band 16#FFFFFFFF", " band 16#FFFFFFFFFFFFFFFF", " rem (1 bsl 70)", " rem 1000003"]), ")"];
bounded(pair, Scope) ->
    ["{", bounded(int, Scope), ", ", bounded(int, Scope), "}"];
bounded(Type, Scope) ->
    expression(Type, Scope#scope{depth = 2}).

expression(Wanted, #scope{depth = Depth} = Scope) ->
    Type = mostly(Wanted),
    Inner = Scope#scope{depth = Depth - 1},
    case rand:uniform(10) of
        Roll when Depth =< 0; Roll =:= 1 -> leaf(Type, Scope);
        Roll when Roll =< 4 -> ["(", control(rand:uniform(17), Type, Inner), ")\n"];
        _ -> ["(", fill(pick(operations(Type)), Inner), ")\n"]
    end.

leaf(Type, #scope{variables = Variables}) ->
    case [Name || {Name, Of} <- Variables, Of =:= Type] of
        [] -> literal(Type);
        Names -> case chance(80) of true -> pick(Names); false -> literal(Type) end
    end.

%% A template is a list of text and of places to fill. A binding's variables are in scope only within it.
fill(Template, Scope) ->
    [case Part of
         {literal, Type} -> literal(Type);
         {binding, Types, Make} ->
             Bound = [{name("V"), Type} || Type <- Types],
             fill(Make([Name || {Name, _} <- Bound]), with(Bound, Scope));
         small -> ["(", expression(int, Scope), " rem 70)"];
         size -> ["(", expression(int, Scope), " band 63)"];
         key -> pick(["a", "b", "c", "1", "1.0", "{k, 2}", "<<\"k\">>"]);
         _ when is_atom(Part) -> expression(Part, Scope);
         _ -> Part
     end || Part <- Template].

operations(int) ->
    [[int, Operator, pick([int, {literal, int}])]
     || Operator <- [" + ", " + ", " - ", " - ", " * ", " * ", " band ", " band ", " bor ", " bxor "]] ++
    [[int, pick([" div ", " rem "]), pick(["2", "8", "-1", "10", "-7", "(1 bsl 61)", int])],
     [int, pick([" bsl ", " bsr "]), pick([small, integer_to_list(rand:uniform(66))])],
     ["(", int, " * ", int, " + ", int, ") band ((1 bsl ", integer_to_list(pick([8, 32, 60, 61, 62, 64])), ") - 1)"],
     [pick(["- ", "bnot ", "abs"]), "(", int, ")"],
     [pick(["min(", "max("]), int, ", ", int, ")"],
     [pick(["trunc(", "round(", "floor(", "ceil("]), float, ") rem (1 bsl 80)"],
     [pick(["length(", "lists:sum("]), list, ")"],
     ["hd(", list, " ++ [7])"],
     [pick(["bit_size(", "byte_size("]), bits, ")"],
     ["element(", int, " band 1 + 1, ", pair, ")"],
     ["map_size(", map, ")"],
     ["maps:get(", key, ", ", map, ", ", int, ")"],
     ["(#r{a = ", int, ", b = ", int, "}#r{", pick(["a", "c"]), " = ", int, "})#r.", pick(["a", "b"])],
     ["lists:", pick(["foldl", "foldr"]), {binding, [int, int], fun([X, Sum]) -> ["(fun(", X, ", ", Sum, ") -> ", int, " rem (1 bsl 66) end"] end},
      ", ", int, ", ", list, ")"]];
operations(float) ->
    [[float, Operator, pick([float, float, int])] || Operator <- [" + ", " - ", " * ", " / "]] ++
    [[int, " / ", int], ["float(", int, ")"], ["-", float], ["abs(", float, ")"], ["math:sqrt(abs(", float, "))"],
     [pick(["min(", "max("]), float, ", ", float, ")"]];
operations(list) ->
    [["[", int, " | ", list, "]"], ["lists:sublist(", list, pick([" ++ ", " -- "]), list, ", 6)"],
     [pick(["lists:reverse(", "lists:sort(", "lists:usort("]), list, ")"],
     ["tuple_to_list(", pair, ")"],
     [{binding, [int], fun([X]) -> ["[begin ", int, " end || ", X, " <- "] end}, list, "]"],
     ["lists:map(", {binding, [int], fun([X]) -> ["fun(", X, ") -> ", int, " end, "] end}, list, ")"],
     ["lists:filter(", {binding, [int], fun([X]) -> ["fun(", X, ") -> ", bool, " end, "] end}, list, ")"],
     ["lists:sublist([B || <<B", pick([":8", ":5/signed", ":24/little"]), ">> <= ", bits, "], 6)"]];
operations(pair) ->
    [["{", int, ", ", int, "}"], ["{", int, ", ", int, "}"], ["setelement(", pick(["1", "2"]), ", ", pair, ", ", int, ")"],
     [pick(["min(", "max("]), pair, ", ", pair, ")"]];
operations(bits) ->
    [["<<", bits, "/bits, ", int, integer_field(), ">>"],
     ["<<", int, integer_field(), ", ", int, ":", size, pick(["", "/little"]), ", ", bits, "/bits>>"],
     ["<<", bits, "/binary, \"ab\", ", float, pick([":64/float", ":32/float-little", ":16/float"]), ">>"],
     ["<<(", int, " band 16#1FFFF)", pick(["/utf8", "/utf16", "/utf16-little", "/utf32"]), ">>"],
     [{binding, [int], fun([X]) -> ["<< <<", int, integer_field(), ">> || ", X, " <- "] end}, list, ">>"]];
operations(map) ->
    [[map, "#{", key, " => ", int, "}"], [map, "#{", key, " => ", int, ", ", small, " => ", int, "}"],
     [map, "#{a := ", int, "}"], ["#{a => ", int, ", ", key, " => ", int, "}"],
     ["maps:remove(", key, ", ", map, ")"], ["maps:merge(", map, ", ", map, ")"]];
operations(bool) ->
    Type = pick([int, int | ?TYPES]),
    [[Type, comparison(), Type], [Type, comparison(), {literal, Type}], [pick(?TYPES), comparison(), pick(?TYPES)],
     [bool, pick([" andalso ", " orelse ", " and ", " xor "]), bool], ["not ", bool],
     [type_test(), "(", pick(?TYPES), ")"], ["is_map_key(", key, ", ", map, ")"]].

control(Roll, Type, #scope{functions = Functions} = Scope) when Roll =< 5 ->
    case [{Name, Types} || {Name, Types, Result} <- Functions, Result =:= Type] of
        [] -> leaf(Type, Scope);
        Fitting ->
            {Name, Types} = pick(Fitting),
            [Name, "(", commas([expression(Of, Scope#scope{depth = 1}) || Of <- Types]), ")"]
    end;
control(Roll, Type, Scope) ->
    Other = pick(?TYPES),
    Binding = fun(Types, Make) -> {binding, Types, Make} end,
    Otherwise = [";\n_ -> ", Type, " end"],
    fill(case Roll of
        6 -> ["if ", guard(Scope), " -> ", Type, ";\ntrue -> ", Type, " end"];
        7 -> ["case ", bool, " of true -> ", Type, ";\nfalse -> ", Type, " end"];
        8 -> ["case ", int, " of 0 -> ", Type, ";\n", {literal, int}, " -> ", Type | Otherwise];
        9 -> ["case ", Other, " of ", Binding([Other], fun([X]) -> [X, " -> ", Type, " end"] end)];
        10 -> ["case ", pair, " of ", Binding([int, int], fun([A, B]) -> ["{", A, ", ", B, "} -> ", Type, " end"] end)];
        11 -> ["case ", list, " of ", Binding([int, list], fun([H, T]) -> ["[", H, " | ", T, "] -> ", Type] end) | Otherwise];
        12 -> ["case ", map, " of ", Binding([int], fun([X]) -> ["#{", key, " := ", X, "} -> ", Type] end) | Otherwise];
        13 -> ["case ", bits, " of ",
               Binding([int, int, bits], fun([A, B, Rest]) ->
                   ["<<", A, ":", integer_to_list(rand:uniform(6)), ", ", B, pick([[":", A], [":", A, "/signed"], integer_field()]),
                    ", ", Rest, "/bits>> -> ", Type]
               end) | Otherwise];
        14 -> ["try ", Type, " catch ", pick(["_:_", "error:badarith", "throw:_"]), " -> ", Type,
               pick([" end", " after put(last, done) end"])];
        15 -> ["try ", Other, " of ", Binding([Other], fun([X]) -> [X, " -> ", Type] end), " catch _:_ -> ", Type, " end"];
        16 -> [Binding([Other], fun([X]) -> ["(fun(", X, ") -> ", Type, " end)("] end), Other, ")"];
        17 ->
            Tag = name("tag"),
            ["begin self() ! {", Tag, ", ", Other, "},\nreceive ",
             Binding([Other], fun([X]) -> ["{", Tag, ", ", X, "} -> ", Type] end), " after 0 -> throw(lost) end end"]
    end, Scope).

guard(#scope{variables = Variables} = Scope) ->
    {Name, Type} = pick(Variables),
    Int = fun() -> leaf(int, Scope) end,
    case rand:uniform(5) of
        1 -> [type_test(), "(", Name, ")"];
        2 -> [Name, comparison(), leaf(Type, Scope)];
        3 -> X = Int(), ["is_integer(", X, "), ", X, " >= ", literal(int), ", ", X, " =< ", literal(int)];
        4 -> [Int(), pick([" + ", " * ", " band ", " rem ", " bsr 3 - "]), Int(), comparison(), Int()];
        5 -> [guard(Scope), pick([", ", "; "]), guard(Scope)]
    end.

comparison() -> pick([" < ", " > ", " =< ", " >= ", " == ", " /= ", " =:= ", " =/= "]).

type_test() -> pick(["is_integer", "is_integer", "is_float", "is_number", "is_list", "is_tuple", "is_binary", "is_map"]).

integer_field() ->
    [":", integer_to_list(pick([1, 3, 7, 8, 8, 12, 16, 24, 32, 56, 57, 60, 61, 62, 63, 64, 65, 72])),
     pick(["", "", "/little", "/signed", "/little-signed"])].

literal(int) ->
    Edge = 1 bsl pick([7, 8, 16, 31, 32, 53, 59, 60, 61, 61, 62, 63, 64, 128]),
    Value = pick([rand:uniform(5) - 2, rand:uniform(300), rand:uniform(Edge), pick([1, -1]) * Edge + rand:uniform(3) - 2]),
    ["(", integer_to_list(Value), ")"];
literal(float) ->
    io_lib:format("(~w)", [pick([0.0, -0.0, 1.0, 0.1, -2.5, 1.0e300, 5.0e-324, math:pow(2, 53), math:pow(2, 61), rand:normal() * 1000])]);
literal(list) -> ["[", commas([literal(int) || _ <- lists:seq(2, rand:uniform(6))]), "]"];
literal(pair) -> ["{", literal(int), ", ", literal(int), "}"];
literal(bits) -> io_lib:format("(~w)", [<<(rand:bytes(pick([0, 1, 3, 9, 20, 70])))/binary, 5:(pick([0, 0, 0, 3]))>>]);
literal(map) ->
    Many = [[", ", integer_to_list(Key), " => 0"] || Key <- lists:seq(2, pick([1, 1, 1, 1, 31, 40]))],
    ["(#{a => ", literal(int), pick(["", ", b => 2", ", 1 => 3, c => 4"]), Many, "})"];
literal(bool) -> pick(["true", "false"]).

mostly(Type) ->
    case rand:uniform(150) of 1 -> pick(?TYPES); _ -> Type end.

with(Variables, Scope) -> Scope#scope{variables = Variables ++ Scope#scope.variables}.

name(Prefix) ->
    Number = case get(names) of undefined -> 1; Last -> Last + 1 end,
    put(names, Number),
    Prefix ++ integer_to_list(Number).

pick(Choices) -> lists:nth(rand:uniform(length(Choices)), Choices).

chance(Percent) -> rand:uniform(100) =< Percent.

commas(Items) -> lists:join(", ", Items).

count(Items) -> integer_to_list(length(Items)).
