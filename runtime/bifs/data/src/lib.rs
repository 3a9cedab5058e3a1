//! Native functions on plain data.
