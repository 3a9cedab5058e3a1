%% The resident memory that each of many waiting processes adds.
-module(idle_process).
-export([main/1]).

-define(PROCESSES, 200000).

main(_) ->
    Before = resident_bytes(),
    start(?PROCESSES),
    io:format("~b bytes each~n", [(resident_bytes() - Before) div ?PROCESSES]).

start(0) ->
    ok;
start(Count) ->
    Parent = self(),
    spawn(fun() -> Parent ! started, receive stop -> ok end end),
    receive started -> start(Count - 1) end.

resident_bytes() ->
    {ok, Status} = file:read_file("/proc/self/status"),
    {match, [Kilobytes]} = re:run(Status, "VmRSS:\\s+(\\d+)", [{capture, all_but_first, binary}]),
    binary_to_integer(Kilobytes) * 1024.
