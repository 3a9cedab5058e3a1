%% OTP's compiler on stdlib. The checksum is over the bytes of every module. Scale 10 is all of it.
-module(tool_compiler).
-export([main/1]).

main([Arg]) ->
    Sources = filelib:wildcard(filename:join([os:getenv("OTP"), "lib", "stdlib-*", "src", "*.erl"])),
    Includes = filelib:wildcard(filename:join([os:getenv("OTP"), "lib", "{kernel,stdlib}-*", "include"])),
    Options = [binary, deterministic, report_errors | [{i, Dir} || Dir <- Includes]],
    Chosen = [Source || {Index, Source} <- lists:enumerate(Sources), Index rem 10 < list_to_integer(Arg)],
    Beams = [begin {ok, _, Beam} = compile:file(Source, Options), erlang:md5(Beam) end || Source <- Chosen],
    io:format("~b modules, ~s~n", [length(Beams), binary:encode_hex(erlang:md5(Beams))]).
