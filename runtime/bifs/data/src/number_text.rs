//! Numbers to and from lists and binaries.

use beamc_term::number::{self, FloatFormat, FloatText, Integer, NumberError};
use beamc_term::{Term, atom};
use beamc_vm::{Bif, Cx, OrBadarg, Stop, natives};

use crate::text;
use crate::work::Charge;

natives! {
    "erlang" {
        "integer_to_list"/1 => decimal_to_list,
        "integer_to_list"/2 => integer_to_list,
        "integer_to_binary"/1 => decimal_to_binary,
        "integer_to_binary"/2 => integer_to_binary,
        "float_to_list"/1 => float_to_list_plain,
        "float_to_list"/2 => float_to_list,
        "float_to_binary"/1 => float_to_binary_plain,
        "float_to_binary"/2 => float_to_binary,
        "list_to_float"/1 => list_to_float,
        "binary_to_float"/1 => binary_to_float,
    }
    "erts_internal" {
        "binary_to_integer"/2 => binary_to_integer,
        "list_to_integer"/2 => list_to_integer,
    }
    "string" {
        "list_to_float"/1 => leading_float,
    }
}

const DECIMAL: Term<'static> = Term::small(10);

#[inline]
fn radix(term: Term<'_>) -> Option<u32> {
    term.as_small().filter(|radix| (2..=36).contains(radix)).map(|radix| radix as u32)
}

#[inline]
fn integer_text<'p>(
    cx: &Cx<'p>,
    value: Term<'p>,
    base: Term<'p>,
    make: impl FnOnce(&[u8]) -> Term<'p>,
) -> Bif<Term<'p>> {
    let (value, radix) = Integer::of(value).zip(radix(base)).or_badarg()?;
    Ok(number::with_integer_text(value, radix, |text| {
        cx.charge_items(text.len());
        make(text)
    }))
}

#[inline]
fn integer_to_list<'p>(cx: &Cx<'p>, value: Term<'p>, base: Term<'p>) -> Bif<Term<'p>> {
    integer_text(cx, value, base, |text| cx.heap().byte_list(text, Term::NIL))
}

#[inline]
fn integer_to_binary<'p>(cx: &Cx<'p>, value: Term<'p>, base: Term<'p>) -> Bif<Term<'p>> {
    integer_text(cx, value, base, |text| cx.heap().binary(text))
}

fn decimal_to_list<'p>(cx: &Cx<'p>, value: Term<'p>) -> Bif<Term<'p>> {
    integer_to_list(cx, value, DECIMAL)
}

fn decimal_to_binary<'p>(cx: &Cx<'p>, value: Term<'p>) -> Bif<Term<'p>> {
    integer_to_binary(cx, value, DECIMAL)
}

/// Gives `big` only beyond the limit, for which the caller in `erlang` raises `system_limit`.
fn binary_to_integer<'p>(cx: &Cx<'p>, binary: Term<'p>, base: Term<'p>) -> Bif<Term<'p>> {
    let Some((text, radix)) = binary.as_binary().zip(radix(base)) else {
        return Ok(atom!("badarg").term());
    };
    cx.charge_items(text.len());
    Ok(number::parse_integer(cx.heap(), &text, radix).unwrap_or_else(|error| match error {
        NumberError::Invalid => atom!("badarg").term(),
        NumberError::TooLarge => atom!("big").term(),
    }))
}

/// `{Integer, Rest}`, or an atom that says why not.
fn list_to_integer<'p>(cx: &Cx<'p>, list: Term<'p>, base: Term<'p>) -> Bif<Term<'p>> {
    let radix = match radix(base) {
        _ if !list.is_list() => return Ok(atom!("not_a_list").term()),
        _ if list.is_nil() => return Ok(atom!("no_integer").term()),
        None => return Ok(atom!("badarg").term()),
        Some(radix) => radix,
    };
    let text = text::prefix(list, |index, byte| {
        number::digit_value(byte, radix).is_some() || index == 0 && matches!(byte, b'+' | b'-')
    });
    cx.charge_items(text.len());
    Ok(match number::parse_integer(cx.heap(), &text, radix) {
        Ok(value) => cx.heap().make((value, text::skip(list, text.len()))),
        Err(NumberError::Invalid) => atom!("no_integer").term(),
        Err(NumberError::TooLarge) => atom!("big").term(),
    })
}

