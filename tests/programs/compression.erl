%% zlib, zstd and the checksums.
-module(compression).
-export([main/1]).

main(_) ->
    Text = iolist_to_binary([[integer_to_list(N * N), $\s] || N <- lists:seq(1, 40000)]),
    checksums(Text),
    zlib(Text),
    [zstd(Text) || ?OTP_RELEASE >= 28].

checksums(Text) ->
    <<_:3, Unaligned:100/binary, _/bits>> = Text,
    [attempt(fun() -> {erlang:md5(Data), erlang:crc32(Data), erlang:adler32(Data)} end)
     || Data <- [<<>>, Text, Unaligned, ["a", [<<"b">> | <<"c">>]], [256], <<1:1>>, a]],
    show(erlang:md5_final(lists:foldl(fun(Part, Sum) -> erlang:md5_update(Sum, Part) end, erlang:md5_init(), ["a", Text, "b"]))),
    show([erlang:crc32(erlang:crc32("ab"), "c"), erlang:crc32_combine(erlang:crc32("ab"), erlang:crc32("c"), 1)]),
    show([erlang:adler32(erlang:adler32("ab"), "c"), erlang:adler32_combine(erlang:adler32("ab"), erlang:adler32("c"), 1)]),
    [attempt(fun() -> apply(erlang, F, Args) end)
     || {F, Args} <- [{md5_final, [<<"short">>]}, {crc32, [1 bsl 32, "a"]}, {adler32, [-1, "a"]}, {crc32_combine, [1, 1, -1]}]].

zlib(Text) ->
    [show({erlang:crc32(zlib:Pack(Data)), zlib:Unpack(zlib:Pack(Data)) =:= Data})
     || {Pack, Unpack} <- [{compress, uncompress}, {zip, unzip}, {gzip, gunzip}], Data <- [<<>>, <<"a">>, Text]],
    show(zlib:gunzip([zlib:gzip("two "), zlib:gzip("members")])),
    attempt(fun() -> zlib:uncompress(binary:part(zlib:compress(Text), 0, 100)) end),
    attempt(fun() -> zlib:gunzip(Text) end),
    Z = zlib:open(),
    attempt(fun() -> zlib:deflate(Z, "a") end),
    zlib:deflateInit(Z, best_speed),
    attempt(fun() -> zlib:inflateInit(Z) end),
    show(zlib:deflateSetDictionary(Z, "1 4 9 16 25")),
    First = zlib:deflate(Z, Text, sync),
    zlib:deflateParams(Z, none, default),
    Packed = iolist_to_binary([First, zlib:deflate(Z, ["more ", Text], finish)]),
    show({erlang:crc32(Packed), zlib:deflateEnd(Z)}),
    zlib:inflateInit(Z),
    attempt(fun() -> zlib:inflate(Z, Packed) end),
    attempt(fun() -> zlib:inflateSetDictionary(Z, "wrong") end),
    zlib:inflateSetDictionary(Z, "1 4 9 16 25"),
    show(iolist_to_binary(drain(Z, zlib:safeInflate(Z, []))) =:= <<Text/binary, "more ", Text/binary>>),
    show(erlang:crc32(zlib:inflateGetDictionary(Z))),
    zlib:inflateReset(Z),
    attempt(fun() -> zlib:inflateEnd(Z) end),
    zlib:set_controlling_process(Z, group_leader()),
    attempt(fun() -> zlib:close(Z) end),
    attempt(fun() -> zlib:close(make_ref()) end).

drain(Z, {continue, Output}) ->
    true = iolist_size(Output) =< 16384,
    [Output | drain(Z, zlib:safeInflate(Z, []))];
drain(_, {finished, Output}) -> Output.

zstd(Text) ->
    [show(iolist_to_binary(zstd:decompress(zstd:compress(Data, Options))) =:= iolist_to_binary(Data))
     || Data <- [<<"a">>, Text, [Text, "and", Text]], Options <- [#{}, #{compressionLevel => 9, checksumFlag => true}]],
    {ok, Header} = zstd:get_frame_header(zstd:compress("some text", #{checksumFlag => true})),
    show(lists:sort(maps:to_list(Header))),
    show(zstd:get_frame_header(Text)),
    Sample = binary:part(Text, 0, 1000),
    {ok, Packing} = zstd:dict(compress, Sample),
    {ok, Unpacking} = zstd:dict(decompress, Sample),
    Small = zstd:compress(Sample, #{dictionary => Packing}),
    show([iolist_size(Small) < 50 | [iolist_to_binary(zstd:decompress(Small, #{dictionary => D})) =:= Sample || D <- [Unpacking, Sample]]]),
    show([zstd:get_dict_id(D) || D <- [Packing, Unpacking, Sample, iolist_to_binary(Small)]]),
    {ok, Context} = zstd:context(compress, #{strategy => lazy, windowLog => 12}),
    show([zstd:get_parameter(Context, Key) || Key <- [strategy, windowLog, compressionLevel]]),
    [attempt(fun() -> zstd:set_parameter(Context, Key, Value) end) || {Key, Value} <- [{x, 1}, {strategy, 1}, {windowLog, 99}]],
    {continue, Start} = zstd:stream(Context, <<"streamed ">>),
    Flushed = [element(2, zstd:flush(Context)) || ?OTP_RELEASE >= 29],
    [show(iolist_to_binary(zstd:decompress([Start, Part]))) || Part <- Flushed],
    {done, End} = zstd:finish(Context, <<"text">>),
    show(iolist_to_binary(zstd:decompress([Start, Flushed, End]))),
    zstd:close(Context),
    attempt(fun() -> zstd:stream(Context, <<"a">>) end),
    attempt(fun() -> zstd:decompress(Text) end).

attempt(Fun) ->
    show(try Fun() catch error:Reason -> {error, Reason} end).

show(Term) ->
    io:format("~0p~n", [Term]).
