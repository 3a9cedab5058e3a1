//! Terms as `erlang:display/1` shows them. Atoms come out in UTF-8 and strings in Latin-1.

use std::fmt;
use std::io::{self, Write};

use crate::number::{FloatFormat, FloatText, Integer, with_integer_text};
use crate::{Atom, Bits, ExternalPid, ExternalPort, Fun, Node, Term, View};

impl Term<'_> {
    /// The text of the term. One that is longer than `limit` bytes is cut there and ends in `... `.
    pub fn printed(self, limit: usize) -> Vec<u8> {
        let mut out = Vec::new();
        let mut pending = vec![Work::Term(self)];
        while let Some(work) = pending.pop() {
            work.print(&mut out, &mut pending).expect("a vector takes any bytes");
            if out.len() > limit {
                out.truncate(limit);
                out.extend_from_slice(b"... ");
                break;
            }
        }
        out
    }
}

impl fmt::Display for Term<'_> {
    /// A precision limits the length.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.printed(f.precision().unwrap_or(usize::MAX))))
    }
}

impl fmt::Debug for Term<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

enum Work<'h> {
    Term(Term<'h>),
    Text(&'static str),
    /// What follows an element of a list.
    Tail(Term<'h>),
}

impl<'h> Work<'h> {
    fn print(self, out: &mut Vec<u8>, pending: &mut Vec<Work<'h>>) -> io::Result<()> {
        match self {
            Work::Term(term) => return print_term(term, out, pending),
            Work::Text(text) => out.extend_from_slice(text.as_bytes()),
            Work::Tail(tail) => match tail.as_cons() {
                Some((head, tail)) => {
                    pending.extend([Work::Tail(tail), Work::Term(head), Work::Text(",")])
                }
                None if tail.is_nil() => out.push(b']'),
                None => pending.extend([Work::Text("]"), Work::Term(tail), Work::Text("|")]),
            },
        }
        Ok(())
    }
}

fn print_term<'h>(
    term: Term<'h>,
    out: &mut Vec<u8>,
    pending: &mut Vec<Work<'h>>,
) -> io::Result<()> {
    // `parts` has a comma before each element, of which the first is dropped.
    let mut enclose = |open, parts: Vec<Work<'h>>| {
        pending.push(Work::Text("}"));
        pending.extend(parts.into_iter().skip(1).rev());
        pending.push(Work::Text(open));
    };
    match term.view() {
        View::Tuple(elements) => {
            enclose(
                "{",
                elements.iter().flat_map(|&term| [Work::Text(","), Work::Term(term)]).collect(),
            );
        }
        View::Map(map) => {
            let pair = |(key, value)| {
                [Work::Text(","), Work::Term(key), Work::Text("=>"), Work::Term(value)]
            };
            enclose("#{", map.iter().flat_map(pair).collect());
        }
        View::Record(record) => {
            let definition = record.definition();
            let pair = |(&field, &value)| {
                [Work::Text(","), Work::Term(field), Work::Text("="), Work::Term(value)]
            };
            enclose("{", definition.fields().iter().zip(record.values()).flat_map(pair).collect());
            let (module, name) = (Work::Term(definition.module()), Work::Term(definition.name()));
            pending.extend([name, Work::Text(":"), module, Work::Text("#")]);
        }
        View::Cons(head, tail) => match printable_string(term) {
            Some(text) => print_string(&text, out),
            None => pending.extend([Work::Tail(tail), Work::Term(head), Work::Text("[")]),
        },
        View::Nil => out.extend_from_slice(b"[]"),
        View::Small(_) | View::Big(_) => {
            let value = Integer::of(term).expect("an integer");
            with_integer_text(value, 10, |text| out.extend_from_slice(text));
        }
        View::Float(value) => {
            let format = FloatFormat::Scientific { decimals: 6 };
            FloatText::with(value, format, |text| out.extend_from_slice(text))
                .expect("six decimals fit");
        }
        View::Atom(atom) => print_atom(atom, out)?,
        View::Bits(bits) => print_bits(bits, out)?,
        View::Fun(fun) => print_fun(fun, out)?,
        View::Pid(pid) => print_pid(pid.external(), out)?,
        View::ExternalPid(pid) => print_pid(pid, out)?,
        View::Port(port) => print_port(port.external(), out)?,
        View::ExternalPort(port) => print_port(port, out)?,
        View::Reference(reference) => {
            crate::external::resources::remember(term);
            print_reference(Node::local(), &reference.numbers(), out)?;
        }
        View::ExternalReference(reference) => {
            print_reference(reference.node, reference.numbers, out)?
        }
    }
    Ok(())
}

