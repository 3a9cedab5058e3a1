//! Reads the outline of an .app, .rel or sys.config file without starting a VM.
//!
//! Atoms, strings, lists and tuples are decoded. Any other term becomes [`OTHER`]: it is checked
//! only for balance, and is read in earnest by OTP, from the same text, at run time.

use anyhow::{Result, anyhow};
use beamc_etf::Value;

use crate::limits::check_term_size;

const OTHER: Value = Value::Int(-1);
const MAX_DEPTH: usize = 200;

/// The first term of the file.
pub fn outline(bytes: &[u8]) -> Result<Value> {
    check_term_size(bytes.len())?;
    let text = match declares_latin1(bytes) {
        true => bytes.iter().copied().map(char::from).collect(),
        false => String::from_utf8_lossy(bytes),
    };
    let mut reader = Reader { rest: &text, too_deep: false };
    let term = reader.term(0).filter(|_| reader.eat("."));
    term.ok_or_else(|| {
        let line = 1 + text[..text.len() - reader.rest.len()].matches('\n').count();
        match reader.rest.chars().next() {
            _ if reader.too_deep => {
                anyhow!("line {line} nests terms over {MAX_DEPTH} deep, which is the limit")
            }
            None => {
                anyhow!("it ends too soon; the term needs its closing brackets and a final dot")
            }
            Some('\u{feff}') => anyhow!(
                "it starts with a byte order mark, which Erlang rejects; save it without one"
            ),
            Some('\u{fffd}' | '\0') => anyhow!("line {line} is not UTF-8; save the file as UTF-8"),
            Some(character) => anyhow!("line {line} has a syntax error before {character:?}"),
        }
    })
}

/// Whether a comment in the first two lines says so, as in `%% coding: latin-1`.
fn declares_latin1(bytes: &[u8]) -> bool {
    bytes.split(|&byte| byte == b'\n').take(2).any(|line| {
        let line = String::from_utf8_lossy(line).to_ascii_lowercase().replace([' ', '-'], "");
        let comment = line.split_once('%').unwrap_or_default().1;
        comment.contains("coding:latin1") || comment.contains("coding=latin1")
    })
}

struct Reader<'a> {
    rest: &'a str,
    too_deep: bool,
}

impl<'a> Reader<'a> {
    /// Operators and adjacent strings join pieces into one term.
    fn term(&mut self, depth: usize) -> Option<Value> {
        let mut term = self.piece(depth)?;
        loop {
            if ["=>", "|", ":", "/", "-"].iter().any(|operator| self.eat(operator)) {
                self.piece(depth)?;
                term = OTHER;
            } else if self.rest.starts_with('"') {
                let start = match term {
                    Value::Nil => Vec::new(),
                    Value::List(characters, _) => characters,
                    _ => return None,
                };
                term = Value::list_with_tail(start, self.piece(depth)?);
            } else {
                return Some(term);
            }
        }
    }

    fn piece(&mut self, depth: usize) -> Option<Value> {
        self.too_deep = depth > MAX_DEPTH;
        (!self.too_deep).then_some(())?;
        if self.eat("{") {
            self.sequence("}", depth).map(Value::tuple)
        } else if self.eat("[") {
            self.sequence("]", depth).map(Value::list)
        } else if self.eat("#") {
            self.piece(depth + 1).and(Some(OTHER))
        } else if self.eat("<<") {
            self.sequence(">>", depth).and(Some(OTHER))
        } else if self.eat("(") {
            self.sequence(")", depth).and(Some(OTHER))
        } else if self.eat("-") || self.eat("+") {
            self.piece(depth + 1).and(Some(OTHER))
        } else if self.eat("'") {
            self.quoted('\'', true).map(Value::atom)
        } else if self.rest.starts_with('"') {
            self.string(true).map(|text| Value::string(&text))
        } else if self.eat("~") {
            self.sigil().and(Some(OTHER))
        } else if self.eat("$") {
            let escaped = self.next()? == '\\';
            if escaped && self.next()? == '^' {
                self.next()?;
            } else if escaped && self.rest.starts_with('{') {
                self.quoted('}', false)?;
            }
            self.take_while(|c| escaped && (c.is_ascii_hexdigit()));
            Some(OTHER)
        } else if self.rest.starts_with(|c: char| c.is_ascii_digit()) {
            let number = self.take_while(|c| c.is_ascii_alphanumeric() || "_#.+".contains(c));
            (!number.ends_with('.')).then_some(OTHER)
        } else if self.rest.starts_with(char::is_lowercase) {
            match self.take_while(|c| c.is_alphanumeric() || "_@".contains(c)) {
                "fun" => self.piece(depth + 1).and(Some(OTHER)),
                name => Some(Value::atom(name)),
            }
        } else {
            None
        }
    }

