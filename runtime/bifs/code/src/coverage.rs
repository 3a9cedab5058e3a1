//! Native coverage, which this runtime does not support. `cover` then counts with code of its own,
//! and the other functions raise `badarg`, as on a BEAM without the JIT.

use beamc_term::Term;
use beamc_vm::{Bif, Cx, Stop};

beamc_vm::natives! {
    "code" {
        "coverage_support"/0 => is_supported,
        "get_coverage_mode"/0 => refuse,
        "get_coverage_mode"/1 => refuse_one,
        "set_coverage_mode"/1 => refuse_one,
        "reset_coverage"/1 => refuse_one,
        "get_coverage"/2 => refuse_two,
    }
}

fn is_supported(_: &Cx<'_>) -> Bif<bool> {
    Ok(false)
}

fn refuse(_: &Cx<'_>) -> Bif<bool> {
    Err(Stop::BADARG)
}

fn refuse_one(cx: &Cx<'_>, _: Term<'_>) -> Bif<bool> {
    refuse(cx)
}

fn refuse_two(cx: &Cx<'_>, _: Term<'_>, _: Term<'_>) -> Bif<bool> {
    refuse(cx)
}
