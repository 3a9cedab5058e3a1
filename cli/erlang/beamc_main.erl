%% Calls the main function of a command-line program, and exits as an escript does.
-module(beamc_main).
-moduledoc false.
-export([start/1]).

-define(FAILURE, 127).

-spec start([string()]) -> no_return().
start([[$: | Module], [$: | Function]]) ->
    process_flag(trap_exit, false),
    [_Program | Arguments] = init:get_plain_arguments(),
    try apply(list_to_atom(Module), list_to_atom(Function), [Arguments]) of
        _ -> erlang:halt(0)
    catch
        Class:Reason:Stack ->
            report(["escript: ", format(Class, Reason, Stack), $\n, hint(Reason, Stack)]),
            erlang:halt(?FAILURE)
    end.

-spec format(error | exit | throw, term(), erlang:stacktrace()) -> unicode:chardata().
format(Class, Reason, Stack) ->
    Modifier =
        case io:getopts() of
            Options when is_list(Options) ->
                [$t || proplists:get_value(encoding, Options) =:= unicode];
            {error, _} ->
                ""
        end,
    Print = fun(Term, Column) ->
        io_lib:format(lists:concat(["~.", Column, Modifier, "P"]), [Term, 50])
    end,
    Own = lists:takewhile(fun(Frame) -> element(1, Frame) =/= ?MODULE end, Stack),
    erl_error:format_exception(Class, Reason, Own, #{format_fun => Print}).

%% The build cannot see a module that is named only at run time.
-spec hint(term(), erlang:stacktrace()) -> unicode:chardata().
hint(undef, [{Module, _, _, _} | _]) ->
    {ok, Index} = erl_prim_loader:read_file(filename:join(code:root_dir(), "beamc/left_out")),
    [
        ["The application ", App, " is not in this executable. Build it with --app ", App, ".\n"]
     || {App, Modules} <- binary_to_term(Index), lists:member(atom_to_binary(Module), Modules)
    ];
hint(_, _) ->
    [].

%% Standard error may be what failed.
-spec report(unicode:chardata()) -> term().
report(Text) ->
    try
        io:put_chars(standard_error, Text)
    catch
        _:_ -> erlang:display_string(stderr, unicode:characters_to_list(Text))
    end.
