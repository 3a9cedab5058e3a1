//! Decodes the Code chunk into functions.

use crate::cursor::Cursor;
use crate::error::Problem;
use crate::instruction::{self as kinds, *};
use crate::operand::*;
use crate::operand_reader::{OperandReader, Read};
use crate::tables::LambdaEntry;
use crate::{Error, Function, Module, opcode};

const UNDEFINED: u32 = u32::MAX;

/// For each label, the index of the function that defines it.
pub(crate) struct Labels(Vec<u32>);

impl Labels {
    /// The function that is entered at `label` with `arity` arguments.
    pub fn function(
        &self,
        label: u32,
        arity: u8,
        functions: &[Function],
    ) -> Result<FunctionIndex, Problem> {
        let index = self.0.get(label as usize).copied().unwrap_or(UNDEFINED);
        match functions.get(index as usize) {
            Some(function) if function.entry.0 == label && function.arity == arity => {
                Ok(FunctionIndex(index))
            }
            _ => Err("a reference to a function that does not exist"),
        }
    }
}

pub(crate) struct Header {
    pub highest_opcode: u8,
    pub label_count: u32,
}

/// Checks the chunk's header, and returns it and the instructions.
pub(crate) fn open(chunk: &[u8]) -> Result<(Header, Cursor<'_>), Error> {
    let mut code = Cursor(chunk);
    let mut read_header = || {
        let len = code.u32()?;
        let mut header = Cursor(code.take(len as usize)?);
        Ok((header.u32()?, header.u32()?, header.u32()?))
    };
    let malformed = Error::in_chunk("Code");
    match read_header().map_err(&malformed)? {
        (1.., _, _) => Err(malformed("an unknown instruction set")),
        (_, highest, _) if highest > opcode::HIGHEST.into() => {
            Err(Error::TooNew { opcode: highest })
        }
        (_, _, label_count) if label_count as usize > chunk.len() => {
            Err(malformed("too many labels"))
        }
        (_, highest, label_count) => {
            Ok((Header { highest_opcode: highest as u8, label_count }, code))
        }
    }
}

/// Fills in the module's functions, `on_load` and `label_count`.
pub(crate) fn read(
    chunk: &[u8],
    module: &mut Module,
    lambdas: &[LambdaEntry],
    locations: &[Location],
) -> Result<Labels, Error> {
    let (Header { label_count, .. }, cursor) = open(chunk)?;
    module.label_count = label_count;
    let mut decoder = Decoder {
        operands: OperandReader { cursor, module, lambdas, locations, used_labels: Vec::new() },
        labels: Labels(vec![UNDEFINED; label_count as usize]),
        code: Vec::new(),
        head: None,
    };
    let malformed = Error::in_chunk("Code");
    loop {
        match decoder.operands.cursor.u8().map_err(&malformed)? {
            opcode::INT_CODE_END => return decoder.finish().map_err(&malformed),
            opcode::FUNC_INFO => decoder.start_function().map_err(&malformed)?,
            other => {
                opcode::arity(other)?;
                let instruction = decoder.operands.instruction(other).map_err(&malformed)?;
                let write_back = private_append_write_back(&instruction);
                decoder.code.push(instruction);
                decoder.code.extend(write_back);
            }
        }
    }
}

/// BEAM changes the base of a private append even when it has to grow, and the Erlang compiler may
/// go on using the base's register. Here growing makes a new term, so that register gets it too.
fn private_append_write_back(instruction: &Instruction) -> Option<Instruction> {
    let Instruction::BsCreateBin { segments, dst, .. } = instruction else { return None };
    match *segments.first()? {
        Segment::Append { private: true, value: Source::Register(base, _), .. } if base != *dst => {
            Some(Instruction::Move { src: Source::Register(*dst, None), dst: base })
        }
        _ => None,
    }
}

struct Decoder<'a> {
    operands: OperandReader<'a>,
    labels: Labels,
    /// The instructions of the current function, and at its end the first few of the next.
    code: Vec<Instruction>,
    head: Option<(AtomIndex, u8)>,
}

