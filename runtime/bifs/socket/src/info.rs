//! `socket:info/0,1`, and the settings that hold for all sockets.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use beamc_sys::descriptor::MAX_PARTS;
use beamc_term::{Atom, Term, atom};
use beamc_vm::settings::{self, Release};
use beamc_vm::{Bif, Cx, OrBadarg, natives};

use crate::counters;
use crate::names::{DOMAINS, TYPES, field, named, record};
use crate::reply::{OK, raise_invalid};
use crate::socket::{Origin, Settings, Socket};
use crate::waiting::Role;

natives! {
    "prim_socket" {
        "nif_command"/1 => command,
        "nif_info"/0 => of_all,
        "nif_info"/1 => of_one,
    }
}

// The two flags for debugging are kept and reported, and print nothing.
static DEBUG: AtomicBool = AtomicBool::new(false);
static SOCKET_DEBUG: AtomicBool = AtomicBool::new(false);
static USE_REGISTRY: LazyLock<AtomicBool> = LazyLock::new(|| {
    beamc_sys::env::get("ESOCK_USE_SOCKET_REGISTRY").is_none_or(|value| value != "false").into()
});

pub fn defaults() -> Settings {
    let (debug, is_registered) = (SOCKET_DEBUG.load(Relaxed), USE_REGISTRY.load(Relaxed));
    Settings { debug, is_registered, ..Settings::DEFAULT }
}

fn command<'p>(cx: &Cx<'p>, request: Term<'p>) -> Bif<Atom> {
    let flags =
        [("debug", &DEBUG), ("socket_debug", &SOCKET_DEBUG), ("use_registry", &USE_REGISTRY)];
    set_flag(cx, request, &flags)
}

/// Obeys `#{command => Name, data => Boolean}`.
pub fn set_flag<'p>(cx: &Cx<'p>, request: Term<'p>, flags: &[(&str, &AtomicBool)]) -> Bif<Atom> {
    let (name, data) = field(request, "command").zip(field(request, "data")).or_badarg()?;
    let (_, flag) = (flags.iter().find(|(known, _)| name == named(known)))
        .ok_or_else(|| raise_invalid(cx, "command", name))?;
    flag.store(data.as_bool().ok_or_else(|| raise_invalid(cx, "data", data))?, Relaxed);
    Ok(OK)
}

fn of_all<'p>(cx: &Cx<'p>) -> Bif<Term<'p>> {
    let sctp = (settings::release() >= Release::Otp29).then_some(("sctp", atom!("undefined")));
    let back_end = [("name", named("unix_essio"))].into_iter().chain(sctp);
    let fields = [
        ("debug", DEBUG.load(Relaxed).into()),
        ("socket_debug", SOCKET_DEBUG.load(Relaxed).into()),
        ("use_registry", USE_REGISTRY.load(Relaxed).into()),
        ("eei", true.into()),
        ("iow", false.into()),
        ("counters", counters::encode_totals(cx.heap())),
        ("iov_max", cx.make(MAX_PARTS)),
        ("io_backend", record(cx.heap(), back_end)),
    ];
    Ok(record(cx.heap(), fields))
}

fn of_one<'p>(cx: &Cx<'p>, socket: &Socket) -> Bif<Term<'p>> {
    if let Ok(mut open) = socket.open() {
        // Asking drops a waiter that has exited.
        for role in Role::ALL {
            open.holder(role, cx.pid());
        }
    }
    let state = socket.state.lock();
    let (history, is_closed) = (state.history, !state.is_open());
    let waiting = |role: Role| state.queues[role as usize].len();
    let states = |own: &[(&str, bool)], is_selected: bool| {
        let shared = [
            ("selected", is_selected && !is_closed),
            ("closing", is_closed),
            ("closed", is_closed),
        ];
        cx.heap().list(
            own.iter().chain(&shared).filter(|(_, holds)| *holds).map(|(name, _)| named(name)),
        )
    };
    let reading = [
        ("bound", history.bound),
        ("listening", history.listening),
        ("accepting", waiting(Role::Acceptor) > 0),
    ];
    let writing = [("connecting", waiting(Role::Connector) > 0), ("connected", history.connected)];
    let origin = match state.origin {
        Origin::Opened => atom!("normal").term(),
        Origin::Descriptor { number, is_duplicate: true } => cx.make((named("fromfd"), number)),
        Origin::Descriptor { .. } => named("fromfd").term(),
    };
    let fields = [
        ("domain", DOMAINS.encode(socket.kind.domain)),
        ("type", TYPES.encode(socket.kind.type_)),
        ("protocol", cx.make(socket.kind.protocol)),
        ("owner", state.owner.map_or(atom!("undefined").term(), |owner| owner.term())),
        ("rstates", states(&reading, history.selected_read)),
        ("wstates", states(&writing, history.selected_write)),
        ("ctype", origin),
        ("counters", state.counters.encode(cx.heap())),
        ("num_readers", cx.make(waiting(Role::Reader))),
        ("num_writers", cx.make(waiting(Role::Writer))),
        ("num_acceptors", cx.make(waiting(Role::Acceptor))),
    ];
    Ok(record(cx.heap(), fields))
}
