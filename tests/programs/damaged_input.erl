%% Valid inputs with random damage. Each must be taken or refused as on BEAM, and never end the VM.
%% The argument is the number of damaged copies of each input.
%% test: args 300
%% test: skip gc yield migrate -- the parsers are native functions
-module(damaged_input).
-export([main/1]).

main([Arg]) ->
    Count = list_to_integer(Arg),
    rand:seed(exsss, Count),
    [report(term, fun decode_term/1, term_to_binary(Term, [deterministic]), Count) || Term <- terms()],
    [report(Type, fun(Bytes) -> erlang:decode_packet(Type, Bytes, [{packet_size, 500}]) end, Packet, Count)
     || {Type, Packet} <- packets()],
    report(unicode, fun(Bytes) -> [unicode:characters_to_list(Bytes, From) || From <- [utf8, utf16, utf32]] end,
           <<"aå€😀z"/utf8>>, Count),
    report(number, fun(Bytes) -> {outcome(fun binary_to_float/1, Bytes), binary_to_integer(Bytes, 36)} end,
           <<"-12.5e10">>, Count),
    %% Some damaged modules end the stock VM, so only beamc is given them, and only survival counts.
    os:getenv("BEAMC_EXECUTABLE") =:= false orelse load_damaged(queue, Count).

load_damaged(Module, Count) ->
    logger:set_primary_config(level, none),
    {Module, Beam, _} = code:get_object_code(Module),
    {ok, {_, Gzipped}} = beam_lib:strip(Beam),
    Valid = zlib:gunzip(Gzipped),
    [outcome(fun(Bytes) -> erlang:prepare_loading(Module, Bytes) end, damage(Valid)) || _ <- lists:seq(1, Count)].

report(Name, Parse, Valid, Count) ->
    Outcomes = [outcome(Parse, damage(Valid)) || _ <- lists:seq(1, Count)],
    io:format("~w: ~b refused, ~b~n", [Name, length([x || badarg <- Outcomes]), erlang:phash2(Outcomes)]).

outcome(Parse, Bytes) ->
    try Parse(Bytes) catch error:Reason -> Reason end.

decode_term(Bytes) ->
    {Term, Used} = binary_to_term(Bytes, [used]),
    {Term, Used, Term =:= binary_to_term(term_to_binary(Term))}.

terms() ->
    [{ok, [1, -70000, 1 bsl 80, 2.5, "text", <<"bytes">>, <<5:3>>, 'åäö' | tail]},
     #{1 => [], {2} => #{<<"k">> => [[[]]]}, 3.0 => {}},
     maps:from_keys(lists:seq(1, 40), [])].

packets() ->
    [{1, <<3, "abcd">>}, {2, <<0, 3, "abcd">>}, {4, <<0, 0, 0, 3, "abcd">>}, {line, <<"one\r\ntwo\n">>},
     {asn1, <<16#3F, 16#81, 1, 16#82, 0, 3, "abcd">>}, {cdr, <<"GIOP", 1, 0, 1, 0, 2, 0, 0, 0, "abc">>},
     {sunrm, <<128, 0, 0, 2, "abc">>}, {fcgi, <<1, 6, 0, 1, 0, 2, 1, 0, "abcd">>}, {tpkt, <<3, 0, 0, 6, "abc">>},
     {ssl_tls, <<22, 3, 3, 0, 2, "abc">>},
     {http_bin, <<"GET http://host:80/path?q HTTP/1.1\r\nHost: a\r\n">>}, {http, <<"HTTP/1.0 404 Not found\r\n\r\n">>},
     {httph_bin, <<"content-TYPE : a;\r\n\tb \r\nNext: c\r\n">>}].

damage(Bytes) ->
    At = rand:uniform(byte_size(Bytes) + 1) - 1,
    <<Before:At/binary, After/binary>> = Bytes,
    Byte = lists:nth(rand:uniform(7), [0, 1, 255, 128, $\n, 96 + rand:uniform(24), rand:uniform(255)]),
    Damaged = case {rand:uniform(8), After} of
        {1, _} -> Before;
        {2, _} -> <<Before/binary, Byte, After/binary>>;
        {3, <<_, Rest/binary>>} -> <<Before/binary, Rest/binary>>;
        {_, <<_, Rest/binary>>} -> <<Before/binary, Byte, Rest/binary>>;
        _ -> <<Bytes/binary, Bytes/binary>>
    end,
    case rand:uniform(3) of 1 -> damage(Damaged); _ -> Damaged end.
