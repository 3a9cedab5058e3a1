//! Escripts: a header, then a zip archive, one module, or source.

use std::path::Path;

use anyhow::{Result, anyhow};
use beamc_beam_file::Summary;
use beamc_launch::manifest::Program;

use crate::code;
use crate::draft::Draft;
use crate::tree;

pub fn add(draft: &mut Draft, path: &Path) -> Result<(String, Program)> {
    let file = tree::read(path)?;
    let (flags, body) = split_header(&file);
    let name = tree::stem(path);
    let module = if body.starts_with(b"PK") {
        code::add_archive(draft, body, path)?;
        let named = flags.windows(3).find(|words| words[..2] == ["-escript", "main"]);
        named.map_or(name.clone(), |words| words[2].clone())
    } else {
        let bytes = if is_code(body) { body.to_vec() } else { compile(draft, path)? };
        let module = Summary::parse(&bytes)?.name;
        code::add_module(draft, bytes, path)?;
        module
    };
    draft.in_front = draft.code_path.len();
    Ok((name, Program::Main { module, function: "main".into(), flags }))
}

fn is_code(rest: &[u8]) -> bool {
    rest.starts_with(b"PK") || rest.starts_with(b"FOR1")
}

/// The emulator's flags, which may be on the second or third line, and what follows the header.
fn split_header(file: &[u8]) -> (Vec<String>, &[u8]) {
    let lines = || file.split_inclusive(|&byte| byte == b'\n').take(3).take_while(|l| !is_code(l));
    let flags = lines().skip(1).find_map(|line| line.strip_prefix(b"%%!")).unwrap_or_default();
    let flags = String::from_utf8_lossy(flags).split_ascii_whitespace().map(Into::into).collect();
    let header = lines().take(1).chain(lines().skip(1).take_while(|line| line.starts_with(b"%")));
    (flags, &file[header.map(<[u8]>::len).sum()..])
}

fn compile(draft: &Draft, path: &Path) -> Result<Vec<u8>> {
    let output = tempfile::NamedTempFile::new()?;
    let compiled = draft.otp.tool(&["escript".as_ref(), path.as_ref(), output.path().as_ref()]);
    compiled.map_err(|report| anyhow!("the script does not compile:\n{report}"))?;
    tree::read(output.path())
}
