%% Without a FIPS provider, crypto refuses to load for a program that asks for one.
%% test: apps crypto
%% test: skip gc yield migrate
-module(crypto_fips).
-export([main/1]).

main(_) ->
    ok = logger:set_primary_config(level, none),
    ok = application:load(crypto),
    [begin
         ok = application:set_env(crypto, fips_mode, Fips),
         io:format("~w~n", [code:ensure_loaded(crypto)])
     end || Fips <- [true, false]],
    io:format("~w~n", [crypto:info_fips()]).
