//! Lowers the instructions on native records.
//!
//! A record carries its own definition, which may be from any version of its module. The code
//! checks that the fields are where this module's definition has them, and else asks the runtime.

use beamc_abi::context::Request;
use beamc_abi::instruction::InstructionNative;
use beamc_abi::record::{FIELDS, IS_EXPORTED, MODULE, NAME};
use beamc_beam_file::{
    AtomIndex, Instruction as Beam, Label, Record, RecordBase, RecordInstruction, Source,
};

use super::Lowering;
use crate::function::*;
use crate::types::Kinds;

/// The runtime updates a record that has more fields, which takes less code.
const LONGEST_UPDATED_INLINE: usize = 32;

impl<'a> Lowering<'a> {
    pub(super) fn record_instruction(&mut self, instruction: &RecordInstruction) {
        match *instruction {
            RecordInstruction::IsNamed { src, module, name, fail } => {
                let (record, fail) = (self.read(src), self.label(fail));
                self.require_defined(record, NAME, self.module.atom(name), fail);
                self.require_defined(record, MODULE, self.module.atom(module), fail);
            }
            RecordInstruction::IsAccessible { src, or_own, fail } => {
                let (record, fail) = (self.read(src), self.label(fail));
                let exported = |this: &mut Self, otherwise| {
                    this.require_defined(record, IS_EXPORTED, "true", otherwise);
                    record
                };
                if or_own {
                    self.either(exported, |this| {
                        this.require_defined(record, MODULE, &this.module.name, fail);
                        record
                    });
                } else {
                    exported(self, fail);
                }
            }
            RecordInstruction::GetFields { src, ref pairs, fail } => {
                let (record, likely) = (self.read(src), self.likely_record());
                let get = |pair: &(AtomIndex, _)| {
                    self.record_field(record, None, likely, pair.0, Some(fail))
                };
                let values: Vec<Operand> = pairs.iter().map(get).collect();
                pairs.iter().zip(values).for_each(|(pair, value)| self.write(pair.1, value));
            }
            RecordInstruction::GetField { src, id, field, dst, fail } => {
                let (term, module) = (self.read(src), self.module);
                let own = module.record_named(id).map(|index| &module.records[index.index()]);
                let value = self.record_field(term, Some(id), own, field, fail);
                self.write(dst, value);
            }
            RecordInstruction::Put { base, ref pairs, dst } => {
                let pairs: Vec<_> =
                    pairs.iter().map(|&(field, value)| (field, self.read(value))).collect();
                let record = self.put_record(base, &pairs);
                self.write(dst, record);
            }
        }
    }

