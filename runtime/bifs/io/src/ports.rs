//! Operations on open ports. Those of `erts_internal` return the reason for `erlang` to raise.

use beamc_ports::{ByteQueue, Info};
use beamc_term::{Atom, Heap, Node, Port, Term, ToTerm, atom, iolist};
use beamc_vm::{Bif, Cx, OrBadarg, Peer, names, natives};

natives! {
    "erts_internal" {
        "port_command"/3 => command,
        "port_control"/3 => control,
        "port_call"/3 => call,
        "port_close"/1 => close,
        "port_connect"/2 => connect,
        "port_info"/1 => all_info,
        "port_info"/2 => one_info,
    }
    "erlang" {
        "ports"/0 => all,
        "port_get_data"/1 => get_data,
        "port_set_data"/2 => set_data,
    }
}

/// Takes a port or its registered name.
#[inline]
fn resolve(port: Term<'_>) -> Option<Port> {
    port.as_port().or_else(|| match names::whereis(port.as_atom()?)? {
        Peer::Port(port) => Some(port),
        Peer::Process(_) => None,
    })
}

/// What the port has sent the caller, its exit above all, takes effect before the call returns.
#[inline]
pub fn finish<'p>(cx: &Cx<'p>, result: Option<impl ToTerm<'p>>) -> Bif<Term<'p>> {
    /// An operation nearly always makes a system call.
    const REDUCTIONS: usize = 100;
    cx.charge(REDUCTIONS);
    let result = result.map_or(atom!("badarg").term(), |result| cx.make(result));
    if cx.process().handle_light_signals() { Ok(result) } else { Err(cx.give_way(result)) }
}

fn command<'p>(cx: &Cx<'p>, name: Term<'p>, data: Term<'p>, options: Term<'p>) -> Bif<Term<'p>> {
    let (mut force, mut may_wait) = (false, true);
    for option in options.try_items() {
        match option {
            Ok(option) if option == atom!("force") => force = true,
            Ok(option) if option == atom!("nosuspend") => may_wait = false,
            _ => return Ok(atom!("badopt").term()),
        }
    }
    let port = resolve(name);
    if force {
        return finish(cx, port.and_then(beamc_ports::info).map(|_| atom!("notsup")));
    }
    let command = |port| beamc_ports::command(cx, port, ByteQueue::from_iodata(data)?, may_wait);
    match port.and_then(command) {
        Some(false) if may_wait => Err(cx.give_way_and_call(
            atom!("erts_internal"),
            atom!("port_command"),
            &[name, data, options],
        )),
        result => finish(cx, result),
    }
}

fn control<'p>(cx: &Cx<'p>, port: Term<'p>, operation: Term<'p>, data: Term<'p>) -> Bif<Term<'p>> {
    let control = |port| beamc_ports::control(cx, port, operation.as_int()?, &iolist::bytes(data)?);
    finish(cx, resolve(port).and_then(control))
}

/// No built-in driver takes calls.
fn call<'p>(cx: &Cx<'p>, _port: Term<'p>, _operation: Term<'p>, _data: Term<'p>) -> Bif<Term<'p>> {
    finish(cx, None::<Term>)
}

fn close<'p>(cx: &Cx<'p>, port: Term<'p>) -> Bif<Term<'p>> {
    finish(cx, resolve(port).and_then(|port| beamc_ports::close(cx, port)).map(|()| true))
}

fn connect<'p>(cx: &Cx<'p>, port: Term<'p>, owner: Term<'p>) -> Bif<Term<'p>> {
    finish(
        cx,
        resolve(port).and_then(|port| beamc_ports::connect(port, owner.as_pid()?)).map(|()| true),
    )
}

fn all(_: &Cx<'_>) -> Bif<Vec<Port>> {
    Ok(beamc_ports::all())
}

fn get_data<'p>(cx: &Cx<'p>, port: Term<'p>) -> Bif<Term<'p>> {
    resolve(port).and_then(|port| beamc_ports::data(cx, port)).or_badarg()
}

fn set_data<'p>(_: &Cx<'p>, port: Term<'p>, data: Term<'p>) -> Bif<bool> {
    resolve(port).and_then(|port| beamc_ports::set_data(port, data)).map(|()| true).or_badarg()
}

/// `[]` for the name of a port that has none.
fn item<'h>(heap: &'h Heap, port: Port, info: &Info, item: Atom) -> Option<Term<'h>> {
    let value = match item.name() {
        "registered_name" => match names::name_of(port.into()) {
            Some(name) => name.term(),
            None => return Some(Term::NIL),
        },
        "name" => heap.byte_list(&info.name, Term::NIL),
        "links" => heap.make(&info.links[..]),
        "id" => heap.make(port.number()),
        "connected" => info.owner.term(),
        "input" => heap.make(info.input),
        "output" => heap.make(info.output),
        "os_pid" => info.os_pid.map_or(atom!("undefined").term(), |pid| heap.make(pid)),
        "monitors" => Term::NIL,
        "monitored_by" => heap.make(&info.monitored_by[..]),
        "memory" => heap.make(info.memory),
        "queue_size" => heap.make(info.queued),
        "locking" => atom!("port_level").term(),
        "parallelism" => info.parallelism.into(),
        _ => return None,
    };
    Some(heap.make((item, value)))
}

/// `wrong_type` is the result for what cannot be a port of this node.
fn describe<'p>(
    cx: &Cx<'p>,
    port: Term<'p>,
    wrong_type: Atom,
    describe: impl FnOnce(Port, &Info) -> Option<Term<'p>>,
) -> Bif<Term<'p>> {
    if !(port.is_atom() || port.is_port() && port.node_name() == Some(Node::local().name)) {
        return Ok(wrong_type.term());
    }
    match resolve(port).and_then(|port| Some((port, beamc_ports::info(port)?))) {
        Some((port, info)) => finish(cx, describe(port, &info)),
        None => finish(cx, Some(atom!("undefined"))),
    }
}

fn all_info<'p>(cx: &Cx<'p>, port: Term<'p>) -> Bif<Term<'p>> {
    const ITEMS: [Atom; 8] = [
        atom!("registered_name"),
        atom!("name"),
        atom!("links"),
        atom!("id"),
        atom!("connected"),
        atom!("input"),
        atom!("output"),
        atom!("os_pid"),
    ];
    describe(cx, port, atom!("badarg"), |port, info| {
        let items = ITEMS.into_iter().filter_map(|name| item(cx.heap(), port, info, name));
        Some(cx.list(items.filter(|item| !item.is_nil())))
    })
}

fn one_info<'p>(cx: &Cx<'p>, port: Term<'p>, name: Term<'p>) -> Bif<Term<'p>> {
    describe(cx, port, atom!("badtype"), |port, info| item(cx.heap(), port, info, name.as_atom()?))
}
