%% The BER natives behind public_key, on good and damaged input.
%% test: apps asn1
-module(asn1_ber).
-export([main/1]).

main(_) ->
    Trees = [{2, <<5>>}, {16, []}, {30, <<>>}, {31, <<1>>}, {127, [{128, <<2>>}]}, {16#1_0005, [{16#3_3FFF, <<3>>}]},
             {16#2_FFFF, <<>>}, {4, <<0:127/unit:8>>}, {4, <<0:128/unit:8>>}, {16, [{4, <<7:70000/unit:8>>}, {5, <<>>}]},
             lists:foldl(fun(_, Tree) -> {16, [Tree]} end, {5, <<>>}, lists:seq(1, 100))],
    Encoded = [asn1rt_nif:encode_ber_tlv(Tree) || Tree <- Trees],
    io:format("~w~n", [[{erlang:phash2(Bytes), decode([Bytes, "rest"]) =:= {Tree, <<"rest">>}}
                        || {Tree, Bytes} <- lists:zip(Trees, Encoded)]]),
    io:format("~w~n", [[asn1rt_nif:encode_ber_tlv(Bad) || Bad <- [x, {x, <<>>}, {1, x}, {1, [x]}, {1, <<1:1>>}]]]),
    Samples = [<<16#30, 16#80, 2, 1, 5, 16#A0, 16#80, 0, 0, 0, 0, 9>>,
               <<16#7F, 16#81, 3, 16#82, 0, 6, 16#1F, 40, 1, 7, 5, 0>>,
               <<4, 16#85, 0, 0, 0, 0, 2, 1, 2>>],
    [io:format("~w~n", [[decode(Damaged) || Damaged <- damaged(Sample, At)]])
     || Sample <- Samples, At <- lists:seq(0, byte_size(Sample) - 1)],
    Deep = binary:copy(<<16#30, 16#80>>, 100000),
    {error, {asn1, {Reason, _}}} = decode(Deep),
    io:format("~w~n", [Reason]).

damaged(Sample, At) ->
    <<Front:At/binary, Byte, Back/binary>> = Sample,
    [Front | [<<Front/binary, Other, Back/binary>> || Other <- [Byte, 0, 3, 16#1F, 16#3F, 16#80, 16#81, 16#FF]]].

decode(Bytes) ->
    try asn1rt_nif:decode_ber_tlv(Bytes) catch exit:Reason -> Reason end.
