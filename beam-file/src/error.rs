//! Why bytes are not a module that beamc can run.

use std::fmt;

use beamc_abi::Release;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    NotBeam,
    MissingChunk(&'static str),
    Malformed {
        chunk: &'static str,
        problem: Problem,
    },
    BadLiteral(beamc_etf::Error),
    /// The module uses an instruction or a file format that no supported release still has.
    TooOld {
        opcode: Option<u8>,
    },
    /// The module uses an instruction from after the last supported release.
    TooNew {
        opcode: u32,
    },
    /// The release `running` does not load the module. `nearest` is the closest one that may.
    OtherRelease {
        running: Release,
        nearest: Release,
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
                write!(f, "compiled by an OTP that is too old; recompile it")
            }
            Error::TooOld { opcode: Some(opcode) } => write!(
                f,
                "compiled by an OTP that is too old (opcode {opcode} is obsolete); recompile it"
            ),
            Error::TooNew { opcode } => write!(
                f,
                "compiled by an OTP later than {} (opcode {opcode} is unknown); recompile it",
                Release::NEWEST
            ),
            Error::OtherRelease { running, nearest } => write!(
                f,
                "it needs OTP {nearest} or {}; recompile it with OTP {running}",
                if nearest > running { "later" } else { "earlier" }
            ),
        }
    }
}

impl std::error::Error for Error {}
