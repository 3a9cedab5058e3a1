//! Compiles the modules of a program, in parallel and through the cache.
