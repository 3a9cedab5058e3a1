//! A pull reader of tokens that neither recurses nor copies.

use std::borrow::Cow;

use crate::token::{
    AtomRef, ExternalFun, Fun, MAX_REFERENCE_WORDS, Pid, Port, Record, Reference, Token,
};
use crate::{Error, tag};

const MAX_ATOM_CHARACTERS: usize = 255;

/// Reads one term, in prefix order.
///
/// A length that the remaining input cannot hold is an error, so a consumer that allocates what
/// each token announces allocates in proportion to the input.
#[derive(Clone, Debug)]
pub struct Reader<'a> {
    rest: &'a [u8],
    pending: u64,
}

impl<'a> Reader<'a> {
    /// `bytes` starts at a term's tag. [`Envelope`](crate::Envelope) handles the version byte and compression.
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Reader { rest: bytes, pending: 1 }
    }

    /// Continues where a reader stopped that had this [`rest`](Self::rest) and [`pending`](Self::pending).
    #[inline]
    pub fn resume(rest: &'a [u8], pending: u64) -> Self {
        Reader { rest, pending }
    }

    /// The input not yet read.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// How many terms have been announced but not yet read.
    #[inline]
    pub fn pending(&self) -> u64 {
        self.pending
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        self.pending == 0
    }

    /// The next token. Asking for one when the term [`is_done`](Self::is_done) is an error.
    #[inline]
    pub fn token(&mut self) -> Result<Token<'a>, Error> {
        self.pending = self.pending.checked_sub(1).ok_or(Error::Truncated)?;
        Ok(match self.u8()? {
            tag::SMALL_INTEGER => Token::Int(self.u8()?.into()),
            tag::INTEGER => Token::Int(i32::from_be_bytes(self.array()?).into()),
            tag::NEW_FLOAT => finite(f64::from_be_bytes(self.array()?))?,
            tag::SMALL_ATOM_UTF8 => {
                let len = self.u8()?;
                Token::Atom(self.utf8_atom(len.into())?)
            }
            tag::NIL => Token::Nil,
            tag::STRING => {
                let len = self.u16()?;
                Token::String(self.take(len.into())?)
            }
            tag::LIST => {
                let len = self.u32()?;
                self.announce(u64::from(len) + 1)?;
                Token::List(len)
            }
            tag::SMALL_TUPLE => {
                let arity = self.u8()?;
                self.announce(arity.into())?;
                Token::Tuple(arity.into())
            }
            tag::MAP => {
                let size = self.u32()?;
                self.announce(u64::from(size) * 2)?;
                Token::Map(size)
            }
            tag::BINARY => {
                let len = self.u32()?;
                Token::Bits { bytes: self.take(len as usize)?, bit_len: u64::from(len) * 8 }
            }
            other => return self.rare_token(other),
        })
    }

    #[inline(never)]
    fn rare_token(&mut self, kind: u8) -> Result<Token<'a>, Error> {
        Ok(match kind {
            tag::SMALL_BIG => {
                let len = self.u8()?;
                self.big(len.into())?
            }
            tag::LARGE_BIG => {
                let len = self.u32()?;
                self.big(len as usize)?
            }
            tag::FLOAT => self.float_text()?,
            tag::LARGE_TUPLE => {
                let arity = self.u32()?;
                self.announce(arity.into())?;
                Token::Tuple(arity)
            }
            tag::BIT_BINARY => self.bit_binary()?,
            tag::PID | tag::NEW_PID => Token::Pid(self.pid(kind)?),
            tag::PORT | tag::NEW_PORT | tag::V4_PORT => Token::Port(self.port(kind)?),
            tag::REFERENCE | tag::NEW_REFERENCE | tag::NEWER_REFERENCE => {
                Token::Reference(self.reference(kind)?)
            }
            tag::EXPORT => {
                let (module, function) = (self.atom()?, self.atom()?);
                let arity = self.integer_field()?.try_into().map_err(|_| Error::Invalid("fun"))?;
                Token::ExternalFun(Box::new(ExternalFun { module, function, arity }))
            }
            tag::NEW_FUN => Token::Fun(Box::new(self.fun()?)),
            tag::RECORD => Token::Record(Box::new(self.record()?)),
            _ => Token::Atom(self.atom_after(kind)?),
        })
    }

    fn big(&mut self, len: usize) -> Result<Token<'a>, Error> {
        let negative = self.u8()? != 0;
        let bytes = self.take(len)?;
        let magnitude =
            &bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
        if magnitude.len() <= 8 {
            let unsigned = magnitude.iter().rfold(0, |sum, &byte| sum << 8 | i128::from(byte));
            if let Ok(value) = i64::try_from(if negative { -unsigned } else { unsigned }) {
                return Ok(Token::Int(value));
            }
        }
        Ok(Token::Big { negative, magnitude })
    }

    fn float_text(&mut self) -> Result<Token<'a>, Error> {
        let field = self.take(31)?;
        let end = field.iter().position(|&byte| byte == 0).ok_or(Error::Invalid("float"))?;
        let text = str::from_utf8(&field[..end]).ok().filter(|text| text.contains('.'));
        finite(text.and_then(|text| text.parse().ok()).ok_or(Error::Invalid("float"))?)
    }

    fn bit_binary(&mut self) -> Result<Token<'a>, Error> {
        let (len, last_bits) = (self.u32()?, self.u8()?);
        let bit_len = match (len, last_bits) {
            (0, 0) => 0,
            (1.., 1..=8) => u64::from(len - 1) * 8 + u64::from(last_bits),
            _ => return Err(Error::Invalid("bitstring")),
        };
        Ok(Token::Bits { bytes: self.take(len as usize)?, bit_len })
    }

    fn pid(&mut self, kind: u8) -> Result<Pid<'a>, Error> {
        Ok(Pid {
            node: self.atom()?,
            id: self.u32()?,
            serial: self.u32()?,
            creation: self.creation(kind == tag::PID)?,
        })
    }

    fn port(&mut self, kind: u8) -> Result<Port<'a>, Error> {
        let node = self.atom()?;
        let id = if kind == tag::V4_PORT {
            u64::from_be_bytes(self.array()?)
        } else {
            self.u32()?.into()
        };
        Ok(Port { node, id, creation: self.creation(kind == tag::PORT)? })
    }

    fn reference(&mut self, kind: u8) -> Result<Reference<'a>, Error> {
        let mut words = [0; MAX_REFERENCE_WORDS];
        let len = if kind == tag::REFERENCE { 1 } else { usize::from(self.u16()?) };
        let node = self.atom()?;
        let creation;
        if kind == tag::REFERENCE {
            words[0] = self.u32()?;
            creation = self.creation(true)?;
        } else {
            creation = self.creation(kind == tag::NEW_REFERENCE)?;
            for word in words.get_mut(..len).ok_or(Error::Invalid("reference"))? {
                *word = self.u32()?;
            }
        }
        // The older encodings have 18 bits in their first word.
        if kind != tag::NEWER_REFERENCE && words[0] >> 18 != 0 {
            return Err(Error::Invalid("reference"));
        }
        Ok(Reference { node, creation, words, len: len as u8 })
    }

    fn creation(&mut self, two_bits: bool) -> Result<u32, Error> {
        if !two_bits {
            return self.u32();
        }
        match self.u8()? {
            creation @ 0..=3 => Ok(creation.into()),
            _ => Err(Error::Invalid("creation")),
        }
    }

    fn fun(&mut self) -> Result<Fun<'a>, Error> {
        let _size = self.u32()?;
        let (arity, uniq, index, free_count) =
            (self.u8()?, self.array()?, self.u32()?, self.u32()?);
        let (module, old_index, old_uniq) =
            (self.atom()?, self.integer_field()?, self.integer_field()?);
        let creator = match self.u8()? {
            kind @ (tag::PID | tag::NEW_PID) => self.pid(kind)?,
            _ => return Err(Error::Invalid("fun")),
        };
        self.announce(free_count.into())?;
        Ok(Fun { module, arity, uniq, index, free_count, old_index, old_uniq, creator })
    }

    fn record(&mut self) -> Result<Record<'a>, Error> {
        let count = self.u32()?;
        let is_exported = match self.u8()? {
            flags @ (0 | 1) => flags == 1,
            _ => return Err(Error::Invalid("record")),
        };
        let (module, name) = (self.atom()?, self.atom()?);
        let fields = (0..count).map(|_| self.atom()).collect::<Result<_, _>>()?;
        self.announce(count.into())?;
        Ok(Record { module, name, is_exported, fields })
    }

    fn integer_field(&mut self) -> Result<i32, Error> {
        match self.u8()? {
            tag::SMALL_INTEGER => Ok(self.u8()?.into()),
            tag::INTEGER => Ok(i32::from_be_bytes(self.array()?)),
            _ => Err(Error::Invalid("fun")),
        }
    }

    fn atom(&mut self) -> Result<AtomRef<'a>, Error> {
        let kind = self.u8()?;
        self.atom_after(kind)
    }

    fn atom_after(&mut self, kind: u8) -> Result<AtomRef<'a>, Error> {
        let len = match kind {
            tag::ATOM_CACHE_REF => return Ok(AtomRef::Cached(self.u8()?)),
            tag::SMALL_ATOM | tag::SMALL_ATOM_UTF8 => usize::from(self.u8()?),
            tag::ATOM | tag::ATOM_UTF8 => usize::from(self.u16()?),
            _ => return Err(Error::UnknownTag(kind)),
        };
        match kind {
            tag::ATOM | tag::SMALL_ATOM => self.latin1_atom(len),
            _ => self.utf8_atom(len),
        }
    }

    #[inline]
    fn utf8_atom(&mut self, len: usize) -> Result<AtomRef<'a>, Error> {
        match str::from_utf8(self.take(len)?) {
            Ok(text)
                if len <= MAX_ATOM_CHARACTERS || text.chars().count() <= MAX_ATOM_CHARACTERS =>
            {
                Ok(text.into())
            }
            _ => Err(Error::Invalid("atom")),
        }
    }

    fn latin1_atom(&mut self, len: usize) -> Result<AtomRef<'a>, Error> {
        if len > MAX_ATOM_CHARACTERS {
            return Err(Error::Invalid("atom"));
        }
        let bytes = self.take(len)?;
        Ok(match str::from_utf8(bytes) {
            Ok(text) if text.is_ascii() => text.into(),
            _ => AtomRef::Text(Cow::Owned(bytes.iter().map(|&byte| char::from(byte)).collect())),
        })
    }

    #[inline]
    fn announce(&mut self, children: u64) -> Result<(), Error> {
        self.pending += children;
        if self.pending > self.rest.len() as u64 { Err(Error::Truncated) } else { Ok(()) }
    }

    #[inline]
    fn take(&mut self, len: usize) -> Result<&'a [u8], Error> {
        let (bytes, rest) = self.rest.split_at_checked(len).ok_or(Error::Truncated)?;
        self.rest = rest;
        Ok(bytes)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or(Error::Truncated)?;
        self.rest = rest;
        Ok(*bytes)
    }

    #[inline]
    fn u8(&mut self) -> Result<u8, Error> {
        self.array().map(u8::from_be_bytes)
    }

    #[inline]
    fn u16(&mut self) -> Result<u16, Error> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline]
    fn u32(&mut self) -> Result<u32, Error> {
        self.array().map(u32::from_be_bytes)
    }
}

#[inline]
fn finite<'a>(value: f64) -> Result<Token<'a>, Error> {
    if value.is_finite() { Ok(Token::Float(value)) } else { Err(Error::Invalid("float")) }
}
