//! What is known of a program's modules before any is compiled.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use beamc_abi::{Release, Target, natives};
use beamc_beam_file::{self as beam, Summary};
use beamc_image::Atoms;
use beamc_ir::symbols;
use beamc_linker::RuntimePack;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::boot_modules::runs_at_boot;
use crate::trim::{self, Kept};
use crate::{Error, Module, Program, Warning, parallel};

pub type FunctionName<'a> = (&'a str, &'a str, u8);

pub struct World<'a> {
    /// In the order in which they number their atoms and are linked.
    pub members: Vec<Member<'a>>,
    by_name: FxHashMap<String, usize>,
    pub atoms: Atoms,
    pub release: Release,
    pub target: Target,
    pub cpu: Option<&'a str>,
    /// Literals are built with an atom table that belongs to the whole process.
    _only_world: MutexGuard<'static, ()>,
}

pub struct Member<'a> {
    pub input: &'a Module<'a>,
    pub summary: Summary,
    pub digest: blake3::Hash,
    /// `None` unless the build is trimmed.
    pub kept: Option<Kept>,
    /// The functions that other modules may call directly, as name and arity.
    direct_exports: FxHashSet<(String, u8)>,
    /// Kept only for libraries, which many modules read.
    decoded: OnceLock<Option<beam::Module>>,
}

impl<'a> World<'a> {
    pub fn new(
        program: &'a Program<'a>,
        runtime_atoms: &BTreeSet<String>,
    ) -> Result<World<'a>, Error> {
        static ONLY_WORLD: Mutex<()> = Mutex::new(());
        let _only_world = ONLY_WORLD.lock().unwrap_or_else(PoisonError::into_inner);

        let mut members = Error::gather(parallel::map(&program.modules, Member::read))?;
        members.sort_by(|a, b| a.precedence().cmp(&b.precedence()));
        let mut by_name = FxHashMap::default();
        for (index, member) in members.iter().enumerate() {
            if let Some(earlier) = by_name.insert(member.summary.name.clone(), index) {
                let (first, second) =
                    (members[earlier].input.origin.to_owned(), member.input.origin.to_owned());
                return Err(Error::DuplicateModule {
                    name: member.summary.name.clone(),
                    first,
                    second,
                });
            }
        }
        let of_modules =
            members.iter().flat_map(|member| &member.summary.atoms).map(String::as_str);
        let atoms = Atoms::install(
            runtime_atoms.iter().map(String::as_str),
            compiler_atoms(program.release).chain(of_modules),
        )?;
        let mut world = World {
            members,
            by_name,
            atoms,
            release: program.release,
            target: program.target,
            cpu: program.cpu,
            _only_world,
        };
        if let Some(roots) = &program.trim {
            let chosen = trim::choose(&world, roots, runtime_atoms)?;
            world
                .members
                .iter_mut()
                .zip(chosen)
                .for_each(|(member, kept)| member.kept = Some(kept));
        }
        Ok(world)
    }

    pub fn member(&self, name: &str) -> Option<&Member<'a>> {
        self.by_name.get(name).map(|&index| &self.members[index])
    }

    /// Whether a call of this function can go straight to its code.
    pub fn binds_directly(&self, (module, function, arity): FunctionName<'_>) -> bool {
        self.member(module)
            .is_some_and(|member| member.direct_exports.contains(&(function.to_owned(), arity)))
    }

    /// The calls that the program's own modules make to native functions that the runtime lacks.
    pub fn unwritten_natives(&self, runtime: &RuntimePack) -> Vec<Warning> {
        let natives =
            natives::of(self.release).map(|native| (native.module, native.function, native.arity));
        let is_unwritten = |&(module, function, arity): &FunctionName<'_>| {
            !runtime.defined_natives().contains(&symbols::native(module, function, arity))
        };
        let unwritten: FxHashSet<FunctionName<'_>> = natives.filter(is_unwritten).collect();
        let mut warnings = Vec::new();
        for member in self.members.iter().filter(|member| member.input.own) {
            let called: BTreeSet<_> =
                member.references().filter(|name| unwritten.contains(name)).collect();
            warnings.extend(called.into_iter().map(|(module, function, arity)| Warning {
                module: member.summary.name.clone(),
                native: format!("{module}:{function}/{arity}"),
            }));
        }
        warnings
    }
}

/// The atoms that compiled code may hold although its module does not name them.
pub fn compiler_atoms<'a>(release: Release) -> impl Iterator<Item = &'a str> {
    let of_natives = natives::of(release).flat_map(|native| [native.module, native.function]);
    beamc_ir::ATOMS.iter().copied().chain(of_natives).map(|name| -> &'a str { name })
}

impl<'a> Member<'a> {
    fn read(input: &'a Module<'a>) -> Result<Member<'a>, Error> {
        let summary = Summary::parse(input.file.bytes)
            .map_err(|error| Error::in_module(input.origin, error))?;
        let mut member = Member {
            input,
            summary,
            digest: blake3::hash(input.file.bytes),
            kept: None,
            direct_exports: FxHashSet::default(),
            decoded: OnceLock::new(),
        };
        if member.is_fixed() {
            let exports = member.summary.exports.iter();
            member.direct_exports = exports
                .map(|&(name, arity)| (member.summary.atom(name).to_owned(), arity))
                .collect();
        }
        Ok(member)
    }

    /// The more programs have a module, the earlier it comes. Atoms that collide are then settled
    /// alike in all of them, and they share the module's object. It also keeps together the
    /// pages that starting up reads.
    fn precedence(&self) -> impl Ord {
        let (input, name) = (self.input, &*self.summary.name);
        let is_elixir = name.starts_with("Elixir.") || name.starts_with("elixir");
        (!runs_at_boot(name), !input.preloaded, input.own, !input.sealed, is_elixir, name)
    }

    /// Whether its code is loaded from the start and can never be replaced.
    pub fn is_fixed(&self) -> bool {
        self.input.sealed && !self.summary.has_on_load
    }

    /// The functions that it imports or holds as literal funs.
    pub fn references(&self) -> impl Iterator<Item = FunctionName<'_>> {
        let summary = &self.summary;
        summary.imports.iter().chain(&summary.external_funs).map(|&import| summary.resolve(import))
    }

    /// Those of its references that its machine code makes. Each has machine code too.
    pub fn compiled_references(&self) -> Vec<FunctionName<'_>> {
        match &self.kept {
            Some(kept) => kept.references.iter().map(|(m, f, a)| (&**m, &**f, *a)).collect(),
            None => self.references().collect(),
        }
    }

    pub fn decode(&self) -> Result<beam::Module, Error> {
        beam::Module::parse(self.input.file.bytes)
            .map_err(|error| Error::in_module(self.input.origin, error))
    }

    /// `None` if it is damaged, which compiling the library itself reports.
    pub fn as_library(&self) -> Option<&beam::Module> {
        self.decoded.get_or_init(|| self.decode().ok()).as_ref()
    }
}
