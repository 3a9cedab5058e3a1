//! The object of one module: its machine code, literals, funs and the tables that describe its stack frames.

mod code;
mod frames;
mod literals;
mod unwind;

use std::cell::RefCell;

use beamc_abi::image::{Binding, CompiledModule, Entry};
use beamc_abi::{Target, symbol};
use beamc_beam_file as beam;
use beamc_ir::{self as ir, symbols};
use beamc_llvm::{Code, Output, Placement};
use object::SymbolKind;
use rustc_hash::FxHashSet;

use crate::writer::{Address, Place, Section, Writer, field, put_fields};
use crate::{Atoms, Error};
use literals::Literals;

/// A module that has been through the optimiser, and what is needed to place it.
pub struct Unit<'a> {
    pub source: &'a beam::Module,
    pub ir: &'a ir::Module,
    pub atoms: &'a Atoms,
    pub target: Target,
    pub cpu: Option<&'a str>,
}

/// The functions that have machine code: all, unless the module is trimmed.
type Compiled = FxHashSet<ir::FunctionName>;

/// The symbol of a module's [`CompiledModule`].
pub(crate) fn descriptor_symbol(module: &str) -> String {
    format!("module:{}", symbols::escape(module))
}

impl Unit<'_> {
    pub fn object(&self) -> Result<Vec<u8>, Error> {
        let literals = Literals::lay_out(self.ir)?;
        let code = self.generate(&literals, Output::Object)?;
        let generated = code::File::parse(&*code.bytes)?;
        let mut writer = Writer::new(self.target);
        let descriptor = writer.reserve::<CompiledModule>(Section::Index, 1);
        let name = &self.source.name;
        writer.define(
            descriptor_symbol(name).as_bytes(),
            descriptor,
            size_of::<CompiledModule>(),
            SymbolKind::Data,
        );
        writer.put(field!(descriptor, CompiledModule.md5), &self.source.md5);

        let (text, text_len) = code::copy(&generated, &mut writer)?;
        writer.describe_array(field!(descriptor, CompiledModule.code), text, text_len);
        literals.write(&mut writer, name);
        let compiled = self.ir.functions.iter().map(|function| function.name).collect();
        self.write_exports(&compiled, &mut writer, descriptor)?;
        self.write_funs(&compiled, &mut writer, descriptor)?;
        if let Some(function) = self.ir.on_load {
            writer.point_to_symbol(
                field!(descriptor, CompiledModule.on_load),
                &self.symbol(function),
            );
        }
        frames::write(self, &code, &generated, &mut writer, descriptor)?;
        writer.finish()
    }

    /// The module's code as LLVM's text or as assembly.
    pub fn listing(&self, output: Output) -> Result<Vec<u8>, Error> {
        Ok(self.generate(&Literals::lay_out(self.ir)?, output)?.bytes)
    }

    fn generate(&self, literals: &Literals, output: Output) -> Result<Code, Error> {
        let failure = RefCell::new(None);
        let atom_number = |name: &str| {
            self.atoms.number(name).unwrap_or_else(|error| {
                failure.replace(Some(error));
                0
            })
        };
        let placement = Placement {
            module: &self.source.name,
            target: self.target,
            cpu: self.cpu,
            atom_number: &atom_number,
            literal_offset: &|literal| literals.offset(literal),
        };
        let code = beamc_llvm::emit(self.ir, &placement, output).map_err(Error::Llvm)?;
        failure.into_inner().map_or(Ok(code), Err)
    }

    fn write_exports(
        &self,
        compiled: &Compiled,
        writer: &mut Writer<'_>,
        descriptor: Place,
    ) -> Result<(), Error> {
        let array = field!(descriptor, CompiledModule.exports);
        writer.array::<Binding, _>(
            array,
            Section::Index,
            &self.ir.exports,
            |writer, binding, &mfa| {
                let (module, function, arity) = self.ir.tables.spell(mfa);
                let entry = writer.address_of_symbol(&symbols::export(module, function, arity));
                let code = compiled.contains(&mfa.original()).then(|| self.symbol(mfa.original()));
                put_binding(writer, binding, entry, code.as_deref());
                Ok(())
            },
        )?;
        Ok(())
    }

    fn write_funs(
        &self,
        compiled: &Compiled,
        writer: &mut Writer<'_>,
        descriptor: Place,
    ) -> Result<(), Error> {
        let count = self.ir.funs.len();
        let entries = writer.reserve::<Entry>(Section::Entries, count);
        writer.define(
            symbols::funs(&self.source.name).as_bytes(),
            entries,
            count * size_of::<Entry>(),
            SymbolKind::Data,
        );
        let funs = self.ir.funs.iter().zip(&self.source.lambdas).enumerate();
        let array = field!(descriptor, CompiledModule.funs);
        writer.array::<Binding, _>(
            array,
            Section::Index,
            funs,
            |writer, binding, (position, (&(_, function), lambda))| {
                let entry = entries.plus(position * size_of::<Entry>());
                let address = writer.address(entry);
                let code = compiled.contains(&function).then(|| self.symbol(function));
                put_binding(writer, binding, address, code.as_deref());
                let (code, native) = match &code {
                    Some(code) => (&**code, symbol::UNDEFINED),
                    None => (symbol::CALL_NATIVE, symbol::TRIMMED),
                };
                writer.point_to_symbol(field!(entry, Entry.code), code);
                writer.point_to_symbol(field!(entry, Entry.native), native);
                writer.point(field!(entry, Entry.checksum), field!(descriptor, CompiledModule.md5));
                writer.put_entry_fun(entry, lambda.arity.into());
                put_fields!(
                    writer,
                    entry,
                    Entry {
                        module: self.atom(function.mfa.module)?,
                        function: self.atom(function.mfa.function)?,
                        arity: lambda.arity,
                        captured: lambda.free_count,
                        index: lambda.index,
                        old_unique: lambda.old_uniq,
                    }
                );
                Ok(())
            },
        )?;
        Ok(())
    }

    fn symbol(&self, function: ir::FunctionName) -> String {
        symbols::variant(&self.ir.tables, &self.source.name, function)
    }

    fn atom(&self, name: ir::Name) -> Result<u32, Error> {
        self.atoms.number(self.ir.tables.text(name))
    }
}

/// `code` is the symbol of the function, unless that is trimmed.
fn put_binding(writer: &mut Writer<'_>, binding: Place, entry: Address, code: Option<&str>) {
    writer.put_short_address(field!(binding, Binding.entry), entry);
    if let Some(code) = code {
        let code = writer.address_of_symbol(code);
        writer.put_short_address(field!(binding, Binding.code), code);
    }
}
