%% The BIFs on plain data, each with every combination of a pool of good and bad arguments.
-module(data_bifs).
-export([main/1]).

main(_) ->
    <<_:3, Unaligned:3/binary, _/bits>> = <<0:3, "aba", 0:5>>,
    Big = maps:from_list([{N, -N} || N <- lists:seq(1, 40)]),
    Small = [0, 1, 2, -1, 1 bsl 64, 1.0, true, utf8, [], "ab", [a | b], [{1, x}, {2.0}, y], {}, {true, 2}, {1, -1},
             <<>>, <<"a">>, Unaligned, <<1, 2:3>>, #{1 => a}],
    Pool = Small ++ [false, latin1, little, 'å', 'Ā', [256], [<<"a">>, <<"ab">>], [1, [<<2>>, []] | <<3>>], [<<1:4>>, 5, <<2:4>>],
                     lists:duplicate(256, $a), binary:copy(<<"é"/utf8>>, 255), binary:copy(<<"a">>, 256), <<0:255/unit:8, 255>>, <<229>>, fun lists:map/2],
    [row({M, F}, [call(M, F, [A]) || A <- Pool]) || {M, Functions} <- unary(), F <- Functions],
    [row({M, F, A}, [call(M, F, [A, B]) || B <- Pool]) || {M, Functions} <- binary(), F <- Functions, A <- Pool],
    [row({M, F, A, B}, [call(M, F, [A, B, C]) || C <- Small]) || {M, Functions} <- ternary(), F <- Functions, A <- Small, B <- Small],
    long_lists(),
    iterators(Big),
    searches(),
    unicode(),
    identifiers().

unary() ->
    [{erlang, [hd, tl, length, size, bit_size, byte_size, tuple_size, map_size, 'not', is_atom, is_binary, is_bitstring, is_boolean,
               is_float, is_function, is_integer, is_list, is_map, is_number, is_pid, is_port, is_reference, is_tuple, atom_to_list,
               list_to_atom, binary_to_list, bitstring_to_list, list_to_binary, list_to_bitstring, iolist_size, iolist_to_binary,
               iolist_to_iovec, list_to_tuple, tuple_to_list, fun_to_list, pid_to_list, phash2]},
     {binary, [first, last, copy, list_to_bin, encode_unsigned, decode_unsigned, longest_common_prefix, longest_common_suffix]},
     {maps, [keys, values, from_list, to_list]},
     {unicode, [bin_is_7bit || ?OTP_RELEASE >= 28]}].

binary() ->
    [{erlang, ['++', '--', 'and', 'or', 'xor', element, append_element, delete_element, make_tuple, is_function, is_record, map_get,
               is_map_key, atom_to_binary, binary_to_atom, binary_to_existing_atom, binary_part, split_binary, phash, phash2]},
     {erts_internal, [cmp_term]},
     {binary, [at, part, copy, encode_unsigned, decode_unsigned, match, matches, split]},
     {lists, [member, reverse]},
     {maps, [find, get, is_key, from_keys, merge, remove, take]},
     {unicode, [characters_to_binary, characters_to_list]}].

ternary() ->
    [{erlang, [setelement, insert_element, make_tuple, is_record, binary_part, binary_to_list]},
     {lists, [keyfind, keymember, keysearch]},
     {maps, [put, update]}].

long_lists() ->
    Long = [N rem 97 || N <- lists:seq(1, 3000)] ++ [1.0, {a}, <<"b">>, {a}],
    row(subtract, [A -- B || A <- [Long, [5, 5, {a}]], B <- [[1.0, 3, 3], [{a}, <<"b">> | lists:seq(50, 150)], Long]]),
    Deep = lists:foldl(fun(N, Inner) -> [N rem 256, Inner, <<N:16>>] end, binary:copy(<<7>>, 1000), lists:seq(1, 100000)),
    row(deep, [iolist_size(Deep), iolist_to_binary(Deep), iolist_to_binary(erlang:iolist_to_iovec(Deep)),
               unicode:characters_to_binary(Deep, latin1), erlang:phash2(Deep), call(erlang, phash, [Deep, 1 bsl 32])]).

iterators(Map) ->
    Larger = maps:from_keys(lists:seq(1, 1000), v),
    [row(iterator, [lists:sort(maps:fold(fun(K, V, Acc) -> [{K, V} | Acc] end, [], M)), maps:to_list(maps:iterator(M, reversed)),
                    lists:zip(maps:keys(M), maps:values(M)) =:= maps:to_list(M)])
     || M <- [#{}, #{1 => a, 1.0 => b}, Map, Larger]],
    row(bad_iterator, [call(maps, next, [Iterator]) || Iterator <- [[5 | #{}], [[a] | #{}], [-1 | #{1 => a}], [[1 | b] | #{1 => a}]]]).

searches() ->
    Subjects = [<<",a,,b,,">>, <<"aaaaa">>, <<"abcabcab">>, << <<($a + erlang:phash2(N, 4))>> || N <- lists:seq(1, 5000) >>],
    Patterns = [<<",">>, <<"aa">>, [<<"a">>, <<"abc">>, <<"bca">>], [<<"b">>, <<"c">>, <<",">>, <<"ca">>],
                [<<"abcd">>, <<"dddd">>, <<"cab">>, <<"abc">>, <<"bcdab">>], [<<"a">>, <<>>]],
    Options = [[], [global], [trim], [trim_all], [global, trim], [global, trim_all], [{scope, {1, 3}}], [global, {scope, {5, -4}}],
               [{scope, {0, 6000}}], [global | bad]],
    [row({F, S, P}, [call(binary, F, [S, Form, O]) || O <- Options, Form <- [P, call(binary, compile_pattern, [P])]])
     || F <- [match, matches, split], S <- Subjects, P <- Patterns].

unicode() ->
    Pieces = [$a, 300, 16#D800, 16#110000, -1, 1 bsl 70, a, [], <<"é"/utf8>>, <<226>>, <<130>>, <<172, $b>>, <<255>>, <<240, 1>>, <<1:1>>],
    [row({unicode, A, B}, [call(unicode, F, [Data, Encoding])
                           || C <- Pieces, Data <- [[A, [B], C], [[A, B] | C]],
                              {F, Encoding} <- [{characters_to_binary, utf8}, {characters_to_list, latin1}]])
     || A <- Pieces, B <- Pieces],
    row(utf16, [unicode:characters_to_list([<<0, $a, 216>>, <<0, 220, 0, 1>>], utf16), unicode:characters_to_binary(<<$a, 0, 0, 0>>, {utf32, little})]).

identifiers() ->
    Alias = alias(),
    row(round_trip, [list_to_pid(pid_to_list(self())) =:= self(), list_to_ref(ref_to_list(Alias)) =:= Alias]),
    [row(Text, [call(erlang, F, [Text]) || F <- [list_to_pid, list_to_port, list_to_ref]])
     || Text <- ["<0.1.2>", "<0.1>", "<0.+1.2>", "<0.268435456.0>", "<77777.1.2>", "#Port<0.7>", "#Port<0.7>x", "#Ref<0.1.2.3>",
                 "#Ref<0.1.2.262144>", "#Ref<0.1>"]],
    [io:format("~w~n", [erts_internal:term_to_string(Term, undefined)])
     || Term <- [{a, 'A b', 'å', '\n\1', 1.5, -(1 bsl 70)}, ["a\n\"", [1, 2 | c], []], [<<"a\"">>, <<1, 2:3>>, <<>>], #{1 => #{}, 2 => {}}]].

%% An error shows with what the top of its trace says about it.
call(Module, Function, Arguments) ->
    try apply(Module, Function, Arguments)
    catch error:Reason:Trace ->
        [{_, Where, _, Location} | _] = Trace,
        case proplists:get_value(error_info, Location) of
            #{cause := Cause} -> {Reason, Cause};
            #{} when Where =:= Function; Where =:= iolist_to_iovec_continue -> {Reason};
            _ -> {Reason, in, Where}
        end
    end.

row(Label, Results) ->
    io:format("~w:~s~n", [brief(Label), [io_lib:format(" ~w", [brief(Result)]) || Result <- Results]]).

brief(Term) ->
    case term_to_binary(Term) of
        Long when byte_size(Long) > 80 -> {crc, erlang:crc32(Long)};
        _ -> Term
    end.
