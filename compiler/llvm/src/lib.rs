//! Turns the SSA form into machine code.

// Supplies the libraries that inkwell calls.
use beamc_llvm_libs as _;
