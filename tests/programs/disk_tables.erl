%% What OTP builds on ETS: table files, dets, qlc, and mnesia on one node.
%% test: apps mnesia
-module(disk_tables).
-export([main/1]).

main(_) ->
    logger:set_primary_config(level, error),
    table_file("ets"),
    dets("dets"),
    mnesia("mnesia").

table_file(File) ->
    T = ets:new(t, [bag]),
    ets:insert(T, [{N rem 10, N} || N <- lists:seq(1, 500)]),
    ok = ets:tab2file(T, File, [{extended_info, [md5sum, object_count]}]),
    {ok, Copy} = ets:file2tab(File, [{verify, true}]),
    show({ets:info(Copy, type), lists:sort(qlc:eval(ets:table(Copy))) =:= lists:sort(ets:tab2list(T))}).

dets(File) ->
    {ok, d} = dets:open_file(d, [{file, File}]),
    ok = dets:insert(d, [{N, integer_to_binary(N)} || N <- lists:seq(1, 2000)]),
    ok = dets:delete(d, 7),
    ok = dets:close(d),
    {ok, d} = dets:open_file(d, [{file, File}, {repair, force}]),
    show({dets:info(d, size), dets:lookup(d, 1999), lists:sort(dets:select(d, [{{'$1', '_'}, [{'<', '$1', 9}], ['$1']}]))}),
    ok = dets:close(d).

mnesia(Directory) ->
    application:set_env(mnesia, dir, Directory),
    ok = mnesia:create_schema([node()]),
    ok = mnesia:start(),
    {atomic, ok} = mnesia:create_table(account, [{disc_copies, [node()]}, {attributes, [id, owner, balance]}, {index, [owner]}]),
    [mnesia:dirty_write({account, N, N rem 3, 100}) || N <- lists:seq(0, 9)],
    Move = fun(From, To) ->
        [mnesia:write(setelement(4, Account, element(4, Account) + Change))
         || {Id, Change} <- [{From, -1}, {To, 1}], Account <- mnesia:wread({account, Id})]
    end,
    Work = fun(Step) -> [{atomic, _} = mnesia:transaction(Move, [N rem 7, N * Step rem 10]) || N <- lists:seq(1, 50)] end,
    [receive {'DOWN', Monitor, _, _, normal} -> ok end || {_, Monitor} <- [spawn_monitor(fun() -> Work(S) end) || S <- [1, 2, 3]]],
    show(mnesia:transaction(fun() -> mnesia:delete({account, 1}), mnesia:abort(undone) end)),
    stopped = mnesia:stop(),
    ok = mnesia:start(),
    ok = mnesia:wait_for_tables([account], 30000),
    show(lists:sort(mnesia:dirty_index_read(account, 1, owner))),
    stopped = mnesia:stop().

show(Term) ->
    io:format("~0p~n", [Term]).
