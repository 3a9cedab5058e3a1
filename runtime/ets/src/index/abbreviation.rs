//! A number that orders keys nearly as they order themselves, so that most steps of a tree search
//! need not leave the node. It is the start of an encoding whose bytes sort as the terms do.

use beamc_term::{Term, View};

/// If `a < b` then `abbreviate(a) <= abbreviate(b)`, and if `a == b` the two are the same.
pub type Abbreviation = [u64; 2];

/// The first byte of each kind of term, in their order.
mod tag {
    pub const FAR_BELOW_ZERO: u8 = 0x00;
    /// Less the number of bytes that follow.
    pub const NEGATIVE: u8 = 0x09;
    /// Plus the number of bytes that follow.
    pub const NATURAL: u8 = 0x0A;
    pub const FAR_ABOVE_ZERO: u8 = 0x13;
    pub const ATOM: u8 = 0x20;
    pub const REFERENCE: u8 = 0x21;
    pub const FUN: u8 = 0x22;
    pub const PORT: u8 = 0x23;
    pub const PID: u8 = 0x24;
    /// Plus the arity.
    pub const TUPLE: u8 = 0x30;
    pub const LARGE_TUPLE: u8 = 0x7E;
    pub const RECORD: u8 = 0x7F;
    pub const MAP: u8 = 0x80;
    pub const NIL: u8 = 0x81;
    pub const CONS: u8 = 0x82;
    pub const BITS: u8 = 0x83;
    /// Above whatever can follow the term so far: it has a fraction, or more characters.
    pub const AND_MORE: u8 = 0xFF;
}

/// Small integers are in this range, and big ones outside it.
const NEAR_ZERO: std::ops::Range<f64> = -((1u64 << 61) as f64)..(1u64 << 61) as f64;

#[inline]
pub fn abbreviate(key: Term<'_>) -> Abbreviation {
    let mut writer = Writer { bits: 0, room: u128::BITS };
    writer.term(key);
    [(writer.bits >> 64) as u64, writer.bits as u64]
}

struct Writer {
    bits: u128,
    room: u32,
}

/// Each method gives `None` when nothing more may be written: the room is gone, or what was
/// written does not tell the term from others.
impl Writer {
    #[inline]
    fn term(&mut self, term: Term<'_>) -> Option<()> {
        match term.as_small() {
            Some(value) => self.integer(value),
            None => self.other(term),
        }
    }

    fn other(&mut self, term: Term<'_>) -> Option<()> {
        match term.view() {
            View::Small(value) => self.integer(value),
            View::Float(value) if NEAR_ZERO.contains(&value) => {
                self.integer(value.floor() as i64)?;
                if value.fract() == 0.0 { Some(()) } else { self.last(tag::AND_MORE) }
            }
            View::Float(value) => self.far(value < 0.0),
            View::Big(big) => self.far(big.negative),
            View::Atom(atom) => {
                self.byte(tag::ATOM)?;
                for byte in atom.name().bytes() {
                    self.byte(byte)?;
                    if byte == 0 {
                        return self.last(tag::AND_MORE);
                    }
                }
                self.byte(0)
            }
            View::Reference(_) | View::ExternalReference(_) => self.last(tag::REFERENCE),
            View::Fun(_) => self.last(tag::FUN),
            View::Port(_) | View::ExternalPort(_) => self.last(tag::PORT),
            View::Pid(_) | View::ExternalPid(_) => self.last(tag::PID),
            View::Tuple(elements)
                if elements.len() < usize::from(tag::LARGE_TUPLE - tag::TUPLE) =>
            {
                self.byte(tag::TUPLE + elements.len() as u8)?;
                elements.iter().try_for_each(|&element| self.term(element))
            }
            View::Tuple(_) => self.last(tag::LARGE_TUPLE),
            View::Record(_) => self.last(tag::RECORD),
            View::Map(_) => self.last(tag::MAP),
            View::Nil => self.byte(tag::NIL),
            View::Cons(head, tail) => {
                self.byte(tag::CONS)?;
                self.term(head)?;
                self.term(tail)
            }
            View::Bits(bits) => {
                self.byte(tag::BITS)?;
                let start = bits.part(0, self.room as usize).unwrap_or(bits).bytes();
                start.iter().try_for_each(|&byte| self.byte(byte)).and(None)
            }
        }
    }

    #[inline]
    fn integer(&mut self, value: i64) -> Option<()> {
        let length = (64 - (value ^ value >> 63).leading_zeros()).div_ceil(8);
        let tag =
            if value < 0 { tag::NEGATIVE - length as u8 } else { tag::NATURAL + length as u8 };
        let digits = u128::from(value.cast_unsigned()) & ((1 << (length * 8)) - 1);
        self.put(u128::from(tag) << (length * 8) | digits, length * 8 + 8)
    }

    fn far(&mut self, is_negative: bool) -> Option<()> {
        self.last(if is_negative { tag::FAR_BELOW_ZERO } else { tag::FAR_ABOVE_ZERO })
    }

    fn last(&mut self, byte: u8) -> Option<()> {
        self.byte(byte).and(None)
    }

    #[inline]
    fn byte(&mut self, byte: u8) -> Option<()> {
        self.put(byte.into(), 8)
    }

    #[inline]
    fn put(&mut self, value: u128, width: u32) -> Option<()> {
        self.bits |= value << (u128::BITS - width) >> (u128::BITS - self.room);
        self.room = self.room.saturating_sub(width);
        (self.room > 0).then_some(())
    }
}
