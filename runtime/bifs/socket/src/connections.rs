//! Opening, connecting and closing.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use beamc_ports::errno_atom;
use beamc_sys::descriptor::Foreign;
use beamc_sys::errno::{self, Errno};
use beamc_sys::net::{self, Shutdown};
use beamc_term::{Atom, Map, Term, atom};
use beamc_vm::{Bif, Cx, natives};
use libc::{SO_DOMAIN, SO_PROTOCOL, SO_TYPE, SOL_SOCKET};

use crate::names::{DOMAINS, TYPES, field};
use crate::reply::{Failure, OK, Result, SELECT, not_supported, raise_invalid, reply};
use crate::socket::{Kind, Origin, Settings, Socket};
use crate::waiting::{Caller, Handle, Known, Role};
use crate::{address, info};

natives! {
    "prim_socket" {
        "nif_open"/2 => open_descriptor,
        "nif_open"/4 => open,
        "nif_bind"/2 => bind,
        "nif_listen"/2 => listen,
        "nif_accept"/2 => accept,
        "nif_connect"/3 => connect,
        "nif_connect"/1 => finish_connecting,
        "nif_sockname"/1 => own_address,
        "nif_peername"/1 => peer_address,
        "nif_shutdown"/2 => shutdown,
        "nif_close"/1 => close,
        "nif_finalize_close"/1 => finalize_close,
        "nif_bind"/3 => bind_several,
        "nif_peeloff"/2 => of_association,
        "nif_socknames"/2 => of_association,
        "nif_peernames"/2 => of_association,
    }
}

fn flag(options: Map<'_>, name: &str) -> Option<bool> {
    field(options.term(), name)?.as_bool()
}

/// Runs `action` in the network namespace that the options name, if they name one.
pub fn in_namespace<T: Send>(
    options: Map<'_>,
    action: impl FnOnce() -> errno::Result<T> + Send,
) -> errno::Result<T> {
    let Some(name) = field(options.term(), "netns") else { return action() };
    let path = name.as_binary().map(Into::into).or_else(|| crate::names::text(name));
    net::in_namespace(OsStr::from_bytes(&path.ok_or(Errno::INVAL)?).as_ref(), action)
}

fn adopt<'p>(cx: &Cx<'p>, os: net::Socket, origin: Origin, options: Map<'p>) -> Result<Term<'p>> {
    let [domain, type_, protocol] =
        [SO_DOMAIN, SO_TYPE, SO_PROTOCOL].map(|name| os.integer_option(SOL_SOCKET, name));
    let kind = Kind { domain: domain?, type_: type_?, protocol: protocol? };
    let defaults = info::defaults();
    let settings = Settings {
        debug: flag(options, "debug").unwrap_or(defaults.debug),
        is_registered: flag(options, "use_registry").unwrap_or(defaults.is_registered),
        ..defaults
    };
    let is_connected = !matches!(origin, Origin::Opened) && os.raw_address(true).is_ok();
    let socket = Socket::create(os, kind, origin, settings, is_connected, cx.pid())?;
    Ok(cx.make((OK, &*socket)))
}

fn open<'p>(
    cx: &Cx<'p>,
    domain: Term<'p>,
    type_: Term<'p>,
    protocol: i32,
    options: Map<'p>,
) -> Bif<Term<'p>> {
    reply(cx, || {
        let domain = DOMAINS.decode(domain).ok_or(Failure::Invalid("domain"))?;
        let type_ = TYPES.decode(type_).ok_or(Failure::Invalid("type"))?;
        let os = in_namespace(options, || net::Socket::open_raw(domain, type_, protocol))?;
        adopt(cx, os, Origin::Opened, options)
    })
}

fn open_descriptor<'p>(cx: &Cx<'p>, number: i32, options: Map<'p>) -> Bif<Term<'p>> {
    reply(cx, || {
        let os = Foreign::new(number).ok_or(Errno::BADF).and_then(net::Socket::duplicate);
        // OTP asks for the domain of what it cannot tell is a socket.
        if os.is_err() && field(options.term(), "domain").is_none() {
            return Err(Failure::Invalid("domain"));
        }
        let is_duplicate = flag(options, "dup").unwrap_or(true);
        adopt(cx, os?, Origin::Descriptor { number, is_duplicate }, options)
    })
}

fn bind<'p>(cx: &Cx<'p>, socket: &Socket, to: Term<'p>) -> Bif<Term<'p>> {
    reply(cx, || {
        let to = address::decode(to).ok_or(Failure::Invalid("sockaddr"))?;
        let mut open = socket.open()?;
        open.os().bind_raw(&to)?;
        open.history.bound = true;
        Ok(OK)
    })
}

fn listen<'p>(cx: &Cx<'p>, socket: &Socket, backlog: i32) -> Bif<Term<'p>> {
    reply(cx, || {
        let mut open = socket.open()?;
        open.os().listen(backlog)?;
        open.history.listening = true;
        Ok(OK)
    })
}

