//! ETS tables and match specifications.

mod deferred;
mod index;
pub mod match_spec;
mod options;
mod ownership;
mod registry;
mod select;
mod table;
mod traverse;
mod update;

pub use deferred::{Deferred, Sees, defer};
pub use options::{Concurrency, Heir, Kind, Options, Protection};
pub use ownership::{create, delete, give_away};
pub use registry::{Access, all, count, memory, rename, with_part_of_table, with_table};
pub use select::{Cursor, Page, Scan};
pub use table::{Fixations, Table};
pub use traverse::Direction;
pub use update::CounterStep;

/// Why an operation was refused. All but the last are `badarg` in Erlang.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
// A whole word, so that a result of one word comes back in registers.
#[repr(u64)]
pub enum Error {
    BadArgument,
    /// Neither a name nor a table's identifier.
    NotATable,
    NoSuchTable,
    AccessDenied,
    WrongKind,
    NoSuchKey,
    /// An update of the key itself.
    KeyPosition,
    BadPosition,
    /// A default object with no place for the key.
    BadDefault,
    AlreadyOwner,
    NotOwner,
    NameTaken,
    SystemLimit,
}

pub type Result<T> = std::result::Result<T, Error>;
