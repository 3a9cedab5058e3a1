//! Native functions that load, inspect and purge code.
