%% What a machine with 32-bit addresses, few registers or little address space could get wrong.
%% test: armv7
%% test: skip gc migrate yield -- each poll would scan or copy a deep stack
-module(wide_values).
-export([main/1, id/1]).

-include_lib("kernel/include/file.hrl").

-define(WRAP, (1 bsl 32)).
-define(SHOW(Expression), io:format("~s: ~p~n", [??Expression, outcome(fun() -> Expression end)])).

main(_) ->
    indices(?MODULE:id(?WRAP)),
    offsets(),
    times(),
    shared_counters(),
    io:format("~p~n", [kept_across_exceptions(?MODULE:id(3), ?MODULE:id(0.5))]),
    io:format("~p~n", [deep_sleepers(200)]).

id(Term) -> Term.

outcome(Fun) ->
    try Fun() catch Class:Reason -> {Class, Reason} end.

%% Each would be in range if it lost its high half.
indices(Wrap) ->
    {Tuple, Binary} = ?MODULE:id({{a, b}, <<"abcd">>}),
    ?SHOW(element(Wrap + 1, Tuple)),
    ?SHOW(setelement(Wrap + 1, Tuple, c)),
    ?SHOW(erlang:delete_element(Wrap + 1, Tuple)),
    ?SHOW(binary_part(Binary, 0, Wrap + 1)),
    ?SHOW(binary_part(Binary, Wrap + 1, 1)),
    ?SHOW(binary:at(Binary, Wrap)),
    ?SHOW(split_binary(Binary, Wrap + 1)),
    ?SHOW(<<_:(Wrap + 32)>> = Binary),
    ?SHOW(<<_:(?WRAP + 32)>> = Binary),
    ?SHOW(<<_:(Wrap div 8 + 4)/binary>> = Binary),
    ?SHOW(try <<Binary:(Wrap + 1)/binary>> catch error:_ -> refused end),
    ?SHOW([name(N) || N <- [1, Wrap + 1, 1 - Wrap]]),
    ?SHOW(iolist_size(lists:duplicate(5000, binary:copy(<<0>>, 1 bsl 20)))),
    ?SHOW(erlang:phash2({Wrap, -Wrap, Wrap * Wrap}, Wrap)).

name(0) -> zero;
name(1) -> one;
name(2) -> two;
name(3) -> three;
name(_) -> many.

offsets() ->
    {ok, File} = file:open("sparse", [read, write, binary, raw]),
    ?SHOW(file:pwrite(File, ?WRAP + 2, <<"far">>)),
    ?SHOW(file:pread(File, [{2, 3}, {?WRAP + 2, 10}])),
    ?SHOW(file:position(File, {eof, -1})),
    ?SHOW(file:truncate(File)),
    ?SHOW(filelib:file_size("sparse")),
    ok = file:close(File).

times() ->
    Later = {{2107, 1, 2}, {3, 4, 5}},
    ?SHOW(erlang:localtime_to_universaltime(erlang:universaltime_to_localtime(Later))),
    Info = #file_info{atime = ?WRAP + 1, mtime = ?WRAP + 2},
    ?SHOW(file:write_file_info("sparse", Info, [{time, posix}])),
    ?SHOW((element(2, file:read_file_info("sparse", [{time, posix}])))#file_info.mtime),
    Timer = erlang:send_after(?WRAP + 1, self(), never),
    ?SHOW(receive never -> early after 20 -> erlang:cancel_timer(Timer) > ?WRAP div 2 end).

shared_counters() ->
    Atomics = atomics:new(1, []),
    Counters = counters:new(1, [write_concurrency]),
    Add = fun(_) -> atomics:add(Atomics, 1, ?WRAP - 1), counters:add(Counters, 1, ?WRAP - 1) end,
    await([spawn_monitor(fun() -> lists:foreach(Add, lists:seq(1, 1000)) end) || _ <- [1, 2, 3]]),
    ?SHOW({atomics:get(Atomics, 1), counters:get(Counters, 1)}).

await(Monitors) ->
    [receive {'DOWN', Monitor, _, _, Reason} -> Reason end || {_, Monitor} <- Monitors].

%% Small integers and floats stay in registers across calls. The functions that an exception skips
%% have other values in the same registers.
kept_across_exceptions(N, X) when is_integer(N), N >= 0, N < 100, is_float(X) ->
    {A, B, C, Y, Z} = {N + 1, N * 3, N bxor 5, X * 2.0, X + 7.0},
    First = catcher(N, X),
    Second = erl_eval:expr({'catch', 1, {call, 1, {var, 1, 'F'}, []}}, #{'F' => fun() -> thrower(9, 9.0) end}),
    {A + B + C, Y * Z, First, element(2, Second)}.

catcher(N, X) when is_integer(N), N >= 0, N < 100, is_float(X) ->
    {A, Y} = {N + 40, X * 8.0},
    try thrower(N + 1, X + 1.0) catch throw:Thrown -> {A, Y + 1.0, Thrown} end.

thrower(N, X) when is_integer(N), N >= 0, N < 1000, is_float(X) ->
    {A, B, C, Y, Z} = {N + 11, N * 13, N bxor 17, X * 19.0, X + 23.0},
    erlang:yield(),
    ?MODULE:id(N) < 20 orelse throw(N),
    {thrower(N + 1, X), A + B + C, Y * Z}.

%% More of them than a 32-bit machine has room to give a mapping each.
deep_sleepers(Count) ->
    Parent = self(),
    Sleepers = [spawn_monitor(fun() -> exit(descend(10000, Parent)) end) || _ <- lists:seq(1, Count)],
    [receive {deep, Pid} -> ok end || {Pid, _} <- Sleepers],
    [Pid ! wake || {Pid, _} <- Sleepers],
    lists:sum(await(Sleepers)).

descend(0, Parent) ->
    Parent ! {deep, self()},
    receive wake -> 0 end;
descend(Depth, Parent) ->
    Depth + descend(Depth - 1, Parent).
