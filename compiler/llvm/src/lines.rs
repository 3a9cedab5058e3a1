//! The line table. It names source lines for profilers and debuggers, and it is how the build
//! finds each call site in the machine code.
#![allow(unsafe_code)]

use inkwell::builder::Builder;
use inkwell::context::{AsContextRef, Context};
use inkwell::debug_info::{
    AsDIScope, DIFile, DIFlags, DIFlagsConstants, DISubprogram, DWARFEmissionKind,
    DWARFSourceLanguage, DebugInfoBuilder,
};
use inkwell::llvm_sys::core::LLVMSetCurrentDebugLocation2;
use inkwell::llvm_sys::debuginfo::{
    LLVMDIBuilderCreateDebugLocation, LLVMDIBuilderCreateLexicalBlockFile,
};
use inkwell::module::{FlagBehavior, Module};
use inkwell::values::FunctionValue;

pub struct Lines<'c> {
    context: &'c Context,
    info: DebugInfoBuilder<'c>,
}

impl<'c> Lines<'c> {
    pub fn new(context: &'c Context, module: &Module<'c>, name: &str) -> Self {
        for (flag, version) in [("Debug Info Version", 3), ("Dwarf Version", 4)] {
            let version = context.i32_type().const_int(version, false);
            module.add_basic_value_flag(flag, FlagBehavior::Warning, version);
        }
        let (language, kind) = (DWARFSourceLanguage::C, DWARFEmissionKind::LineTablesOnly);
        let (info, _) = module.create_debug_info_builder(
            true, language, name, "", "beamc", true, "", 0, "", kind, 0, false, false, "", "",
        );
        Lines { context, info }
    }

    pub fn file(&self, name: &str) -> DIFile<'c> {
        self.info.create_file(name, "")
    }

    pub fn describe(
        &self,
        function: FunctionValue<'c>,
        file: DIFile<'c>,
        line: u32,
    ) -> DISubprogram<'c> {
        let name = function.get_name().to_string_lossy();
        let signature = self.info.create_subroutine_type(file, None, &[], DIFlags::ZERO);
        let scope = file.as_debug_info_scope();
        let subprogram = self.info.create_function(
            scope,
            &name,
            None,
            file,
            line,
            signature,
            false,
            true,
            line,
            DIFlags::ZERO,
            true,
        );
        function.set_subprogram(subprogram);
        subprogram
    }

    /// Gives what is built next this line and discriminator.
    pub fn locate(
        &self,
        builder: &Builder<'c>,
        function: DISubprogram<'c>,
        (file, line): (DIFile<'c>, u32),
        discriminator: u32,
    ) {
        // LLVM writes no row, and so no discriminator, for line 0.
        let line = line.max(1);
        // SAFETY: inkwell has no wrapper for discriminators. All the handles are live and belong to
        // one context, as their lifetime shows.
        unsafe {
            let scope = LLVMDIBuilderCreateLexicalBlockFile(
                self.info.as_mut_ptr(),
                function.as_mut_ptr(),
                file.as_mut_ptr(),
                discriminator,
            );
            let context = self.context.as_ctx_ref();
            let location =
                LLVMDIBuilderCreateDebugLocation(context, line, 0, scope, std::ptr::null_mut());
            LLVMSetCurrentDebugLocation2(builder.as_mut_ptr(), location);
        }
    }

    pub fn finish(&self) {
        self.info.finalize();
    }
}
