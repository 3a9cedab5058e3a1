%% Call tracing: patterns, match specifications, counters, and processes that are already running.
%% test: apps compiler
-module(tracing_calls).
-export([main/1, outer/1, fail/1, loop/1, count_down/1]).

main(_) ->
    Cases = [
        fun global/0, fun local/0, fun returns/0, fun exceptions/0, fun actions/0, fun meta/0,
        fun built_ins/0, fun counters/0, fun running/0, fun waiting/0, fun tail_calls/0, fun loading/0, fun errors/0
    ],
    lists:foreach(fun run/1, Cases).

%% Each case is the tracer of a session of its own.
run(Case) ->
    io:format("== ~w~n", [element(2, erlang:fun_info(Case, name))]),
    {_, Monitor} = spawn_monitor(fun() ->
        put(session, trace:session_create(?MODULE, self(), [])),
        Case(),
        trace:session_destroy(get(session))
    end),
    receive {'DOWN', Monitor, _, _, Reason} -> normal = Reason end.

outer(X) -> [middle(X)].
middle(X) -> inner(X + 1).
inner(X) -> {X, X}.

fail(How) -> [fail_inside(How)].
fail_inside(error) -> error(oops);
fail_inside(throw) -> throw(ball);
fail_inside(Other) -> Other.

sum(<<Byte, Rest/binary>>, Sum) -> sum(Rest, Sum + Byte);
sum(<<>>, Sum) -> Sum.

loop(State) ->
    receive {From, Request} -> From ! {reply, handle(Request, State)}, loop(State + 1) end.

take() -> receive Message -> Message end.

handle(Request, State) -> {Request, State}.

count_down(0) -> element(2, process_info(self(), stack_size));
count_down(N) -> count_down(N - 1).

pattern({Function, Arity}, Specification, Flags) -> pattern({?MODULE, Function, Arity}, Specification, Flags);
pattern(MFA, Specification, Flags) -> trace:function(get(session), MFA, Specification, Flags).

info({Function, Arity}, Item) -> element(2, trace:info(get(session), {?MODULE, Function, Arity}, Item)).

%% Runs Fun in a new process that has these flags, and shows its trace.
traced(Flags, Fun) ->
    {Pid, Monitor} = spawn_monitor(fun() -> receive go -> exit({result, Fun()}) end end),
    Flags =/= [] andalso trace:process(get(session), Pid, true, Flags),
    Pid ! go,
    receive {'DOWN', Monitor, _, _, Reason} -> show_traces(), Reason end.

show_traces() ->
    Ref = trace:delivered(get(session), all),
    receive {trace_delivered, _, Ref} -> show_messages() end.

show_messages() ->
    receive
        Trace when element(1, Trace) =:= trace -> show(tl(tl(tuple_to_list(Trace)))), show_messages();
        Trace when element(1, Trace) =:= trace_ts -> show([ts | lists:droplast(tl(tl(tuple_to_list(Trace))))]), show_messages()
    after 0 -> ok
    end.

show(Term) -> io:format("~w~n", [Term]).

id(Term) -> binary_to_term(term_to_binary(Term)).

global() ->
    show([pattern({outer, 1}, true, []), pattern({inner, 1}, true, [global])]),
    traced([call], fun() -> outer(id(1)), ?MODULE:outer(2), apply(id(?MODULE), outer, id([3])) end),
    traced([call, arity], fun() -> ?MODULE:outer(4) end),
    traced([], fun() -> ?MODULE:outer(5) end),
    show([info({outer, 1}, all), info({inner, 1}, all), info({missing, 0}, traced)]),
    show(lists:usort([trace:info(get(session), {init, F, A}, traced) || {F, A} <- init:module_info(functions)])),
    pattern({outer, 1}, false, []),
    traced([call], fun() -> ?MODULE:outer(6) end).

local() ->
    show([pattern({Name, '_'}, true, [local]) || Name <- [outer, middle, inner, sum]]),
    traced([call], fun() -> outer(id(1)), sum(id(<<1, 2>>), id(0)) end),
    show(info({inner, 1}, traced)),
    pattern({middle, 1}, false, [local]),
    traced([call], fun() -> ?MODULE:outer(2) end).

returns() ->
    [pattern({Name, 1}, [{'_', [], [{return_trace}]}], [local]) || Name <- [outer, middle, inner]],
    traced([call, return_to], fun() -> [?MODULE:outer(1)] end),
    [pattern({Name, 1}, true, [local]) || Name <- [outer, middle, inner]],
    traced([call, return_to], fun() -> [?MODULE:outer(2)] end).

exceptions() ->
    logger:set_primary_config(level, none),
    [pattern({Name, 1}, [{'_', [], [{exception_trace}]}], [local]) || Name <- [fail, fail_inside]],
    {result, Trace} = traced([call, return_to], fun() -> try ?MODULE:fail(error) catch _:_:Stack -> Stack end end),
    show([{Function, Arity} || {_, Function, Arity, _} <- Trace]),
    traced([call], fun() -> catch ?MODULE:fail(throw) end),
    traced([call], fun() -> ?MODULE:fail(throw) end),
    traced([call], fun() -> ?MODULE:fail(nothing) end).

