//! Body recursion as a loop: each level leaves its live values on the root stack and no native frame.

use beamc_abi::term;
use beamc_ir::FrameId;
use beamc_ir::function::*;

use super::Emitter;
use super::calls::Prepared;
use crate::builder::{Block, Builder, Int, Variable};

#[derive(Clone, Copy)]
pub struct Recursion<'c> {
    /// The words that outer levels have on the root stack, as a small integer.
    pub depth: Variable<'c>,
    results: [Variable<'c>; MOST_RESULTS],
    /// Goes on in the next level out, with `results`.
    unwind: Block<'c>,
}

impl<'c> Recursion<'c> {
    pub fn new(b: &Builder<'c, '_>) -> Self {
        let depth = b.variable(b.word_type);
        let results = std::array::from_fn(|_| b.variable(b.word_type));
        b.set(depth, b.word(0));
        Recursion { depth, results, unwind: b.new_block() }
    }

    fn set_results(&self, b: &Builder<'c, '_>, results: &[Int<'c>]) {
        self.results.iter().zip(results).for_each(|(variable, result)| b.set(*variable, *result));
    }
}

/// The frame of the call that a function runs as a loop.
pub fn frame(function: &Function) -> Option<FrameId> {
    function.blocks.iter().find_map(|block| match block.exit.kind {
        ExitKind::Call { callee: Callee::Recurse, frame } => frame,
        _ => None,
    })
}

impl<'c> Emitter<'c, '_, '_> {
    pub(super) fn recurse(&mut self, id: BlockId) {
        let (b, exit) = (self.b, &self.function[id].exit);
        let recursion = self.recursion.expect("the function has a recursion frame");
        // Immediates too, since there is no native frame to keep them. A level is never empty, so
        // that the depth counts it.
        let size = self.save(&self.liveness.after(self.function, id), 1) as isize;
        let descend = |this: &Self, words: isize| {
            this.move_roots(words);
            let depth = b.get(recursion.depth).into_int_value();
            b.set(recursion.depth, b.add(depth, term::small(words as i64)));
        };
        descend(self, size);
        self.jump(BlockId::ENTRY, &exit.args);

        b.enter(recursion.unwind);
        descend(self, -size);
        self.restore(0);
        self.continue_with(exit.targets[0], &recursion.results.map(|result| b.get(result)));
    }

    /// Goes on only in the outermost level.
    pub(super) fn unwind_if_deep(&self, recursion: Recursion<'c>, results: &[Int<'c>]) {
        recursion.set_results(self.b, results);
        self.b.require(self.is_outermost(recursion), recursion.unwind);
    }

    /// Only the outermost level can give up the native frame.
    pub(super) fn tail_call_in_recursion(&mut self, recursion: Recursion<'c>, call: Prepared<'c>) {
        let deep = self.b.new_block();
        self.b.require(self.is_outermost(recursion), deep);
        self.leave_by(&call);
        self.b.enter(deep);
        let (results, _) = self.call(call, &[], None, false);
        recursion.set_results(self.b, &results);
        self.b.jump(recursion.unwind);
    }

    fn is_outermost(&self, recursion: Recursion<'c>) -> Int<'c> {
        self.b.eq(self.b.get(recursion.depth).into_int_value(), 0)
    }
}
