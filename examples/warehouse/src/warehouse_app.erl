-module(warehouse_app).
-behaviour(application).
-export([start/2, stop/1]).

-spec start(application:start_type(), []) -> {ok, pid()}.
start(_Type, []) ->
    {ok, Version} = application:get_key(warehouse, vsn),
    io:format("warehouse ~s is open~n", [Version]),
    {ok, _} = warehouse_sup:start_link().

-spec stop([]) -> ok.
stop([]) -> io:format("warehouse is closed~n").
