//! Fingerprints the sources that shape a module's object. The fingerprint is part of every cache key,
//! so a change to the compiler empties the cache and a change to anything else does not.

use std::path::{Path, PathBuf};
use std::{fs, io};

/// Relative to the workspace. `runtime/term` counts through `abi::LITERAL_LAYOUT_VERSION`, and the
/// manifests name the version of LLVM.
const SOURCES: &[&str] = &[
    "abi/src",
    "etf/src",
    "beam-file/src",
    "compiler/ir/src",
    "compiler/llvm/src",
    "compiler/llvm/Cargo.toml",
    "compiler/llvm-libs/Cargo.toml",
    "compiler/image/src/module",
    "compiler/image/src/writer.rs",
];

fn main() -> io::Result<()> {
    let mut hasher = blake3::Hasher::new();
    for source in SOURCES {
        let path = Path::new("../..").join(source);
        println!("cargo::rerun-if-changed={}", path.display());
        add(&path, &mut hasher)?;
    }
    println!("cargo::rustc-env=BEAMC_COMPILER_FINGERPRINT={}", hasher.finalize());
    Ok(())
}

fn add(path: &Path, hasher: &mut blake3::Hasher) -> io::Result<()> {
    if path.is_file() {
        hasher.update(blake3::hash(&fs::read(path)?).as_bytes());
        return Ok(());
    }
    let mut children =
        fs::read_dir(path)?.map(|child| Ok(child?.path())).collect::<io::Result<Vec<PathBuf>>>()?;
    children.sort();
    children.iter().try_for_each(|child| add(child, hasher))
}
