//! What a module names, without decoding its code.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use beamc_abi::Release;
use beamc_etf::{AtomRef, Envelope, Token};

use crate::literals::EncodedLiterals;
use crate::survey::{self, Survey};
use crate::{AtomIndex, Container, Error, Import, tables};

#[derive(Clone, Debug)]
pub struct Summary {
    pub name: String,
    /// The atom table, then the other atoms of the literals, each once.
    pub atoms: Vec<String>,
    pub imports: Vec<Import>,
    /// Each `fun M:F/A` inside a literal, once.
    pub external_funs: Vec<Import>,
    pub exports: Vec<(AtomIndex, u8)>,
    pub has_on_load: bool,
    /// As [`crate::Module::nif_slots`].
    pub nif_slots: u32,
    releases: RangeInclusive<Release>,
    /// The size of the Code chunk, a measure of how long compiling takes.
    pub code_size: usize,
}

impl Summary {
    pub fn parse(file: &[u8]) -> Result<Summary, Error> {
        Summary::from_container(&Container::open(file)?)
    }

    pub fn from_container(file: &Container<'_>) -> Result<Summary, Error> {
        let atoms = file.read("AtU8", tables::atoms)?;
        let exports = file.read("ExpT", |chunk| tables::exports(chunk, &atoms))?;
        let Survey { has_on_load, releases } = Survey::of(file)?;
        let mut summary = Summary {
            name: atoms[0].clone(),
            imports: file.read("ImpT", |chunk| tables::imports(chunk, &atoms))?,
            atoms,
            external_funs: Vec::new(),
            exports: exports.iter().map(|export| (export.name, export.arity)).collect(),
            has_on_load,
            nif_slots: 0,
            releases,
            code_size: file.required("Code")?.len(),
        };
        if crate::nifs::loads_library(&summary.atoms, &summary.imports) {
            summary.nif_slots = crate::code::open(file.required("Code")?)?.0.label_count;
        }
        summary
            .scan(&file.read_optional("LitT", EncodedLiterals::read)?)
            .map_err(Error::BadLiteral)?;
        Ok(summary)
    }

    /// Fails if the stock VM of that release would not load the module.
    pub fn check_release(&self, running: Release) -> Result<(), Error> {
        survey::check_release(&self.releases, running)
    }

    pub fn atom(&self, atom: AtomIndex) -> &str {
        &self.atoms[atom.index()]
    }

    /// The module, function and arity of an import or an external fun.
    pub fn resolve(&self, import: Import) -> (&str, &str, u8) {
        (self.atom(import.module), self.atom(import.function), import.arity)
    }

    fn scan(&mut self, literals: &EncodedLiterals) -> Result<(), beamc_etf::Error> {
        let mut indices: std::collections::HashMap<String, AtomIndex> =
            self.atoms.iter().cloned().zip((0..).map(AtomIndex)).collect();
        let mut intern = |name: AtomRef<'_>| {
            let AtomRef::Text(name) = name else {
                return Err(beamc_etf::Error::Invalid("atom cache reference"));
            };
            Ok(indices.get(&*name).copied().unwrap_or_else(|| {
                let index = AtomIndex(self.atoms.len() as u32);
                indices.insert(name.to_string(), index);
                self.atoms.push(name.into_owned());
                index
            }))
        };
        let mut seen = HashSet::new();
        for literal in literals.iter() {
            let envelope = Envelope::open(literal)?;
            let mut reader = envelope.reader();
            while !reader.is_done() {
                match reader.token()? {
                    Token::Atom(name) => drop(intern(name)?),
                    Token::ExternalFun(fun) => {
                        let fun = Import {
                            module: intern(fun.module)?,
                            function: intern(fun.function)?,
                            arity: fun.arity,
                        };
                        if seen.insert(fun) {
                            self.external_funs.push(fun);
                        }
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }
}
