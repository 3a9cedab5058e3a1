%% The first step of every boot script in an executable.
%%
%% The compiled-in modules are loaded before init starts, so the script leaves them out and there
%% is usually nothing to do. This runs before kernel does, and after init:restart/0 nothing but the
%% preloaded modules is there to call.
-module(beamc_boot).
-moduledoc false.
-export([load/1]).

%% The index is a file that lists those modules by directory.
-spec load(Index :: string()) -> ok.
load(Index) ->
    erlang:module_loaded(lists) orelse reload(modules(Index)),
    case init:get_argument(pa) of
        {ok, Groups} -> shadow(modules(Index), [Dir || Group <- Groups, Dir <- Group]);
        error -> ok
    end.

-spec modules(string()) -> [{module(), Directory :: string()}].
modules(Index) ->
    [{M, Dir} || {Dir, Modules} <- binary_to_term(read(Index)), M <- Modules].

%% A restart unloads everything.
-spec reload([{module(), string()}]) -> ok.
reload(Modules) ->
    ok = erlang:finish_loading([erlang:prepare_loading(M, read(path(M, Dir))) || {M, Dir} <- Modules]).

%% As on BEAM, a module in a directory given with -pa wins, and the last such directory wins.
-spec shadow([{module(), string()}], [string()]) -> ok.
shadow(Modules, Directories) ->
    Files = #{File => Dir || Dir <- Directories, File <- list(Dir)},
    Replaced = [
        replace(M, path(M, Own), path(M, Other))
     || {M, Own} <- Modules, {ok, Other} <- [maps:find(file_name(M), Files)]
    ],
    %% init passes these on to code_server.
    init ! {self(), loaded, Replaced},
    ok.

-spec replace(module(), string(), string()) -> {module(), string()}.
replace(Module, Own, Other) ->
    Code = read(Other),
    case checksum(Code) =:= checksum(read(Own)) orelse erlang:load_module(Module, Code) of
        true -> ok;
        {module, Module} -> erlang:purge_module(Module);
        {error, on_load} -> init__boot__on_load_handler ! {loaded, Module};
        {error, Reason} -> exit({load_failed, Other, Reason})
    end,
    {Module, Other}.

-spec checksum(binary()) -> binary() | undefined.
checksum(Code) ->
    erts_internal:beamfile_module_md5(Code).

-spec path(module(), string()) -> string().
path(Module, Directory) ->
    Directory ++ "/" ++ file_name(Module).

-spec file_name(module()) -> string().
file_name(Module) ->
    atom_to_list(Module) ++ ".beam".

-spec list(string()) -> [string()].
list(Directory) ->
    case erl_prim_loader:list_dir(Directory) of
        {ok, Files} -> Files;
        error -> []
    end.

-spec read(string()) -> binary().
read(Path) ->
    case erl_prim_loader:read_file(Path) of
        {ok, <<16#1F, 16#8B, _/binary>> = Compressed} -> zlib:gunzip(Compressed);
        {ok, Contents} -> Contents;
        error -> exit({load_failed, Path})
    end.
