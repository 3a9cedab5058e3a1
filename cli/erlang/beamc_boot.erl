%% The first step of every boot script in an executable.
%%
%% The compiled-in modules are loaded before init starts, so init has no record of them, and
%% code_server would have none either. This gives init the record. It runs before kernel does, and
%% after init:restart/0 nothing but the preloaded modules is there to call.
-module(beamc_boot).
-moduledoc false.
-export([load/1]).

%% Each directory ends in a slash. As an atom it is shared by the paths of all its modules.
-spec load([{Directory :: atom() | string(), [module()]}]) -> ok.
load(Directories) ->
    Linked = [{M, [Dir, M | ".beam"]} || {Dir, Modules} <- Directories, M <- Modules],
    reload([Entry || {M, _} = Entry <- Linked, not erlang:module_loaded(M)]),
    init ! {self(), loaded, shadow(Linked, pa_directories())},
    ok.

%% A restart unloads everything.
-spec reload([{module(), file:name()}]) -> ok.
reload([]) ->
    ok;
reload(Entries) ->
    ok = erlang:finish_loading([erlang:prepare_loading(M, read(Path)) || {M, Path} <- Entries]).

%% As on BEAM, a module in a directory given with -pa wins over the one in the release.
-spec shadow([Entry], [string()]) -> [Entry] when Entry :: {module(), file:name()}.
shadow(Linked, []) ->
    Linked;
shadow(Linked, Directories) ->
    Files = #{File => Dir || Dir <- Directories, File <- list(Dir)},
    [
        case maps:find(atom_to_list(M) ++ ".beam", Files) of
            {ok, Dir} -> replace(M, Path, [Dir, $/, M | ".beam"]);
            error -> {M, Path}
        end
     || {M, Path} <- Linked
    ].

%% The one that is searched first comes last.
-spec pa_directories() -> [string()].
pa_directories() ->
    case init:get_argument(pa) of
        {ok, Groups} -> [Dir || Group <- Groups, Dir <- Group];
        error -> []
    end.

-spec replace(module(), file:name(), file:name()) -> {module(), file:name()}.
replace(Module, Own, Other) ->
    Code = read(Other),
    case checksum(Code) =:= checksum(read(Own)) orelse erlang:load_module(Module, Code) of
        true -> ok;
        {module, Module} -> erlang:purge_module(Module);
        {error, on_load} -> init__boot__on_load_handler ! {loaded, Module};
        {error, Reason} -> exit({load_failed, flatten(Other), Reason})
    end,
    {Module, Other}.

-spec checksum(binary()) -> binary() | undefined.
checksum(Code) ->
    erts_internal:beamfile_module_md5(Code).

-spec list(string()) -> [string()].
list(Directory) ->
    case erl_prim_loader:list_dir(Directory) of
        {ok, Files} -> Files;
        error -> []
    end.

-spec read(file:name()) -> binary().
read(Path) ->
    case erl_prim_loader:read_file(flatten(Path)) of
        {ok, <<16#1F, 16#8B, _/binary>> = Compressed} -> zlib:gunzip(Compressed);
        {ok, Code} -> Code;
        error -> exit({load_failed, flatten(Path)})
    end.

-spec flatten(file:name()) -> string().
flatten([Char | Rest]) when is_integer(Char) -> [Char | flatten(Rest)];
flatten([Part | Rest]) -> flatten(Part) ++ flatten(Rest);
flatten([]) -> [];
flatten(Atom) -> atom_to_list(Atom).
