//! The `math` module. The C library does the work, as on BEAM, unless `math_on_musl` comes closer to it.

use beamc_term::{Term, number};
use beamc_vm::{Bif, Cx, Stop, natives};

use crate::symbols::libm;

natives! {
    "math" {
        "acos"/1 => acos,
        "acosh"/1 => acosh,
        "asin"/1 => asin,
        "asinh"/1 => asinh,
        "atan"/1 => atan,
        "atan2"/2 => atan2,
        "atanh"/1 => atanh,
        "ceil"/1 => ceil,
        "cos"/1 => cos,
        "cosh"/1 => cosh,
        "erf"/1 => erf,
        "erfc"/1 => erfc,
        "exp"/1 => exp,
        "floor"/1 => floor,
        "fmod"/2 => fmod,
        "log"/1 => log,
        "log10"/1 => log10,
        "log2"/1 => log2,
        "pow"/2 => pow,
        "sin"/1 => sin,
        "sinh"/1 => sinh,
        "sqrt"/1 => sqrt,
        "tan"/1 => tan,
        "tanh"/1 => tanh,
    }
}

#[inline]
fn argument(term: Term<'_>) -> Bif<f64> {
    number::to_float(term)
        .ok_or_else(|| if term.is_number() { Stop::BADARITH } else { Stop::BADARG })
}

macro_rules! functions {
    ($($name:ident($($argument:ident),+) => $function:expr,)*) => {$(
        fn $name<'p>(_: &Cx<'p>, $($argument: Term<'p>),+) -> Bif<f64> {
            Some($function($(argument($argument)?),+)).filter(|y| y.is_finite()).ok_or(Stop::BADARITH)
        }
    )*};
}

functions! {
    acos(x) => libm::acos,
    acosh(x) => libm::acosh,
    asin(x) => libm::asin,
    asinh(x) => libm::asinh,
    atan(x) => libm::atan,
    atan2(y, x) => libm::atan2,
    atanh(x) => libm::atanh,
    ceil(x) => f64::ceil,
    cos(x) => libm::cos,
    cosh(x) => libm::cosh,
    erf(x) => libm::erf,
    erfc(x) => libm::erfc,
    exp(x) => f64::exp,
    floor(x) => f64::floor,
    fmod(x, y) => <f64 as std::ops::Rem>::rem,
    log(x) => f64::ln,
    log10(x) => libm::log10,
    log2(x) => f64::log2,
    pow(x, y) => f64::powf,
    sin(x) => libm::sin,
    sinh(x) => libm::sinh,
    sqrt(x) => f64::sqrt,
    tan(x) => libm::tan,
    tanh(x) => libm::tanh,
}
