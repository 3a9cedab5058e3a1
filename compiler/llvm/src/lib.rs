//! Turns the SSA form into machine code.
