//! Third-party NIFs: the library in tests/nifs against the stock VM, and what a build refuses.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use beamc_tests::target::Target;
use beamc_tests::{BUILD_LIMIT, Finished, beamc_build, build, erlc, in_repository, run, succeed};
use libtest_mimic::Trial;

use crate::{LIMIT, Shared, artifact, expect_agreement, expect_failure, node, target, trial};

/// These run on any target.
pub fn agreements() -> Vec<Trial> {
    let agreement = |(mode, stress)| trial(format!("nifs::{mode}"), move || agrees(stress));
    [("native", ""), ("gc", "gc"), ("yield", "yield"), ("migrate", "migrate")].map(agreement).into()
}

pub fn trials() -> Vec<Trial> {
    vec![
        trial("nifs::unfit_files_are_named", unfit_files_are_named),
        trial("nifs::a_static_executable_says_why_it_cannot_load", static_cannot_load),
        // It downloads and compiles Rustler.
        trial("nifs::rustler", rustler).with_ignored_flag(true),
    ]
}

/// The C compiler, still without its sources.
fn shared_library(output: &Path, target: Target) -> Result<Command> {
    fs::create_dir_all(output.with_file_name(""))?;
    let mut headers = Path::new(&std::env::var("OTP")?).join("usr/include");
    if target == Target::Armv7 {
        headers = with_32_bit_sizes(&headers)?;
    }
    let mut command = Command::new(match target {
        Target::Host => "x86_64-conda-linux-gnu-cc",
        _ => "x86_64-conda-linux-gnu-zig",
    });
    command
        .args(target.debian_triple().into_iter().flat_map(|name| ["cc", "-O1", "-target", name]));
    command.args((target == Target::Armv7).then_some("-mcpu=generic+v7a+vfp3d16-neon-d32"));
    command.args(["-shared", "-fPIC", "-Wall", "-Werror", "-I"]).arg(headers).arg("-o").arg(output);
    Ok(command)
}

/// The headers of a 32-bit installation differ only in the sizes that `configure` found.
fn with_32_bit_sizes(headers: &Path) -> Result<PathBuf> {
    let copy = artifact("nifs/include");
    build(Command::new("cp").arg("-RT").arg(headers).arg(&copy))?;
    let sizes = copy.join("erl_int_sizes_config.h");
    let narrow =
        fs::read_to_string(&sizes)?.replace("OF_LONG 8", "OF_LONG 4").replace("_P 8", "_P 4");
    fs::write(sizes, narrow)?;
    Ok(copy)
}

fn compile_probe(priv_directory: &Path, target: Target) -> Result<()> {
    let (sources, helper) = (in_repository("tests/nifs"), priv_directory.join("lib/libhelper.so"));
    let mut library = shared_library(&helper, target)?;
    build(library.arg(sources.join("helper.c")).arg("-Wl,-soname,libhelper.so"))?;
    let mut library = shared_library(&priv_directory.join("probe.so"), target)?;
    library.arg(sources.join("probe.c")).arg("-L").arg(priv_directory.join("lib"));
    build(library.args(["-lhelper", "-Wl,-rpath,$ORIGIN/lib"]))
}

struct Probe {
    /// An application without a `priv`.
    application: PathBuf,
    other_version: PathBuf,
    executable: PathBuf,
    stock: Finished,
}

fn probe() -> Result<&'static Probe> {
    static PROBE: Shared<Probe> = Shared::new();
    PROBE.get(|| {
        let (sources, root) = (in_repository("tests/nifs"), artifact("nifs"));
        let (application, built) = (root.join("bare/probe"), root.join("probe"));
        for ebin in [application.join("ebin"), built.join("ebin")] {
            fs::create_dir_all(&ebin)?;
            fs::copy(sources.join("probe.app"), ebin.join("probe.app"))?;
            erlc(&sources, "probe", &ebin)?;
            erlc(&sources, "probe_test", &ebin)?;
        }
        build(
            Command::new("erlc").args(["-DOTHER", "-o"]).arg(&root).arg(sources.join("probe.erl")),
        )?;
        compile_probe(&built.join("priv"), Target::Host)?;

        let other_version = root.join("probe.beam");
        let mut erl = Command::new("erl");
        erl.args([
            "-noshell",
            "-eval",
            "probe_test:main(init:get_plain_arguments()), halt()",
            "-pa",
        ]);
        let stock = succeed(erl.arg(built.join("ebin")).arg("-extra").arg(&other_version), LIMIT)?;

        if target() != Target::Host {
            compile_probe(&built.join("priv"), target())?;
        }
        let executable = root.join("executable");
        let mut beamc = beamc_build(&executable, &[]);
        beamc
            .arg(&application)
            .args(["--target", &target().name()])
            .args(["--priv", &format!("probe={}", built.join("priv").display())]);
        let notes = succeed(&mut beamc, BUILD_LIMIT)?.stderr;
        let note =
            "because of the NIF library probe.so; where it runs, it needs glibc 2.34 or later and";
        ensure!(notes.contains(note), "{notes}");
        // Only the embedded copies are left.
        fs::remove_dir_all(built)?;
        Ok(Probe { application, other_version, executable, stock })
    })
}

