//! The dispatch loop.
#![allow(unsafe_code)]

use std::cmp::Ordering;

use beamc_abi::context::Request;
use beamc_abi::term::{BOXED_TAG, CONS_TAG, NIL, PRIMARY_MASK, SMALL_SHIFT, header, kind};
use beamc_beam_file::{FloatOperator, TypeTest};
use beamc_term::{Atom, Term, atom, number, saturating_usize};
use beamc_vm::code::export_or_stub;

use crate::machine::{Machine, Pc, follow, next};
use crate::mark::Mark;
use crate::op::{Jump, Op, Operand, RecordUpdates, RegisterMove};
use crate::translate::SCRATCH;

/// The address of a word of an object: 0 is the header.
#[inline(always)]
pub fn field(boxed: Term<'_>, index: usize) -> *mut u64 {
    (boxed.raw().wrapping_sub(BOXED_TAG) as *mut u64).wrapping_add(index)
}

#[inline(always)]
pub fn has_header(term: Term<'_>, header: u64) -> bool {
    // SAFETY: a boxed term points at a header.
    term.raw() & PRIMARY_MASK == BOXED_TAG && unsafe { *field(term, 0) } == header
}

#[inline(always)]
fn test(pc: Pc, holds: bool, to: Jump) -> Pc {
    if holds {
        return next(pc);
    }
    // SAFETY: it does nothing, but keeps this a branch. That lets the processor run ahead, where a
    // conditional move would make it wait.
    unsafe { std::arch::asm!("", options(nomem, nostack, preserves_flags)) };
    follow(pc, to)
}

#[inline(always)]
fn compare(a: Term<'_>, b: Term<'_>) -> Ordering {
    if (a.raw() | b.raw()) & PRIMARY_MASK == 0 {
        (a.raw() as i64).cmp(&(b.raw() as i64))
    } else {
        a.compare(b)
    }
}

#[inline(always)]
fn select(cases: &[(u64, Jump)], word: u64) -> Option<Jump> {
    if cases.len() <= 8 {
        return cases.iter().find(|case| case.0 == word).map(|case| case.1);
    }
    cases.binary_search_by_key(&word, |case| case.0).ok().map(|index| cases[index].1)
}

#[inline(always)]
fn has_type(term: Term<'_>, test: TypeTest) -> bool {
    match test {
        TypeTest::Atom => term.is_atom(),
        TypeTest::Binary => term.is_binary(),
        TypeTest::Bitstring => term.as_bits().is_some(),
        TypeTest::Boolean => term.as_bool().is_some(),
        TypeTest::Float => term.as_float().is_some(),
        TypeTest::Function => term.as_fun().is_some(),
        TypeTest::Integer => term.is_integer(),
        TypeTest::List => term.is_list(),
        TypeTest::Map => term.as_map().is_some(),
        TypeTest::Nil => term.is_nil(),
        TypeTest::NonemptyList => term.is_cons(),
        TypeTest::Number => term.is_number(),
        TypeTest::Pid => term.is_pid(),
        TypeTest::Port => term.is_port(),
        TypeTest::Reference => term.is_reference(),
        TypeTest::Record => term.as_record().is_some(),
        TypeTest::Tuple => term.as_tuple().is_some(),
    }
}

