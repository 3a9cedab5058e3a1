//! Arithmetic, comparison and Boolean operators, and the guard BIFs on numbers.

use beamc_term::Term;
use beamc_term::number::{self, NumberError, Outcome};
use beamc_vm::{Bif, Cx, OrBadarg, Stop, natives};

use crate::work::Charge;

natives! {
    "erlang" {
        "+"/1 => plus,
        "-"/1 => negate,
        "+"/2 => add,
        "-"/2 => subtract,
        "*"/2 => multiply,
        "/"/2 => divide,
        "div"/2 => quotient,
        "rem"/2 => remainder,
        "band"/2 => bit_and,
        "bor"/2 => bit_or,
        "bxor"/2 => bit_xor,
        "bnot"/1 => bit_not,
        "bsl"/2 => shift_left,
        "bsr"/2 => shift_right,
        "abs"/1 => abs,
        "float"/1 => float,
        "ceil"/1 => ceil,
        "floor"/1 => floor,
        "round"/1 => round,
        "trunc"/1 => trunc,
        "=="/2 => equal,
        "/="/2 => unequal,
        "=:="/2 => exactly_equal,
        "=/="/2 => exactly_unequal,
        "<"/2 => less,
        "=<"/2 => less_or_equal,
        ">"/2 => greater,
        ">="/2 => greater_or_equal,
        "min"/2 => min,
        "max"/2 => max,
        "and"/2 => and,
        "or"/2 => or,
        "xor"/2 => xor,
        "not"/1 => not,
    }
    "erts_internal" {
        "cmp_term"/2 => compare_exactly,
    }
}

#[inline]
fn arithmetic(outcome: Outcome<'_>) -> Bif<Term<'_>> {
    outcome.map_err(|error| match error {
        NumberError::Invalid => Stop::BADARITH,
        NumberError::TooLarge => Stop::SYSTEM_LIMIT,
    })
}

macro_rules! binary_operators {
    ($($name:ident => $operation:ident,)*) => {$(
        #[inline]
        fn $name<'p>(cx: &Cx<'p>, a: Term<'p>, b: Term<'p>) -> Bif<Term<'p>> {
            if let Some(big) = a.as_big() {
                cx.charge_items(big.digits.len());
            }
            arithmetic(number::$operation(cx.heap(), a, b))
        }
    )*};
}

binary_operators! {
    add => add,
    subtract => subtract,
    multiply => multiply,
    divide => divide,
    quotient => quotient,
    remainder => remainder,
    bit_and => and,
    bit_or => or,
    bit_xor => xor,
    shift_left => shift_left,
    shift_right => shift_right,
}

fn plus<'p>(_: &Cx<'p>, a: Term<'p>) -> Bif<Term<'p>> {
    if a.is_number() { Ok(a) } else { Err(Stop::BADARITH) }
}

fn negate<'p>(cx: &Cx<'p>, a: Term<'p>) -> Bif<Term<'p>> {
    arithmetic(number::negate(cx.heap(), a))
}

fn bit_not<'p>(cx: &Cx<'p>, a: Term<'p>) -> Bif<Term<'p>> {
    arithmetic(number::not(cx.heap(), a))
}

fn abs<'p>(cx: &Cx<'p>, a: Term<'p>) -> Bif<Term<'p>> {
    number::absolute(cx.heap(), a).or_badarg()
}

fn float<'p>(_: &Cx<'p>, a: Term<'p>) -> Bif<f64> {
    number::to_float(a).or_badarg()
}

macro_rules! roundings {
    ($($name:ident)*) => {$(
        fn $name<'p>(cx: &Cx<'p>, a: Term<'p>) -> Bif<Term<'p>> {
            match a.as_float() {
                Some(value) => Ok(number::truncate(cx.heap(), value.$name())),
                None => a.is_integer().then_some(a).or_badarg(),
            }
        }
    )*};
}

roundings!(ceil floor round trunc);

macro_rules! comparisons {
    ($($name:ident => $test:ident,)*) => {$(
        fn $name<'p>(_: &Cx<'p>, a: Term<'p>, b: Term<'p>) -> Bif<bool> {
            Ok(a.compare(b).$test())
        }
    )*};
}

comparisons! {
    equal => is_eq,
    unequal => is_ne,
    less => is_lt,
    less_or_equal => is_le,
    greater => is_gt,
    greater_or_equal => is_ge,
}

fn exactly_equal<'p>(_: &Cx<'p>, a: Term<'p>, b: Term<'p>) -> Bif<bool> {
    Ok(a == b)
}

fn exactly_unequal<'p>(_: &Cx<'p>, a: Term<'p>, b: Term<'p>) -> Bif<bool> {
    Ok(a != b)
}

fn compare_exactly<'p>(_: &Cx<'p>, a: Term<'p>, b: Term<'p>) -> Bif<i8> {
    Ok(a.compare_exact(b) as i8)
}

fn min<'p>(_: &Cx<'p>, a: Term<'p>, b: Term<'p>) -> Bif<Term<'p>> {
    Ok(if a.compare(b).is_le() { a } else { b })
}

fn max<'p>(_: &Cx<'p>, a: Term<'p>, b: Term<'p>) -> Bif<Term<'p>> {
    Ok(if a.compare(b).is_ge() { a } else { b })
}

fn and(_: &Cx<'_>, a: bool, b: bool) -> Bif<bool> {
    Ok(a & b)
}

fn or(_: &Cx<'_>, a: bool, b: bool) -> Bif<bool> {
    Ok(a | b)
}

fn xor(_: &Cx<'_>, a: bool, b: bool) -> Bif<bool> {
    Ok(a ^ b)
}

fn not(_: &Cx<'_>, a: bool) -> Bif<bool> {
    Ok(!a)
}
