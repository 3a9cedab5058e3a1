//! Lowers the matching and building of bitstrings. Matching becomes arithmetic on bit addresses.

use beamc_abi::bits::{FLAG_LITTLE, FLAG_SIGNED, Segment, SegmentKind};
use beamc_abi::context::Request;
use beamc_abi::instruction::InstructionNative;
use beamc_beam_file::{
    self as beam, BitFlags, Field, Label, MatchCommand, Register, Source, StringRef,
};
use beamc_etf::Value as Literal;

use super::Lowering;
use crate::function::*;
use crate::types::Kinds;

/// No bitstring in memory has this many bits, and any unit times it still fits a word.
const TOO_MANY_BITS: u64 = 1 << 52;

/// A match in progress. The context itself moves only once the whole instruction has succeeded.
#[derive(Clone, Copy)]
struct Match {
    context: Operand,
    at: Operand,
    end: Operand,
    failure: BlockId,
}

impl Lowering<'_> {
    pub(super) fn start_match(
        &mut self,
        src: Source,
        fail: Option<Label>,
        resume: bool,
    ) -> Operand {
        let term = self.read(src);
        if let Some(fail) = fail {
            let failure = self.label(fail);
            self.require(Test::Is(Kinds::BITS), &[term], failure);
        }
        if resume { term } else { self.op(Op::StartMatch, &[term]) }
    }

    pub(super) fn match_commands(
        &mut self,
        context: Source,
        commands: &[MatchCommand],
        fail: Option<Label>,
    ) {
        let mut state = self.open(context, fail);
        let (start, mut results) = (state.at, Vec::new());
        for command in commands {
            let consumed = match *command {
                MatchCommand::EnsureAtLeast { bits, unit } => {
                    self.ensure(state, Operand::Word(bits), unit);
                    continue;
                }
                MatchCommand::EnsureExactly { bits } => {
                    let left = self.bits_left(state);
                    self.require(Test::WordEqual, &[left, Operand::Word(bits)], state.failure);
                    continue;
                }
                MatchCommand::GetTail { dst, .. } => {
                    results.push((dst, self.op(Op::Slice, &[state.context, state.at, state.end])));
                    continue;
                }
                MatchCommand::Integer { bits, flags, dst, .. } => {
                    results.push((dst, self.read_integer(state, Operand::Word(bits), flags)));
                    bits
                }
                MatchCommand::Binary { bits, dst, .. } => {
                    results.push((dst, self.slice(state, Operand::Word(bits))));
                    bits
                }
                MatchCommand::Equal { bits, value } => {
                    self.require_bits(state, bits, value);
                    bits
                }
                MatchCommand::Skip { bits } => bits,
            };
            state.at = self.word(WordOp::Add, state.at, Operand::Word(consumed));
        }
        if state.at != start {
            self.op(Op::SetCursor, &[state.context, state.at]);
        }
        results.into_iter().for_each(|(dst, value)| self.write(dst, value));
    }

    pub(super) fn match_field(
        &mut self,
        context: Source,
        field: Field,
        flags: BitFlags,
        dst: Option<Register>,
        fail: Option<Label>,
    ) {
        let state = self.open(context, fail);
        let mut character = None;
        let bits = match field {
            Field::Integer { size, unit }
            | Field::Float { size, unit }
            | Field::Binary { size, unit } => {
                let bits = self.scaled_size(size, unit, state.failure);
                self.ensure(state, bits, 1);
                bits
            }
            Field::All { unit } => {
                self.ensure(state, Operand::Word(0), unit);
                self.bits_left(state)
            }
            Field::Utf8 | Field::Utf16 | Field::Utf32 => {
                let form = [(Field::Utf8, 8), (Field::Utf16, 16)].iter().find(|f| f.0 == field);
                let decode =
                    Checked::DecodeUtf { form: form.map_or(32, |f| f.1), little: flags.little };
                let decoded = self.check(decode, &[state.at, state.end], state.failure);
                character = Some(self.word(WordOp::ShiftRight, decoded, Operand::Word(8)));
                self.word(WordOp::Remainder, decoded, Operand::Word(256))
            }
        };
        if let Some(dst) = dst {
            let value = match (character, field) {
                (Some(character), _) => self.op(Op::Tag, &[character]),
                (_, Field::Integer { .. }) => self.read_integer(state, bits, flags),
                (_, Field::Float { .. }) => {
                    self.read_in_runtime(InstructionNative::BitsFloat, state, bits, flags)
                }
                _ => self.slice(state, bits),
            };
            self.write(dst, value);
        }
        self.advance(state, bits);
    }

    pub(super) fn match_string(
        &mut self,
        context: Source,
        bits: u32,
        text: StringRef,
        fail: Label,
    ) {
        let (state, bits) = (self.open(context, Some(fail)), Operand::Word(bits.into()));
        self.ensure(state, bits, 1);
        let text = self.string(text);
        self.require(Test::BitsEqual, &[state.at, text, bits], state.failure);
        self.advance(state, bits);
    }

    pub(super) fn get_tail(&mut self, context: Source, dst: Register) {
        let state = self.open(context, None);
        let tail = self.op(Op::Slice, &[state.context, state.at, state.end]);
        self.write(dst, tail);
    }

    pub(super) fn get_position(&mut self, context: Source, dst: Register) {
        let state = self.open(context, None);
        let left = self.bits_left(state);
        let position = self.op(Op::Tag, &[left]);
        self.write(dst, position);
    }

    pub(super) fn set_position(&mut self, context: Source, position: Source) {
        let (state, position) = (self.open(context, None), self.read(position));
        let left = self.op(Op::Untag, &[position]);
        let at = self.word(WordOp::Subtract, state.end, left);
        self.op(Op::SetCursor, &[state.context, at]);
    }

    fn open(&mut self, context: Source, fail: Option<Label>) -> Match {
        let context = self.read_untyped(context);
        let failure = self.failure(fail, |this| this.end(Exit::default()));
        let (at, end) = (self.op(Op::Cursor, &[context]), self.op(Op::MatchEnd, &[context]));
        Match { context, at, end, failure }
    }

    fn advance(&mut self, state: Match, bits: Operand) {
        let at = self.word(WordOp::Add, state.at, bits);
        self.op(Op::SetCursor, &[state.context, at]);
    }

    fn bits_left(&mut self, state: Match) -> Operand {
        self.word(WordOp::Subtract, state.end, state.at)
    }

    /// At least `bits` are left, and a multiple of `unit` after those.
    fn ensure(&mut self, state: Match, bits: Operand, unit: u16) {
        let left = self.bits_left(state);
        self.forbid(Test::WordLess, &[left, bits], state.failure);
        if unit > 1 {
            let after = self.word(WordOp::Subtract, left, bits);
            let odd = self.word(WordOp::Remainder, after, Operand::Word(unit.into()));
            self.require(Test::WordEqual, &[odd, Operand::Word(0)], state.failure);
        }
    }

    fn scaled_size(&mut self, size: Source, unit: u16, failure: BlockId) -> Operand {
        let size = self.read(size);
        self.require(Test::Small, &[size], failure);
        let size = self.op(Op::Untag, &[size]);
        self.require(Test::WordLess, &[size, Operand::Word(TOO_MANY_BITS)], failure);
        self.word(WordOp::Multiply, size, Operand::Word(unit.into()))
    }

    fn slice(&mut self, state: Match, bits: Operand) -> Operand {
        let to = self.word(WordOp::Add, state.at, bits);
        self.op(Op::Slice, &[state.context, state.at, to])
    }

    fn read_integer(&mut self, state: Match, bits: Operand, flags: BitFlags) -> Operand {
        match bits {
            Operand::Word(0) => Operand::Int(0),
            Operand::Word(bits @ ..=64) if !flags.little || bits % 8 == 0 => {
                let BitFlags { little, signed } = flags;
                self.op(Op::ReadInteger { bits: bits as u8, little, signed }, &[state.at])
            }
            _ => self.read_in_runtime(InstructionNative::BitsInteger, state, bits, flags),
        }
    }

    fn read_in_runtime(
        &mut self,
        native: InstructionNative,
        state: Match,
        bits: Operand,
        flags: BitFlags,
    ) -> Operand {
        let flags = u64::from(flags.little) * FLAG_LITTLE + u64::from(flags.signed) * FLAG_SIGNED;
        let args = [state.at, bits, Operand::Word(flags)].map(|word| self.op(Op::Tag, &[word]));
        self.check(Checked::Runtime(native), &args, state.failure)
    }

    /// In pieces that are small integers.
    fn require_bits(&mut self, mut state: Match, mut bits: u64, value: u64) {
        while bits > 0 {
            let piece = if bits > 56 { 32 } else { bits };
            bits -= piece;
            let found = self.read_integer(state, Operand::Word(piece), BitFlags::default());
            let wanted = Operand::Int((value >> bits & ((1 << piece) - 1)) as i64);
            self.require(Test::Exact, &[found, wanted], state.failure);
            state.at = self.word(WordOp::Add, state.at, Operand::Word(piece));
        }
    }

    fn string(&mut self, text: StringRef) -> Operand {
        let bytes = self.module.strings[text.offset as usize..][..text.len as usize].to_vec();
        self.tables.constant(&Literal::Bits { bit_len: bytes.len() as u64 * 8, bytes })
    }

    pub(super) fn build_bits(&mut self, parts: &[beam::Segment], fail: Option<Label>) -> Operand {
        let (segments, args): (Vec<_>, Vec<_>) =
            parts.iter().map(|part| self.segment(*part)).unzip();
        let failure = self.failure(fail, |this| {
            this.raise(Callee::Suspend(Request::InstructionFailed), &[]);
        });
        self.check(Checked::BuildBits(segments.into()), args.as_flattened(), failure)
    }

    /// With its value and its size.
    fn segment(&mut self, part: beam::Segment) -> (Segment, [Operand; 2]) {
        let (all, no_size) = (self.atom("all"), self.atom("undefined"));
        match part {
            beam::Segment::String(text) => {
                let segment =
                    Segment { kind: SegmentKind::WholeBinary, little: false, unit: 8, number: 0 };
                (segment, [self.string(text), all])
            }
            beam::Segment::Append { value, unit, private, number } => {
                let kind = if private { SegmentKind::PrivateAppend } else { SegmentKind::Append };
                (Segment { kind, little: false, unit, number }, [self.read(value), all])
            }
            beam::Segment::Value { value, field, flags, number } => {
                let (kind, size, unit) = match field {
                    Field::Integer { size, unit } => (SegmentKind::Integer, self.read(size), unit),
                    Field::Float { size, unit } => (SegmentKind::Float, self.read(size), unit),
                    Field::Binary { size, unit } => (SegmentKind::Binary, self.read(size), unit),
                    Field::All { unit } => (SegmentKind::WholeBinary, all, unit),
                    Field::Utf8 => (SegmentKind::Utf8, no_size, 0),
                    Field::Utf16 => (SegmentKind::Utf16, no_size, 0),
                    Field::Utf32 => (SegmentKind::Utf32, no_size, 0),
                };
                (Segment { kind, little: flags.little, unit, number }, [self.read(value), size])
            }
        }
    }
}
