%% Takes goods from the stock, one order at a time.
-module(warehouse_clerk).
-behaviour(gen_server).
-export([start_link/1, order/2]).
-export([init/1, handle_call/3, handle_cast/2]).

-type answer() :: {filled | refused, Left :: non_neg_integer()}.

-spec start_link(ets:table()) -> gen_server:start_ret().
start_link(Stock) -> gen_server:start_link({local, ?MODULE}, ?MODULE, Stock, []).

-spec order(atom(), pos_integer()) -> answer().
order(Item, Count) -> gen_server:call(?MODULE, {order, Item, Count}).

-spec init(ets:table()) -> {ok, ets:table()}.
init(Stock) -> {ok, Stock}.

-spec handle_call({order, atom(), pos_integer()}, gen_server:from(), ets:table()) ->
          {reply, answer(), ets:table()}.
handle_call({order, Item, Count}, _From, Stock) ->
    case ets:lookup_element(Stock, Item, 2, 0) of
        Left when Left - Count >= 0 -> {reply, {filled, ets:update_counter(Stock, Item, -Count)}, Stock};
        Left when is_integer(Count) -> {reply, {refused, Left}, Stock}
    end.

-spec handle_cast(term(), ets:table()) -> {noreply, ets:table()}.
handle_cast(_Message, Stock) -> {noreply, Stock}.
