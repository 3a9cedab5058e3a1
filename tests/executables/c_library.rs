//! What an executable gets from musl must agree with what the stock VM gets from glibc.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use beamc_tests::{Finished, succeed};
use libtest_mimic::Trial;

use crate::{LIMIT, expect_agreement, node, trial};

pub fn trials() -> Vec<Trial> {
    vec![trial("c_library::math", math), trial("c_library::time_zones", time_zones)]
}

fn on_both(expression: &str, variables: &[(&str, &Path)]) -> Result<[Finished; 2]> {
    let evaluate = |erl: &Path| {
        let mut command = Command::new(erl);
        command.args(["-noshell", "-eval", expression, "-s", "erlang", "halt"]);
        succeed(command.envs(variables.iter().copied()), LIMIT)
    };
    Ok([evaluate("erl".as_ref())?, evaluate(&node::with(&[])?)?])
}

/// glibc's own last digit varies with its version and the processor, so a few may differ.
fn math() -> Result<()> {
    const SAMPLES: usize = 2000;
    // Each line has a function's name and the bits of its results.
    let expression = format!(
        r#"rand:seed(exsss, 1),
        Cases = [{{F, 1, -20, 20}} || F <- [sin, cos, tan, atan, exp, sinh, cosh, tanh, asinh, floor, ceil]]
            ++ [{{F, 1, -1, 1}} || F <- [asin, acos, atanh, cosh, tanh]]
            ++ [{{F, 1, -4, 4}} || F <- [erf, erfc]] ++ [{{F, 1, 700, 710.4}} || F <- [sinh, cosh]]
            ++ [{{F, 1, 0, Top}} || F <- [log, log2, log10, sqrt], Top <- [2, 1.0e300]]
            ++ [{{sin, 1, 0, 1.0e22}}, {{erfc, 1, 4, 30}}, {{tanh, 1, 0, 1.0e-300}}, {{acosh, 1, 1, 9}},
                {{pow, 2, 0, 20}}, {{atan2, 2, -5, 5}}, {{fmod, 2, -1.0e9, 1.0e9}}],
        Bits = fun(X) -> <<N:64>> = <<X/float>>, [$\s, integer_to_list(N)] end,
        [io:format("~s~s~n", [F, [Bits(apply(math, F, [Low + (High - Low) * rand:uniform() || _ <- lists:seq(1, Arity)]))
                                  || _ <- lists:seq(1, {SAMPLES})]])
         || {{F, Arity, Low, High}} <- Cases]"#
    );
    let [stock, ours] = on_both(&expression, &[])?;
    ensure!(stock.stdout.lines().count() == ours.stdout.lines().count(), "{}", ours.stderr);
    for (stock, ours) in stock.stdout.lines().zip(ours.stdout.lines()) {
        let name = stock.split(' ').next().unwrap_or_default();
        let mut different = 0;
        for (stock, ours) in stock.split(' ').zip(ours.split(' ')).skip(1) {
            let distance = stock.parse::<u64>()?.abs_diff(ours.parse()?);
            ensure!(distance <= 4, "math:{name} gives the bits {ours} for {stock}");
            different += usize::from(distance > 0);
        }
        let percent_allowed = match name {
            "floor" | "ceil" | "sqrt" | "fmod" => 0,
            _ => 1,
        };
        let is_close = different * 100 <= percent_allowed * SAMPLES;
        ensure!(is_close, "math:{name} differs in {different} of {SAMPLES} results");
    }
    Ok(())
}

/// Around the changes of offset, in zones that have summer time, had it once, and never did.
fn time_zones() -> Result<()> {
    const CONVERSIONS: &str = r#"
        Days = [{1950, 7, 1}, {1969, 12, 31}, {1985, 7, 1}, {2010, 1, 15}, {2010, 7, 15}, {2024, 1, 15},
                {2024, 3, 10}, {2024, 3, 31}, {2024, 4, 7}, {2024, 7, 15}, {2024, 10, 6}, {2024, 10, 27},
                {2024, 11, 3}, {2060, 1, 1}, {2060, 7, 1}],
        [io:format("~w ~w ~w~n", [T, erlang:universaltime_to_localtime(T), calendar:local_time_to_universal_time_dst(T)])
         || Day <- Days, Day > Since, Hour <- [0, 1, 2, 3, 16], T <- [{Day, {Hour, 30, 0}}]]"#;

    let toolchain = std::env::var_os("LLVM_SYS_221_PREFIX").context("run this through ./x")?;
    let files = Path::new(&toolchain).join("share/zoneinfo").canonicalize()?;
    let named = ["Europe/Stockholm", "America/New_York", "Australia/Sydney", "Asia/Tokyo"];
    let more = ["Europe/Moscow", "America/Sao_Paulo", "Asia/Kathmandu", "UTC"];
    // glibc applies a rule only from 1970 on, and musl to every year.
    let rules = ["CET-1CEST,M3.5.0,M10.5.0/3", "<+03>-3", ""].map(|rule| (rule.into(), 1970));
    for (zone, year) in named.iter().chain(&more).map(|name| (files.join(name), 0)).chain(rules) {
        let expression = format!("Since = {{{year}, 1, 1}}, {CONVERSIONS}");
        let [stock, ours] = on_both(&expression, &[("TZ", &zone)])?;
        expect_agreement(&stock, &ours).with_context(|| format!("TZ={}", zone.display()))?;
    }
    Ok(())
}
