//! From a module's BEAM instructions to the interpreter's.

use beamc_abi::context::{Native, Request};
use beamc_abi::image::Entry;
use beamc_beam_file::{
    CallKind, CallTarget, Comparison, Function, Instruction as Beam, Label, Location,
    MAX_REGISTERS, MatchError, Module, Register, Source, TypeTest, UpdateHint,
};
use beamc_term::{Atom, Heap, Term, atom};
use beamc_vm::code;

use crate::constants::Constants;
use crate::join::join;
use crate::natives;
use crate::op::{DenseCases, Jump, MapField, Op, Operand, RecordUpdates, RuntimeCall};
use crate::probe::Stub;

/// Takes results that nothing wants. No module can name it.
pub const SCRATCH: Operand = Operand::x(MAX_REGISTERS);

/// What the names in a module stand for.
pub struct Linkage<'h> {
    pub atoms: Vec<Atom>,
    pub literals: Vec<Term<'h>>,
    /// The declaration of each native record.
    pub records: Vec<Term<'h>>,
    pub imports: Vec<&'static Entry>,
    pub lambdas: Vec<&'static Entry>,
    /// Whether the runtime's NIFs of this module's name take the place of their stubs.
    pub has_nifs: bool,
    pub nif_slots: beamc_vm::nifs::Slots,
}

/// Instructions from `start` on, up to the next site, are at this place in the source.
#[derive(Clone, Copy)]
pub struct Site {
    pub start: u32,
    pub function: u32,
    pub location: Option<Location>,
}

pub struct Translation {
    pub ops: Vec<Op>,
    pub sites: Vec<Site>,
    /// The index of the first instruction of each function.
    pub starts: Vec<u32>,
    /// Where the [`Jump`] of each local call is, in bytes from the first instruction.
    pub calls: Vec<u32>,
    pub constants: Constants,
}

pub struct Translator<'a, 'h> {
    pub module: &'a Module,
    pub heap: &'h Heap,
    pub linkage: &'a Linkage<'h>,
    out: Translation,
    labels: Vec<u32>,
    /// Something may jump to the instruction at this index, so it cannot join the one before.
    barrier: usize,
    site: Site,
}

/// The constants of the result still point into `heap`.
pub fn translate<'h>(module: &Module, linkage: &Linkage<'h>, heap: &'h Heap) -> Translation {
    let mut translator = Translator {
        module,
        heap,
        linkage,
        out: Translation {
            ops: vec![],
            sites: vec![],
            starts: vec![],
            calls: vec![],
            constants: Constants::default(),
        },
        labels: vec![0; module.label_count as usize],
        barrier: 0,
        site: Site { start: 0, function: 0, location: None },
    };
    for (function, index) in module.functions.iter().zip(0..) {
        translator.site = Site { start: 0, function: index, location: None };
        translator.function(function);
    }
    let Translator { mut out, labels, .. } = translator;
    let mut is_entry = vec![false; labels.len()];
    module.functions.iter().for_each(|function| is_entry[function.entry.index()] = true);
    let all_ops = out.ops.as_ptr() as usize..out.ops.as_ptr_range().end as usize;
    for (op, index) in out.ops.iter_mut().zip(0..) {
        op.for_each_jump(|jump| {
            if *jump != Jump::RAISE {
                let address = std::ptr::from_mut(jump) as usize;
                if is_entry[jump.0 as usize] && all_ops.contains(&address) {
                    out.calls.push((address - all_ops.start) as u32);
                }
                jump.0 = labels[jump.0 as usize] as i32 - index;
            }
        });
    }
    out.starts = module.functions.iter().map(|function| labels[function.entry.index()]).collect();
    out
}

pub fn jump(label: Label) -> Jump {
    Jump(label.0 as i32)
}

pub fn failure(label: Option<Label>) -> Jump {
    label.map_or(Jump::RAISE, jump)
}

pub fn register(register: Register) -> Operand {
    match register {
        Register::X(number) => Operand::x(number),
        Register::Y(number) => Operand::y(number),
    }
}

