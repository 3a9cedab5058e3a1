//! What can go wrong in a link.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use beamc_abi::Target;

use crate::pack::DIRECTORY_VARIABLE;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("unknown target `{0}`; the targets are {all}", all = Target::ALL.map(Target::name).join(", "))]
    UnknownTarget(String),
    #[error(
        "no runtime for {name} at {}: {source}; build one with `./x build {name}`, or set \
         {DIRECTORY_VARIABLE} to the directory that holds it (`beamc targets` lists what is installed)",
        path.display()
    )]
    NoPack { name: String, path: PathBuf, source: io::Error },
    #[error(
        "the program uses crypto, and the runtime for {name} was built without OpenSSL; \
         build it again with `./x build {name}`"
    )]
    NoCrypto { name: String },
    #[error("the runtime {} is damaged: {reason}; build or install beamc again", path.display())]
    DamagedPack { path: PathBuf, reason: String },
    #[error("cannot write {}: {source}", path.display())]
    Output { path: PathBuf, source: io::Error },
    #[error("cannot find beamc's own executable: {0}")]
    OwnPath(io::Error),
    #[error("cannot start the linker: {0}")]
    Start(io::Error),
    #[error("the linker failed ({status}):\n{messages}")]
    Failed { status: ExitStatus, messages: String },
}

impl Error {
    pub(crate) fn damaged(path: &Path, reason: impl ToString) -> Error {
        Error::DamagedPack { path: path.to_owned(), reason: reason.to_string() }
    }
}
