%% The steps of a build that only OTP can do. This runs on the stock VM, and is in no executable.
-module(beamc_tool).
-moduledoc false.
-export([start/0]).

-spec start() -> no_return().
start() ->
    ok = io:setopts([{encoding, unicode}]),
    [Command | Arguments] = init:get_plain_arguments(),
    case run(Command, Arguments) of
        ok ->
            halt(0);
        {error, Text} ->
            io:put_chars(Text),
            halt(1)
    end.

-spec run(string(), [string()]) -> ok | {error, unicode:chardata()}.
run("script", [Script, Output]) ->
    case file:consult(Script) of
        {ok, [Term]} -> ok = file:write_file(Output, term_to_binary(Term));
        {ok, _} -> {error, "a boot script is exactly one term"};
        {error, Reason} -> {error, file:format_error(Reason)}
    end;
run("rel", [Rel, Directory | Path]) ->
    Options = [silent, no_warn_sasl, {outdir, Directory}, {script_name, "start"}, {path, Path}],
    case systools:make_script(filename:rootname(Rel), Options) of
        {ok, _, _} -> ok;
        {error, Module, Reason} -> {error, Module:format_error(Reason)}
    end;
run("escript", [Script, Output]) ->
    case compile:forms(escript_forms(Script), [report_errors, deterministic]) of
        {ok, _, Code} -> ok = file:write_file(Output, Code);
        error -> {error, ""}
    end.

%% escript:extract/2 would put the time into the module's name, and so into the executable.
-spec escript_forms(file:filename()) -> [erl_parse:abstract_form()].
escript_forms(Script) ->
    Name = [in_module_name(Character) || Character <- filename:basename(Script)] ++ "__escript",
    Module = list_to_atom(Name),
    Macros = [{'MODULE', Module, redefine}, {'MODULE_STRING', Name, redefine}],
    {ok, File} = file:open(Script, [read]),
    _Shebang = io:get_line(File, ""),
    Options = [{location, {2, 1}}, {macros, Macros}, {deterministic, true}],
    {ok, Epp} = epp:open([{fd, File}, {name, Script} | Options]),
    [FileForm | Forms] = epp:parse_file(Epp),
    {Declared, Rest} = lists:partition(fun(Form) -> is_attribute(module, Form) end, Forms),
    Anno = erl_anno:new(1),
    ModuleForm = hd(Declared ++ [{attribute, Anno, module, Module}]),
    [FileForm, ModuleForm, {attribute, Anno, export, [{main, 1}]} | Rest].

%% The compiler takes only Latin-1 there.
-spec in_module_name(char()) -> char().
in_module_name(Character) when Character =:= $.; Character > 255 -> $_;
in_module_name(Character) -> Character.

-spec is_attribute(atom(), tuple()) -> boolean().
is_attribute(Name, {attribute, _, Name, _}) -> true;
is_attribute(_, _) -> false.
