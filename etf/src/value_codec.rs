//! Converts between [`Value`] and bytes.

use std::collections::HashSet;

use crate::{AtomRef, Envelope, Error, ExternalFun, Opaque, Reader, Token, Value, write};

/// How deeply a decoded [`Value`] may nest, so that code which recurses over one (dropping it
/// included) cannot overflow the stack. The length of a list does not count.
pub const MAX_DEPTH: usize = 4096;

/// A compound term whose children are being read.
struct Open {
    kind: Compound,
    children: Vec<Value>,
    missing: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Compound {
    List,
    Tuple,
    Map,
}

impl Value {
    /// As `binary_to_term`: bytes after the term are ignored.
    pub fn decode(bytes: &[u8]) -> Result<Value, Error> {
        Value::read(&mut Envelope::open(bytes)?.reader())
    }

    /// Reads the next term, with all its children.
    pub fn read(reader: &mut Reader<'_>) -> Result<Value, Error> {
        let mut open: Vec<Open> = Vec::new();
        loop {
            let start = reader.rest();
            let token = reader.token()?;
            let missing = token.child_count();
            let kind = match token {
                Token::List(_) => Some(Compound::List),
                Token::Tuple(1..) => Some(Compound::Tuple),
                Token::Map(1..) => Some(Compound::Map),
                _ => None,
            };
            if let Some(kind) = kind {
                match open.last_mut() {
                    // A list in tail position continues its parent.
                    Some(parent)
                        if (parent.kind, parent.missing, kind)
                            == (Compound::List, 1, Compound::List) =>
                    {
                        parent.missing = missing;
                    }
                    _ => open.push(Open {
                        kind,
                        children: Vec::with_capacity(missing as usize),
                        missing,
                    }),
                }
                if open.len() > MAX_DEPTH {
                    return Err(Error::TooDeep);
                }
                continue;
            }
            let mut value = leaf(token, start, reader)?;
            loop {
                let Some(parent) = open.last_mut() else { return Ok(value) };
                parent.children.push(value);
                parent.missing -= 1;
                match open.pop_if(|parent| parent.missing == 0) {
                    Some(complete) => value = complete.close()?,
                    None => break,
                }
            }
        }
    }

    /// As `term_to_binary`.
    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        write::version(&mut out);
        self.write(&mut out);
        out
    }

    /// Appends the term, without a version byte.
    pub fn write(&self, out: &mut Vec<u8>) {
        match self {
            Value::Int(value) => write::int(out, *value),
            Value::Big { negative, magnitude } => write::big(out, *negative, magnitude),
            Value::Float(value) => write::float(out, *value),
            Value::Atom(name) => write::atom(out, name),
            Value::Nil => write::nil(out),
            Value::List(items, tail) => match self.as_short_byte_list() {
                Some(bytes) => write::string(out, &bytes),
                None => {
                    write::list_header(out, items.len() as u32);
                    items.iter().for_each(|item| item.write(out));
                    tail.write(out);
                }
            },
            Value::Tuple(items) => {
                write::tuple_header(out, items.len() as u32);
                items.iter().for_each(|item| item.write(out));
            }
            Value::Map(pairs) => {
                write::map_header(out, pairs.len() as u32);
                for (key, value) in pairs {
                    key.write(out);
                    value.write(out);
                }
            }
            Value::Bits { bytes, bit_len } => write::bits(out, bytes, *bit_len),
            Value::ExternalFun { module, function, arity } => {
                let (module, function) = (module.as_str().into(), function.as_str().into());
                write::external_fun(out, &ExternalFun { module, function, arity: *arity });
            }
            Value::Opaque(_, encoded) => out.extend_from_slice(encoded),
        }
    }

    fn as_short_byte_list(&self) -> Option<Vec<u8>> {
        let items = self.as_list().filter(|items| items.len() <= write::MAX_STRING_LEN)?;
        items.iter().map(|item| item.as_int()?.try_into().ok()).collect()
    }
}

impl Open {
    fn close(mut self) -> Result<Value, Error> {
        Ok(match self.kind {
            Compound::Tuple => Value::Tuple(self.children),
            Compound::List => {
                let tail = self.children.pop().ok_or(Error::Truncated)?;
                Value::list_with_tail(self.children, tail)
            }
            Compound::Map => {
                let keys: HashSet<&Value> = self.children.iter().step_by(2).collect();
                if keys.len() * 2 != self.children.len() {
                    return Err(Error::Invalid("map: a key occurs twice"));
                }
                let mut children = self.children.into_iter();
                Value::Map(std::iter::from_fn(|| children.next().zip(children.next())).collect())
            }
        })
    }
}

/// The value of a token that has no children in the tree. `start` is the input from its tag on.
fn leaf(token: Token<'_>, start: &[u8], reader: &mut Reader<'_>) -> Result<Value, Error> {
    let opaque = |kind, reader: &Reader<'_>| {
        Value::Opaque(kind, start[..start.len() - reader.rest().len()].to_vec())
    };
    Ok(match token {
        Token::Int(value) => Value::Int(value),
        Token::Big { negative, magnitude } => Value::integer_from_bytes(negative, magnitude),
        Token::Float(value) => Value::Float(value),
        Token::Atom(name) => Value::Atom(text(name)?),
        Token::Nil | Token::List(_) => Value::Nil,
        Token::String(bytes) => Value::list(bytes.iter().map(|&byte| Value::Int(byte.into()))),
        Token::Tuple(_) => Value::Tuple(Vec::new()),
        Token::Map(_) => Value::Map(Vec::new()),
        Token::Bits { bytes, bit_len } => {
            let mut bytes = bytes.to_vec();
            if let (Some(last), used @ 1..) = (bytes.last_mut(), bit_len % 8) {
                *last &= !(0xff >> used);
            }
            Value::Bits { bytes, bit_len }
        }
        Token::ExternalFun(fun) => Value::ExternalFun {
            module: text(fun.module)?,
            function: text(fun.function)?,
            arity: fun.arity,
        },
        Token::Pid(_) => opaque(Opaque::Pid, reader),
        Token::Port(_) => opaque(Opaque::Port, reader),
        Token::Reference(_) => opaque(Opaque::Reference, reader),
        Token::Fun(_) | Token::Record(_) => {
            let pending_after = reader.pending() - token.child_count();
            while reader.pending() > pending_after {
                reader.token()?;
            }
            opaque(
                if matches!(token, Token::Fun(_)) { Opaque::Fun } else { Opaque::Record },
                reader,
            )
        }
    })
}

fn text(name: AtomRef<'_>) -> Result<String, Error> {
    match name {
        AtomRef::Text(text) => Ok(text.into_owned()),
        AtomRef::Cached(_) => Err(Error::Invalid("atom cache reference")),
    }
}
