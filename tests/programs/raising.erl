%% Exceptions that programs make themselves, and the traces that they carry.
%% test: aarch64
%% test: armv7
-module(raising).
-export([main/1, id/1]).

main(_) ->
    Zero = ?MODULE:id(0),
    report(fun() -> error(plain) end),
    report(fun() -> error(with_arguments, [1, 2]) end),
    report(fun() -> error(no_arguments, none, [{error_info, #{cause => Zero}}]) end),
    report(fun() -> exit(leaving) end),
    report(fun() -> erlang:raise(throw, given, [{m, f, 1}, {m, g, [a], [{line, 3}]}]) end),
    report(fun() -> erlang:raise(?MODULE:id(warning), given, []) end),
    report(fun() -> erlang:raise(error, given, ?MODULE:id([nonsense])) end),
    report(fun() -> try throw(inner) catch _:Why:Trace -> erlang:raise(exit, Why, Trace) end end),
    report(fun() -> try throw(passing) catch error:_ -> wrong_class end end),
    report(fun() -> {recurse(20)} end),
    report(fun() -> {ping(20)} end),
    report(fun() -> {?MODULE:(?MODULE:id(missing))(Zero)} end),
    report(fun() -> {apply(Zero, f, ?MODULE:id([]))} end),
    show(badfun, try Zero(1) catch error:NotFun -> NotFun end),
    show(badarity, try (?MODULE:id(fun id/1))(1, 2) catch error:{badarity, {_, Arguments}} -> Arguments end),
    Depth = erlang:system_flag(backtrace_depth, 2),
    report(fun() -> {ping(20)} end),
    erlang:system_flag(backtrace_depth, Depth),
    uncaught(fun() -> throw(ball) end),
    uncaught(fun() -> 1 / Zero end).

id(Value) -> Value.

recurse(0) -> error(bottom);
recurse(N) -> [N | recurse(N - 1)].

ping(0) -> error(bottom);
ping(N) -> {pong(N - 1)}.

pong(N) -> [ping(N)].

report(Fun) ->
    try Fun() of
        Value -> show(value, Value)
    catch
        Class:Reason:Trace ->
            Own = lists:takewhile(fun(Item) -> element(2, Item) =/= report end, Trace),
            show(Class, {Reason, [{M, F, A, lists:keydelete(file, 1, Info)} || {M, F, A, Info} <- Own]})
    end.

uncaught(Fun) ->
    Previous = erlang:system_flag(system_logger, self()),
    {Pid, Ref} = spawn_monitor(Fun),
    {Reason, Trace} = receive {'DOWN', Ref, _, _, Why} -> Why end,
    receive
        {log, Level, Format, [Pid, {Reason, Trace}], #{pid := Pid, error_logger := #{emulator := true}}} ->
            show(Level, {Reason, [F || {_, F, _, _} <- Trace], list_to_atom(Format)})
    end,
    erlang:system_flag(system_logger, Previous).

show(Label, Value) -> io:format("~w: ~w~n", [Label, Value]).
