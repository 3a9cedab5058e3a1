//! Reads operands from the Code chunk and checks them against the module's tables.

use beamc_etf::Value;

use crate::Module;
use crate::cursor::{Cursor, Number, tag};
use crate::error::Problem;
use crate::operand::*;
use crate::tables::{self, LambdaEntry};

/// First bytes of the extended operands.
const LIST: u8 = 1 << 4 | tag::EXTENDED;
const FLOAT_REGISTER: u8 = 2 << 4 | tag::EXTENDED;
const ALLOCATION_LIST: u8 = 3 << 4 | tag::EXTENDED;
/// Values of an operand tagged as extended.
pub(crate) const LITERAL: i64 = 4;
const TYPED_REGISTER: i64 = 5;

pub(crate) type Read<T> = Result<T, Problem>;

pub(crate) struct OperandReader<'a> {
    pub cursor: Cursor<'a>,
    pub module: &'a mut Module,
    pub lambdas: &'a [LambdaEntry],
    pub locations: &'a [Location],
    /// The labels that the current function refers to.
    pub used_labels: Vec<Label>,
}

impl OperandReader<'_> {
    #[inline]
    pub fn unsigned<T: TryFrom<u64>>(&mut self) -> Read<T> {
        self.cursor.unsigned()
    }

    /// The tag of the next operand.
    pub fn peek_tag(&self) -> Option<u8> {
        self.cursor.0.first().map(|byte| byte & 7)
    }

    fn skip_marker(&mut self, marker: u8) -> bool {
        self.cursor.0.strip_prefix(&[marker]).map(|rest| self.cursor.0 = rest).is_some()
    }

    /// A number of registers.
    #[inline]
    pub fn count(&mut self) -> Read<u16> {
        Some(self.unsigned()?).filter(|&count| count <= MAX_REGISTERS).ok_or("too many registers")
    }

    #[inline]
    pub fn source(&mut self) -> Read<Source> {
        Ok(match self.cursor.compact()? {
            (tag::X, number) => Source::Register(Register::X(register_number(number)?), None),
            (tag::Y, number) => Source::Register(Register::Y(register_number(number)?), None),
            (tag::ATOM, Number::Word(0)) => Source::Nil,
            (tag::ATOM, number) => {
                Source::Atom(tables::atom(number.narrow()?, &self.module.atoms)?)
            }
            (tag::INTEGER | tag::CHARACTER, Number::Word(value)) => Source::Integer(value),
            (tag::INTEGER, Number::Wide(bytes)) => self.wide_integer(bytes),
            (tag::EXTENDED, Number::Word(LITERAL)) => Source::Literal(LiteralIndex(
                self.index(self.module.literals.len(), "an unknown literal")?,
            )),
            (tag::EXTENDED, Number::Word(TYPED_REGISTER)) => self.typed_register()?,
            _ => return Err("an operand that should be a value"),
        })
    }

    fn typed_register(&mut self) -> Read<Source> {
        let register = match self.cursor.compact()? {
            (tag::X, number) => Register::X(register_number(number)?),
            (tag::Y, number) => Register::Y(register_number(number)?),
            _ => return Err("an operand that should be a register"),
        };
        // The table may have been stripped.
        let index = Some(TypeIndex(self.unsigned()?))
            .filter(|index| index.index() < self.module.types.len());
        Ok(Source::Register(register, index))
    }

    #[cold]
    fn wide_integer(&mut self, twos_complement: &[u8]) -> Source {
        let negative = twos_complement[0] >= 0x80;
        let mut magnitude: Vec<u8> = twos_complement.iter().rev().copied().collect();
        if negative {
            let mut carry = true;
            for byte in &mut magnitude {
                (*byte, carry) = (!*byte).overflowing_add(carry.into());
            }
        }
        match Value::integer_from_bytes(negative, &magnitude) {
            Value::Int(value) => Source::Integer(value),
            big => {
                self.module.encoded_literals.push(&big.encode());
                self.module.literals.push(big);
                Source::Literal(LiteralIndex(self.module.literals.len() as u32 - 1))
            }
        }
    }

    pub fn constant(&mut self) -> Read<Source> {
        Some(self.source()?)
            .filter(|source| !matches!(source, Source::Register(..)))
            .ok_or("an operand that should be constant")
    }

    #[inline]
    pub fn register(&mut self) -> Read<Register> {
        match self.source()? {
            Source::Register(register, _) => Ok(register),
            _ => Err("an operand that should be a register"),
        }
    }

    pub fn y_register(&mut self) -> Read<Register> {
        Some(self.register()?)
            .filter(|register| matches!(register, Register::Y(_)))
            .ok_or("an operand that should be a Y register")
    }

    pub fn optional_float_register(&mut self) -> Read<Option<FloatRegister>> {
        if !self.skip_marker(FLOAT_REGISTER) {
            return Ok(None);
        }
        Ok(Some(FloatRegister(register_number(self.cursor.compact()?.1)?)))
    }

    pub fn float_register(&mut self) -> Read<FloatRegister> {
        self.optional_float_register()?.ok_or("an operand that should be a float register")
    }

    pub fn atom(&mut self) -> Read<AtomIndex> {
        match self.source()? {
            Source::Atom(atom) => Ok(atom),
            _ => Err("an operand that should be an atom"),
        }
    }

    pub fn atom_name(&mut self) -> Read<&str> {
        let atom = self.atom()?;
        Ok(self.module.atom(atom))
    }

    /// A label that may be in another function.
    #[inline]
    pub fn label_number(&mut self) -> Read<u32> {
        match self.cursor.compact()? {
            (tag::LABEL, number) => number.narrow(),
            _ => Err("an operand that should be a label"),
        }
    }

    #[inline]
    pub fn optional_label(&mut self) -> Read<Option<Label>> {
        let label = Some(Label(self.label_number()?)).filter(|label| label.0 != 0);
        self.used_labels.extend(label);
        Ok(label)
    }

    #[inline]
    pub fn label(&mut self) -> Read<Label> {
        self.optional_label()?.ok_or("a missing label")
    }

    pub fn import(&mut self, arity: u8) -> Read<ImportIndex> {
        let import = ImportIndex(self.index(self.module.imports.len(), "an unknown import")?);
        if self.module.imports[import.index()].arity == arity {
            Ok(import)
        } else {
            Err("a call with the wrong arity")
        }
    }

    pub fn lambda(&mut self) -> Read<LambdaIndex> {
        self.index(self.lambdas.len(), "an unknown fun").map(LambdaIndex)
    }

    /// Entry 0 means no location, and so does any entry when the Line chunk was stripped.
    #[inline]
    pub fn location(&mut self) -> Read<Option<Location>> {
        let entry: usize = self.unsigned()?;
        Ok(entry.checked_sub(1).and_then(|index| self.locations.get(index)).copied())
    }

    pub fn string(&self, offset: u32, len: u32) -> Read<StringRef> {
        if u64::from(offset) + u64::from(len) > self.module.strings.len() as u64 {
            return Err("a string outside the string table");
        }
        Ok(StringRef { offset, len })
    }

    pub fn heap_need(&mut self) -> Read<HeapNeed> {
        let mut need = HeapNeed::default();
        if !self.skip_marker(ALLOCATION_LIST) {
            need.words = self.unsigned()?;
            return Ok(need);
        }
        for _ in 0..self.unsigned::<u32>()? {
            match (self.unsigned::<u32>()?, self.unsigned()?) {
                (0, words) => need.words = words,
                (1, floats) => need.floats = floats,
                (2, funs) => need.funs = funs,
                _ => return Err("an unknown kind of allocation"),
            }
        }
        Ok(need)
    }

    /// The number of operands in the list that starts here.
    pub fn list_len(&mut self) -> Read<usize> {
        if !self.skip_marker(LIST) {
            return Err("an operand that should be a list");
        }
        Some(self.unsigned()?)
            .filter(|&len| len <= self.cursor.0.len())
            .ok_or("a list that runs past the end")
    }

    /// A list whose items are `width` operands each.
    pub fn list<T>(
        &mut self,
        width: usize,
        mut item: impl FnMut(&mut Self) -> Read<T>,
    ) -> Read<Box<[T]>> {
        let len = self.list_len()?;
        if !len.is_multiple_of(width) {
            return Err("a list of the wrong length");
        }
        let mut items = Vec::with_capacity(len / width);
        for _ in 0..len / width {
            items.push(item(self)?);
        }
        Ok(items.into_boxed_slice())
    }

    #[inline]
    fn index(&mut self, len: usize, unknown: Problem) -> Read<u32> {
        Some(self.unsigned()?).filter(|&index| (index as usize) < len).ok_or(unknown)
    }
}

#[inline]
fn register_number(number: Number<'_>) -> Read<u16> {
    Some(number.narrow()?)
        .filter(|&number| number < MAX_REGISTERS)
        .ok_or("a register number out of range")
}

/// Steps over `count` operands of any kind.
pub(crate) fn skip(cursor: &mut Cursor<'_>, count: u8) -> Read<()> {
    let mut pending = u64::from(count);
    while pending > 0 {
        pending = pending - 1 + skip_head(cursor)?;
    }
    Ok(())
}

/// Skips the start of one operand, and gives the number of its parts, which follow as operands do.
#[inline]
pub(crate) fn skip_head(cursor: &mut Cursor<'_>) -> Read<u64> {
    let first = cursor.0.first().copied();
    Ok(match (first, cursor.compact()?) {
        (Some(LIST), _) => u64::from(cursor.unsigned::<u32>()?),
        (Some(ALLOCATION_LIST), _) => u64::from(cursor.unsigned::<u32>()?) * 2,
        (_, (tag::EXTENDED, Number::Word(TYPED_REGISTER))) => 2,
        (_, (tag::EXTENDED, _)) => 1,
        _ => 0,
    })
}
