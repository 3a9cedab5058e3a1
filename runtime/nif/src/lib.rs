//! Third-party NIFs: loading their libraries, calling them, and the `enif_*` functions they call.
//!
//! This whole crate is a boundary with C. A library is trusted to keep the rules of the `erl_nif`
//! manual, as it is on BEAM, and the types of each exported function's parameters state them.
#![allow(unsafe_code)]

mod api;
mod c;
mod call;
mod callbacks;
mod env;
mod halting;
mod handle;
mod library;
mod load;
mod loans;
mod resource;
mod resource_type;
mod shared_object;

/// Lets `erlang:load_nif/2` load libraries. It does no other work.
pub fn install() {
    beamc_vm::nifs::install(&load::Loader);
}
