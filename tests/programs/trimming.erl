%% Code that --trim leaves out must behave as if it had not. Names are given as text here, so that
%% the build cannot see what is called.
%% test: trimmed
-module(trimming).
-export([main/1, id/1, compiled_caller/2]).
-export([hidden_sum/1, hidden_adder/1, hidden_crash/1, hidden_relay/2, hidden_loop/1]).
-export([hidden_count/2, hidden_many/9]).

main(_) ->
    by_apply(),
    by_funs(),
    stack_traces(),
    library(),
    all_at_once(),
    purging().

%% The steps are evaluated, since this process must have left the module when it is purged.
purging() ->
    Steps = "Pid = spawn(trimming, hidden_loop, [self()]), receive started -> ok end,"
            "Old = trimming:hidden_adder(1),"
            "Deleted = code:delete(trimming),"
            "Running = erlang:check_process_code(Pid, trimming),"
            "Soft = code:soft_purge(trimming), Before = Old(1),"
            "Killed = code:purge(trimming), Alive = is_process_alive(Pid),"
            "Loaded = code:load_file(trimming),"
            "io:format(\"~p~n\", [{Deleted, Running, Soft, Before, Killed, Alive, Loaded,"
            "                     Old(2), trimming:hidden_sum([4, 5])}]),"
            "halt().",
    {ok, Tokens, _} = call("erl_scan", "string", [Steps]),
    {ok, Expressions} = call("erl_parse", "parse_exprs", [Tokens]),
    apply(name("erl_eval"), name("exprs"), [Expressions, []]).

by_apply() ->
    show(erlang:function_exported(?MODULE, name("hidden_sum"), 1)),
    show(call("trimming", "hidden_sum", [[1, 2, 3]])),
    show(?MODULE:(name("hidden_sum"))([10, 20])),
    show(call("trimming", "hidden_many", lists:seq(1, 9))),
    show(call("trimming", "hidden_count", [1000000, 0])),
    show(lists:sort(call("trimming", "module_info", [exports]))),
    show(outcome(fun() -> call("trimming", "hidden_sum", []) end)).

by_funs() ->
    External = erlang:make_fun(?MODULE, name("hidden_sum"), 1),
    show(lists:map(External, [[1], [2, 3]])),
    Add = call("trimming", "hidden_adder", [5]),
    show({lists:map(Add, [1, 2]), [erlang:fun_info(Add, Key) || Key <- [name, env, type]]}),
    Copy = binary_to_term(term_to_binary(Add)),
    show({Copy =:= Add, Copy(10), Add =:= call("trimming", "hidden_adder", [5])}),
    show(call("trimming", "hidden_relay", [fun(X) -> X * 2 end, 21])).

stack_traces() ->
    [show(outcome(fun() -> compiled_caller(name("hidden_crash"), How) end))
     || How <- [clause, arithmetic, bif, thrown]],
    show(outcome(fun() -> {call("trimming", "hidden_relay", [fun(X) -> {1 / X} end, 0])} end)),
    show(outcome(fun() -> {call("queue", "head", [call("queue", "new", [])])} end)),
    show(outcome(fun() -> {call("lists", "zip3", [[a], [b], []])} end)).

library() ->
    show(call("sofs", "to_external", [call("sofs", "set", [[b, a, b]])])),
    show(call("calendar", "day_of_the_week", [2000, 1, 1])),
    %% These are written in Erlang over NIFs that are private to their modules.
    show(call("zlib", "unzip", [call("zlib", "zip", [<<"text">>])])),
    show(call("prim_file", "make_dir", ["made"])),
    show(call("prim_file", "del_dir", ["made"])).

%% The first calls of a module race to have it translated.
all_at_once() ->
    Parent = self(),
    Encode = fun(N) -> Parent ! {N, iolist_to_binary(call("json", "encode", [[N]]))} end,
    [spawn(fun() -> Encode(N) end) || N <- lists:seq(1, 20)],
    show([receive {N, Text} -> Text end || N <- lists:seq(1, 20)]).

compiled_caller(Function, Argument) -> {?MODULE:Function(Argument)}.

outcome(Fun) ->
    try Fun() catch
        Class:Reason:Stack ->
            Ours = lists:takewhile(fun(Frame) -> element(2, Frame) =/= outcome end, Stack),
            {Class, Reason, [{M, F, A, proplists:get_value(line, At)} || {M, F, A, At} <- Ours]}
    end.

call(Module, Function, Arguments) -> apply(name(Module), name(Function), Arguments).

name(Text) -> list_to_atom(?MODULE:id(Text)).

id(Term) -> Term.

show(Term) -> io:format("~p~n", [Term]).

hidden_sum(Numbers) -> lists:sum(Numbers).

hidden_many(A, B, C, D, E, F, G, H, I) -> [I, H, G, F, E, D, C, B, A].

hidden_count(0, Sum) -> Sum;
hidden_count(N, Sum) -> hidden_count(N - 1, Sum + N).

hidden_adder(N) -> fun(X) -> X + N end.

hidden_relay(Fun, Argument) -> {relayed, lists:map(Fun, [Argument])}.

hidden_crash(How) -> {private_crash(How)}.

private_crash(arithmetic) -> 1 + ?MODULE:id(one);
private_crash(bif) -> atom_to_list(?MODULE:id(1));
private_crash(thrown) -> throw(ball).

hidden_loop(Parent) ->
    Parent ! started,
    receive stop -> ok end.
