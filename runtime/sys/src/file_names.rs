//! How file names, arguments and environment variables are encoded (`+fnl`, `+fnu`, `+fna`).

use std::sync::OnceLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Latin1,
    Utf8,
}

/// What listing a directory does about a name that is not valid UTF-8.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnInvalid {
    #[default]
    Warning,
    Ignore,
    Error,
}

static ENCODING: OnceLock<Encoding> = OnceLock::new();
static ON_INVALID: OnceLock<OnInvalid> = OnceLock::new();

/// Overrides the locale. It has no effect once the encoding has been set or used.
pub fn set_encoding(encoding: Encoding) {
    ENCODING.get_or_init(|| encoding);
}

pub fn set_on_invalid(action: OnInvalid) {
    ON_INVALID.get_or_init(|| action);
}

pub fn encoding() -> Encoding {
    *ENCODING.get_or_init(|| match crate::env::locale_is_utf8() {
        Some(false) => Encoding::Latin1,
        Some(true) | None => Encoding::Utf8,
    })
}

pub fn on_invalid() -> OnInvalid {
    ON_INVALID.get().copied().unwrap_or_default()
}
