//! References and unique integers.

use std::sync::atomic::{AtomicU64, Ordering};

use beamc_term::{Reference, Term};
use beamc_vm::{Bif, Cx, OrBadarg};

use crate::options::{self, set};

beamc_vm::natives! {
    "erlang" {
        "make_ref"/0 => |_: &_| Ok(Reference::unique()),
        "unique_integer"/0 => |cx: &_| unique_integer(cx, Term::NIL),
        "unique_integer"/1 => unique_integer,
    }
}

/// Where BEAM's integers start, unless they are to be positive.
const LOWEST: i64 = -(1 << 59);

fn unique_integer<'p>(_: &Cx<'p>, modifiers: Term<'p>) -> Bif<i64> {
    static LAST_MONOTONIC: AtomicU64 = AtomicU64::new(0);
    let (mut is_positive, mut is_monotonic) = (false, false);
    let parsed = options::each(modifiers, |modifier| match modifier {
        ("positive", None) => set(&mut is_positive, true),
        ("monotonic", None) => set(&mut is_monotonic, true),
        _ => None,
    });
    parsed.or_badarg()?;
    let number = match is_monotonic {
        true => LAST_MONOTONIC.fetch_add(1, Ordering::SeqCst) + 1,
        false => Reference::unique().id,
    };
    Ok(number as i64 + if is_positive { 0 } else { LOWEST })
}