impl Decoder<'_> {
    fn start_function(&mut self) -> Read<()> {
        // The last label, with any line after it, belongs to the function that starts here.
        let start =
            self.code.iter().rposition(|instruction| !matches!(instruction, Instruction::Line(_)));
        let start = start.filter(|&start| matches!(self.code[start], Instruction::Label(_)));
        self.end_function(start.ok_or("a function without a label")?)?;
        let _module = self.operands.atom()?;
        self.head = Some((self.operands.atom()?, self.operands.unsigned()?));
        self.code.push(Instruction::FuncInfo);
        Ok(())
    }

    fn end_function(&mut self, len: usize) -> Read<()> {
        let Some((name, arity)) = self.head else {
            let is_marker = |instruction: &Instruction| {
                matches!(instruction, Instruction::Label(_) | Instruction::Line(_))
            };
            return if self.code.iter().all(is_marker) {
                Ok(())
            } else {
                Err("code outside any function")
            };
        };
        let module = &mut *self.operands.module;
        let index = module.functions.len() as u32;
        let code: Vec<Instruction> = self.code.drain(..len).collect();
        for instruction in &code {
            match instruction {
                Instruction::Label(label) => match self.labels.0.get_mut(label.index()) {
                    Some(owner @ &mut UNDEFINED) => *owner = index,
                    _ => return Err("a label that is out of range or defined twice"),
                },
                Instruction::OnLoad if module.on_load.is_some() || arity != 0 => {
                    return Err("a bad on_load function");
                }
                Instruction::OnLoad => module.on_load = Some(FunctionIndex(index)),
                _ => {}
            }
        }
        if !self
            .operands
            .used_labels
            .drain(..)
            .all(|label| self.labels.0.get(label.index()) == Some(&index))
        {
            return Err("a jump to a label outside its function");
        }
        let Some(&Instruction::Label(entry)) =
            code.iter().skip_while(|i| !matches!(i, Instruction::FuncInfo)).nth(1)
        else {
            return Err("a function without an entry label");
        };
        module.functions.push(Function { name, arity, entry, code, nif_slot: None });
        Ok(())
    }

    fn finish(mut self) -> Read<Labels> {
        self.end_function(self.code.len())?;
        // Until now a local call has held its label in place of the function's index.
        let functions = &mut self.operands.module.functions;
        for index in 0..functions.len() {
            let mut code = std::mem::take(&mut functions[index].code);
            for instruction in &mut code {
                if let Instruction::Call { target: CallTarget::Local(callee), arity, .. } =
                    instruction
                {
                    *callee = self.labels.function(callee.0, *arity, functions)?;
                }
            }
            functions[index].code = code;
        }
        Ok(self.labels)
    }
}

