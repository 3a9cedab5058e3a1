//! Links objects and a runtime into an executable.
