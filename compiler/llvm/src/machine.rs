//! LLVM's passes and code generator.
#![allow(unsafe_code)]

use std::sync::Once;

use beamc_abi::Target;
use beamc_ir::Goal;
use inkwell::OptimizationLevel;
use inkwell::context::Context;
use inkwell::llvm_sys::target_machine::LLVMSetTargetMachineMachineOutliner;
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

fn initialise() {
    static INITIALISE: Once = Once::new();
    INITIALISE.call_once(|| {
        targets::Target::initialize_x86(&InitializationConfig::default());
        targets::Target::initialize_aarch64(&InitializationConfig::default());
        targets::Target::initialize_arm(&InitializationConfig::default());
        beamc_llvm_libs::set_options(&[
            // In percent. An entry takes 8 bytes, and LLVM would accept ten for each case.
            c"-jump-table-density=40",
            // Only the 32-bit ARM back end runs this pass. It would merge calls that differ in their site.
            c"-disable-ifcvt-diamond",
            c"-disable-ifcvt-forked-diamond",
            // Wherever the machine allows it: see `Machine::new`.
            c"-enable-machine-outliner",
        ]);
    });
}

/// LLVM's names for the CPUs that can run a target's executables.
pub fn processors(target: Target) -> Vec<String> {
    initialise();
    let needed = match target {
        Target::X86_64 => "+64bit",
        Target::Aarch64 => "+fp-armv8",
        Target::Armv7 => "+aclass",
    };
    beamc_llvm_libs::processors(target.triple(), needed)
}

impl Machine {
    pub fn new(target: Target, cpu: Option<&str>, goal: Goal) -> Result<Machine, String> {
        initialise();
        let features = match target {
            Target::X86_64 | Target::Aarch64 => "",
            // NEON and the upper 16 registers are optional parts of a CPU, and of no use to terms.
            Target::Armv7 => "+vfp3d16,-neon,-d32",
        };
        let triple = TargetTriple::create(target.triple());
        let backend = targets::Target::from_triple(&triple).map_err(|error| error.to_string())?;
        let (level, relocation) = (OptimizationLevel::Default, RelocMode::Static);
        let machine = backend.create_target_machine(
            &triple,
            cpu.unwrap_or("generic"),
            features,
            level,
            relocation,
            CodeModel::Small,
        );
        let machine =
            machine.ok_or_else(|| format!("LLVM has no back end for {}", target.name()))?;
        // The outliner makes a function of each repeated run of instructions. On ARM it would move
        // calls too, away from their sites, while on x86 it leaves whatever uses the stack pointer.
        let outlines = goal == Goal::Size && target == Target::X86_64;
        // SAFETY: the machine is alive, and nothing else uses it yet.
        unsafe { LLVMSetTargetMachineMachineOutliner(machine.as_mut_ptr(), outlines.into()) };
        Ok(Machine(machine))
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
