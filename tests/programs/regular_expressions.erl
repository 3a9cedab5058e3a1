%% The `re` module: options, forms of capture, global matching, Unicode and errors.
-module(regular_expressions).
-export([main/1]).

main(_) ->
    Captures = [all, all_but_first, all_names, first, none, [], [0, 3, 9], [-1], [b, "a", <<"zz">>]],
    [run("xaby ab b", "(?<a>a)?(?<b>b)(c)?", [{capture, Values, Type} | Global])
     || Values <- Captures, Type <- [index, list, binary], Global <- [[], [global]]],
    [run(Subject, Pattern, [global | Options])
     || {Subject, Pattern, Options} <-
            [{"cat", "(|at)", []}, {"abc", "", []}, {"abc", "x*", []}, {"aab", "a*", []}, {"ab ab", "\\b", []},
             {"a\r\nb", "", [{newline, crlf}]}, {"a\r\nb\n", "^|$", [multiline, {newline, anycrlf}]},
             {"åäö", "", [unicode]}, {"aaa", "a", [{offset, 1}]}, {"aaa", "a", [{offset, 4}]}, {"aaba", "a", [anchored]},
             {"abab", "(?=a)|b", []}, {"ab", "b??", []}, {"", "", []}, {"a", "x", []}]],
    [run(Subject, Pattern, Options)
     || {Subject, Pattern, Options} <-
            [{"ABC", "b", [caseless]}, {"a\nb", "a.b", [dotall]}, {"ab", "a b # c", [extended]}, {"aaa", "a+", [ungreedy]},
             {"a\n", "a$", [dollar_endonly]}, {"a\nb", "b", [firstline]}, {"ab", "(a)(?<n>b)", [no_auto_capture]},
             {"b", "(?<n>a)|(?<n>b)", [dupnames, {capture, all_names, list}]}, {"a", "^a", [notbol]}, {"a", "a$", [noteol]},
             {"ba", "a*", [notempty]}, {"ba", "a*", [notempty_atstart]}, {"\v", "\\R", [bsr_anycrlf]},
             {[16#3B1, <<"é"/utf8>>], "\\w+", [unicode, ucp, {capture, all, list}]},
             {[16#3B1, $a], [16#391], [unicode, caseless, {capture, all, binary}]}, {["a", [<<"b">> | <<"c">>]], [$b, <<"c">>], []},
             {"aaaaaaaaaaaaz", "(a+)*\\d", [{match_limit, 5}]}, {"aaaaaaaaaaaaz", "(a+)*\\d", [{match_limit, 5}, report_errors]},
             {"aaaaaaaaaaaaz", "(a+)*z", [{match_limit_recursion, 2}, report_errors, global]},
             {"a", "(", []}, {<<255>>, "a", [unicode]},
             {<<"å"/utf8>>, "a", [unicode, {offset, 1}]}, {"a", "(*UTF)a", [never_utf]}, {"a", "a", [x]},
             {"a", "a", [{capture, x}]}, {"a", "a", [{capture, all, x}]}, {"a", "a", [{offset, -1}]}, {[256], "a", []}, {a, "a", []},
             {<<1:1>>, "a", []}, {"a", a, []}, {"a", {re_pattern, 0, 0, 0, make_ref()}, []}]],
    {ok, {re_pattern, 2, 1, 0, _} = Compiled} = re:compile("(?<z>a)(?<y>ā)", [unicode]),
    [run("aā", Compiled, Options) || Options <- [[], [caseless], [{newline, lf}], [{capture, all_names, list}]]],
    show(re:inspect(Compiled, namelist)),
    [only_with_pcre2(Compiled) || ?OTP_RELEASE >= 28],
    show(re:replace("one two", "(\\w+) (\\w+)", "\\2 \\1 &", [{return, list}])),
    show(re:split("a, b,,c", ", *", [{return, list}])),
    %% Often enough to be compiled to machine code, and deep enough to outgrow its stack.
    show(length([N || N <- lists:seq(1, 5000), re:run(integer_to_list(N), "^(\\d)\\1") =/= nomatch])),
    run(binary:copy(<<"ab">>, 200000), "^(a|b)*$", []).

only_with_pcre2(Compiled) ->
    run("aā", Compiled, [{newline, cr}]),
    run("ab", "a\\K", [global]),
    run("a", "(a", [report_errors, {capture, none}]),
    run("a", "a", [{offset, 2}]),
    run("a", "a", [export]),
    show(re:compile("a(b")),
    {ok, Exported} = re:compile("B+", [export, caseless]),
    run("abbc", re:import(binary_to_term(term_to_binary(Exported))), []),
    show(try re:import(setelement(5, Exported, <<>>)) catch error:Reason -> Reason end).

run(Subject, Pattern, Options) ->
    show(try re:run(Subject, Pattern, Options) catch error:Reason -> {error, Reason} end).

show(Term) ->
    io:format("~w~n", [Term]).
