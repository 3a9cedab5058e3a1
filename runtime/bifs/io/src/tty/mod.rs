//! `prim_tty`: standard input and output, and the terminal.

mod capabilities;
mod otp27;

use std::os::fd::AsFd;
use std::sync::Arc;

use beamc_ports::errno_atom;
use beamc_sys::descriptor::{self, Foreign};
use beamc_sys::errno::Errno;
use beamc_sys::{env, terminal};
use beamc_term::{Atom, OwnedTerm, Term, atom, iolist};
use beamc_vm::{Bif, Cx, OrBadarg, Stop, natives};
use parking_lot::Mutex;
use unicode_width::UnicodeWidthChar;

use crate::files::with_iovec;
use crate::posix::{Answer, Status, answer, status};

natives! {
    "prim_tty" {
        "isatty"/1 => is_terminal,
        "tty_create"/1 => create,
        "tty_init"/2 => set_mode,
        "tty_encoding"/1 => encoding,
        "tty_is_open"/2 => is_open,
        "tty_window_size"/1 => window_size,
        "tty_select"/2 => select,
        "setlocale"/1 => is_locale_utf8,
        "read_nif"/3 => read,
        "write_nif"/2 => write,
        "isprint"/1 => is_printable,
        "sizeof_wchar"/0 => wide_character_size,
        "wcwidth"/1 => character_width,
        "wcswidth"/1 => string_width,
    }
}

const LONGEST_READ: usize = 1024;

/// Standard input, with standard output or standard error.
struct Tty {
    output: Foreign,
    /// Whether it has put the terminal in raw mode.
    is_raw: Mutex<bool>,
}

fn tty(handle: Term<'_>) -> Bif<&Tty> {
    handle.as_resource().or_badarg()
}

fn stream(name: Term<'_>) -> Bif<Foreign> {
    match name {
        _ if name == atom!("stdin") => Ok(Foreign::STDIN),
        _ if name == atom!("stdout") => Ok(Foreign::STDOUT),
        _ if name == atom!("stderr") => Ok(Foreign::STDERR),
        _ => Err(Stop::BADARG),
    }
}

fn is_terminal<'p>(_: &Cx<'p>, name: Term<'p>) -> Bif<Atom> {
    Ok(terminal::is_terminal(stream(name)?).map_or_else(errno_atom, Atom::from))
}

fn create<'p>(cx: &Cx<'p>, output: Term<'p>) -> Bif<(Atom, Term<'p>)> {
    let output = Some(stream(output)?).filter(|&output| output != Foreign::STDIN).or_badarg()?;
    Ok((atom!("ok"), cx.heap().resource(Arc::new(Tty { output, is_raw: Mutex::new(false) }))))
}

fn set_mode<'p>(cx: &Cx<'p>, handle: Term<'p>, options: Term<'p>) -> Bif<Status> {
    let input =
        options.as_map().and_then(|options| options.get(atom!("input").term())).or_badarg()?;
    Ok(set_raw(cx, tty(handle)?, input == atom!("raw")))
}

/// The terminal is restored when the calling process exits.
fn set_raw(cx: &Cx<'_>, tty: &Tty, raw: bool) -> Status {
    let mut is_raw = tty.is_raw.lock();
    if !raw {
        if std::mem::take(&mut *is_raw) {
            terminal::restore();
        }
    } else if terminal::make_raw(tty.output).is_err() {
        return status(Err(Errno::NOTSUP));
    } else if !std::mem::replace(&mut *is_raw, true) {
        cx.on_exit(|| _ = terminal::restore());
    }
    status(Ok(()))
}

fn encoding<'p>(_: &Cx<'p>, _: Term<'p>) -> Bif<Atom> {
    Ok(atom!("utf8"))
}

fn is_locale_utf8<'p>(_: &Cx<'p>, _: Term<'p>) -> Bif<bool> {
    Ok(env::locale_is_utf8() == Some(true))
}

