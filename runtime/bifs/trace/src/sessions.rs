//! Creating and destroying trace sessions, and the terms that stand for them.

use std::sync::Arc;
use std::time::Duration;

use beamc_term::{Atom, Term, atom};
use beamc_trace::{Session, Tracer};
use beamc_vm::{Bif, Cx, FromTerm, OrBadarg, Stop, timer};

use crate::watching;

beamc_vm::natives! {
    "erts_internal" {
        "trace_session_create"/3 => create,
        "trace_session_destroy"/1 => destroy,
    }
}

/// The session lasts for as long as any term refers to this.
struct Handle(Arc<Session>);

impl Drop for Handle {
    fn drop(&mut self) {
        // This may be in the middle of a collection.
        let session = self.0.clone();
        timer::call_after(Duration::ZERO, move || _ = end(&session));
    }
}

fn end(session: &Arc<Session>) -> bool {
    session.destroy().then(|| watching::forget(session)).is_some()
}

/// `None` if the term is no session, and `Some(None)` if it names one that has ended.
fn parse(term: Term<'_>, takes_weak: bool) -> Option<Option<Arc<Session>>> {
    let [first, _] = term.as_array()?;
    if let Some(Handle(session)) = first.as_resource() {
        return Some(Some(session.clone()).filter(|session| session.is_alive()));
    }
    let heap = beamc_term::Heap::new();
    let find = || Session::all().into_iter().find(|session| session.weak_name(&heap) == term);
    (takes_weak && first.is_atom()).then(find)
}

/// Only queries take a weak name.
pub fn named<'p>(cx: &Cx<'p>, term: Term<'p>, takes_weak: bool) -> Bif<Arc<Session>> {
    parse(term, takes_weak).flatten().ok_or_else(|| cx.badarg_because(atom!("session")))
}

fn create<'p>(cx: &Cx<'p>, name: Atom, tracer: Term<'p>, options: Term<'p>) -> Bif<Term<'p>> {
    if !options.is_nil() {
        return Err(Stop::BADARG);
    }
    let tracer = (tracer != atom!("undefined")).then(|| Tracer::from_term(tracer).or_badarg());
    let session = Session::create(name, tracer.transpose()?);
    let weak_name = session.weak_name(cx);
    Ok(cx.make((cx.resource(Arc::new(Handle(session))), weak_name)))
}

fn destroy<'p>(cx: &Cx<'p>, session: Term<'p>) -> Bif<bool> {
    match parse(session, true) {
        Some(session) if session.as_ref().is_none_or(|session| session.id != 0) => {
            Ok(session.as_ref().is_some_and(end))
        }
        _ => Err(cx.badarg_because(atom!("badopt"))),
    }
}