actions() ->
    pattern({inner, 1}, [
        {[1], [], [{message, {caller}}]},
        {[2], [], [{message, false}]},
        {[3], [], [{silent, true}]},
        {[4], [], [{silent, false}, {enable_trace, arity}]},
        {[5], [], [{message, {trace, [arity], []}}]},
        {['$1'], [{'>', '$1', 6}], [{set_tcw, '$1'}, {message, {{{get_tcw}, {is_seq_trace}}}}, {set_tcw, 0}]}
    ], [local]),
    traced([call], fun() -> [?MODULE:outer(N) || N <- [0, 1, 2, 0, 3, 4, 5, 6]] end).

meta() ->
    pattern({middle, 1}, [{'_', [], [{return_trace}]}], [meta]),
    traced([], fun() -> ?MODULE:outer(1) end),
    show([info({middle, 1}, meta) =:= self(), info({middle, 1}, meta_match_spec), info({middle, 1}, traced)]).

built_ins() ->
    show([pattern({erlang, Name, 1}, [{'_', [], [{exception_trace}]}], []) || Name <- [list_to_tuple, whereis]]),
    traced([call], fun() -> {list_to_tuple(id([1])), whereis(id(nobody)), catch list_to_tuple(id(bad))} end).

counters() ->
    pattern({count_down, 1}, true, [call_count, call_time]),
    pattern({inner, 1}, true, [call_memory]),
    traced([call], fun() -> ?MODULE:count_down(100), ?MODULE:outer(1) end),
    traced([], fun() -> ?MODULE:count_down(10) end),
    show(info({count_down, 1}, call_count)),
    show([Calls || {_, Calls, _, _} <- info({count_down, 1}, call_time)]),
    show([{Calls, Words} || {_, Calls, Words} <- info({inner, 1}, call_memory)]),
    pattern({take, 0}, true, [call_memory]),
    traced([call], fun() -> self() ! id({1, 2, 3}), take() end),
    show([{Calls, Words} || {_, Calls, Words} <- info({take, 0}, call_memory)]),
    [begin
         pattern({count_down, 1}, Action, [call_count]),
         traced([], fun() -> ?MODULE:count_down(1) end),
         show(info({count_down, 1}, call_count))
     end || Action <- [pause, restart, false]].

%% The loop never leaves its module, and calls a function that is small enough to be inlined.
running() ->
    Pid = spawn_link(?MODULE, loop, [0]),
    Ask = fun(Request) -> Pid ! {self(), Request}, receive {reply, Reply} -> Reply end end,
    Ask(before),
    trace:process(get(session), Pid, true, [call]),
    [begin
         pattern({handle, 2}, [{[during, '_'], [], []}], [local]),
         Replies = [Ask(finishes_its_function), Ask(during)],
         pattern({handle, 2}, false, [local]),
         show(Replies ++ [Ask(during), Ask(during)]),
         show_traces()
     end || _ <- [1, 2]].

%% Interpreted code keeps its timeout while other interpreted code runs.
waiting() ->
    pattern({pause, 1}, true, [call_count]),
    Sleepers = [spawn_monitor(fun() -> pause(id(Time)) end) || Time <- [20, 30]],
    [traced([], fun() -> [Pid ! {wakes, it} || {Pid, _} <- Sleepers], ?MODULE:outer(1) end) || _ <- [1, 2, 3]],
    show([receive {'DOWN', Monitor, _, _, Reason} -> Reason end || {_, Monitor} <- Sleepers]).

pause(Time) -> receive after Time -> ok end.

tail_calls() ->
    pattern({count_down, 1}, true, [call_time, call_count]),
    {result, Words} = traced([call], fun() -> ?MODULE:count_down(5000) end),
    show(Words < 100).

loading() ->
    {ok, _, Beam} = compile:forms([
        {attribute, 1, module, traced_later},
        {attribute, 1, export, [{f, 0}]},
        {function, 1, f, 0, [{clause, 1, [], [], [{call, 1, {atom, 1, g}, []}]}]},
        {function, 1, g, 0, [{clause, 1, [], [], [{atom, 1, ok}]}]}
    ]),
    Load = fun() -> code:purge(traced_later), code:load_binary(traced_later, "", Beam) end,
    pattern(on_load, true, [local]),
    Load(),
    pattern(on_load, false, [local]),
    traced([call], fun() -> apply(id(traced_later), f, []) end),
    Load(),
    show(trace:info(get(session), {traced_later, g, 0}, traced)),
    traced([call], fun() -> apply(id(traced_later), f, []) end).

errors() ->
    show([try pattern(What, Specification, Flags) catch error:Reason -> Reason end || {What, Specification, Flags} <- [
        {{'_', outer, 1}, true, []},
        {{outer, 1}, true, [global, local]},
        {{outer, 1}, [{'_', [], [{unknown}]}], []},
        {{outer, 1}, [{'_', [], []}], [call_count]},
        {{not_loaded, '_', '_'}, true, []}
    ]]).
