//! A whole decoded module.

use beamc_etf::Value;

use crate::literals::EncodedLiterals;
use crate::operand::*;
use crate::{Container, Error, Instruction, Record, Type, code, records, tables, types};

#[derive(Clone, Debug)]
pub struct Module {
    pub name: String,
    /// The first is the module's name. Atoms that occur only inside literals are not here.
    pub atoms: Vec<String>,
    pub imports: Vec<Import>,
    /// In the order of the file.
    pub exports: Vec<Export>,
    pub lambdas: Vec<Lambda>,
    /// The literal table, followed by the integers outside `i64` that occur as operands.
    pub literals: Vec<Value>,
    pub(crate) encoded_literals: EncodedLiterals,
    pub strings: Vec<u8>,
    pub types: Vec<Type>,
    /// The native records that it defines.
    pub records: Vec<Record>,
    /// The source files that a [`Location`] names. The first is `NAME.erl`.
    pub files: Vec<String>,
    /// What `module_info(attributes)` decodes. Empty if the chunk was stripped.
    pub attributes: Vec<u8>,
    /// What `module_info(compile)` decodes. Empty if the chunk was stripped.
    pub compile_info: Vec<u8>,
    pub md5: [u8; 16],
    pub on_load: Option<FunctionIndex>,
    pub label_count: u32,
    /// How many slots [`Function::nif_slot`] chooses from. 0 unless the module loads a library.
    pub nif_slots: u32,
    pub functions: Vec<Function>,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: AtomIndex,
    pub arity: u8,
    /// Where calls enter: the label after [`Instruction::FuncInfo`].
    pub entry: Label,
    /// Starts with the label and line of `FuncInfo`, which clauses that fail jump back to.
    pub code: Vec<Instruction>,
    /// Where a library's function goes, if one may replace this.
    pub nif_slot: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Import {
    pub module: AtomIndex,
    pub function: AtomIndex,
    pub arity: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Export {
    pub name: AtomIndex,
    pub arity: u8,
    pub function: FunctionIndex,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lambda {
    /// Takes the fun's arguments, then its captured values.
    pub function: FunctionIndex,
    /// The fun's own arity, without the captured values.
    pub arity: u8,
    pub free_count: u8,
    pub index: u32,
    pub old_uniq: u32,
}

impl Module {
    /// Decodes a .beam file, gzipped or not.
    pub fn parse(file: &[u8]) -> Result<Module, Error> {
        Module::from_container(&Container::open(file)?)
    }

    pub fn from_container(file: &Container<'_>) -> Result<Module, Error> {
        let atoms = file.read("AtU8", tables::atoms)?;
        let exports = file.read("ExpT", |chunk| tables::exports(chunk, &atoms))?;
        let lambdas = file.read_optional("FunT", |chunk| tables::lambdas(chunk, &atoms))?;
        let encoded_literals = file.read_optional("LitT", EncodedLiterals::read)?;
        let lines = file.read_optional("Line", tables::lines)?;
        let own_file = format!("{}.erl", atoms[0]);
        let files = std::iter::once(String::new()).chain(lines.files);
        let mut module = Module {
            name: atoms[0].clone(),
            imports: file.read("ImpT", |chunk| tables::imports(chunk, &atoms))?,
            atoms,
            exports: Vec::new(),
            lambdas: Vec::new(),
            literals: encoded_literals
                .iter()
                .map(Value::decode)
                .collect::<Result<_, _>>()
                .map_err(Error::BadLiteral)?,
            encoded_literals,
            strings: file.required("StrT")?.to_vec(),
            types: file.read_optional("Type", types::read)?,
            records: Vec::new(),
            files: files
                .map(|name| if name.is_empty() { own_file.clone() } else { name })
                .collect(),
            attributes: file.chunk("Attr").unwrap_or_default().to_vec(),
            compile_info: file.chunk("CInf").unwrap_or_default().to_vec(),
            md5: file.md5()?,
            on_load: None,
            label_count: 0,
            nif_slots: 0,
            functions: Vec::new(),
        };
        if let Some(chunk) = file.chunk("Recs") {
            module.records = records::read(chunk, &mut module).map_err(Error::in_chunk("Recs"))?;
        }
        let labels = code::read(file.required("Code")?, &mut module, &lambdas, &lines.locations)?;
        crate::nifs::assign_slots(&mut module);
        for export in exports {
            let function = labels
                .function(export.label, export.arity, &module.functions)
                .map_err(Error::in_chunk("ExpT"))?;
            module.exports.push(Export { name: export.name, arity: export.arity, function });
        }
        for tables::LambdaEntry { entry, index, free_count, old_uniq } in lambdas {
            let malformed = Error::in_chunk("FunT");
            let function =
                labels.function(entry.label, entry.arity, &module.functions).map_err(&malformed)?;
            let arity = entry
                .arity
                .checked_sub(free_count)
                .ok_or_else(|| malformed("too many captured values"))?;
            module.lambdas.push(Lambda { function, arity, free_count, index, old_uniq });
        }
        Ok(module)
    }

    #[inline]
    pub fn atom(&self, atom: AtomIndex) -> &str {
        &self.atoms[atom.index()]
    }

    #[inline]
    pub fn literal(&self, literal: LiteralIndex) -> &Value {
        &self.literals[literal.index()]
    }

    /// A literal in the external term format, version byte included.
    pub fn encoded_literal(&self, literal: LiteralIndex) -> &[u8] {
        self.encoded_literals.get(literal.index())
    }

    /// The module, function and arity of an import.
    pub fn import(&self, import: ImportIndex) -> (&str, &str, u8) {
        let import = self.imports[import.index()];
        (self.atom(import.module), self.atom(import.function), import.arity)
    }

    #[inline]
    pub fn function(&self, function: FunctionIndex) -> &Function {
        &self.functions[function.index()]
    }

    #[inline]
    pub fn string(&self, string: StringRef) -> &[u8] {
        &self.strings[string.offset as usize..][..string.len as usize]
    }
}
