//! Small functions that make one request each, shared by all the places in a module that make it.
//!
//! Most calls in Erlang code raise an error that never happens. Storing the request here, and not
//! at each of them, leaves only the call itself.

use std::mem::offset_of;

use beamc_abi::context::{Context, Request};
use beamc_abi::image::Entry;
use beamc_abi::{symbol, term};
use beamc_ir::{Mfa, symbols};
use inkwell::GlobalVisibility;
use inkwell::attributes::AttributeLoc;
use inkwell::module::Linkage;
use inkwell::values::{BasicMetadataValueEnum, FunctionValue};

use super::Unit;
use crate::builder::Region;
use crate::convention::flag;

#[derive(Clone, Copy)]
pub struct Shared {
    /// The export to store as the callee.
    pub callee: Option<Mfa>,
    /// With the number of its arguments. If there is none, the callee's native is called.
    pub request: Option<(Request, usize)>,
}

impl<'c> Unit<'c, '_> {
    pub(super) fn shared(&mut self, shared: Shared) -> FunctionValue<'c> {
        let mut name = String::from("request");
        if let Some((request, count)) = shared.request {
            name += &format!(".{request:?}.{count}");
        }
        if let Some((module, function, arity)) = shared.callee.map(|mfa| self.tables.spell(mfa)) {
            name += &format!(".{}", symbols::function(module, function, arity));
        }
        // No escaped name holds a `$`.
        let function = self.declare(&format!("${name}"));
        if function.get_linkage() != Linkage::Internal {
            function.as_global_value().set_visibility(GlobalVisibility::Default);
            function.set_linkage(Linkage::Internal);
            // It is then not aligned.
            function.add_attribute(AttributeLoc::Function, flag(self.b.context, "optsize"));
            self.shared.push((function, shared));
        }
        function
    }

    pub(super) fn define_shared(&self) {
        let b = self.b;
        b.raw.unset_current_debug_location();
        for &(function, Shared { callee, request }) in &self.shared {
            b.enter(b.context.append_basic_block(function, ""));
            let args: Vec<BasicMetadataValueEnum> =
                function.get_param_iter().map(Into::into).collect();
            let process = b.widen(args[self.convention.first_pinned as usize].into_int_value());
            if let Some((module, name, arity)) = callee.map(|mfa| self.tables.spell(mfa)) {
                let entry = b.symbol(&symbols::export(module, name, arity));
                let fun = b.add(entry, offset_of!(Entry, fun) as u64 + term::BOXED_TAG);
                b.store(Region::Process, process, offset_of!(Context, callee) as i64, fun);
            }
            if let Some((request, count)) = request {
                let offset = offset_of!(Context, request) as i64;
                b.store(Region::Process, process, offset, request.pack(count));
            }
            let door = if request.is_some() { symbol::SUSPEND } else { symbol::CALL_NATIVE };
            self.leave_by(self.declare(door).as_global_value().as_pointer_value(), &args);
        }
    }
}
