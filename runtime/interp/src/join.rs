//! Joins neighbouring instructions, since dispatch is most of the cost of a simple one. The pairs
//! are the most frequent in OTP's code.

use crate::op::{Op, Operand, RegisterMove};

/// One instruction that does `first` and then `second`, when nothing jumps between them.
pub fn join(first: &Op, second: &Op) -> Option<Op> {
    use Op::*;
    Some(match (first, second) {
        (&Move { src, dst }, &Move { src: next, dst: last }) => match RegisterMove::new(src, dst) {
            Some(first) => TwoMoves { first, src: next, dst: last },
            None => TwoMovesEndingShort { src, dst, last: RegisterMove::new(next, last)? },
        },
        (&TwoMoves { first, src, dst }, &Move { src: next, dst: last }) => {
            ThreeMoves { first: [first, RegisterMove::new(src, dst)?], src: next, dst: last }
        }
        (&Allocate { count }, &Move { src, dst }) => AllocateMove { count, src, dst },
        (&AllocateMove { count, src, dst }, &Move { src: next, dst: last }) => {
            AllocateTwoMoves { count, first: RegisterMove::new(src, dst)?, src: next, dst: last }
        }
        (&AllocateTwoMoves { count, first, src, dst }, &Move { src: next, dst: last }) => {
            let first = [first, RegisterMove::new(src, dst)?];
            AllocateThreeMoves { count, first, src: next, dst: last }
        }
        (&ThreeMoves { first: [a, b], src, dst }, &Call { arity, drop, to }) => {
            ThreeMovesCall { arity, drop, to, moves: [a, b, RegisterMove::new(src, dst)?] }
        }
        (&ThreeMoves { first: [a, b], src, dst }, &TailCall { arity, drop, to }) => {
            ThreeMovesTailCall { arity, drop, to, moves: [a, b, RegisterMove::new(src, dst)?] }
        }
        (&Move { src, dst }, &Call { arity, drop, to }) => MoveCall { arity, drop, to, src, dst },
        (&TwoMoves { first, src, dst }, &Call { arity, drop, to }) => {
            TwoMovesCall { arity, drop, to, first, src, dst }
        }
        (&Move { src, dst }, &TailCall { arity, drop, to }) => {
            MoveTailCall { arity, drop, to, src, dst }
        }
        (&TwoMoves { first, src, dst }, &TailCall { arity, drop, to }) => {
            TwoMovesTailCall { arity, drop, to, first, src, dst }
        }
        (&Deallocate { count }, &Call { arity, drop: 0, to }) => Call { arity, drop: count, to },
        (&Move { src, dst }, &Return { drop }) if dst == Operand::x(0) => MoveReturn { drop, src },
        (&IsCons { to, src }, &GetList { src: same, head, tail }) if src == same => {
            MatchList { to, src, head, tail }
        }
        (&IsTuple { to, src }, &IsTupleOfArity { to: also, src: same, arity })
            if src == same && to == also =>
        {
            IsTupleOfArity { to, src, arity }
        }
        (&IsTuple { to, src }, SelectArity { to: also, src: same, cases })
            if src == *same && to == *also =>
        {
            SelectArity { to, src, cases: cases.clone() }
        }
        (&GetElement { index, src, dst }, &IsWord { to, src: same, word }) if dst == same => {
            ElementIsWord { index: index.try_into().ok()?, to, src, dst, word }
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
