//! Calls with Erlang's convention, returns and polls.

use std::mem::offset_of;

use beamc_abi::context::{ARGUMENT_REGISTERS, Context, HeapCursor, Request};
use beamc_abi::image::Entry;
use beamc_abi::{symbol, term};
use beamc_ir::function::*;
use beamc_ir::{FrameId, Mfa, symbols};
use inkwell::attributes::AttributeLoc;
use inkwell::llvm_sys::LLVMTailCallKind;
use inkwell::values::{AggregateValueEnum, BasicMetadataValueEnum, CallSiteValue, PointerValue};

use super::requests::Shared;
use super::{Emitter, Pinned, Unit};
use crate::Site;
use crate::builder::{Int, Region, built};
use crate::convention::{CatchingCall, flag};

/// A call that is ready to be made.
pub struct Prepared<'c> {
    code: PointerValue<'c>,
    args: Vec<Int<'c>>,
}

impl<'c> Emitter<'c, '_, '_> {
    pub(super) fn count_entry(&mut self) {
        match self.function.on_entry {
            OnEntry::Nothing => return,
            OnEntry::Count => self.add_reductions(1),
            OnEntry::Poll => self.poll_on_entry(),
        }
        self.charge_for_width();
    }

    fn poll_on_entry(&mut self) {
        let (b, arguments) = (self.b, self.function.arguments());
        let (poll, body) = (b.new_block(), b.new_block());
        b.branch_likely(self.count_reduction(), body, poll);
        b.enter(poll);
        if self.recursion.is_some() {
            let call = self.prepare(Callee::Suspend(Request::Yield), &[]);
            self.call(call, arguments, Some(self.function.frame), false);
            self.flow = Default::default();
            b.jump(body);
        } else {
            self.store_context(offset_of!(Context, target), b.address(self.llvm.as_global_value()));
            let arguments: Vec<Operand> =
                arguments.iter().map(|&argument| argument.into()).collect();
            let call = self.prepare(Callee::Suspend(Request::Poll), &arguments);
            self.leave_by(&call);
        }
        b.enter(body);
    }

    /// A stack has room for one slice of ordinary frames, so a wide one counts as several. This
    /// comes after the poll, which a function that is entered again must be able to pass.
    fn charge_for_width(&self) {
        /// Each value may take a root and a word of the native frame.
        const VALUES_PER_REDUCTION: usize = 128;
        let width = |&id: &BlockId| {
            self.liveness.after(self.function, id).len() + self.function[id].definitions().count()
        };
        let extra = self.cfg.order.iter().map(width).max().unwrap_or(0) / VALUES_PER_REDUCTION;
        if extra > 0 {
            self.add_reductions(extra as u64);
        }
    }

    fn add_reductions(&self, count: u64) {
        self.set_pinned(Pinned::Reductions, self.b.add(self.pinned(Pinned::Reductions), count));
    }

