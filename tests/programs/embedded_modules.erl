%% The .beam files of OTP read back as they were installed, in whatever order they are asked for.
%% test: skip gc yield migrate interpreted -- it is the files that are tested
-module(embedded_modules).
-export([main/1]).

main(_) ->
    {ok, Modules} = application:get_key(stdlib, modules),
    Shuffled = [M || {_, M} <- lists:sort([{erlang:phash2(M), M} || M <- Modules])],
    [io:format("~s ~w~n", [M, {file_digest(M), info_digest(M)}]) || M <- Shuffled].

file_digest(Module) ->
    {Module, Beam, _} = code:get_object_code(Module),
    {ok, Module, Chunks} = beam_lib:all_chunks(Beam),
    Documentation = ["Dbgi", "Docs", "Abst", "ExCk"],
    erlang:phash2([Chunk || {Name, _} = Chunk <- Chunks, not lists:member(Name, Documentation)]).

info_digest(Module) ->
    erlang:phash2([lists:sort(Module:module_info(Key)) || Key <- [exports, attributes, compile]]).
