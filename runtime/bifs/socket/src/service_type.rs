//! The type-of-service byte of IPv4. From OTP 29 on it is also given in its two readings: as a
//! precedence and a type (RFC 1349), and as a code point (RFC 2474).

use beamc_term::{Heap, Term};
use beamc_vm::settings::{self, Release};

use crate::names::{Names, field, named, record};

/// In bits 1 to 4.
const TYPES: Names =
    Names(&[("lowdelay", 8), ("throughput", 4), ("reliability", 2), ("mincost", 1)]);

/// In bits 5 to 7.
const PRECEDENCES: Names = Names(&[
    ("routine", 0),
    ("priority", 1),
    ("immediate", 2),
    ("flash", 3),
    ("flashoverride", 4),
    ("critical_ecp", 5),
    ("internetcontrol", 6),
    ("netcontrol", 7),
]);

/// In bits 2 to 7.
const CODE_POINTS: Names = Names(&[
    ("cs0", 0),
    ("le", 1),
    ("cs1", 8),
    ("af11", 10),
    ("af12", 12),
    ("af13", 14),
    ("cs2", 16),
    ("af21", 18),
    ("af22", 20),
    ("af23", 22),
    ("cs3", 24),
    ("af31", 26),
    ("af32", 28),
    ("af33", 30),
    ("cs4", 32),
    ("af41", 34),
    ("af42", 36),
    ("af43", 38),
    ("cs5", 40),
    ("voice_admit", 44),
    ("nqb", 45),
    ("ef", 46),
    ("cs6", 48),
    ("cs7", 56),
]);

fn has_readings() -> bool {
    settings::release() >= Release::Otp29
}

pub fn decode(term: Term<'_>) -> Option<i32> {
    if let Some(name) = term.as_atom().map(|name| name.name()) {
        let code_point = || CODE_POINTS.number(name).filter(|_| has_readings()).map(|it| it << 2);
        return TYPES.number(name).map(|type_| type_ << 1).or_else(code_point);
    }
    let Some(type_) = field(term, "tos").filter(|_| has_readings()) else { return term.as_int() };
    let type_ = if type_ == named("default") { 0 } else { TYPES.decode(type_)? };
    Some((PRECEDENCES.decode(field(term, "precedence")?)? & 7) << 5 | (type_ & 15) << 1)
}

pub fn encode(heap: &Heap, value: i32) -> Term<'_> {
    let (precedence, type_) = (value >> 5 & 7, value >> 1 & 15);
    if !has_readings() {
        return TYPES.name(type_).unwrap_or(heap.make(value));
    }
    // OTP reports a precedence by name only if it is `routine`.
    let precedence = if precedence == 0 { PRECEDENCES.encode(0) } else { heap.make(precedence) };
    let type_ = if type_ == 0 { named("default").term() } else { TYPES.encode(type_) };
    let fields = [
        ("native", heap.make(value)),
        ("tos", record(heap, [("precedence", precedence), ("tos", type_)])),
        ("dscp", CODE_POINTS.encode(value >> 2 & 63)),
    ];
    record(heap, fields)
}
