//! Compiles a module: lowers each function on demand, callees first, and optimises it.

use std::collections::hash_map::Entry;
use std::fmt;
use std::rc::Rc;

use beamc_beam_file as beam;
use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::cfg::Cfg;
use crate::facts::Facts;
use crate::function::*;
use crate::linkage::{Goal, LIBRARIES, Program, native_kind};
use crate::lower::{lambda_of, lower, mfa_of};
use crate::module::*;
use crate::types::{FunTarget, Type};
use crate::{passes, verify};

/// Limits in the units of [`Function::size`].
mod limit {
    /// A callee of this size is inlined everywhere.
    pub const NO_LARGER_THAN_A_CALL: usize = 3;
    /// And of this size wherever speed counts.
    pub const TINY: usize = 14;
    /// And of this size into a function that is a loop.
    pub const IN_LOOP: usize = 36;
    /// And of this size where nothing else calls it, or where it is the fun that its caller was
    /// specialised for.
    pub const ONLY_CALL: usize = 130;
    /// Inlining stops when the caller has reached this.
    pub const CALLER: usize = 900;
    /// A higher-order function is copied for a fun if it and its helpers come to no more.
    pub const SPECIALISED: usize = 160;
    /// The most that inlining a function into itself may add.
    pub const UNROLLED: usize = 110;
    /// Rounds of inlining and of jump threading, each of which can open the way for the next.
    pub const ROUNDS: usize = 3;
}

/// Code that no Erlang compiler would emit, or a fault in the optimiser.
#[derive(Debug)]
pub struct Error {
    function: String,
    problem: String,
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "cannot compile {}: {}", self.function, self.problem)
    }
}

impl std::error::Error for Error {}

pub fn compile(source: &beam::Module, program: &dyn Program) -> Result<Module, Error> {
    let mut optimiser = Optimiser::new(source, program);
    let tables = &mut optimiser.tables;
    let mut mfa_at = |index: usize| mfa_of(source, &source.functions[index], tables);
    let on_load = source.on_load.map(|index| mfa_at(index.index()).original());
    let exported: Vec<Mfa> = source.exports.iter().map(|e| mfa_at(e.function.index())).collect();
    // Other modules may hold a library's code, and with it calls to its private functions.
    let private = if LIBRARIES.contains(&&*source.name) { source.functions.len() } else { 0 };
    let private: Vec<Mfa> = (0..private).map(&mut mfa_at).collect();
    let trimmed = (0..source.functions.len() as u32).map(beam::FunctionIndex);
    let trimmed: FxHashSet<Mfa> =
        trimmed.filter(|&index| program.trims(index)).map(|index| mfa_at(index.index())).collect();
    let is_bif = |mfa: &Mfa| {
        native_kind(program, tables.spell(*mfa))
            .is_some_and(|kind| kind != beamc_abi::natives::NativeKind::Nif)
    };
    let exports: Vec<Mfa> = exported.iter().copied().filter(|mfa| !is_bif(mfa)).collect();
    let entry_of = |index| {
        let id = lambda_of(source, index, tables);
        let Lambda { body, captured, .. } = tables.lambdas[id.index()];
        let variant = if captured == 0 { Variant::Original } else { Variant::Closure };
        (id, FunctionName { mfa: body, variant })
    };
    let funs: Vec<_> = (0..source.lambdas.len()).map(entry_of).collect();

    let named = exports.iter().chain(&private).map(|mfa| mfa.original());
    let roots = named.chain(funs.iter().map(|fun| fun.1)).chain(on_load);
    let functions =
        optimiser.finish(roots.filter(|root| !trimmed.contains(&root.mfa)).collect())?;
    Ok(Module { tables: optimiser.tables, functions, exports, funs, on_load, goal: program.goal() })
}

/// The argument that is a known fun, and which fun.
type Specialisation = (Mfa, usize, FunTarget);

