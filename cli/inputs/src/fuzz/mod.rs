//! Damaged copies of each kind of input must be read or refused, and never cause a panic.
//!
//! The damage depends only on the seed. `BEAMC_FUZZ_SCALE=100` tries a hundred times as many seeds.

mod archives;
mod damage;
mod modules;
mod terms;

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::Result;
use fastrand::Rng;

use crate::otp::Otp;

/// Runs `attempt` once for each seed. Some attempts must succeed and some fail, or the damage is
/// too great or too small to show anything.
fn fuzz(seeds: u64, mut attempt: impl FnMut(&mut Rng) -> Result<()>) {
    let scale = std::env::var("BEAMC_FUZZ_SCALE").map_or(1, |text| text.parse().unwrap());
    let (mut read, mut refused, mut panicked) = (0, 0, Vec::new());
    for seed in 0..seeds * scale {
        match catch_unwind(AssertUnwindSafe(|| attempt(&mut Rng::with_seed(seed)))) {
            Ok(Ok(())) => read += 1,
            Ok(Err(_)) => refused += 1,
            Err(_) => panicked.push(seed),
        }
    }
    println!("{read} read, {refused} refused");
    assert!(panicked.is_empty(), "these seeds panic: {panicked:?}");
    assert!(read > 0 && refused > 0);
}

/// Runs a test with the installation on `PATH`.
fn with_otp(test: impl Fn(&Otp) -> Result<()>) {
    Otp::with_fitting(None, test).unwrap();
}

/// A module of the installation's stdlib.
fn stdlib_module(otp: &Otp, name: &str) -> Result<Vec<u8>> {
    let library = crate::library::Library::scan(otp)?;
    crate::tree::read(&library.applications["stdlib"].directory.join(format!("ebin/{name}.beam")))
}

/// The message of an error must name the file.
fn naming<T>(file: &str, result: Result<T>) -> Result<T> {
    result.inspect_err(|error| assert!(format!("{error:#}").contains(file), "{error:#}"))
}
