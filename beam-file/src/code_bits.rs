//! Decodes the instructions that match and build bitstrings.

use crate::cursor::tag;
use crate::instruction::*;
use crate::opcode::*;
use crate::operand::*;
use crate::operand_reader::{OperandReader, Read};

const FLAG_LITTLE: u32 = 0x02;
const FLAG_SIGNED: u32 = 0x04;
const FLAG_NATIVE: u32 = 0x10;

impl OperandReader<'_> {
    pub(crate) fn bit_syntax_instruction(&mut self, code: u8) -> Read<Instruction> {
        use Instruction::*;
        Ok(match code {
            BS_START_MATCH3 => BsStartMatch {
                resume: false,
                fail: self.optional_label()?,
                src: self.source()?,
                live: self.count()?,
                dst: self.register()?,
            },
            BS_START_MATCH4 => {
                let (fail, resume) = match self.peek_tag() {
                    Some(tag::ATOM) => (None, self.atom_name()? == "resume"),
                    _ => (self.optional_label()?, false),
                };
                BsStartMatch {
                    fail,
                    resume,
                    live: self.count()?,
                    src: self.source()?,
                    dst: self.register()?,
                }
            }
            BS_MATCH => BsMatch {
                fail: self.optional_label()?,
                context: self.source()?,
                commands: self.match_commands()?,
            },
            BS_TEST_TAIL2 => BsMatch {
                fail: self.optional_label()?,
                context: self.source()?,
                commands: Box::new([MatchCommand::EnsureExactly { bits: self.unsigned()? }]),
            },
            BS_TEST_UNIT => BsMatch {
                fail: self.optional_label()?,
                context: self.source()?,
                commands: Box::new([MatchCommand::EnsureAtLeast {
                    bits: 0,
                    unit: self.divisor()?,
                }]),
            },
            BS_MATCH_STRING => {
                let (fail, context, bits, offset) =
                    (self.label()?, self.source()?, self.unsigned::<u32>()?, self.unsigned()?);
                BsMatchString {
                    context,
                    bits,
                    string: self.string(offset, bits.div_ceil(8))?,
                    fail,
                }
            }
            BS_GET_TAIL => {
                BsGetTail { context: self.source()?, dst: self.register()?, live: self.count()? }
            }
            BS_GET_POSITION => BsGetPosition {
                context: self.source()?,
                dst: self.register()?,
                live: self.count()?,
            },
            BS_SET_POSITION => BsSetPosition { context: self.source()?, position: self.source()? },
            BS_INIT_WRITABLE => BsInitWritable,
            BS_CREATE_BIN => BsCreateBin {
                fail: self.optional_label()?,
                extra_words: self.heap_need()?,
                live: self.count()?,
                unit: self.unsigned()?,
                dst: self.register()?,
                segments: self.list(6, Self::segment)?,
            },
            _ => self.get_or_skip(code)?,
        })
    }

    fn get_or_skip(&mut self, code: u8) -> Read<Instruction> {
        let (fail, context) = (self.optional_label()?, self.source()?);
        let live = if code == BS_SKIP_BITS2 { None } else { Some(self.count()?) };
        let field = match code {
            BS_GET_INTEGER2 => Field::Integer { size: self.source()?, unit: self.unsigned()? },
            BS_GET_FLOAT2 => Field::Float { size: self.source()?, unit: self.unsigned()? },
            BS_GET_BINARY2 | BS_SKIP_BITS2 => {
                let (size, unit) = (self.source()?, self.unsigned()?);
                self.binary_field(size, unit)
            }
            BS_GET_UTF8 | BS_SKIP_UTF8 => Field::Utf8,
            BS_GET_UTF16 | BS_SKIP_UTF16 => Field::Utf16,
            BS_GET_UTF32 | BS_SKIP_UTF32 => Field::Utf32,
            _ => return Err("an instruction out of place"),
        };
        let flags = self.flags()?;
        let skips = matches!(code, BS_SKIP_BITS2 | BS_SKIP_UTF8 | BS_SKIP_UTF16 | BS_SKIP_UTF32);
        let dst = if skips { None } else { Some(self.register()?) };
        Ok(Instruction::BsGet { context, field, flags, dst, fail, live })
    }

    pub(crate) fn binary_field(&self, size: Source, unit: u16) -> Field {
        match size {
            Source::Atom(atom) if self.module.atom(atom) == "all" => {
                Field::All { unit: unit.max(1) }
            }
            _ => Field::Binary { size, unit },
        }
    }

    fn match_commands(&mut self) -> Read<Box<[MatchCommand]>> {
        let mut operands_left = self.list_len()?;
        let mut commands = Vec::new();
        while operands_left > 0 {
            let (command, operands) = self.match_command()?;
            operands_left =
                operands_left.checked_sub(operands).ok_or("a list of the wrong length")?;
            commands.push(command);
        }
        Ok(commands.into_boxed_slice())
    }

    /// Returns the command and how many operands it took.
    fn match_command(&mut self) -> Read<(MatchCommand, usize)> {
        use MatchCommand::*;
        Ok(match self.atom_name()? {
            "ensure_at_least" => {
                (EnsureAtLeast { bits: self.unsigned()?, unit: self.divisor()? }, 3)
            }
            "ensure_exactly" => (EnsureExactly { bits: self.unsigned()? }, 2),
            "integer" => (
                Integer {
                    live: self.count()?,
                    flags: self.flags()?,
                    bits: self.size_in_bits()?,
                    dst: self.register()?,
                },
                6,
            ),
            "binary" => {
                let (live, _flags) = (self.count()?, self.flags()?);
                (Binary { live, bits: self.size_in_bits()?, dst: self.register()? }, 6)
            }
            "get_tail" => {
                let (live, _unit) = (self.count()?, self.unsigned::<u16>()?);
                (GetTail { live, dst: self.register()? }, 4)
            }
            "skip" => (Skip { bits: self.unsigned()? }, 2),
            "=:=" => match (self.source()?, self.unsigned()?, self.unsigned()?) {
                (_, bits @ ..=64, value) => (Equal { bits, value }, 4),
                _ => return Err("a comparison of more than 64 bits"),
            },
            _ => return Err("an unknown bs_match command"),
        })
    }

    fn size_in_bits(&mut self) -> Read<u64> {
        Ok(self.unsigned::<u64>()?.saturating_mul(self.unsigned()?))
    }

    fn divisor(&mut self) -> Read<u16> {
        Ok(self.unsigned::<u16>()?.max(1))
    }

    fn segment(&mut self) -> Read<Segment> {
        let (kind, number, unit, flags) =
            (self.atom()?, self.unsigned()?, self.unsigned::<u16>()?, self.flags()?);
        if self.module.atom(kind) == "string" {
            let (offset, Source::Integer(len)) = (self.unsigned()?, self.source()?) else {
                return Err("a string without a size");
            };
            return self
                .string(offset, len.try_into().map_err(|_| "a number out of range")?)
                .map(Segment::String);
        }
        let (value, size) = (self.source()?, self.source()?);
        let field = match self.module.atom(kind) {
            kind @ ("append" | "private_append") => {
                return Ok(Segment::Append {
                    value,
                    unit: unit.max(1),
                    private: kind != "append",
                    number,
                });
            }
            "integer" => Field::Integer { size, unit },
            "float" => Field::Float { size, unit },
            "binary" => self.binary_field(size, unit),
            "utf8" => Field::Utf8,
            "utf16" => Field::Utf16,
            "utf32" => Field::Utf32,
            _ => return Err("an unknown type of segment"),
        };
        Ok(Segment::Value { value, field, flags, number })
    }

    /// Older instructions hold flags as a bit mask, newer ones as a list of atoms.
    pub(crate) fn flags(&mut self) -> Read<BitFlags> {
        if self.peek_tag() == Some(tag::UNSIGNED) {
            let mask: u32 = self.unsigned()?;
            return Ok(BitFlags {
                little: mask & (FLAG_LITTLE | FLAG_NATIVE) != 0,
                signed: mask & FLAG_SIGNED != 0,
            });
        }
        let names = match self.source()? {
            Source::Nil => Some(&[][..]),
            Source::Literal(literal) => self.module.literal(literal).as_list(),
            _ => None,
        };
        let names = names.ok_or("bad segment flags")?;
        let has = |flag| names.iter().any(|name| name.as_atom() == Some(flag));
        Ok(BitFlags { little: has("little") || has("native"), signed: has("signed") })
    }
}