struct Optimiser<'a> {
    program: &'a dyn Program,
    tables: Tables,
    module: Name,
    sources: FxHashMap<Mfa, (&'a beam::Module, &'a beam::Function)>,
    opened_modules: FxHashSet<Name>,
    /// How many places in the module call, export or make a fun of each of its functions.
    references: FxHashMap<Mfa, u32>,
    /// `None` if the code is damaged.
    lowered: FxHashMap<Mfa, Option<Rc<Function>>>,
    /// `None` while the function is being optimised.
    optimised: FxHashMap<FunctionName, Option<Rc<Function>>>,
    specialisations: IndexSet<Specialisation>,
}

impl<'a> Optimiser<'a> {
    fn new(source: &'a beam::Module, program: &'a dyn Program) -> Self {
        let mut tables = Tables::default();
        let mut optimiser = Optimiser {
            program,
            module: tables.name(&source.name),
            references: count_references(source, &mut tables),
            tables,
            sources: FxHashMap::default(),
            opened_modules: FxHashSet::default(),
            lowered: FxHashMap::default(),
            optimised: FxHashMap::default(),
            specialisations: IndexSet::new(),
        };
        optimiser.open(source);
        optimiser
    }

    fn open(&mut self, module: &'a beam::Module) {
        self.opened_modules.insert(self.tables.name(&module.name));
        for function in &module.functions {
            self.sources.insert(mfa_of(module, function, &mut self.tables), (module, function));
        }
    }

    /// Runs the passes after which a function is no longer fit to be inlined.
    fn finish(&mut self, roots: Vec<FunctionName>) -> Result<Vec<Function>, Error> {
        let public = roots.iter().copied().collect();
        let mut functions = self.needed_by(roots)?;
        if self.program.goal() == Goal::Speed {
            functions.iter_mut().for_each(|function| self.unroll_recursion(function));
        }
        for changed in passes::unpack_results(&mut functions, &public, &self.tables) {
            passes::tidy(&mut functions[changed]);
            simplify(&mut functions[changed], &mut self.tables);
        }
        for function in &mut functions {
            passes::sink_into_errors(function);
            passes::tidy(function);
            passes::loop_recursion(function, &self.tables);
            passes::wrap_arithmetic(function, &self.tables);
            verify::verify(function).map_err(|problem| self.error(function.name, problem))?;
        }
        passes::place_polls(&mut functions, &public);
        Ok(functions)
    }

    /// The functions that belong in this module's object, each before its callees.
    fn needed_by(&mut self, mut pending: Vec<FunctionName>) -> Result<Vec<Function>, Error> {
        let (mut functions, mut seen) = (Vec::new(), FxHashSet::default());
        pending.reverse();
        while let Some(name) = pending.pop() {
            let is_ours = name.mfa.module == self.module || name.variant != Variant::Original;
            if !is_ours || !seen.insert(name) {
                continue;
            }
            let function = self.optimised(name);
            let problem = match self.sources.contains_key(&name.mfa) {
                true => "its stack differs each time round a loop",
                false => "it is not defined",
            };
            let function = function.ok_or_else(|| self.error(name, problem.into()))?;
            for block in function.blocks.iter().rev() {
                if let Some(Callee::Direct(callee)) = block.exit.callee() {
                    pending.push(callee);
                }
            }
            functions.push(Function::clone(&function));
        }
        Ok(functions)
    }

    fn error(&self, name: FunctionName, problem: String) -> Error {
        Error { function: self.tables.show(name), problem }
    }

    /// A function as it was written, if its code is at hand.
    fn lowered(&mut self, mfa: Mfa) -> Option<Rc<Function>> {
        let module = self.tables.text(mfa.module);
        if self.opened_modules.insert(mfa.module)
            && LIBRARIES.contains(&module)
            && let Some(library) = self.program.library(module)
        {
            self.open(library);
        }
        let &(module, source) = self.sources.get(&mfa)?;
        let function = self.lowered.entry(mfa).or_insert_with(|| {
            let mut function = lower(module, source, self.program, &mut self.tables)?;
            passes::tidy(&mut function);
            simplify(&mut function, &mut self.tables);
            Some(Rc::new(function))
        });
        function.clone()
    }

