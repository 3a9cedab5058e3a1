//! One node of a term. The children of a compound term follow it as further tokens.

use std::borrow::Cow;

pub const MAX_REFERENCE_WORDS: usize = 5;

#[derive(Clone, Debug, PartialEq)]
pub enum Token<'a> {
    /// Any integer that fits, however it was encoded.
    Int(i64),
    /// An integer outside `i64`. The magnitude is little-endian and ends in a non-zero byte.
    Big {
        negative: bool,
        magnitude: &'a [u8],
    },
    /// Always finite.
    Float(f64),
    Atom(AtomRef<'a>),
    Nil,
    /// A proper list of bytes, possibly empty.
    String(&'a [u8]),
    /// This many elements follow (possibly none), and then the tail.
    List(u32),
    Tuple(u32),
    /// This many pairs follow, key then value. The consumer must reject duplicate keys.
    Map(u32),
    /// The bits of the last byte beyond `bit_len` are arbitrary.
    Bits {
        bytes: &'a [u8],
        bit_len: u64,
    },
    Pid(Pid<'a>),
    Port(Port<'a>),
    Reference(Reference<'a>),
    ExternalFun(Box<ExternalFun<'a>>),
    /// `free_count` captured values follow.
    Fun(Box<Fun<'a>>),
    /// A value follows for each field.
    Record(Box<Record<'a>>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum AtomRef<'a> {
    /// At most 255 characters. Borrowed, unless it was Latin-1 outside ASCII.
    Text(Cow<'a, str>),
    /// An index into the atom cache references of a distribution header.
    Cached(u8),
}

impl<'a> From<&'a str> for AtomRef<'a> {
    fn from(text: &'a str) -> Self {
        AtomRef::Text(Cow::Borrowed(text))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pid<'a> {
    pub node: AtomRef<'a>,
    pub id: u32,
    pub serial: u32,
    pub creation: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Port<'a> {
    pub node: AtomRef<'a>,
    pub id: u64,
    pub creation: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reference<'a> {
    pub node: AtomRef<'a>,
    pub creation: u32,
    /// The first `len` are in use, in the order of the encoding; the rest are zero.
    pub words: [u32; MAX_REFERENCE_WORDS],
    pub len: u8,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ExternalFun<'a> {
    pub module: AtomRef<'a>,
    pub function: AtomRef<'a>,
    pub arity: u8,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fun<'a> {
    pub module: AtomRef<'a>,
    pub arity: u8,
    /// The MD5 of the module.
    pub uniq: [u8; 16],
    pub index: u32,
    pub free_count: u32,
    pub old_index: i32,
    pub old_uniq: i32,
    pub creator: Pid<'a>,
}

/// The definition of a native record.
#[derive(Clone, Debug, PartialEq)]
pub struct Record<'a> {
    pub module: AtomRef<'a>,
    pub name: AtomRef<'a>,
    pub is_exported: bool,
    pub fields: Vec<AtomRef<'a>>,
}

impl Token<'_> {
    /// How many terms follow as this one's children.
    #[inline]
    pub fn child_count(&self) -> u64 {
        match self {
            Token::List(len) => u64::from(*len) + 1,
            Token::Tuple(arity) => u64::from(*arity),
            Token::Map(size) => u64::from(*size) * 2,
            Token::Fun(fun) => u64::from(fun.free_count),
            Token::Record(record) => record.fields.len() as u64,
            _ => 0,
        }
    }
}
