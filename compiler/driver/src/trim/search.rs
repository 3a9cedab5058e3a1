//! The walk from the roots to every function that they may lead to.

use std::collections::{BTreeSet, VecDeque};

use beamc_beam_file::{self as beam, FunctionIndex};
use beamc_etf::Value;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Kept;
use super::uses::Uses;
use crate::boot_modules::runs_at_boot;
use crate::world::{FunctionName, Member, World};

/// What the boot modules need in order to log and to use files, and what starts SASL and Elixir.
const SUPPORT: &str = "
    calendar erl_error error_logger file_io_server filelib logger_backend logger_filters ordsets
    raw_file_io re sets string sys unicode_util
    alarm_handler release_handler sasl
    elixir elixir_code_server elixir_config elixir_sup Elixir.Access Elixir.Agent
    Elixir.Agent.Server Elixir.Application Elixir.Enum Elixir.GenServer Elixir.IEx.App
    Elixir.IEx.Broker Elixir.IEx.Config Elixir.IEx.Pry Elixir.Kernel.CLI Elixir.Keyword Elixir.List
    Elixir.Logger Elixir.Logger.App Elixir.Logger.Formatter Elixir.Logger.Utils
    Elixir.Map Elixir.Process Elixir.Supervisor Elixir.Supervisor.Default Elixir.System";

/// Exports of those modules that a start names but leaves alone, and that lead to much else: peer
/// nodes, the line editor, sockets, parsing input and Unicode's tables of decomposition.
const ON_REQUEST: &str = "
    peer:start peer:init peer:handle_call peer:handle_cast peer:handle_info peer:system_continue
    group:xterm user_drv:switch_loop inet:open inet:info inet:close inet_gethost_native:init
    inet_parse:address io_lib:fread unicode:characters_to_nfc_list";

/// Libraries use these to word errors and warnings, and they lead to both compilers. They are kept
/// only as far as the program's own code uses them.
const REPORTING: [&str; 4] =
    ["Elixir.Exception", "Elixir.Code", "Elixir.Macro.Env", "elixir_errors"];

/// On whose behalf code is reached.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// Kernel can start a shell, a distributed node or a disk log if asked, and so leads to most of
    /// OTP. It is followed only within the modules that every start runs, and [`SUPPORT`].
    System,
    Program,
}

pub struct Search<'a> {
    modules: Vec<Module<'a>>,
    by_name: FxHashMap<&'a str, usize>,
    exports: FxHashMap<&'a str, Vec<Export<'a>>>,
    natives: FxHashSet<FunctionName<'a>>,
    on_request: FxHashSet<(&'a str, &'a str)>,
    /// What reached code calls in modules that it learns of at run time.
    callbacks: FxHashSet<(&'a str, Option<u8>)>,
    /// The atoms that the reached code of the program's own modules passes on.
    own_atoms: FxHashSet<&'a str>,
    /// Reached, and not yet read.
    pending: VecDeque<(usize, FunctionIndex, Origin)>,
}

#[derive(Clone, Copy)]
struct Export<'a> {
    module: usize,
    name: &'a str,
    arity: u8,
    function: FunctionIndex,
}

struct Module<'a> {
    source: &'a beam::Module,
    is_own: bool,
    /// The system is followed into it.
    is_basic: bool,
    /// Its name is passed on, so code may call it without naming it.
    named: Option<Origin>,
    is_entered: bool,
    /// The atoms that its reached code passes on.
    atoms: FxHashSet<&'a str>,
    origins: Vec<Option<Origin>>,
    reasons: Vec<Option<String>>,
    references: BTreeSet<FunctionName<'a>>,
}

