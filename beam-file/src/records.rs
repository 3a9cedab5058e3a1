//! Native records: their definitions in the Recs chunk, and the instructions that use them.

use beamc_etf::Value;

use crate::cursor::{Cursor, tag};
use crate::operand::*;
use crate::operand_reader::{OperandReader, Read};
use crate::{Module, opcode};

const VERSION: u32 = 0;

#[derive(Clone, Debug)]
pub struct Record {
    pub name: AtomIndex,
    pub is_exported: bool,
    /// In the order of the source, each with its default, which is a constant.
    pub fields: Box<[(AtomIndex, Option<Source>)]>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RecordInstruction {
    /// `src` is known to be a record.
    IsNamed { src: Source, module: AtomIndex, name: AtomIndex, fail: Label },
    /// Whether `src`, a record, is exported or, with `or_own`, belongs to this module.
    IsAccessible { src: Source, or_own: bool, fail: Label },
    /// `src` is known to be a record, and is read before any destination is written.
    GetFields { src: Source, pairs: Box<[(AtomIndex, Register)]>, fail: Label },
    /// `Src#Id.field` on any term. The id is a name, `'_'` or the literal `{Module, Name}`.
    GetField { src: Source, id: Source, field: AtomIndex, dst: Register, fail: Option<Label> },
    /// Raises if a field is unknown or has no value.
    Put { base: RecordBase, pairs: Box<[(AtomIndex, Source)]>, dst: Register },
}

/// Where a new record gets its definition and its other values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordBase {
    Own(RecordIndex),
    /// The literal `{Module, Name}`.
    Exported(Source),
    /// A term that is known to be a record, with the definition of that name if this module has one.
    Update(Source, Option<RecordIndex>),
}

impl Record {
    pub fn position(&self, field: AtomIndex) -> Option<usize> {
        self.fields.iter().position(|&(name, _)| name == field)
    }

    /// As [`beamc_abi::record`] describes it.
    pub fn definition(&self, module: &Module) -> Value {
        let is_exported = if self.is_exported { "true" } else { "false" };
        let head = [&*module.name, module.atom(self.name), is_exported];
        let fields = self.fields.iter().map(|&(name, _)| module.atom(name));
        Value::tuple(head.into_iter().chain(fields).map(Value::atom))
    }

    /// As [`beamc_abi::record`] describes it.
    pub fn declaration(&self, module: &Module) -> Value {
        let defaults = self.fields.iter().filter_map(|&(name, default)| {
            let default = match default? {
                Source::Atom(atom) => Value::atom(module.atom(atom)),
                Source::Integer(value) => Value::Int(value),
                Source::Literal(literal) => module.literal(literal).clone(),
                Source::Nil | Source::Register(..) => Value::Nil,
            };
            Some((Value::atom(module.atom(name)), default))
        });
        Value::tuple([self.definition(module), Value::Map(defaults.collect())])
    }
}

impl Module {
    pub fn record_named(&self, name: Source) -> Option<RecordIndex> {
        let position = self.records.iter().position(|record| Source::Atom(record.name) == name);
        position.map(|index| RecordIndex(index as u32))
    }
}

/// Each definition is encoded as if it were an instruction with three operands.
pub(crate) fn read(chunk: &[u8], module: &mut Module) -> Read<Vec<Record>> {
    let mut cursor = Cursor(chunk);
    let (VERSION, count, _fields) = (cursor.u32()?, cursor.u32()?, cursor.u32()?) else {
        return Err("an unknown version");
    };
    let mut reader =
        OperandReader { cursor, module, lambdas: &[], locations: &[], used_labels: Vec::new() };
    (0..count).map(|_| reader.record()).collect()
}

impl OperandReader<'_> {
    fn record(&mut self) -> Read<Record> {
        if self.cursor.u8()? != opcode::CALL_LAST {
            return Err("a bad definition");
        }
        let (name, is_exported) = (self.atom()?, self.atom_name()? == "true");
        let fields = self.list(2, |field| {
            let name = field.atom()?;
            match field.peek_tag() {
                Some(tag::UNSIGNED) => field.unsigned::<u32>().map(|_| (name, None)),
                _ => Ok((name, Some(field.constant()?))),
            }
        })?;
        Ok(Record { name, is_exported, fields })
    }

    pub(crate) fn record_instruction(&mut self, code: u8) -> Read<RecordInstruction> {
        use RecordInstruction::*;
        Ok(match code {
            opcode::IS_NATIVE_RECORD => IsNamed {
                fail: self.label()?,
                src: self.source()?,
                module: self.atom()?,
                name: self.atom()?,
            },
            opcode::IS_RECORD_ACCESSIBLE => IsAccessible {
                fail: self.label()?,
                src: self.source()?,
                or_own: self.atom_name()? != "external",
            },
            opcode::GET_RECORD_ELEMENTS => GetFields {
                fail: self.label()?,
                src: self.source()?,
                pairs: self.list(2, |pair| Ok((pair.atom()?, pair.register()?)))?,
            },
            opcode::GET_RECORD_FIELD => GetField {
                fail: self.optional_label()?,
                src: self.source()?,
                id: self.constant()?,
                field: self.atom()?,
                dst: self.register()?,
            },
            opcode::PUT_RECORD => self.put_record()?,
            _ => return Err("an instruction out of place"),
        })
    }

    fn put_record(&mut self) -> Read<RecordInstruction> {
        if self.label_number()? != 0 {
            return Err("a record that is made in a guard");
        }
        let (id, src, dst, _live) =
            (self.constant()?, self.source()?, self.register()?, self.count()?);
        let own = self.module.record_named(id);
        let base = match (src, id) {
            (Source::Nil, Source::Literal(_)) => RecordBase::Exported(id),
            (Source::Nil, _) => RecordBase::Own(own.ok_or("a record with no definition")?),
            _ => RecordBase::Update(src, own),
        };
        let pairs = self.list(2, |pair| Ok((pair.atom()?, pair.source()?)))?;
        Ok(RecordInstruction::Put { base, pairs, dst })
    }
}
