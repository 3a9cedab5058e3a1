%% OTP's ways of keeping terms on disk, which lean on files, ETS and the external term format together.
-module(storage_SUITE).
-export([all/0, init_per_suite/1, end_per_suite/1]).
-export([ets_to_file/1, dets_reopens/1, disk_log_replays/1, sorts_a_file/1]).

all() -> [ets_to_file, dets_reopens, disk_log_replays, sorts_a_file].

init_per_suite(Config) ->
    [{rows, [{N, N / 7, 1 bsl N, <<0:N>>, #{N => {N}}} || N <- lists:seq(1, 300)]} | Config].

end_per_suite(_Config) -> ok.

ets_to_file(Config) ->
    {File, Rows} = file_and_rows(?FUNCTION_NAME, Config),
    Table = ets:new(rows, [ordered_set]),
    true = ets:insert(Table, Rows),
    ok = ets:tab2file(Table, File, [{extended_info, [md5sum]}]),
    {ok, Copy} = ets:file2tab(File, [{verify, true}]),
    Rows = ets:tab2list(Copy).

dets_reopens(Config) ->
    {File, Rows} = file_and_rows(?FUNCTION_NAME, Config),
    {ok, Written} = dets:open_file(rows, [{file, File}]),
    ok = dets:insert(Written, Rows),
    ok = dets:close(Written),
    {ok, Read} = dets:open_file(File),
    Rows = lists:sort(dets:match_object(Read, '_')).

disk_log_replays(Config) ->
    {File, Rows} = file_and_rows(?FUNCTION_NAME, Config),
    {ok, Log} = disk_log:open([{name, rows}, {file, File}]),
    ok = disk_log:log_terms(Log, Rows),
    {Continuation, Rows} = disk_log:chunk(Log, start),
    eof = disk_log:chunk(Log, Continuation).

sorts_a_file(Config) ->
    {File, Rows} = file_and_rows(?FUNCTION_NAME, Config),
    ok = file:write_file(File, [io_lib:format("~w.~n", [Row]) || Row <- lists:reverse(Rows)]),
    ok = file_sorter:sort([File], File, [{format, term}]),
    {ok, Rows} = file:consult(File).

file_and_rows(Name, Config) ->
    {filename:join(proplists:get_value(priv_dir, Config), Name), proplists:get_value(rows, Config)}.
