//! Native functions for distribution.

mod connections;
mod nodes;
