%% The stubs of probe.c. With `OTHER' defined it is another version, which loads its library by
%% itself and has no `-nifs' attribute.
-module(probe).
-export([load/2, local_calls/0, observe/0, rebuild/1, cut_string/2, format/1, fail/1, normal/0,
         dirty/0, sum/1, wait_until_killed/1, new_box/0, box_text/1, box_monitor/2, box_pipe/2,
         send_from_thread/1, through_queue/2, specific_data/0, hashes/1, command/2, reused_tuples/0]).

-ifdef(OTHER).
-on_load(init/0).
init() -> load("probe", accept).
-else.
-nifs([answer/0, observe/0, rebuild/1, cut_string/2, format/1, fail/1, normal/0, dirty/0, sum/1,
       wait_until_killed/1, new_box/0, box_text/1, box_monitor/2, box_pipe/2, send_from_thread/1,
       through_queue/2, specific_data/0, hashes/1, command/2, reused_tuples/0]).
-endif.

load(Name, Info) -> erlang:load_nif(filename:join(code:priv_dir(probe), Name), Info).

local_calls() -> [answer() | lists:map(fun(F) -> F() end, [fun answer/0, fun() -> answer() end])].

answer() -> stub.
observe() -> erlang:nif_error(not_loaded).
rebuild(_) -> erlang:nif_error(not_loaded).
cut_string(_, _) -> erlang:nif_error(not_loaded).
format(_) -> erlang:nif_error(not_loaded).
fail(_) -> erlang:nif_error(not_loaded).
normal() -> erlang:nif_error(not_loaded).
dirty() -> erlang:nif_error(not_loaded).
sum(_) -> erlang:nif_error(not_loaded).
wait_until_killed(_) -> erlang:nif_error(not_loaded).
new_box() -> erlang:nif_error(not_loaded).
box_text(_) -> erlang:nif_error(not_loaded).
box_monitor(_, _) -> erlang:nif_error(not_loaded).
box_pipe(_, _) -> erlang:nif_error(not_loaded).
send_from_thread(_) -> erlang:nif_error(not_loaded).
through_queue(_, _) -> erlang:nif_error(not_loaded).
specific_data() -> erlang:nif_error(not_loaded).
hashes(_) -> erlang:nif_error(not_loaded).
command(_, _) -> erlang:nif_error(not_loaded).
reused_tuples() -> erlang:nif_error(not_loaded).
