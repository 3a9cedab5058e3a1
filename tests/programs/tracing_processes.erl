%% Trace flags on processes and ports, sessions, sequential traces and the system's own monitors.
-module(tracing_processes).
-export([main/1, serve/0]).

main(_) ->
    Cases = [
        fun messages/0, fun filters/0, fun lives/0, fun inheritance/0, fun scheduling/0,
        fun collections/0, fun timestamps/0, fun sessions/0, fun lost_tracer/0, fun sensitive/0,
        fun ports/0, fun sequential/0, fun profile/0, fun errors/0
    ],
    lists:foreach(fun run/1, Cases).

%% Each case is the tracer, in a process of its own.
run(Case) ->
    io:format("== ~w~n", [element(2, erlang:fun_info(Case, name))]),
    {_, Monitor} = spawn_monitor(fun() -> name(self(), tracer), Case() end),
    receive {'DOWN', Monitor, _, _, Reason} -> normal = Reason end.

serve() ->
    receive {run, From, Fun} -> From ! {done, Fun()}, serve() end.

start(Name) ->
    Pid = name(spawn(?MODULE, serve, []), Name),
    on(Pid, fun() -> ok end),
    Pid.

on(Pid, Fun) ->
    Pid ! {run, self(), Fun},
    receive {done, Result} -> Result end.

name(Id, Name) ->
    put({name, Id}, Name),
    Id.

traces() ->
    Ref = erlang:trace_delivered(all),
    receive {trace_delivered, all, Ref} -> drain() end.

drain() ->
    receive Message -> [Message | drain()] after 0 -> [] end.

%% The order of events holds only for each tracee.
show_traces() ->
    lists:foreach(fun show/1, lists:keysort(2, [named(Trace) || Trace <- traces()])).

show(Term) ->
    io:format("~w~n", [named(Term)]).

named(Id) when is_pid(Id); is_port(Id) -> case get({name, Id}) of undefined -> other; Name -> Name end;
named(Ref) when is_reference(Ref) -> ref;
named(Fun) when is_function(Fun) -> 'fun';
named([Head | Tail]) -> [named(Head) | named(Tail)];
named(Tuple) when is_tuple(Tuple) -> list_to_tuple(named(tuple_to_list(Tuple)));
named(Other) -> Other.

stop(Pid) ->
    Monitor = monitor(process, Pid),
    exit(Pid, stop),
    receive {'DOWN', Monitor, _, _, _} -> Pid end.

messages() ->
    [A, B, Dead] = [start(a), start(b), stop(start(dead))],
    register(tracing_b, B),
    show(erlang:trace(A, true, [send, 'receive'])),
    show([erlang:trace_info(A, Item) || Item <- [flags, tracer]]),
    on(A, fun() ->
        [To ! hello || To <- [B, tracing_b, {tracing_b, node()}, Dead]],
        self() ! own,
        receive own -> ok end,
        receive after 1 -> ok end
    end),
    show_traces(),
    show(erlang:trace(A, false, [all])),
    on(A, fun() -> B ! unseen end),
    show({traces(), erlang:trace_info(A, flags), erlang:trace_info(Dead, flags)}).

filters() ->
    [A, B] = [start(a), start(b)],
    Session = trace:session_create(filters, self(), []),
    trace:process(Session, A, true, [send, 'receive']),
    trace:send(Session, [{[B, {wanted, '$1'}], [], [{message, '$1'}]}], []),
    trace:recv(Session, [{['_', B, '_'], [], []}], []),
    on(A, fun() -> B ! {wanted, 1}, B ! unwanted end),
    on(B, fun() -> A ! from_b end),
    on(A, fun() -> ok end),
    show_traces(),
    show(trace:info(Session, 'receive', match_spec)),
    trace:session_destroy(Session).

lives() ->
    [A, B] = [start(a), start(b)],
    erlang:trace(A, true, [procs]),
    Child = name(on(A, fun() -> process_flag(trap_exit, true), spawn_link(?MODULE, serve, []) end), child),
    on(A, fun() -> link(B), unlink(B), register(tracing_a, self()) end),
    on(B, fun() -> link(A), unlink(A) end),
    exit(Child, stop),
    on(A, fun() -> receive {'EXIT', Child, _} -> process_flag(trap_exit, false) end end),
    stop(A),
    show_traces().

inheritance() ->
    Flags = fun(Pid) -> lists:sort(element(2, erlang:trace_info(Pid, flags))) end,
    [begin
         A = start(a),
         erlang:trace(A, true, [Flag, arity]),
         Children = on(A, fun() -> [erlang:Spawn(?MODULE, serve, []) || Spawn <- [spawn, spawn_link, spawn_link]] end),
         show({Flag, Flags(A), lists:map(Flags, Children)})
     end || Flag <- [set_on_spawn, set_on_first_spawn, set_on_link, set_on_first_link]],
    show(erlang:trace(new_processes, true, [arity])),
    show({erlang:trace_info(new, flags), Flags(start(new))}),
    erlang:trace(new_processes, false, [all]),
    show(Flags(start(later))).

scheduling() ->
    A = start(a),
    await_waiting(A),
    erlang:trace(A, true, [running, scheduler_id]),
    on(A, fun() -> ok end),
    await_waiting(A),
    Events = [{Tag, Where, is_integer(Id)} || {trace, _, Tag, Where, Id} <- traces()],
    show({lists:member({in, {?MODULE, serve, 0}, true}, Events), lists:member({out, {?MODULE, serve, 0}, true}, Events)}).

await_waiting(Pid) ->
    process_info(Pid, status) =:= {status, waiting} orelse (timer:sleep(1) =:= ok andalso await_waiting(Pid)).

