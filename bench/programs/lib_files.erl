%% Files: a log written and read by the line, random access, and many small files in a tree.
-module(lib_files).
-export([main/1]).

-define(LINES, 4000).
-define(FILES, 40).

main([Arg]) ->
    Root = "lib_files." ++ os:getpid(),
    ok = file:make_dir(Root),
    Sums = [[log(Root, Round), records(Root, Round), tree(Root, Round)] || Round <- lists:seq(1, list_to_integer(Arg))],
    ok = file:del_dir_r(Root),
    io:format("~b~n", [erlang:phash2(Sums, 1 bsl 32)]).

log(Root, Seed) ->
    Path = filename:join(Root, "log"),
    {ok, Writer} = file:open(Path, [write, raw, delayed_write]),
    [ok = file:write(Writer, [integer_to_binary(R), " event ", binary:copy(<<"x">>, R rem 80), $\n])
     || R <- randoms(?LINES, Seed)],
    ok = file:close(Writer),
    [begin
         {ok, Reader} = file:open(Path, [read, binary | Modes]),
         Sum = sum_lines(Reader, 0),
         ok = file:close(Reader),
         Sum
     end || Modes <- [[raw, read_ahead], [read_ahead]]].

sum_lines(File, Sum) ->
    case file:read_line(File) of
        {ok, Line} -> sum_lines(File, mix(byte_size(Line), Sum));
        eof -> Sum
    end.

records(Root, Seed) ->
    {ok, File} = file:open(filename:join(Root, "records"), [read, write, raw, binary]),
    Randoms = randoms(?LINES div 4, Seed),
    [ok = file:pwrite(File, R rem 512 * 64, <<R:512>>) || R <- Randoms],
    Read = fun(R, Sum) -> {ok, <<Value:512>>} = file:pread(File, R rem 512 * 64, 64), mix(Value, Sum) end,
    Sum = lists:foldl(Read, 0, Randoms),
    ok = file:close(File),
    Sum.

tree(Root, Seed) ->
    [begin
         Path = filename:join([Root, "tree", integer_to_list(R rem 5), integer_to_list(R rem 40) ++ ".txt"]),
         ok = filelib:ensure_dir(Path),
         ok = file:write_file(Path, binary:copy(<<R:32>>, R rem 1000), [append])
     end || R <- randoms(?FILES, Seed)],
    [{filelib:file_size(Path), erlang:crc32(element(2, file:read_file(Path)))}
     || Path <- filelib:wildcard(Root ++ "/tree/*/*.txt")].

mix(Value, Sum) ->
    (Sum * 31 + Value) band 16#FFFFFFFF.

randoms(0, _State) ->
    [];
randoms(Count, State) ->
    Next = (State * 1664525 + 1013904223) band 16#FFFFFFFF,
    [Next bxor (Next bsr 16) | randoms(Count - 1, Next)].
