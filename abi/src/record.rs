//! The layout of native records.
//!
//! A [`crate::term::kind::RECORD`] holds its *definition* and then a value for each field. The
//! definition is a tuple, usually a literal, with the elements below.
//!
//! A *declaration* is what it takes to create a record: `{Definition, Defaults}`, where the
//! defaults are a map from field names.

pub const MODULE: usize = 0;
pub const NAME: usize = 1;
/// `true` or `false`.
pub const IS_EXPORTED: usize = 2;
/// The names of the fields start here, in the order of the source and of the values.
pub const FIELDS: usize = 3;
