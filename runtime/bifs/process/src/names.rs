//! Registered names.

use beamc_term::{Atom, Term, atom};
use beamc_vm::names::{self, RegisterError};
use beamc_vm::{Bif, Cx, OrBadarg, Peer};

beamc_vm::natives! {
    "erlang" {
        "register"/2 => register,
        "registered"/0 => registered,
        "unregister"/1 => unregister,
        "whereis"/1 => whereis,
    }
}

fn register(cx: &Cx<'_>, name: Atom, peer: Peer) -> Bif<bool> {
    if name == atom!("undefined") {
        return Err(cx.badarg_because(atom!("none")));
    }
    names::register(name, peer).map(|()| true).map_err(|error| {
        cx.badarg_because(match error {
            RegisterError::NotAlive => atom!("notalive"),
            RegisterError::AlreadyNamed => atom!("registered_name"),
            RegisterError::NameTaken => atom!("none"),
        })
    })
}

fn registered<'p>(cx: &Cx<'p>) -> Bif<Term<'p>> {
    Ok(cx.list(names::registered()))
}

fn unregister(_: &Cx<'_>, name: Atom) -> Bif<bool> {
    names::unregister(name).then_some(true).or_badarg()
}

fn whereis(_: &Cx<'_>, name: Atom) -> Bif<Term<'static>> {
    Ok(names::whereis(name).map_or(atom!("undefined").term(), Peer::term))
}
