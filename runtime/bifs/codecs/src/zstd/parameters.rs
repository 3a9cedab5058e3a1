//! The names and values of zstd's parameters in Erlang.

use beamc_term::{Atom, Term, atom};

use super::library::{CompressParameter, DecompressParameter};

/// In the order of their numbers.
const STRATEGIES: [Atom; 10] = [
    atom!("default"),
    atom!("fast"),
    atom!("dfast"),
    atom!("greedy"),
    atom!("lazy"),
    atom!("lazy2"),
    atom!("btlazy2"),
    atom!("btopt"),
    atom!("btultra"),
    atom!("btultra2"),
];

#[derive(Clone, Copy)]
pub enum Type {
    Integer,
    Boolean,
    Strategy,
}

impl Type {
    pub fn decode(self, value: Term<'_>) -> Option<i32> {
        match self {
            Type::Integer => value.as_int(),
            Type::Boolean => value.as_bool().map(i32::from),
            Type::Strategy => {
                STRATEGIES.iter().position(|&name| value == name).map(|number| number as i32)
            }
        }
    }

    pub fn encode(self, value: i32) -> Option<Term<'static>> {
        match self {
            Type::Integer => Some(Term::small(value.into())),
            Type::Boolean => Some((value != 0).into()),
            Type::Strategy => STRATEGIES.get(usize::try_from(value).ok()?).map(|name| name.term()),
        }
    }
}

pub fn for_compressing(key: Term<'_>) -> Option<(CompressParameter, Type)> {
    use CompressParameter::*;
    Some(match key.as_atom()?.name() {
        "compressionLevel" => (ZSTD_c_compressionLevel, Type::Integer),
        "windowLog" => (ZSTD_c_windowLog, Type::Integer),
        "hashLog" => (ZSTD_c_hashLog, Type::Integer),
        "chainLog" => (ZSTD_c_chainLog, Type::Integer),
        "searchLog" => (ZSTD_c_searchLog, Type::Integer),
        "minMatch" => (ZSTD_c_minMatch, Type::Integer),
        "targetLength" => (ZSTD_c_targetLength, Type::Integer),
        "strategy" => (ZSTD_c_strategy, Type::Strategy),
        "targetCBlockSize" => (ZSTD_c_targetCBlockSize, Type::Integer),
        "enableLongDistanceMatching" => (ZSTD_c_enableLongDistanceMatching, Type::Boolean),
        "ldmHashLog" => (ZSTD_c_ldmHashLog, Type::Integer),
        "ldmMinMatch" => (ZSTD_c_ldmMinMatch, Type::Integer),
        "ldmBucketSizeLog" => (ZSTD_c_ldmBucketSizeLog, Type::Integer),
        "ldmHashRateLog" => (ZSTD_c_ldmHashRateLog, Type::Integer),
        "contentSizeFlag" => (ZSTD_c_contentSizeFlag, Type::Boolean),
        "checksumFlag" => (ZSTD_c_checksumFlag, Type::Boolean),
        "dictIDFlag" => (ZSTD_c_dictIDFlag, Type::Boolean),
        _ => return None,
    })
}

pub fn for_decompressing(key: Term<'_>) -> Option<DecompressParameter> {
    (key == atom!("windowLogMax")).then_some(DecompressParameter::ZSTD_d_windowLogMax)
}