    /// Gives whether the process may go on.
    pub(super) fn count_reduction(&self) -> Int<'c> {
        self.add_reductions(1);
        let poll_at = self.load_heap_cursor(offset_of!(HeapCursor, poll_at));
        self.b.at_most(self.pinned(Pinned::Reductions), poll_at)
    }

    pub(super) fn call_exit(&mut self, id: BlockId, callee: Callee, frame: Option<FrameId>) {
        let (b, Exit { args, targets, .. }) = (self.b, &self.function[id].exit);
        let call = match callee {
            Callee::Native(mfa) if self.function.raises(&self.function[id]) => {
                self.prepare_shared(Shared { callee: Some(mfa), request: None }, self.ints(args))
            }
            _ => self.prepare(callee, args),
        };
        let live = self.liveness.after(self.function, id);
        let (results, frame_size) = self.call(call, &live, frame, targets.len() > 1);
        if let Some(&landing) = targets.get(1) {
            let (returned, raised) = (b.new_block(), b.new_block());
            if self.function[targets[0]].is_unreachable() {
                b.jump(raised);
            } else {
                b.branch_likely(b.ne(results[0], term::NONE), returned, raised);
            }
            b.enter(raised);
            let exception = [1, 2, 3].map(|index| self.load_root(frame_size + index).into());
            self.continue_with(landing, &exception);
            b.enter(returned);
        }
        self.continue_with(targets[0], &results.map(Into::into));
    }

    pub(super) fn tail_call(&mut self, callee: Callee, args: &[Operand]) {
        if callee == Callee::Direct(self.function.name) {
            return self.jump(BlockId::ENTRY, args);
        }
        let call = self.prepare(callee, args);
        match self.recursion {
            Some(recursion) => self.tail_call_in_recursion(recursion, call),
            None => self.leave_by(&call),
        }
    }

    pub(super) fn give_back(&mut self, results: &[Int<'c>]) {
        if let Some(recursion) = self.recursion {
            self.unwind_if_deep(recursion, results);
        }
        let convention = &self.unit.convention;
        let pinned = self.pinned.map(|variable| self.b.get(variable));
        let pinned = (convention.first_returned_pinned..).zip(pinned);
        let results = results.iter().map(|result| self.b.cast(*result, convention.term_type));
        let mut returned = AggregateValueEnum::from(convention.returned.get_poison());
        for (position, value) in convention.results.into_iter().zip(results).chain(pinned) {
            returned = built(self.b.raw.build_insert_value(returned, value, position, ""));
        }
        built(self.b.raw.build_return(Some(&returned)));
    }

    /// Finds the code, and stores what it expects to find in the process.
    pub(super) fn prepare(&mut self, callee: Callee, args: &[Operand]) -> Prepared<'c> {
        let (b, mut args) = (self.b, self.ints(args));
        let named = |name: &str| self.unit.declare(name).as_global_value().as_pointer_value();
        let code_of =
            |entry| b.pointer(b.load(Region::Image, entry, offset_of!(Entry, code) as i64), 0);
        let set_callee = |fun| self.store_context(offset_of!(Context, callee), fun);
        let export = |mfa: Mfa| {
            let (module, function, arity) = self.tables.spell(mfa);
            let entry = b.symbol(&symbols::export(module, function, arity));
            set_callee(self.fun_in(entry));
            entry
        };
        let code = match callee {
            Callee::Direct(name) => {
                named(&symbols::variant(self.tables, self.unit.placement.module, name))
            }
            Callee::Export(mfa) => code_of(export(mfa)),
            Callee::Native(mfa) => {
                export(mfa);
                named(symbol::CALL_NATIVE)
            }
            Callee::Fun => {
                let fun = args.pop().expect("the fun is the last operand");
                set_callee(fun);
                code_of(self.field(fun, 1))
            }
            Callee::Failed(mfa) => {
                let request = Some((Request::NativeFailed, args.len()));
                return self.prepare_shared(Shared { callee: Some(mfa), request }, args);
            }
            Callee::Suspend(why) => {
                if why == Request::BadCall {
                    set_callee(args.pop().expect("what was called is the last operand"));
                }
                let request = Some((why, args.len()));
                return self.prepare_shared(Shared { callee: None, request }, args);
            }
            Callee::Recurse => unreachable!("recursion in a loop calls nothing"),
        };
        Prepared { code, args }
    }

    fn prepare_shared(&mut self, shared: Shared, args: Vec<Int<'c>>) -> Prepared<'c> {
        Prepared { code: self.unit.shared(shared).as_global_value().as_pointer_value(), args }
    }

    /// Gives the result registers, and how many roots the function had during the call.
    pub(super) fn call(
        &mut self,
        call: Prepared<'c>,
        live: &[Value],
        frame: Option<FrameId>,
        catches: bool,
    ) -> ([Int<'c>; MOST_RESULTS], usize) {
        let b = self.b;
        let movable: Vec<Value> =
            live.iter().copied().filter(|value| self.can_move(*value)).collect();
        let saved = self.save(&movable, 0);
        let size = saved + usize::from(self.recursion.is_some());
        if let Some(recursion) = self.recursion {
            self.store_root(saved, b.get(recursion.depth).into_int_value());
        }
        self.move_roots(size as isize);

        self.unit.too_many_roots |= size > u16::MAX.into();
        self.unit.sites.push(Site { frame, roots: size as u16, catches });
        let args = self.pass(&call.args);
        self.locate(frame, self.unit.sites.len() as u32);
        let instruction = match self.unit.convention.catching_call {
            Some(CatchingCall { signature, assembly }) if catches => {
                let operands = [args, vec![call.code.into()]].concat();
                built(b.raw.build_indirect_call(signature, assembly, &operands, ""))
            }
            _ => self.unit.invoke(call.code, &args),
        };
        // Two calls that differ only in their site must stay two.
        instruction.add_attribute(AttributeLoc::Function, flag(b.context, "nomerge"));
        self.locate(frame, 0);

        let returned = instruction.try_as_basic_value().unwrap_basic();
        for (variable, position) in
            self.pinned.iter().zip(self.unit.convention.first_returned_pinned..)
        {
            b.set(*variable, b.part(returned, position));
        }
        self.restore(size);
        if let Some(recursion) = self.recursion {
            b.set(recursion.depth, self.load_root(saved));
        }
        let result = |position| b.cast(b.any_part(returned, position), b.word_type);
        (self.unit.convention.results.map(|position| result(position).into_int_value()), size)
    }

    /// Makes the call in place of returning.
    pub(super) fn leave_by(&self, call: &Prepared<'c>) {
        self.unit.leave_by(call.code, &self.pass(&call.args));
    }

    fn pass(&self, args: &[Int<'c>]) -> Vec<BasicMetadataValueEnum<'c>> {
        let convention = &self.unit.convention;
        let unused = self.b.cast(self.b.word_type.get_poison(), convention.term_type);
        let mut passed = vec![unused.into(); convention.first_pinned as usize];
        passed
            .extend(self.pinned.map(|variable| BasicMetadataValueEnum::from(self.b.get(variable))));
        for (index, &arg) in args.iter().enumerate() {
            match index {
                ..ARGUMENT_REGISTERS => {
                    let term = self.b.cast(arg, convention.term_type);
                    passed[convention.arguments[index] as usize] = term.into();
                }
                _ => self.store_root(index, arg),
            }
        }
        passed
    }

    fn locate(&mut self, frame: Option<FrameId>, discriminator: u32) {
        let line = self.unit.source_line(frame.unwrap_or(self.function.frame));
        self.unit.lines.locate(&self.b.raw, self.scope, line, discriminator);
    }
}

impl<'c> Unit<'c, '_> {
    fn invoke(
        &self,
        code: PointerValue<'c>,
        args: &[BasicMetadataValueEnum<'c>],
    ) -> CallSiteValue<'c> {
        let convention = &self.convention;
        let call = built(self.b.raw.build_indirect_call(convention.signature, code, args, ""));
        call.set_call_convention(convention.id);
        for attribute in &convention.attributes {
            call.add_attribute(AttributeLoc::Function, *attribute);
        }
        call
    }

    pub(super) fn leave_by(&self, code: PointerValue<'c>, args: &[BasicMetadataValueEnum<'c>]) {
        let instruction = self.invoke(code, args);
        instruction.set_tail_call_kind(LLVMTailCallKind::LLVMTailCallKindMustTail);
        built(self.b.raw.build_return(Some(&instruction.try_as_basic_value().unwrap_basic())));
    }
}
