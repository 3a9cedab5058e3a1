#!/usr/bin/env escript
%% Makes warehouse.tar.gz in the current directory with systools, for the OTP that runs this.

main([]) ->
    true = code:add_patha("warehouse/ebin"),
    Applications = [{Name, version(Name)} || Name <- [kernel, stdlib, warehouse]],
    Release = {release, {"warehouse", version(warehouse)}, {erts, erlang:system_info(version)}, Applications},
    ok = file:write_file("warehouse.rel", io_lib:format("~p.~n", [Release])),
    ok = systools:make_script("warehouse", [no_warn_sasl, no_dot_erlang]),
    ok = systools:make_tar("warehouse", [no_warn_sasl]).

version(Name) ->
    _ = application:load(Name),
    {ok, Version} = application:get_key(Name, vsn),
    Version.
