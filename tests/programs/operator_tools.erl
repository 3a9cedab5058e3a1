%% OTP's tools for looking into a running system, over the runtime's tracing and statistics.
%% test: apps runtime_tools tools
%% test: skip gc yield migrate -- tracing_calls has these
-module(operator_tools).
-export([main/1, work/1, wait/1, init/1, handle_call/3, handle_cast/2]).

main(_) ->
    Cases = [
        fun debugger/0, fun trace_file/0, fun trace_ring/0, fun trace_socket/0, fun profilers/0,
        fun stacks/0, fun system_messages/0, fun schedulers/0
    ],
    [begin io:format("== ~w~n", [element(2, erlang:fun_info(Case, name))]), Case() end || Case <- Cases].

show(Term) -> io:format("~w~n", [Term]).

work(0) -> [];
work(N) -> [step(N) | work(N - 1)].

step(N) -> {N}.

%% Traces a new process with the tracer that dbg has been given.
trace_work(Steps) ->
    {ok, [{matched, _, 1} | _]} = dbg:tpl(?MODULE, step, x),
    {Pid, Monitor} = spawn_monitor(fun() -> receive go -> ?MODULE:work(Steps) end end),
    {ok, _} = dbg:p(Pid, c),
    Pid ! go,
    receive {'DOWN', Monitor, _, _, normal} -> ok end.

collector() ->
    Parent = self(),
    {fun(Trace, State) -> Parent ! {collected, Trace}, State end, []}.

show_collected(0) -> ok;
show_collected(Count) ->
    receive {collected, Trace} -> show(tl(tl(tuple_to_list(Trace)))), show_collected(Count - 1) end.

collected_to_the_end() ->
    receive
        {collected, end_of_trace} -> [];
        {collected, Trace} -> [erlang:delete_element(2, Trace) | collected_to_the_end()]
    end.

debugger() ->
    {ok, _} = dbg:tracer(process, collector()),
    trace_work(2),
    show_collected(4),
    dbg:stop(),
    show(erlang:trace_info({?MODULE, step, 1}, traced)).

through_files(Files, Steps) ->
    {ok, _} = dbg:tracer(port, dbg:trace_port(file, Files)),
    trace_work(Steps),
    ok = dbg:flush_trace_port(),
    dbg:stop(),
    dbg:trace_client(file, Files, collector()),
    collected_to_the_end().

trace_file() ->
    show(through_files("trace file", 2)).

trace_ring() ->
    Traces = through_files({"ring", wrap, ".trace", 300, 3}, 50),
    show({length(filelib:wildcard("ring*.trace")), length(Traces) < 100, lists:last(Traces)}).

trace_socket() ->
    {ok, _} = dbg:tracer(port, dbg:trace_port(ip, 0)),
    {ok, Port} = dbg:trace_port_control(get_listen_port),
    dbg:trace_client(ip, {"127.0.0.1", Port}, collector()),
    trace_work(2),
    show_collected(4),
    dbg:stop().

profilers() ->
    Pattern = {?MODULE, '_', '_'},
    [begin
         {_, {Type, Rows}} = tprof:profile(?MODULE, work, [10], #{type => Type, pattern => Pattern, report => return}),
         show({Type, lists:sort([{Name, Calls} || {_, Name, _, [{_, Calls, _}]} <- Rows])})
     end || Type <- [call_count, call_time, call_memory]],
    cprof:start(?MODULE, step),
    ?MODULE:work(7),
    cprof:pause(),
    show(cprof:analyse(?MODULE)),
    cprof:stop(),
    {ok, _} = eprof:start(),
    {ok, _} = eprof:profile([], ?MODULE, work, [5], Pattern),
    show(lists:sort([{Function, Calls} || {_, Rows} <- eprof:dump(), {Function, {Calls, _}} <- Rows])),
    eprof:stop().

wait(Parent) -> {hold(Parent, {kept, Parent}), done}.

hold(Parent, Kept) ->
    Parent ! waiting,
    receive stop -> Kept end.

stacks() ->
    Pid = spawn(?MODULE, wait, [self()]),
    receive waiting -> ok end,
    {current_stacktrace, Stack} = process_info(Pid, current_stacktrace),
    show([{Name, Arity} || {_, Name, Arity, _} <- Stack]),
    {backtrace, Text} = process_info(Pid, backtrace),
    Lines = ["^Program counter: 0x\\w+ \\(operator_tools:hold/2 \\+ \\d+\\)", "^0x\\w+ Return addr 0x\\w+ \\(operator_tools:wait/1", "^y\\(\\d\\) +{kept,"],
    show([re:run(Text, Line, [multiline, {capture, none}]) || Line <- Lines]).

init(State) -> {ok, State}.
handle_call(Request, _, State) -> {reply, State, Request}.
handle_cast(_, State) -> {noreply, State}.

system_messages() ->
    {ok, Pid} = gen_server:start(?MODULE, first, []),
    ok = sys:statistics(Pid, true),
    show(gen_server:call(Pid, second)),
    {ok, Statistics} = sys:statistics(Pid, get),
    show([sys:suspend(Pid), sys:get_state(Pid), sys:resume(Pid), proplists:get_value(messages_in, Statistics)]).

schedulers() ->
    show(msacc:available()),
    msacc:start(),
    erlang:system_flag(scheduler_wall_time, true),
    Sample = scheduler:sample(),
    [erlang:garbage_collect() || _ <- lists:seq(1, 10)],
    timer:sleep(10),
    msacc:stop(),
    Threads = [Thread || #{type := scheduler} = Thread <- msacc:stats()],
    Time = fun(State) -> lists:sum([map_get(State, Counters) || #{counters := Counters} <- Threads]) end,
    show({length(Threads) =:= erlang:system_info(schedulers), [Time(State) > 0 || State <- [emulator, gc, sleep]]}),
    {ok, Report} = file:open("msacc.txt", [write]),
    show(msacc:print(Report, msacc:stats(), #{system => true})),
    [{total, Share, _} | _] = scheduler:utilization(Sample),
    show(Share >= 0 andalso Share =< 1).
