//! The translation of the bit syntax.

use beamc_abi::bits::{Segment, SegmentKind};
use beamc_beam_file::{
    self as beam, BitFlags, Field, Label, MatchCommand, Register, Source, StringRef,
};
use beamc_term::bit_syntax::UtfForm;
use beamc_term::{Term, atom};

use crate::natives;
use crate::op::{MatchStep, Op, Operand, Size};
use crate::translate::{SCRATCH, Translator, failure, register};

impl Translator<'_, '_> {
    fn match_step(&mut self, context: Source, step: MatchStep, fail: Option<Label>) -> Op {
        Op::Match { to: failure(fail), context: self.source(context), steps: Box::new([step]) }
    }

    pub fn match_commands(
        &mut self,
        context: Source,
        commands: &[MatchCommand],
        fail: Option<Label>,
    ) -> Op {
        let steps = commands.iter().map(|command| match *command {
            MatchCommand::EnsureAtLeast { bits, unit } => MatchStep::AtLeast { bits, unit },
            MatchCommand::EnsureExactly { bits } => MatchStep::Exactly { bits },
            MatchCommand::Integer { bits, flags, dst, .. } => {
                MatchStep::Integer { size: Size::Fixed(bits), flags, dst: register(dst) }
            }
            MatchCommand::Binary { bits, dst, .. } => {
                MatchStep::Bits { size: Size::Fixed(bits), dst: register(dst) }
            }
            MatchCommand::GetTail { dst, .. } => MatchStep::Tail { dst: register(dst) },
            MatchCommand::Skip { bits } => MatchStep::Skip { size: Size::Fixed(bits) },
            MatchCommand::Equal { bits, value } => MatchStep::Equal { bits, value },
        });
        Op::Match { to: failure(fail), context: self.source(context), steps: steps.collect() }
    }

    pub fn match_field(
        &mut self,
        context: Source,
        field: Field,
        flags: BitFlags,
        dst: Option<Register>,
        fail: Option<Label>,
    ) -> Op {
        let (skips, dst, little) = (dst.is_none(), dst.map_or(SCRATCH, register), flags.little);
        let mut scaled = |size, unit| Size::Scaled { size: self.source(size), unit };
        let step = match field {
            Field::Integer { size, unit } | Field::Binary { size, unit } if skips => {
                MatchStep::Skip { size: scaled(size, unit) }
            }
            Field::Integer { size, unit } => {
                MatchStep::Integer { size: scaled(size, unit), flags, dst }
            }
            Field::Float { size, unit } => {
                MatchStep::Float { size: scaled(size, unit), little, dst }
            }
            Field::Binary { size, unit } => MatchStep::Bits { size: scaled(size, unit), dst },
            Field::All { unit } if skips => MatchStep::Skip { size: Size::Rest { unit } },
            Field::All { unit } => MatchStep::Bits { size: Size::Rest { unit }, dst },
            Field::Utf8 => MatchStep::Character { form: UtfForm::Utf8, little, dst },
            Field::Utf16 => MatchStep::Character { form: UtfForm::Utf16, little, dst },
            Field::Utf32 => MatchStep::Character { form: UtfForm::Utf32, little, dst },
        };
        self.match_step(context, step, fail)
    }

    fn string(&mut self, string: StringRef, bits: u32) -> Operand {
        self.constant(self.heap.bitstring(self.module.string(string), bits as usize))
    }

    pub fn match_string(
        &mut self,
        context: Source,
        string: StringRef,
        bits: u32,
        fail: Label,
    ) -> Op {
        let text = self.string(string, bits);
        self.match_step(context, MatchStep::String { text }, Some(fail))
    }

    pub fn match_tail(&mut self, context: Source, dst: Register) -> Op {
        self.match_step(context, MatchStep::Tail { dst: register(dst) }, None)
    }

    pub fn build_bits(
        &mut self,
        parts: &[beam::Segment],
        dst: Register,
        fail: Option<Label>,
    ) -> Op {
        let mut args = vec![self.constant(Term::small(parts.len() as i64))];
        for &part in parts {
            let (segment, value, size) = self.segment(part);
            args.extend([self.constant(Term::small(segment.pack())), value, size]);
        }
        self.runtime(natives::bits_build, &args, failure(fail), register(dst))
    }

    /// With its value and its size.
    fn segment(&mut self, part: beam::Segment) -> (Segment, Operand, Operand) {
        let [all, no_size] =
            [atom!("all"), atom!("undefined")].map(|atom| self.constant(atom.term()));
        match part {
            beam::Segment::String(text) => {
                let segment =
                    Segment { kind: SegmentKind::WholeBinary, little: false, unit: 8, number: 0 };
                (segment, self.string(text, text.len * 8), all)
            }
            beam::Segment::Append { value, unit, private, number } => {
                let kind = if private { SegmentKind::PrivateAppend } else { SegmentKind::Append };
                (Segment { kind, little: false, unit, number }, self.source(value), all)
            }
            beam::Segment::Value { value, field, flags, number } => {
                let (kind, size, unit) = match field {
                    Field::Integer { size, unit } => {
                        (SegmentKind::Integer, self.source(size), unit)
                    }
                    Field::Float { size, unit } => (SegmentKind::Float, self.source(size), unit),
                    Field::Binary { size, unit } => (SegmentKind::Binary, self.source(size), unit),
                    Field::All { unit } => (SegmentKind::WholeBinary, all, unit),
                    Field::Utf8 => (SegmentKind::Utf8, no_size, 0),
                    Field::Utf16 => (SegmentKind::Utf16, no_size, 0),
                    Field::Utf32 => (SegmentKind::Utf32, no_size, 0),
                };
                (Segment { kind, little: flags.little, unit, number }, self.source(value), size)
            }
        }
    }
}
