//! Talking to other nodes.

pub mod epmd;
