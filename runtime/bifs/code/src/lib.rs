//! Native functions that load, inspect and purge code, and the record of what is loaded.

mod coverage;
mod funs;
mod info;
mod loading;
mod purging;
mod table;
mod version;

pub use beamc_interp::memory as interpreted_code_bytes;
pub use purging::check_process_code;
