//! Native functions for files, ports, the terminal and the OS.
