//! Making and inspecting funs.

use beamc_term::{Atom, Fun, Pid, Term, atom};
use beamc_vm::{Bif, Cx, Stop, code, natives};

natives! {
    "erlang" {
        "make_fun"/3 => make_fun,
        "fun_info"/2 => fun_info,
        "fun_info_mfa"/1 => fun_info_mfa,
    }
}

fn make_fun<'p>(_: &Cx<'p>, module: Atom, function: Atom, arity: u8) -> Bif<Term<'p>> {
    Ok(code::fun_of(code::export_or_stub(module, function, arity)))
}

/// As on BEAM, a local fun has a name only while its code is loaded.
fn name(fun: Fun<'_>) -> Term<'static> {
    let is_loaded = || code::is_defined(fun.entry) && !crate::purging::is_held_up(fun.entry);
    if fun.is_external() || is_loaded() { fun.function().term() } else { Term::NIL }
}

fn fun_info<'p>(cx: &Cx<'p>, fun: Fun<'p>, key: Atom) -> Bif<(Atom, Term<'p>)> {
    let value = match (key.name(), fun.checksum()) {
        ("module", _) => fun.module().term(),
        ("name", _) => name(fun),
        ("arity", _) => cx.make(fun.arity()),
        ("env", _) => cx.make(fun.captured),
        ("type", None) => atom!("external").term(),
        ("type", Some(_)) => atom!("local").term(),
        ("pid" | "index" | "new_index" | "uniq" | "new_uniq" | "refc", None) => {
            atom!("undefined").term()
        }
        // OTP 28 no longer records these two, and gives the same for every fun.
        ("pid", Some(_)) => Pid::new(0).term(),
        ("refc", Some(_)) => Term::small(1),
        ("index" | "new_index", Some(_)) => cx.make(fun.entry.index),
        ("uniq", Some(_)) => cx.make(fun.entry.old_unique),
        ("new_uniq", Some(md5)) => cx.binary(md5),
        _ => return Err(Stop::BADARG),
    };
    Ok((key, value))
}

fn fun_info_mfa<'p>(_: &Cx<'p>, fun: Fun<'p>) -> Bif<(Atom, Term<'p>, usize)> {
    Ok((fun.module(), name(fun), fun.arity()))
}
