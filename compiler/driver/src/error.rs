//! Why a build fails.

use std::fmt::Display;
use std::path::{Path, PathBuf};

/// How many failed modules a message lists.
const LISTED: usize = 10;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("`{cpu}` is not a CPU of {target}; its CPUs are {}", known.join(", "))]
    UnknownCpu { cpu: String, target: &'static str, known: Vec<String> },
    #[error("{}: {problem}", origin.display())]
    Module { origin: PathBuf, problem: String },
    #[error("{} modules cannot be compiled:{}", .0.len(), list(.0))]
    Several(Vec<Error>),
    #[error("the module {name} is in both {} and {}", first.display(), second.display())]
    DuplicateModule { name: String, first: PathBuf, second: PathBuf },
    #[error("the program has no module named {0}")]
    NoSuchModule(String),
    #[error("--keep {0}: the program has no such module or export")]
    NothingToKeep(String),
    #[error("cannot compress {}: {problem}", path.display())]
    Compression { path: PathBuf, problem: &'static str },
    #[error("cannot write a temporary file: {0}")]
    Scratch(std::io::Error),
    #[error(transparent)]
    Image(#[from] beamc_image::Error),
    #[error(transparent)]
    Cache(#[from] beamc_stdlib_cache::Error),
    #[error(transparent)]
    Linker(#[from] beamc_linker::Error),
}

impl Error {
    pub(crate) fn in_module(origin: &Path, problem: impl Display) -> Error {
        Error::Module { origin: origin.to_owned(), problem: problem.to_string() }
    }

    /// All the values, or an error that tells of every module that failed.
    pub(crate) fn gather<T>(results: Vec<Result<T, Error>>) -> Result<Vec<T>, Error> {
        let (mut values, mut failures) = (Vec::with_capacity(results.len()), Vec::new());
        for result in results {
            match result {
                Ok(value) => values.push(value),
                Err(failure @ Error::Module { .. }) => failures.push(failure),
                Err(other) => return Err(other),
            }
        }
        match failures.len() {
            0 => Ok(values),
            1 => Err(failures.remove(0)),
            _ => Err(Error::Several(failures)),
        }
    }
}

fn list(errors: &[Error]) -> String {
    let lines = errors.iter().take(LISTED).map(|error| format!("\n  {error}"));
    lines.chain((errors.len() > LISTED).then(|| "\n  ...".to_owned())).collect()
}
