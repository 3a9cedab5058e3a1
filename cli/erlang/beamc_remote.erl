%% The commands of an Erlang release that talk to the running node.
-module(beamc_remote).
-moduledoc false.
-export([start/0]).

-define(POLL_MS, 20).
-define(START_TIMEOUT_MS, 60_000).

-spec start() -> no_return().
start() ->
    [Name, Command | Arguments] = init:get_plain_arguments(),
    Node = full_name(Name),
    Command =:= "await" orelse net_kernel:connect_node(Node) =:= true orelse
        fail("Node ~ts is not running, or has another cookie", [Node]),
    try run(Command, Node, Arguments) of
        ok -> halt(0)
    catch
        error:{exception, Reason, _} -> fail("~ts failed: ~tp", [Command, Reason]);
        _:Reason -> fail("~ts failed: ~tp", [Command, Reason])
    end.

-spec run(string(), node(), [string()]) -> ok.
run("await", Node, _) ->
    await(Node, erlang:monotonic_time(millisecond) + ?START_TIMEOUT_MS);
run("ping", _, _) ->
    io:put_chars("pong\n");
run("pid", Node, _) ->
    io:format("~s~n", [erpc:call(Node, os, getpid, [])]);
run("status", Node, _) ->
    print(erpc:call(Node, application, which_applications, []));
run("rpc", Node, [Module, Function | Words]) ->
    Arguments =
        case Words of
            [] -> [];
            _ -> element(2, erl_eval:exprs(parse(Words), []))
        end,
    print(erpc:call(Node, list_to_atom(Module), list_to_atom(Function), Arguments));
run("rpc", _, _) ->
    fail("rpc expects a module, a function, and optionally a list of arguments", []);
run("eval", Node, Words) ->
    {value, Value, _} = erpc:call(Node, erl_eval, exprs, [parse(Words), []]),
    print(Value);
run("restart", Node, _) ->
    shut_down(Node, restart);
run("reboot", Node, _) ->
    shut_down(Node, reboot);
run("stop", Node, _) ->
    shut_down(Node, stop).

-spec shut_down(node(), restart | reboot | stop) -> ok.
shut_down(Node, How) ->
    monitor_node(Node, true),
    erpc:cast(Node, init, How, []),
    receive
        {nodedown, Node} -> ok
    end.

-spec await(node(), integer()) -> ok.
await(Node, Deadline) ->
    case {rpc:call(Node, init, get_status, []), erlang:monotonic_time(millisecond)} of
        {{started, _}, _} ->
            ok;
        {_, Now} when Now > Deadline ->
            fail("Node ~ts has not started. Run foreground, or set RUNNER_LOG_DIR, to see why", [Node]);
        _ ->
            timer:sleep(?POLL_MS),
            await(Node, Deadline)
    end.

%% The final dot is optional.
-spec parse([string()]) -> [erl_parse:abstract_expr()].
parse(Words) ->
    Text = string:trim(lists:append(lists:join(" ", Words)), trailing, ". \t\n"),
    maybe
        {ok, Tokens, _} ?= erl_scan:string(Text ++ "\n."),
        {ok, Expressions} ?= erl_parse:parse_exprs(Tokens),
        Expressions
    else
        Error ->
            {_, Module, Reason} = element(2, Error),
            fail("cannot parse ~ts: ~ts", [Text, Module:format_error(Reason)])
    end.

-spec full_name(string()) -> node().
full_name(Name) ->
    case lists:member($@, Name) of
        true -> list_to_atom(Name);
        false -> list_to_atom(Name ++ string:find(atom_to_list(node()), "@"))
    end.

-spec print(term()) -> ok.
print(Term) ->
    io:format("~tp~n", [Term]).

-spec fail(io:format(), [term()]) -> no_return().
fail(Format, Arguments) ->
    io:format(standard_error, Format ++ "~n", Arguments),
    halt(1).
