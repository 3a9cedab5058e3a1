#!/usr/bin/env escript
%% Usage: release.escript PLUGIN... Makes rabbitmq.tar.gz in the current directory with systools,
%% from RabbitMQ and those plugins in ERL_LIBS. RabbitMQ starts its applications itself.

main(Plugins) ->
    Started = [kernel, stdlib, sasl],
    %% RabbitMQ uses the last two without naming them in rabbit.app.
    Wanted = [list_to_atom(Plugin) || Plugin <- Plugins] ++ [rabbit, mnesia, runtime_tools],
    Others = lists:foldl(fun with_dependencies/2, [], Wanted) -- Started,
    ok = write_boot_order(),
    Applications = [{Name, key(Name, vsn)} || Name <- Started] ++ [{Name, key(Name, vsn), none} || Name <- Others]
        ++ [{boot_order, "1", load}],
    Release = {release, {"rabbitmq", key(rabbit, vsn)}, {erts, erlang:system_info(version)}, Applications},
    ok = file:write_file("rabbitmq.rel", io_lib:format("~p.~n", [Release])),
    ok = systools:make_script("rabbitmq", [no_dot_erlang]),
    ok = systools:make_tar("rabbitmq", [{extra_files, [{"vm.args", "releases/" ++ key(rabbit, vsn) ++ "/vm.args"}]}]).

%% RabbitMQ's boot steps leave out some dependencies, such as that of `database` on `rabbit_core_metrics`,
%% and work because of the order in which the stock VM lists an ETS set. This application states that
%% order, with an empty step between each two of RabbitMQ's.
write_boot_order() ->
    Steps = [Step || {rabbit, Step, _} <- rabbit_boot_steps:find_steps([rabbit])],
    Links = [{list_to_atom("before_" ++ atom_to_list(Next)), [{requires, Step}, {enables, Next}]}
             || {Step, Next} <- lists:zip(Steps, tl(Steps), trim)],
    Forms = [{attribute, 1, module, boot_order} | [{attribute, 1, rabbit_boot_step, Link} || Link <- Links]],
    {ok, boot_order, Beam} = compile:forms(Forms, [deterministic]),
    Keys = [{description, "The order of RabbitMQ's boot steps"}, {vsn, "1"}, {modules, [boot_order]},
            {registered, []}, {applications, [kernel, stdlib, rabbit]}],
    ok = filelib:ensure_path("boot_order/ebin"),
    true = code:add_patha("boot_order/ebin"),
    ok = file:write_file("boot_order/ebin/boot_order.beam", Beam),
    file:write_file("boot_order/ebin/boot_order.app", io_lib:format("~p.~n", [{application, boot_order, Keys}])).

with_dependencies(Name, Found) ->
    case lists:member(Name, Found) of
        true -> Found;
        false -> lists:foldl(fun with_dependencies/2, [Name | Found], key(Name, applications))
    end.

key(Name, Key) ->
    _ = application:load(Name),
    case application:get_key(Name, Key) of
        {ok, Value} -> Value;
        undefined -> error({no_such_application, Name})
    end.
