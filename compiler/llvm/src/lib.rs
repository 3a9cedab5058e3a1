//! Turns the SSA form into machine code.

mod builder;
mod convention;
mod function;
mod lines;
mod machine;

use beamc_abi::Target;
use beamc_ir::{FrameId, LiteralId, Module};
use beamc_llvm_libs as _;
use inkwell::context::Context;

pub use machine::processors;

/// Where the things that a module's code refers to will be.
pub struct Placement<'a> {
    pub module: &'a str,
    pub target: Target,
    /// One of [`processors`], or `None` for the target's baseline.
    pub cpu: Option<&'a str>,
    pub atom_number: &'a dyn Fn(&str) -> u32,
    /// What to add to the module's literals symbol to get the term.
    pub literal_offset: &'a dyn Fn(LiteralId) -> u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    Object,
    Llvm,
    Assembly,
}

pub struct Code {
    pub bytes: Vec<u8>,
    /// In the order of the module's functions.
    pub functions: Vec<FunctionCode>,
    /// In the line table, the rows of a call have its index plus one as their discriminator.
    pub sites: Vec<Site>,
}

pub struct FunctionCode {
    pub symbol: String,
    pub frame: FrameId,
    pub recursion_frame: Option<FrameId>,
}

/// See [`beamc_abi::frame_table::CallSite`].
pub struct Site {
    pub frame: Option<FrameId>,
    pub roots: u16,
    pub catches: bool,
}

pub fn emit(module: &Module, placement: &Placement, output: Output) -> Result<Code, String> {
    let machine = machine::Machine::new(placement.target, placement.cpu, module.goal)?;
    let context = Context::create();
    let llvm = machine.new_module(&context);
    let (functions, sites) = function::define_all(&context, &llvm, module, placement)?;
    Ok(Code { bytes: machine.finish(&llvm, output)?, functions, sites })
}
