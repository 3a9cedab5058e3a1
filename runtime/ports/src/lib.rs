//! Ports and their drivers.