    fn sequence(&mut self, close: &str, depth: usize) -> Option<Vec<Value>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            (items.is_empty() || self.eat(",")).then_some(())?;
            items.push(self.term(depth + 1)?);
        }
        Some(items)
    }

    fn string(&mut self, escapes: bool) -> Option<String> {
        if self.rest.starts_with("\"\"\"") {
            let fence = self.take_while(|c| c == '"');
            let (text, rest) = self.rest.split_once(fence)?;
            self.rest = rest;
            return Some(text.trim().to_owned());
        }
        self.next();
        self.quoted('"', escapes)
    }

    fn sigil(&mut self) -> Option<String> {
        let escapes = !self.take_while(char::is_alphabetic).starts_with(char::is_uppercase);
        if self.rest.starts_with('"') {
            return self.string(escapes);
        }
        let open = self.next()?;
        let close = "([{<".find(open).map_or(open, |index| char::from(b")]}>"[index]));
        self.quoted(close, escapes)
    }

    /// An escape stands for the character after the backslash, which is right for names.
    fn quoted(&mut self, close: char, escapes: bool) -> Option<String> {
        let mut text = String::new();
        loop {
            match self.next()? {
                character if character == close => return Some(text),
                '\\' if escapes => text.push(self.next()?),
                character => text.push(character),
            }
        }
    }

    /// Skips blanks and comments first.
    fn eat(&mut self, token: &str) -> bool {
        let blank = |c: char| matches!(c, '\u{1}'..=' ' | '\u{80}'..='\u{a0}');
        self.take_while(blank);
        while self.rest.starts_with('%') {
            self.take_while(|c| c != '\n');
            self.take_while(blank);
        }
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) =
            self.rest.split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terms_that_are_not_needed_do_not_hide_those_that_are() {
        let text = r##"%% a "comment
            {[#{a => <<"}"/utf8, 1:3>>}, $}, $\", $%, $\x{41}, -1.5e-3, 16#ff, fun m:f/1, ~S"\", ~[a"], [a|b]],
             'it\'s', "1." % more
             "0"}."##;
        let term = outline(text.as_bytes()).unwrap();
        assert_eq!(term.as_tuple().unwrap()[1..], [Value::atom("it's"), Value::string("1.0")]);
    }

    #[test]
    fn errors_name_the_line() {
        let error = |text: &str| outline(text.as_bytes()).unwrap_err().to_string();
        assert_eq!(error("{a,\n[b c]}."), "line 2 has a syntax error before 'c'");
        assert_eq!(error("{a,\n\n[b,]}."), "line 3 has a syntax error before ']'");
        assert!(error("{a, b}").contains("final dot"));
        assert!(error(&"[".repeat(100_000)).contains("over 200 deep"));
        assert!(error(&" ".repeat(16_000_001)).contains("over 16 MB"));
    }

    #[test]
    fn latin1_is_read_where_it_is_declared() {
        let term = outline(b"%% -*- coding: Latin-1 -*-\r\n{caf\xe9, \"\xe9\"}.").unwrap();
        assert_eq!(term, Value::tuple([Value::atom("café"), Value::string("é")]));
        assert!(outline(b"{caf\xe9}.").unwrap_err().to_string().contains("not UTF-8"));
    }

    /// This would take hours if each piece copied those before it.
    #[test]
    fn a_string_may_have_many_pieces() {
        let term = outline(("\"ab\" ".repeat(200_000) + ".").as_bytes()).unwrap();
        assert_eq!(term.as_list().unwrap().len(), 400_000);
    }
}
