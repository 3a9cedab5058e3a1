//! Decodes the way that compilers before OTP 25 built bitstrings, which OTP 27 still loads.
//!
//! Such code adds up the size, makes room, and then puts each segment with an instruction of its
//! own. All of that becomes one [`Instruction::BsCreateBin`].

use crate::instruction::*;
use crate::opcode::*;
use crate::operand::*;
use crate::operand_reader::{OperandReader, Read};

impl OperandReader<'_> {
    pub(crate) fn stepwise_bits(&mut self, code: u8) -> Read<Instruction> {
        let fail = self.optional_label()?;
        if let BS_ADD | BS_UTF8_SIZE | BS_UTF16_SIZE = code {
            // Only making room reads the sum, and the segments check their own sizes.
            self.skip(if code == BS_ADD { 3 } else { 1 })?;
            return Ok(Instruction::Move { src: Source::Integer(0), dst: self.register()? });
        }
        // The size.
        self.skip(1)?;
        let (extra_words, live) = match code {
            BS_INIT2 | BS_INIT_BITS | BS_APPEND => (self.heap_need()?, self.count()?),
            BS_PRIVATE_APPEND => (HeapNeed::default(), MAX_REGISTERS),
            _ => return Err("a segment outside a bitstring"),
        };
        let mut segments = Vec::new();
        if let BS_APPEND | BS_PRIVATE_APPEND = code {
            let (unit, value) = (self.unsigned::<u16>()?.max(1), self.source()?);
            segments.push(Segment::Append { value, unit, private: code != BS_APPEND, number: 1 });
        }
        let (_flags, dst) = (self.flags()?, self.register()?);
        while let Some(segment) = self.next_put(segments.len() as u32 + 1)? {
            segments.push(segment);
        }
        let segments = segments.into();
        Ok(Instruction::BsCreateBin { segments, dst, fail, extra_words, unit: 1, live })
    }

    /// The segment of the next instruction, if that puts one.
    fn next_put(&mut self, number: u32) -> Read<Option<Segment>> {
        let code = match self.cursor.0.first() {
            Some(&code @ (BS_PUT_INTEGER..=BS_PUT_STRING)) => code,
            Some(&code @ (BS_PUT_UTF8 | BS_PUT_UTF16 | BS_PUT_UTF32)) => code,
            _ => return Ok(None),
        };
        self.cursor.u8()?;
        if code == BS_PUT_STRING {
            let (len, offset) = (self.unsigned()?, self.unsigned()?);
            return Ok(Some(Segment::String(self.string(offset, len)?)));
        }
        // The compiler gives every step of a construction the same label.
        let _fail = self.label_number()?;
        let field = match code {
            BS_PUT_INTEGER => Field::Integer { size: self.source()?, unit: self.unsigned()? },
            BS_PUT_FLOAT => Field::Float { size: self.source()?, unit: self.unsigned()? },
            BS_PUT_BINARY => {
                let (size, unit) = (self.source()?, self.unsigned()?);
                self.binary_field(size, unit)
            }
            BS_PUT_UTF8 => Field::Utf8,
            BS_PUT_UTF16 => Field::Utf16,
            _ => Field::Utf32,
        };
        Ok(Some(Segment::Value { field, flags: self.flags()?, value: self.source()?, number }))
    }

    fn skip(&mut self, operands: u8) -> Read<()> {
        crate::operand_reader::skip(&mut self.cursor, operands)
    }
}
