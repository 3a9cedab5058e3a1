//! Prints a [`Value`] in Erlang syntax.

use std::fmt::{self, Display, Formatter, Write};

use crate::Value;

const RESERVED_WORDS: &str = "after and andalso band begin bnot bor bsl bsr bxor case catch cond div else end fun if \
                              let maybe not of or orelse receive rem try when xor";

/// Displays an atom's name, quoted if Erlang would need that.
pub struct AtomSyntax<'a>(pub &'a str);

impl Display for AtomSyntax<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let name = self.0;
        let bare = name.starts_with(|first: char| first.is_ascii_lowercase())
            && name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'@')
            && !RESERVED_WORDS.split(' ').any(|word| word == name);
        if bare { f.write_str(name) } else { quoted(f, name.chars(), '\'') }
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Value::Int(value) => write!(f, "{value}"),
            Value::Big { negative, magnitude } => big(f, *negative, magnitude),
            Value::Float(value) => match format!("{value:?}") {
                text if text.contains('.') => f.write_str(&text),
                text => f.write_str(&text.replace('e', ".0e")),
            },
            Value::Atom(name) => AtomSyntax(name).fmt(f),
            Value::Nil => f.write_str("[]"),
            Value::List(items, tail) => {
                match self.as_string().filter(|text| text.chars().all(is_printable)) {
                    Some(text) => quoted(f, text.chars(), '"'),
                    None if matches!(**tail, Value::Nil) => write!(f, "[{}]", separated(items)),
                    None => write!(f, "[{}|{tail}]", separated(items)),
                }
            }
            Value::Tuple(items) => write!(f, "{{{}}}", separated(items)),
            Value::Map(pairs) => {
                let pairs: Vec<_> = pairs
                    .iter()
                    .map(|(key, value)| fmt::from_fn(move |f| write!(f, "{key} => {value}")))
                    .collect();
                write!(f, "#{{{}}}", separated(&pairs))
            }
            Value::Bits { bytes, bit_len } => bits(f, bytes, *bit_len),
            Value::ExternalFun { module, function, arity } => {
                write!(f, "fun {}:{}/{arity}", AtomSyntax(module), AtomSyntax(function))
            }
            Value::Opaque(kind, _) => write!(f, "#{kind:?}<>"),
        }
    }
}

fn separated<T: Display>(items: &[T]) -> impl Display {
    fmt::from_fn(move |f| {
        items
            .iter()
            .enumerate()
            .try_for_each(|(index, item)| write!(f, "{}{item}", if index > 0 { "," } else { "" }))
    })
}

fn is_printable(character: char) -> bool {
    matches!(character, ' '..='~' | '\n' | '\r' | '\t')
}

fn quoted(
    f: &mut Formatter<'_>,
    characters: impl Iterator<Item = char>,
    quote: char,
) -> fmt::Result {
    f.write_char(quote)?;
    for character in characters {
        match character {
            '\n' => f.write_str("\\n")?,
            '\r' => f.write_str("\\r")?,
            '\t' => f.write_str("\\t")?,
            _ if character == quote || character == '\\' => write!(f, "\\{character}")?,
            _ if character.is_control() => write!(f, "\\x{{{:X}}}", character as u32)?,
            _ => f.write_char(character)?,
        }
    }
    f.write_char(quote)
}

fn bits(f: &mut Formatter<'_>, bytes: &[u8], bit_len: u64) -> fmt::Result {
    let (whole, partial) = bytes.split_at((bit_len / 8) as usize);
    let characters = whole.iter().map(|&byte| char::from(byte));
    f.write_str("<<")?;
    if !whole.is_empty() && characters.clone().all(is_printable) {
        quoted(f, characters, '"')?;
    } else {
        separated(whole).fmt(f)?;
    }
    if let (Some(last), used @ 1..) = (partial.first(), bit_len % 8) {
        write!(f, "{}{}:{used}", if whole.is_empty() { "" } else { "," }, last >> (8 - used))?;
    }
    f.write_str(">>")
}

fn big(f: &mut Formatter<'_>, negative: bool, magnitude: &[u64]) -> fmt::Result {
    const NINETEEN_DIGITS: u128 = 10u128.pow(19);
    let mut words = magnitude.to_vec();
    let mut groups = Vec::new();
    while !words.is_empty() {
        let mut remainder = 0;
        for word in words.iter_mut().rev() {
            let dividend = remainder << 64 | u128::from(*word);
            *word = (dividend / NINETEEN_DIGITS) as u64;
            remainder = dividend % NINETEEN_DIGITS;
        }
        groups.push(remainder);
        words.pop_if(|word| *word == 0);
    }
    write!(f, "{}{}", if negative { "-" } else { "" }, groups.pop().unwrap_or(0))?;
    groups.iter().rev().try_for_each(|group| write!(f, "{group:019}"))
}
