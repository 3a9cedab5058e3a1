//! Tells what kind of input a path is.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::tree::{has_extension, list};

pub struct Input {
    pub path: PathBuf,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Beam,
    Source,
    /// Has .beam files in it.
    Ebin,
    /// Has an `ebin` directory.
    Application,
    /// Has application directories or archives in it.
    Library,
    /// An .ez file.
    Archive,
    Boot,
    Script,
    Rel,
    Release,
    Tarball,
    Escript,
    Shipment,
}

impl Kind {
    /// Whether it says how the program starts, or only supplies code.
    pub fn is_program(self) -> bool {
        use Kind::*;
        matches!(self, Boot | Script | Rel | Release | Tarball | Escript | Shipment)
    }
}

impl Input {
    pub fn classify(path: &Path) -> Result<Input> {
        let cannot_read = || format!("cannot read {}", path.display());
        let metadata = path.metadata().with_context(cannot_read)?;
        let kind = if metadata.is_dir() {
            match directory_kind(path)? {
                Some(kind) => kind,
                None => return in_project(path),
            }
        } else {
            ensure!(metadata.is_file(), "{} is neither a file nor a directory", path.display());
            let mut start = Vec::new();
            let file = std::fs::File::open(path).with_context(cannot_read)?;
            file.take(512).read_to_end(&mut start).with_context(cannot_read)?;
            file_kind(path, &start)?
        };
        Ok(Input { path: path.to_owned(), kind })
    }
}

fn file_kind(path: &Path, start: &[u8]) -> Result<Kind> {
    let name = path.display();
    ensure!(
        !matches!(start, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]),
        "{name} is in UTF-16, which Erlang does not read; save it as UTF-8"
    );
    // escript skips the first line, whatever it holds.
    let start = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start);
    Ok(match path.extension().and_then(|extension| extension.to_str()).unwrap_or_default() {
        "beam" => Kind::Beam,
        "boot" => Kind::Boot,
        "script" => Kind::Script,
        "rel" => Kind::Rel,
        "ez" => Kind::Archive,
        "escript" => Kind::Escript,
        "gz" | "tgz" | "tar" => Kind::Tarball,
        "ex" | "exs" => {
            bail!("{name} is Elixir source; pass what `mix release` or `mix escript.build` makes")
        }
        "gleam" => bail!("{name} is Gleam source; pass what `gleam export erlang-shipment` makes"),
        "app" => bail!("{name} only describes an application; pass the directory that it is in"),
        _ if start.starts_with(b"#!") => {
            let line = start.split(|&byte| byte == b'\n').next().unwrap_or_default();
            if !String::from_utf8_lossy(line).contains("escript") {
                bail!(
                    "{name} is a script for another program than escript; for a release, pass its directory"
                );
            }
            Kind::Escript
        }
        "erl" => Kind::Source,
        _ => bail!(
            "{name} is not something that beamc builds. Pass a release directory or tarball, an \
             escript, a Gleam shipment, a .boot, .script or .rel file, or .beam or .erl files"
        ),
    })
}

fn directory_kind(path: &Path) -> Result<Option<Kind>> {
    let entries = list(path)?;
    Ok(Some(if path.join("releases").is_dir() && path.join("lib").is_dir() {
        Kind::Release
    } else if path.join("entrypoint.sh").is_file()
        && entries.iter().any(|e| e.join("ebin").is_dir())
    {
        Kind::Shipment
    } else if path.join("ebin").is_dir() {
        Kind::Application
    } else if entries
        .iter()
        .any(|entry| has_extension(entry, "beam") || has_extension(entry, "app"))
    {
        Kind::Ebin
    } else if entries.iter().any(|entry| entry.join("ebin").is_dir() || has_extension(entry, "ez"))
    {
        Kind::Library
    } else {
        return Ok(None);
    }))
}

/// The release or shipment that has been built in a project. One for production is preferred.
pub fn in_project(root: &Path) -> Result<Input> {
    let has = |file| root.join(file).is_file();
    let place = if root == Path::new(".") {
        "the working directory".into()
    } else {
        root.display().to_string()
    };
    let root = root.strip_prefix(".").unwrap_or(root);
    let (command, candidates) = if has("gleam.toml") {
        ("gleam export erlang-shipment", vec![root.join("build/erlang-shipment")])
    } else if has("mix.exs") || has("rebar.config") {
        let releases = |profile: &Path| list(&profile.join("rel")).unwrap_or_default();
        let mut found = releases(&root.join("_build/prod"));
        if found.is_empty() {
            found = list(&root.join("_build"))
                .unwrap_or_default()
                .iter()
                .flat_map(|p| releases(p))
                .collect();
        }
        (if has("mix.exs") { "MIX_ENV=prod mix release" } else { "rebar3 as prod release" }, found)
    } else {
        bail!(
            "{place} holds no release, compiled modules, or mix, rebar3 or Gleam project. Name \
             what to build, as in `beamc build hello.erl --main hello`"
        );
    };
    let mut built: Vec<_> = candidates
        .into_iter()
        .filter_map(|path| Some(Input { kind: directory_kind(&path).ok()??, path }))
        .filter(|input| input.kind.is_program())
        .collect();
    match built.len() {
        0 => bail!("the project in {place} has no release yet; run `{command}` first"),
        1 => Ok(built.remove(0)),
        _ => {
            let names: Vec<_> =
                built.iter().map(|input| input.path.display().to_string()).collect();
            bail!("the project in {place} has several releases; name one of {}", names.join(", "))
        }
    }
}