fn x_registers(count: u8) -> Box<[Operand]> {
    (0..count.into()).map(Operand::x).collect()
}

impl<'h> Translator<'_, 'h> {
    pub fn emit(&mut self, op: Op) {
        let ops = &mut self.out.ops;
        let previous = ops.last().filter(|_| ops.len() > self.barrier);
        match previous.and_then(|previous| join(previous, &op)) {
            Some(joined) => *ops.last_mut().expect("it was just joined") = joined,
            None => ops.push(op),
        }
        let site = Site { start: ops.len() as u32 - 1, ..self.site };
        match self.out.sites.last_mut() {
            Some(last) if (last.function, last.location) == (site.function, site.location) => {}
            Some(last) if last.start == site.start => *last = site,
            _ => self.out.sites.push(site),
        }
    }

    pub fn constant(&mut self, term: Term<'h>) -> Operand {
        self.out.constants.operand(term)
    }

    fn term(&self, source: Source) -> Option<Term<'h>> {
        match source {
            Source::Register(..) => None,
            Source::Atom(atom) => Some(self.linkage.atoms[atom.index()].term()),
            Source::Integer(value) => Some(self.heap.integer(value)),
            Source::Nil => Some(Term::NIL),
            Source::Literal(literal) => Some(self.linkage.literals[literal.index()]),
        }
    }

    fn immediate(&self, source: Source) -> Option<u64> {
        self.term(source).filter(|term| term.is_immediate()).map(Term::raw)
    }

    /// The word of a constant small integer.
    pub fn small(&self, source: Source) -> Option<u64> {
        self.term(source).filter(|term| term.as_small().is_some()).map(Term::raw)
    }

    pub fn source(&mut self, source: Source) -> Operand {
        match source {
            Source::Register(name, _) => register(name),
            _ => self.constant(self.term(source).expect("all else is constant")),
        }
    }

    pub fn sources<T: FromIterator<Operand>>(&mut self, sources: &[Source]) -> T {
        sources.iter().map(|&source| self.source(source)).collect()
    }

    pub fn runtime(&mut self, native: Native, args: &[Operand], to: Jump, dst: Operand) -> Op {
        Op::Runtime { to, call: Box::new(RuntimeCall { native, args: args.into() }), dst }
    }

    fn effect(&mut self, native: Native, args: &[Source]) -> Op {
        let args: Vec<_> = self.sources(args);
        self.runtime(native, &args, Jump::RAISE, SCRATCH)
    }

    fn request(&mut self, request: Request, args: &[Source]) -> Op {
        Op::Request { request: request as u8, args: self.sources(args) }
    }

    /// A large frame costs reductions, so that one slice cannot push more than the stack has room for.
    fn allocate(&mut self, count: u16) -> Op {
        const WORDS_PER_REDUCTION: u16 = 256;
        if count >= WORDS_PER_REDUCTION {
            self.emit(Op::Charge { reductions: count / WORDS_PER_REDUCTION });
        }
        Op::Allocate { count }
    }

    fn function(&mut self, function: &Function) {
        let mut code = &function.code[..];
        while let [first, rest @ ..] = code {
            code = match (first, rest) {
                // No opcode stands for a tail call of a fun.
                (
                    &Beam::Call { target, arity, kind: CallKind::Body },
                    [Beam::Deallocate { stack }, Beam::Return, rest @ ..],
                ) if matches!(target, CallTarget::Fun(..)) => {
                    self.call(target, arity, Some(*stack));
                    rest
                }
                (&Beam::Deallocate { stack }, [Beam::Return, rest @ ..]) => {
                    self.emit(Op::Return { drop: stack });
                    rest
                }
                // A new frame is filled with `[]` anyway.
                (&Beam::Allocate { stack, .. }, [Beam::InitYRegs(_), rest @ ..]) => {
                    let op = self.allocate(stack);
                    self.emit(op);
                    rest
                }
                _ => {
                    if let Some(op) = self.instruction(first, function) {
                        self.emit(op);
                    }
                    rest
                }
            };
        }
    }

    /// Goes on only if no library has replaced the function.
    fn call_nif_if_loaded(&mut self, slot: u32, function: &Function) {
        let body = Label(self.labels.len() as u32);
        self.labels.push(0);
        let address = std::ptr::from_ref(&self.linkage.nif_slots[slot as usize]) as usize;
        let address = self.constant(Term::small(address as i64));
        let read = self.runtime(natives::nif_in_slot, &[address], jump(body), SCRATCH);
        self.emit(read);
        self.emit(Op::CallFun { arity: function.arity, fun: SCRATCH, tail: Some(0) });
        self.instruction(&Beam::Label(body), function);
    }

    fn comparison(&mut self, comparison: Comparison, left: Source, right: Source, to: Jump) -> Op {
        let (a, b) = (self.source(left), self.source(right));
        match (comparison, self.small(left), self.small(right)) {
            (Comparison::Less, _, Some(word)) => return Op::IsBelow { to, src: a, word },
            (Comparison::Less, Some(word), _) => return Op::IsAbove { to, src: b, word },
            (Comparison::GreaterOrEqual, _, Some(word)) => {
                return Op::IsAtLeast { to, src: a, word };
            }
            (Comparison::GreaterOrEqual, Some(word), _) => {
                return Op::IsAtMost { to, src: b, word };
            }
            _ => {}
        }
        match (comparison, self.immediate(right)) {
            (Comparison::ExactlyEqual, Some(word)) => Op::IsWord { to, src: a, word },
            (Comparison::ExactlyNotEqual, Some(word)) => Op::IsNotWord { to, src: a, word },
            (Comparison::ExactlyEqual, _) => Op::IsExact { wanted: true, to, a, b },
            (Comparison::ExactlyNotEqual, _) => Op::IsExact { wanted: false, to, a, b },
            (Comparison::Equal, _) => Op::IsEqual { wanted: true, to, a, b },
            (Comparison::NotEqual, _) => Op::IsEqual { wanted: false, to, a, b },
            (Comparison::Less, _) => Op::IsLess { to, a, b },
            (Comparison::GreaterOrEqual, _) => Op::IsNotLess { to, a, b },
        }
    }

    fn select(&mut self, src: Operand, cases: &[(Source, Label)], to: Jump) -> Op {
        let word_case = |&(value, label): &(_, _)| Some((self.immediate(value)?, jump(label)));
        let Some(mut words) = cases.iter().map(word_case).collect::<Option<Box<[_]>>>() else {
            let cases = cases.iter().map(|&(value, label)| (self.source(value), jump(label)));
            return Op::SelectTerm { to, src, cases: cases.collect() };
        };
        let small_case = |&(value, label): &(_, _)| Some((self.term(value)?.as_small()?, label));
        if let Some(smalls) = cases.iter().map(small_case).collect::<Option<Vec<_>>>()
            && let Some(first) = smalls.iter().map(|case| case.0).min()
            && let Some(last) = smalls.iter().map(|case| case.0).max()
            && last - first < 16 * smalls.len() as i64
        {
            let mut cases: Box<[Jump]> = vec![to; (last - first + 1) as usize].into();
            smalls.iter().for_each(|&(value, label)| cases[(value - first) as usize] = jump(label));
            return Op::SelectDense { to, src, table: Box::new(DenseCases { first, cases }) };
        }
        words.sort_by_key(|case| case.0);
        Op::SelectWord { to, src, cases: words }
    }

    /// If the map and the keys are constants, the keys are added now, which saves sorting them and
    /// making a tuple of them each time.
    fn map_to_extend(&mut self, src: Source, pairs: &[(Source, Source)]) -> Operand {
        let keys = pairs.iter().map(|&(key, _)| Some([self.term(key)?, Term::NIL]));
        match self.term(src).and_then(Term::as_map).zip(keys.collect::<Option<Vec<_>>>()) {
            Some((map, keys)) => self.constant(map.put_all(self.heap, &keys).term()),
            None => self.source(src),
        }
    }

    /// Returns the last instruction, having emitted any that come before it.
    fn instruction(&mut self, instruction: &Beam, function: &Function) -> Option<Op> {
        let x0 = Operand::x(0);
        Some(match *instruction {
            Beam::Label(label) => {
                if label == function.entry {
                    self.emit(Op::Probe { arity: function.arity, hook: Default::default() });
                }
                self.barrier = self.out.ops.len();
                self.labels[label.index()] = self.barrier as u32;
                if let Some(slot) = function.nif_slot.filter(|_| label == function.entry) {
                    self.call_nif_if_loaded(slot, function);
                }
                return None;
            }
            Beam::Line(location) | Beam::Probe(location) => {
                self.site.location = location;
                return None;
            }
            Beam::OnLoad | Beam::NifStart | Beam::TestHeap { .. } => return None,
            Beam::FuncInfo => Op::Request {
                request: Request::FunctionClause as u8,
                args: x_registers(function.arity),
            },
            Beam::Call { target, arity, kind } => {
                let tail = match kind {
                    CallKind::Body => None,
                    CallKind::Tail { deallocate } => Some(deallocate.unwrap_or(0)),
                };
                self.call(target, arity, tail);
                return None;
            }
            Beam::Return => Op::Return { drop: 0 },
            Beam::Bif { import, ref args, dst, fail, .. } => {
                self.bif(self.linkage.imports[import.index()], args, register(dst), failure(fail))
            }
            Beam::Allocate { stack: 0, .. } => return None,
            Beam::Allocate { stack, .. } => self.allocate(stack),
            Beam::Deallocate { stack: count } | Beam::Trim { count, .. } => {
                Op::Deallocate { count }
            }
            Beam::InitYRegs(ref registers) => {
                let src = self.constant(Term::NIL);
                registers.iter().for_each(|&y| self.emit(Op::Move { src, dst: register(y) }));
                return None;
            }
            Beam::Move { src, dst } => Op::Move { src: self.source(src), dst: register(dst) },
            Beam::Swap(a, b) => Op::Swap { a: register(a), b: register(b) },
            Beam::Jump(label) => Op::Jump { to: jump(label) },
            Beam::TypeTest { test, src, fail } => {
                let (to, src) = (jump(fail), self.source(src));
                match test {
                    TypeTest::Nil => Op::IsNil { to, src },
                    TypeTest::NonemptyList => Op::IsCons { to, src },
                    TypeTest::Integer => Op::IsInteger { to, src },
                    TypeTest::Tuple => Op::IsTuple { to, src },
                    _ => Op::IsType { test, to, src },
                }
            }
            Beam::Compare { comparison, left, right, fail } => {
                self.comparison(comparison, left, right, jump(fail))
            }
            Beam::TestArity { src, arity, fail } => {
                Op::IsTupleOfArity { to: jump(fail), src: self.source(src), arity }
            }
            Beam::IsTaggedTuple { src, arity, tag, fail } => {
                let tag = self.linkage.atoms[tag.index()].term().raw();
                Op::IsRecord { to: jump(fail), src: self.source(src), arity, tag }
            }
            Beam::IsFunctionOfArity { src, arity, fail } => Op::IsFunOfArity {
                to: jump(fail),
                src: self.source(src),
                arity: self.source(arity),
            },
            Beam::SelectVal { src, ref cases, default } => {
                let src = self.source(src);
                self.select(src, cases, jump(default))
            }
            Beam::SelectTupleArity { src, ref cases, default } => {
                let mut cases: Box<[_]> =
                    cases.iter().map(|&(n, to)| (n.into(), jump(to))).collect();
                cases.sort_by_key(|case: &(u64, _)| case.0);
                Op::SelectArity { to: jump(default), src: self.source(src), cases }
            }
            Beam::GetList { src, head, tail } => {
                let [head, tail] = [head, tail].map(|dst| dst.map_or(SCRATCH, register));
                Op::GetList { src: self.source(src), head, tail }
            }
            Beam::PutList { head, tail, dst } => {
                Op::PutList { head: self.source(head), tail: self.source(tail), dst: register(dst) }
            }
            Beam::GetTupleElement { src, index, dst } => {
                Op::GetElement { index, src: self.source(src), dst: register(dst) }
            }
            Beam::SetTupleElement { tuple, index, value } => {
                Op::SetElement { index, tuple: self.source(tuple), value: self.source(value) }
            }
            Beam::PutTuple { ref items, dst } => match items[..] {
                [a, b] => Op::PutPair { a: self.source(a), b: self.source(b), dst: register(dst) },
                _ => Op::PutTuple { items: self.sources(items), dst: register(dst) },
            },
            Beam::UpdateRecord { hint, src, ref updates, dst, .. } => {
                let fields = updates.iter().map(|&(at, value)| (at, self.source(value))).collect();
                let updates =
                    Box::new(RecordUpdates { may_reuse: hint == UpdateHint::Reuse, fields });
                Op::UpdateRecord { src: self.source(src), dst: register(dst), updates }
            }
            Beam::MakeFun { lambda, ref captured, dst } => {
                let entry = self.linkage.lambdas[lambda.index()];
                Op::MakeFun {
                    entry,
                    captured: Box::new(self.sources(captured)),
                    dst: register(dst),
                }
            }
            Beam::PutMap { exact, src, ref pairs, dst, fail, .. } => {
                let src = if exact { self.source(src) } else { self.map_to_extend(src, pairs) };
                let field = |&(key, value): &_| MapField::new(self.source(key), self.source(value));
                let fields = Box::new(pairs.iter().map(field).collect());
                Op::PutMap { exact, to: failure(fail), src, dst: register(dst), fields }
            }
            Beam::HasMapFields { src, ref keys, fail } => {
                let fields =
                    keys.iter().map(|&key| MapField::new(self.source(key), SCRATCH)).collect();
                Op::GetMapElements { to: jump(fail), src: self.source(src), fields }
            }
            Beam::GetMapElements { src, ref pairs, fail } => {
                let field = |&(key, dst): &_| MapField::new(self.source(key), register(dst));
                let fields = pairs.iter().map(field).collect();
                Op::GetMapElements { to: jump(fail), src: self.source(src), fields }
            }
            Beam::FloatLoad { src, dst } | Beam::FloatConvert { src, dst } => {
                Op::FloatLoad { src: self.source(src), dst: dst.0 }
            }
            Beam::Record(ref instruction) => return self.record_instruction(instruction),
            Beam::FloatStore { src, dst } => Op::FloatStore { src: src.0, dst: register(dst) },
            Beam::FloatMove { src, dst } => Op::FloatMove { src: src.0, dst: dst.0 },
            Beam::FloatNegate { src, dst } => Op::FloatNegate { src: src.0, dst: dst.0 },
            Beam::FloatArithmetic { operator, left, right, dst } => {
                Op::FloatArithmetic { operator, a: left.0, b: right.0, dst: dst.0 }
            }
            Beam::Try { tag, handler } | Beam::Catch { tag, handler } => {
                let gives_value = matches!(instruction, Beam::Catch { .. });
                Op::Try { gives_value, to: jump(handler), tag: register(tag) }
            }
            Beam::TryEnd { tag } | Beam::TryCase { tag } | Beam::CatchEnd { tag } => {
                Op::Move { src: self.constant(Term::NIL), dst: register(tag) }
            }
            Beam::Raise { trace, reason } => self.request(Request::Reraise, &[reason, trace]),
            Beam::RawRaise => {
                Op::Request { request: Request::RawRaise as u8, args: x_registers(3) }
            }
            Beam::BuildStacktrace => {
                self.runtime(natives::build_stacktrace, &[x0], Jump::RAISE, x0)
            }
            Beam::MatchError { error, value } => {
                let request = match error {
                    MatchError::Badmatch => Request::BadMatch,
                    MatchError::CaseClause => Request::CaseClause,
                    MatchError::TryClause => Request::TryClause,
                    MatchError::Badrecord => Request::BadRecord,
                };
                self.request(request, &[value])
            }
            Beam::IfEnd => self.request(Request::IfClause, &[]),
            Beam::Send => Op::CallExport {
                // Tracing does not take it for a call.
                entry: Stub::of(code::export_or_stub(atom!("erlang"), atom!("send"), 2)).inner,
                tail: None,
            },
            Beam::LoopRec { empty, dst } => {
                self.runtime(natives::receive_peek, &[], jump(empty), register(dst))
            }
            Beam::LoopRecEnd(retry) => {
                let next = self.effect(natives::receive_next, &[]);
                self.emit(next);
                Op::Retry { to: jump(retry) }
            }
            Beam::RemoveMessage => self.effect(natives::receive_remove, &[]),
            Beam::Wait(retry) => Op::Wait { to: jump(retry), live: 0 },
            Beam::WaitTimeout { retry, timeout } => self.wait_with_timeout(retry, timeout),
            Beam::Timeout => self.effect(natives::receive_timeout, &[]),
            Beam::RecvMarkerReserve { dst } => {
                self.runtime(natives::marker_reserve, &[], Jump::RAISE, register(dst))
            }
            Beam::RecvMarkerBind { marker, reference } => {
                self.effect(natives::marker_bind, &[marker, reference])
            }
            Beam::RecvMarkerUse { reference } => self.effect(natives::marker_use, &[reference]),
            Beam::RecvMarkerClear { reference } => self.effect(natives::marker_clear, &[reference]),
            Beam::BsStartMatch { src, dst, fail, .. } => {
                Op::StartMatch { to: failure(fail), src: self.source(src), dst: register(dst) }
            }
            Beam::BsMatch { context, ref commands, fail } => {
                self.match_commands(context, commands, fail)
            }
            Beam::BsGet { context, field, flags, dst, fail, .. } => {
                self.match_field(context, field, flags, dst, fail)
            }
            Beam::BsMatchString { context, bits, string, fail } => {
                self.match_string(context, string, bits, fail)
            }
            Beam::BsGetTail { context, dst, .. } => self.match_tail(context, dst),
            Beam::BsGetPosition { context, dst, .. } => {
                Op::GetPosition { context: self.source(context), dst: register(dst) }
            }
            Beam::BsSetPosition { context, position } => {
                Op::SetPosition { context: self.source(context), position: self.source(position) }
            }
            Beam::BsInitWritable => self.runtime(natives::bits_writable, &[x0], Jump::RAISE, x0),
            Beam::BsCreateBin { ref segments, dst, fail, .. } => {
                self.build_bits(segments, dst, fail)
            }
        })
    }

    /// Returns the last instruction, as [`Translator::instruction`] does.
    fn wait_with_timeout(&mut self, retry: Label, timeout: Source) -> Op {
        let is_in_x = matches!(timeout, Source::Register(Register::X(_), _));
        let timeout = self.source(timeout);
        let timer = self.runtime(natives::receive_timer, &[timeout], Jump::RAISE, SCRATCH);
        self.emit(timer);
        let here = self.out.ops.len();
        let woken = self.new_label(here + 3);
        let expired = self.new_label(here + if is_in_x { 5 } else { 2 });
        self.emit(Op::IsWord { to: expired, src: SCRATCH, word: Term::FALSE.raw() });
        if !is_in_x {
            return Op::Wait { to: jump(retry), live: 0 };
        }
        // BEAM reads the timeout only once, so the compiler lets a wait destroy its register.
        self.emit(Op::Move { src: timeout, dst: Operand::x(0) });
        self.emit(Op::Wait { to: woken, live: 1 });
        self.emit(Op::Move { src: Operand::x(0), dst: timeout });
        Op::Jump { to: jump(retry) }
    }

    /// A label for an instruction that is yet to come.
    fn new_label(&mut self, index: usize) -> Jump {
        self.barrier = index;
        self.labels.push(index as u32);
        Jump(self.labels.len() as i32 - 1)
    }
}
