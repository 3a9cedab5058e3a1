%% Places the configured orders, and then stops the node.
-module(warehouse_customer).
-export([start_link/1]).

-spec start_link([{atom(), pos_integer()}]) -> {ok, pid()}.
start_link(Orders) ->
    {ok, proc_lib:spawn_link(fun() -> lists:foreach(fun place/1, Orders), init:stop() end)}.

place({Item, Count}) ->
    Clerk = whereis(warehouse_clerk),
    try warehouse_clerk:order(Item, Count) of
        {Answer, Left} -> io:format("~w ~w: ~w, ~w left~n", [Count, Item, Answer, Left])
    catch
        exit:{_Reason, {gen_server, call, _}} ->
            await_successor(Clerk),
            io:format("~w ~w: the clerk crashed, and its supervisor restarted it~n", [Count, Item])
    end.

await_successor(Old) ->
    case whereis(warehouse_clerk) of
        New when is_pid(New), New =/= Old -> ok;
        _ -> timer:sleep(1), await_successor(Old)
    end.