impl<'p> Machine<'p> {
    pub fn run(&mut self, mut pc: Pc) {
        /// An instruction that always goes on to the next.
        macro_rules! then_next {
            ($($statement:expr);*) => {{
                $($statement;)*
                next(pc)
            }};
        }
        /// An operator with a quick way for the words of two small integers.
        macro_rules! arithmetic {
            ($name:literal, $general:path, $operands:expr, |$a:ident, $b:ident| $quick:expr) => {{
                let (to, a, b, dst) = $operands;
                let ($a, $b) = (self.get(a).raw() as i64, self.get(b).raw() as i64);
                let quick: Option<i64> =
                    if ($a | $b) & PRIMARY_MASK as i64 == 0 { $quick } else { None };
                match quick {
                    Some(word) => then_next!(self.set_word(dst, word as u64)),
                    None => self.operator(pc, atom!($name), $general, [a, b, dst], to),
                }
            }};
        }
        /// The same, where the right operand is the word of a small integer.
        macro_rules! arithmetic_with_small {
            ($name:literal, $general:path, $operands:expr, |$a:ident, $b:ident| $quick:expr) => {{
                let (to, a, word, dst) = $operands;
                let ($a, $b) = (self.get(a).raw() as i64, word as i64);
                let quick: Option<i64> = if $a & PRIMARY_MASK as i64 == 0 { $quick } else { None };
                match quick {
                    Some(word) => then_next!(self.set_word(dst, word as u64)),
                    None => {
                        self.set_word(SCRATCH, word);
                        self.operator(pc, atom!($name), $general, [a, SCRATCH, dst], to)
                    }
                }
            }};
        }
        loop {
            // SAFETY: jumps and marks lead to instructions, which are kept while any run is in them.
            pc = match *unsafe { &*pc } {
                Op::Leave => return,
                Op::Probe { arity, ref hook } => self.probe(pc, arity, hook),
                Op::EndProbe { has_raised } => self.end_probe(has_raised),
                Op::Finish => return self.outcome = self.get(Operand::x(0)).raw(),

                Op::Move { src, dst } => then_next!(self.copy(src, dst)),
                Op::TwoMoves { first, src, dst } => then_next!(self.moves([first], src, dst)),
                Op::TwoMovesEndingShort { src, dst, last } => {
                    let [from, to] = last.operands();
                    then_next!(self.copy(src, dst); self.copy(from, to))
                }
                Op::ThreeMoves { first, src, dst } => then_next!(self.moves(first, src, dst)),
                Op::Swap { a, b } => {
                    let first = self.get(a);
                    then_next!(self.copy(b, a); self.set(b, first))
                }
                Op::Allocate { count } => then_next!(self.allocate(count.into())),
                Op::AllocateMove { count, src, dst } => {
                    then_next!(self.allocate(count.into()); self.copy(src, dst))
                }
                Op::AllocateTwoMoves { count, first, src, dst } => {
                    then_next!(self.allocate(count.into()); self.moves([first], src, dst))
                }
                Op::AllocateThreeMoves { count, first, src, dst } => {
                    then_next!(self.allocate(count.into()); self.moves(first, src, dst))
                }
                Op::Deallocate { count } => then_next!(self.drop_words(count.into())),
                Op::Charge { reductions } => then_next!(self.charge(reductions)),

                Op::Jump { to } => follow(pc, to),
                Op::Call { arity, drop, to } => self.call(pc, arity, drop, to),
                Op::MoveCall { arity, drop, to, src, dst } => {
                    self.copy(src, dst);
                    self.call(pc, arity, drop, to)
                }
                Op::TwoMovesCall { arity, drop, to, first, src, dst } => {
                    self.moves([first], src, dst);
                    self.call(pc, arity, drop, to)
                }
                Op::TailCall { arity, drop, to } => self.tail_call(pc, arity, drop, to),
                Op::MoveTailCall { arity, drop, to, src, dst } => {
                    self.copy(src, dst);
                    self.tail_call(pc, arity, drop, to)
                }
                Op::TwoMovesTailCall { arity, drop, to, first, src, dst } => {
                    self.moves([first], src, dst);
                    self.tail_call(pc, arity, drop, to)
                }
                Op::ThreeMovesCall { arity, drop, to, moves } => {
                    self.register_moves(moves);
                    self.call(pc, arity, drop, to)
                }
                Op::ThreeMovesTailCall { arity, drop, to, moves } => {
                    self.register_moves(moves);
                    self.tail_call(pc, arity, drop, to)
                }
                Op::CallExport { entry, tail } => {
                    self.start_call(pc, tail);
                    self.call_export(entry)
                }
                Op::CallFun { arity, fun, tail } => self.call_fun(pc, self.get(fun), arity, tail),
                Op::Apply { arity, tail } => self.apply(pc, arity, tail),
                Op::TailApply { entry, drop } => self.tail_apply(pc, entry, drop),
                Op::CallLeaf { entry } => {
                    let args = (0..entry.arity.into()).map(Operand::x);
                    self.leaf(pc, entry, args, Operand::x(0), Jump::RAISE)
                }
                Op::Return { drop } => self.return_from(drop),
                Op::MoveReturn { drop, src } => {
                    self.copy(src, Operand::x(0));
                    self.return_from(drop)
                }

                Op::IsNil { to, src } => test(pc, self.get(src).raw() == NIL, to),
                Op::IsCons { to, src } => test(pc, self.get(src).is_cons(), to),
                Op::IsInteger { to, src } => test(pc, self.get(src).is_integer(), to),
                Op::IsTuple { to, src } => test(pc, self.get(src).as_tuple().is_some(), to),
                Op::IsType { test: kind, to, src } => test(pc, has_type(self.get(src), kind), to),
                Op::IsTupleOfArity { to, src, arity } => {
                    test(pc, has_header(self.get(src), header(kind::TUPLE, arity as usize, 0)), to)
                }
                Op::IsRecord { to, src, arity, tag } => {
                    let fits = has_header(self.get(src), header(kind::TUPLE, arity as usize, 0));
                    test(pc, fits && self.element(src, 0).raw() == tag, to)
                }
                Op::IsFunOfArity { to, src, arity } => {
                    let found = self.get(src).as_fun().map(|fun| Term::small(fun.arity() as i64));
                    test(pc, found == Some(self.get(arity)), to)
                }
                Op::IsWord { to, src, word } => test(pc, self.get(src).raw() == word, to),
                Op::IsNotWord { to, src, word } => test(pc, self.get(src).raw() != word, to),
                Op::IsExact { wanted, to, a, b } => {
                    test(pc, (self.get(a) == self.get(b)) == wanted, to)
                }
                Op::IsEqual { wanted, to, a, b } => {
                    test(pc, compare(self.get(a), self.get(b)).is_eq() == wanted, to)
                }
                Op::IsLess { to, a, b } => test(pc, compare(self.get(a), self.get(b)).is_lt(), to),
                Op::IsNotLess { to, a, b } => {
                    test(pc, compare(self.get(a), self.get(b)).is_ge(), to)
                }
                Op::IsBelow { to, src, word } => test(pc, self.against(src, word).is_lt(), to),
                Op::IsAtMost { to, src, word } => test(pc, self.against(src, word).is_le(), to),
                Op::IsAbove { to, src, word } => test(pc, self.against(src, word).is_gt(), to),
                Op::IsAtLeast { to, src, word } => test(pc, self.against(src, word).is_ge(), to),
                Op::SelectWord { to, src, ref cases } => {
                    follow(pc, select(cases, self.get(src).raw()).unwrap_or(to))
                }
                Op::SelectDense { to, src, ref table } => {
                    let index = self
                        .get(src)
                        .as_small()
                        .map(|value| saturating_usize((value - table.first) as u64));
                    follow(
                        pc,
                        index.and_then(|index| table.cases.get(index).copied()).unwrap_or(to),
                    )
                }
                Op::SelectTerm { to, src, ref cases } => {
                    let case = cases.iter().find(|case| self.get(case.0) == self.get(src));
                    follow(pc, case.map_or(to, |case| case.1))
                }
                Op::SelectArity { to, src, ref cases } => {
                    let arity = self.get(src).as_tuple().map(|elements| elements.len() as u64);
                    follow(pc, arity.and_then(|arity| select(cases, arity)).unwrap_or(to))
                }

                Op::GetList { src, head, tail } => {
                    then_next!(self.split(self.get(src), head, tail))
                }
                Op::MatchList { to, src, head, tail } => match self.get(src) {
                    list if list.is_cons() => then_next!(self.split(list, head, tail)),
                    _ => follow(pc, to),
                },
                Op::PutList { head, tail, dst } => {
                    then_next!(self.set(dst, self.heap.cons(self.get(head), self.get(tail))))
                }
                Op::GetElement { index, src, dst } => {
                    then_next!(self.set(dst, self.element(src, index)))
                }
                Op::GetTwoElements { indices, src, first, second } => {
                    let [a, b] = indices.map(|index| self.element(src, index.into()));
                    then_next!(self.set(first, a); self.set(second, b))
                }
                Op::ElementIsWord { index, to, src, dst, word } => {
                    let element = self.element(src, index.into());
                    self.set(dst, element);
                    test(pc, element.raw() == word, to)
                }
                Op::SetElement { index, tuple, value } => {
                    // SAFETY: `setelement/3` has just made the tuple, so nothing else refers to it,
                    // and it has this element.
                    unsafe { *field(self.get(tuple), 1 + index as usize) = self.get(value).raw() };
                    next(pc)
                }
                Op::PutPair { a, b, dst } => {
                    then_next!(self.set(dst, self.heap.tuple(&[self.get(a), self.get(b)])))
                }
                Op::PutTuple { ref items, dst } => {
                    let tuple =
                        self.heap.tuple_from_fn(items.len(), |index| self.get(items[index]));
                    then_next!(self.set(dst, tuple))
                }
                Op::UpdateRecord { src, dst, ref updates } => {
                    then_next!(self.set(dst, self.updated_record(self.get(src), updates)))
                }
                Op::MakeFun { entry, ref captured, dst } => {
                    then_next!(self.set(dst, self.heap.fun(entry, self.gather(captured))))
                }
                Op::PutMap { exact, to, src, dst, ref fields } => {
                    self.put_map(pc, exact, [src, dst], fields, to)
                }
                Op::GetMapElements { to, src, ref fields } => {
                    test(pc, self.get_map_elements(self.get(src), fields).is_some(), to)
                }

                Op::Add { to, a, b, dst } => {
                    arithmetic!("+", number::add, (to, a, b, dst), |a, b| a.checked_add(b))
                }
                Op::Subtract { to, a, b, dst } => {
                    arithmetic!("-", number::subtract, (to, a, b, dst), |a, b| a.checked_sub(b))
                }
                Op::Multiply { to, a, b, dst } => {
                    arithmetic!("*", number::multiply, (to, a, b, dst), |a, b| a
                        .checked_mul(b >> SMALL_SHIFT))
                }
                Op::Quotient { to, a, b, dst } => {
                    arithmetic!("div", number::quotient, (to, a, b, dst), |a, b| {
                        (b > 0).then(|| (a / b) << SMALL_SHIFT)
                    })
                }
                Op::Remainder { to, a, b, dst } => {
                    arithmetic!("rem", number::remainder, (to, a, b, dst), |a, b| (b > 0)
                        .then(|| a % b))
                }
                Op::And { to, a, b, dst } => {
                    arithmetic!("band", number::and, (to, a, b, dst), |a, b| Some(a & b))
                }
                Op::Or { to, a, b, dst } => {
                    arithmetic!("bor", number::or, (to, a, b, dst), |a, b| Some(a | b))
                }
                Op::Xor { to, a, b, dst } => {
                    arithmetic!("bxor", number::xor, (to, a, b, dst), |a, b| Some(a ^ b))
                }
                Op::ShiftLeft { to, a, b, dst } => {
                    arithmetic!("bsl", number::shift_left, (to, a, b, dst), |a, b| {
                        let count = b >> SMALL_SHIFT;
                        (0..63).contains(&count).then(|| a.checked_mul(1 << count)).flatten()
                    })
                }
                Op::ShiftRight { to, a, b, dst } => {
                    arithmetic!("bsr", number::shift_right, (to, a, b, dst), |a, b| {
                        (b >= 0).then(|| a >> (b >> SMALL_SHIFT).min(63) & !(PRIMARY_MASK as i64))
                    })
                }
                Op::AddSmall { to, a, word, dst } => {
                    arithmetic_with_small!("+", number::add, (to, a, word, dst), |a, b| a
                        .checked_add(b))
                }
                Op::SubtractSmall { to, a, word, dst } => {
                    arithmetic_with_small!("-", number::subtract, (to, a, word, dst), |a, b| a
                        .checked_sub(b))
                }
                Op::QuotientByShift { to, a, word, dst } => {
                    arithmetic_with_small!("div", number::quotient, (to, a, word, dst), |a, b| {
                        (a >= 0).then(|| a >> b.trailing_zeros() << SMALL_SHIFT)
                    })
                }
                Op::RemainderByMask { to, a, word, dst } => {
                    arithmetic_with_small!("rem", number::remainder, (to, a, word, dst), |a, b| {
                        (a >= 0).then(|| a & (b - 1))
                    })
                }
                Op::Element { to, a, b, dst } => {
                    let found = self.get(a).as_small().zip(self.get(b).as_tuple());
                    match found.and_then(|(position, elements)| {
                        elements.get(saturating_usize((position - 1) as u64))
                    }) {
                        Some(&element) => then_next!(self.set(dst, element)),
                        None => self.operator_failed(pc, atom!("element"), [a, b, dst], to),
                    }
                }
                Op::Guard { to, entry, ref args, dst } => {
                    self.leaf(pc, entry, args.iter().copied(), dst, to)
                }

                Op::FloatLoad { src, dst } => {
                    let term = self.get(src);
                    let value = term.as_float().or_else(|| number::to_float(term));
                    self.set_float(pc, dst, value.unwrap_or(f64::NAN))
                }
                Op::FloatStore { src, dst } => {
                    then_next!(self.set(dst, self.heap.float(self.float(src))))
                }
                Op::FloatMove { src, dst } => self.set_float(pc, dst, self.float(src)),
                Op::FloatNegate { src, dst } => self.set_float(pc, dst, -self.float(src)),
                Op::FloatArithmetic { operator, a, b, dst } => {
                    let (a, b) = (self.float(a), self.float(b));
                    let value = match operator {
                        FloatOperator::Add => a + b,
                        FloatOperator::Subtract => a - b,
                        FloatOperator::Multiply => a * b,
                        FloatOperator::Divide => a / b,
                    };
                    self.set_float(pc, dst, value)
                }

                Op::Try { gives_value, to, tag } => {
                    let mark = if gives_value { Mark::Catch } else { Mark::Try };
                    then_next!(self.set_word(tag, mark.word(follow(pc, to))))
                }
                Op::Request { request, ref args } => {
                    self.request(pc, request, args.iter().copied())
                }
                Op::Runtime { to, ref call, dst } => self.runtime(pc, call, dst, to),
                Op::Retry { to } => self.count_call(follow(pc, to), 0),
                Op::Wait { to, live } => self.pause(follow(pc, to), Request::Wait, live),

                Op::StartMatch { to, src, dst } => match self.match_context(self.get(src)) {
                    Some(context) => then_next!(self.set(dst, context)),
                    None => follow(pc, to),
                },
                Op::Match { to, context, ref steps } => {
                    test(pc, self.match_steps(self.get(context), steps).is_some(), to)
                }
                Op::GetPosition { context, dst } => {
                    then_next!(self.set(dst, self.position(context)))
                }
                Op::SetPosition { context, position } => {
                    then_next!(self.set_position(context, position))
                }
            };
        }
    }

