//! Why bytes are not a term.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// The input ends early, or announces more terms than it has bytes.
    Truncated,
    BadVersion(u8),
    UnknownTag(u8),
    /// A well-known tag whose contents are not valid; the text names the kind of term.
    Invalid(&'static str),
    /// Only from [`Value`](crate::Value), which nests at most [`MAX_DEPTH`](crate::MAX_DEPTH) levels.
    TooDeep,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Truncated => write!(f, "the term is truncated"),
            Error::BadVersion(byte) => {
                write!(f, "not in the external term format (first byte {byte})")
            }
            Error::UnknownTag(tag) => write!(f, "unknown term tag {tag}"),
            Error::Invalid(kind) => write!(f, "invalid {kind}"),
            Error::TooDeep => write!(f, "the term nests more than {} levels", crate::MAX_DEPTH),
        }
    }
}

impl std::error::Error for Error {}
