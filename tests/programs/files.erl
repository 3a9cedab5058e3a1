%% Files and directories, with the errors that each operation gives.
-module(files).
-export([main/1]).

-include_lib("kernel/include/file.hrl").

main(_) ->
    contents(),
    modes(),
    lines(),
    directories(),
    links_and_attributes(),
    names(),
    in_memory().

show(Label, Value) -> io:format("~s: ~0p~n", [Label, Value]).

contents() ->
    {ok, File} = file:open("data", [read, write, raw, binary]),
    show(write, [file:write(File, Data) || Data <- [["he", $l | <<"lo">>], [], <<" world">>, [256]]]),
    show(position, [file:position(File, To) || To <- [cur, {bof, 2}, {cur, 3}, {eof, -1}, -1, {cur, -99}, x]]),
    show(read, [file:read(File, Count) || Count <- [0, 5, 5, -1, 1.5]]),
    show(pread, [file:pread(File, At, Count) || {At, Count} <- [{0, 5}, {6, 99}, {99, 1}, {3, 0}, {-1, 1}]]),
    show(pwrite, file:pwrite(File, [{0, "J"}, {14, "!"}])),
    show(contents, file:read_file("data")),
    {ok, 4} = file:position(File, 4),
    show(others, [file:truncate(File), file:sync(File), file:datasync(File), file:allocate(File, 0, 6),
                  file:advise(File, 0, 4, sequential), file:advise(File, 0, 4, bad), file:pread(File, 0, 99)]),
    ok = file:pwrite(File, 0, <<3:32, 8:32, "abcdef">>),
    show(indirect, [file:ipread_s32bu_p32bu(File, At, Max) || {At, Max} <- [{0, 9}, {0, 2}, {10, 9}]]),
    show(closed, [file:close(File), file:read(File, 1), file:write(File, "x"), file:close(File)]),
    Large = [binary:copy(<<N>>, N * 37) || N <- lists:seq(0, 255), _ <- lists:seq(1, 6)],
    ok = file:write_file("large", Large),
    show(large, [file:read_file("large") =:= {ok, iolist_to_binary(Large)}, file:copy("large", "copy")]),
    {ok, Reader} = file:open("copy", [raw, binary]),
    show(large_read, file:read(Reader, 1 bsl 24) =:= {ok, iolist_to_binary(Large)}).

modes() ->
    Attempt = fun(Name, Modes) ->
        ok = file:write_file("modes", "abc"),
        case file:open(Name, [raw | Modes]) of
            {ok, File} -> {file:write(File, "X"), file:read(File, 9), file:close(File), file:read_file(Name)};
            Error -> Error
        end
    end,
    [show(mode, {Name, Modes, Attempt(Name, Modes)})
     || Name <- ["modes", "none/x", ".", "modes/x"],
        Modes <- [[], [write], [append], [read, write], [read, append], [exclusive], [directory], [write, sync]]].

lines() ->
    Long = lists:duplicate(3000, $x),
    ok = file:write_file("lines", ["one\r\n\n", Long, "\nlast"]),
    Lines = fun Lines(File) ->
        case file:read_line(File) of
            {ok, Line} -> [erlang:phash2(Line) | Lines(File)];
            eof -> []
        end
    end,
    [show(lines, Lines(element(2, file:open("lines", Modes))))
     || Modes <- [[], [raw], [raw, binary, read_ahead], [raw, {read_ahead, 700}], [{encoding, utf8}]]],
    {ok, Ahead} = file:open("lines", [raw, binary, read_ahead]),
    show(ahead, [byte_size(element(2, file:read(Ahead, Count))) || Count <- [1, 70, 600, 2000, 2000]]),
    {ok, Delayed} = file:open("delayed", [write, raw, {delayed_write, 4096, 60000}]),
    [ok = file:write(Delayed, integer_to_list(N)) || N <- lists:seq(1, 5000)],
    show(delayed, {file:close(Delayed), erlang:md5(element(2, file:read_file("delayed")))}).

directories() ->
    show(make, [file:make_dir(Name) || Name <- ["d", "d", "d/e", "x/y", "data/y", ""]]),
    ok = file:write_file("d/f", ""),
    show(list, [lists:sort(element(2, file:list_dir("d"))), file:list_dir("d/f"), file:list_dir("x")]),
    show(remove, [file:del_dir("d"), file:del_dir("d/f"), file:delete("d"), file:delete("x"), file:del_dir(".")]),
    show(rename, [file:rename(From, To) || {From, To} <- [{"d/f", "d/e"}, {"d/e", "d/f"}, {"d", "d/e/g"},
                                                           {"x", "y"}, {"d/e", "d"}, {"d/f", "d/g"}]]),
    {ok, Before} = file:get_cwd(),
    show(enter, [file:set_cwd(Name) || Name <- ["x", "data", "d"]]),
    show(inside, {file:get_cwd() =:= {ok, Before ++ "/d"}, filelib:wildcard("*"), file:get_cwd("c:")}),
    show(leave, [file:set_cwd(".."), file:del_dir_r("d"), filelib:is_dir("d")]).

links_and_attributes() ->
    show(link, [file:make_symlink("data", "soft"), file:make_symlink("x", "soft"), file:make_link("data", "hard"),
                file:make_link("x", "y"), file:read_link("soft"), file:read_link("data"), file:read_link("x")]),
    ok = file:write_file_info("data", #file_info{mode = 8#640, atime = 86400, mtime = 1 bsl 32}, [{time, posix}]),
    {ok, Info} = file:read_file_info("soft", [{time, universal}]),
    show(info, [element(Field, Info) || Field <- [#file_info.size, #file_info.type, #file_info.access,
                                                   #file_info.atime, #file_info.mtime, #file_info.mode, #file_info.links]]),
    {ok, File} = file:open("data", [raw]),
    show(same_info, file:read_file_info(File, [{time, universal}]) =:= {ok, Info}),
    show(types, [(element(2, file:read_link_info(Name)))#file_info.type || Name <- ["soft", ".", "/dev/null"]]),
    show(missing, [file:read_file_info("x"), file:change_mode("x", 0), file:read_file("."), file:altname("data")]).

names() ->
    show(bad_names, [file:read_file(Name) || Name <- ["a\0b", <<"a", 0>>, [-1], [$a | b], 7, <<1:1>>, [16#D800]]]),
    show(forms, [file:read_file(Name) || Name <- [modes, <<"modes">>, ["mo", [d], "es"]]]),
    show(composed, prim_file:internal_normalize_utf8(<<"a", 16#30A/utf8>>)),
    show(too_long, file:read_file(lists:duplicate(5000, $a))).

in_memory() ->
    {ok, File} = file:open("hello", [ram, read, write, binary]),
    show(ram, [file:read(File, 2), file:write(File, "LLO!"), file:read(File, 1), file:pwrite(File, 8, "z"),
               file:pread(File, 0, 99), file:position(File, {eof, -6}), file:position(File, -1), file:truncate(File),
               file:sync(File), ram_file:get_size(File), ram_file:get_file(File), file:close(File), file:read(File, 1)]),
    {ok, ReadOnly} = file:open(<<"abc">>, [ram]),
    show(ram_read_only, [file:read(ReadOnly, 9), file:write(ReadOnly, "x"), file:truncate(ReadOnly)]).
