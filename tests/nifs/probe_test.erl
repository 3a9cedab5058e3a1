%% Prints what probe.c does: under the module that is built in, then under another version that is
%% loaded at run time, and then under the first again.
-module(probe_test).
-export([main/1]).

main([OtherFile]) ->
    show(stubs, probe:local_calls()),
    {error, {load_failed, "Failed to load NIF library" ++ _}} = probe:load("missing", accept),
    {error, {bad_lib, "Failed to find library init" ++ _}} = probe:load("lib/libhelper", accept),
    show(refused, probe:load("probe", refuse)),
    show(loaded, [probe:load("probe", accept), probe:load("probe", accept)]),
    show(tainted, lists:member(probe, erlang:system_info(taints))),
    use(),
    {probe, Own, _} = code:get_object_code(probe),
    {ok, Other} = file:read_file(OtherFile),
    upgrade(fun() -> code:load_binary(probe, "other", Other) end),
    use(),
    [upgrade(fun() ->
                 {module, probe} = code:load_binary(probe, "own", Own),
                 [probe:local_calls(), probe:load("probe", accept), probe:local_calls()]
             end) || _ <- [after_other, after_itself]],
    outlive_module().

use() ->
    show(nifs, lists:sort(probe:module_info(nifs))),
    show(local_calls, probe:local_calls()),
    [in_process(Part) || Part <- [fun terms/0, fun scheduling/0, fun resources/0, fun monitors/0,
                                  fun selecting/0, fun queues/0, fun ports/0]].

terms() ->
    <<_:3, Unaligned:80/binary, _/bits>> = binary:copy(<<"abc">>, 30),
    Terms = [0, {0, [0 | 0]}, #{0 => 0}, -1 bsl 63, (1 bsl 64) - 1, 1 bsl 64, -0.0, 'å', 'ω', [], {},
             <<>>, <<1:3>>, Unaligned, maps:from_keys(lists:seq(0, 99), x), self(), make_ref(),
             fun lists:sum/1, hd(erlang:ports())
             | [{N, [N | N], #{N => N}} || Bits <- [29, 32, 61], N <- [1 bsl Bits, (1 bsl Bits) - 1, -1 bsl Bits]]],
    show(rebuilt, [begin [Type, Copy] = probe:rebuild(Term), {Type, Copy =:= Term} end || Term <- Terms]),
    show(strings, [probe:cut_string(String, Size) || String <- ["", "aåb", [x], x], Size <- [1, 3, 4, 9]]),
    show(formatted, [probe:format(Term) || Term <- [0, {a, "text", [1 | 2], <<"long enough">>}]]),
    show(reused_tuples, lists:sum(probe:reused_tuples())),
    show(hashes, probe:hashes({a, 0})),
    show(specific_data, probe:specific_data()),
    show(raised, caught(fun() -> probe:fail({reason, 0}) end)),
    ok = probe:send_from_thread({"literal", 0, Unaligned}),
    show(from_thread, next()).

scheduling() ->
    show(thread_types, [probe:normal(), probe:dirty()]),
    show(sums, [probe:sum(N) || N <- [0, 1, 1000]]),
    show(failed_step, caught(fun() -> probe:sum(-1) end)),
    Self = self(),
    {Pid, Monitor} = spawn_monitor(fun() -> probe:wait_until_killed(Self), Self ! survived end),
    show(dirty, next()),
    exit(Pid, stop),
    {'DOWN', Monitor, process, Pid, stop} = next().

resources() ->
    put(text, probe:box_text(binary_to_term(term_to_binary(put_get(probe:new_box()))))),
    erase(box),
    self() ! get(text),
    put(text, next()),
    garbage_collect(),
    garbage_collect(),
    %% The binary alone keeps the resource, and still leads to it.
    show(text, binary_to_list(probe:box_text(get(text)))),
    show(not_a_box, caught(fun() -> probe:box_text(<<"inside">>) end)),
    erase(text),
    garbage_collect(),
    show(collected, next()).

put_get(Box) -> put(box, Box), Box.

monitors() ->
    Box = put_get(probe:new_box()),
    Pid = spawn(fun() -> receive stop -> ok end end),
    show(monitored, [probe:box_monitor(Box, To) || To <- [Pid, none, none, Pid]]),
    show(monitored_by, process_info(Pid, monitored_by) =:= {monitored_by, [Box]}),
    Pid ! stop,
    show(down, next()),
    show(too_late, [probe:box_monitor(Box, To) || To <- [none, Pid]]).

selecting() ->
    Box = put_get(probe:new_box()),
    show(selected, [probe:box_pipe(Box, Step) || Step <- [open, select, cancel, cancel, select, write]]),
    {select, Box, undefined, ready_input} = next(),
    show(stopped, [probe:box_pipe(Box, stop), next()]).

queues() ->
    Parts = [<<"a">>, <<>>, <<"bcd">>, binary:copy(<<"e">>, 70), <<"f">>],
    show(queued, [probe:through_queue(Parts, Dropped) || Dropped <- [0, 3, 73, 74]]),
    show(not_a_vector, caught(fun() -> probe:through_queue([<<"a">>, $b], 0) end)).

ports() ->
    Port = open_port({spawn, "cat"}, [{line, 80}]),
    register(cat, Port),
    show(command, probe:command(cat, ["li", <<"ne\n">>])),
    {Port, Echo} = next(),
    port_close(Port),
    show(echo, {Echo, caught(fun() -> probe:command(cat, "late") end)}).

%% The new version takes over the objects of the old one, which can then be unloaded.
upgrade(Load) ->
    in_process(fun() ->
        show(generation, probe:observe()),
        put(box, probe:new_box()),
        show(upgraded, Load()),
        code:purge(probe),
        show(purged, next()),
        erase(box),
        garbage_collect(),
        show(taken_over, next())
    end).

%% A library stays until the last object with a destructor in it has gone.
outlive_module() ->
    show(generation, probe:observe()),
    put(box, probe:new_box()),
    true = code:delete(probe),
    code:purge(probe),
    erase(box),
    garbage_collect(),
    show(last_object, [next(), next()]),
    show(stubs, probe:local_calls()).

in_process(Part) ->
    {Pid, Monitor} = spawn_monitor(Part),
    receive {'DOWN', Monitor, process, Pid, Reason} -> normal = Reason end.

caught(Call) ->
    try Call() catch Class:Reason:Trace -> {Class, Reason, hd(Trace)} end.

next() -> receive Message -> Message after 30000 -> exit(no_message) end.

show(Label, Value) -> io:format("~w: ~w~n", [Label, Value]).
