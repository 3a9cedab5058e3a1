//! Lays out the data of an executable, as `abi::image` describes it.
//!
//! [`module`] makes the object that the cache holds for one module. [`program`] makes the image: the
//! one object that depends on the program as a whole.

mod atoms;
pub mod module;
pub mod program;
mod writer;

pub use atoms::Atoms;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the runtime's atoms `{0}` and `{1}` have the same number; beamc cannot work with this runtime"
    )]
    RuntimeAtomsCollide(String, String),
    #[error("the compiler used the atom `{0}`, which is in none of its tables")]
    UnnumberedAtom(String),
    #[error("{0}")]
    Literal(#[from] beamc_term::LiteralError),
    #[error("LLVM failed: {0}")]
    Llvm(String),
    #[error("unexpected object code from LLVM: {0}")]
    UnexpectedCode(String),
    #[error("cannot compress a frame table: {0}")]
    Compression(&'static str),
    #[error("cannot write an object: {0}")]
    Write(#[from] object::write::Error),
    #[error("two embedded files have the path {0}")]
    DuplicateFile(String),
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Error {
        Error::UnexpectedCode(error.to_string())
    }
}

impl From<gimli::Error> for Error {
    fn from(error: gimli::Error) -> Error {
        Error::UnexpectedCode(error.to_string())
    }
}
