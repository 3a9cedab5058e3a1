//! Names the static libraries of LLVM and lld, and compiles the doors into their C++ interfaces.

use std::path::Path;
use std::process::Command;

const PREFIX_VARIABLE: &str = "LLVM_SYS_221_PREFIX";

/// Our three back ends, the optimiser, and what lld asks for.
const COMPONENTS: &str = "x86 aarch64 arm passes lto dtlto executionengine option debuginfodwarf";

fn main() {
    println!("cargo::rerun-if-env-changed={PREFIX_VARIABLE}");
    println!("cargo::rerun-if-changed=src");
    let prefix = std::env::var(PREFIX_VARIABLE)
        .unwrap_or_else(|_| panic!("{PREFIX_VARIABLE} is not set: run cargo through `./x exec`"));
    let prefix = Path::new(&prefix);

    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .flag("-isystem")
        .flag(prefix.join("include"))
        .flag("-fno-exceptions")
        .cpp_link_stdlib(None)
        .files(["src/lld.cpp", "src/processors.cpp"])
        .compile("beamc_lld");

    let output = Command::new(prefix.join("bin/llvm-config"))
        .args(["--link-static", "--libnames"])
        .args(COMPONENTS.split(' '))
        .output()
        .expect("cannot run llvm-config");
    assert!(output.status.success(), "llvm-config: {}", String::from_utf8_lossy(&output.stderr));
    let llvm = String::from_utf8(output.stdout).expect("library names are ASCII");

    println!("cargo::rustc-link-search=native={}", prefix.join("lib").display());
    let archives = ["liblldELF.a", "liblldCommon.a"].into_iter().chain(llvm.split_whitespace());
    for archive in archives.chain(["libz.a", "libzstd.a", "libstdc++.a"]) {
        // Without `-bundle`, hundreds of megabytes would be copied into this crate's rlib.
        println!("cargo::rustc-link-lib=static:-bundle,+verbatim={archive}");
    }
    // With the whole unwinder inside, nothing is left to ask of libgcc_s.so.
    println!("cargo::rustc-link-lib=static:-bundle,+whole-archive=gcc_eh");
}