    #[inline(always)]
    fn copy(&mut self, src: Operand, dst: Operand) {
        self.set(dst, self.get(src));
    }

    #[inline(always)]
    fn register_moves<const N: usize>(&mut self, moves: [RegisterMove; N]) {
        for [src, dst] in moves.map(RegisterMove::operands) {
            self.copy(src, dst);
        }
    }

    #[inline(always)]
    fn moves<const N: usize>(&mut self, first: [RegisterMove; N], src: Operand, dst: Operand) {
        self.register_moves(first);
        self.copy(src, dst);
    }

    #[inline(always)]
    fn against(&self, src: Operand, small: u64) -> Ordering {
        let term = self.get(src);
        if term.raw() & PRIMARY_MASK == 0 {
            (term.raw() as i64).cmp(&(small as i64))
        } else {
            term.compare(Term::small(small as i64 >> SMALL_SHIFT))
        }
    }

    #[inline(always)]
    fn split(&mut self, list: Term<'p>, head: Operand, tail: Operand) {
        // SAFETY: the code has tested that it is a list cell.
        let [first, rest] = unsafe { *(list.raw().wrapping_sub(CONS_TAG) as *const [u64; 2]) };
        self.set_word(head, first);
        self.set_word(tail, rest);
    }

    #[inline(always)]
    fn element(&self, tuple: Operand, index: u32) -> Term<'p> {
        // SAFETY: the code has tested that it is a tuple with this element.
        unsafe { Term::from_raw(*field(self.get(tuple), 1 + index as usize)) }
    }

    #[inline(always)]
    fn float(&self, number: u16) -> f64 {
        // SAFETY: validated code reads only registers that it has set.
        unsafe { self.floats[usize::from(number) % self.floats.len()].assume_init() }
    }

    #[inline(always)]
    fn set_float(&mut self, pc: Pc, number: u16, value: f64) -> Pc {
        self.floats[usize::from(number) % self.floats.len()].write(value);
        if value.is_finite() { next(pc) } else { self.raise_error(pc, atom!("badarith")) }
    }

    #[inline(never)]
    fn operator(
        &mut self,
        pc: Pc,
        name: Atom,
        general: impl FnOnce(&'p beamc_term::Heap, Term<'p>, Term<'p>) -> number::Outcome<'p>,
        [a, b, dst]: [Operand; 3],
        to: Jump,
    ) -> Pc {
        let Ok(value) = general(self.heap, self.get(a), self.get(b)) else {
            return self.operator_failed(pc, name, [a, b, dst], to);
        };
        self.set(dst, value);
        next(pc)
    }

    /// Has the BIF raise the error, if there is no label to go to.
    #[cold]
    fn operator_failed(&mut self, pc: Pc, name: Atom, [a, b, dst]: [Operand; 3], to: Jump) -> Pc {
        if to != Jump::RAISE {
            return follow(pc, to);
        }
        self.leaf(pc, export_or_stub(atom!("erlang"), name, 2), [a, b].into_iter(), dst, to)
    }

    #[cold]
    fn raise_error(&mut self, pc: Pc, reason: Atom) -> Pc {
        self.set(Operand::x(0), reason.term());
        self.push_return(pc);
        self.call_export(export_or_stub(atom!("erlang"), atom!("error"), 1))
    }

    #[inline]
    fn updated_record(&self, record: Term<'p>, updates: &RecordUpdates) -> Term<'p> {
        let elements = record.as_tuple().expect("the code has tested the record");
        let changes =
            updates.fields.iter().map(|&(index, value)| (index as usize, self.get(value)));
        if updates.may_reuse
            && changes.clone().all(|(index, new)| elements[index].raw() == new.raw())
        {
            return record;
        }
        self.heap.edited_tuple(elements, |all| changes.for_each(|(index, new)| all[index] = new))
    }
}
