//! Joins neighbouring instructions, since dispatch is most of the cost of a simple one.

use crate::op::{Op, Operand};

fn x_number(operand: Operand) -> Option<u16> {
    (operand.0 & Operand::SPACE_MASK == Operand::X_SPACE).then_some((operand.0 / 8) as u16)
}

/// One instruction that does `first` and then `second`, when nothing jumps between them.
pub fn join(first: &Op, second: &Op) -> Option<Op> {
    use Op::*;
    Some(match (first, second) {
        (&Move { src, dst }, &Move { src: next, dst: last }) => match x_number(last) {
            Some(x) => MoveThenX { src, dst, next, x },
            None => MoveAfterX { first: [x_number(src)?, x_number(dst)?], src: next, dst: last },
        },
        (&Move { src, dst }, &Call { arity, to }) => MoveCall { arity, to, src, dst },
        (&Move { src, dst }, &TailCall { arity, drop, to }) => {
            MoveTailCall { arity, drop, to, src, dst }
        }
        (&Move { src, dst }, &Return { drop }) if dst == Operand::x(0) => MoveReturn { drop, src },
        (&IsCons { to, src }, &GetList { src: same, head, tail }) if src == same => {
            MatchList { to, src, head, tail }
        }
        (&IsTuple { to, src }, IsTupleOfArity { to: also, src: same, arity })
            if src == *same && to == *also =>
        {
            IsTupleOfArity { to, src, arity: *arity }
        }
        (&GetElement { index, src, dst }, &GetElement { index: next, src: same, dst: second })
            if src == same && dst != src =>
        {
            let indices = [index.try_into().ok()?, next.try_into().ok()?];
            GetTwoElements { indices, src, first: dst, second }
        }
        _ => return None,
    })
}
