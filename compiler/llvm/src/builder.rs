//! A terse layer over inkwell. Terms, addresses and counts are all 64-bit integers here.
#![allow(unsafe_code)]

use std::cell::Cell;

use beamc_abi::Target;
use beamc_ir::Goal;
use inkwell::attributes::AttributeLoc;
use inkwell::basic_block::BasicBlock;
use inkwell::builder::BuilderError;
use inkwell::context::Context;
use inkwell::intrinsics::Intrinsic;
use inkwell::module::{Linkage, Module};
use inkwell::types::{BasicType, BasicTypeEnum, IntType};
use inkwell::values::*;
use inkwell::{AddressSpace, GlobalVisibility, IntPredicate};

use crate::convention::flag;

pub type Int<'c> = IntValue<'c>;
pub type Block<'c> = BasicBlock<'c>;

/// Accesses to different regions never overlap.
#[derive(Clone, Copy)]
pub enum Region {
    Heap,
    Roots,
    Process,
    Image,
}

pub struct Builder<'c, 'm> {
    pub context: &'c Context,
    pub module: &'m Module<'c>,
    pub raw: inkwell::builder::Builder<'c>,
    pub word_type: IntType<'c>,
    pub address_type: IntType<'c>,
    /// Of the function that is being built.
    pub goal: Cell<Goal>,
    regions: [MetadataValue<'c>; 4],
    region_kind: u32,
    likely: MetadataValue<'c>,
    weights_kind: u32,
}

pub trait Word<'c>: Copy {
    fn of(self, builder: &Builder<'c, '_>) -> Int<'c>;
}

impl<'c> Word<'c> for Int<'c> {
    fn of(self, _: &Builder<'c, '_>) -> Int<'c> {
        self
    }
}

impl<'c> Word<'c> for u64 {
    fn of(self, builder: &Builder<'c, '_>) -> Int<'c> {
        builder.word_type.const_int(self, false)
    }
}

/// Building fails only when the builder is misused.
#[track_caller]
pub fn built<T>(result: Result<T, BuilderError>) -> T {
    result.expect("a well-formed instruction")
}

macro_rules! operations {
    ($($name:ident => $build:ident($($extra:expr)?),)*) => {$(
        pub fn $name(&self, left: Int<'c>, right: impl Word<'c>) -> Int<'c> {
            built(self.raw.$build(left, right.of(self), $($extra,)? ""))
        }
    )*};
}

macro_rules! comparisons {
    ($($name:ident => $predicate:ident,)*) => {$(
        pub fn $name(&self, left: Int<'c>, right: impl Word<'c>) -> Int<'c> {
            built(self.raw.build_int_compare(IntPredicate::$predicate, left, right.of(self), ""))
        }
    )*};
}

impl<'c, 'm> Builder<'c, 'm> {
    pub fn new(context: &'c Context, module: &'m Module<'c>, target: Target) -> Self {
        let root = context.metadata_node(&[context.metadata_string("erlang").into()]);
        let regions = ["heap", "roots", "process", "image"].map(|name| {
            let kind = context.metadata_node(&[context.metadata_string(name).into(), root.into()]);
            context.metadata_node(&[
                kind.into(),
                kind.into(),
                context.i64_type().const_zero().into(),
            ])
        });
        let [often, seldom] = [2000, 1].map(|n| context.i32_type().const_int(n, false).into());
        Builder {
            context,
            module,
            raw: context.create_builder(),
            word_type: context.i64_type(),
            address_type: match target.address_bytes() {
                4 => context.i32_type(),
                _ => context.i64_type(),
            },
            goal: Cell::new(Goal::Speed),
            regions,
            region_kind: context.get_kind_id("tbaa"),
            likely: context.metadata_node(&[
                context.metadata_string("branch_weights").into(),
                often,
                seldom,
            ]),
            weights_kind: context.get_kind_id("prof"),
        }
    }

