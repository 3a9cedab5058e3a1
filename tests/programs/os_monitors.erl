%% test: apps os_mon sasl
%% test: skip gc yield migrate -- the natives are a port's
%% test: no-qemu -- for a 32-bit program it cuts the size of memory to 32 bits
%% memsup, cpu_sup and disksup. Only what stays the same between two runs is printed.
-module(os_monitors).
-export([main/1]).

main(_) ->
    logger:set_primary_config(level, error),
    {ok, _} = application:ensure_all_started(os_mon),
    memory(),
    processors(),
    disks(),
    ok = application:stop(os_mon).

memory() ->
    {Total, Used, {Pid, Bytes}} = memsup:get_memory_data(),
    show({Total, 0 < Used andalso Used < Total, is_pid(Pid), Bytes > 0}),
    Details = maps:from_list(memsup:get_system_memory_data()),
    show(lists:sort(maps:keys(Details))),
    show([map_get(Key, Details) || Key <- [total_memory, system_total_memory, total_swap]]),
    show([map_get(Key, Details) < Total || Key <- [free_memory, available_memory, cached_memory]]).

processors() ->
    show({cpu_sup:ping(), cpu_sup:nprocs() > 0, is_integer(cpu_sup:avg1())}),
    Shapes = [{Cpu, [State || {State, _} <- Busy], [State || {State, _} <- Idle]}
              || {Cpu, Busy, Idle, _} <- cpu_sup:util([detailed, per_cpu])],
    show(Shapes),
    Share = cpu_sup:util(),
    show(0 =< Share andalso Share =< 100).

%% Mounts other than the root come and go.
disks() ->
    [{"/", Total, Available, Percent}] = disksup:get_disk_info("/"),
    show({Total, Available =< Total, 0 =< Percent andalso Percent =< 100}),
    show([{Mount, Size} || {"/" = Mount, Size, _} <- disksup:get_disk_data()]),
    show(lists:keymember("/proc", 1, disksup:get_disk_info())),
    show([{Mount, Size} || Path <- [".", "'/usr/../usr'", "/absent", "/proc"],
                           {Mount, Size, _, _} <- disksup:get_disk_info(Path)]).

show(Term) -> io:format("~p~n", [Term]).
