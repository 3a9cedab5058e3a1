//! One version of a module, compiled or interpreted, and the entries that lead into it.
#![allow(unsafe_code)]

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use beamc_abi::image::{
    Array, Binding, CompiledModule, ENTRY_BIF, Entry, LinkedModule, MODULE_SEALED,
};
use beamc_beam_file::{self as beam, Container, FunctionIndex, Summary};
use beamc_interp::probe::{Hook, Stub};
use beamc_term::{Atom, Term, atom};
use beamc_vm::code::{self, FunKey, image};
use beamc_vm::{Stopped, nifs};

use crate::declarations::Declarations;

use crate::probes::{Name, Outline};
use crate::{purging, twin};

pub struct Version {
    pub name: Atom,
    pub md5: [u8; 16],
    code: Code,
    /// A compiled module reads this from its embedded file when it is first asked.
    info: OnceLock<Info>,
    /// As `info`.
    records: OnceLock<Declarations>,
    library: Mutex<Option<Arc<dyn nifs::Library>>>,
    pub outline: OnceLock<Arc<Outline>>,
    /// Its entries lead to the twin of its machine code.
    uses_twin: AtomicBool,
}

enum Code {
    Compiled(&'static LinkedModule),
    Interpreted { module: Arc<beamc_interp::Module>, on_load: Option<FunctionIndex> },
}

/// What `module_info` tells that the code does not.
pub struct Info {
    pub exports: Vec<(Atom, u8)>,
    /// In the external format, or empty.
    pub attributes: Vec<u8>,
    pub compile: Vec<u8>,
}

/// Where an entry is to lead.
#[derive(Clone, Copy)]
enum Target {
    Address(u64),
    /// The build left its machine code out.
    Trimmed,
    Function(FunctionIndex),
}

type Bindings = Vec<(&'static Entry, Target)>;

fn compiled_bindings(bindings: &[Binding]) -> Bindings {
    let target = |code| if code == 0 { Target::Trimmed } else { Target::Address(code) };
    bindings
        .iter()
        .map(|binding| (image::bound_entry(binding), target(binding.code.into())))
        .collect()
}

fn interpreted_bindings(bindings: &[(&'static Entry, FunctionIndex)]) -> Bindings {
    bindings.iter().map(|&(entry, function)| (entry, Target::Function(function))).collect()
}

fn embedded_file(linked: &LinkedModule) -> Option<impl AsRef<[u8]>> {
    beamc_sys::fs::embedded_contents(linked.file as usize).ok()
}

pub fn is_sealed(name: Atom) -> bool {
    image::module_named(name).is_some_and(|linked| linked.flags & MODULE_SEALED != 0)
}

impl Info {
    fn read(file: &Container<'_>) -> Result<Info, String> {
        let exports = file.exports().map_err(|error| error.to_string())?;
        let exports = exports.iter().rev().map(|(name, arity)| {
            Atom::intern(name).map(|name| (name, *arity)).map_err(|error| error.to_string())
        });
        let chunk = |name| file.chunk(name).unwrap_or_default().to_vec();
        Ok(Info {
            exports: exports.collect::<Result<_, _>>()?,
            attributes: chunk("Attr"),
            compile: chunk("CInf"),
        })
    }
}

/// Whether the executable has machine code for this very file. The MD5 leaves out line numbers.
fn is_compiled_from(linked: &LinkedModule, file: &Container<'_>, md5: [u8; 16]) -> bool {
    let has_same_lines =
        |own: &[u8]| Container::open(own).is_ok_and(|own| own.chunk("Line") == file.chunk("Line"));
    image::compiled(linked).md5 == md5
        && (linked.flags & MODULE_SEALED != 0
            || embedded_file(linked).is_none_or(|own| has_same_lines(own.as_ref())))
}

impl Version {
    pub fn linked(linked: &'static LinkedModule) -> Version {
        let (name, md5) = (Atom::from_number(linked.name), image::compiled(linked).md5);
        Version {
            name,
            md5,
            code: Code::Compiled(linked),
            library: Mutex::default(),
            outline: OnceLock::new(),
            uses_twin: AtomicBool::new(false),
            info: OnceLock::new(),
            records: OnceLock::new(),
        }
    }

    /// The error says what is wrong with the file.
    pub fn prepare(name: Atom, bytes: &[u8]) -> Result<Version, String> {
        let file = Container::open(bytes).map_err(|error| error.to_string())?;
        let md5 = file.md5().map_err(|error| error.to_string())?;
        file.check_release(beamc_vm::settings::release()).map_err(|error| error.to_string())?;
        let (info, mut records) = (Info::read(&file)?, OnceLock::new());
        let code = match image::module_named(name) {
            Some(linked) if is_compiled_from(linked, &file, md5) => Code::Compiled(linked),
            _ => {
                let parsed =
                    beam::Module::from_container(&file).map_err(|error| error.to_string())?;
                if parsed.name != name.name() {
                    return Err(format!("module name in object code is {}", parsed.name));
                }
                let module =
                    beamc_interp::Module::new(&parsed).map_err(|error| error.to_string())?;
                records = Declarations::of(&parsed)?.into();
                Code::Interpreted { module, on_load: parsed.on_load }
            }
        };
        Ok(Version {
            name,
            md5,
            code,
            library: Mutex::default(),
            outline: OnceLock::new(),
            uses_twin: AtomicBool::new(false),
            info: info.into(),
            records,
        })
    }

    pub fn is_compiled(&self) -> bool {
        matches!(self.code, Code::Compiled(_))
    }

    pub fn machine_code(&self) -> Option<&'static LinkedModule> {
        let Code::Compiled(linked) = self.code else { return None };
        Some(linked)
    }

    /// The instructions that its entries lead to, unless they lead to machine code.
    pub fn interpreted(&self) -> Option<&Arc<beamc_interp::Module>> {
        match &self.code {
            Code::Compiled(linked) => {
                self.uses_twin.load(Ordering::Relaxed).then(|| twin::of(linked))
            }
            Code::Interpreted { module, .. } => Some(module),
        }
    }

    /// Says where entries are bound from now on. Returns the previous setting.
    pub fn use_twin(&self, uses_twin: bool) -> bool {
        self.uses_twin.swap(uses_twin, Ordering::Relaxed)
    }

    pub fn has_embedded_file(&self) -> bool {
        self.machine_code().is_some_and(|linked| linked.file != u32::MAX)
    }

    /// The functions that its machine code calls by name.
    pub fn imports(&self) -> Vec<(Atom, Name)> {
        let summary = self.embedded_file().and_then(|bytes| Summary::parse(bytes.as_ref()).ok());
        let Some(summary) = summary else { return Vec::new() };
        let atom = |index| Atom::intern(summary.atom(index)).ok();
        let named = |it: &beam::Import| Some((atom(it.module)?, (atom(it.function)?, it.arity)));
        summary.imports.iter().filter_map(named).collect()
    }

    pub fn info(&self) -> &Info {
        self.info.get_or_init(|| {
            let read = |linked: &LinkedModule| {
                let tables = beamc_sys::fs::module_tables(linked.file as usize).ok()?;
                Info::read(&Container::open(&tables).ok()?).ok()
            };
            self.machine_code().and_then(read).unwrap_or_else(|| {
                let name =
                    |(entry, _): (&Entry, _)| (Atom::from_number(entry.function), entry.arity);
                let exports = self.exports().into_iter().map(name).collect();
                Info { exports, attributes: Vec::new(), compile: Vec::new() }
            })
        })
    }

    /// The declarations of its native records, as a literal list.
    pub fn records(&self) -> Term<'static> {
        let read =
            || Declarations::of(&beam::Module::parse(self.embedded_file()?.as_ref()).ok()?).ok();
        self.records.get_or_init(|| read().unwrap_or_default()).list()
    }

    fn embedded_file(&self) -> Option<impl AsRef<[u8]>> {
        embedded_file(self.machine_code()?)
    }

    /// Local functions too, unless the build left the module's file out.
    pub fn functions(&self) -> Vec<(Atom, u8)> {
        if let Code::Interpreted { module, .. } = &self.code {
            return module.functions.clone();
        }
        let file = self.embedded_file().and_then(|bytes| beam::Module::parse(bytes.as_ref()).ok());
        let Some(file) = file else { return self.info().exports.clone() };
        let name = |f: &beam::Function| Some((Atom::intern(file.atom(f.name)).ok()?, f.arity));
        file.functions.iter().filter_map(name).collect()
    }

    pub fn library(&self) -> Option<Arc<dyn nifs::Library>> {
        self.library.lock().expect("panics abort").clone()
    }

    pub fn set_library(&self, library: Option<Arc<dyn nifs::Library>>) {
        *self.library.lock().expect("panics abort") = library;
    }

    pub fn nif_slots(&self) -> nifs::Slots {
        match &self.code {
            Code::Compiled(linked) => nifs::Slots::Compiled(image::elements(&linked.nif_slots)),
            Code::Interpreted { module, .. } => module.nif_slots.clone(),
        }
    }

    pub fn nif_candidates(&self) -> Vec<nifs::Function> {
        if let Code::Interpreted { module, .. } = &self.code {
            return module.nif_candidates.clone();
        }
        let file = self.embedded_file().and_then(|bytes| beam::Module::parse(bytes.as_ref()).ok());
        file.as_ref().map(beamc_interp::nif_candidates).unwrap_or_default()
    }

    /// The entry of the `on_load` function, which is bound along with the funs.
    pub fn on_load(&self) -> Option<&'static Entry> {
        self.on_load_binding().map(|(entry, _)| entry)
    }

    fn on_load_binding(&self) -> Option<(&'static Entry, Target)> {
        let target = match self.code {
            Code::Compiled(linked) => {
                Target::Address(Some(image::compiled(linked).on_load).filter(|&at| at != 0)?)
            }
            Code::Interpreted { on_load, .. } => Target::Function(on_load?),
        };
        let key = FunKey {
            md5: self.md5,
            index: u32::MAX,
            old_unique: 0,
            arity: 0,
            captured: 0,
            module: self.name,
        };
        Some((code::local_fun(key, Some(atom!("on_load"))), target))
    }

    fn bindings(
        &self,
        compiled: fn(&CompiledModule) -> &Array<Binding>,
        interpreted: fn(&beamc_interp::Module) -> &[(&'static Entry, FunctionIndex)],
    ) -> Bindings {
        match (self.interpreted(), self.machine_code()) {
            (Some(module), _) => interpreted_bindings(interpreted(module)),
            (None, linked) => linked
                .map(image::compiled)
                .map(compiled)
                .map(image::elements)
                .map(compiled_bindings)
                .unwrap_or_default(),
        }
    }

    fn exports(&self) -> Bindings {
        let mut exports = self.bindings(|module| &module.exports, |module| &module.exports);
        // The interpreter would take the place of a built-in function's native.
        exports.retain(|(entry, _)| {
            entry.flags & ENTRY_BIF == 0 && (entry.flags == 0 || self.interpreted().is_none())
        });
        exports
    }

    fn funs(&self) -> Bindings {
        let mut funs = self.bindings(|module| &module.funs, |module| &module.funs);
        funs.extend(self.on_load_binding());
        funs
    }

    /// The entries of its funs, which every version with the same MD5 shares.
    pub fn fun_entries(&self) -> impl Iterator<Item = &'static Entry> {
        self.funs().into_iter().map(|(entry, _)| entry)
    }

    fn bind(&self, bindings: &[(&'static Entry, Target)]) {
        for &(entry, target) in bindings {
            match (target, &self.code) {
                (Target::Address(address), _) => {
                    // SAFETY: the build made this code for this entry.
                    unsafe { code::bind_compiled(entry, address) };
                    purging::retire_native(entry);
                }
                (Target::Trimmed, _) => twin::bind_lazily(entry),
                (Target::Function(function), Code::Interpreted { module, .. }) => {
                    module.bind(entry, function)
                }
                (Target::Function(function), Code::Compiled(linked)) => {
                    twin::of(linked).bind(entry, function)
                }
            }
        }
    }

    /// Binds its exports again, each through the hook that it is to have. A built-in NIF has none.
    pub fn bind_hooked_exports(&self, hook_of: impl Fn(&Entry) -> Option<&'static Hook>) {
        for (entry, mut target) in self.exports() {
            let Some(hook) = hook_of(entry).filter(|_| entry.flags == 0) else {
                self.bind(&[(entry, target)]);
                continue;
            };
            if let (Target::Trimmed, Some(linked)) = (target, self.machine_code()) {
                target = Target::Function(twin::function_of(linked, entry));
            }
            self.bind(&[(Stub::of(entry).inner, target)]);
            Stub::insert(entry, hook);
        }
    }

    pub fn bind_funs(&self) {
        self.bind(&self.funs());
    }

    /// Takes over the exports of `previous`. One that both have is never undefined on the way.
    pub fn bind_exports(&self, previous: Option<&Version>) {
        let exports = self.exports();
        self.bind(&exports);
        if let Some(previous) = previous {
            let kept: HashSet<_> =
                exports.iter().map(|&(entry, _)| std::ptr::from_ref(entry)).collect();
            let entries = previous.exports().into_iter().map(|(entry, _)| entry);
            entries
                .filter(|&entry| !kept.contains(&std::ptr::from_ref(entry)))
                .for_each(code::unbind);
        }
    }

    pub fn unbind_exports(&self) {
        self.exports().into_iter().for_each(|(entry, _)| code::unbind(entry));
    }

    pub fn is_run_by(&self, process: &Stopped<'_>) -> bool {
        match &self.code {
            Code::Compiled(linked) => {
                process.runs_compiled(linked)
                    || twin::existing(linked).is_some_and(|twin| twin.is_run_by(process))
            }
            Code::Interpreted { module, .. } => module.is_run_by(process),
        }
    }

    /// # Safety
    /// No entry leads into this version, and no process is running it.
    pub unsafe fn unload(&self) {
        if let Code::Interpreted { module, .. } = &self.code {
            // SAFETY: as the caller promises.
            unsafe { module.unload() };
        }
    }
}

impl Drop for Version {
    /// A version that was replaced while it awaited its `on_load` has not been purged.
    fn drop(&mut self) {
        crate::nifs::unload(self);
    }
}
