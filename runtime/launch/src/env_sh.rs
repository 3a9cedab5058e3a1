//! Runs the `env.sh` of a mix release without a shell, if it only assigns and exports.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use crate::context::Context;

/// Defaults nested deeper than this are left to the shell.
const MAX_NESTING: usize = 16;

/// A script in the subset that needs no shell.
pub struct Script(Vec<Statement>);

enum Statement {
    Assign { name: String, value: Vec<Piece>, export: bool },
    Export(String),
    Unset(String),
}

enum Piece {
    Byte(u8),
    /// `$NAME`, `${NAME-default}`, or with `empty_is_unset`, `${NAME:-default}`.
    Variable {
        name: String,
        default: Vec<Piece>,
        empty_is_unset: bool,
    },
}

impl Script {
    /// The error is the number of the first line that needs a shell.
    pub fn parse(text: &[u8]) -> Result<Self, usize> {
        let mut parser = Parser { rest: text };
        let mut statements = Vec::new();
        while !parser.rest.is_empty() {
            let done = &text[..text.len() - parser.rest.len()];
            if parser.line(&mut statements).is_none() {
                return Err(1 + done.iter().filter(|&&byte| byte == b'\n').count());
            }
        }
        Ok(Self(statements))
    }

    /// The start script goes on to export the `RELEASE_` variables, whether or not this did.
    pub(crate) fn run(&self, cx: &mut Context) {
        let mut local = BTreeMap::new();
        let mut marked = Vec::new();
        for statement in &self.0 {
            match statement {
                Statement::Assign { name, value, export } => {
                    let value = expand(value, &local, cx);
                    let exported = cx.lookup(name).is_some() || marked.contains(&name);
                    if *export || exported || name.starts_with("RELEASE_") {
                        local.remove(name);
                        cx.set(name, value);
                    } else {
                        local.insert(name, value);
                    }
                }
                Statement::Export(name) => match local.remove(name) {
                    Some(value) => cx.set(name, value),
                    None => marked.push(name),
                },
                Statement::Unset(name) => {
                    local.remove(name);
                    marked.retain(|other| *other != name);
                    cx.unset(name);
                }
            }
        }
    }
}

fn expand(pieces: &[Piece], local: &BTreeMap<&String, OsString>, cx: &Context) -> OsString {
    let mut text = Vec::new();
    for piece in pieces {
        match piece {
            Piece::Byte(byte) => text.push(*byte),
            Piece::Variable { name, default, empty_is_unset } => {
                let value = (local.get(name).cloned().or_else(|| cx.lookup(name)))
                    .filter(|value| !(*empty_is_unset && value.is_empty()));
                text.extend(value.unwrap_or_else(|| expand(default, local, cx)).into_vec());
            }
        }
    }
    OsString::from_vec(text)
}

/// Each method returns `None` for syntax outside the subset.
struct Parser<'a> {
    rest: &'a [u8],
}

impl Parser<'_> {
    /// One assignment to a line: in a list of them, shells differ on what the later ones see.
    fn line(&mut self, statements: &mut Vec<Statement>) -> Option<()> {
        if self.end_of_line() {
            return Some(());
        }
        let first = self.name()?;
        if self.eat(b"=") {
            statements.push(Statement::Assign {
                name: first,
                value: self.word(0, false)?,
                export: false,
            });
            return self.end_of_line().then_some(());
        }
        self.take_while(is_blank);
        let mut name = self.name()?;
        if first == "export" && self.eat(b"=") {
            statements.push(Statement::Assign { name, value: self.word(0, false)?, export: true });
            return self.end_of_line().then_some(());
        }
        loop {
            statements.push(match first.as_str() {
                "export" => Statement::Export(name),
                "unset" => Statement::Unset(name),
                _ => return None,
            });
            if self.end_of_line() {
                return Some(());
            }
            name = self.name()?;
        }
    }

    fn end_of_line(&mut self) -> bool {
        self.take_while(is_blank);
        if self.eat(b"#") {
            self.take_while(|byte| byte != b'\n');
        }
        self.rest.is_empty() || self.eat(b"\n")
    }

    fn name(&mut self) -> Option<String> {
        let name = self.take_while(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        name.first().filter(|first| !first.is_ascii_digit())?;
        String::from_utf8(name.to_vec()).ok()
    }

    /// At depth 0 a word ends at a blank. Deeper it is a default, and ends before `}`.
    fn word(&mut self, depth: usize, in_quotes: bool) -> Option<Vec<Piece>> {
        let mut pieces = Vec::new();
        let mut quoted = false;
        loop {
            let byte = self.rest.first().copied();
            let ends = match byte {
                None | Some(b' ' | b'\t' | b'\n') => depth == 0,
                Some(byte) => byte == b'}' && depth > 0,
            };
            if ends && !quoted {
                return Some(pieces);
            }
            let literal = quoted || in_quotes;
            self.rest = self.rest.get(1..)?;
            match byte? {
                b'"' => quoted = !quoted,
                b'$' => pieces.push(self.variable(depth, literal)?),
                b'\\' => {
                    let (&next, rest) = self.rest.split_first()?;
                    self.rest = rest;
                    if literal && !b"$`\"\\\n".contains(&next) {
                        pieces.push(Piece::Byte(b'\\'));
                    }
                    if next != b'\n' {
                        pieces.push(Piece::Byte(next));
                    }
                }
                b'\'' if !literal => {
                    pieces.extend(
                        self.take_while(|byte| byte != b'\'').iter().map(|&b| Piece::Byte(b)),
                    );
                    self.eat(b"'").then_some(())?;
                }
                b'`' => return None,
                b';' | b'&' | b'|' | b'<' | b'>' | b'(' | b')' | b'~' if !literal => return None,
                byte => pieces.push(Piece::Byte(byte)),
            }
        }
    }

    fn variable(&mut self, depth: usize, in_quotes: bool) -> Option<Piece> {
        let braced = self.eat(b"{");
        let name = self.name()?;
        // The shell itself sets these.
        if ["HOSTNAME", "RANDOM", "PPID", "PWD", "UID", "OSTYPE"].contains(&name.as_str()) {
            return None;
        }
        let empty_is_unset = braced && self.eat(b":-");
        let mut default = Vec::new();
        if empty_is_unset || (braced && self.eat(b"-")) {
            (depth < MAX_NESTING).then_some(())?;
            default = self.word(depth + 1, in_quotes)?;
        }
        (!braced || self.eat(b"}")).then_some(Piece::Variable { name, default, empty_is_unset })
    }

    fn eat(&mut self, prefix: &[u8]) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &[u8] {
        let length = self.rest.iter().take_while(|&&byte| wanted(byte)).count();
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }
}

fn is_blank(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}
