//! `erl_ddll`. An executable has its built-in drivers and can load no others.

use beamc_ports::BUILT_IN_DRIVERS;
use beamc_term::{Atom, Reference, Term, atom};
use beamc_vm::{Bif, Cx, OrBadarg, Stop, natives};

use crate::names::encode_argument;

natives! {
    "erl_ddll" {
        "loaded_drivers"/0 => loaded_drivers,
        "try_load"/3 => try_load,
        "try_unload"/2 => try_unload,
        "info"/2 => info,
        "monitor"/2 => monitor,
        "demonitor"/1 => demonitor,
        "format_error_int"/1 => format_error,
    }
}

/// ERTS's number for a library that the system could not open.
const CANNOT_OPEN: i32 = -10;

fn is_built_in(name: Term<'_>) -> Bif<bool> {
    let name = encode_argument(name).or_badarg()?;
    Ok(BUILT_IN_DRIVERS.iter().any(|driver| name == *driver))
}

fn loaded_drivers<'p>(cx: &Cx<'p>) -> Bif<(Atom, [Term<'p>; BUILT_IN_DRIVERS.len()])> {
    Ok((atom!("ok"), BUILT_IN_DRIVERS.map(|name| cx.heap().string(name))))
}

fn try_load<'p>(
    cx: &Cx<'p>,
    path: Term<'p>,
    name: Term<'p>,
    options: Term<'p>,
) -> Bif<(Atom, Term<'p>)> {
    encode_argument(path).and(options.list_length()).or_badarg()?;
    let reason = match is_built_in(name)? {
        true => atom!("linked_in_driver").term(),
        false => cx.heap().make((atom!("open_error"), CANNOT_OPEN)),
    };
    Ok((atom!("error"), reason))
}

fn try_unload<'p>(_: &Cx<'p>, name: Term<'p>, options: Term<'p>) -> Bif<(Atom, Atom)> {
    options.list_length().or_badarg()?;
    Ok((
        atom!("error"),
        if is_built_in(name)? { atom!("linked_in_driver") } else { atom!("not_loaded") },
    ))
}

fn info<'p>(_: &Cx<'p>, name: Term<'p>, item: Term<'p>) -> Bif<Atom> {
    match item.as_atom().filter(|_| is_built_in(name).unwrap_or(false)).or_badarg()?.name() {
        "linked_in_driver" => Ok(true.into()),
        "permanent" => Ok(false.into()),
        "processes" | "driver_options" | "port_count" | "awaiting_load" | "awaiting_unload" => {
            Ok(atom!("linked_in_driver"))
        }
        _ => Err(Stop::BADARG),
    }
}

/// No driver ever comes or goes, so each monitor fires at once.
fn monitor<'p>(cx: &Cx<'p>, kind: Term<'p>, item: Term<'p>) -> Bif<Reference> {
    let [name, event] = item.as_array().filter(|_| kind == atom!("driver")).or_badarg()?;
    let events = [atom!("loaded"), atom!("unloaded"), atom!("unloaded_only")];
    events.into_iter().find(|&known| event == known).or_badarg()?;
    let (tag, state) = match is_built_in(name)? {
        true => (atom!("UP"), atom!("permanent")),
        false => (atom!("DOWN"), atom!("unloaded")),
    };
    let reference = Reference::unique();
    cx.send(cx.pid(), cx.heap().make((tag, reference, kind, name, state)));
    Ok(reference)
}

fn demonitor<'p>(_: &Cx<'p>, reference: Term<'p>) -> Bif<bool> {
    reference.as_reference().map(|_| true).or_badarg()
}

fn format_error<'p>(cx: &Cx<'p>, reason: Term<'p>) -> Bif<Term<'p>> {
    let text = match reason.as_array() {
        Some([tag, _]) if tag == atom!("open_error") => {
            "a static executable built by beamc cannot load drivers"
        }
        _ if reason == atom!("linked_in_driver") => {
            "Driver is statically linked and cannot be loaded/unloaded"
        }
        _ if reason == atom!("not_loaded") => "DDLL driver is not loaded",
        _ => return Err(Stop::BADARG),
    };
    Ok(cx.heap().string(text))
}
