//! Native functions for processes, time and the system.
