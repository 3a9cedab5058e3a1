%% A program whose work is done by the Rustler library in native/.
-module(wordcount).
-export([main/1]).
-nifs([new/0, add/2, count/2, summarise/1, average/2]).
-on_load(init/0).

-spec main([string()]) -> ok.
main(_) ->
    Counter = new(),
    ok = add(Counter, <<"The cat and the dog and the bird">>),
    io:format("and: ~b, fish: ~b~n", [count(Counter, <<"and">>), count(Counter, <<"fish">>)]),
    ok = summarise(Counter),
    receive
        {summary, #{distinct := Distinct, commonest := {Word, Count}}} ->
            io:format("~b words, and ~s ~b times~n", [Distinct, Word, Count])
    end,
    [io:format("~w~n", [try average(8, N) catch error:Reason -> Reason end]) || N <- [2, 0, many]],
    ok.

init() -> erlang:load_nif(filename:join(code:priv_dir(wordcount), "wordcount"), 0).

new() -> erlang:nif_error(not_loaded).
add(_Counter, _Text) -> erlang:nif_error(not_loaded).
count(_Counter, _Word) -> erlang:nif_error(not_loaded).
summarise(_Counter) -> erlang:nif_error(not_loaded).
average(_Total, _Count) -> erlang:nif_error(not_loaded).
