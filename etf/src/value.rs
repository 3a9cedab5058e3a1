//! A term as an owned tree.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

/// Equality is Erlang's `=:=`. It relies on each term having one form, which decoding and the
/// constructor functions ensure.
#[derive(Clone, Debug)]
pub enum Value {
    Int(i64),
    /// Only outside `i64`. The least significant word comes first, and the last is not zero.
    Big {
        negative: bool,
        magnitude: Vec<u64>,
    },
    Float(f64),
    Atom(String),
    Nil,
    /// At least one element, and a tail that is not itself a `List`.
    List(Vec<Value>, Box<Value>),
    Tuple(Vec<Value>),
    /// Keys are distinct, in no particular order.
    Map(Vec<(Value, Value)>),
    /// The bits of the last byte beyond `bit_len` are zero.
    Bits {
        bytes: Vec<u8>,
        bit_len: u64,
    },
    ExternalFun {
        module: String,
        function: String,
        arity: u8,
    },
    /// A pid, port, reference, local fun or native record, encoded and without the version byte.
    Opaque(Opaque, Vec<u8>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Opaque {
    Pid,
    Port,
    Reference,
    Fun,
    Record,
}

impl Value {
    pub fn atom(name: impl Into<String>) -> Value {
        Value::Atom(name.into())
    }

    pub fn tuple(items: impl IntoIterator<Item = Value>) -> Value {
        Value::Tuple(items.into_iter().collect())
    }

    /// A proper list.
    pub fn list(items: impl IntoIterator<Item = Value>) -> Value {
        Value::list_with_tail(items.into_iter().collect(), Value::Nil)
    }

    pub fn list_with_tail(mut items: Vec<Value>, tail: Value) -> Value {
        match tail {
            tail if items.is_empty() => tail,
            Value::List(more, tail) => {
                items.extend(more);
                Value::List(items, tail)
            }
            tail => Value::List(items, Box::new(tail)),
        }
    }

    /// A list of characters.
    pub fn string(text: &str) -> Value {
        Value::list(text.chars().map(|character| Value::Int(character as i64)))
    }

    pub fn binary(bytes: impl Into<Vec<u8>>) -> Value {
        let bytes = bytes.into();
        Value::Bits { bit_len: bytes.len() as u64 * 8, bytes }
    }

    /// An integer from its sign and its magnitude, least significant word first.
    pub fn integer(negative: bool, mut magnitude: Vec<u64>) -> Value {
        while magnitude.last() == Some(&0) {
            magnitude.pop();
        }
        let small = match magnitude[..] {
            [] => Some(0),
            [word] if negative => 0i64.checked_sub_unsigned(word),
            [word] => word.try_into().ok(),
            _ => None,
        };
        small.map_or(Value::Big { negative, magnitude }, Value::Int)
    }

    /// As [`integer`](Self::integer), from little-endian bytes.
    pub fn integer_from_bytes(negative: bool, magnitude: &[u8]) -> Value {
        let word = |bytes: &[u8]| bytes.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte));
        Value::integer(negative, magnitude.chunks(8).map(word).collect())
    }

    pub fn as_int(&self) -> Option<i64> {
        if let Value::Int(value) = self { Some(*value) } else { None }
    }

    pub fn as_atom(&self) -> Option<&str> {
        if let Value::Atom(name) = self { Some(name) } else { None }
    }

    pub fn as_tuple(&self) -> Option<&[Value]> {
        if let Value::Tuple(items) = self { Some(items) } else { None }
    }

    /// The elements of a proper list.
    pub fn as_list(&self) -> Option<&[Value]> {
        match self {
            Value::Nil => Some(&[]),
            Value::List(items, tail) if matches!(**tail, Value::Nil) => Some(items),
            _ => None,
        }
    }

    pub fn as_binary(&self) -> Option<&[u8]> {
        match self {
            Value::Bits { bytes, bit_len } if bit_len.is_multiple_of(8) => Some(bytes),
            _ => None,
        }
    }

    /// The text of a flat list of characters.
    pub fn as_string(&self) -> Option<String> {
        self.as_list()?.iter().map(|item| char::from_u32(item.as_int()?.try_into().ok()?)).collect()
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        use Value::*;
        match (self, other) {
            (Int(a), Int(b)) => a == b,
            (Big { negative: a, magnitude: x }, Big { negative: b, magnitude: y }) => {
                a == b && x == y
            }
            (Float(a), Float(b)) => a.to_bits() == b.to_bits(),
            (Atom(a), Atom(b)) => a == b,
            (Nil, Nil) => true,
            (List(a, x), List(b, y)) => a == b && x == y,
            (Tuple(a), Tuple(b)) => a == b,
            (Map(a), Map(b)) => a.len() == b.len() && same_pairs(a, b),
            (Bits { bytes: a, bit_len: x }, Bits { bytes: b, bit_len: y }) => x == y && a == b,
            (
                ExternalFun { module, function, arity },
                ExternalFun { module: m, function: f, arity: a },
            ) => (module, function, arity) == (m, f, a),
            (Opaque(_, a), Opaque(_, b)) => a == b,
            _ => false,
        }
    }
}

impl Eq for Value {}

fn same_pairs(a: &[(Value, Value)], b: &[(Value, Value)]) -> bool {
    let by_key: HashMap<&Value, &Value> = a.iter().map(|(key, value)| (key, value)).collect();
    b.iter().all(|(key, value)| by_key.get(key) == Some(&value))
}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::mem::discriminant(self).hash(state);
        match self {
            Value::Int(value) => value.hash(state),
            Value::Big { negative, magnitude } => (negative, magnitude).hash(state),
            Value::Float(value) => value.to_bits().hash(state),
            Value::Atom(name) => name.hash(state),
            Value::Nil => {}
            Value::List(items, tail) => (items, tail).hash(state),
            Value::Tuple(items) => items.hash(state),
            // A sum, because the order of the pairs must not matter.
            Value::Map(pairs) => pairs.iter().map(pair_hash).fold(0, u64::wrapping_add).hash(state),
            Value::Bits { bytes, bit_len } => (bytes, bit_len).hash(state),
            Value::ExternalFun { module, function, arity } => (module, function, arity).hash(state),
            Value::Opaque(_, encoded) => encoded.hash(state),
        }
    }
}

fn pair_hash(pair: &(Value, Value)) -> u64 {
    let mut hasher = DefaultHasher::new();
    pair.hash(&mut hasher);
    hasher.finish()
}
