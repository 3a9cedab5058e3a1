%% Processes that are stopped at a call while its module is replaced and purged.
%% test: apps compiler
%% test: skip gc yield migrate -- the compiler is slow under stress, and code_loading has these
-module(stopped_calls).
-export([main/1, version/0]).

main(_) ->
    traced_export(),
    {?MODULE, Own, _} = code:get_object_code(?MODULE),
    {_, Other} = compile("-module(stopped_calls). version() -> exit(other)."),
    %% A tail call, so that this process leaves the module that is about to be replaced.
    (replacer()):run(?MODULE, Own, Other).

version() -> exit(own).

%% Some of the callers are suspended between the hook on the export and its function.
traced_export() ->
    M = install(compile("-module(hooked).
                         check(Purged) -> atomics:get(Purged, 1) =:= 0 orelse exit(stale).")),
    1 = erlang:trace_pattern({M, check, 1}, true, [global]),
    Purged = atomics:new(1, []),
    Callers = [spawn_monitor(fun() -> erlang:bump_reductions(N), keep_calling(M, Purged) end)
               || N <- lists:seq(1, 64)],
    erlang:yield(),
    [erlang:suspend_process(Pid) || {Pid, _} <- Callers],
    true = code:delete(M),
    code:purge(M),
    atomics:put(Purged, 1, 1),
    [catch erlang:resume_process(Pid) || {Pid, _} <- Callers],
    Reasons = [receive {'DOWN', Monitor, _, _, Reason} -> Reason end || {_, Monitor} <- Callers],
    show(lists:usort(Reasons) -- [killed, normal]).

keep_calling(M, Purged) ->
    try M:check(Purged) of
        _ -> keep_calling(M, Purged)
    catch
        error:undef -> ok
    end.

%% A process that has yet to enter a function runs the version that is current when it does.
replacer() ->
    install(compile(
        "-module(replacer).
         run(M, Own, Other) ->
             [across(M, Beam, fun hibernating/1) || Beam <- [Other, Own, Other]],
             across(M, Own, fun unstarted/1).
         across(M, Beam, Stop) ->
             {Pid, Monitor, Wake} = Stop(M),
             {module, M} = code:load_binary(M, \"next\", Beam),
             code:purge(M),
             Wake(),
             receive {'DOWN', Monitor, _, Pid, Reason} -> io:format(\"~p~n\", [Reason]) end.
         hibernating(M) ->
             {Pid, Monitor} = spawn_monitor(erlang, hibernate, [M, version, []]),
             until_waiting(Pid),
             {Pid, Monitor, fun() -> Pid ! wake end}.
         until_waiting(Pid) ->
             process_info(Pid, status) =:= {status, waiting}
                 orelse begin timer:sleep(1), until_waiting(Pid) end.
         unstarted(M) ->
             {Pid, Monitor} = spawn_opt(M, version, [], [monitor, {priority, low}]),
             try erlang:suspend_process(Pid) of
                 true -> {Pid, Monitor, fun() -> erlang:resume_process(Pid) end}
             catch
                 error:_ -> demonitor(Monitor, [flush]), unstarted(M)
             end.")).

install({Module, Beam}) ->
    {module, Module} = code:load_binary(Module, "source", Beam),
    Module.

compile(Source) ->
    {ok, Module, Beam} = compile:forms(forms(Source ++ "\n", 1), [export_all]),
    {Module, Beam}.

forms(Text, Line) ->
    case erl_scan:tokens([], Text, Line) of
        {done, {ok, Tokens, Next}, Rest} ->
            {ok, Form} = erl_parse:parse_form(Tokens),
            [Form | forms(Rest, Next)];
        {more, _} ->
            []
    end.

show(Term) -> io:format("~p~n", [Term]).
