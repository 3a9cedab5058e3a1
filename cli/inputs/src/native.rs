//! Third-party machine code in `priv`: whether it fits the target, and what it needs there.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use beamc_abi::Target;

use crate::draft::Draft;
use crate::elf::Elf;
use crate::tree::{Entry, file_name, has_extension};

/// The applications of OTP with native files, which the runtime replaces or does without.
const IN_OTP: &[&str] = &[
    "asn1",
    "crypto",
    "erl_interface",
    "erts",
    "megaco",
    "observer",
    "odbc",
    "os_mon",
    "runtime_tools",
    "wx",
];

/// The glibc that a dynamic executable is linked against.
const OLDEST_GLIBC: [u32; 2] = [2, 34];
const GLIBC: &[&str] =
    &["libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1"];
/// How the names start that the stock VM exports.
const FROM_THE_VM: &[&str] = &["enif_", "erts_", "erl_drv_", "driver_"];

pub fn is_otps_own(application: &str, entry: &Entry) -> bool {
    IN_OTP.contains(&application) && entry.bytes.starts_with(Elf::MAGIC)
}

/// A NIF library that the executable holds.
pub struct Nif {
    pub origin: PathBuf,
    /// What it expects the runtime to define.
    pub imports: Vec<String>,
}

/// Gives an application the `priv` in `directory`, in place of its own.
pub fn replace_priv(draft: &mut Draft, name: &str, directory: &Path) -> Result<()> {
    let option = || format!("--priv {name}={}", directory.display());
    let application = draft.applications.get(name);
    let application =
        application.context("the program has no such application").with_context(option)?;
    ensure!(directory.is_dir(), "{}: there is no such directory", option());
    let place = application.directory().join("priv");
    draft.tree.0.retain(|path, _| !path.starts_with(&place));
    draft.tree.copy(directory, &place, &mut draft.allowance, |_| true).with_context(option)
}

/// Fails on a file that cannot run on `target`. Otherwise notes what the machine there must have.
pub fn examine(draft: &mut Draft, target: Target, is_dynamic: bool) -> Result<Vec<Nif>> {
    let (mut nifs, mut libraries) = (Vec::new(), Vec::new());
    for (name, application) in &draft.applications {
        for (path, entry) in draft.tree.below(&application.directory().join("priv")) {
            let origin = entry.origin.display();
            let checked = read(path, &entry.bytes)
                .and_then(|elf| elf.map(|elf| check(&elf, target).map(|()| elf)).transpose());
            let elf = checked.map_err(|problem| {
                anyhow::anyhow!(
                    "{origin} {problem}\nPass --priv {name}=DIR, where DIR is its priv directory for {}",
                    target.name()
                )
            })?;
            let Some(elf) = elf else { continue };
            if let Some(loader) = &elf.loader.as_ref().filter(|_| !elf.defines_nif_init) {
                let needed = elf.needed.iter().map(String::as_str);
                let needed: Vec<_> = std::iter::once(loader.as_str()).chain(needed).collect();
                draft.notes.push(format!("{origin} needs {} where it runs", needed.join(", ")));
                continue;
            }
            if elf.defines_nif_init {
                let is_from_the_vm =
                    |name: &&String| FROM_THE_VM.iter().any(|s| name.starts_with(s));
                // Another library may have a name such as `driver_open`, but not the NIF interface.
                let is_ours = |name: &&String| name.starts_with("enif_") || only_needs_glibc(&elf);
                let imports = elf.imports.iter().filter(is_from_the_vm).filter(is_ours);
                nifs.push(Nif {
                    origin: entry.origin.clone(),
                    imports: imports.cloned().collect(),
                });
            }
            libraries.push((file_name(path), elf));
        }
    }
    if is_dynamic || !nifs.is_empty() {
        draft.notes.push(describe(&nifs, &libraries));
    }
    Ok(nifs)
}

/// `None` for what is not machine code to be run on Linux. The error goes after the file's name.
fn read(path: &Path, bytes: &[u8]) -> Result<Option<Elf>> {
    use object::FileKind::*;
    match object::FileKind::parse(bytes) {
        Ok(Elf32 | Elf64) => {
            Elf::read(bytes).map_err(|error| anyhow::anyhow!("is damaged: {error}"))
        }
        // A Java class starts as a universal binary does.
        Ok(MachO32 | MachO64 | MachOFat32 | MachOFat64) if !has_extension(path, "class") => {
            bail!("is built for macOS")
        }
        // Under their own extensions, packages keep these beside their files for Linux.
        Ok(Pe32 | Pe64) if has_extension(path, "so") => bail!("is built for Windows"),
        _ => Ok(None),
    }
}

fn is_glibc(library: &str) -> bool {
    GLIBC.contains(&library) || library.starts_with("ld-linux")
}

fn only_needs_glibc(elf: &Elf) -> bool {
    elf.needed.iter().all(|library| is_glibc(library))
}

fn check(elf: &Elf, target: Target) -> Result<()> {
    ensure!(elf.target == Ok(target), "is built for {}", elf.machine());
    ensure!(
        !elf.defines_driver_init || elf.defines_nif_init,
        "is a linked-in driver, and beamc loads only NIFs; leave it out, or run it as a port program"
    );
    if !elf.defines_nif_init {
        return Ok(());
    }
    let is_libc = |name: &&String| ["libc.", "ld-musl"].iter().any(|start| name.starts_with(start));
    if let Some(libc) = elf.needed.iter().filter(is_libc).find(|name| !is_glibc(name)) {
        bail!("needs the C library {libc}, but an executable with NIFs uses glibc");
    }
    let is_cpp = |name: &&String| name.starts_with("_Z") || name.starts_with("__gxx_");
    if let Some(name) = elf.imports.iter().find(is_cpp).filter(|_| only_needs_glibc(elf)) {
        bail!("uses {name} without naming a C++ library; link it with -lstdc++");
    }
    Ok(())
}

/// Takes every shared library in the program, with the name of its file.
fn describe(nifs: &[Nif], libraries: &[(String, Elf)]) -> String {
    let glibc = libraries.iter().filter_map(|(_, elf)| elf.glibc).max();
    let [major, minor] = glibc.unwrap_or_default().max(OLDEST_GLIBC);
    let is_embedded = |name: &String| libraries.iter().any(|(file, _)| file == name);
    let needed = libraries.iter().flat_map(|(_, elf)| &elf.needed);
    let others: BTreeSet<_> = needed.filter(|name| !is_glibc(name) && !is_embedded(name)).collect();
    let others: String = others.into_iter().map(|name| format!(", {name}")).collect();
    let names: Vec<_> = nifs.iter().map(|nif| file_name(&nif.origin)).collect();
    let (cause, proc) = match &names[..] {
        [] => ("--dynamic".to_owned(), ""),
        [name] => (format!("the NIF library {name}"), " and /proc"),
        _ => (format!("the NIF libraries {}", names.join(", ")), " and /proc"),
    };
    format!(
        "the executable is dynamic because of {cause}; where it runs, it needs glibc \
         {major}.{minor} or later{others}{proc}"
    )
}
