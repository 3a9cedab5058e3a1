//! Reads .beam files into typed instructions.
