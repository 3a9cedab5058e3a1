//! Runs modules that arrive at run time.
