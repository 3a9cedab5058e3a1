%% Brings a node down with something to find in its crash dump, and reads that dump on the stock VM.
-module(crashing).
-export([prepare/0, wait/2, read/1]).

prepare() ->
    Shared = binary:copy(<<"shared">>, 20),
    Victim = spawn_link(?MODULE, wait, [self(), {on_stack, Shared}]),
    receive ready -> register(victim, Victim) end,
    Victim ! {message, 1 bsl 100, -1.5, "text", #{key => [Shared | tail]}, 'åäö'},
    erlang:send_after(60000, Victim, from_timer),
    persistent_term:put({?MODULE, key}, {value, Shared}),
    Hidden = spawn(fun() -> process_flag(sensitive, true), put(key, hidden_secret), Victim ! hidden, timer:sleep(infinity) end),
    register(hidden, Hidden),
    register(busy, spawn(fun Spin() -> Spin() end)),
    (fun Await() -> process_info(Victim, message_queue_len) =:= {message_queue_len, 2} orelse Await() end)().

wait(Parent, Kept) ->
    put(key, {in_dictionary, 7}),
    ets:insert(ets:new(victims_table, [named_table, bag]), [{1, a}, {1, b}]),
    Parent ! ready,
    receive never -> Kept end.

%% The viewer prints a warning for each line that it does not expect. Its records are read by position.
read([File]) ->
    {ok, _} = crashdump_viewer:start_link(),
    ok = crashdump_viewer:read_file(File),
    {ok, General, []} = crashdump_viewer:general_info(),
    show(element(3, General)),
    {ok, Processes, []} = crashdump_viewer:processes(),
    Details = [Process || Summary <- Processes, {ok, Process, []} <- [crashdump_viewer:proc_details(pid_to_list(element(2, Summary)))]],
    show(length(Details) =:= length(Processes)),
    [Victim, Hidden, _] = [lists:keyfind(Name, 3, Details) || Name <- ["victim", "hidden", "busy"]],
    Lists = fun(Process) -> [Item || Field <- tuple_to_list(Process), is_list(Field), length(Field) >= 0, Item <- Field] end,
    show([Item || {First, _} = Item <- Lists(Victim), First =:= key orelse First =:= hidden orelse is_tuple(First)]),
    show([Kept || {_, {on_stack, _} = Kept} <- Lists(Victim)]),
    show(lists:keyfind(key, 1, Lists(Hidden))),
    Pid = element(2, Victim),
    {ok, [Table], []} = crashdump_viewer:ets_tables(Pid),
    show([lists:member(Field, tuple_to_list(Table)) || Field <- ["victims_table", "bag", 2]]),
    {ok, [Timer], []} = crashdump_viewer:timers(Pid),
    show(lists:member("from_timer", tuple_to_list(Timer))),
    [show({Page, element(1, crashdump_viewer:Page())}) || Page <- [ports, loaded_modules, memory, dist_info, atoms, persistent_terms]],
    halt().

show(Term) ->
    io:format("~w~n", [without_positions(Term)]).

%% The viewer stands for a long binary by its place in the file.
without_positions(['#CDVBin' | _]) -> long_binary;
without_positions([Head | Tail]) -> [without_positions(Head) | without_positions(Tail)];
without_positions(Tuple) when is_tuple(Tuple) -> list_to_tuple(without_positions(tuple_to_list(Tuple)));
without_positions(Map) when is_map(Map) -> {map, without_positions(maps:to_list(Map))};
without_positions(Other) -> Other.
