//! Does float arithmetic unboxed, even where the Erlang compiler could not prove the types.
//!
//! An operation of unknown types that feeds float operations, or is fed by them, most likely gets
//! floats. The function is copied, and the copy tests for floats and goes over to the original at
//! the first operand that is not one. Within the copy all results are known floats, so folding
//! removes the boxes between them.

use crate::cfg::Cfg;
use crate::facts::Facts;
use crate::function::*;
use crate::module::Tables;
use crate::ssa;
use crate::types::{Kinds, Type};

const LARGEST_TO_COPY: usize = 600;

struct Candidate {
    block: BlockId,
    op: FloatOp,
    types: [Type; 2],
    /// The operands and the result.
    values: Vec<Value>,
}

/// Says whether it changed anything.
pub fn unbox_floats(function: &mut Function, tables: &Tables) -> bool {
    let cfg = Cfg::new(function);
    let mut candidates = likely_floats(function, &cfg, tables);
    let is_sure =
        |candidate: &Candidate| candidate.types.iter().any(|known| known.is(Kinds::FLOAT));
    if function.size() > LARGEST_TO_COPY || cfg.order.iter().any(|id| cfg.is_loop_header(*id)) {
        candidates.retain(is_sure);
    }
    if candidates.iter().all(is_sure) {
        candidates.iter().for_each(|candidate| convert(function, candidate.block, candidate.op));
        return !candidates.is_empty();
    }

    let (count, variables) = (function.blocks.len() as u32, vec![true; function.values.len()]);
    for id in function.block_ids() {
        let mut copy = function[id].clone();
        copy.rename(|value| value, |target| BlockId(target.0 + count));
        function.add_block(copy);
    }
    for candidate in &candidates {
        let mut fast = BlockId(candidate.block.0 + count);
        if !is_sure(candidate) {
            let general = split_off_exit(function, candidate.block);
            for (index, known) in candidate.types.iter().enumerate() {
                if known.may_be(Kinds::FLOAT) {
                    let operand = function[fast].exit.args[index];
                    let next = split_off_exit(function, fast);
                    let test = ExitKind::Branch(Test::Is(Kinds::FLOAT));
                    function[fast].exit = Exit::new(test, &[operand], &[next, general]);
                    fast = next;
                }
            }
        }
        convert(function, fast, candidate.op);
    }
    function.blocks.swap(BlockId::ENTRY.index(), count as usize);
    ssa::rebuild(function, &variables);
    true
}

fn likely_floats(function: &Function, cfg: &Cfg, tables: &Tables) -> Vec<Candidate> {
    let mut facts = Facts::new(function);
    let mut is_likely = vec![false; function.values.len()];
    let mut candidates = Vec::new();
    for &id in &cfg.order {
        let block = &function[id];
        facts.advance(function, cfg, tables, id);
        let operands = block.exit.args.iter().filter_map(|arg| arg.value());
        match block.exit.kind {
            ExitKind::Check(Checked::ToFloat) => {
                operands.for_each(|value| is_likely[value.index()] = true);
            }
            ExitKind::Check(Checked::Arithmetic(op)) => {
                let types = [0, 1].map(|index| facts.of(tables, block.exit.args[index]));
                let result = function[block.exit.targets[0]].params[0];
                if let Some(op) = op.on_floats()
                    && types.iter().any(|known| known.may_be(Kinds::FLOAT))
                    && block.exit.targets.len() == 2
                {
                    is_likely[result.index()] |= types.iter().any(|known| known.is(Kinds::FLOAT));
                    let values = operands.chain([result]).collect();
                    candidates.push(Candidate { block: id, op, types, values });
                }
            }
            _ => {}
        }
    }
    let mut likely = Vec::new();
    loop {
        let touches =
            |candidate: &mut Candidate| candidate.values.iter().any(|v| is_likely[v.index()]);
        let found: Vec<Candidate> = candidates.extract_if(.., touches).collect();
        if found.is_empty() {
            return likely;
        }
        found.iter().flat_map(|found| &found.values).for_each(|v| is_likely[v.index()] = true);
        likely.extend(found);
    }
}

/// Moves a block's exit to a new block, which it then jumps to.
fn split_off_exit(function: &mut Function, block: BlockId) -> BlockId {
    let exit = std::mem::take(&mut function[block].exit);
    let rest = function.add_block(Block { exit, ..Block::default() });
    function[block].exit = Exit::jump(rest, []);
    rest
}

/// Rewrites the general operation that ends `block`, of which one operand is a float.
fn convert(function: &mut Function, mut block: BlockId, op: FloatOp) {
    let general = std::mem::take(&mut function[block].exit);
    let (done, failure) = (general.targets[0], general.targets[1]);
    let mut check = |checked: Checked, args: &[Operand]| {
        let next = function.new_block(&[Repr::Float]);
        function[block].exit = Exit::new(ExitKind::Check(checked), args, &[next, failure]);
        block = next;
        Operand::Value(function[next].params[0])
    };
    let floats = [0, 1].map(|index| check(Checked::ToFloat, &[general.args[index]]));
    let result = check(Checked::Float(op), &floats);
    let boxed = function.append(block, Op::BoxFloat, &[result]);
    function[block].exit = Exit::jump(done, [boxed]);
}
