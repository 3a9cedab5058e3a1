%% Dialyzer building a PLT, on all schedulers. Scale 10 is all of erts, kernel and stdlib.
-module(tool_dialyzer).
-export([main/1]).

main([Arg]) ->
    Beams = filelib:wildcard(filename:join([os:getenv("OTP"), "lib", "{erts,kernel,stdlib}-*", "ebin", "*.beam"])),
    Chosen = [Beam || {Index, Beam} <- lists:enumerate(Beams), Index rem 10 < list_to_integer(Arg)],
    Warnings = dialyzer:run([{analysis_type, plt_build}, {files, Chosen}, {output_plt, "bench.plt"},
                             {warnings, [no_unknown]}]),
    {ok, [{files, Files}]} = dialyzer:plt_info("bench.plt"),
    io:format("~b modules, ~b warnings~n", [length(Files), length(Warnings)]).
