//! Printing that goes around the I/O system.

use std::io::{self, Write};

use beamc_sys::errno;
use beamc_term::{Atom, Term, atom};
use beamc_vm::{Bif, Cx, OrBadarg, Stop, natives};

use crate::text;

natives! {
    "erlang" {
        "display"/1 => display,
        "display_string"/2 => display_string,
    }
    "erts_internal" {
        "term_to_string"/2 => term_to_string,
    }
}

fn write_now(mut stream: impl Write, bytes: &[u8]) -> io::Result<()> {
    stream.write_all(bytes)?;
    stream.flush()
}

/// As on BEAM, output that cannot be written is lost without an error.
fn display<'p>(_: &Cx<'p>, term: Term<'p>) -> Bif<bool> {
    let mut line = term.printed(usize::MAX);
    line.extend_from_slice(b"\r\n");
    _ = write_now(io::stdout().lock(), &line);
    Ok(true)
}

fn display_string<'p>(cx: &Cx<'p>, device: Atom, string: Term<'p>) -> Bif<bool> {
    let from_list =
        || string.try_items().map(|item| text::character(item.ok()?)).collect::<Option<String>>();
    let bytes =
        string.as_binary().or_else(|| Some(from_list()?.into_bytes().into())).or_badarg()?;
    let written = if device == atom!("stdout") {
        write_now(io::stdout().lock(), &bytes)
    } else if device == atom!("stderr") {
        write_now(io::stderr().lock(), &bytes)
    } else {
        return Err(Stop::BADARG);
    };
    written.map(|()| true).map_err(|error| {
        Atom::intern(errno::name(errno::of(error)))
            .map_or(Stop::SYSTEM_LIMIT, |name| cx.badarg_because(name))
    })
}

fn term_to_string<'p>(cx: &Cx<'p>, term: Term<'p>, limit: Term<'p>) -> Bif<Term<'p>> {
    let limit = match limit.as_int::<i32>() {
        Some(limit @ 2..) => limit as usize,
        None if limit == atom!("undefined") => usize::MAX,
        _ => return Err(Stop::BADARG),
    };
    Ok(cx.heap().byte_list(&term.printed(limit), Term::NIL))
}
