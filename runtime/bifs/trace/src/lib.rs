//! Native functions for tracing, monitoring and profiling.

mod flags;
mod info;
mod monitor;
mod patterns;
mod sequential;
mod sessions;
mod watching;

/// Call this before any process runs.
pub fn install() {
    beamc_trace::install(beamc_bifs_code::probes::polled);
}
