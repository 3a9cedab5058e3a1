//! Calls of the runtime that keep the caller's registers, on x86-64.
//!
//! C keeps only two registers beside the pinned ones, so each call of a slow path would be wrapped
//! in moves and spills. These calls go through stubs that save the rest once
//! for everyone (`runtime/vm/src/machine/x86_64_keeping.s`). They are written as inline assembly,
//! since LLVM has no convention that both keeps registers and passes in ours.
//!
//! A stub adds about a nanosecond, so it is only for paths that are seldom taken.

use beamc_abi::context::HEAP_SLACK_WORDS;
use beamc_abi::{Target, symbol};
use beamc_ir::function::{Function, Repr};
use inkwell::types::BasicType;
use inkwell::values::{BasicMetadataValueEnum, BasicValueEnum};

use super::{Emitter, Pinned};
use crate::builder::{Int, built};

/// The stubs save no vector registers.
pub fn suits(target: Target, function: &Function) -> bool {
    target == Target::X86_64 && !function.values.contains(&Repr::Float)
}

impl<'c> Emitter<'c, '_, '_> {
    /// Gives the new heap top.
    pub(super) fn grow_heap(&self, words: usize) -> Int<'c> {
        let (b, process, top) =
            (self.b, self.pinned(Pinned::Process), self.pinned(Pinned::HeapTop));
        let count = b.word(words as u64);
        if !self.keeps_registers {
            return b
                .call_c_for_word(symbol::GROW_HEAP, &[b.narrow(process), top, b.narrow(count)]);
        }
        let grown = if words <= HEAP_SLACK_WORDS {
            self.call_stub(
                symbol::GROW_HEAP_A_LITTLE,
                b.word_type,
                "={r13},{r12},0",
                &[process, top],
            )
        } else {
            let operands = [process, top, count];
            self.call_stub(symbol::GROW_HEAP, b.word_type, "={r13},{r12},0,{r10}", &operands)
        };
        grown.into_int_value()
    }

    /// For a C function of two or three words that gives a word, on a path that is seldom taken.
    pub(super) fn call_aside(&self, name: &str, args: &[Int<'c>]) -> Int<'c> {
        if !self.keeps_registers {
            return self.b.call_c_for_word(name, args);
        }
        let registers = if args.len() == 2 { "={r10},0,{r11}" } else { "={r10},0,{r11},{rbx}" };
        self.call_stub(name, self.b.word_type, registers, args).into_int_value()
    }

    /// Gives the value and the heap top.
    pub(super) fn call_native_keeping(&self, name: &str, arguments: Int<'c>) -> BasicValueEnum<'c> {
        let (b, process, top) =
            (self.b, self.pinned(Pinned::Process), self.pinned(Pinned::HeapTop));
        let pair = b.context.struct_type(&[b.word_type.into(); 2], false);
        let function = b.declare_c(name, pair, &[process, top, arguments]);
        let operands = [b.address(function.as_global_value()), top, process, arguments];
        self.call_stub(symbol::ANY_NATIVE, pair, "={r10},={r13},0,1,{r12},{r11}", &operands)
    }

    fn call_stub(
        &self,
        name: &str,
        result: impl BasicType<'c>,
        registers: &str,
        operands: &[Int<'c>],
    ) -> BasicValueEnum<'c> {
        let b = self.b;
        let signature = result.fn_type(&vec![b.word_type.into(); operands.len()], false);
        let (has_effects, aligns_stack, can_unwind) = (true, false, false);
        let assembly = b.context.create_inline_asm(
            signature,
            format!("call {name}{}", symbol::KEEPING_SUFFIX),
            format!("{registers},~{{flags}},~{{memory}}"),
            has_effects,
            aligns_stack,
            None,
            can_unwind,
        );
        let operands: Vec<BasicMetadataValueEnum> = operands.iter().map(|&x| x.into()).collect();
        let call = built(b.raw.build_indirect_call(signature, assembly, &operands, ""));
        call.try_as_basic_value().unwrap_basic()
    }
}
