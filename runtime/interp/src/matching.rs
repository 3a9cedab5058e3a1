//! Matching bitstrings.
#![allow(unsafe_code)]

use beamc_abi::bits::{CONTEXT_HEADER, SLICE_END, SLICE_START};
use beamc_term::{Bits, Term, saturating_usize};

use crate::machine::Machine;
use crate::op::{MatchStep, Operand, Size};
use crate::run::{field, has_header};

/// Takes `length` bits off the front of `rest`.
#[inline(always)]
fn take<'p>(rest: &mut Bits<'p>, length: usize) -> Option<Bits<'p>> {
    let front = rest.part(0, length)?;
    *rest = rest.part(length, rest.bit_len() - length)?;
    Some(front)
}

#[inline(always)]
fn is_multiple(bits: usize, unit: u16) -> bool {
    match unit {
        0 | 1 => true,
        8 => bits.is_multiple_of(8),
        _ => bits.is_multiple_of(unit.into()),
    }
}

impl<'p> Machine<'p> {
    /// `None` if the term is not a bitstring.
    #[inline]
    pub fn match_context(&self, term: Term<'p>) -> Option<Term<'p>> {
        if has_header(term, CONTEXT_HEADER) {
            return Some(term);
        }
        let context = self.heap.slice(term.as_bits()?);
        // SAFETY: a context is a slice with another header, and nobody else has seen this one.
        unsafe { *field(context, 0) = CONTEXT_HEADER };
        Some(context)
    }

    #[inline]
    pub fn position(&self, context: Operand) -> Term<'p> {
        Term::small(self.get(context).as_bits().map_or(0, Bits::bit_len) as i64)
    }

    #[inline]
    pub fn set_position(&mut self, context: Operand, position: Operand) {
        let (context, left) = (self.get(context), self.get(position).as_small().unwrap_or(0));
        // SAFETY: the position was taken from this context.
        unsafe { *field(context, SLICE_START) = *field(context, SLICE_END) - left as u64 };
    }

    #[inline(always)]
    fn segment(&self, rest: &mut Bits<'p>, size: Size) -> Option<Bits<'p>> {
        let length = match size {
            Size::Fixed(bits) => saturating_usize(bits),
            Size::Scaled { size, unit } => {
                usize::try_from(self.get(size).as_small()?).ok()?.checked_mul(unit.into())?
            }
            Size::Rest { unit } => Some(rest.bit_len()).filter(|&bits| is_multiple(bits, unit))?,
        };
        take(rest, length)
    }

    /// The context moves on only if every step succeeds.
    #[inline(never)]
    pub fn match_steps(&mut self, context: Term<'p>, steps: &[MatchStep]) -> Option<()> {
        let (heap, mut rest) = (self.heap, context.as_bits()?);
        let require = |holds: bool| holds.then_some(());
        for step in steps {
            match *step {
                MatchStep::AtLeast { bits, unit } => {
                    require(is_multiple(
                        rest.bit_len().checked_sub(saturating_usize(bits))?,
                        unit,
                    ))?;
                }
                MatchStep::Exactly { bits } => require(rest.bit_len() as u64 == bits)?,
                MatchStep::Skip { size } => _ = self.segment(&mut rest, size)?,
                MatchStep::Integer { size, flags, dst } => {
                    let bits = self.segment(&mut rest, size)?;
                    self.set(dst, bits.integer(heap, flags.little, flags.signed)?);
                }
                MatchStep::Float { size, little, dst } => {
                    let value = self.segment(&mut rest, size)?.float(little)?;
                    self.set(dst, heap.float(value));
                }
                MatchStep::Bits { size, dst } => {
                    let bits = self.segment(&mut rest, size)?;
                    self.set(dst, heap.slice(bits));
                }
                MatchStep::Character { form, little, dst } => {
                    let (character, length) = rest.character(form, little)?;
                    take(&mut rest, length)?;
                    self.set(dst, heap.make(character));
                }
                MatchStep::Tail { dst } => self.set(dst, heap.slice(rest)),
                MatchStep::Equal { bits, value } => {
                    let found =
                        take(&mut rest, saturating_usize(bits))?.integer(heap, false, false)?;
                    require(found.as_int() == Some(value))?;
                }
                MatchStep::String { text } => {
                    let text = self.get(text).as_bits()?;
                    require(take(&mut rest, text.bit_len())? == text)?;
                }
            }
        }
        // SAFETY: the context is a slice, and the address is within it.
        unsafe { *field(context, SLICE_START) = rest.address() };
        Some(())
    }
}