fn printable_string(list: Term<'_>) -> Option<Vec<u8>> {
    let printable = |&byte: &u8| !char::from(byte).is_control() || b"\n\t\r".contains(&byte);
    list.try_items().map(|item| item.ok()?.as_int().filter(printable)).collect()
}

fn print_string(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for &byte in text {
        match byte {
            b'\n' => out.extend_from_slice(b"\\n"),
            b'"' => out.extend_from_slice(b"\\\""),
            _ => out.push(byte),
        }
    }
    out.push(b'"');
}

fn print_atom(atom: Atom, out: &mut Vec<u8>) -> io::Result<()> {
    let name = atom.name();
    let is_lower = |c| matches!(c, 'a'..='z' | 'ß'..='ÿ') && c != '÷';
    let is_upper = |c| matches!(c, 'A'..='Z' | 'À'..='Þ') && c != '×';
    let is_word = |c: char| is_lower(c) || is_upper(c) || c.is_ascii_digit() || c == '_';
    if name.starts_with(is_lower) && name.chars().all(is_word) {
        return out.write_all(name.as_bytes());
    }
    out.push(b'\'');
    for character in name.chars() {
        match "'\\\n\x0c\t\r\x08\x0b".find(character) {
            Some(index) => out.extend([b'\\', b"'\\nftrbv"[index]]),
            None if character.is_control() && character != '\x7f' => {
                write!(out, "\\{:03o}", u32::from(character))?;
            }
            None => write!(out, "{character}")?,
        }
    }
    out.write_all(b"'")
}

fn print_bits(bits: Bits<'_>, out: &mut Vec<u8>) -> io::Result<()> {
    let bytes = bits.bytes();
    out.extend_from_slice(b"<<");
    if bits.is_binary()
        && !bytes.is_empty()
        && bytes.iter().all(|byte| (b' '..=b'~').contains(byte))
    {
        print_string(&bytes, out);
    } else {
        for (index, byte) in bytes.iter().enumerate() {
            let separator = if index == 0 { "" } else { "," };
            match bits.bit_len() - index * 8 {
                count @ ..8 => write!(out, "{separator}{}:{count}", byte >> (8 - count))?,
                _ => write!(out, "{separator}{byte}")?,
            }
        }
    }
    out.write_all(b">>")
}

fn print_fun(fun: Fun<'_>, out: &mut Vec<u8>) -> io::Result<()> {
    if !fun.is_external() {
        let (module, entry) = (fun.module().name(), fun.entry);
        return write!(out, "#Fun<{module}.{}.{}>", entry.index, entry.old_unique as i32);
    }
    out.extend_from_slice(b"fun ");
    print_atom(fun.module(), out)?;
    out.push(b':');
    print_atom(fun.function(), out)?;
    write!(out, "/{}", fun.arity())
}

fn print_pid(pid: ExternalPid, out: &mut Vec<u8>) -> io::Result<()> {
    write!(out, "<{}.{}.{}>", pid.node.printed_number(), pid.id, pid.serial)
}

fn print_port(port: ExternalPort, out: &mut Vec<u8>) -> io::Result<()> {
    write!(out, "#Port<{}.{}>", port.node.printed_number(), port.id)
}

fn print_reference(node: Node, numbers: &[u32], out: &mut Vec<u8>) -> io::Result<()> {
    write!(out, "#Ref<{}", node.printed_number())?;
    numbers.iter().rev().try_for_each(|number| write!(out, ".{number}"))?;
    out.write_all(b">")
}
