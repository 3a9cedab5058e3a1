//! What can be learnt from a module's opcodes, without decoding their operands.

use std::ops::RangeInclusive;

use beamc_abi::Release;

use crate::{Container, Error, code, opcode, operand_reader, tables};

pub(crate) struct Survey {
    pub has_on_load: bool,
    /// The releases whose virtual machines load the module.
    pub releases: RangeInclusive<Release>,
}

impl Survey {
    pub fn of(file: &Container<'_>) -> Result<Survey, Error> {
        let (header, mut code) = code::open(file.required("Code")?)?;
        let (mut oldest, mut newest) =
            (*opcode::releases(header.highest_opcode).start(), Release::NEWEST);
        if file.read("AtU8", tables::atom_count)?.has_long_names {
            oldest = oldest.max(Release::Otp28);
        }
        let (malformed, mut has_on_load) = (Error::in_chunk("Code"), false);
        loop {
            let opcode = code.u8().map_err(&malformed)?;
            if opcode == opcode::INT_CODE_END {
                return Ok(Survey { has_on_load, releases: oldest..=newest });
            }
            operand_reader::skip(&mut code, opcode::arity(opcode)?).map_err(&malformed)?;
            let (first, last) = opcode::releases(opcode).into_inner();
            (oldest, newest) = (oldest.max(first), newest.min(last));
            has_on_load |= opcode == opcode::ON_LOAD;
        }
    }
}

impl Container<'_> {
    /// As [`crate::Summary::check_release`].
    pub fn check_release(&self, running: Release) -> Result<(), Error> {
        check_release(&Survey::of(self)?.releases, running)
    }
}

pub(crate) fn check_release(
    releases: &RangeInclusive<Release>,
    running: Release,
) -> Result<(), Error> {
    let (oldest, newest) = releases.clone().into_inner();
    match releases.contains(&running) {
        true => Ok(()),
        false if running < oldest => Err(Error::OtherRelease { running, nearest: oldest }),
        false => Err(Error::OtherRelease { running, nearest: newest }),
    }
}
