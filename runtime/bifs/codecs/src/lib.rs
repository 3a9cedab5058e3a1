//! Native functions for regular expressions, compression and checksums.
