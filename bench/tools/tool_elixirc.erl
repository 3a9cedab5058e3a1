%% Elixir's compiler, on all schedulers, on the .ex files under the directory in ELIXIR_SOURCES.
-module(tool_elixirc).
-export([main/1]).

main(_) ->
    {ok, _} = application:ensure_all_started(elixir),
    Directory = case os:getenv("ELIXIR_SOURCES") of
                    false -> error("set ELIXIR_SOURCES to the lib directory of a project");
                    Given -> Given
                end,
    [_ | _] = Sources = filelib:wildcard(filename:join([Directory, "**", "*.ex"])),
    Files = [list_to_binary(Source) || Source <- Sources],
    {ok, Modules, _} = 'Elixir.Kernel.ParallelCompiler':compile(Files, [{return_diagnostics, true}]),
    io:format("~b modules, ~b~n", [length(Modules), erlang:phash2(lists:sort(Modules))]).
