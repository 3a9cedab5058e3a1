//! Native functions that load, inspect and purge code, and the record of what is loaded.

mod coverage;
mod declarations;
mod funs;
mod info;
mod loading;
mod moving;
mod nifs;
pub mod probes;
mod purging;
mod records;
mod table;
mod twin;
mod version;

pub use beamc_interp::memory as interpreted_code_bytes;
pub use purging::check_process_code;
