//! The functions of `math` whose last digit in musl often differs from glibc's, which BEAM uses.

mod erf;

pub use erf::{erf, erfc};
// glibc's nearly always round correctly. These always do.
pub use pxfm::{
    f_acos as acos, f_asin as asin, f_atan as atan, f_atan2 as atan2, f_cos as cos, f_sin as sin,
    f_tan as tan,
};

// For the rest, glibc has the formulas of Sun's fdlibm, and each step rounds.

/// From here on, `exp(-x)` is lost beside `exp(x)`.
const ONE_SIDED: f64 = 22.0;

pub fn cosh(x: f64) -> f64 {
    let x = x.abs();
    if x < 0.5 * std::f64::consts::LN_2 {
        let excess = x.exp_m1();
        1.0 + excess * excess / (2.0 * (1.0 + excess))
    } else if x < ONE_SIDED {
        0.5 * x.exp() + 0.5 / x.exp()
    } else {
        half_exp(x)
    }
}

pub fn sinh(x: f64) -> f64 {
    if x.abs() < ONE_SIDED { x.sinh() } else { half_exp(x.abs()).copysign(x) }
}

/// It may be finite where `exp` is not.
fn half_exp(x: f64) -> f64 {
    if x.exp().is_finite() {
        return 0.5 * x.exp();
    }
    let root = (0.5 * x).exp();
    0.5 * root * root
}

pub fn tanh(x: f64) -> f64 {
    let twice = 2.0 * x.abs();
    let magnitude = if twice >= 2.0 {
        1.0 - 2.0 / (twice.exp_m1() + 2.0)
    } else {
        let excess = (-twice).exp_m1();
        -excess / (excess + 2.0)
    };
    magnitude.copysign(x)
}

pub fn log10(x: f64) -> f64 {
    // Together they are log10(2). The first is short enough for its multiples to be exact.
    const HIGH: f64 = f64::from_bits(0x3fd3_4413_509f_6000);
    const LOW: f64 = f64::from_bits(0x3d59_fef3_11f1_2b36);
    // A fraction from 1 to 2, or from a half to 1 if `x` is below 1, so that the terms never cancel.
    let mut exponent = 0;
    let mut fraction = crate::symbols::libm::frexp(x, &mut exponent);
    if exponent > 0 {
        (fraction, exponent) = (2.0 * fraction, exponent - 1);
    }
    let exponent = f64::from(exponent);
    (exponent * LOW + std::f64::consts::LOG10_E * fraction.ln()) + exponent * HIGH
}
