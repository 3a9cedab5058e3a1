//! Builds this machine's runtime packs and lists their files for embedding, when beamc is built
//! by `cargo install`, which keeps nothing but the program.

use std::env;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const PACKS: [&str; 2] = ["x86_64-linux", "x86_64-linux-glibc"];

/// Set by `./x`, which puts the packs of that checkout beside beamc.
const CHECKOUT_VARIABLE: &str = "BEAMC_CHECKOUT";

fn main() {
    println!("cargo::rerun-if-env-changed={CHECKOUT_VARIABLE}");
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the workspace");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let is_optimised = env::var("PROFILE").is_ok_and(|profile| profile == "release");
    let is_for_x = env::var_os(CHECKOUT_VARIABLE).is_some_and(|checkout| root == checkout);

    let mut files = String::new();
    if is_optimised && !is_for_x {
        for source in ["abi", "beam-file", "etf", "runtime", "toolchain", "Cargo.lock"] {
            println!("cargo::rerun-if-changed={}", root.join(source).display());
        }
        for pack in PACKS {
            for file in fs::read_dir(build_pack(root, &out, pack)).expect("the pack") {
                let file = file.expect("a file of the pack");
                let (name, path) = (file.file_name(), file.path());
                writeln!(files, "({pack:?}, {name:?}, include_bytes!({path:?})),").unwrap();
            }
        }
    }
    fs::write(out.join("embedded.rs"), format!("&[{files}]")).expect("cannot write to OUT_DIR");
}

fn build_pack(root: &Path, out: &Path, pack: &str) -> PathBuf {
    // Only this path, PROFILE/build/PACKAGE/out, tells a profile from the one that it inherits.
    let profile = out.ancestors().nth(3).and_then(Path::file_name).expect("the profile's name");
    let mut command = Command::new(root.join("toolchain/pack.sh"));
    command.arg(pack).arg(profile).env("CARGO_TARGET_DIR", out);
    // These describe the build of beamc, not that of the runtime.
    for name in ["RUSTC", "RUSTC_WORKSPACE_WRAPPER", "RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS"] {
        command.env_remove(name);
    }
    let status = command.stdout(std::io::stderr()).status().expect("cannot run pack.sh");
    assert!(status.success(), "cannot build the runtime {pack}; see docs/install.md");
    out.join(profile).join("runtime").join(pack)
}
