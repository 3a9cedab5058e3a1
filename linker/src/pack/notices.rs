//! The list of what others wrote in a pack, which `toolchain/notices.sh` makes.

use std::path::Path;

use crate::Error;

const FILE: &str = "notices.txt";
/// Begins a component, and then each of its notices.
const COMPONENT_MARK: char = '\x1d';
const NOTICE_MARK: char = '\x1e';

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Component {
    pub name: String,
    pub version: String,
    /// An SPDX expression.
    pub license: String,
    pub purl: String,
    /// The texts that must go with copies of it.
    pub notices: Vec<String>,
}

pub(super) fn read(pack: &Path) -> Result<Vec<Component>, Error> {
    let path = pack.join(FILE);
    let bytes = std::fs::read(&path).map_err(|reason| Error::damaged(&path, reason))?;
    let text = String::from_utf8_lossy(&bytes);
    let components: Option<_> = text.split(COMPONENT_MARK).skip(1).map(parse).collect();
    components.ok_or_else(|| Error::damaged(&path, "a component lacks a field"))
}

fn parse(record: &str) -> Option<Component> {
    let mut parts = record.split(NOTICE_MARK);
    let mut fields = parts.next()?.trim_end().split('\t').map(str::to_owned);
    Some(Component {
        name: fields.next()?,
        version: fields.next()?,
        license: fields.next()?,
        purl: fields.next()?,
        notices: parts.map(|text| text.trim_matches(['\r', '\n']).to_owned()).collect(),
    })
}
