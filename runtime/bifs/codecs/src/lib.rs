//! Native functions for regular expressions, compression, checksums and BER.

mod asn1;
mod checksums;
mod re;
mod zlib;
mod zstd;

use std::borrow::Cow;

use beamc_term::{Term, iolist};
use beamc_vm::{Bif, OrBadarg};

fn bytes_of(iodata: Term<'_>) -> Bif<Cow<'_, [u8]>> {
    iolist::bytes(iodata).or_badarg()
}