impl<'a> Search<'a> {
    pub fn new(
        world: &World<'_>,
        sources: &'a [beam::Module],
        runtime_atoms: &BTreeSet<String>,
    ) -> Search<'a> {
        let mut exports: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for export in sources.iter().zip(0..).flat_map(|(source, at)| exports_of(source, at)) {
            exports.entry(export.name).or_default().push(export);
        }
        let natives: FxHashSet<FunctionName<'a>> = beamc_abi::natives::of(world.release)
            .map(|native| (native.module, native.function, native.arity))
            .collect();
        // A native's few instructions lead to the runtime, where interpreting it would run its stub.
        let reason = |source, function| {
            natives.contains(&name_of(source, FunctionIndex(function))).then(|| "native".to_owned())
        };
        let modules = sources.iter().zip(&world.members).map(|(source, member)| Module {
            source,
            is_own: is_own(member, source),
            is_basic: runs_at_boot(&source.name)
                || SUPPORT.split_whitespace().any(|name| name == source.name),
            // Being wrong about the program's own code costs the most.
            named: is_own(member, source).then_some(Origin::Program),
            is_entered: false,
            atoms: FxHashSet::default(),
            origins: vec![None; source.functions.len()],
            reasons: (0..source.functions.len() as u32).map(|at| reason(source, at)).collect(),
            references: BTreeSet::new(),
        });
        let mut search = Search {
            modules: modules.collect(),
            by_name: sources.iter().map(|source| &*source.name).zip(0..).collect(),
            exports,
            natives,
            on_request: ON_REQUEST.split_whitespace().filter_map(|it| it.split_once(':')).collect(),
            callbacks: FxHashSet::default(),
            own_atoms: FxHashSet::default(),
            pending: VecDeque::new(),
        };
        let atoms: Vec<&str> = runtime_atoms.iter().map(String::as_str).collect();
        search.reach_pairs(&atoms, Origin::System, "named by the runtime");
        for (source, index) in sources.iter().zip(0..) {
            source.on_load.inspect(|&at| search.reach(index, at, Origin::Program, "on_load"));
            // These are tiny, and are called on modules that are otherwise not used.
            for export in search.exports_where(index, |export| export.name == "module_info") {
                search.reach(index, export.function, Origin::Program, "in every module");
            }
        }
        search
    }

    /// Says whether the program has any such export.
    pub fn keep(&mut self, module: &str, function: Option<&str>) -> bool {
        let Some(&index) = self.by_name.get(module) else { return false };
        let found = self.exports_where(index, |export| function.is_none_or(|f| f == export.name));
        self.reach_all(&found, Origin::Program, "--keep");
        !found.is_empty()
    }

    pub fn start_from(&mut self, term: &'a Value, origin: Origin) {
        let atoms = Uses::of_term(term).atoms;
        self.reach_pairs(&atoms, origin, "named by the boot");
        atoms.iter().for_each(|atom| self.name_module(atom, origin));
    }

    pub fn finish(mut self) -> Vec<Kept> {
        while let Some((module, function, origin)) = self.pending.pop_front() {
            self.read(module, function, origin);
        }
        let is_kept = |&&name: &&FunctionName<'_>| {
            let export = self.export(name);
            export.is_some_and(|at| self.modules[at.module].reasons[at.function.index()].is_some())
        };
        let kept = |(module, index): (&Module<'_>, _)| Kept {
            trimmed_exports: exports_of(module.source, index)
                .filter(|export| module.reasons[export.function.index()].is_none())
                .map(|export| (export.name.to_owned(), export.arity))
                .collect(),
            references: (module.references.iter().filter(is_kept))
                .map(|&(module, function, arity)| (module.to_owned(), function.to_owned(), arity))
                .collect(),
            reasons: module.reasons.clone(),
        };
        self.modules.iter().zip(0..).map(kept).collect()
    }

    fn read(&mut self, index: usize, function: FunctionIndex, origin: Origin) {
        let source = self.modules[index].source;
        let own_name @ (module, name, arity) = name_of(source, function);
        let by = format!("{module}:{name}/{arity}");
        let reason = format!("used by {by}");
        // All that `module_info` does is to pass on its module's name.
        if self.natives.contains(&own_name) || name == "module_info" {
            return;
        }
        if !std::mem::replace(&mut self.modules[index].is_entered, true) {
            self.add_callbacks_of_behaviour(index);
        }
        let mut uses = Uses::of_function(source, source.function(function));
        let is_own = self.modules[index].is_own;
        let is_followed = |target: &str| is_own || target == module || !REPORTING.contains(&target);
        uses.local.iter().for_each(|&function| self.reach(index, function, origin, &reason));
        for &reference in &uses.external {
            self.modules[index].references.insert(reference);
            if is_followed(reference.0) {
                self.reach_all(self.export(reference).as_slice(), origin, &reason);
            }
        }
        uses.callbacks.iter().for_each(|&callback| self.add_callback(callback, &by));
        // OTP lists modules in order to load them. A program lists them in order to call them.
        if is_own {
            uses.atoms.append(&mut uses.listed);
        }
        // Elixir's `__info__` names every export of its module, and calls none.
        uses.atoms.retain(|atom| is_followed(atom) && (is_own || !name.contains("__info__")));
        uses.atoms.sort_unstable();
        uses.atoms.dedup();
        self.follow_atoms(index, &uses.atoms, origin, &format!("named by {by}"));
    }

    fn follow_atoms(&mut self, index: usize, atoms: &[&'a str], origin: Origin, reason: &str) {
        self.reach_pairs(atoms, origin, reason);
        for &atom in atoms {
            self.name_module(atom, origin);
            let module = &mut self.modules[index];
            let is_own = module.is_own;
            if let (true, Some(origin)) = (module.atoms.insert(atom), module.named) {
                let found = self.named_where(atom, |export| export.module == index);
                self.reach_all(&found, origin, reason);
            }
            if is_own && self.own_atoms.insert(atom) {
                let found = self.named_where(atom, |export| self.modules[export.module].is_own);
                self.reach_all(&found, origin, reason);
            }
        }
    }

    /// Takes any two of the atoms for a module and a function.
    fn reach_pairs(&mut self, atoms: &[&str], origin: Origin, reason: &str) {
        let modules: Vec<usize> =
            atoms.iter().filter_map(|atom| self.by_name.get(atom).copied()).collect();
        for function in atoms.iter().filter(|_| !modules.is_empty()) {
            let found = self.named_where(function, |export| modules.contains(&export.module));
            self.reach_all(&found, origin, reason);
        }
    }

    fn add_callbacks_of_behaviour(&mut self, index: usize) {
        let source = self.modules[index].source;
        for info in self.exports_where(index, |export| export.name == "behaviour_info") {
            for name in Uses::of_function(source, source.function(info.function)).atoms {
                self.add_callback((name, None), &source.name);
            }
        }
    }

    fn add_callback(&mut self, callback @ (name, arity): (&'a str, Option<u8>), by: &str) {
        if !self.callbacks.insert(callback) {
            return;
        }
        for export in self.named_where(name, |export| arity.is_none_or(|n| n == export.arity)) {
            if let Some(origin) = self.modules[export.module].named {
                self.reach_all(&[export], origin, &format!("a callback of {by}"));
            }
        }
    }

    fn name_module(&mut self, atom: &str, origin: Origin) {
        let Some(&index) = self.by_name.get(atom) else { return };
        // Atoms such as `init` and `file` are everywhere, and seldom mean those modules.
        let origin = if self.modules[index].is_basic { Origin::System } else { origin };
        if self.modules[index].named >= Some(origin) {
            return;
        }
        self.modules[index].named = Some(origin);
        let found = self.exports_where(index, |&Export { name, arity, .. }| {
            self.modules[index].atoms.contains(name)
                || self.callbacks.contains(&(name, None))
                || self.callbacks.contains(&(name, Some(arity)))
        });
        self.reach_all(&found, origin, "a callback");
    }

    fn export(&self, (module, function, arity): FunctionName<'_>) -> Option<Export<'a>> {
        let index = *self.by_name.get(module)?;
        self.named_where(function, |export| (export.module, export.arity) == (index, arity)).pop()
    }

    fn named_where(&self, name: &str, test: impl Fn(&Export<'a>) -> bool) -> Vec<Export<'a>> {
        self.exports.get(name).into_iter().flatten().copied().filter(test).collect()
    }

    fn exports_where(&self, module: usize, test: impl Fn(&Export<'a>) -> bool) -> Vec<Export<'a>> {
        exports_of(self.modules[module].source, module).filter(test).collect()
    }

    fn reach_all(&mut self, exports: &[Export<'a>], origin: Origin, reason: &str) {
        for export in exports {
            let name = (&*self.modules[export.module].source.name, export.name);
            if origin == Origin::Program || !self.on_request.contains(&name) {
                self.reach(export.module, export.function, origin, reason);
            }
        }
    }

    /// A function is read again when the program turns out to use it too.
    fn reach(&mut self, index: usize, function: FunctionIndex, origin: Origin, reason: &str) {
        let module = &mut self.modules[index];
        let origin = if module.is_own { Origin::Program } else { origin };
        let known = &mut module.origins[function.index()];
        if *known < Some(origin) && (origin == Origin::Program || module.is_basic) {
            *known = Some(origin);
            module.reasons[function.index()] = Some(reason.to_owned());
            self.pending.push_back((index, function, origin));
        }
    }
}

/// A release has its own consolidated copy of every protocol, whether or not it uses it.
fn is_own(member: &Member<'_>, source: &beam::Module) -> bool {
    member.input.own && exports_of(source, 0).all(|export| export.name != "__protocol__")
}

fn exports_of(source: &beam::Module, module: usize) -> impl Iterator<Item = Export<'_>> {
    source.exports.iter().map(move |&beam::Export { name, arity, function }| Export {
        module,
        name: source.atom(name),
        arity,
        function,
    })
}

fn name_of(module: &beam::Module, function: FunctionIndex) -> FunctionName<'_> {
    let function = module.function(function);
    (&module.name, module.atom(function.name), function.arity)
}