fn accept<'p>(cx: &Cx<'p>, socket: &Socket, handle: Handle<'p>) -> Bif<Term<'p>> {
    reply(cx, || {
        let mut open = socket.open()?;
        if open.holder(Role::Reader, cx.pid()).is_some() {
            return Err(Failure::Refused("state"));
        }
        open.take_turn(Role::Acceptor, cx.pid(), Some(handle))?;
        open.counters.accept.tries += 1;
        let os = match open.os().accept() {
            Ok(os) => os,
            Err(Errno::AGAIN) => {
                if let Some(earlier) = open.front(Role::Acceptor) {
                    if earlier.is_armed() {
                        earlier.abort(socket, atom!("cancelled"));
                    }
                    open.counters.accept.waits += 1;
                }
                open.wait(Role::Acceptor, Caller::new(cx, handle), Known::NotReady)?;
                return Ok(SELECT.term());
            }
            Err(error) => {
                open.counters.accept.fails += 1;
                return Err(open.fail(Role::Acceptor, errno_atom(error)));
            }
        };
        open.counters.accept.end_packet();
        open.finish(Role::Acceptor);
        let settings = Settings { selects_read: false, ..open.settings };
        drop(open);
        let accepted = Socket::create(os, socket.kind, Origin::Opened, settings, true, cx.pid())?;
        Ok(cx.make((OK, &*accepted)))
    })
}

fn connect<'p>(cx: &Cx<'p>, socket: &Socket, handle: Handle<'p>, to: Term<'p>) -> Bif<Term<'p>> {
    reply(cx, || {
        if to.is_list() {
            not_supported()?;
        }
        let to = address::decode(to).ok_or(Failure::Invalid("sockaddr"))?;
        advance_connection(cx, socket, Some((to, handle)))
    })
}

fn finish_connecting<'p>(cx: &Cx<'p>, socket: &Socket) -> Bif<Term<'p>> {
    reply(cx, || advance_connection(cx, socket, None))
}

/// Any call by the process that is connecting gets the outcome.
fn advance_connection<'p>(
    cx: &Cx<'p>,
    socket: &Socket,
    start: Option<(net::RawAddress, Handle<'p>)>,
) -> Result<Atom> {
    let mut open = socket.open()?;
    if open.holder(Role::Writer, cx.pid()).is_some() {
        return Err(Failure::Refused("state"));
    }
    match (open.holder(Role::Connector, cx.pid()), start) {
        (Some(holder), _) if holder == cx.pid() => {
            open.finish(Role::Connector);
            open.os().take_error()?;
        }
        (Some(_), Some(_)) => return Err(Failure::Error(atom!("already"))),
        (_, None) => return Err(Failure::OutOfTurn),
        (None, Some((to, handle))) => match open.os().connect_raw(&to) {
            Err(Errno::INPROGRESS) => {
                open.wait(Role::Connector, Caller::new(cx, handle), Known::Nothing)?;
                return Ok(SELECT);
            }
            result => result?,
        },
    }
    open.history.connected = true;
    Ok(OK)
}

fn own_address<'p>(cx: &Cx<'p>, socket: &Socket) -> Bif<Term<'p>> {
    reply(cx, || Ok((OK, address::encode(cx.heap(), &socket.open()?.os().raw_address(false)?))))
}

fn peer_address<'p>(cx: &Cx<'p>, socket: &Socket) -> Bif<Term<'p>> {
    reply(cx, || Ok((OK, address::encode(cx.heap(), &socket.open()?.os().raw_address(true)?))))
}

fn shutdown<'p>(cx: &Cx<'p>, socket: &Socket, how: Term<'p>) -> Bif<Term<'p>> {
    let how = match how.as_atom().map(Atom::name) {
        Some("read") => Shutdown::Read,
        Some("write") => Shutdown::Write,
        Some("read_write") => Shutdown::Both,
        _ => return Err(raise_invalid(cx, "how", how)),
    };
    reply(cx, || Ok(socket.open()?.os().shutdown(how).map(|()| OK)?))
}

fn close<'p>(cx: &Cx<'p>, socket: &Socket) -> Bif<Term<'p>> {
    reply(cx, || socket.open().map(|open| open.close()).map(|()| OK))
}

/// ERTS closes in two steps because its poller lets go of a descriptor later. Here the first does all.
fn finalize_close<'p>(cx: &Cx<'p>, socket: &Socket) -> Bif<Term<'p>> {
    reply(cx, || if socket.open().is_ok() { Err(Failure::OutOfTurn) } else { Ok(OK) })
}

fn bind_several<'p>(_: &Cx<'p>, _: &Socket, _addresses: Term<'p>, _action: Term<'p>) -> Bif<Atom> {
    not_supported()
}

fn of_association<'p>(_: &Cx<'p>, _: &Socket, _association: Term<'p>) -> Bif<Atom> {
    not_supported()
}