    pub fn word(&self, value: impl Word<'c>) -> Int<'c> {
        value.of(self)
    }

    /// An address or a count, cut to the width that C and the pinned registers give it.
    pub fn narrow(&self, word: Int<'c>) -> Int<'c> {
        built(self.raw.build_int_truncate_or_bit_cast(word, self.address_type, ""))
    }

    pub fn widen(&self, narrow: Int<'c>) -> Int<'c> {
        built(self.raw.build_int_z_extend_or_bit_cast(narrow, self.word_type, ""))
    }

    /// The same 64 bits as another type.
    pub fn cast(&self, value: impl BasicValue<'c>, kind: impl BasicType<'c>) -> BasicValueEnum<'c> {
        built(self.raw.build_bit_cast(value, kind, ""))
    }

    operations! {
        add => build_int_add(),
        sub => build_int_sub(),
        mul => build_int_mul(),
        div => build_int_signed_div(),
        rem => build_int_signed_rem(),
        unsigned_div => build_int_unsigned_div(),
        unsigned_rem => build_int_unsigned_rem(),
        and => build_and(),
        or => build_or(),
        xor => build_xor(),
        shift_left => build_left_shift(),
        shift_right => build_right_shift(true),
        unsigned_shift_right => build_right_shift(false),
    }

    comparisons! {
        eq => EQ,
        ne => NE,
        less => SLT,
        greater => SGT,
        at_most => SLE,
        below => ULT,
        not_above => ULE,
    }

    /// `value & mask == wanted`.
    pub fn has_bits(&self, value: Int<'c>, mask: u64, wanted: u64) -> Int<'c> {
        self.eq(self.and(value, mask), wanted)
    }

    /// As `has_bits`, for the lowest bits. It takes one instruction less on x86-64.
    pub fn has_tag(&self, value: Int<'c>, mask: u64, tag: u64) -> Int<'c> {
        self.has_bits(self.sub(value, tag), mask, 0)
    }

    pub fn not(&self, condition: Int<'c>) -> Int<'c> {
        built(self.raw.build_not(condition, ""))
    }

    pub fn select(&self, condition: Int<'c>, yes: impl Word<'c>, no: impl Word<'c>) -> Int<'c> {
        built(self.raw.build_select(condition, yes.of(self), no.of(self), "")).into_int_value()
    }

    pub fn swap_bytes(&self, value: Int<'c>) -> Int<'c> {
        self.intrinsic("llvm.bswap", &[value.into()]).into_int_value()
    }

    /// An intrinsic that is overloaded on the type of its first argument.
    pub fn intrinsic(&self, name: &str, args: &[BasicValueEnum<'c>]) -> BasicValueEnum<'c> {
        let intrinsic = Intrinsic::find(name).expect("a known intrinsic");
        let function = intrinsic.get_declaration(self.module, &[args[0].get_type()]);
        self.call(function.expect("an overload for the type"), args)
    }

    pub fn part(&self, structure: BasicValueEnum<'c>, index: u32) -> Int<'c> {
        self.any_part(structure, index).into_int_value()
    }

    pub fn any_part(&self, structure: BasicValueEnum<'c>, index: u32) -> BasicValueEnum<'c> {
        built(self.raw.build_extract_value(structure.into_struct_value(), index, ""))
    }

    // Memory

    pub fn pointer(&self, address: Int<'c>, offset: i64) -> PointerValue<'c> {
        let pointer = self.context.ptr_type(AddressSpace::default());
        let base = built(self.raw.build_int_to_ptr(address, pointer, ""));
        if offset == 0 {
            return base;
        }
        // SAFETY: one index into bytes is valid for any pointer, and claims nothing about bounds.
        built(unsafe {
            self.raw.build_gep(self.context.i8_type(), base, &[self.word(offset as u64)], "")
        })
    }

    pub fn load(&self, region: Region, address: Int<'c>, offset: i64) -> Int<'c> {
        self.load_as(self.word_type, region, address, offset, 8).into_int_value()
    }

    pub fn load_as(
        &self,
        kind: impl BasicType<'c>,
        region: Region,
        address: Int<'c>,
        offset: i64,
        alignment: u32,
    ) -> BasicValueEnum<'c> {
        let value = built(self.raw.build_load(kind, self.pointer(address, offset), ""));
        self.describe_access(value.as_instruction_value().expect("a load"), region, alignment);
        value
    }

    pub fn store(&self, region: Region, address: Int<'c>, offset: i64, value: impl Word<'c>) {
        self.store_as(region, address, offset, value.of(self), 8);
    }

    pub fn store_as(
        &self,
        region: Region,
        address: Int<'c>,
        offset: i64,
        value: impl BasicValue<'c>,
        alignment: u32,
    ) {
        let store = built(self.raw.build_store(self.pointer(address, offset), value));
        self.describe_access(store, region, alignment);
    }

    fn describe_access(&self, access: InstructionValue<'c>, region: Region, alignment: u32) {
        access.set_alignment(alignment).expect("a load or a store");
        access.set_metadata(self.regions[region as usize], self.region_kind).expect("a node");
    }

    /// A mutable local, which LLVM turns into SSA values. Make these in the entry block.
    pub fn variable(&self, kind: impl BasicType<'c>) -> Variable<'c> {
        let kind = kind.as_basic_type_enum();
        Variable { place: built(self.raw.build_alloca(kind, "")), kind }
    }

    pub fn get(&self, variable: Variable<'c>) -> BasicValueEnum<'c> {
        built(self.raw.build_load(variable.kind, variable.place, ""))
    }

    pub fn set(&self, variable: Variable<'c>, value: impl BasicValue<'c>) {
        built(self.raw.build_store(variable.place, value));
    }

    // Symbols

    /// The address of data that another object defines.
    pub fn symbol(&self, name: &str) -> Int<'c> {
        let global = self.module.get_global(name).unwrap_or_else(|| {
            let global = self.module.add_global(self.word_type.array_type(0), None, name);
            global.set_visibility(GlobalVisibility::Hidden);
            global
        });
        self.address(global)
    }

    /// The address of a new byte of writable memory.
    pub fn new_byte(&self) -> Int<'c> {
        let global = self.module.add_global(self.context.i8_type(), None, "");
        global.set_linkage(Linkage::Private);
        global.set_initializer(&self.context.i8_type().const_zero());
        self.address(global)
    }

    pub fn address(&self, global: GlobalValue<'c>) -> Int<'c> {
        global.as_pointer_value().const_to_int(self.word_type)
    }

    /// Calls a C function of the runtime. Pass its pointers and sizes through [`Self::narrow`].
    pub fn call_c(
        &self,
        name: &str,
        result: impl BasicType<'c>,
        args: &[Int<'c>],
    ) -> BasicValueEnum<'c> {
        let function = self.declare_c(name, result, args);
        self.call(function, &args.iter().map(|arg| (*arg).into()).collect::<Vec<_>>())
    }

    pub fn declare_c(
        &self,
        name: &str,
        result: impl BasicType<'c>,
        args: &[Int<'c>],
    ) -> FunctionValue<'c> {
        self.module.get_function(name).unwrap_or_else(|| {
            let parameters: Vec<_> = args.iter().map(|arg| arg.get_type().into()).collect();
            let signature = result.fn_type(&parameters, false);
            let function = self.module.add_function(name, signature, None);
            function.as_global_value().set_visibility(GlobalVisibility::Hidden);
            function.add_attribute(AttributeLoc::Function, flag(self.context, "nounwind"));
            function
        })
    }

    pub fn call_c_for_word(&self, name: &str, args: &[Int<'c>]) -> Int<'c> {
        self.call_c(name, self.word_type, args).into_int_value()
    }

    fn call(&self, function: FunctionValue<'c>, args: &[BasicValueEnum<'c>]) -> BasicValueEnum<'c> {
        let args: Vec<BasicMetadataValueEnum> = args.iter().map(|arg| (*arg).into()).collect();
        built(self.raw.build_call(function, &args, "")).try_as_basic_value().unwrap_basic()
    }

    // Control

    pub fn here(&self) -> Block<'c> {
        self.raw.get_insert_block().expect("the builder is in a block")
    }

    pub fn new_block(&self) -> Block<'c> {
        self.context.insert_basic_block_after(self.here(), "")
    }

    pub fn enter(&self, block: Block<'c>) {
        self.raw.position_at_end(block);
    }

    pub fn jump(&self, target: Block<'c>) {
        built(self.raw.build_unconditional_branch(target));
    }

    pub fn branch(&self, condition: Int<'c>, yes: Block<'c>, no: Block<'c>) {
        built(self.raw.build_conditional_branch(condition, yes, no));
    }

    pub fn branch_likely(&self, condition: Int<'c>, usual: Block<'c>, rare: Block<'c>) {
        let branch = built(self.raw.build_conditional_branch(condition, usual, rare));
        // This moves the rare block out of the way, which takes longer jumps.
        if self.goal.get() == Goal::Speed {
            branch.set_metadata(self.likely, self.weights_kind).expect("a node");
        }
    }

    /// Goes on in a new block if the condition holds.
    pub fn require(&self, condition: Int<'c>, otherwise: Block<'c>) {
        let next = self.new_block();
        self.branch(condition, next, otherwise);
        self.enter(next);
    }

    /// As `require`, for a condition that nearly always holds.
    pub fn expect(&self, condition: Int<'c>, otherwise: Block<'c>) {
        let next = self.new_block();
        self.branch_likely(condition, next, otherwise);
        self.enter(next);
    }

    pub fn switch(&self, value: Int<'c>, default: Block<'c>, cases: &[(Int<'c>, Block<'c>)]) {
        built(self.raw.build_switch(value, default, cases));
    }

    pub fn unreachable(&self) {
        built(self.raw.build_unreachable());
    }

    pub fn new_merge(&self) -> Merge<'c> {
        Merge { block: self.new_block(), incoming: Vec::new() }
    }

    /// Ends the current block by taking a value to a merge.
    pub fn give(&self, merge: &mut Merge<'c>, value: impl BasicValue<'c>) {
        merge.incoming.push((value.as_basic_value_enum(), self.here()));
        self.jump(merge.block);
    }

    /// Goes on at the merge, with whichever value arrived.
    pub fn merged(&self, merge: Merge<'c>) -> BasicValueEnum<'c> {
        self.enter(merge.block);
        let phi = built(self.raw.build_phi(merge.incoming[0].0.get_type(), ""));
        merge.incoming.iter().for_each(|(value, from)| phi.add_incoming(&[(value, *from)]));
        phi.as_basic_value()
    }
}

#[derive(Clone, Copy)]
pub struct Variable<'c> {
    place: PointerValue<'c>,
    kind: BasicTypeEnum<'c>,
}

/// A point where paths meet, each with a value.
pub struct Merge<'c> {
    block: Block<'c>,
    incoming: Vec<(BasicValueEnum<'c>, Block<'c>)>,
}
