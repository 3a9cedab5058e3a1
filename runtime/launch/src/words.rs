//! Splits `vm.args` and `ERL_FLAGS` into arguments, and finds flags among arguments.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

/// Quotes group, and outside them a backslash protects the next byte. Only files have comments.
pub fn split(text: &[u8], comments: bool) -> Vec<OsString> {
    let mut words = Vec::new();
    let mut word: Option<Vec<u8>> = None;
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            b'#' if comments => {
                words.extend(word.take());
                bytes.find(|&byte| byte == b'\n' || byte == b'\r');
            }
            b' ' | b'\t'..=b'\r' | 0 => words.extend(word.take()),
            b'"' | b'\'' => {
                word.get_or_insert_default().extend(bytes.by_ref().take_while(|&b| b != byte));
            }
            b'\\' => word.get_or_insert_default().extend(bytes.next()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}

pub fn is_flag(word: &OsStr) -> bool {
    matches!(word.as_bytes().first(), Some(b'-' | b'+'))
}

/// Each flag before `-extra`, with the values that follow it.
pub fn flags(words: &[OsString]) -> impl Iterator<Item = (&OsString, &[OsString])> {
    let groups = words.chunk_by(|_, next| !is_flag(next)).filter_map(<[_]>::split_first);
    groups.take_while(|(flag, _)| *flag != "-extra")
}

/// The value of the first `flag` that has exactly one.
pub fn value<'a>(words: &'a [OsString], flag: &str) -> Option<&'a OsString> {
    flags(words).find(|(name, values)| *name == flag && values.len() == 1).map(|(_, v)| &v[0])
}
