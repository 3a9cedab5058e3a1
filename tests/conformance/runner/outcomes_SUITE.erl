%% One case for each outcome that the conformance runner must tell apart and survive.
-module(outcomes_SUITE).
-export([all/0, groups/0, init_per_group/2, end_per_group/2]).
-export([raises/1, returns_failure/1, skips/1, hangs/1, halts/1, sees_groups/1]).

all() -> [raises, returns_failure, skips, hangs, halts, {group, skipped}, {group, outer}].

groups() -> [{skipped, [], [raises]}, {outer, [], [{inner, [], [sees_groups]}]}].

init_per_group(skipped, _Config) -> {skip, "the whole group"};
init_per_group(Group, Config) -> [{group, Group} | Config].

end_per_group(_Group, _Config) -> ok.

raises(_Config) -> error(expected).
returns_failure(_Config) -> {fail, expected}.
skips(_Config) -> {skip, "expected"}.
hangs(_Config) -> timer:sleep(infinity).
halts(_Config) -> halt(3).

sees_groups(Config) ->
    ct:sleep(1),
    ct:comment("Common Test's helpers work"),
    ct:log("~p", [Config]),
    [inner, outer] = proplists:get_all_values(group, Config).
