//! Messages, exit signals and links.

use beamc_term::{Atom, Term, View, atom};
use beamc_vm::remote::{self, SendOptions};
use beamc_vm::signal::{self, Envelope, ExitKind};
use beamc_vm::tracing::Event;
use beamc_vm::{Bif, Cx, FromTerm, OrBadarg, Peer, Stop, names, ports};

use crate::options::{self, set};

beamc_vm::natives! {
    "erlang" {
        "!"/2 => send,
        "exit"/2 => exit,
        "exit"/3 => exit_with_options,
        "exit_signal"/2 => exit_signal,
        "exit_signal"/3 => exit_signal_with_options,
        "link"/1 => link,
        "link"/2 => link_with_options,
        "send"/2 => send,
        "send"/3 => send_with_options,
        "unlink"/1 => unlink,
    }
}

const SEND_REDUCTIONS: usize = 4;

#[inline(always)]
fn send<'p>(cx: &Cx<'p>, to: Term<'p>, message: Term<'p>) -> Bif<Term<'p>> {
    cx.charge(SEND_REDUCTIONS);
    match to.as_pid() {
        Some(pid) if !cx.process().is_marked() => cx.send(pid, message),
        _ => _ = route(cx, to, message, SendOptions::default(), || send_again(cx, &[to, message]))?,
    }
    Ok(message)
}

fn send_with_options<'p>(
    cx: &Cx<'p>,
    to: Term<'p>,
    message: Term<'p>,
    list: Term<'p>,
) -> Bif<Atom> {
    let mut chosen = SendOptions::default();
    for option in list.try_items() {
        match option.ok().and_then(Term::as_atom) {
            Some(name) if name == atom!("noconnect") => chosen.no_connect = true,
            Some(name) if name == atom!("nosuspend") => chosen.no_suspend = true,
            Some(name) if name == atom!("priority") => chosen.has_priority = true,
            _ => return Err(cx.badarg_because(atom!("badopt"))),
        }
    }
    cx.charge(SEND_REDUCTIONS);
    route(cx, to, message, chosen, || send_again(cx, &[to, message, list]))
}

fn send_again<'p>(cx: &Cx<'p>, arguments: &[Term<'p>]) -> Stop {
    cx.give_way_and_call(atom!("erlang"), atom!("send"), arguments)
}

/// `again` repeats the send, once a busy port has let the process go on.
fn route<'p>(
    cx: &Cx<'p>,
    to: Term<'p>,
    message: Term<'p>,
    options: SendOptions,
    again: impl FnOnce() -> Stop,
) -> Bif<Atom> {
    if cx.process().is_marked() && send_traced(cx, to, message, options.has_priority) {
        return Ok(atom!("ok"));
    }
    let peer = match to.view() {
        View::Pid(pid) => Some(pid.into()),
        View::Port(port) => Some(port.into()),
        View::Atom(name) => Some(names::whereis(name).or_badarg()?),
        View::Reference(alias) => {
            signal::send_to_alias(Some(cx.pid().term()), alias, message, options.has_priority);
            None
        }
        View::Tuple(&[name, node]) if name.is_atom() && node == remote::node_name() => {
            name.as_atom().and_then(names::whereis)
        }
        View::Tuple([name, node]) if name.is_atom() && node.is_atom() => {
            return remote::get().send(cx, to, message, options);
        }
        View::ExternalPid(_) | View::ExternalReference(_) => {
            return remote::get().send(cx, to, message, options);
        }
        View::ExternalPort(port) if port.node.name == remote::node_name() => None,
        _ => return Err(Stop::BADARG),
    };
    match peer {
        Some(Peer::Process(pid)) => cx.send(pid, message),
        Some(Peer::Port(port))
            if message.as_array().is_some_and(|[_, request]| request.as_tuple().is_some())
                && ports::is_busy(port, (!options.no_suspend).then(|| cx.process())) =>
        {
            return if options.no_suspend { Ok(atom!("nosuspend")) } else { Err(again()) };
        }
        Some(Peer::Port(port)) => {
            _ = ports::signal(port, ports::Signal::Message { from: cx.pid(), message })
        }
        None => {}
    }
    Ok(atom!("ok"))
}

/// Reports the send. True if the receiver is a process of this node, which then has the message.
#[cold]
fn send_traced<'p>(cx: &Cx<'p>, to: Term<'p>, message: Term<'p>, has_priority: bool) -> bool {
    let local_name = match to.as_array() {
        Some([name, node]) if node == remote::node_name() => name.as_atom(),
        _ => to.as_atom(),
    };
    let alias = to.as_reference();
    let peer = match local_name {
        Some(name) => names::whereis(name),
        None => Peer::from_term(to).or(alias.and_then(|alias| alias.owner).map(Peer::Process)),
    };
    let is_lost = match peer {
        Some(Peer::Process(pid)) => !beamc_vm::is_alive(pid),
        Some(Peer::Port(port)) => !ports::is_alive(port),
        None => alias.is_some(),
    };
    if to.is_atom() || to.node_name().is_some() || <(Atom, Atom)>::from_term(to).is_some() {
        cx.process().report(Event::Sending { to, message, is_lost });
    }
    let Some(Peer::Process(pid)) = peer else { return false };
    let (sender, token) = (Some(cx.pid().term()), cx.process().token());
    Envelope { sender, token, alias: alias.map(|alias| alias.id), has_priority }.send(pid, message);
    if pid == cx.pid() {
        cx.process().handle_light_signals();
    }
    true
}

