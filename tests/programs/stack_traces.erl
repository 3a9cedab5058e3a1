%% Errors keep their class, reason, frames, lines and extended error information.
%% test: aarch64
%% test: armv7
-module(stack_traces).
-export([main/1]).

main(Args) ->
    Zero = length(Args),
    report(fun() -> outer(fun() -> 1 div Zero end) end),
    report(fun() -> outer(fun() -> only_atoms(Zero) end) end),
    report(fun() -> outer(fun() -> element(Zero, list_to_tuple(Args)) end) end),
    report(fun() -> outer(fun() -> maps:get(Zero, maps:from_keys(Args, 1)) end) end),
    report(fun() -> outer(fun() -> <<(Zero - 0.5):8>> end) end),
    report(fun() -> outer(fun() -> {ok, _} = lists:keyfind(Zero, 1, Args) end) end),
    report(fun() -> outer(fun() -> lists:map(fun only_atoms/1, [a, b, Zero]) end) end),
    report(fun() -> outer(fun() -> throw({ball, Zero}) end) end),
    Erlang = binary_to_term(term_to_binary(erlang)),
    [report(fun() -> outer(fun() -> call(Erlang, F, Zero) end) end) || F <- [error, exit, throw, abs]],
    [report(fun() -> outer(fun() -> apply_list(M, F, A) end) end)
     || {M, F, A} <- [{Erlang, error, [oops]}, {Erlang, error, [oops, [a]]}, {Erlang, throw, [ball]},
                      {Erlang, apply, [Erlang, apply, [Erlang, exit, [gone]]]},
                      {Erlang, apply, [lists, last, [[]]]}, {Erlang, abs, [a]}]].

call(Module, Function, Argument) -> Module:Function(Argument).

apply_list(Module, Function, Arguments) -> apply(Module, Function, Arguments).

outer(Fun) -> {outer, Fun()}.

only_atoms(Atom) when is_atom(Atom) -> Atom.

report(Fun) ->
    try Fun() of
        Value -> io:format("no error: ~w~n", [Value])
    catch
        Class:Reason:Stack ->
            Frames = lists:takewhile(fun({_, F, _, _}) -> F =/= report end, Stack),
            io:format("~w:~w~n", [Class, Reason]),
            [io:format("  ~w:~w ~w line ~w, error_info ~w~n",
                       [M, F, A, proplists:get_value(line, Info), lists:keymember(error_info, 1, Info)])
             || {M, F, A, Info} <- Frames]
    end.