    /// The record of this module that the code tested for last.
    fn likely_record(&self) -> Option<&'a Record> {
        let name = self.code[..self.position].iter().rev().find_map(|earlier| match *earlier {
            Beam::Record(RecordInstruction::IsNamed { name, .. }) => Some(name),
            _ => None,
        });
        Some(&self.module.records[self.module.record_named(Source::Atom(name?))?.index()])
    }

    /// Goes on if this element of the record's definition is the atom.
    fn require_defined(&mut self, record: Operand, index: usize, atom: &str, otherwise: BlockId) {
        let definition = self.op(Op::Element(0), &[record]);
        let args = [self.op(Op::Element(index as u32), &[definition]), self.atom(atom)];
        self.require(Test::Exact, &args, otherwise);
    }

    /// Goes on if the record has as many fields as `own`, and these in the same positions.
    fn require_layout(&mut self, record: Operand, own: &Record, at: &[usize], otherwise: BlockId) {
        let definition = self.op(Op::Element(0), &[record]);
        self.require(Test::Tuple((FIELDS + own.fields.len()) as u32), &[definition], otherwise);
        for &position in at {
            let field = self.module.atom(own.fields[position].0);
            self.require_defined(record, FIELDS + position, field, otherwise);
        }
    }

    /// Without an `id`, `term` is known to be a record and may have any name.
    fn record_field(
        &mut self,
        term: Operand,
        id: Option<Source>,
        own: Option<&Record>,
        field: AtomIndex,
        fail: Option<Label>,
    ) -> Operand {
        let search = |this: &mut Self| {
            let id = id.map_or(Operand::Nil, |id| this.read(id));
            let args = [term, id, this.read(Source::Atom(field))];
            this.record_native(InstructionNative::RecordField, &args, fail)
        };
        let Some((own, position)) = own.and_then(|own| Some((own, own.position(field)?))) else {
            return search(self);
        };
        let in_its_place = |this: &mut Self, otherwise| {
            if id.is_some() {
                this.require(Test::Is(Kinds::RECORD), &[term], otherwise);
                this.require_defined(term, NAME, this.module.atom(own.name), otherwise);
            }
            this.require_layout(term, own, &[position], otherwise);
            this.op(Op::Element(1 + position as u32), &[term])
        };
        self.either(in_its_place, search)
    }

    fn put_record(&mut self, base: RecordBase, pairs: &[(AtomIndex, Operand)]) -> Operand {
        let module = self.module;
        let (native, base) = match base {
            RecordBase::Own(index) => {
                let own = &module.records[index.index()];
                if let Some(record) = self.make_record(own, pairs) {
                    return record;
                }
                (InstructionNative::RecordCreate, self.literal(&own.declaration(module)))
            }
            RecordBase::Exported(id) => (InstructionNative::RecordCreateExported, self.read(id)),
            RecordBase::Update(src, own) => {
                let (record, own) = (self.read(src), own.map(|own| &module.records[own.index()]));
                return self.update_record(record, own, pairs);
            }
        };
        self.put_fields(native, base, pairs)
    }

    /// `None` if a field is unknown or has no value.
    fn make_record(&mut self, own: &Record, pairs: &[(AtomIndex, Operand)]) -> Option<Operand> {
        positions(own, pairs)?;
        let mut args = vec![self.literal(&own.definition(self.module))];
        for &(field, default) in &own.fields {
            args.push(given(pairs, field).or_else(|| Some(self.read(default?)))?);
        }
        Some(self.op(Op::MakeRecord, &args))
    }

    fn update_record(
        &mut self,
        record: Operand,
        own: Option<&Record>,
        pairs: &[(AtomIndex, Operand)],
    ) -> Operand {
        let search =
            |this: &mut Self| this.put_fields(InstructionNative::RecordUpdate, record, pairs);
        let own = own.filter(|own| own.fields.len() <= LONGEST_UPDATED_INLINE);
        let Some((own, at)) = own.and_then(|own| Some((own, positions(own, pairs)?))) else {
            return search(self);
        };
        let in_their_places = |this: &mut Self, otherwise| {
            this.require_layout(record, own, &at, otherwise);
            let mut args = vec![this.op(Op::Element(0), &[record])];
            for (&(field, _), index) in own.fields.iter().zip(1..) {
                args.push(
                    given(pairs, field).unwrap_or_else(|| this.op(Op::Element(index), &[record])),
                );
            }
            this.op(Op::MakeRecord, &args)
        };
        self.either(in_their_places, search)
    }

    fn put_fields(
        &mut self,
        native: InstructionNative,
        base: Operand,
        pairs: &[(AtomIndex, Operand)],
    ) -> Operand {
        let mut args = vec![base, Operand::Int(pairs.len() as i64)];
        for &(field, value) in pairs {
            args.extend([self.read(Source::Atom(field)), value]);
        }
        self.record_native(native, &args, None)
    }

    fn record_native(
        &mut self,
        native: InstructionNative,
        args: &[Operand],
        fail: Option<Label>,
    ) -> Operand {
        let failure = self.failure(fail, |this| {
            this.raise(Callee::Suspend(Request::InstructionFailed), &[]);
        });
        self.check(Checked::Runtime(native), args, failure)
    }
}

fn given(pairs: &[(AtomIndex, Operand)], field: AtomIndex) -> Option<Operand> {
    pairs.iter().rfind(|pair| pair.0 == field).map(|pair| pair.1)
}

fn positions(own: &Record, pairs: &[(AtomIndex, Operand)]) -> Option<Vec<usize>> {
    pairs.iter().map(|pair| own.position(pair.0)).collect()
}
