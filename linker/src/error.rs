//! What can go wrong in a link.

use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;

use beamc_abi::Target;

use crate::pack::DIRECTORY_VARIABLE;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("unknown target `{0}`; the targets are {all}", all = Target::ALL.map(Target::name).join(", "))]
    UnknownTarget(String),
    #[error(
        "no runtime for {name} at {}: {source}; build one with `./x build {name}`, or set \
         {DIRECTORY_VARIABLE} to the directory that holds it",
        path.display(),
        name = target.name()
    )]
    NoPack { target: Target, path: PathBuf, source: io::Error },
    #[error("the runtime {} is damaged: {reason}; build or install beamc again", path.display())]
    DamagedPack { path: PathBuf, reason: String },
    #[error("cannot write {}: {source}", path.display())]
    Output { path: PathBuf, source: io::Error },
    #[error("cannot start the linker: {0}")]
    Start(io::Error),
    #[error("the linker failed ({status}):\n{messages}")]
    Failed { status: ExitStatus, messages: String },
}
