//! `beamc inspect`: reads an executable's manifest and image, without symbols and without running it.

use std::collections::HashSet;
use std::fmt::Write;
use std::mem::offset_of;
use std::path::Path;

use anyhow::{Context, Result};
use beamc_abi::image::{CompiledModule, FileRecord, Image, LinkedModule};
use beamc_launch::manifest::{MAGIC, Manifest, Program};
use memchr::memmem;
use object::{Object, ObjectSegment};
use serde_json::json;

use crate::size;

/// What one application takes up.
#[derive(Clone, Copy, Default)]
struct Share {
    modules: u64,
    /// Machine code.
    code: u64,
    /// Bytecode and other embedded files, as stored.
    files: u64,
}

pub fn report(path: &Path, as_json: bool) -> Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let (manifest, shares) =
        (Executable::open(&bytes).and_then(|executable| executable.contents())).with_context(
            || format!("{} was not built by this version of beamc, or is damaged", path.display()),
        )?;
    let (kind, name, version) = match &manifest.program {
        Program::Erl => ("boot script", None, None),
        Program::Main { module, function, .. } => {
            ("main function", Some(format!("{module}:{function}/1")), None)
        }
        Program::Gleam { package } => ("Gleam package", Some(package.clone()), None),
        Program::Mix(release) => {
            ("mix release", Some(release.name.clone()), Some(&release.version))
        }
        Program::Relx(release) => {
            ("relx release", Some(release.name.clone()), Some(&release.version))
        }
        Program::Systools(release) => {
            ("systools release", Some(release.name.clone()), Some(&release.version))
        }
    };
    let rows =
        manifest.applications.iter().map(|a| (a.name.as_str(), a.version.as_str())).zip(&shares);
    let other = shares[manifest.applications.len()];
    let total = bytes.len() as u64;
    let rest = total.saturating_sub(shares.iter().map(|share| share.code + share.files).sum());

    if as_json {
        let applications = rows.map(|((name, version), share)| {
            json!({ "name": name, "version": version, "modules": share.modules, "code_bytes": share.code, "file_bytes": share.files })
        });
        let report = json!({
            "kind": kind, "name": name, "version": version,
            "otp": manifest.otp_version, "erts": manifest.erts_version,
            "target": manifest.target, "beamc": manifest.beamc_version, "bytes": total,
            "applications": applications.collect::<Vec<_>>(),
            "other": { "modules": other.modules, "code_bytes": other.code, "file_bytes": other.files },
            "runtime_and_table_bytes": rest,
        });
        return Ok(format!("{report:#}"));
    }
    let program: Vec<_> =
        [Some(kind), name.as_deref(), version.map(String::as_str)].into_iter().flatten().collect();
    let mut text = format!("program  {}\n", program.join(" "));
    writeln!(text, "OTP      {} (ERTS {})", manifest.otp_version, manifest.erts_version)?;
    writeln!(
        text,
        "target   {}\nbeamc    {}\nsize     {}\n",
        manifest.target,
        manifest.beamc_version,
        size(total)
    )?;
    let width = manifest
        .applications
        .iter()
        .map(|a| a.name.chars().count())
        .fold("application".len(), usize::max);
    let mut row = |[name, version, modules, code, files]: [&str; 5]| {
        writeln!(text, "{name:width$}  {version:10} {modules:>7} {code:>10} {files:>10}")
    };
    row(["application", "version", "modules", "code", "files"])?;
    for ((name, version), share) in rows.chain([(("(other)", ""), &other)]) {
        row([name, version, &share.modules.to_string(), &size(share.code), &size(share.files)])?;
    }
    Ok(format!("{text}\nThe runtime, literals and tables take the other {}.", size(rest)))
}

struct Executable<'a> {
    /// Each with its address.
    segments: Vec<(u64, &'a [u8])>,
}

impl<'a> Executable<'a> {
    fn open(bytes: &'a [u8]) -> Option<Self> {
        let file = object::File::parse(bytes).ok()?;
        let segments =
            file.segments().map(|segment| Some((segment.address(), segment.data().ok()?)));
        Some(Self { segments: segments.collect::<Option<_>>()? })
    }

    /// The shares of the manifest's applications, and then of everything else.
    fn contents(&self) -> Option<(Manifest, Vec<Share>)> {
        let (manifest, image) =
            self.find(MAGIC).into_iter().find_map(|address| self.image_with(address))?;
        let mut shares = vec![Share::default(); manifest.applications.len() + 1];
        let (mut owners, mut counted) = (Vec::new(), HashSet::new());
        for file in self.elements::<FileRecord>(image + offset_of!(Image, files) as u64)? {
            let path = String::from_utf8_lossy(
                self.byte_array(file + offset_of!(FileRecord, path) as u64)?,
            );
            let owner = manifest
                .applications
                .iter()
                .position(|a| Path::new(&*path).starts_with(&a.directory));
            let owner = owner.unwrap_or(manifest.applications.len());
            let stored = self.byte_array(file + offset_of!(FileRecord, stored) as u64)?;
            // The modules of a bundle share their bytes, and are of one application.
            if counted.insert(stored.as_ptr()) {
                shares[owner].files += stored.len() as u64;
            }
            owners.push(owner);
        }
        for module in self.elements::<LinkedModule>(image + offset_of!(Image, modules) as u64)? {
            let file = self.word(module + offset_of!(LinkedModule, file) as u64)? as u32;
            let share = &mut shares
                [owners.get(file as usize).copied().unwrap_or(manifest.applications.len())];
            let compiled = self.word(module + offset_of!(LinkedModule, compiled) as u64)?;
            share.modules += 1;
            share.code += self
                .byte_array(compiled.checked_add(offset_of!(CompiledModule, code) as u64)?)?
                .len() as u64;
        }
        Some((manifest, shares))
    }

    /// The image is the one place that holds both the manifest's address and its length.
    fn image_with(&self, address: u64) -> Option<(Manifest, u64)> {
        let manifest = Manifest::decode(self.from(address)?)?;
        let array = [address, manifest.encode().len() as u64].map(u64::to_le_bytes).concat();
        Some((manifest, self.find(&array).first()?.checked_sub(offset_of!(Image, launch) as u64)?))
    }

    fn find(&self, needle: &[u8]) -> Vec<u64> {
        let within = |&(address, data): &(u64, &'a [u8])| {
            memmem::find_iter(data, needle).map(move |at| address.wrapping_add(at as u64))
        };
        self.segments.iter().flat_map(within).collect()
    }

    /// The bytes from `address` to the end of its segment.
    fn from(&self, address: u64) -> Option<&'a [u8]> {
        let rest =
            |&(start, data): &(u64, &'a [u8])| data.get(address.checked_sub(start)? as usize..);
        self.segments.iter().filter_map(rest).max_by_key(|rest| rest.len())
    }

    fn word(&self, address: u64) -> Option<u64> {
        self.from(address)?.first_chunk().copied().map(u64::from_le_bytes)
    }

    fn byte_array(&self, array: u64) -> Option<&'a [u8]> {
        match self.word(array.checked_add(8)?)? {
            0 => Some(&[]),
            length => self.from(self.word(array)?)?.get(..length as usize),
        }
    }

    /// The addresses of the elements of an `Array<T>`.
    fn elements<T>(&self, array: u64) -> Option<impl Iterator<Item = u64>> {
        let (start, length) = (self.word(array)?, self.word(array + 8)?);
        let end = start.checked_add(length.checked_mul(size_of::<T>() as u64)?)?;
        Some((start..end).step_by(size_of::<T>()))
    }
}
