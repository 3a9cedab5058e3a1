//! LLVM's passes and code generator.

use std::sync::Once;

use beamc_abi::Target;
use inkwell::OptimizationLevel;
use inkwell::context::Context;
use inkwell::module::Module;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{
    self, CodeModel, FileType, InitializationConfig, RelocMode, TargetMachine, TargetTriple,
};

use crate::Output;

/// Our own optimiser has done the inlining, and LLVM's full pipeline finds little more at several
/// times the cost. `simplifycfg` would merge the returns of a huge switch, on which the code
/// generator takes quadratic time, and `instcombine` would keep unused result registers alive.
const PASSES: &str = "function(mem2reg,early-cse<memssa>,adce)";

pub struct Machine(TargetMachine);

impl Machine {
    pub fn new(target: Target) -> Result<Machine, String> {
        static INITIALISE: Once = Once::new();
        INITIALISE.call_once(|| {
            targets::Target::initialize_x86(&InitializationConfig::default());
            targets::Target::initialize_aarch64(&InitializationConfig::default());
        });
        let triple = TargetTriple::create(target.triple());
        let backend = targets::Target::from_triple(&triple).map_err(|error| error.to_string())?;
        let (level, relocation) = (OptimizationLevel::Default, RelocMode::Static);
        let machine = backend.create_target_machine(
            &triple,
            "generic",
            "",
            level,
            relocation,
            CodeModel::Small,
        );
        machine.map(Machine).ok_or_else(|| format!("LLVM has no back end for {}", target.name()))
    }

    pub fn new_module<'c>(&self, context: &'c Context) -> Module<'c> {
        let module = context.create_module("erlang");
        module.set_triple(&self.0.get_triple());
        module.set_data_layout(&self.0.get_target_data().get_data_layout());
        module
    }

    pub fn finish(&self, module: &Module, output: Output) -> Result<Vec<u8>, String> {
        if cfg!(debug_assertions) {
            module.verify().map_err(|error| error.to_string())?;
        }
        let options = PassBuilderOptions::create();
        module.run_passes(PASSES, &self.0, options).map_err(|error| error.to_string())?;
        let file_type = match output {
            Output::Llvm => return Ok(module.print_to_string().to_bytes().to_vec()),
            Output::Assembly => FileType::Assembly,
            Output::Object => FileType::Object,
        };
        let buffer = self.0.write_to_memory_buffer(module, file_type);
        Ok(buffer.map_err(|error| error.to_string())?.as_slice().to_vec())
    }
}
