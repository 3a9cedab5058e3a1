//! The error function, by the rational approximations of fdlibm.
//!
//! The coefficients are Copyright (C) 1993 by Sun Microsystems, Inc. All rights reserved.
//! Developed at SunPro, a Sun Microsystems, Inc. business. Permission to use, copy, modify, and
//! distribute this software is freely granted, provided that this notice is preserved.

/// The coefficients of a numerator and a denominator, lowest power first.
struct Ratio(&'static [f64], &'static [f64]);

/// `erf(x) / x - 1`, in `x * x`.
const NEAR_ZERO: Ratio = Ratio(
    &[
        0.12837916709551256,
        -0.3250421072470015,
        -0.02848174957559851,
        -0.005770270296489442,
        -2.3763016656650163e-05,
    ],
    &[
        1.0,
        0.39791722395915535,
        0.0650222499887673,
        0.005081306281875766,
        0.00013249473800432164,
        -3.960228278775368e-06,
    ],
);
/// `erf(x) - ABOUT_ERF_OF_ONE`, in `x - 1`.
const NEAR_ONE: Ratio = Ratio(
    &[
        -0.0023621185607526594,
        0.41485611868374833,
        -0.3722078760357013,
        0.31834661990116175,
        -0.11089469428239668,
        0.035478304325618236,
        -0.002166375594868791,
    ],
    &[
        1.0,
        0.10642088040084423,
        0.540397917702171,
        0.07182865441419627,
        0.12617121980876164,
        0.01363708391202905,
        0.011984499846799107,
    ],
);
/// `log(x * erfc(x)) + x * x + 0.5625`, in `1 / (x * x)`.
const TAIL: Ratio = Ratio(
    &[
        -0.009864944034847148,
        -0.6938585727071818,
        -10.558626225323291,
        -62.375332450326006,
        -162.39666946257347,
        -184.60509290671104,
        -81.2874355063066,
        -9.814329344169145,
    ],
    &[
        1.0,
        19.651271667439257,
        137.65775414351904,
        434.56587747522923,
        645.3872717332679,
        429.00814002756783,
        108.63500554177944,
        6.570249770319282,
        -0.0604244152148581,
    ],
);
/// The same, from `FAR` on.
const FAR_TAIL: Ratio = Ratio(
    &[
        -0.0098649429247001,
        -0.799283237680523,
        -17.757954917754752,
        -160.63638485582192,
        -637.5664433683896,
        -1025.0951316110772,
        -483.5191916086514,
    ],
    &[
        1.0,
        30.33806074348246,
        325.7925129965739,
        1536.729586084437,
        3199.8582195085955,
        2553.0504064331644,
        474.52854120695537,
        -22.44095244658582,
    ],
);

const ABOUT_ERF_OF_ONE: f64 = 0.8450629115104675;
const SMALL: f64 = 0.84375;
const LARGE: f64 = 1.25;
const FAR: f64 = 1.0 / 0.35;

impl Ratio {
    /// musl uses Horner's rule. Summing the terms in pairs rounds as glibc does.
    #[inline]
    fn at(&self, x: f64) -> f64 {
        let (second, fourth) = (x * x, (x * x) * (x * x));
        let powers = [1.0, second, fourth, fourth * second, fourth * fourth];
        let sum = |coefficients: &[f64]| {
            let pairs =
                coefficients.chunks(2).map(|pair| pair[0] + x * pair.get(1).unwrap_or(&0.0));
            pairs.zip(powers).map(|(pair, power)| pair * power).sum::<f64>()
        };
        sum(self.0) / sum(self.1)
    }
}

pub fn erf(x: f64) -> f64 {
    match x.abs() {
        ..SMALL => x + x * NEAR_ZERO.at(x * x),
        size @ ..LARGE => (ABOUT_ERF_OF_ONE + NEAR_ONE.at(size - 1.0)).copysign(x),
        size => (1.0 - tail(size)).copysign(x),
    }
}

pub fn erfc(x: f64) -> f64 {
    match x {
        _ if x <= -LARGE => 2.0 - tail(-x),
        ..0.25 => 1.0 - erf(x),
        ..SMALL => 0.5 - (x * NEAR_ZERO.at(x * x) + (x - 0.5)),
        ..LARGE => (1.0 - ABOUT_ERF_OF_ONE) - NEAR_ONE.at(x - 1.0),
        _ => tail(x),
    }
}

/// `erfc`, from `LARGE` on.
fn tail(x: f64) -> f64 {
    let correction = match x {
        ..FAR => TAIL.at(1.0 / (x * x)),
        ..28.0 => FAR_TAIL.at(1.0 / (x * x)),
        _ => return 0.0,
    };
    // Half the digits of `x` have an exact square.
    let high = f64::from_bits(x.to_bits() & !0xffff_ffff);
    (-high * high - 0.5625).exp() * ((high - x) * (high + x) + correction).exp() / x
}
