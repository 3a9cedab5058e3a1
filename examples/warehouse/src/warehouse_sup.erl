%% Owns the table of stock, so that it outlives the clerk.
-module(warehouse_sup).
-behaviour(supervisor).
-export([start_link/0, init/1]).

-spec start_link() -> supervisor:startlink_ret().
start_link() -> supervisor:start_link({local, ?MODULE}, ?MODULE, []).

-spec init([]) -> {ok, {supervisor:sup_flags(), [supervisor:child_spec()]}}.
init([]) ->
    {ok, Items} = application:get_env(warehouse, stock),
    {ok, Orders} = application:get_env(warehouse, orders),
    Stock = ets:new(stock, [public]),
    true = ets:insert(Stock, Items),
    {ok, {#{strategy => one_for_one},
          [#{id => clerk, start => {warehouse_clerk, start_link, [Stock]}},
           #{id => customer, start => {warehouse_customer, start_link, [Orders]}, restart => temporary}]}}.