    /// `None` if its code is not at hand, or if it is one of the callers that led here.
    fn optimised(&mut self, name: FunctionName) -> Option<Rc<Function>> {
        match self.optimised.entry(name) {
            Entry::Occupied(known) => return known.get().clone(),
            Entry::Vacant(unknown) => unknown.insert(None),
        };
        let mut function = Function { name, ..Function::clone(&*self.lowered(name.mfa)?) };
        match name.variant {
            Variant::Original => self.optimise(&mut function),
            Variant::Closure => function = self.closure_entry(&function),
            Variant::Specialised(number) => {
                let (_, position, target) = self.specialisations[number as usize];
                let fun = function.arguments()[position].into();
                function.append(BlockId::ENTRY, Op::Assume(Type::fun(target)), &[fun]);
                function[BlockId::ENTRY].instructions.rotate_right(1);
                simplify(&mut function, &mut self.tables);
                self.optimise(&mut function);
            }
        }
        let function = Some(Rc::new(function));
        self.optimised.insert(name, function.clone());
        function
    }

    fn closure_entry(&mut self, body: &Function) -> Function {
        let lambda = self.tables.lambdas.iter().find(|lambda| lambda.body == body.name.mfa);
        let lambda = *lambda.expect("a closure entry belongs to a fun");
        let mut entry = Function::new(body.name, body.frame, lambda.arity());
        let mut args: Vec<Operand> = entry.arguments().iter().map(|&arg| arg.into()).collect();
        let fun = entry.append(BlockId::ENTRY, Op::Callee, &[]);
        for index in 0..lambda.captured {
            args.push(entry.append(BlockId::ENTRY, Op::Captured(index.into()), &[fun]));
        }
        let call = ExitKind::TailCall(Callee::Direct(lambda.body.original()));
        entry[BlockId::ENTRY].exit = Exit::new(call, &args, &[]);
        entry
    }

    fn optimise(&mut self, function: &mut Function) {
        for _ in 0..limit::ROUNDS {
            if self.program.goal() == Goal::Speed {
                self.specialise_calls(function);
            }
            if !self.inline_calls(function) {
                break;
            }
            simplify(function, &mut self.tables);
        }
        if passes::unbox_floats(function, &self.tables) {
            passes::tidy(function);
            simplify(function, &mut self.tables);
        }
    }

    /// Inlines a small function that branches, as a walk over a tree does, once into itself. Half
    /// of its calls then never happen.
    fn unroll_recursion(&mut self, function: &mut Function) {
        let sites = passes::recursive_calls(function);
        if sites.len() >= 2 && function.size() * sites.len() <= limit::UNROLLED {
            let original = function.clone();
            sites
                .iter()
                .for_each(|site| passes::inline(function, *site, &original, &mut self.tables));
            passes::tidy(function);
            simplify(function, &mut self.tables);
        }
    }

    /// Points calls that pass a known fun at a copy of the callee made for that fun.
    fn specialise_calls(&mut self, function: &mut Function) {
        let (cfg, mut facts) = (Cfg::new(function), Facts::new(function));
        for &id in &cfg.order {
            facts.advance(function, &cfg, &self.tables, id);
            let exit = &mut function[id].exit;
            let Some(Callee::Direct(FunctionName { mfa, variant: Variant::Original })) =
                exit.callee()
            else {
                continue;
            };
            let known = exit.args.iter().map(|arg| facts.of(&self.tables, *arg).known_fun());
            let funs = known.enumerate().filter_map(|(position, fun)| Some((mfa, position, fun?)));
            let funs: Vec<Specialisation> = funs.collect();
            if let Some(&chosen) = funs.iter().find(|fun| self.is_worth_specialising(**fun)) {
                let variant =
                    Variant::Specialised(self.specialisations.insert_full(chosen).0 as u32);
                exit.set_callee(Callee::Direct(FunctionName { mfa, variant }));
            }
        }
    }

