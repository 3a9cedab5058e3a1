//! The portable hash functions.

use beamc_term::Term;
use beamc_vm::{Bif, Cx, OrBadarg, natives};

use crate::work::Charge;

natives! {
    "erlang" {
        "phash"/2 => phash,
        "phash2"/1 => phash2_default,
        "phash2"/2 => phash2,
    }
}

#[inline]
fn in_range(hash: u32, range: u64) -> Bif<u32> {
    (1..=1 << 32)
        .contains(&range)
        .then(|| u32::try_from(range).map_or(hash, |range| hash % range))
        .or_badarg()
}

fn phash<'p>(_: &Cx<'p>, term: Term<'p>, range: u64) -> Bif<u64> {
    Ok(u64::from(in_range(beamc_term::phash(term), range)?) + 1)
}

fn phash2<'p>(cx: &Cx<'p>, term: Term<'p>, range: u64) -> Bif<u32> {
    let (hash, work) = beamc_term::phash2(term);
    cx.charge_items(work);
    in_range(hash, range)
}

fn phash2_default<'p>(cx: &Cx<'p>, term: Term<'p>) -> Bif<u32> {
    phash2(cx, term, 1 << 27)
}
