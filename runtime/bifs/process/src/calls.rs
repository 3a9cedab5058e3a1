//! Calling and raising.

use beamc_term::{Atom, Term, atom};
use beamc_vm::code::MAX_ARITY;
use beamc_vm::{Bif, Class, Cx, FromTerm, Stop};
use smallvec::SmallVec;

beamc_vm::natives! {
    "erlang" {
        "apply"/2 => apply_fun,
        "apply"/3 => apply,
        "error"/1 => error,
        "error"/2 => error_with_arguments,
        "error"/3 => error_with_options,
        "exit"/1 => exit,
        "hibernate"/3 => hibernate,
        "nif_error"/1 => nif_error,
        "nif_error"/2 => nif_error_with_arguments,
        "raise"/3 => raise,
        "throw"/1 => throw,
    }
}

#[inline(always)]
fn with_arguments<'p>(list: Term<'p>, call: impl FnOnce(&[Term<'p>]) -> Stop) -> Bif<Term<'p>> {
    let mut arguments = SmallVec::<[Term; 8]>::new();
    for argument in list.try_items() {
        if arguments.len() == MAX_ARITY {
            return Err(Stop::SYSTEM_LIMIT);
        }
        arguments.push(argument?);
    }
    Err(call(&arguments))
}

fn apply_fun<'p>(cx: &Cx<'p>, fun: Term<'p>, arguments: Term<'p>) -> Bif<Term<'p>> {
    with_arguments(arguments, |arguments| cx.call_fun(fun, arguments))
}

fn apply<'p>(cx: &Cx<'p>, module: Atom, function: Atom, arguments: Term<'p>) -> Bif<Term<'p>> {
    with_arguments(arguments, |arguments| cx.call(module, function, arguments))
}

/// The function is looked up on waking, since its module may be replaced and purged meanwhile.
fn hibernate<'p>(cx: &Cx<'p>, module: Atom, function: Atom, arguments: Term<'p>) -> Bif<Term<'p>> {
    let call = [module.term(), function.term(), arguments];
    with_arguments(arguments, |_| cx.hibernate_and_call(atom!("erlang"), atom!("apply"), &call))
}

fn error<'p>(cx: &Cx<'p>, reason: Term<'p>) -> Bif<Term<'p>> {
    Err(cx.raise(Class::Error, reason))
}

fn error_with_arguments<'p>(cx: &Cx<'p>, reason: Term<'p>, arguments: Term<'p>) -> Bif<Term<'p>> {
    Err(cx.raise_with(reason, arguments, Term::NIL))
}

fn error_with_options<'p>(
    cx: &Cx<'p>,
    reason: Term<'p>,
    arguments: Term<'p>,
    options: Term<'p>,
) -> Bif<Term<'p>> {
    let is_error_info = |option: &Term| matches!(option.as_array(), Some([key, info]) if key == atom!("error_info") && info.as_map().is_some());
    Err(cx.raise_with(reason, arguments, cx.list(options.items().find(is_error_info))))
}

fn exit<'p>(cx: &Cx<'p>, reason: Term<'p>) -> Bif<Term<'p>> {
    Err(cx.raise(Class::Exit, reason))
}

fn throw<'p>(cx: &Cx<'p>, value: Term<'p>) -> Bif<Term<'p>> {
    Err(cx.raise(Class::Throw, value))
}

fn nif_error<'p>(cx: &Cx<'p>, reason: Term<'p>) -> Bif<Term<'p>> {
    Err(cx.error(reason))
}

fn nif_error_with_arguments<'p>(cx: &Cx<'p>, reason: Term<'p>, _: Term<'p>) -> Bif<Term<'p>> {
    Err(cx.error(reason))
}

/// Returns `badarg`, and does not raise it, if an argument is bad.
fn raise<'p>(cx: &Cx<'p>, class: Term<'p>, reason: Term<'p>, trace: Term<'p>) -> Bif<Atom> {
    let items = trace.try_items().map(|item| complete_trace_item(cx, item.ok()?));
    let (Some(class), Some(items)) =
        (Class::from_term(class), items.collect::<Option<SmallVec<[_; 8]>>>())
    else {
        return Ok(atom!("badarg"));
    };
    let kept = &items[..items.len().min(beamc_vm::backtrace_depth().max(1))];
    Err(cx.raise_with_trace(class, reason, cx.make(kept)))
}

/// The item with a list of properties, which may have been left out.
fn complete_trace_item<'p>(cx: &Cx<'p>, item: Term<'p>) -> Option<Term<'p>> {
    let parts = item.as_tuple()?;
    let name_length = match parts {
        [fun, ..] if fun.as_fun().is_some() => 1,
        [module, function, ..] if module.is_atom() && function.is_atom() => 2,
        _ => return None,
    };
    match parts[name_length..] {
        [_arguments] => Some(cx.tuple_of_parts([parts, &[Term::NIL]])),
        [_arguments, properties] if properties.is_list() => Some(item),
        _ => None,
    }
}
