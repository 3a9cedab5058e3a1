//! .beam files, through the decoder and the optimiser.

use anyhow::Result;
use beamc_abi::Release;
use beamc_beam_file::{Container, Module, Summary};

use super::{damage, fuzz, stdlib_module, with_otp};
use crate::draft::without_documentation;

/// Small, and between them they have the bit syntax, floats, maps, funs, `try` and `receive`.
const SAMPLES: [&str; 8] =
    ["orddict", "random", "pool", "log_mf_h", "erl_bits", "gen", "erl_abstract_code", "base64"];

struct Alone(Release);

impl beamc_ir::Program for Alone {
    fn release(&self) -> Release {
        self.0
    }

    fn binds_directly(&self, _: &str, _: &str, _: u8) -> bool {
        false
    }

    fn library(&self, _: &str) -> Option<&Module> {
        None
    }
}

fn compile(file: &[u8], release: Release) -> Result<()> {
    Summary::parse(file)?.check_release(release)?;
    beamc_ir::compile(&Module::parse(file)?, &Alone(release))?;
    Ok(())
}

#[test]
fn modules() {
    with_otp(|otp| {
        let read =
            |name: &&str| Ok(without_documentation(&Container::open(&stdlib_module(otp, name)?)?));
        let samples = SAMPLES.iter().map(read).collect::<Result<Vec<_>>>()?;
        fuzz(200, |rng| {
            let mut file = damage::pick(rng, &samples).clone();
            match rng.u8(..8) {
                0 => file = damage::bytes(rng, &file),
                _ => damage::overwrite(rng, &mut file),
            }
            compile(&file, otp.release)
        });
        Ok(())
    });
}