fn exit<'p>(cx: &Cx<'p>, to: Term<'p>, reason: Term<'p>) -> Bif<bool> {
    exit_with_options(cx, to, reason, Term::NIL)
}

fn exit_with_options<'p>(cx: &Cx<'p>, to: Term<'p>, reason: Term<'p>, list: Term<'p>) -> Bif<bool> {
    let has_priority = has_priority(cx, list)?;
    // Unlike any other signal with this reason, this one ends its receiver.
    if to == cx.pid().term() && reason == atom!("normal") && !cx.process().traps_exits.get() {
        return Err(cx.terminate(reason));
    }
    send_exit(cx, to, reason, has_priority)
}

fn exit_signal<'p>(cx: &Cx<'p>, to: Term<'p>, reason: Term<'p>) -> Bif<bool> {
    send_exit(cx, to, reason, false)
}

fn exit_signal_with_options<'p>(
    cx: &Cx<'p>,
    to: Term<'p>,
    reason: Term<'p>,
    list: Term<'p>,
) -> Bif<bool> {
    send_exit(cx, to, reason, has_priority(cx, list)?)
}

fn send_exit<'p>(cx: &Cx<'p>, to: Term<'p>, reason: Term<'p>, has_priority: bool) -> Bif<bool> {
    let from = cx.pid();
    let mut receiver = None;
    match to.view() {
        View::Pid(pid) => {
            signal::exit(from.into(), pid, reason, ExitKind::Explicit);
            receiver = Some(pid);
        }
        View::Reference(alias) => {
            signal::exit_to_alias(from.into(), alias, reason, has_priority);
            receiver = alias.owner;
        }
        View::Port(port) => {
            ports::signal(port, ports::Signal::Exit { from, reason, is_linked: false });
            // Closing it may have sent an exit signal back.
            receiver = Some(from);
        }
        View::ExternalPid(_) | View::ExternalReference(_) => {
            remote::get().exit(cx, to, reason, has_priority)?;
        }
        View::ExternalPort(port) if port.node.name == remote::node_name() => {}
        _ => return Err(Stop::BADARG),
    }
    cx.charge(SEND_REDUCTIONS);
    if receiver == Some(from) && !cx.process().handle_light_signals() {
        return Err(cx.give_way(true));
    }
    Ok(true)
}

fn has_priority<'p>(cx: &Cx<'p>, list: Term<'p>) -> Bif<bool> {
    priority_option(list).ok_or_else(|| cx.badarg_because(atom!("badopt")))
}

/// Reads a list in which `priority` is the only option.
pub fn priority_option(list: Term<'_>) -> Option<bool> {
    let mut has_priority = false;
    options::each(list, |option| match option {
        ("priority", None) => set(&mut has_priority, true),
        _ => None,
    })?;
    Some(has_priority)
}

fn link<'p>(cx: &Cx<'p>, to: Term<'p>) -> Bif<bool> {
    link_with_options(cx, to, Term::NIL)
}

fn link_with_options<'p>(cx: &Cx<'p>, to: Term<'p>, list: Term<'p>) -> Bif<bool> {
    let has_priority = has_priority(cx, list)?;
    if to.is_pid() || to.is_port() {
        cx.process().report(Event::Linked(to));
    }
    let exists = match to.view() {
        View::Pid(pid) => cx.process().link(pid.into(), has_priority),
        View::Port(port) => cx.process().link(port.into(), has_priority),
        View::ExternalPid(pid) if pid.node.name != remote::node_name() => {
            return remote::get().link(cx, to, has_priority).map(|()| true);
        }
        View::ExternalPid(_) => false,
        View::ExternalPort(port) if port.node.name == remote::node_name() => false,
        _ => return Err(Stop::BADARG),
    };
    if !exists {
        if !cx.process().traps_exits.get() {
            return Err(Stop::error(atom!("noproc")));
        }
        cx.send_to_self((atom!("EXIT"), to, atom!("noproc")));
    }
    Ok(true)
}

fn unlink<'p>(cx: &Cx<'p>, from: Term<'p>) -> Bif<bool> {
    if from.is_pid() || from.is_port() {
        cx.process().report(Event::Unlinked(from));
    }
    if let Some(peer) = Peer::from_term(from) {
        cx.process().unlink(peer);
    } else if from.is_pid() {
        remote::get().unlink(cx, from)?;
    } else if !from.is_port() || from.node_name() != Some(remote::node_name()) {
        return Err(Stop::BADARG);
    }
    Ok(true)
}