fn is_open<'p>(_: &Cx<'p>, _: Term<'p>, name: Term<'p>) -> Bif<bool> {
    Ok(descriptor::has_hung_up(stream(name)?.as_fd()) == Ok(false))
}

fn window_size<'p>(_: &Cx<'p>, handle: Term<'p>) -> Bif<Answer<(i32, i32)>> {
    let output = tty(handle)?.output;
    let size = terminal::size(Foreign::STDIN).or_else(|_| terminal::size(output));
    let known = |count: u16| if count == 0 { -1 } else { count.into() };
    let size = size.ok().filter(|&size| size != (0, 0)).ok_or(Errno::NOTSUP);
    Ok(answer(size.map(|(columns, rows)| (known(columns), known(rows)))))
}

/// The caller gets a message when there is input.
fn select<'p>(cx: &Cx<'p>, handle: Term<'p>, tag: Term<'p>) -> Bif<Atom> {
    let message = cx.heap().make((atom!("select"), handle, tag, atom!("ready_input")));
    beamc_ports::send_on_standard_input(cx.pid(), OwnedTerm::lasting(message));
    Ok(atom!("ok"))
}

fn read<'p>(cx: &Cx<'p>, handle: Term<'p>, tag: Term<'p>, limit: Term<'p>) -> Bif<Term<'p>> {
    let (input, heap, mut bytes) = (Foreign::STDIN, cx.heap(), Vec::new());
    let limit = limit.as_int::<usize>().or_badarg()?.min(LONGEST_READ);
    // Another program may have taken the input since it was announced.
    let result = match descriptor::is_readable(input.as_fd()) {
        true => descriptor::read_more(input.as_fd(), &mut bytes, limit),
        false => Err(Errno::AGAIN),
    };
    Ok(match result {
        Ok(0) => heap.make((atom!("error"), atom!("closed"))),
        Ok(_) | Err(Errno::AGAIN | Errno::INTR) => {
            heap.make((select(cx, handle, tag)?, heap.binary(&bytes)))
        }
        Err(error) => heap.make((atom!("error"), (atom!("read"), errno_atom(error)))),
    })
}

fn write<'p>(_: &Cx<'p>, handle: Term<'p>, iovec: Term<'p>) -> Bif<Status> {
    let output = tty(handle)?.output;
    with_iovec(iovec, |parts| status(descriptor::write_all(output.as_fd(), parts, None)))
}

fn is_printable<'p>(_: &Cx<'p>, byte: Term<'p>) -> Bif<bool> {
    Ok(matches!(byte.as_int::<i32>().or_badarg()? as u8, b' '..=b'~'))
}

fn wide_character_size(_: &Cx<'_>) -> Bif<usize> {
    Ok(size_of::<char>())
}

fn width(code: u32) -> Option<usize> {
    if code == 0 { Some(0) } else { char::from_u32(code)?.width() }
}

fn not_printable<'p>(cx: &Cx<'p>) -> Term<'p> {
    cx.heap().make((atom!("error"), atom!("not_printable")))
}

fn character_width<'p>(cx: &Cx<'p>, code: Term<'p>) -> Bif<Term<'p>> {
    let width = width(code.as_int::<i32>().or_badarg()? as u32);
    Ok(width.map_or_else(|| not_printable(cx), |width| cx.heap().make(width)))
}

/// Takes native UTF-32.
fn string_width<'p>(cx: &Cx<'p>, string: Term<'p>) -> Bif<Term<'p>> {
    let bytes = iolist::bytes(string).or_badarg()?;
    let codes = bytes.as_chunks().0.iter().map(|&code| u32::from_ne_bytes(code));
    let total: Option<usize> = codes.take_while(|&code| code != 0).map(width).sum();
    Ok(total.map_or_else(|| not_printable(cx), |total| cx.heap().make((atom!("ok"), total))))
}
