//! The translation of the instructions on native records, all of which call the runtime.

use beamc_abi::context::Native;
use beamc_beam_file::{RecordBase, RecordInstruction, Source};
use beamc_term::Term;

use crate::natives;
use crate::op::{Jump, Op};
use crate::translate::{SCRATCH, Translator, failure, jump, register};

impl Translator<'_, '_> {
    /// Returns the last instruction, having emitted any that come before it.
    pub fn record_instruction(&mut self, instruction: &RecordInstruction) -> Option<Op> {
        Some(match *instruction {
            RecordInstruction::IsNamed { src, module, name, fail } => {
                let args: Vec<_> = self.sources(&[src, Source::Atom(module), Source::Atom(name)]);
                self.runtime(natives::record_is_named, &args, jump(fail), SCRATCH)
            }
            RecordInstruction::IsAccessible { src, or_own, fail } => {
                let module = if or_own { self.linkage.atoms[0].term() } else { Term::NIL };
                let args = [self.source(src), self.constant(module)];
                self.runtime(natives::record_is_accessible, &args, jump(fail), SCRATCH)
            }
            RecordInstruction::GetFields { src, ref pairs, fail } => {
                // A field that replaces the record in its register is fetched last.
                let replaces = |dst| matches!(src, Source::Register(own, _) if own == dst);
                let mut pairs = pairs.clone();
                pairs.sort_by_key(|&(_, dst)| replaces(dst));
                for (field, dst) in pairs {
                    let args: Vec<_> = self.sources(&[src, Source::Nil, Source::Atom(field)]);
                    let get = self.runtime(natives::record_field, &args, jump(fail), register(dst));
                    self.emit(get);
                }
                return None;
            }
            RecordInstruction::GetField { src, id, field, dst, fail } => {
                let args: Vec<_> = self.sources(&[src, id, Source::Atom(field)]);
                self.runtime(natives::record_field, &args, failure(fail), register(dst))
            }
            RecordInstruction::Put { base, ref pairs, dst } => {
                let (native, base): (Native, _) = match base {
                    RecordBase::Own(index) => {
                        (natives::record_create, self.constant(self.linkage.records[index.index()]))
                    }
                    RecordBase::Exported(id) => (natives::record_create_exported, self.source(id)),
                    RecordBase::Update(src, _) => (natives::record_update, self.source(src)),
                };
                let mut args = vec![base, self.constant(Term::small(pairs.len() as i64))];
                for &(field, value) in pairs {
                    args.extend([self.source(Source::Atom(field)), self.source(value)]);
                }
                self.runtime(native, &args, Jump::RAISE, register(dst))
            }
        })
    }
}