#[inline]
fn float_format(options: Term<'_>) -> Bif<FloatFormat> {
    const DEFAULT_DECIMALS: usize = 20;
    /// What C's `printf` takes a negative precision for.
    const PRINTF_DECIMALS: usize = 6;
    let mut format = Some(FloatFormat::Scientific { decimals: DEFAULT_DECIMALS });
    let mut compact = false;
    for option in options.try_items() {
        let option = option.or_badarg()?;
        let counted = option.as_array().and_then(|[name, count]| Some((name, count.as_small()?)));
        match counted.map(|(name, count)| (name, usize::try_from(count).ok())) {
            None if option == atom!("short") => format = Some(FloatFormat::Short),
            None if option == atom!("compact") => compact = true,
            Some((name, decimals)) if name == atom!("decimals") => {
                format = decimals.map(|decimals| FloatFormat::Fixed { decimals, compact: false });
            }
            Some((name, decimals)) if name == atom!("scientific") => {
                format =
                    Some(FloatFormat::Scientific { decimals: decimals.unwrap_or(PRINTF_DECIMALS) });
            }
            _ => return Err(Stop::BADARG),
        }
    }
    Ok(match format.or_badarg()? {
        FloatFormat::Fixed { decimals, .. } => FloatFormat::Fixed { decimals, compact },
        other => other,
    })
}

fn float_to_list<'p>(cx: &Cx<'p>, value: f64, options: Term<'p>) -> Bif<Term<'p>> {
    FloatText::with(value, float_format(options)?, |text| cx.heap().byte_list(text, Term::NIL))
        .or_badarg()
}

fn float_to_binary<'p>(cx: &Cx<'p>, value: f64, options: Term<'p>) -> Bif<Term<'p>> {
    FloatText::with(value, float_format(options)?, |text| cx.heap().binary(text)).or_badarg()
}

fn float_to_list_plain<'p>(cx: &Cx<'p>, value: f64) -> Bif<Term<'p>> {
    float_to_list(cx, value, Term::NIL)
}

fn float_to_binary_plain<'p>(cx: &Cx<'p>, value: f64) -> Bif<Term<'p>> {
    float_to_binary(cx, value, Term::NIL)
}

fn list_to_float<'p>(_: &Cx<'p>, list: Term<'p>) -> Bif<f64> {
    text::latin1(list).and_then(|text| number::parse_float(&text)).or_badarg()
}

fn binary_to_float<'p>(_: &Cx<'p>, binary: Term<'p>) -> Bif<f64> {
    binary.as_binary().and_then(|text| number::parse_float(&text)).or_badarg()
}

/// `{Float, Rest}` or `{error, Why}`.
fn leading_float<'p>(cx: &Cx<'p>, list: Term<'p>) -> Bif<(Term<'p>, Term<'p>)> {
    // A float has at most two signs, a point and an `e`, so a long list of numbers is not read on.
    let mut marks = 0;
    let text = text::prefix(list, |_, byte| {
        marks += usize::from(!byte.is_ascii_digit());
        marks <= 4
    });
    let length = number::float_prefix(&text).unwrap_or(0);
    Ok(match number::parse_float(&text[..length]) {
        Some(value) => (cx.heap().float(value), text::skip(list, length)),
        None if list.is_list() => (atom!("error").term(), atom!("no_float").term()),
        None => (atom!("error").term(), atom!("not_a_list").term()),
    })
}
