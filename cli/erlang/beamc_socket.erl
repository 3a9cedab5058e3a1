%% Stands behind prim_socket:p_get/1. OTP builds the tables of protocols and options at every start;
%% here that waits until one is wanted.
-module(beamc_socket).
-moduledoc false.
-export([table/1]).

%% Processes that get here together store equal tables.
-spec table(atom()) -> map().
table(Name) ->
    case persistent_term:get({prim_socket, Name}, undefined) of
        undefined ->
            ok = prim_socket:init(),
            persistent_term:get({prim_socket, Name});
        Table ->
            Table
    end.
