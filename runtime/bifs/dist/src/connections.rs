//! What `net_kernel`, `dist_util` and the controllers of connections call.

use std::sync::Arc;

use beamc_dist::{Connection, Controller, Peering, flags, nodes};
use beamc_term::{Atom, Node, Pid, Term, atom, iolist};
use beamc_vm::{Bif, Cx, OrBadarg, Stop, remote};

beamc_vm::natives! {
    "erlang" {
        "setnode"/2 => set_node,
        "dist_get_stat"/1 => statistics,
        "dist_ctrl_get_data"/1 => take_frame,
        "dist_ctrl_get_data_notification"/1 => request_notice,
        "dist_ctrl_put_data"/2 => put_frame,
        "dist_ctrl_input_handler"/2 => set_input_handler,
        "dist_ctrl_get_opt"/2 => get_option,
        "dist_ctrl_set_opt"/3 => set_option,
    }
    "erts_internal" {
        "get_dflags"/0 => get_flags,
        "get_creation"/0 => creation,
        "new_connection"/1 => new_connection,
        "abort_pending_connection"/2 => abort_pending,
        "create_dist_channel"/3 => establish,
    }
}

const OK: Atom = atom!("ok");
const BYTES_PER_REDUCTION: usize = 50;

fn set_node(_cx: &Cx<'_>, name: Atom, creation: u32) -> Bif<bool> {
    nodes::start(name, creation).then_some(true).or_badarg()
}

fn get_flags(_cx: &Cx<'_>) -> Bif<(Atom, u64, u64, u64, u64, u64)> {
    let offered = flags::offered(beamc_vm::settings::release());
    let addable = offered;
    Ok((
        atom!("erts_dflags"),
        offered,
        flags::MANDATORY,
        addable,
        flags::REJECTABLE,
        flags::STRICT_ORDER,
    ))
}

fn creation<'p>(cx: &Cx<'p>) -> Bif<Term<'p>> {
    Ok(if remote::is_distributed() {
        cx.heap().make(Node::local().creation)
    } else {
        atom!("undefined").term()
    })
}

fn is_other_node(name: Atom) -> bool {
    nodes::is_node_name(name) && name != Node::local().name
}

fn new_connection<'p>(cx: &Cx<'p>, node: Atom) -> Bif<Term<'p>> {
    is_other_node(node).then(|| nodes::find_or_add(node).0.handle(cx.heap())).or_badarg()
}

/// False if the connection is open.
fn abort_pending<'p>(_cx: &Cx<'p>, node: Atom, handle: Term<'p>) -> Bif<bool> {
    let connection =
        Connection::from_handle(handle).filter(|connection| connection.node == node).or_badarg()?;
    Ok(nodes::abort(&connection))
}

fn establish<'p>(
    cx: &Cx<'p>,
    node: Term<'p>,
    controller: Term<'p>,
    agreed: Term<'p>,
) -> Bif<Term<'p>> {
    let establish = || {
        let node =
            node.as_atom().filter(|&node| is_other_node(node) && remote::is_distributed())?;
        let controller = controller
            .as_pid()
            .map(Controller::Process)
            .or(controller.as_port().map(Controller::Port))?;
        let [agreed, _creation] = agreed.as_array()?;
        let agreed = agreed
            .as_int::<u64>()
            .filter(|agreed| agreed & flags::MANDATORY == flags::MANDATORY)?;
        let connection = nodes::find(node)?;
        nodes::establish(&connection, Peering { controller, flags: agreed }, cx.pid())
            .then(|| cx.heap().make((OK, connection.handle(cx.heap()))))
    };
    Ok(establish().unwrap_or(atom!("badarg").term()))
}

fn live(handle: Term<'_>) -> Bif<Arc<Connection>> {
    Connection::from_handle(handle).filter(|connection| !connection.is_closed()).or_badarg()
}

fn is_controller(cx: &Cx<'_>, connection: &Connection) -> bool {
    connection.peering().is_some_and(|peering| peering.controller == cx.pid().into())
}

/// The connection, if the caller is its controller.
fn controlled<'p>(cx: &Cx<'p>, handle: Term<'p>) -> Bif<Arc<Connection>> {
    match live(handle) {
        Ok(connection) if is_controller(cx, &connection) => Ok(connection),
        _ if nodes::all().iter().any(|other| is_controller(cx, other)) => Err(Stop::BADARG),
        _ => Err(Stop::error(atom!("notsup"))),
    }
}

fn statistics<'p>(_cx: &Cx<'p>, handle: Term<'p>) -> Bif<(Atom, u64, u64, usize)> {
    let traffic = live(handle)?.traffic();
    Ok((OK, traffic.frames_in, traffic.frames_out, traffic.queued_bytes))
}

fn take_frame<'p>(cx: &Cx<'p>, handle: Term<'p>) -> Bif<Term<'p>> {
    let (heap, connection) = (cx.heap(), controlled(cx, handle)?);
    let Some(frame) = connection.take_frame() else { return Ok(atom!("none").term()) };
    let (size, data) = (frame.len(), heap.cons(heap.binary_from_vec(frame), Term::NIL));
    Ok(if connection.reports_sizes() { heap.make((size, data)) } else { data })
}

fn request_notice<'p>(cx: &Cx<'p>, handle: Term<'p>) -> Bif<Atom> {
    controlled(cx, handle)?.request_notice();
    Ok(OK)
}

fn put_frame<'p>(cx: &Cx<'p>, handle: Term<'p>, frame: Term<'p>) -> Bif<Atom> {
    let connection = live(handle)?;
    if !connection
        .input_handler()
        .map_or_else(|| is_controller(cx, &connection), |handler| handler == cx.pid())
    {
        return Err(Stop::error(atom!("notsup")));
    }
    let frame = iolist::bytes(frame).or_badarg()?;
    cx.charge(frame.len() / BYTES_PER_REDUCTION);
    connection.put_frame(&frame);
    Ok(OK)
}

fn set_input_handler<'p>(cx: &Cx<'p>, handle: Term<'p>, handler: Pid) -> Bif<Atom> {
    let has_port = |connection: &Arc<Connection>| {
        matches!(connection.peering(), Some(Peering { controller: Controller::Port(_), .. }))
    };
    live(handle)
        .ok()
        .filter(has_port)
        .map_or_else(|| controlled(cx, handle), Ok)?
        .set_input_handler(handler);
    Ok(OK)
}

fn get_option<'p>(cx: &Cx<'p>, handle: Term<'p>, option: Atom) -> Bif<bool> {
    let connection = controlled(cx, handle)?;
    (option == atom!("get_size")).then(|| connection.reports_sizes()).or_badarg()
}

fn set_option<'p>(cx: &Cx<'p>, handle: Term<'p>, option: Atom, value: bool) -> Bif<bool> {
    let connection = controlled(cx, handle)?;
    (option == atom!("get_size")).then(|| connection.set_reports_sizes(value)).or_badarg()
}
