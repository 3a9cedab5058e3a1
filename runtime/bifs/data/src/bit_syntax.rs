//! The parts of the bit syntax that generated code leaves to the runtime.

use beamc_abi::bits::{FLAG_LITTLE, FLAG_SIGNED};
use beamc_term::bit_syntax::{self, BuildError};
use beamc_term::{Bits, Term, atom};
use beamc_vm::{Bif, Counted, Cx, OrBadarg, Stop, instructions};

use crate::symbols::BitAddress;
use crate::work::Charge;

instructions! {
    "bits_integer" => integer,
    "bits_float" => float,
    "bits_build" => build,
    "bits_writable" => writable,
}

fn integer<'p>(cx: &Cx<'p>, start: BitAddress<'p>, bits: u64, flags: u64) -> Bif<Term<'p>> {
    start
        .bits(bits)
        .integer(cx.heap(), flags & FLAG_LITTLE != 0, flags & FLAG_SIGNED != 0)
        .or_badarg()
}

fn float<'p>(_: &Cx<'p>, start: BitAddress<'p>, bits: u64, flags: u64) -> Bif<f64> {
    start.bits(bits).float(flags & FLAG_LITTLE != 0).or_badarg()
}

fn build<'p>(cx: &Cx<'p>, Counted(segments): Counted<'p, 3>) -> Bif<Term<'p>> {
    let built = bit_syntax::build(cx.heap(), segments).map_err(|error| failure(cx, error))?;
    // What the first segment holds is seldom copied.
    let size = |term: Term| term.as_bits().map_or(0, Bits::byte_len);
    cx.charge_bytes(
        size(built).saturating_sub(segments.first().map_or(0, |&[_, value, _]| size(value))),
    );
    Ok(built)
}

#[cold]
fn failure<'p>(cx: &Cx<'p>, error: BuildError<'p>) -> Stop {
    let info = cx.heap().map([
        (atom!("cause").term(), error.cause(cx.heap())),
        (atom!("function").term(), atom!("format_bs_fail").term()),
        (atom!("module").term(), atom!("erl_erts_errors").term()),
    ]);
    cx.error_with_info(error.reason(), info.term())
}

fn writable<'p>(cx: &Cx<'p>, hint: Term<'p>) -> Bif<Term<'p>> {
    Ok(bit_syntax::writable(cx.heap(), hint))
}
