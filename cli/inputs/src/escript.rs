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
    let is_code = |rest: &[u8]| rest.starts_with(b"PK") || rest.starts_with(b"FOR1");
    let (mut body, mut flags) = (&file[..], Vec::new());
    for (index, line) in file.split_inclusive(|&byte| byte == b'\n').take(3).enumerate() {
        if is_code(line) || (index > 0 && !line.starts_with(b"%")) {
            break;
        }
        body = &body[line.len()..];
        if let (1.., Some(text)) = (index, line.strip_prefix(b"%%!")) {
            flags =
                String::from_utf8_lossy(text).split_ascii_whitespace().map(str::to_owned).collect();
            break;
        }
    }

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

fn compile(draft: &Draft, path: &Path) -> Result<Vec<u8>> {
    let output = tempfile::NamedTempFile::new()?;
    let compiled = draft.otp.tool(&["escript".as_ref(), path.as_ref(), output.path().as_ref()]);
    compiled.map_err(|report| anyhow!("the script does not compile:\n{report}"))?;
    tree::read(output.path())
}
