//! What `prim_tty` has only in OTP 27, where the reader of the terminal also gets its signals.

use std::collections::VecDeque;

use beamc_term::{Atom, OwnedTerm, Term, atom};
use beamc_vm::{Bif, Cx, OrBadarg, natives};
use parking_lot::Mutex;

use super::{LONGEST_READ, set_raw, tty};
use crate::posix::Status;

natives! {
    "prim_tty" {
        "tty_create"/0 => create,
        "tty_init"/3 => set_mode,
        "tty_set"/1 => set_mode_again,
        "tty_select"/3 => select,
        "tty_read_signal"/2 => read_signal,
        "read_nif"/2 => read,
    }
}

/// Those that have been announced and not yet read.
static SIGNALS: Mutex<VecDeque<Atom>> = Mutex::new(VecDeque::new());

fn create<'p>(cx: &Cx<'p>) -> Bif<(Atom, Term<'p>)> {
    super::create(cx, atom!("stdout").term())
}

fn set_mode<'p>(cx: &Cx<'p>, handle: Term<'p>, _: Atom, options: Term<'p>) -> Bif<Status> {
    let canonical = options.as_map().or_badarg()?.get(atom!("canon").term());
    Ok(set_raw(cx, tty(handle)?, canonical == Some(Term::FALSE)))
}

/// Another program may have changed the mode while this one was stopped.
fn set_mode_again<'p>(cx: &Cx<'p>, handle: Term<'p>) -> Bif<Status> {
    let tty = tty(handle)?;
    let is_raw = *tty.is_raw.lock();
    Ok(set_raw(cx, tty, is_raw))
}

fn select<'p>(cx: &Cx<'p>, handle: Term<'p>, signal_tag: Term<'p>, tag: Term<'p>) -> Bif<Atom> {
    let message = cx.make((atom!("select"), handle, signal_tag, atom!("ready_input")));
    let (reader, message) = (cx.pid(), OwnedTerm::lasting(message));
    beamc_ports::divert_terminal_signals(move |signal| {
        let name = if signal == atom!("sigcont") { atom!("cont") } else { atom!("winch") };
        SIGNALS.lock().push_back(name);
        beamc_vm::send(reader, message.term());
    });
    super::select(cx, handle, tag)
}

fn read_signal<'p>(_: &Cx<'p>, _: Term<'p>, _: Term<'p>) -> Bif<(Atom, Atom)> {
    Ok((atom!("ok"), SIGNALS.lock().pop_front().or_badarg()?))
}

fn read<'p>(cx: &Cx<'p>, handle: Term<'p>, tag: Term<'p>) -> Bif<Term<'p>> {
    super::read(cx, handle, tag, cx.make(LONGEST_READ))
}
