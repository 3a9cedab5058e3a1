//! What the cache reuses and what it must not, on modules that `erlc` compiles.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

use beamc_abi::Target;
use beamc_abi::atom::preferred_number;
use beamc_stdlib_cache::Cache;

use crate::world::World;
use crate::{Error, File, Module, Program, compile};

const CALLER: &str = "f(X) -> lists:twice(other:g(X)).";

struct Beam {
    bytes: Vec<u8>,
    sealed: bool,
}

fn beam(name: &str, body: &str) -> Beam {
    let directory = tempfile::tempdir().unwrap();
    let source = directory.path().join(name).with_extension("erl");
    std::fs::write(
        &source,
        format!("-module({name}). -compile([export_all, nowarn_export_all]). {body}"),
    )
    .unwrap();
    let status = Command::new("erlc")
        .arg("+deterministic")
        .arg("-o")
        .arg(directory.path())
        .arg(&source)
        .status();
    assert!(status.expect("erlc is on PATH").success());
    Beam { bytes: std::fs::read(source.with_extension("beam")).unwrap(), sealed: false }
}

fn sealed(name: &str, body: &str) -> Beam {
    Beam { sealed: true, ..beam(name, body) }
}

struct Builds {
    cache: Cache,
    target: Target,
    cpu: Option<&'static str>,
    _directory: tempfile::TempDir,
}

impl Builds {
    fn new() -> Builds {
        let directory = tempfile::tempdir().unwrap();
        Builds {
            cache: Cache::open(directory.path()).unwrap(),
            target: Target::X86_64,
            cpu: None,
            _directory: directory,
        }
    }

    /// The names of the modules that had to be compiled, in alphabetical order.
    fn compiled(&self, beams: &[&Beam]) -> Result<String, Error> {
        let origin = Path::new("input.beam");
        let modules = beams.iter().map(|beam| Module {
            file: File { path: origin, bytes: &beam.bytes, mode: 0o100_444 },
            origin,
            preloaded: false,
            sealed: beam.sealed,
            own: !beam.sealed,
        });
        let program = Program {
            release: beamc_abi::Release::Otp28,
            modules: modules.collect(),
            files: Vec::new(),
            trim: None,
            launch: &[],
            linking: beamc_linker::Linking::Static,
            target: self.target,
            cpu: self.cpu,
        };
        let names = Mutex::new(BTreeSet::new());
        compile::all(&World::new(&program, &BTreeSet::new())?, &self.cache, &|progress| {
            names.lock().unwrap().insert(progress.module.to_owned());
        })?;
        Ok(Vec::from_iter(names.into_inner().unwrap()).join(" "))
    }

    #[track_caller]
    fn expect(&self, beams: &[&Beam], compiled: &str) {
        assert_eq!(self.compiled(beams).unwrap(), compiled);
    }
}

#[test]
fn only_a_changed_module_is_compiled_again() {
    let (builds, caller, other) =
        (Builds::new(), beam("caller", CALLER), sealed("other", "g(X) -> X."));
    builds.expect(&[&caller, &other], "caller other");
    builds.expect(&[&other, &caller], "");
    builds.expect(&[&caller, &sealed("other", "g(X) -> {X}."), &beam("extra", "")], "extra other");
}

#[test]
fn a_caller_follows_the_binding_of_its_imports() {
    let (builds, caller) = (Builds::new(), beam("caller", CALLER));
    builds.expect(&[&caller, &sealed("other", "g(X) -> X.")], "caller other");
    builds.expect(&[&caller, &beam("other", "g(X) -> X.")], "caller");
    builds.expect(&[&caller, &sealed("other", "h(X) -> X.")], "other");
    builds.expect(&[&caller, &sealed("other", "-on_load(i/0). i() -> ok. g(X) -> X.")], "other");
}

#[test]
fn a_caller_follows_a_library_that_it_may_hold_inline() {
    let (builds, caller, bystander) =
        (Builds::new(), beam("caller", CALLER), beam("bystander", ""));
    builds.expect(
        &[&caller, &bystander, &sealed("lists", "twice(X) -> {X, X}.")],
        "bystander caller lists",
    );
    builds.expect(&[&caller, &bystander, &sealed("lists", "twice(X) -> [X, X].")], "caller lists");
}

#[test]
fn a_module_follows_the_number_of_a_displaced_atom() {
    let mut seen = HashMap::new();
    let collision =
        |name: String| seen.insert(preferred_number(name.as_bytes()), name.clone()).zip(Some(name));
    let (first, second) = (0..).map(|n| format!("atom_{n}")).find_map(collision).unwrap();
    let (builds, user) = (Builds::new(), beam("user", &format!("f() -> #{{[{second}] => 1}}.")));
    let core = sealed("core", &format!("f() -> {first}."));
    builds.expect(&[&user], "user");
    builds.expect(&[&user, &core], "core user");
    builds.expect(&[&core], "");
}

#[test]
fn each_target_has_its_own_objects() {
    let (mut builds, caller) = (Builds::new(), beam("caller", CALLER));
    for target in Target::ALL {
        builds.target = target;
        builds.expect(&[&caller], "caller");
    }
}

#[test]
fn each_cpu_has_its_own_objects() {
    let (mut builds, caller) = (Builds::new(), beam("caller", CALLER));
    for cpu in [None, Some("x86-64-v3"), Some("znver4")] {
        builds.cpu = cpu;
        builds.expect(&[&caller], "caller");
        builds.expect(&[&caller], "");
    }
}

#[test]
fn a_cpu_must_run_the_target() {
    use Target::*;
    for (target, good, bad) in [
        (X86_64, "x86-64-v2", ["i686", "cortex-a53"]),
        (Aarch64, "neoverse-n1", ["cortex-a7", "haswell"]),
        (Armv7, "cortex-a7", ["cortex-m4", "arm1176jzf-s"]),
    ] {
        crate::check_cpu(target, good).unwrap();
        for cpu in bad {
            let message = crate::check_cpu(target, cpu).unwrap_err().to_string();
            assert!(message.contains(cpu) && message.contains(good), "{message}");
        }
    }
}

#[test]
fn bad_modules_are_named() {
    let (builds, good) = (Builds::new(), beam("good", ""));
    let message = |beams: &[&Beam]| builds.compiled(beams).unwrap_err().to_string();
    assert_eq!(
        message(&[&good, &Beam { bytes: b"text".to_vec(), sealed: false }]),
        "input.beam: not a .beam file"
    );
    assert_eq!(message(&[&good, &good]), "the module good is in both input.beam and input.beam");
}
