//! The environment that Erlang code sees and that started programs inherit.
//!
//! It is a copy of the C library's, which cannot be changed safely while threads run.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::sync::LazyLock;

use parking_lot::RwLock;

pub type Variables = BTreeMap<OsString, OsString>;

static VARIABLES: LazyLock<RwLock<Variables>> =
    LazyLock::new(|| RwLock::new(std::env::vars_os().collect()));

pub fn get(name: impl AsRef<OsStr>) -> Option<OsString> {
    VARIABLES.read().get(name.as_ref()).cloned()
}

pub fn set(name: impl Into<OsString>, value: impl Into<OsString>) {
    VARIABLES.write().insert(name.into(), value.into());
}

pub fn remove(name: impl AsRef<OsStr>) {
    VARIABLES.write().remove(name.as_ref());
}

pub fn all() -> Variables {
    VARIABLES.read().clone()
}

/// Whether the locale variables ask for UTF-8, if any of them is set.
pub fn locale_is_utf8() -> Option<bool> {
    let locale =
        ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().filter_map(get).find(|name| !name.is_empty())?;
    Some(locale.to_string_lossy().to_ascii_lowercase().replace('-', "").contains("utf8"))
}
