%% Building and matching bitstrings at every alignment, appending, and the errors of construction.
%% test: aarch64
%% test: armv7
-module(bit_syntax).
-export([main/1, id/1]).

main(_) ->
    Sizes = [0, 1, 7, 8, 13, 32, 57, 61, 62, 63, 64, 65, 128, 131, 600],
    Values = [0, 1, -1, 16#123456789abcdef, -(1 bsl 63), (1 bsl 64) - 1, 16#fedcba9876543210f0e1d2c3b4a59687, -(3 bsl 200)],
    [show({Offset, Size, erlang:crc32(term_to_binary([integers(Offset, Size, Value) || Value <- Values]))})
     || Offset <- [0, 1, 5, 8], Size <- Sizes],
    [show([floats(Offset, Size, Value) || Offset <- [0, 3], Size <- [16, 32, 64]])
     || Value <- [0.0, -0.0, 1, 0.1, 65519.0, 65520.0, 6.0e-8, 1.0e39, 1 bsl 70]],
    [show(characters(Offset, Code)) || Offset <- [0, 3], Code <- [0, 127, 128, 2047, 2048, 16#D7FF, 16#E000, 16#FFFF, 16#10000, 16#10FFFF]],
    show([first_character(<<A, B, 16#80, 16#80>>) || A <- [16#80, 16#C1, 16#C2, 16#E0, 16#ED, 16#F0, 16#F4, 16#F8], B <- [16#7F, 16#80, 16#90, 16#A0]]),
    appends(),
    errors().

integers(Offset, Size, Value) ->
    Bits = <<-1:Offset, Value:Size, Value:Size/little, 5:3>>,
    <<_:Offset, A:Size, B:Size/little, _/bits>> = ?MODULE:id(Bits),
    <<_:Offset, C:Size/signed, D:Size/signed-little, Rest/bits>> = ?MODULE:id(Bits),
    {Bits, A, B, C, D, Rest, <<Rest/bits, Bits:Size/bits, Bits/bits>>}.

floats(Offset, Size, Value) ->
    case ?MODULE:id(<<0:Offset, Value:Size/float, Value:Size/float-little>>) of
        <<_:Offset, Float:Size/float, Float:Size/float-little>> -> Float;
        Infinite -> Infinite
    end.

characters(Offset, Code) ->
    Bits = <<0:Offset, Code/utf8, Code/utf16, Code/utf16-little, Code/utf32, Code/utf32-little>>,
    <<_:Offset, Code/utf8, Code/utf16, Code/utf16-little, Code/utf32, Code/utf32-little>> = ?MODULE:id(Bits).

first_character(<<Code/utf8, _/binary>>) -> Code;
first_character(_) -> none.

%% Each version is appended to twice, and all must keep their own contents.
appends() ->
    Grow = fun(N, [Last | _] = Versions) ->
               Size = N rem 11,
               Next = <<Last/bits, N:Size>>,
               N rem 50 =:= 0 andalso garbage_collect(),
               [Next, <<Last/bits, "fork">> | Versions]
           end,
    show(erlang:crc32(term_to_binary(lists:foldl(Grow, [<<>>], lists:seq(1, 1500))))),
    Text = lists:foldl(fun(N, Acc) -> <<Acc/binary, (integer_to_binary(N))/binary, N/utf8>> end, <<>>, lists:seq(1, 20000)),
    show({byte_size(Text), erlang:crc32(Text), erlang:crc32(<< <<Nibble, Nibble:4, 0:4>> || <<Nibble:4>> <= Text >>)}).

errors() ->
    Builders = [fun(V, S) -> <<V:S>> end, fun(V, S) -> <<1, V:S/unit:8>> end, fun(V, S) -> <<V:S/float>> end,
                fun(V, S) -> <<V:S/binary>> end, fun(V, S) -> <<V/binary, 0:S>> end, fun(V, S) -> <<0:S, V/binary-unit:16>> end,
                fun(V, S) -> <<V/utf8, 0:S>> end, fun(V, _) -> <<V/utf16>> end, fun(V, _) -> <<V/utf32>> end],
    [show([attempt(Build, Value, Size) || Size <- [16, 3, -1, a, all, 1.0, 1 bsl 64, -(1 bsl 64)]])
     || Build <- Builders, Value <- [1, 16#D800, 1 bsl 1024, 1.5, a, <<1, 2, 3>>, <<1:1>>]].

attempt(Build, Value, Size) ->
    try Build(?MODULE:id(Value), ?MODULE:id(Size))
    catch error:Reason:Trace ->
        [{?MODULE, _, _, Location} | _] = Trace,
        #{cause := Cause, module := erl_erts_errors, function := format_bs_fail} = proplists:get_value(error_info, Location),
        {Reason, Cause}
    end.

id(Term) -> Term.

show(Term) -> io:format("~w~n", [Term]).
