//! The typed SSA form and its optimiser.
