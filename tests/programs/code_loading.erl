%% Modules that arrive at run time: calls both ways, two versions, purging and on_load.
%% test: apps compiler
%% test: timeout 180 -- the compiler is slow under stress
-module(code_loading).
-export([main/1, id/1, wait/0, make_fun/0]).

main(_) ->
    calls(),
    traces(),
    versions(),
    literals(),
    on_load(),
    late_funs(),
    bad_input(),
    information(),
    %% A tail call, so that this process leaves the module that is about to be replaced.
    (replacer()):run(?MODULE, compile("-module(code_loading). id(X) -> {new, X}.")).

id(X) -> X.

wait() -> receive stop -> ok end.

make_fun() -> fun() -> compiled_fun end.

calls() ->
    M = load("-module(calls).
              twice(F, X) -> F(F(X)).
              adder(N) -> fun(X) -> X + N end.
              sum(L) -> lists:foldl(fun(X, A) -> X + A end, 0, L).
              bounce(0) -> done; bounce(N) -> apply(code_loading:id(calls), bounce, [N - 1]).
              deep(0) -> 0; deep(N) -> hd(lists:map(fun(K) -> deep(K) + 1 end, [N - 1])).
              guarded(F) -> try F() catch C:R -> {C, R} after put(cleaned, true) end.
              many(A, B, C, D, E, F, G, H, I) -> {I, H, G, F, E, D, C, B, A}.
              echo() -> receive {From, X} -> From ! X, echo() after 5000 -> ok end."),
    show(M:twice(fun(X) -> X * 2 end, 3)),
    show(lists:map(M:adder(10), [1, 2, 3])),
    show(M:sum(lists:seq(1, 10000))),
    show(M:bounce(20000)),
    show(M:deep(1000)),
    show({M:guarded(fun() -> throw(ball) end), erase(cleaned)}),
    show(M:many(1, 2, 3, 4, 5, 6, 7, 8, 9)),
    Echo = spawn(M, echo, []),
    Echo ! {self(), hello},
    show(receive hello -> echoed end),
    exit(Echo, kill).

traces() ->
    M = load("-module(traces).
              outer(X) -> {inner(X)}.
              inner(0) -> 1 div code_loading:id(0);
              inner(1) -> {ok, _} = code_loading:id(error);
              inner(2) -> [lists:map(fun(Y) -> Y = 2, Y + 1 end, [1])];
              inner(3) -> [traces:missing()];
              inner(4) -> (code_loading:id(#{}))#{key := 1};
              inner(5) -> <<(code_loading:id(atom)):8>>;
              inner(6) -> [(code_loading:id(7))()]."),
    [try M:outer(N)
     catch Class:Reason:Trace ->
             show({Class, Reason, [{F, A, proplists:get_value(line, Where)}
                                   || {traces, F, A, Where} <- Trace]})
     end || N <- lists:seq(0, 7)].

versions() ->
    Source = "-module(versions). version() -> ~b.
              closure(X) -> fun() -> {~b, X} end.
              loop() -> receive {ask, P} -> P ! ~b, loop(); upgrade -> versions:loop() end.",
    [One, Two, Three] = [compile(io_lib:format(Source, [N, N, N])) || N <- [1, 2, 3]],
    M = install(One),
    Fun = M:closure(x),
    [Stays, Moves] = Pids = [spawn(M, loop, []) || _ <- [1, 2]],
    show([ask(Pid) || Pid <- Pids]),
    install(Two),
    Moves ! upgrade,
    show({M:version(), Fun(), [ask(Pid) || Pid <- Pids]}),
    show({erlang:check_old_code(M), [erlang:check_process_code(Pid, M) || Pid <- Pids]}),
    show(erlang:load_module(M, element(2, Three))),
    show({code:soft_purge(M), Fun()}),
    show({code:purge(M), is_process_alive(Stays), ask(Moves)}),
    show(try Fun() catch error:{badfun, Fun} -> badfun end),
    show({code:delete(M), erlang:module_loaded(M), erlang:function_exported(M, version, 0)}),
    show({ask(Moves), code:purge(M), erlang:check_old_code(M)}),
    show(try M:version() catch error:undef -> undef end).

ask(Pid) ->
    Pid ! {ask, self()},
    receive N when is_integer(N) -> N end.

%% Literals outlive their module on heaps, in mailboxes and in tables.
literals() ->
    Source = "-module(literals). get() -> {~b, \"text\", <<\"~s\">>, #{a => [1.5]}}.",
    Table = ets:new(literals, []),
    Kept = [begin
                M = load(io_lib:format(Source, [N, lists:duplicate(100, $a + N)])),
                {_, _, <<_:10/binary, Part/binary>>, _} = Literal = M:get(),
                self() ! {literal, Literal},
                ets:insert(Table, Literal),
                true = code:delete(M),
                code:purge(M),
                timer:sleep(20),
                {Literal, Part}
            end || N <- [1, 2, 3]],
    garbage_collect(),
    show([{N, binary:last(Part), receive {literal, L} -> [L] =:= ets:lookup(Table, N) end}
          || {{N, _, _, _} = L, Part} <- Kept]).

on_load() ->
    Source = "-module(starts). -on_load(start/0). value() -> ~b.
              start() -> code_loading_test ! {started, fun() -> 1 end}, ~s.",
    register(code_loading_test, self()),
    logger:set_primary_config(level, none),
    [begin
         {M, Beam} = compile(io_lib:format(Source, [N, Result])),
         show(code:load_binary(M, "starts", Beam)),
         receive {started, _} -> show(M:value()) end
     end || {N, Result} <- [{1, "ok"}, {2, "refused"}, {3, "ok"}]].

%% A fun that is decoded before its module is loaded works afterwards.
late_funs() ->
    {M, _} = Late = compile("-module(late). make(X) -> fun(Y) -> {X, Y} end."),
    Encoded = term_to_binary((install(Late)):make(1)),
    code:delete(M),
    code:purge(M),
    Fun = binary_to_term(Encoded),
    show(try Fun(2) catch error:undef -> undef end),
    install(Late),
    show({Fun(2), Fun =:= M:make(1), erlang:fun_info_mfa(Fun)}).

bad_input() ->
    {_, Beam} = compile("-module(named). f() -> ok."),
    show(erlang:load_module(other, Beam)),
    show(erlang:load_module(named, <<"not a module">>)),
    show(lists:usort([erlang:load_module(named, binary:part(Beam, 0, N))
                      || N <- lists:seq(0, byte_size(Beam) - 8, 7)])),
    Prepared = erlang:prepare_loading(named, Beam),
    show(erlang:finish_loading([Prepared, erlang:prepare_loading(named, Beam)])),
    show(erlang:finish_loading([Prepared])),
    [show(try apply(erlang, F, Args) catch error:Reason -> {F, Reason} end)
     || {F, Args} <- [{finish_loading, [[Prepared]]}, {finish_loading, [[make_ref()]]},
                      {delete_module, [never_loaded]}, {delete_module, [1]},
                      {purge_module, [named]}, {module_loaded, ["named"]},
                      {make_fun, [a, b, 256]}, {function_exported, [named, f, 300]},
                      {fun_info, [fun a:b/0, nothing]}, {get_module_info, [never_loaded]},
                      {call_on_load_function, [named]}]].

information() ->
    M = load("-module(described). -vsn(7). -colour(blue). f() -> g(). g() -> ok."),
    show({M:module_info(attributes), lists:sort(M:module_info(exports))}),
    show(lists:sort(?MODULE:module_info(exports))),
    show(lists:member({ask, 1}, ?MODULE:module_info(functions))),
    show(lists:sort(gen_server:module_info(attributes)) =/= []),
    {lists, Beam, _} = code:get_object_code(lists),
    show(code:module_md5(Beam) =:= lists:module_info(md5)),
    show([erlang:function_exported(prim_file, F, 1) || F <- [read_file, read_file_nif]]),
    show({erlang:is_builtin(lists, reverse, 2), erlang:is_builtin(lists, reverse, 1)}),
    show(erlang:fun_info(fun lists:map/2)).

%% Replaces this module, which is compiled, while a process and a fun still refer to it.
replacer() ->
    load("-module(replacer).
          run(M, {M, Beam}) ->
              Fun = M:make_fun(),
              Waiting = spawn(M, wait, []),
              timer:sleep(20),
              {module, M} = code:load_binary(M, \"new\", Beam),
              show({M:id(1), Fun(), erlang:function_exported(M, wait, 0)}),
              show({erlang:check_process_code(Waiting, M), erlang:check_process_code(self(), M)}),
              show({code:soft_purge(M), Fun()}),
              show({code:purge(M), is_process_alive(Waiting)}),
              show(try Fun() catch error:{badfun, Fun} -> badfun end).
          show(X) -> io:format(\"~p~n\", [X]).").

load(Source) -> install(compile(Source)).

install({Module, Beam}) ->
    {module, Module} = code:load_binary(Module, "source", Beam),
    Module.

compile(Source) ->
    {ok, Module, Beam} = compile:forms(forms(lists:flatten(Source) ++ "\n", 1), [export_all]),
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
