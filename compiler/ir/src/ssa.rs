//! Restores SSA form where values have several definitions. Lowering uses one such value for each
//! BEAM register, and copying a block leaves more.

use rustc_hash::FxHashMap;

use crate::cfg::Cfg;
use crate::function::{Block, BlockId, Exit, ExitKind, Function, Operand, Repr, Value};

/// `variables[v]` says whether value `v` may have any number of definitions.
pub fn rebuild(function: &mut Function, variables: &[bool]) {
    let is_variable = |value: &Value| variables.get(value.index()).is_some_and(|is| *is);
    split_edges_into_merges(function);
    let cfg = Cfg::new(function);
    let mut builder = Builder {
        function,
        cfg: &cfg,
        at_end: FxHashMap::default(),
        at_start: FxHashMap::default(),
    };
    for &block in &cfg.order {
        builder.rename_definitions(block, is_variable);
    }
    for &block in &cfg.order {
        let used = builder.function[block].operands().filter_map(|operand| operand.value());
        let used: Vec<Value> = used.filter(is_variable).collect();
        for &variable in &used {
            builder.value_at_start(block, variable);
        }
        for operand in builder.function[block].operands_mut() {
            if let Some(variable) = operand.value().filter(is_variable) {
                *operand = builder.at_start[&(block, variable)];
            }
        }
    }
}

/// Any merge may need parameters, and only a jump can pass them.
fn split_edges_into_merges(function: &mut Function) {
    let cfg = Cfg::new(function);
    for &block in &cfg.order {
        if function[block].exit.kind == ExitKind::Jump {
            continue;
        }
        for edge in 0..function[block].exit.targets.len() {
            let target = function[block].exit.targets[edge];
            if cfg.predecessors(target).len() > 1 {
                let between = Block { exit: Exit::jump(target, []), ..Block::default() };
                function[block].exit.targets[edge] = function.add_block(between);
            }
        }
    }
}

struct Builder<'a> {
    function: &'a mut Function,
    cfg: &'a Cfg,
    at_end: FxHashMap<(BlockId, Value), Value>,
    at_start: FxHashMap<(BlockId, Value), Operand>,
}

impl Builder<'_> {
    /// Afterwards a variable appears in the block only where it means its value at the start.
    fn rename_definitions(&mut self, id: BlockId, is_variable: impl Fn(&Value) -> bool) {
        let mut block = std::mem::take(&mut self.function[id]);
        for param in block.params.iter_mut().filter(|param| is_variable(param)) {
            self.define(id, param);
        }
        for instruction in &mut block.instructions {
            self.read_locally(id, &mut instruction.args);
            if is_variable(&instruction.result) {
                self.define(id, &mut instruction.result);
            }
        }
        self.read_locally(id, &mut block.exit.args);
        self.function[id] = block;
    }

    fn define(&mut self, block: BlockId, variable: &mut Value) {
        let fresh = self.function.new_value(self.function.values[variable.index()]);
        self.at_end.insert((block, *variable), fresh);
        *variable = fresh;
    }

    fn read_locally(&self, block: BlockId, operands: &mut [Operand]) {
        for operand in operands {
            if let Some(local) = operand.value().and_then(|value| self.at_end.get(&(block, value)))
            {
                *operand = (*local).into();
            }
        }
    }

    fn value_at_end(&mut self, block: BlockId, variable: Value) -> Operand {
        match self.at_end.get(&(block, variable)) {
            Some(&value) => value.into(),
            None => self.value_at_start(block, variable),
        }
    }

    fn value_at_start(&mut self, block: BlockId, variable: Value) -> Operand {
        if let Some(&known) = self.at_start.get(&(block, variable)) {
            return known;
        }
        let repr = self.function.values[variable.index()];
        let found = match self.cfg.predecessors(block) {
            // Only on a path that cannot be taken.
            [] => match repr {
                Repr::Term => Operand::Nil,
                Repr::Float => Operand::Float(0),
                Repr::Word => Operand::Word(0),
            },
            &[only] => self.value_at_end(only, variable),
            predecessors => {
                // Recorded first, so that a loop finds it and stops.
                let param = self.function.new_value(repr);
                self.at_start.insert((block, variable), param.into());
                self.function[block].params.push(param);
                for &from in predecessors {
                    let incoming = self.value_at_end(from, variable);
                    self.function[from].exit.args.push(incoming);
                }
                param.into()
            }
        };
        self.at_start.insert((block, variable), found);
        found
    }
}