collections() ->
    A = start(a),
    erlang:trace(A, true, [garbage_collection]),
    on(A, fun erlang:garbage_collect/0),
    Traces = traces(),
    [show({Tag, proplists:get_keys(Info) -- [heap_size, old_heap_size] =/= [], lists:sort([Key || {Key, _} <- Info])})
     || Tag <- [gc_major_start, gc_major_end], {trace, _, _, Info} <- [lists:keyfind(Tag, 3, Traces)]].

timestamps() ->
    [begin
         A = start(a),
         erlang:trace(A, true, [send, Flag]),
         Before = Clock(),
         on(A, fun() -> ok end),
         [{trace_ts, A, send, _, _, Time}] = traces(),
         show({Flag, Before =< Time, Time =< Clock()})
     end || {Flag, Clock} <- [
        {timestamp, fun() -> apply(erlang, now, []) end},
        {monotonic_timestamp, fun erlang:monotonic_time/0},
        {strict_monotonic_timestamp, fun() -> {erlang:monotonic_time(), erlang:unique_integer([monotonic])} end}]].

sessions() ->
    [A, Other] = [start(a), start(other)],
    [One, Two] = [trace:session_create(Name, Tracer, []) || {Name, Tracer} <- [{one, self()}, {two, Other}]],
    trace:process(One, A, true, [send]),
    trace:process(Two, A, true, ['receive']),
    on(A, fun() -> ok end),
    show_traces(),
    show(on(Other, fun drain/0)),
    show(lists:sort([Name || {Name, _} <- trace:session_info(A)])),
    show([trace:info(Session, A, flags) || Session <- [One, Two]]),
    [show([trace:system(One, large_heap, 100000), trace:info(One, system, all), erlang:system_monitor()]) || ?OTP_RELEASE >= 28],
    show([trace:session_destroy(Session) || Session <- [One, One, Two]]),
    show(trace:session_info(A)),
    %% One that nothing refers to ends by itself.
    on(Other, fun() -> trace:process(trace:session_create(dropped, self(), []), A, true, [arity]) end),
    stop(Other),
    (fun Await() -> trace:session_info(all) =:= [{legacy, default}] orelse (timer:sleep(1) =:= ok andalso Await()) end)().

lost_tracer() ->
    [A, Tracer] = [start(a), start(first)],
    erlang:trace(A, true, [arity, {tracer, Tracer}]),
    logger:set_primary_config(level, none),
    show(attempt(fun() -> erlang:trace(A, true, [arity]) end)),
    stop(Tracer),
    show([erlang:trace_info(A, Item) || Item <- [flags, tracer]]),
    show(erlang:trace(A, true, [arity])).

sensitive() ->
    A = start(a),
    on(A, fun() -> process_flag(sensitive, true) end),
    erlang:trace(A, true, [send, procs]),
    on(A, fun() -> spawn(fun() -> ok end), secret end),
    show({traces(), process_info(A, backtrace)}).

ports() ->
    A = start(a),
    erlang:trace(new_ports, true, [ports, send, 'receive']),
    Port = on(A, fun() ->
        Cat = open_port({spawn, "cat"}, [binary]),
        port_command(Cat, <<"x">>),
        receive {Cat, _} -> port_close(Cat) end,
        Cat
    end),
    erlang:trace(new_ports, false, [all]),
    [show(Trace) || Trace <- traces(), element(2, Trace) =:= name(Port, port), element(3, Trace) =/= getting_unlinked].

sequential() ->
    [A, B] = [start(a), start(b)],
    show(seq_trace:set_system_tracer(self())),
    Relay = name(spawn(fun() -> receive {To, Message} -> seq_trace:print(relaying), To ! Message end end), relay),
    Token = on(A, fun() ->
        seq_trace:set_token(label, {label, 17}),
        [seq_trace:set_token(Flag, true) || Flag <- [send, 'receive', print]],
        Relay ! {self(), first},
        receive first -> ok end,
        {seq_trace:get_token(serial), seq_trace:set_token([])}
    end),
    show(Token),
    Events = [receive {seq_trace, _, _} = Event -> Event end || _ <- lists:seq(1, 5)],
    lists:foreach(fun show/1, lists:sort(named(Events))),
    %% A child inherits the token, and a message without one takes it away.
    show(on(B, fun() ->
        Parent = self(),
        seq_trace:set_token(label, inherited),
        spawn(fun() -> Label = seq_trace:get_token(label), seq_trace:set_token([]), Parent ! Label end),
        receive Label -> {Label, seq_trace:get_token()} end
    end)),
    show(seq_trace:set_system_tracer(false)).

profile() ->
    A = start(a),
    await_waiting(A),
    show(erlang:system_profile(self(), [runnable_procs])),
    on(A, fun() -> ok end),
    show([receive {profile, A, Activity, _, {_, _, _}} -> Activity end || _ <- [1, 2]]),
    show(erlang:system_profile(undefined, [])).

attempt(Fun) ->
    try Fun() catch error:Reason -> Reason end.

errors() ->
    Dead = stop(start(dead)),
    show(lists:map(fun attempt/1, [
        fun() -> erlang:trace(self(), true, [unknown]) end,
        fun() -> erlang:trace(Dead, true, [send]) end,
        fun() -> erlang:trace(nobody, true, [send]) end,
        fun() -> erlang:trace(self(), yes, [send]) end,
        fun() -> erlang:trace_info(self(), unknown) end,
        fun() -> erlang:trace_delivered(nobody) end,
        fun() -> erlang:trace_pattern(send, true, [local]) end,
        fun() -> erlang:trace_pattern('receive', [{'_', [], [{caller}]}], []) end,
        fun() -> trace:process(no_session, self(), true, [send]) end,
        fun() -> seq_trace:set_token(unknown, true) end
    ])).
