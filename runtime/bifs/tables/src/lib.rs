//! Native functions for ETS, persistent terms and atomics.
