//! Lowers map instructions.

use std::collections::BTreeMap;

use beamc_abi::context::Request;
use beamc_abi::instruction::InstructionNative;
use beamc_abi::term::FLAT_MAP_LIMIT;
use beamc_beam_file::{Label, Source};
use beamc_etf::Value as Literal;

use super::Lowering;
use crate::function::*;

impl Lowering<'_> {
    pub(super) fn get_map_values(
        &mut self,
        src: Source,
        keys: impl Iterator<Item = Source>,
        fail: Label,
    ) -> Vec<Operand> {
        let (map, missing) = (self.read(src), self.label(fail));
        let get = |key| {
            let key = self.read(key);
            self.check(Checked::MapGet, &[map, key], missing)
        };
        keys.map(get).collect()
    }

    pub(super) fn put_map(
        &mut self,
        exact: bool,
        src: Source,
        pairs: &[(Source, Source)],
        fail: Option<Label>,
    ) -> Operand {
        let map = self.read(src);
        let pairs: Vec<[Operand; 2]> =
            pairs.iter().map(|&(key, value)| [self.read(key), self.read(value)]).collect();
        if !exact && let Some(made) = self.make_map(map, &pairs) {
            return made;
        }
        let mut args = vec![map, Operand::Int(pairs.len() as i64)];
        args.extend(pairs.iter().flatten());
        if !exact {
            return self.op(Op::Runtime(InstructionNative::MapAssociate), &args);
        }
        let missing = self.failure(fail, |this| {
            this.raise(Callee::Suspend(Request::InstructionFailed), &[]);
        });
        self.check(Checked::Runtime(InstructionNative::MapUpdate), &args, missing)
    }

    /// A small map whose keys are all known needs no call: its keys are a literal.
    fn make_map(&mut self, base: Operand, pairs: &[[Operand; 2]]) -> Option<Operand> {
        let Some(Literal::Map(defaults)) = self.tables.literal(base) else { return None };
        if defaults.len() > FLAT_MAP_LIMIT {
            return None;
        }
        let mut fields = BTreeMap::new();
        for (key, value) in defaults.clone() {
            fields.insert(SimpleKey::of(&key)?, (key, self.literal(&value)));
        }
        for &[key, value] in pairs {
            let key = self.tables.constant_value(key)?;
            fields.insert(SimpleKey::of(&key)?, (key, value));
        }
        if fields.len() > FLAT_MAP_LIMIT {
            return None;
        }
        let (keys, mut args): (Vec<_>, Vec<_>) = fields.into_values().unzip();
        args.insert(0, self.tables.constant(&Literal::Tuple(keys)));
        Some(self.op(Op::MakeMap, &args))
    }
}

/// The usual kinds of key, whose derived order is that of map keys.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum SimpleKey {
    Integer(i64),
    Atom(String),
    Binary(Vec<u8>),
}

impl SimpleKey {
    fn of(key: &Literal) -> Option<SimpleKey> {
        match key {
            Literal::Int(value) => Some(SimpleKey::Integer(*value)),
            Literal::Atom(name) => Some(SimpleKey::Atom(name.clone())),
            Literal::Bits { bytes, bit_len } if bit_len % 8 == 0 => {
                Some(SimpleKey::Binary(bytes.clone()))
            }
            _ => None,
        }
    }
}
