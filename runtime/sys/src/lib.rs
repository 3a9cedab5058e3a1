//! The operating system behind safe types.
