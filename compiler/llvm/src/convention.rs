//! The one signature of all compiled functions, in LLVM's terms. See [`beamc_abi::context`].

use beamc_abi::Target;
use beamc_ir::function::MOST_RESULTS;
use inkwell::attributes::Attribute;
use inkwell::context::Context;
use inkwell::types::{FunctionType, StructType};

/// The process, the heap top, the roots and the reduction count.
pub const PINNED: usize = 4;

/// Neither CPU's C convention has enough registers. These two pass and return in the same ones,
/// given the positions below, and need save none.
pub struct Convention<'c> {
    pub id: u32,
    pub signature: FunctionType<'c>,
    pub returned: StructType<'c>,
    /// For definitions and calls alike.
    pub attributes: Vec<Attribute>,
    /// Positions among the parameters.
    pub arguments: [u32; beamc_abi::context::ARGUMENT_REGISTERS],
    pub first_pinned: u32,
    /// Positions in the returned structure.
    pub results: [u32; MOST_RESULTS],
    pub first_returned_pinned: u32,
}

impl<'c> Convention<'c> {
    pub fn new(context: &'c Context, target: Target) -> Self {
        const X86_REGCALL: u32 = 92;
        const PRESERVE_NONE: u32 = 21;
        let mut attributes = vec![flag(context, "nounwind")];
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
        };
        let word = context.i64_type();
        let length =
            (first_returned_pinned as usize + PINNED).max(results[MOST_RESULTS - 1] as usize + 1);
        let fields = vec![word.into(); length];
        let returned = context.struct_type(&fields, false);
        let signature = returned.fn_type(&vec![word.into(); first_pinned as usize + PINNED], false);
        Convention {
            id,
            signature,
            returned,
            attributes,
            arguments,
            first_pinned,
            results,
            first_returned_pinned,
        }
    }
}

pub fn flag(context: &Context, name: &str) -> Attribute {
    context.create_enum_attribute(Attribute::get_named_enum_kind_id(name), 0)
}
