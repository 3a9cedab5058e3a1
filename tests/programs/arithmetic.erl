%% Every operator on the numbers at which representations and carries change, and numbers as text.
%% test: aarch64
-module(arithmetic).
-export([main/1]).

main(_) ->
    Integers = integers(),
    Floats = [0.0, -0.0, 0.5, -1.5, 2.5, 1.0e15, 9007199254740993.0, -9.3e18, 1.0e40, 1.7e308, 5.0e-324],
    All = Integers ++ Floats ++ [a, [], "1"],
    [row({Op, A}, [call(erlang, Op, [A, B]) || B <- All])
     || Op <- ['+', '-', '*', '/', 'div', 'rem', 'band', 'bor', 'bxor', '<', '==', '=:=', min, max], A <- All],
    Shifts = [0, 1, -1, 3, 63, 64, 65, -64, 127, 128, 129, 200, 1 bsl 24, -(1 bsl 24), 1 bsl 70, -(1 bsl 70), 1.0],
    [row({Op, A}, [call(erlang, Op, [A, B]) || B <- Shifts]) || Op <- ['bsl', 'bsr'], A <- All],
    [row(Op, [call(erlang, Op, [A]) || A <- All])
     || Op <- ['+', '-', 'bnot', abs, float, ceil, floor, round, trunc, integer_to_binary]],
    [row(F, [call(math, F, [A]) || A <- [0, 1, -1, 0.5, 710, 1 bsl 1100, a]])
     || F <- [acos, acosh, asin, asinh, atan, atanh, ceil, cos, cosh, erf, erfc, exp, floor, log, log10, log2, sin, sinh, sqrt, tan, tanh]],
    [row(F, [call(math, F, [A, B]) || A <- [0, -7, 2.5, a], B <- [0, -1, 0.5, 2000]]) || F <- [atan2, fmod, pow]],
    long_numbers(),
    integer_text(Integers),
    float_text(Floats).

integers() ->
    Edges = [(1 bsl Bits) + Offset || Bits <- [31, 59, 61, 63, 64, 126, 127, 128, 192, 320], Offset <- [-1, 0]],
    Positive = [1, 2, 10, 16#9e3779b97f4a7c15f39cc0605cedc834 | Edges],
    [0 | Positive] ++ [-N || N <- Positive].

long_numbers() ->
    Numbers = [random_integer(Digits) || Digits <- [1, 2, 5, 31, 33, 70, 150, 400]],
    [row({long, Op}, [call(erlang, Op, [A, -B]) || A <- Numbers, B <- Numbers]) || Op <- ['+', '*', 'div', 'rem', 'bxor']],
    Largest = (1 bsl (65535 * 64 - 1)) - 1 + (1 bsl (65535 * 64 - 1)),
    row(limit, [call(erlang, Op, Args) || {Op, Args} <- [{'+', [Largest, 1]}, {'-', [Largest, 1]}, {'*', [Largest, 2]}, {'bnot', [Largest]}]]).

random_integer(Digits) ->
    binary:decode_unsigned(<< <<(erlang:phash2({Digits, N}, 1 bsl 32)):32>> || N <- lists:seq(1, Digits * 2) >>).

integer_text(Integers) ->
    [row({radix, Radix}, [call(erlang, integer_to_list, [N, Radix]) || N <- Integers]) || Radix <- [1, 2, 7, 16, 36, 37]],
    [N = binary_to_integer(integer_to_binary(N, Radix), Radix) || N <- [random_integer(300) | Integers], Radix <- [2, 10, 36]],
    Texts = ["", "-", "+1", "-0", "007", "1_000", "12a", " 1", "zZ", "+-1", "1.0", [$1, 300], [$1 | a],
             "99999999999999999999_9", "-00000000000000000000000000000000000001", "123456789012345678901234567890x"],
    [row(Text, [call(erlang, list_to_integer, [Text]), call(erlang, list_to_integer, [Text, 36]), call(string, list_to_integer, [Text]),
                call(erlang, binary_to_integer, [catch list_to_binary(Text)])])
     || Text <- Texts].

float_text(Floats) ->
    Round = [Digits * math:pow(10, Power) || Digits <- [1, 12, 1234, 123456789012], Power <- lists:seq(-9, 22)],
    Random = [F || N <- lists:seq(1, 200), <<F/float>> <- [binary:part(erlang:md5(<<N>>), 0, 8)]],
    Options = [[], [short], [{decimals, 0}], [{decimals, 2}], [{decimals, 17}, compact], [compact, {decimals, 30}], [{decimals, 253}],
               [{decimals, -1}], [{scientific, 0}], [{scientific, -1}], [{scientific, 249}], [{scientific, 250}], [bad], [short | bad]],
    [row(F, [call(erlang, float_to_binary, [F, O]) || O <- Options]) || F <- [1, 0.125, 0.995, 1.005 | Floats] ++ Round ++ Random],
    Texts = ["1.0", "-1,5", "+0.1e+2", "1.0E-400", "1.0e400", "1.", ".5", "1e5", "1.0e", "1.0e+", "1.5x", "1.5-2", "1.5.6", "", "inf", [$1, $., $5 | a], a],
    [row(Text, [call(erlang, list_to_float, [Text]), call(string, list_to_float, [Text])]) || Text <- Texts].

call(Module, Function, Arguments) ->
    try apply(Module, Function, Arguments) catch error:Reason -> {Reason} end.

row(Label, Results) ->
    io:format("~w:~s~n", [brief(Label), [io_lib:format(" ~w", [brief(Result)]) || Result <- Results]]).

brief(Term) ->
    case term_to_binary(Term) of
        Long when byte_size(Long) > 40 -> {crc, erlang:crc32(Long)};
        _ -> Term
    end.
