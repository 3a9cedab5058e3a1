//! Elliptic curves, which crypto.erl gives as `{Definition, Name}`.

use std::borrow::Cow;

use beamc_term::Term;
use openssl::bn::BigNum;
use openssl::error::ErrorStack;

use crate::failure::{Failure, OrFailure, Result};
use crate::library::{self, Key, Parameter, Value};
use crate::numbers::number_of;
use crate::{binary_of, name_of};

/// OpenSSL's limit.
const MAX_FIELD_BITS: i32 = 661;

pub struct Curve<'p> {
    form: Form<'p>,
    /// The length to which private keys are padded.
    pub order_bytes: usize,
}

enum Form<'p> {
    /// Many named curves have faster code of their own.
    Named(&'static str),
    Explicit {
        field_type: &'static str,
        /// The field's modulus, the coefficients `a` and `b`, the order and the cofactor.
        numbers: [BigNum; 5],
        generator: Cow<'p, [u8]>,
        seed: Option<Cow<'p, [u8]>>,
    },
}

impl<'p> Curve<'p> {
    pub fn read(curve: Term<'p>) -> Result<Curve<'p>> {
        let [definition, name] = curve.as_array().or_error("Tuple arity 2 expected.")?;
        let [field, equation, generator, order, cofactor] =
            definition.as_array().or_error_in(1, "Bad curve def. Expect 5-tuple.")?;
        let order_bytes = binary_of(order).or_error_in(1, "Bad order")?.len();
        let name = name_of(name);
        if library::is_curve_name(name) {
            return Ok(Curve { form: Form::Named(name), order_bytes });
        }
        let number = |term, complaint| number_of(term).or_error_in(1, complaint);
        let generator = binary_of(generator).or_error_in(1, "Bad Generator (Point)")?;
        (name_of(cofactor) != "none").or_error_in(1, "Cofactor must be != none")?;
        let (order, cofactor) = (number(order, "Bad order")?, number(cofactor, "Bad cofactor")?);
        let [a, b, seed] = equation.as_array().or_error_in(1, "Bad Prime")?;
        let (a, b) = (number(a, "Bad a")?, number(b, "Bad b")?);
        let (field_type, modulus) = match *field.as_tuple().or_error_in(1, "Bad Field")? {
            [tag, prime] if name_of(tag) == "prime_field" => {
                ("prime-field", number(prime, "Bad p (Prime)")?)
            }
            [tag, degree, basis] if name_of(tag) == "characteristic_two_field" => {
                ("characteristic-two-field", polynomial(degree, basis)?)
            }
            _ => return Err(Failure::error(Some(1), "Bad field-type")),
        };
        let (numbers, seed) = ([modulus, a, b, order, cofactor], binary_of(seed));
        Ok(Curve { form: Form::Explicit { field_type, numbers, generator, seed }, order_bytes })
    }

    pub fn parameters(&self) -> Vec<Parameter<'_>> {
        match &self.form {
            Form::Named(name) => vec![(c"group", Value::Text(name))],
            Form::Explicit { field_type, numbers, generator, seed } => {
                let names = [c"p", c"a", c"b", c"order", c"cofactor"];
                let numbers = names.into_iter().zip(numbers.iter().map(|n| Value::Number(n)));
                let rest = [
                    (c"field-type", Value::Text(field_type)),
                    (c"generator", Value::Bytes(generator)),
                ];
                let seed = seed.as_deref().map(|seed| (c"seed", Value::Bytes(seed)));
                numbers.chain(rest).chain(seed).collect()
            }
        }
    }

    pub fn public_key(&self, point: &[u8]) -> std::result::Result<Key, ErrorStack> {
        self.key((c"pub", Value::Bytes(point)))
    }

    pub fn private_key(&self, scalar: &BigNum) -> std::result::Result<Key, ErrorStack> {
        self.key((c"priv", Value::Number(scalar)))
    }

    fn key(&self, part: Parameter<'_>) -> std::result::Result<Key, ErrorStack> {
        let mut parts = self.parameters();
        parts.push(part);
        Key::import("EC", &parts)
    }
}

/// The trinomial or pentanomial of a binary field, with a bit for each of its terms.
fn polynomial(degree: Term<'_>, basis: Term<'_>) -> Result<BigNum> {
    let degree = degree.as_int().filter(|&degree: &i32| degree <= MAX_FIELD_BITS);
    let degree = degree.or_error_in(1, "Bad field-bits (M)")?;
    if name_of(basis) == "onbasis" {
        return Err(Failure::notsup(Some(1), "'onbasis' not supported"));
    }
    let middle = match basis.as_tuple().and_then(<[_]>::split_first) {
        Some((&tag, middle @ [_])) if name_of(tag) == "tpbasis" => middle,
        Some((&tag, middle @ [_, _, _])) if name_of(tag) == "ppbasis" => middle,
        _ => return Err(Failure::error(Some(1), "Bad last field")),
    };
    let powers = [Some(0)].into_iter().chain(middle.iter().map(|power| power.as_int()));
    let powers: Option<Vec<i32>> = powers.chain([Some(degree)]).collect();
    let powers = powers.filter(|powers| powers.is_sorted_by(|low, high| low < high));
    let mut polynomial = BigNum::new()?;
    for power in powers.or_error_in(1, "Bad basis")? {
        polynomial.set_bit(power)?;
    }
    Ok(polynomial)
}
