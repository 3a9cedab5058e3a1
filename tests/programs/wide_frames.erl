%% Recursion with a thousand values in each frame, of which one slice could outgrow a stack's room.
%% test: skip gc migrate -- each would go over millions of words at every call
-module(wide_frames).
-export([main/1, down/2]).

-define(X1(K), element(K, Values)).
-define(X5(K), ?X1(K + 0), ?X1(K + 1), ?X1(K + 2), ?X1(K + 3), ?X1(K + 4)).
-define(X25(K), ?X5(K + 0), ?X5(K + 5), ?X5(K + 10), ?X5(K + 15), ?X5(K + 20)).
-define(X125(K), ?X25(K + 0), ?X25(K + 25), ?X25(K + 50), ?X25(K + 75), ?X25(K + 100)).
-define(X500(K), ?X125(K + 0), ?X125(K + 125), ?X125(K + 250), ?X125(K + 375)).

main(_) ->
    Values = list_to_tuple(lists:seq(1, 1000)),
    [io:format("~p~n", [in_new_process(Used, Values)]) || Used <- [3100, 3400]].

%% The reductions that are used at the start decide at which depths the slices end.
in_new_process(Used, Values) ->
    {_, Monitor} = spawn_monitor(fun() ->
        erlang:bump_reductions(Used),
        exit(down(9000, Values))
    end),
    receive {'DOWN', Monitor, _, _, Result} -> Result end.

down(0, _) -> 0;
down(Depth, Values) -> erlang:phash2({?X500(1), ?X500(501), down(Depth - 1, Values)}).
