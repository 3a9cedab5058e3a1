//! What one function, or one term of the boot, names.

use beamc_beam_file::{self as beam, CallTarget, FunctionIndex, Instruction, Register, Source};
use beamc_etf::Value;
use rustc_hash::FxHashMap;

use crate::world::FunctionName;

#[derive(Default)]
pub struct Uses<'a> {
    /// What it calls or makes a fun of.
    pub local: Vec<FunctionIndex>,
    pub external: Vec<FunctionName<'a>>,
    /// The atoms that it passes on, as opposed to testing for. Any may name a module or a function.
    pub atoms: Vec<&'a str>,
    /// Those that are only elements of constant lists.
    pub listed: Vec<&'a str>,
    /// The functions that it calls in a module known only at run time, with the arity if known.
    pub callbacks: Vec<(&'a str, Option<u8>)>,
}

/// The constants in the X registers.
type Constants<'a> = FxHashMap<u16, &'a str>;

impl<'a> Uses<'a> {
    pub fn of_function(module: &'a beam::Module, function: &beam::Function) -> Uses<'a> {
        let (mut uses, mut constants) = (Uses::default(), Constants::default());
        for instruction in &function.code {
            uses.add_instruction(module, instruction, &mut constants);
        }
        uses
    }

    pub fn of_term(term: &'a Value) -> Uses<'a> {
        let mut uses = Uses::default();
        uses.add_term(term);
        uses
    }

    fn add_instruction(
        &mut self,
        module: &'a beam::Module,
        instruction: &Instruction,
        constants: &mut Constants<'a>,
    ) {
        match instruction {
            Instruction::Call { target, arity, .. } => {
                self.add_call(module, *target, *arity, constants);
                constants.clear();
            }
            Instruction::Move { src, dst } => {
                self.add_sources(module, [src]);
                match (*src, *dst) {
                    (Source::Atom(atom), Register::X(x)) => {
                        _ = constants.insert(x, module.atom(atom))
                    }
                    (_, Register::X(x)) => _ = constants.remove(&x),
                    (_, Register::Y(_)) => {}
                }
            }
            Instruction::MakeFun { lambda, captured, .. } => {
                self.local.push(module.lambdas[lambda.index()].function);
                self.add_sources(module, captured);
            }
            Instruction::PutTuple { items, .. } => {
                // As in `{Module, start_link, []}`.
                if let [Source::Register(..), Source::Atom(function), _] = items[..] {
                    self.callbacks.push((module.atom(function), None));
                }
                self.add_sources(module, items);
            }
            Instruction::PutList { head, tail, .. } => self.add_sources(module, [head, tail]),
            Instruction::Bif { args, .. } => self.add_sources(module, args),
            Instruction::SetTupleElement { value, .. } => self.add_sources(module, [value]),
            Instruction::UpdateRecord { src, updates, .. } => {
                self.add_sources(module, updates.iter().map(|(_, value)| value).chain([src]));
            }
            Instruction::PutMap { src, pairs, .. } => {
                self.add_sources(module, pairs.iter().map(|(_, value)| value).chain([src]));
            }
            _ => {}
        }
    }

    fn add_call(
        &mut self,
        module: &'a beam::Module,
        target: CallTarget,
        arity: u8,
        constants: &Constants<'a>,
    ) {
        // As in `apply(Module, init, Arguments)`, or in a call of a helper that does so.
        let named = constants.get(&1).filter(|_| arity >= 3 && !constants.contains_key(&0));
        let named = named.map(|&function| (function, None));
        match target {
            CallTarget::Local(function) => {
                self.local.push(function);
                self.callbacks.extend(named);
            }
            CallTarget::Import(import) => {
                let import = module.imports[import.index()];
                let name = (module.atom(import.module), module.atom(import.function), import.arity);
                self.external.push(name);
                self.callbacks.extend(named.filter(|_| takes_module_and_function(name)));
            }
            CallTarget::Fun(fun, known) => {
                if let beam::FunKnowledge::Lambda(lambda) = known {
                    self.local.push(module.lambdas[lambda.index()].function);
                }
                self.add_sources(module, [&fun]);
            }
            CallTarget::Apply => {
                let function = constants.get(&(u16::from(arity) + 1));
                self.callbacks.extend(function.map(|&function| (function, Some(arity))));
            }
        }
    }

    fn add_sources<'s>(
        &mut self,
        module: &'a beam::Module,
        sources: impl IntoIterator<Item = &'s Source>,
    ) {
        for source in sources {
            match *source {
                Source::Atom(atom) => self.atoms.push(module.atom(atom)),
                Source::Literal(literal) => self.add_term(&module.literals[literal.index()]),
                _ => {}
            }
        }
    }

    fn add_term(&mut self, term: &'a Value) {
        let mut pending = vec![term];
        while let Some(term) = pending.pop() {
            match term {
                Value::Atom(name) => self.atoms.push(name),
                Value::ExternalFun { module, function, arity } => {
                    self.external.push((module, function, *arity));
                }
                Value::List(items, tail) => {
                    self.listed.extend(items.iter().filter_map(Value::as_atom));
                    pending.extend(items.iter().filter(|item| item.as_atom().is_none()));
                    pending.push(tail);
                }
                Value::Tuple(items) => pending.extend(items),
                Value::Map(pairs) => pending.extend(pairs.iter().map(|(_, value)| value)),
                _ => {}
            }
        }
    }
}

/// Whether its first two arguments name a function that it calls, or makes a fun of.
fn takes_module_and_function((module, function, _): FunctionName<'_>) -> bool {
    matches!(module, "erlang" | "proc_lib")
        && (matches!(function, "apply" | "make_fun" | "hibernate")
            || function.starts_with("spawn")
            || function.starts_with("start"))
}
