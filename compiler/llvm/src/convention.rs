//! The one signature of all compiled functions, in LLVM's terms. See [`beamc_abi::context`].

use beamc_abi::Target;
use beamc_abi::context::ARGUMENT_REGISTERS;
use beamc_ir::function::MOST_RESULTS;
use inkwell::attributes::Attribute;
use inkwell::context::Context;
use inkwell::types::{BasicMetadataTypeEnum, BasicTypeEnum, FunctionType, StructType};
use inkwell::values::PointerValue;

use crate::builder::Builder;

/// The process, the heap top, the roots and the reduction count.
pub const PINNED: usize = 4;

/// The C conventions of the 64-bit CPUs have too few registers. Those chosen here pass and return
/// in the same ones, given the positions below, and need save none. For 32-bit ARM, LLVM has only
/// C's, which has enough if terms travel as doubles.
pub struct Convention<'c> {
    pub id: u32,
    pub signature: FunctionType<'c>,
    pub returned: StructType<'c>,
    /// The type of an argument or a result. A pinned value is as wide as an address.
    pub term_type: BasicTypeEnum<'c>,
    /// For definitions and calls alike.
    pub attributes: Vec<Attribute>,
    /// Positions among the parameters.
    pub arguments: [u32; ARGUMENT_REGISTERS],
    pub first_pinned: u32,
    /// Positions in the returned structure.
    pub results: [u32; MOST_RESULTS],
    pub first_returned_pinned: u32,
    /// Where the convention has callee-saved registers.
    pub catching_call: Option<CatchingCall<'c>>,
}

/// A call that an exception may return from, past callees that never get to restore what they
/// saved. It is assembly that declares every register lost, so the calling function keeps nothing
/// in them and saves those of its own caller. The code to call is one more operand, the last.
#[derive(Clone, Copy)]
pub struct CatchingCall<'c> {
    pub signature: FunctionType<'c>,
    pub assembly: PointerValue<'c>,
}

impl<'c> Convention<'c> {
    pub fn new(b: &Builder<'c, '_>, target: Target) -> Self {
        const X86_REGCALL: u32 = 92;
        const PRESERVE_NONE: u32 = 21;
        const ARM_AAPCS_VFP: u32 = 68;
        let context = b.context;
        // A frame that was aligned for wide vectors would hold a stack address, and could not move.
        let mut attributes = vec![
            flag(context, "nounwind"),
            context.create_string_attribute("no-realign-stack", ""),
        ];
        let (mut term_type, mut catching_call) = (BasicTypeEnum::from(b.word_type), None);
        let (id, arguments, first_pinned, results, first_returned_pinned) = match target {
            Target::X86_64 => {
                attributes.push(context.create_string_attribute("no_callee_saved_registers", ""));
                (X86_REGCALL, [0, 1, 2, 3, 4, 5, 6], 7, [0, 1, 2, 3], 7)
            }
            Target::Aarch64 => {
                // This convention still counts on a call to preserve x29. Suspending does not.
                attributes.push(context.create_string_attribute("frame-pointer", "reserved"));
                // Nine parameters go in x20-x28 before any goes in x0.
                (PRESERVE_NONE, [9, 0, 1, 2, 3, 4, 5], 10, [0, 5, 6, 7], 1)
            }
            Target::Armv7 => {
                term_type = context.f64_type().into();
                catching_call = Some(CatchingCall::for_armv7(b));
                (ARM_AAPCS_VFP, [0, 1, 2, 3, 4, 5, 6], 7, [4, 5, 6, 7], 0)
            }
        };
        let types = |length: usize, first_pinned: u32| {
            let pinned = first_pinned as usize..first_pinned as usize + PINNED;
            let type_at = move |position| match pinned.contains(&position) {
                true => b.address_type.into(),
                false => term_type,
            };
            (0..length).map(type_at)
        };
        let length =
            (first_returned_pinned as usize + PINNED).max(results[MOST_RESULTS - 1] as usize + 1);
        let returned =
            context.struct_type(&Vec::from_iter(types(length, first_returned_pinned)), false);
        let parameters = types(first_pinned as usize + PINNED, first_pinned).map(Into::into);
        Convention {
            id,
            signature: returned.fn_type(&Vec::from_iter(parameters), false),
            returned,
            term_type,
            attributes,
            arguments,
            first_pinned,
            results,
            first_returned_pinned,
            catching_call,
        }
    }
}

impl<'c> CatchingCall<'c> {
    /// What it returns begins as what any call returns does.
    fn for_armv7(b: &Builder<'c, '_>) -> Self {
        const CONSTRAINTS: &str = "\
            ={r0},={r1},={r2},={r3},={d0},={d1},={d2},={d3},={d4},={d5},={d6},={r12},\
            {d0},{d1},{d2},{d3},{d4},{d5},{d6},{r0},{r1},{r2},{r3},{r12},\
            ~{r4},~{r5},~{r6},~{r7},~{r8},~{r9},~{r10},~{r11},~{lr},\
            ~{d7},~{d8},~{d9},~{d10},~{d11},~{d12},~{d13},~{d14},~{d15},~{cc},~{memory}";
        let terms = [BasicTypeEnum::from(b.context.f64_type()); ARGUMENT_REGISTERS];
        let pinned = [BasicTypeEnum::from(b.address_type); PINNED];
        let code = [BasicTypeEnum::from(b.context.ptr_type(Default::default()))];
        let outputs = b.context.struct_type(&[&pinned[..], &terms, &code].concat(), false);
        let inputs = terms.into_iter().chain(pinned).chain(code).map(BasicMetadataTypeEnum::from);
        let signature = outputs.fn_type(&Vec::from_iter(inputs), false);
        let (has_effects, aligns_stack, can_unwind) = (true, true, false);
        let assembly = b.context.create_inline_asm(
            signature,
            "blx r12".into(),
            CONSTRAINTS.into(),
            has_effects,
            aligns_stack,
            None,
            can_unwind,
        );
        CatchingCall { signature, assembly }
    }
}

pub fn flag(context: &Context, name: &str) -> Attribute {
    context.create_enum_attribute(Attribute::get_named_enum_kind_id(name), 0)
}
