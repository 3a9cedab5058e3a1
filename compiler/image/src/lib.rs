//! Lays out the data of an executable.
