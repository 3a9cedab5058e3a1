//! Where a build writes.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use memchr::memmem;

use super::{Options, Plan};

const TARGET: &[u8] = b"{target}";

pub fn executable(options: &Options, plan: &Plan) -> Result<PathBuf> {
    let given = options.output.clone().unwrap_or_else(|| PathBuf::from(&plan.program.name));
    let mut path = given.into_os_string().into_vec();
    if options.targets().len() > 1 && memmem::find(&path, TARGET).is_none() {
        ensure!(!path.ends_with(b"/"), "-o names a directory; end it in a file name");
        path.extend([b"-", TARGET].concat());
    }
    while let Some(at) = memmem::find(&path, TARGET) {
        path.splice(at..at + TARGET.len(), plan.target.name().bytes());
    }
    writable(OsString::from_vec(path).into(), plan)
}

pub fn sbom(executable: &Path, plan: &Plan) -> Result<PathBuf> {
    writable(executable.with_added_extension("cdx.json"), plan)
}

fn writable(path: PathBuf, plan: &Plan) -> Result<PathBuf> {
    let name = path.display();
    if let Ok(existing) = path.metadata() {
        ensure!(existing.is_file(), "{name} exists and is not a file; name the output with -o");
        let is_same = |input: &PathBuf| {
            input.metadata().is_ok_and(|i| (i.dev(), i.ino()) == (existing.dev(), existing.ino()))
        };
        ensure!(
            !plan.program.inputs.iter().any(is_same),
            "the output would replace the input {name}; name another with -o"
        );
    }
    let directory = std::path::absolute(&path)?.with_file_name("");
    ensure!(
        directory.is_dir(),
        "cannot write {name}: there is no directory {}",
        directory.display()
    );
    Ok(path)
}
