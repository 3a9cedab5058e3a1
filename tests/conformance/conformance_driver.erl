%% The part of the conformance runner that is inside the VM under test.
%%
%% It appends lines to a file: `case<TAB>NAME' for each case when listing, and
%% `OUTCOME<TAB>DETAIL' for each case when running. It halts after the first failure,
%% since that may leave the VM in any state. Time limits are kept from outside.
-module(conformance_driver).
-export([main/0]).

-type config() :: [{atom(), term()}].
-type outcome() :: {pass | fail | skip, Detail :: term()}.

-spec main() -> no_return().
main() ->
    [Task, Results, SuiteName | Rest] = init:get_plain_arguments(),
    Report = fun(Tag, Text) -> ok = file:write_file(Results, [Tag, $\t, Text, $\n], [append, raw]) end,
    Suite = list_to_atom(SuiteName),
    case {Task, Rest} of
        {"list", []} ->
            [Report("case", utf8(lists:join($/, Path))) || Path <- cases(Suite)];
        {"run", [Output, DataDir, PrivDir | Names]} ->
            process_flag(trap_exit, true),
            stand_in_for_common_test(Output),
            Paths = [[list_to_atom(Part) || Part <- string:split(Name, "/", all)] || Name <- Names],
            Config = [{data_dir, DataDir ++ "/"}, {priv_dir, PrivDir ++ "/"}],
            Finish = fun({Outcome, Detail}) ->
                Report(atom_to_list(Outcome), utf8(io_lib:format("~0tp", [Detail], [{chars_limit, 600}]))),
                Outcome =:= fail andalso halt()
            end,
            within(Suite, {init_per_suite, end_per_suite, []}, Paths, Config, Finish)
    end,
    halt().

%% Each case as the names of its groups followed by its own.
cases(Suite) ->
    case Suite:all() of
        {skip, _} -> [];
        Entries -> expand(Entries, optional(Suite, groups, [], []))
    end.

expand(Entries, Groups) -> lists:flatmap(fun(Entry) -> expand_entry(Entry, Groups) end, Entries).

expand_entry(Case, _Groups) when is_atom(Case) ->
    [[atom_to_list(Case)]];
expand_entry({testcase, Case, _Properties}, Groups) ->
    expand_entry(Case, Groups);
expand_entry(Reference, Groups) when element(1, Reference) =:= group ->
    expand_entry(lists:keyfind(element(2, Reference), 1, Groups), Groups);
expand_entry(Group, Groups) ->
    Entries = element(tuple_size(Group), Group),
    [[atom_to_list(element(1, Group)) | Path] || Path <- expand(Entries, Groups)].

%% Runs cases between the set-up and the clean-up of a suite or a group.
within(Suite, {Init, End, Arguments}, Paths, Config, Finish) ->
    case isolated(fun() -> set_up(Suite, Init, Arguments, Config) end) of
        {ok, Inner} ->
            run(Suite, Paths, Inner, Finish),
            isolated(fun() -> optional(Suite, End, Arguments ++ [Inner], ok) end);
        {Outcome, Detail} ->
            [Finish({Outcome, {Init, Detail}}) || _ <- Paths]
    end.

run(_Suite, [], _Config, _Finish) ->
    ok;
run(Suite, [[Case] | Rest], Config, Finish) ->
    Finish(isolated(fun() -> run_case(Suite, Case, Config) end)),
    run(Suite, Rest, Config, Finish);
run(Suite, [[Group | _] | _] = Paths, Config, Finish) ->
    {Members, Rest} = lists:splitwith(fun([Head | Tail]) -> Head =:= Group andalso Tail =/= [] end, Paths),
    _ = within(Suite, {init_per_group, end_per_group, [Group]}, [tl(Path) || Path <- Members],
               [{tc_group_properties, [{name, Group}]} | Config], Finish),
    run(Suite, Rest, Config, Finish).

-spec run_case(module(), atom(), config()) -> outcome().
run_case(Suite, Case, Config) ->
    case set_up(Suite, init_per_testcase, [Case], Config) of
        {ok, Inner} ->
            Outcome = guarded(fun() -> outcome(Suite:Case(Inner)) end),
            _ = guarded(fun() -> optional(Suite, end_per_testcase, [Case, Inner], ok) end),
            Outcome;
        Outcome ->
            Outcome
    end.

-spec set_up(module(), atom(), [atom()], config()) -> {ok, config()} | outcome().
set_up(Suite, Function, Arguments, Config) ->
    Result = optional(Suite, Function, Arguments ++ [Config], Config),
    case outcome(Result) of
        {pass, _} when is_list(Result) -> {ok, Result};
        {pass, _} -> {ok, Config};
        Outcome -> Outcome
    end.

outcome({Tag, Reason}) when Tag =:= skip; Tag =:= skipped -> {skip, Reason};
outcome({Tag, Reason}) when Tag =:= fail; Tag =:= failed; Tag =:= 'EXIT' -> {fail, Reason};
outcome(_) -> {pass, ok}.

optional(Suite, Function, Arguments, Default) ->
    {module, Suite} = code:ensure_loaded(Suite),
    case erlang:function_exported(Suite, Function, length(Arguments)) of
        true -> apply(Suite, Function, Arguments);
        false -> Default
    end.

%% A link, not a monitor: some cases check that nothing monitors them. As in Common Test,
%% the process ends abnormally, and so takes down whatever the case left linked to it.
isolated(Fun) ->
    Self = self(),
    Pid = spawn_link(fun() -> Self ! {self(), guarded(Fun)}, exit(self(), finished) end),
    receive
        {Pid, Result} -> Result;
        {'EXIT', Pid, Reason} -> {fail, {killed, Reason}}
    end.

guarded(Fun) ->
    try Fun()
    catch
        _:{skip, Reason} -> {skip, Reason};
        Class:Reason:Stack -> {fail, {Class, Reason, lists:sublist(Stack, 3)}}
    end.

%% One process is both the group leader of the cases and the server that `ct:sleep/1' asks.
stand_in_for_common_test(Output) ->
    Real = group_leader(),
    Print = case Output of
        "show" -> fun(Text) -> io:put_chars(Real, Text) end;
        "drop" -> fun(_Text) -> ok end
    end,
    Server = spawn(fun() -> serve(Print) end),
    register(test_server_ctrl, Server),
    group_leader(Server, self()).

serve(Print) ->
    receive
        {io_request, From, Tag, Request} ->
            From ! {io_reply, Tag, try io_request(Request, Print) catch _:_ -> {error, format} end};
        {'$gen_call', From, get_timetrap_parameters} -> gen_server:reply(From, {1, false});
        {'$gen_call', From, get_tc_supervisor} -> gen_server:reply(From, self());
        _Ignored -> ok
    end,
    serve(Print).

io_request({put_chars, Encoding, Module, Function, Arguments}, Print) ->
    io_request({put_chars, Encoding, apply(Module, Function, Arguments)}, Print);
io_request({put_chars, Encoding, Text}, Print) ->
    case unicode:characters_to_binary(Text, Encoding) of
        {_Invalid, ValidStart, _Rest} -> Print(ValidStart);
        Valid -> Print(Valid)
    end;
io_request({requests, Requests}, Print) ->
    lists:foldl(fun(Request, _) -> io_request(Request, Print) end, ok, Requests);
io_request(getopts, _Print) ->
    [{binary, false}, {encoding, unicode}];
io_request(_Other, _Print) ->
    {error, enotsup}.

utf8(Text) -> unicode:characters_to_binary(Text).
