//! Why bytes are not a module that beamc can run.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    NotBeam,
    MissingChunk(&'static str),
    Malformed {
        chunk: &'static str,
        problem: Problem,
    },
    BadLiteral(beamc_etf::Error),
    /// The module uses an instruction or a file format that OTP 28 no longer has.
    TooOld {
        opcode: Option<u8>,
    },
    /// The module uses an instruction from after OTP 28.
    TooNew {
        opcode: u32,
    },
}

/// What is wrong inside a chunk.
pub type Problem = &'static str;

impl Error {
    pub(crate) fn in_chunk(chunk: &'static str) -> impl Fn(Problem) -> Error {
        move |problem| Error::Malformed { chunk, problem }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::NotBeam => write!(f, "not a .beam file"),
            Error::MissingChunk(chunk) => write!(f, "damaged .beam file: it has no {chunk} chunk"),
            Error::Malformed { chunk, problem } => {
                write!(f, "damaged .beam file: {problem} in the {chunk} chunk")
            }
            Error::BadLiteral(error) => write!(f, "unreadable literal: {error}"),
            Error::TooOld { opcode: None } => {
                write!(f, "compiled by an OTP that is too old; recompile it with OTP 28")
            }
            Error::TooOld { opcode: Some(opcode) } => {
                write!(
                    f,
                    "compiled by an OTP that is too old (opcode {opcode} is obsolete); recompile it with OTP 28"
                )
            }
            Error::TooNew { opcode } => {
                write!(
                    f,
                    "compiled by an OTP later than 28 (opcode {opcode} is unknown); recompile it with OTP 28"
                )
            }
        }
    }
}

impl std::error::Error for Error {}
