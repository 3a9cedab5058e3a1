%% OTP's behaviours, which lean on links, monitors, aliases and timers together.
-module(behaviours_SUITE).
-export([all/0, groups/0, init_per_testcase/2, end_per_testcase/2]).
-export([call_and_reply/1, late_reply_is_dropped/1, caller_sees_crash/1, hibernates/1,
         supervisor_gives_up/1]).
-export([init/1, handle_call/3, handle_cast/2]).

all() -> [{group, gen_server}, supervisor_gives_up].

groups() -> [{gen_server, [], [call_and_reply, late_reply_is_dropped, caller_sees_crash, hibernates]}].

init_per_testcase(_Case, Config) ->
    ok = logger:set_primary_config(level, none),
    {ok, Server} = gen_server:start(?MODULE, server, []),
    [{server, Server} | Config].

end_per_testcase(_Case, Config) -> exit(server(Config), kill).

call_and_reply(Config) ->
    Large = lists:seq(1, 100000),
    Large = gen_server:call(server(Config), {run, fun() -> Large end}).

late_reply_is_dropped(Config) ->
    Server = server(Config),
    {'EXIT', {timeout, _}} = catch gen_server:call(Server, {run, fun() -> receive go -> late end end}, 1),
    Server ! go,
    next = gen_server:call(Server, {run, fun() -> next end}),
    {messages, []} = process_info(self(), messages).

caller_sees_crash(Config) ->
    {'EXIT', {{broken, [{?MODULE, _, 0, _} | _]}, {gen_server, call, _}}} =
        catch gen_server:call(server(Config), {run, fun() -> error(broken) end}),
    ok.

hibernates(Config) ->
    gen_server:cast(server(Config), {hibernate_with, #{key => <<0:8000>>}}),
    #{key := <<0:8000>>} = sys:get_state(server(Config)).

supervisor_gives_up(_Config) ->
    process_flag(trap_exit, true),
    {ok, Supervisor} = supervisor:start_link(?MODULE, {supervisor, self()}),
    [receive {started, Child} -> exit(Child, kill) end || _ <- lists:seq(1, 3)],
    shutdown = receive {'EXIT', Supervisor, Reason} -> Reason end.

server(Config) -> proplists:get_value(server, Config).

init(server) ->
    {ok, none};
init({child, Observer}) ->
    Observer ! {started, self()},
    {ok, none};
init({supervisor, Observer}) ->
    Child = #{id => child, start => {gen_server, start_link, [?MODULE, {child, Observer}, []]}},
    {ok, {#{intensity => 2, period => 60}, [Child]}}.

handle_call({run, Fun}, _From, State) -> {reply, Fun(), State}.

handle_cast({hibernate_with, State}, _Old) -> {noreply, State, hibernate}.