impl OperandReader<'_> {
    /// Struct fields are evaluated in the order written, which here is the order of the operands.
    #[inline]
    fn instruction(&mut self, code: u8) -> Read<Instruction> {
        use Instruction::*;
        use opcode::*;
        Ok(match code {
            LABEL => Label(crate::Label(self.unsigned()?)),
            LINE => Line(self.location()?),
            EXECUTABLE_LINE => (Probe(self.location()?), self.unsigned::<u32>()?).0,
            DEBUG_LINE => {
                (self.atom()?, Probe(self.location()?), self.unsigned::<u32>()?, self.count()?).1
            }
            ON_LOAD => OnLoad,
            NIF_START => NifStart,

            CALL | CALL_LAST | CALL_ONLY | CALL_EXT | CALL_EXT_LAST | CALL_EXT_ONLY | CALL_FUN
            | APPLY | APPLY_LAST => self.call(code)?,
            CALL_FUN2 => self.call_fun2()?,
            RETURN => Return,
            BIF0 => self.bif(0, None, None)?,
            BIF1 | BIF2 | BIF3 => {
                let fail = self.optional_label()?;
                self.bif(if code == BIF3 { 3 } else { code - BIF0 }, fail, None)?
            }
            GC_BIF1 | GC_BIF2 | GC_BIF3 => {
                let (fail, live) = (self.optional_label()?, self.count()?);
                self.bif(if code == GC_BIF3 { 3 } else { code - GC_BIF1 + 1 }, fail, Some(live))?
            }

            ALLOCATE => {
                Allocate { stack: self.count()?, heap: HeapNeed::default(), live: self.count()? }
            }
            ALLOCATE_HEAP => {
                Allocate { stack: self.count()?, heap: self.heap_need()?, live: self.count()? }
            }
            DEALLOCATE => Deallocate { stack: self.count()? },
            TRIM => Trim { count: self.count()?, remaining: self.count()? },
            INIT_YREGS => InitYRegs(self.list(1, Self::y_register)?),
            TEST_HEAP => TestHeap { heap: self.heap_need()?, live: self.count()? },
            MOVE => Move { src: self.source()?, dst: self.register()? },
            SWAP => Swap(self.register()?, self.register()?),

            JUMP => Jump(self.label()?),
            IS_LT => self.compare(Comparison::Less)?,
            IS_GE => self.compare(Comparison::GreaterOrEqual)?,
            IS_EQ => self.compare(Comparison::Equal)?,
            IS_NE => self.compare(Comparison::NotEqual)?,
            IS_EQ_EXACT => self.compare(Comparison::ExactlyEqual)?,
            IS_NE_EXACT => self.compare(Comparison::ExactlyNotEqual)?,
            IS_ATOM => self.type_test(kinds::TypeTest::Atom)?,
            IS_BINARY => self.type_test(kinds::TypeTest::Binary)?,
            IS_BITSTR => self.type_test(kinds::TypeTest::Bitstring)?,
            IS_BOOLEAN => self.type_test(kinds::TypeTest::Boolean)?,
            IS_FLOAT => self.type_test(kinds::TypeTest::Float)?,
            IS_FUNCTION => self.type_test(kinds::TypeTest::Function)?,
            IS_INTEGER => self.type_test(kinds::TypeTest::Integer)?,
            IS_LIST => self.type_test(kinds::TypeTest::List)?,
            IS_MAP => self.type_test(kinds::TypeTest::Map)?,
            IS_NIL => self.type_test(kinds::TypeTest::Nil)?,
            IS_NONEMPTY_LIST => self.type_test(kinds::TypeTest::NonemptyList)?,
            IS_NUMBER => self.type_test(kinds::TypeTest::Number)?,
            IS_PID => self.type_test(kinds::TypeTest::Pid)?,
            IS_PORT => self.type_test(kinds::TypeTest::Port)?,
            IS_REFERENCE => self.type_test(kinds::TypeTest::Reference)?,
            IS_TUPLE => self.type_test(kinds::TypeTest::Tuple)?,
            IS_ANY_NATIVE_RECORD => self.type_test(kinds::TypeTest::Record)?,
            TEST_ARITY => {
                TestArity { fail: self.label()?, src: self.source()?, arity: self.unsigned()? }
            }
            IS_TAGGED_TUPLE => IsTaggedTuple {
                fail: self.label()?,
                src: self.source()?,
                arity: self.unsigned()?,
                tag: self.atom()?,
            },
            IS_FUNCTION2 => IsFunctionOfArity {
                fail: self.label()?,
                src: self.source()?,
                arity: self.source()?,
            },
            SELECT_VAL => SelectVal {
                src: self.source()?,
                default: self.label()?,
                cases: self.list(2, |case| Ok((case.constant()?, case.label()?)))?,
            },
            SELECT_TUPLE_ARITY => SelectTupleArity {
                src: self.source()?,
                default: self.label()?,
                cases: self.list(2, |case| Ok((case.unsigned()?, case.label()?)))?,
            },

            GET_LIST => GetList {
                src: self.source()?,
                head: Some(self.register()?),
                tail: Some(self.register()?),
            },
            GET_HD => GetList { src: self.source()?, head: Some(self.register()?), tail: None },
            GET_TL => GetList { src: self.source()?, head: None, tail: Some(self.register()?) },
            PUT_LIST => {
                PutList { head: self.source()?, tail: self.source()?, dst: self.register()? }
            }
            GET_TUPLE_ELEMENT => GetTupleElement {
                src: self.source()?,
                index: self.unsigned()?,
                dst: self.register()?,
            },
            SET_TUPLE_ELEMENT => SetTupleElement {
                value: self.source()?,
                tuple: self.source()?,
                index: self.unsigned()?,
            },
            PUT_TUPLE2 => PutTuple { dst: self.register()?, items: self.list(1, Self::source)? },
            UPDATE_RECORD => self.update_record()?,
            MAKE_FUN3 => self.make_fun()?,

            PUT_MAP_ASSOC | PUT_MAP_EXACT => PutMap {
                exact: code == PUT_MAP_EXACT,
                fail: self.optional_label()?,
                src: self.source()?,
                dst: self.register()?,
                live: self.count()?,
                pairs: self.list(2, |pair| Ok((pair.source()?, pair.source()?)))?,
            },
            HAS_MAP_FIELDS => HasMapFields {
                fail: self.label()?,
                src: self.source()?,
                keys: self.list(1, Self::source)?,
            },
            GET_MAP_ELEMENTS => GetMapElements {
                fail: self.label()?,
                src: self.source()?,
                pairs: self.list(2, |pair| Ok((pair.source()?, pair.register()?)))?,
            },

            FMOVE => match self.optional_float_register()? {
                None => FloatLoad { src: self.source()?, dst: self.float_register()? },
                Some(src) => match self.optional_float_register()? {
                    Some(dst) => FloatMove { src, dst },
                    None => FloatStore { src, dst: self.register()? },
                },
            },
            FCONV => FloatConvert { src: self.source()?, dst: self.float_register()? },
            FADD => self.float_arithmetic(FloatOperator::Add)?,
            FSUB => self.float_arithmetic(FloatOperator::Subtract)?,
            FMUL => self.float_arithmetic(FloatOperator::Multiply)?,
            FDIV => self.float_arithmetic(FloatOperator::Divide)?,
            FNEGATE => {
                (
                    self.label_number()?,
                    FloatNegate { src: self.float_register()?, dst: self.float_register()? },
                )
                    .1
            }

            TRY => Try { tag: self.y_register()?, handler: self.label()? },
            TRY_END => TryEnd { tag: self.y_register()? },
            TRY_CASE => TryCase { tag: self.y_register()? },
            CATCH => Catch { tag: self.y_register()?, handler: self.label()? },
            CATCH_END => CatchEnd { tag: self.y_register()? },
            RAISE => Raise { trace: self.source()?, reason: self.source()? },
            RAW_RAISE => RawRaise,
            BUILD_STACKTRACE => BuildStacktrace,
            BADMATCH => MatchError { error: kinds::MatchError::Badmatch, value: self.source()? },
            CASE_END => MatchError { error: kinds::MatchError::CaseClause, value: self.source()? },
            TRY_CASE_END => {
                MatchError { error: kinds::MatchError::TryClause, value: self.source()? }
            }
            BADRECORD => MatchError { error: kinds::MatchError::Badrecord, value: self.source()? },
            IF_END => IfEnd,

            SEND => Send,
            LOOP_REC => LoopRec { empty: self.label()?, dst: self.register()? },
            LOOP_REC_END => LoopRecEnd(self.label()?),
            REMOVE_MESSAGE => RemoveMessage,
            WAIT => Wait(self.label()?),
            WAIT_TIMEOUT => WaitTimeout { retry: self.label()?, timeout: self.source()? },
            TIMEOUT => Timeout,
            RECV_MARKER_RESERVE => RecvMarkerReserve { dst: self.register()? },
            RECV_MARKER_BIND => {
                RecvMarkerBind { marker: self.source()?, reference: self.source()? }
            }
            RECV_MARKER_USE => RecvMarkerUse { reference: self.source()? },
            RECV_MARKER_CLEAR => RecvMarkerClear { reference: self.source()? },

            IS_NATIVE_RECORD..=GET_RECORD_FIELD => Record(self.record_instruction(code)?),
            _ if builds_bits_in_steps(code) => self.stepwise_bits(code)?,
            _ => self.bit_syntax_instruction(code)?,
        })
    }

    fn call(&mut self, code: u8) -> Read<Instruction> {
        use opcode::*;
        let arity = self.unsigned()?;
        let target = match code {
            CALL | CALL_LAST | CALL_ONLY => CallTarget::Local(FunctionIndex(self.label_number()?)),
            CALL_FUN => CallTarget::Fun(
                Source::Register(Register::X(u16::from(arity)), None),
                FunKnowledge::Nothing,
            ),
            APPLY | APPLY_LAST => CallTarget::Apply,
            _ => CallTarget::Import(self.import(arity)?),
        };
        let kind = match code {
            CALL_LAST | CALL_EXT_LAST | APPLY_LAST => {
                CallKind::Tail { deallocate: Some(self.count()?) }
            }
            CALL_ONLY | CALL_EXT_ONLY => CallKind::Tail { deallocate: None },
            _ => CallKind::Body,
        };
        Ok(Instruction::Call { target, arity, kind })
    }

    fn call_fun2(&mut self) -> Read<Instruction> {
        let knowledge = if self.peek_tag() == Some(crate::cursor::tag::UNSIGNED) {
            FunKnowledge::Lambda(self.lambda()?)
        } else if self.atom_name()? == "safe" {
            FunKnowledge::RightArity
        } else {
            FunKnowledge::Nothing
        };
        Ok(Instruction::Call {
            arity: self.unsigned()?,
            target: CallTarget::Fun(self.source()?, knowledge),
            kind: CallKind::Body,
        })
    }

    fn bif(&mut self, arity: u8, fail: Option<Label>, live: Option<u16>) -> Read<Instruction> {
        let import = self.import(arity)?;
        let args = (0..arity).map(|_| self.source()).collect::<Read<_>>()?;
        Ok(Instruction::Bif { import, args, dst: self.register()?, fail, live })
    }

    fn compare(&mut self, comparison: Comparison) -> Read<Instruction> {
        Ok(Instruction::Compare {
            comparison,
            fail: self.label()?,
            left: self.source()?,
            right: self.source()?,
        })
    }

    fn type_test(&mut self, test: TypeTest) -> Read<Instruction> {
        Ok(Instruction::TypeTest { test, fail: self.label()?, src: self.source()? })
    }

    fn float_arithmetic(&mut self, operator: FloatOperator) -> Read<Instruction> {
        // The compiler uses these only outside guards, and BEAM ignores their label too.
        self.label_number()?;
        let (left, right, dst) =
            (self.float_register()?, self.float_register()?, self.float_register()?);
        Ok(Instruction::FloatArithmetic { operator, left, right, dst })
    }

    fn update_record(&mut self) -> Read<Instruction> {
        let hint = match self.atom_name()? {
            "reuse" => UpdateHint::Reuse,
            "inplace" => UpdateHint::InPlace,
            _ => UpdateHint::Copy,
        };
        let (arity, src, dst) = (self.unsigned()?, self.source()?, self.register()?);
        let updates = self.list(2, |update| {
            let index = update.unsigned::<u32>()?.checked_sub(1).filter(|&index| index < arity);
            Ok((index.ok_or("an update outside its record")?, update.source()?))
        })?;
        Ok(Instruction::UpdateRecord { hint, arity, src, updates, dst })
    }

    fn make_fun(&mut self) -> Read<Instruction> {
        let (lambda, dst, captured) =
            (self.lambda()?, self.register()?, self.list(1, Self::source)?);
        if captured.len() != self.lambdas[lambda.index()].free_count.into() {
            return Err("a fun with the wrong number of captured values");
        }
        Ok(Instruction::MakeFun { lambda, captured, dst })
    }
}
