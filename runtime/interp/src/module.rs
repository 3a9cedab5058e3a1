//! A translated module, and the way back from an instruction to its place in the source.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicU64, Ordering};
use std::sync::{Arc, RwLock};

use beamc_abi::image::Entry;
use beamc_beam_file::{self as beam, FunctionIndex};
use beamc_term::{Atom, Heap, LiteralArea, LiteralError};
use beamc_vm::code::{self, FunKey, image};
use beamc_vm::interpreter::{FrameVisitor, Interpreter};
use beamc_vm::nifs::{self, Slots};
use beamc_vm::{Location, Stopped};

use crate::constants::Constants;
use crate::op::Op;
use crate::probe::{self, Hook, Stub};
use crate::translate::{Linkage, Site, Translation, translate};
use crate::{machine, mark};

/// The modules that processes may be running, by the address of their first instruction.
static LIVE: RwLock<BTreeMap<u64, Arc<Module>>> = RwLock::new(BTreeMap::new());

pub struct Module {
    name: Atom,
    /// The name and arity of each function, in the order of the file.
    pub functions: Vec<(Atom, u8)>,
    pub exports: Vec<(&'static Entry, FunctionIndex)>,
    pub funs: Vec<(&'static Entry, FunctionIndex)>,
    pub nif_slots: Slots,
    /// Empty unless there are slots.
    pub nif_candidates: Vec<nifs::Function>,
    ops: Box<[Op]>,
    starts: Vec<u32>,
    calls: Vec<u32>,
    sites: Box<[Site]>,
    files: Vec<String>,
    _constants: Constants,
    literals: Option<LiteralArea>,
}

#[derive(Debug)]
pub enum LoadError {
    Literal(LiteralError),
    OutOfLiteralMemory,
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Literal(error) => error.fmt(f),
            Self::OutOfLiteralMemory => f.write_str("there is no room for its literals"),
        }
    }
}

fn link<'h>(
    file: &beam::Module,
    has_nifs: bool,
    heap: &'h Heap,
) -> Result<Linkage<'h>, LiteralError> {
    let atoms = file.atoms.iter().map(|name| Atom::intern(name).map_err(LiteralError::Atom));
    let atoms: Vec<Atom> = atoms.collect::<Result<_, _>>()?;
    let literals =
        file.literals.iter().map(|value| heap.from_value(value, &mut code::export_or_stub));
    let records = file
        .records
        .iter()
        .map(|record| heap.from_value(&record.declaration(file), &mut code::export_or_stub));
    let records = records.collect::<Result<_, _>>()?;
    let imports = file.imports.iter().map(|import| {
        code::export_or_stub(
            atoms[import.module.index()],
            atoms[import.function.index()],
            import.arity,
        )
    });
    let lambdas = file.lambdas.iter().map(|lambda| {
        let beam::Lambda { arity, free_count: captured, index, old_uniq: old_unique, .. } = *lambda;
        let key = FunKey { md5: file.md5, index, old_unique, arity, captured, module: atoms[0] };
        code::local_fun(key, Some(atoms[file.function(lambda.function).name.index()]))
    });
    let (imports, lambdas) = (imports.collect(), lambdas.collect());
    let nif_slots = match image::module_named(atoms[0]).filter(|_| has_nifs) {
        Some(linked) => Slots::Compiled(image::elements(&linked.nif_slots)),
        None => Slots::Interpreted((0..file.nif_slots).map(|_| AtomicU64::new(0)).collect()),
    };
    Ok(Linkage {
        nif_slots,
        literals: literals.collect::<Result<_, _>>()?,
        records,
        imports,
        lambdas,
        atoms,
        has_nifs,
    })
}

/// Every function of a module that loads a NIF library, and none of any other.
pub fn nif_candidates(file: &beam::Module) -> Vec<nifs::Function> {
    let candidate = |function: &beam::Function| {
        let name = Atom::intern(file.atom(function.name)).ok()?;
        Some(nifs::Function { name, arity: function.arity, slot: function.nif_slot })
    };
    file.functions.iter().take_while(|_| file.nif_slots > 0).filter_map(candidate).collect()
}

impl Module {
    /// Nothing can call the module until [`Module::bind`].
    pub fn new(file: &beam::Module) -> Result<Arc<Module>, LoadError> {
        Module::translated(file, false)
    }

    /// For the file of a compiled module, whose stubs give way to the NIFs in the runtime.
    pub fn with_built_in_nifs(file: &beam::Module) -> Result<Arc<Module>, LoadError> {
        Module::translated(file, true)
    }

