%% The external term format, the portable hashes, and packet decoding.
-module(external_format).
-export([main/1]).

main(_) ->
    Terms = terms(),
    [encodings(Term) || Term <- Terms],
    Large = maps:from_list([{{N}, [N]} || N <- lists:seq(1, 100)]),
    Deep = lists:foldl(fun(N, Inner) -> {[#{N => Inner}]} end, leaf, lists:seq(1, 100000)),
    Own = {self(), make_ref(), alias()},
    [show([binary_to_term(term_to_binary(Term, Options)) =:= Term || Options <- [[], [local], [local, compressed], [deterministic]]])
     || Term <- [Large, Deep, Own]],
    show([erlang:crc32(term_to_binary(Large, [deterministic])), erlang:phash2(Large), erlang:phash2(Deep)]),
    show((binary_to_term(term_to_binary(fun() -> Large end)))() =:= Large),
    damaged(term_to_binary({a, [1.5, -300 | "bc"], #{1 => <<1:9>>, 2 => 1 bsl 70}})),
    resources(),
    options(),
    packets().

terms() ->
    Node = <<119, 3, "a@b">>,
    Foreign = [binary_to_term(<<131, Bytes/binary>>)
               || Bytes <- [<<88, Node/binary, 1:32, 2:32, 3:32>>, <<102, Node/binary, 7:32, 1>>, <<120, Node/binary, (1 bsl 40):64, 9:32>>,
                            <<90, 3:16, Node/binary, 1:32, 2:32, 3:32, 4:32>>]],
    <<_:1, Unaligned:300/binary, _/bits>> = binary:copy(<<"xyz">>, 101),
    Captured = length(Foreign),
    [0, 255, 256, -1, 1 bsl 27, -(1 bsl 27), 1 bsl 31, -(1 bsl 31), 1 bsl 59, -(1 bsl 63), 1 bsl 2050, 0.0, -0.0, 1.0e-300,
     '', a, 'å', 'Ā', list_to_atom(lists:duplicate(255, 1000)), [], "abcde", [1, 256, $a], [a | b], [1 | 2], [[], [[]]],
     lists:duplicate(65535, 1), lists:duplicate(65536, 1), {}, {a, {1}, []}, erlang:make_tuple(256, a), #{}, #{1 => a, 1.0 => #{"k" => 2}},
     <<>>, <<1:1>>, <<"twelve bytes">>, <<"eleven byte", 5:3>>, Unaligned, {binary:copy(<<1>>, 1000), a, binary:copy(<<2>>, 1000)},
     fun lists:map/2, fun(X) -> {X, Captured, Unaligned} end | Foreign].

encodings(Term) ->
    Encoded = [term_to_binary(Term, Options) || Options <- [[], [{minor_version, 0}], [{minor_version, 1}], [compressed], [{compressed, 1}]]],
    [Term = binary_to_term(Binary) || Binary <- [iolist_to_binary(term_to_iovec(Term)) | Encoded]],
    true = erlang:external_size(Term) >= byte_size(hd(Encoded)),
    show({[{byte_size(Binary), erlang:crc32(Binary)} || Binary <- Encoded],
          [erlang:Hash(T, 1 bsl 32) || Hash <- [phash, phash2], T <- [Term, {1, Term}]]}).

damaged(Good) ->
    [{badarg} = call(binary_to_term, [binary:part(Good, 0, Size)]) || Size <- lists:seq(0, byte_size(Good) - 1)],
    [show([call(binary_to_term, [<<Before/binary, Byte, After/binary>>]) || Byte <- [0, 1, 97, 106, 255]])
     || Size <- lists:seq(0, byte_size(Good) - 1), <<Before:Size/binary, _, After/binary>> <- [Good]].

%% A reference that stands for an object still does after it has been encoded or printed.
resources() ->
    Counters = atomics:new(1, []),
    atomics:add(binary_to_term(term_to_binary(Counters)), 1, 5),
    atomics:add(list_to_ref(ref_to_list(Counters)), 1, 2),
    show(atomics:get(Counters, 1)).

options() ->
    show([call(binary_to_term, [<<131, 119, 9, "not known", 1, 2>>, Options]) || Options <- [[safe], [bad], bad, [used], [safe, used]]]),
    show([call(binary_to_term, [<<131, 113, 119, 5, "lists", 119, 3, "map", 97, Arity>>, [safe]]) || Arity <- [2, 77]]),
    show([call(F, [a, Options]) || F <- [term_to_binary, term_to_iovec],
                                   Options <- [[{compressed, 10}], [{minor_version, 3}], [local, deterministic], [bad], bad]]).

packets() ->
    Data = [<<>>, <<2, "abc">>, <<0, 0, 0, 1, "ab">>, <<255, 255, 255, 255>>, <<3, 0, 0, 5, "ab">>, <<48, 130, 0, 1, "ab">>, <<31, 129, 1, 1, "ab">>,
            <<1, 1, 0, 1, 0, 2, 1, 0, "abcd">>, <<"GIOP", 1, 0, 1, 0, 1:32/little, "ab">>, <<22, 3, 1, 0, 1, "ab">>, <<128, 5, 1, 3, 1, 9, 9>>,
            <<"a line\nrest">>, <<"\r\n">>, <<"GET /a HTTP/1.1\r\nx">>, <<"brew * HTTP/1.0\n">>, <<"GET https://[::1]:80/a\r\n">>,
            <<"PUT HTTP://a:b HTTP/1.1\r\n">>, <<"CONNECT a:443 HTTP/1.1\r\n">>, <<"HTTP/1.1 200 OK\r\n">>, <<"HTTP/1.1 200x\r\n">>,
            <<"content-LENGTH:  1 \r\n\t2\r\nx">>, <<"x-my--own: v\r\n\r\n">>, <<"a b: c\r\nx">>, <<"Host: a\r\n">>],
    [show([call(decode_packet, [Type, Bytes, Options]) || Options <- [[], [{packet_size, 4}], [{line_length, 4}], [{line_delimiter, $a}]]])
     || Type <- [raw, 1, 2, 4, 3, asn1, cdr, sunrm, fcgi, tpkt, line, http, httph, http_bin, httph_bin, ssl_tls], Bytes <- Data].

call(Function, Arguments) ->
    try apply(erlang, Function, Arguments) catch error:Reason -> {Reason} end.

show(Term) -> io:format("~w~n", [Term]).
