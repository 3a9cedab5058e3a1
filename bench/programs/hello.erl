%% Measures start-up, which is subtracted from the other programs' times.
-module(hello).
-export([main/1]).

main(_) -> io:format("Hello, world~n").