fn agrees(stress: &str) -> Result<()> {
    let Probe { other_version, executable, stock, .. } = probe()?;
    let mut command = target().command(executable);
    expect_agreement(stock, &run(command.arg(other_version).env("BEAMC_STRESS", stress), LIMIT)?)
}

fn unfit_files_are_named() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let compile = |directory: &str, name: &str, source: &str, flags: &[&str]| {
        fs::write(scratch.path().join("source.c"), source)?;
        let mut compiler =
            shared_library(&scratch.path().join(directory).join(name), Target::Host)?;
        build(compiler.current_dir(&scratch).arg("source.c").args(flags))
    };
    let calling = |name| format!("void {name}(void); void nif_init(void) {{ {name}(); }}");
    compile("x86", "plain.so", &calling("enif_free"), &[])?;
    compile("future", "new.so", &calling("enif_from_the_future"), &[])?;
    compile("inside", "nosy.so", &calling("erts_alloc"), &[])?;
    compile("cpp", "loose.so", &calling("_Znwm"), &[])?;
    compile("driver", "old_drv.so", "void driver_init(void) {}", &[])?;
    compile("stub", "libc.so", "void stub(void) {}", &["-Wl,-soname,libc.so"])?;
    compile("musl", "alpine.so", &calling("stub"), &["stub/libc.so"])?;
    fs::create_dir(scratch.path().join("mac"))?;
    fs::write(scratch.path().join("mac/port"), [&b"\xcf\xfa\xed\xfe"[..], &[0; 60]].concat())?;
    fs::create_dir(scratch.path().join("aarch64-linux"))?;
    fs::copy(&probe()?.executable, scratch.path().join("aarch64-linux/program"))?;

    for (directory, target, message) in [
        ("x86", "aarch64-linux", "x86/plain.so is built for x86_64-linux\nPass --priv probe=DIR"),
        ("{target}", "aarch64-linux", "aarch64-linux/program is built for x86_64-linux"),
        ("mac", "x86_64-linux", "mac/port is built for macOS"),
        ("musl", "x86_64-linux", "musl/alpine.so needs the C library libc.so,"),
        ("future", "x86_64-linux", "future/new.so imports enif_from_the_future,"),
        ("inside", "x86_64-linux", "inside/nosy.so imports erts_alloc,"),
        ("cpp", "x86_64-linux", "cpp/loose.so uses _Znwm"),
        ("driver", "x86_64-linux", "driver/old_drv.so is a linked-in driver"),
        ("nowhere", "x86_64-linux", "--priv probe=nowhere: there is no such directory"),
    ] {
        let mut beamc = beamc_build("out".as_ref(), &[]);
        beamc.current_dir(&scratch).arg(&probe()?.application);
        beamc.args(["--target", target, "--priv", &format!("probe={directory}")]);
        expect_failure(&mut beamc, message)?;
    }
    Ok(())
}

fn static_cannot_load() -> Result<()> {
    let mut node = Command::new(node::with(&[])?);
    node.args(["-noshell", "-eval", "io:format(\"~p\", [probe:load(\"probe\", accept)]), halt()"]);
    let printed = succeed(node.arg("-pa").arg(probe()?.application.join("ebin")), LIMIT)?.stdout;
    ensure!(printed.contains("load_failed") && printed.contains("--dynamic"), "{printed}");
    Ok(())
}

fn rustler() -> Result<()> {
    let (example, directory) = (in_repository("examples/rustler_nif"), artifact("rustler"));
    build(Command::new(example.join("build.sh")).arg(&directory))?;
    let expected = fs::read_to_string(example.join("expected.txt"))?;
    let mut erl = Command::new("erl");
    erl.args(["-noshell", "-eval", "wordcount:main([]), halt()", "-pa"]);
    crate::expect_output(erl.arg(directory.join("lib/wordcount/ebin")), &expected)?;
    crate::expect_output(&mut Command::new(directory.join("wordcount")), &expected)
}
