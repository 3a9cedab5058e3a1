//! References and unique integers.

use beamc_term::{Reference, Term};
use beamc_vm::{Bif, Cx, OrBadarg, time};

use crate::options::{self, set};

beamc_vm::natives! {
    "erlang" {
        "make_ref"/0 => |_: &_| Ok(Reference::unique()),
        "unique_integer"/0 => |cx: &_| unique_integer(cx, Term::NIL),
        "unique_integer"/1 => unique_integer,
    }
}

fn unique_integer<'p>(_: &Cx<'p>, modifiers: Term<'p>) -> Bif<i64> {
    let (mut is_positive, mut is_monotonic) = (false, false);
    let parsed = options::each(modifiers, |modifier| match modifier {
        ("positive", None) => set(&mut is_positive, true),
        ("monotonic", None) => set(&mut is_monotonic, true),
        _ => None,
    });
    parsed.or_badarg()?;
    Ok(next_integer(is_positive, is_monotonic))
}

#[inline]
pub fn next_integer(is_positive: bool, is_monotonic: bool) -> i64 {
    let number = match is_monotonic {
        true => time::next_in_order(),
        false => Reference::unique().id as i64,
    };
    number + if is_positive { 0 } else { time::LOWEST_UNIQUE_INTEGER }
}
