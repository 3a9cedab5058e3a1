%% Bitstrings built with the instructions of OTP 24, which OTP 27 is the last to load.
%% test: otp 27
-module(old_bit_syntax).
-compile(r24).
-export([main/1, id/1]).

main(_) ->
    Values = ?MODULE:id([0, 300, -1, 16#D800, 1 bsl 70, 1.5, <<"ab">>, <<1:3>>, atom]),
    Builders = [
        fun(V) -> <<V>> end,
        fun(V) -> <<"text", V:12/little, 1:1>> end,
        fun(V) -> <<V/float, V:32/float-little>> end,
        fun(V) -> <<V/utf8, V/utf16-little, V/utf32>> end,
        fun(V) -> <<V/binary, 7, V/binary>> end,
        fun(V) -> <<V/bitstring, V:1/binary>> end,
        fun(V) -> <<1, V/binary-unit:16>> end,
        fun(V) when V < 1000; not is_integer(V) -> <<5:V, 6:V/unit:2>>; (_) -> too_large end,
        fun(V) when <<V:16>> =:= <<1, 44>> -> guard; (V) when bit_size(<<V/bits, 1>>) > 11 -> long; (_) -> neither end,
        fun(V) -> <<<<V:4, N>> || N <- [1, 2, 3]>> end,
        fun(V) -> <<<<B/utf8>> || <<B>> <= V>> end
    ],
    [io:format("~w~n", [[try Build(V) catch error:Reason -> Reason end || V <- Values]]) || Build <- Builders],
    Long = lists:foldl(fun(N, Sum) -> <<Sum/binary, N:24>> end, <<>>, lists:seq(1, 5000)),
    io:format("~w~n", [{erlang:md5(Long), <<Long/binary, 1>> < <<Long/binary, 2>>}]).

id(Term) -> Term.
