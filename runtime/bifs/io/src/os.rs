//! The environment, the process id and signals.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use beamc_sys::env;
use beamc_sys::signal::Action;
use beamc_term::{Atom, Term, atom};
use beamc_vm::{Bif, Cx, OrBadarg, natives};

use crate::names::{decode_leniently, encode_string};

natives! {
    "os" {
        "env"/0 => all_variables,
        "getenv"/1 => get_variable,
        "putenv"/2 => set_variable,
        "unsetenv"/1 => remove_variable,
        "getpid"/0 => process_id,
        "set_signal"/2 => set_signal,
    }
}

pub fn variable_value(value: Term<'_>) -> Option<OsString> {
    encode_string(value).map(OsString::from_vec)
}

pub fn variable_name(name: Term<'_>) -> Option<OsString> {
    variable_value(name).filter(|name| !name.as_bytes().contains(&b'='))
}

fn all_variables<'p>(cx: &Cx<'p>) -> Bif<Term<'p>> {
    let string = |text: OsString| decode_leniently(cx.heap(), text.as_bytes());
    Ok(cx.heap().list(env::all().into_iter().map(|(name, value)| (string(name), string(value)))))
}

fn get_variable<'p>(cx: &Cx<'p>, name: Term<'p>) -> Bif<Term<'p>> {
    let value = env::get(variable_name(name).or_badarg()?);
    Ok(value.map_or(Term::FALSE, |value| decode_leniently(cx.heap(), value.as_bytes())))
}

fn set_variable<'p>(_: &Cx<'p>, name: Term<'p>, value: Term<'p>) -> Bif<bool> {
    env::set(variable_name(name).or_badarg()?, variable_value(value).or_badarg()?);
    Ok(true)
}

fn remove_variable<'p>(_: &Cx<'p>, name: Term<'p>) -> Bif<bool> {
    env::remove(variable_name(name).or_badarg()?);
    Ok(true)
}

fn process_id<'p>(cx: &Cx<'p>) -> Bif<Term<'p>> {
    Ok(cx.heap().string(&std::process::id().to_string()))
}

fn set_signal<'p>(cx: &Cx<'p>, signal: Term<'p>, action: Term<'p>) -> Bif<Atom> {
    let action = match action {
        _ if action == atom!("default") => Action::Default,
        _ if action == atom!("ignore") => Action::Ignore,
        _ if action == atom!("handle") => Action::Handle,
        _ => return Err(cx.badarg_because(atom!("badopt"))),
    };
    beamc_ports::set_signal(signal.as_atom().or_badarg()?, action)
        .then_some(atom!("ok"))
        .or_badarg()
}