    fn translated(file: &beam::Module, has_nifs: bool) -> Result<Arc<Module>, LoadError> {
        let heap = Heap::new();
        let linkage = link(file, has_nifs, &heap).map_err(LoadError::Literal)?;
        let Translation { ops, sites, starts, calls, mut constants } =
            translate(file, &linkage, &heap);
        let literals = constants.settle(&heap).map_err(|_| LoadError::OutOfLiteralMemory)?;
        let Linkage { atoms, lambdas, nif_slots, .. } = linkage;
        let exports = file.exports.iter().map(|export| {
            (
                code::export_or_stub(atoms[0], atoms[export.name.index()], export.arity),
                export.function,
            )
        });
        Ok(Arc::new(Module {
            name: atoms[0],
            functions: file.functions.iter().map(|f| (atoms[f.name.index()], f.arity)).collect(),
            exports: exports.collect(),
            funs: lambdas.into_iter().zip(file.lambdas.iter().map(|l| l.function)).collect(),
            nif_slots,
            nif_candidates: nif_candidates(file),
            ops: ops.into(),
            starts,
            calls,
            sites: sites.into(),
            files: file.files.clone(),
            _constants: constants,
            literals: Some(literals),
        }))
    }

    fn address(&self) -> u64 {
        self.ops.as_ptr() as u64
    }

    /// Makes calls of `entry` run `function`. From now on the module stays until [`Module::unload`].
    pub fn bind(self: &Arc<Module>, entry: &Entry, function: FunctionIndex) {
        let arity = u16::from(entry.arity) + u16::from(entry.captured);
        assert_eq!(arity, u16::from(self.functions[function.index()].1));
        install_interpreter();
        LIVE.write().expect("panics abort").entry(self.address()).or_insert_with(|| self.clone());
        let first: *const Op = &self.ops[self.way_in(function.index())];
        // SAFETY: the instruction starts a function of the entry's arity, and is kept alive.
        unsafe { code::bind_native(entry, machine::enter, first as u64) };
    }

    fn hook_before(&self, start: u32) -> &AtomicPtr<Hook> {
        match &self.ops[start as usize - 1] {
            Op::Probe { hook, .. } => hook,
            _ => unreachable!("a probe is before each function"),
        }
    }

    /// The index of the instruction that calls of a function go to.
    fn way_in(&self, function: usize) -> usize {
        let start = self.starts[function];
        start as usize - usize::from(!self.hook_before(start).load(Ordering::Relaxed).is_null())
    }

    /// Gives each function the hook that `hook_of` has for its index, and leads the module's own
    /// calls through them. Entries follow when they are bound again. One thread at a time may do this.
    pub fn set_hooks(&self, mut hook_of: impl FnMut(usize) -> Option<&'static Hook>) {
        for (function, &start) in self.starts.iter().enumerate() {
            probe::store(self.hook_before(start), hook_of(function));
        }
        for &offset in &self.calls {
            let index = (offset as usize / size_of::<Op>()) as i32;
            // SAFETY: a jump is there. A process that is running it reads the old distance or the
            // new one, in one aligned load, and either leads into the same function.
            let jump =
                unsafe { AtomicI32::from_ptr((self.address() + u64::from(offset)) as *mut i32) };
            let target = (index + jump.load(Ordering::Relaxed)) as u32;
            let function = self.starts.partition_point(|&start| start < target);
            jump.store(self.way_in(function) as i32 - index, Ordering::Relaxed);
        }
    }

    /// Closes the ways in that tracing has left. Call it once no export leads to the module.
    pub fn leave_stubs(&self) {
        self.exports.iter().for_each(|&(entry, _)| Stub::leave(entry, self.ops.as_ptr_range()));
    }

    /// # Safety
    /// No entry leads to the module, and no process is running it.
    pub unsafe fn unload(&self) {
        LIVE.write().expect("panics abort").remove(&self.address());
    }

    pub fn is_run_by(&self, process: &Stopped<'_>) -> bool {
        let ops = self.ops.as_ptr_range();
        process.interpreted_frames().flat_map(mark::positions).any(|op| ops.contains(&op))
    }

    fn location(&self, index: usize) -> Option<Location> {
        self.ops.get(index)?;
        let site =
            self.sites[..self.sites.partition_point(|site| site.start as usize <= index)].last()?;
        let (function, arity) = self.functions[site.function as usize];
        let source = site.location.map(|at| (self.files[at.file as usize].clone().into(), at.line));
        Some(Location { module: self.name, function, arity, source })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        if let Some(literals) = self.literals.take().filter(|area| area.words() > 0) {
            beamc_vm::retire_literals(literals);
        }
    }
}

/// The bytes in the instructions of all interpreted modules.
pub fn memory() -> usize {
    LIVE.read().expect("panics abort").values().map(|module| size_of_val(&*module.ops)).sum()
}

pub(crate) fn install_interpreter() {
    beamc_vm::interpreter::install(Interpreter { resume: machine::resume, frames, describe });
}

/// The token of a frame is the address of its instruction.
fn frames(words: &[u64], visit: FrameVisitor<'_>) {
    mark::positions(words).all(|op| visit(op as u64));
}

pub(crate) fn describe(token: u64) -> Option<Location> {
    let live = LIVE.read().expect("panics abort");
    let (start, module) = live.range(..=token).next_back()?;
    module.location((token - start) as usize / size_of::<Op>())
}
