%% On OTP 27 a compiled pattern is a binary, which a program may have had since it was compiled.
%% test: otp 27
-module(stored_patterns).
-export([main/1]).

main(_) ->
    Sources = sources(),
    ByStock = on_stock_vm(Sources),
    Here = [binary_to_term(term_to_binary(compile(Source))) || Source <- Sources],
    [show(Source, Pattern) || Patterns <- [ByStock, Here], {Source, Pattern} <- lists:zip(Sources, Patterns)],
    %% A recursion is atomic in PCRE 8.
    [Atomic] = on_stock_vm([{"^(a|ab)(?1)c", []}]),
    show(atomic, Atomic),
    latin1(),
    other_newlines(hd(ByStock)),
    other_newlines(hd(Here)),
    io:format("~p~n", [catch_class(fun() -> re:run("a", {re_pattern, 0, 0, 0, <<0:800>>}) end)]).

sources() ->
    Plain = ["(?m)^b$", "a+?b*+c{2,3}[^d]{0,2}?", "(?i)[a-c]k[^x]+", "\\A\\w+\\b\\s\\D\\h?\\R*\\z", "(a+){2,4}b",
             "(?:x(a+)){2}a", "(a|b){0,3}?c", "(a){2,}+", "((a)b){1,2}(c)?", "(?|(a)|(b)(c))(d)?",
             "(?<n>[ab])\\k<n>{1,2}", "(?i)(a)\\1", "(?<=a|bc)(?!x).(?<!z)",
             "(a)?(?(1)b|c)", "(?(?=a)ab|b)", "\\((?:[^()]++|(?R))*\\)", "(?(DEFINE)(?<d>\\d+))(?&d)-(?&d)",
             "^(a|b)(?1)c", "a(*SKIP)x|b(*MARK:m)(*COMMIT)c", "(a(*ACCEPT)b)c", "(a){0}b", "(?s).\\N", "(?>a*)a|b"],
    Unicode = ["\\p{Greek}+\\P{Lu}", "(?i)k[^s]σ", "[^a-cα-γ]+", "[^a\\p{L}]", "[\\x{100}-\\x{400}é]{2}", "\\X",
               "[[:punct:][:^print:]]", "\\w+\\b", "[\\W\\d]"],
    [{Text, []} || Text <- Plain] ++
        [{Text, [unicode | Ucp]} || Text <- Unicode, Ucp <- [[], [ucp]]] ++
        [{"a$", [dollar_endonly]}, {"b", [firstline]}, {"a.b", [{newline, cr}]}, {"a\\Rb", [bsr_anycrlf]},
         {"b", [anchored]}, {"(?<n>a)|(?<n>b)\\k<n>", [dupnames]}, {"a +  b # c", [extended, ungreedy]}].

subjects() ->
    ["", "a\n", "a\nb", "a\rb", "a\vb", "aaab", "aabccc", "xaxaa", "abababc", "bcd", "bbb", "aA", "Bky", "(a(b))", "12-3",
     "aabc", "ab 1", "αβγ!", "KxΣ", "\x{212A}tς", "éĀ, e"].

compile({Text, Options}) ->
    {ok, Pattern} = re:compile(unicode:characters_to_binary(Text), Options),
    Pattern.

on_stock_vm(Sources) ->
    ok = file:write_file("in", term_to_binary([{unicode:characters_to_binary(T), O} || {T, O} <- Sources])),
    "" = os:cmd("\"$OTP/bin/erl\" -noshell -eval '{ok, In} = file:read_file(\"in\"),"
                "Out = [element(2, re:compile(T, O)) || {T, O} <- binary_to_term(In)],"
                "file:write_file(\"out\", term_to_binary(Out)), halt().'"),
    {ok, Out} = file:read_file("out"),
    binary_to_term(Out).

show(Source, Pattern) ->
    Results = [re:run(unicode:characters_to_binary(Subject), Pattern, [global]) || Subject <- subjects()],
    io:format("~w~n ~w ~w~n", [Source, re:inspect(Pattern, namelist), Results]).

latin1() ->
    Posix = ["alpha", "upper", "lower", "word", "space", "digit", "xdigit", "graph", "print", "punct", "cntrl"],
    Bytes = lists:seq(0, 255),
    [io:format("~s ~w~n", [Class, [Byte || Byte <- Bytes, re:run(<<Byte>>, Class) /= nomatch]])
     || Class <- ["\\w", "\\s", "\\b" | ["[[:" ++ Name ++ ":]]" || Name <- Posix]]],
    io:format("~w~n", [[Byte || Byte <- tl(Bytes), re:run(<<(Byte bxor 32)>>, [$\\, $Q, Byte], [caseless]) /= nomatch]]).

other_newlines(Pattern) ->
    io:format("~w~n", [[re:run("a\rb\r", Pattern, [{newline, Kind}]) || Kind <- [cr, lf, any]]]).

catch_class(Fun) ->
    try Fun() catch Class:Reason -> {Class, Reason} end.
