%% What the boot script leaves running, and how an application starts, restarts and stops.
%% test: aarch64
-module(otp_startup).
-behaviour(application).
-behaviour(supervisor).
-export([main/1, start/2, stop/1, init/1]).

main(_) ->
    booted(),
    application_life(),
    show(file_server, element(1, file:get_cwd())),
    show(standard_error, io:put_chars(standard_error, "")).

booted() ->
    show(running, lists:sort([App || {App, _, _} <- application:which_applications()])),
    Expected = [init, erl_prim_loader, logger, application_controller, kernel_sup, code_server,
                file_server_2, standard_error, user, logger_sup, kernel_safe_sup],
    show(missing, [Name || Name <- Expected, whereis(Name) =:= undefined]),
    show(preloaded, [erlang, init, prim_file] -- erlang:pre_loaded()),
    show(lists_loaded, code:ensure_loaded(lists)),
    show(no_such_module, try (list_to_atom("no_such_module")):f() catch error:E -> E end).

application_life() ->
    ok = logger:set_primary_config(level, none),
    ok = application:load({application, demo, [{vsn, "1"}, {description, "demo"},
                                               {applications, [kernel, stdlib]},
                                               {env, [{colour, blue}]}, {mod, {?MODULE, []}}]}),
    show(start, application:ensure_all_started(demo)),
    show(env, application:get_env(demo, colour)),
    First = whereis(demo_events),
    {group_leader, Master} = process_info(First, group_leader),
    show(master, proc_lib:translate_initial_call(Master)),
    show(owner, application:get_application(First)),
    exit(First, kill),
    show(restarted, is_pid(successor(First))),
    show(stop, application:stop(demo)),
    show(after_stop, whereis(demo_events)).

successor(Old) ->
    case whereis(demo_events) of
        Pid when is_pid(Pid), Pid =/= Old -> Pid;
        _ -> receive after 1 -> successor(Old) end
    end.

start(_Type, []) -> supervisor:start_link(?MODULE, []).

stop(_State) -> ok.

init([]) ->
    {ok, {#{}, [#{id => events, start => {gen_event, start_link, [{local, demo_events}]}}]}}.

show(Label, Value) -> io:format("~w: ~w~n", [Label, Value]).
