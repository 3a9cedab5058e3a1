//! The Type chunk: what the Erlang compiler proved about operands.

use crate::cursor::Cursor;
use crate::error::Problem;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    /// The kinds of term that the value may be: a union of the constants below.
    pub kinds: u16,
    /// Inclusive bounds that hold if the value is a number.
    pub lower: Option<i64>,
    pub upper: Option<i64>,
    /// If the value is a bitstring, its length is a multiple of this.
    pub unit: u16,
}

impl Type {
    pub const ATOM: u16 = 1 << 0;
    /// A bitstring or a match context.
    pub const BITSTRING: u16 = 1 << 1;
    pub const CONS: u16 = 1 << 2;
    pub const FLOAT: u16 = 1 << 3;
    pub const FUN: u16 = 1 << 4;
    pub const INTEGER: u16 = 1 << 5;
    pub const MAP: u16 = 1 << 6;
    pub const NIL: u16 = 1 << 7;
    pub const PID: u16 = 1 << 8;
    pub const PORT: u16 = 1 << 9;
    pub const REFERENCE: u16 = 1 << 10;
    pub const TUPLE: u16 = 1 << 11;
    pub const RECORD: u16 = 1 << 12;
    pub const ANY: u16 = (1 << 13) - 1;
}

/// Types are only hints, so a table in another version's format counts as empty.
pub(crate) fn read(chunk: &mut Cursor<'_>) -> Result<Vec<Type>, Problem> {
    // An entry has a bit for each kind, and above those a flag for each field that follows.
    let every_kind = match chunk.u32()? {
        3 => Type::ANY & !Type::RECORD,
        4 => Type::ANY,
        _ => return Ok(Vec::new()),
    };
    let [has_lower, has_upper, has_unit] = [1, 2, 4].map(|flag| (every_kind + 1) * flag);
    chunk.table(|entry| {
        let bits = entry.u16()?;
        let mut bound =
            |flag| (bits & flag != 0).then(|| entry.array().map(i64::from_be_bytes)).transpose();
        let (lower, upper) = (bound(has_lower)?, bound(has_upper)?);
        let unit = if bits & has_unit != 0 { u16::from(entry.u8()?) + 1 } else { 1 };
        // What a compiler took for any term may be of a kind that came after it.
        let kinds = if bits & every_kind == every_kind { Type::ANY } else { bits & every_kind };
        Ok(Type { kinds, lower, upper, unit })
    })
}
