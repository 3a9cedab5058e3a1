//! Compiles the modules of `cli/erlang` for the oldest supported OTP. A build of .beam files then
//! only reads the user's installation, which need not be able to run.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=../erlang");
    // Not the one on `PATH`, which may be of another release.
    let toolchain = env::var_os("LLVM_SYS_221_PREFIX").expect("see docs/install.md");
    let sources = std::fs::read_dir("../erlang").expect("the sources");
    let mut erlc = Command::new(Path::new(&toolchain).join("bin/erlc"));
    erlc.env_remove("ERL_COMPILER_OPTIONS").args(["+deterministic", "+r27", "-o"]);
    erlc.arg(env::var_os("OUT_DIR").expect("cargo sets it"));
    erlc.args(sources.map(|source| source.expect("a source").path()));
    assert!(erlc.status().expect("cannot run erlc").success(), "erlc failed");
}