    /// It is if the fun can be inlined, and the functions that it is handed through are small and
    /// end up calling it.
    fn is_worth_specialising(&mut self, (mfa, position, target): Specialisation) -> bool {
        let body = self.body_of(target);
        if self.lowered(body).is_none_or(|body| body.size() > limit::ONLY_CALL) {
            return false;
        }
        let mut holders = IndexSet::from([(mfa, position)]);
        let (mut next, mut size, mut is_called) = (0, 0, false);
        while let Some(&(mfa, position)) = holders.get_index(next) {
            next += 1;
            let Some(holder) = self.lowered(mfa) else { continue };
            size += holder.size();
            if size > limit::SPECIALISED {
                return false;
            }
            let fun = Operand::Value(holder.arguments()[position]);
            for exit in holder.blocks.iter().map(|block| &block.exit) {
                match (exit.callee(), exit.args.iter().position(|arg| *arg == fun)) {
                    (Some(Callee::Fun), _) => is_called |= exit.args.last() == Some(&fun),
                    (Some(Callee::Direct(to)), Some(at)) => _ = holders.insert((to.mfa, at)),
                    _ => {}
                }
            }
        }
        is_called
    }

    fn body_of(&self, target: FunTarget) -> Mfa {
        match target {
            FunTarget::Lambda(id) => self.tables.lambdas[id.index()].body,
            FunTarget::External(mfa) => mfa,
        }
    }

    /// Says whether it inlined anything.
    fn inline_calls(&mut self, function: &mut Function) -> bool {
        let is_loop = calls_itself(function);
        // One that only starts a loop, as `lists:foldl/3` does, leaves the fun's code to the loop.
        let hands_on = function.callees().any(|callee| {
            matches!(callee, Callee::Direct(FunctionName { variant: Variant::Specialised(_), .. }))
        });
        let own_fun = match function.name.variant {
            Variant::Specialised(number) if is_loop || !hands_on => {
                Some(self.body_of(self.specialisations[number as usize].2))
            }
            _ => None,
        };
        let (mut size, mut changed) = (function.size(), false);
        for site in function.block_ids() {
            let Some(Callee::Direct(name)) = function[site].exit.callee() else { continue };
            let Some(callee) = self.optimised(name) else { continue };
            let is_only_call = own_fun == Some(name.mfa)
                || (function.name.variant == Variant::Original
                    && self.references.get(&name.mfa) == Some(&1));
            let allowed = match self.program.goal() {
                _ if is_only_call => limit::ONLY_CALL,
                Goal::Size => limit::NO_LARGER_THAN_A_CALL,
                Goal::Speed if is_loop => limit::IN_LOOP,
                Goal::Speed => limit::TINY,
            };
            if callee.size() <= allowed
                && size < limit::CALLER
                && !calls_itself(&callee)
                && !function.raises(&function[site])
            {
                passes::inline(function, site, &callee, &mut self.tables);
                size += callee.size();
                changed = true;
            }
        }
        if changed {
            passes::tidy(function);
        }
        changed
    }
}

/// Each pass can open the way for the others, so they repeat while blocks come or go.
fn simplify(function: &mut Function, tables: &mut Tables) {
    let mut threadings = 0;
    loop {
        let blocks = function.blocks.len();
        passes::fold(function, tables);
        passes::tidy(function);
        if function.blocks.len() < blocks {
            continue;
        }
        if threadings == limit::ROUNDS || !passes::thread_jumps(function) {
            return;
        }
        threadings += 1;
        passes::tidy(function);
    }
}

fn calls_itself(function: &Function) -> bool {
    function.callees().any(|callee| callee == Callee::Direct(function.name))
}

fn count_references(module: &beam::Module, tables: &mut Tables) -> FxHashMap<Mfa, u32> {
    let mut counts = vec![0; module.functions.len()];
    for instruction in module.functions.iter().flat_map(|function| &function.code) {
        if let beam::Instruction::Call { target: beam::CallTarget::Local(callee), .. } = instruction
        {
            counts[callee.index()] += 1;
        }
    }
    module.exports.iter().for_each(|export| counts[export.function.index()] += 1);
    module.lambdas.iter().for_each(|lambda| counts[lambda.function.index()] += 2);
    module.functions.iter().map(|function| mfa_of(module, function, tables)).zip(counts).collect()
}
