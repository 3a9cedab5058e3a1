//! Socket options: the kernel's by name or as bytes, and those of OTP itself.

mod otp;
mod table;
mod values;

use beamc_sys::errno::Errno;
use beamc_sys::net;
use beamc_term::{Atom, Term, atom};
use beamc_vm::{Bif, Cx, natives};
use libc::{IP_TOS, SO_PRIORITY, SOL_IP, SOL_SOCKET};

use crate::names::LEVELS;
use crate::reply::{BADARG, Failure, OK, Result, reply};
use crate::socket::{Open, Socket};
pub use table::{ALL, Level, SO_TIMESTAMP_OLD, SO_TIMESTAMPNS_OLD};
use table::{Access, find};
use values::Value;
pub use values::decode_native;

natives! {
    "prim_socket" {
        "nif_setopt"/5 => set,
        "nif_getopt"/3 => get,
        "nif_getopt"/4 => get_native,
        "nif_getopt"/5 => get_with,
    }
}

const NO_SUCH_OPTION: Failure = Failure::Invalid("socket_option");
const BAD_VALUE: Failure = Failure::Invalid("value");

fn set<'p>(
    cx: &Cx<'p>,
    socket: &Socket,
    level: Term<'p>,
    number: i32,
    value: Term<'p>,
    is_native: i32,
) -> Bif<Term<'p>> {
    reply(cx, || {
        let open = socket.open()?;
        if level == atom!("otp") && is_native == 0 {
            return otp::set(cx, open, number, value).map(|()| OK);
        }
        let level = LEVELS.decode(level).ok_or(BADARG)?;
        let bytes = match is_native {
            0 => find(level, number, Access::Write)
                .ok_or(NO_SUCH_OPTION)?
                .decode(value)
                .ok_or(BAD_VALUE),
            _ => decode_native(value).ok_or(Failure::Refused("value")),
        };
        set_bytes(open.os(), level, number, &bytes?).map(|()| OK)
    })
}

/// Linux sets the priority too when it sets the type of service, and OTP keeps the two apart.
fn set_bytes(os: &net::Socket, level: i32, number: i32, bytes: &[u8]) -> Result<()> {
    let is_tos = (level, number) == (SOL_IP, IP_TOS);
    let priority = is_tos.then(|| os.integer_option(SOL_SOCKET, SO_PRIORITY)).transpose()?;
    os.set_option(level, number, bytes)?;
    if let Some(priority) = priority {
        // Only a privileged process can put a high one back.
        let _ = os.set_option(SOL_SOCKET, SO_PRIORITY, &priority.to_ne_bytes());
    }
    Ok(())
}

fn get<'p>(cx: &Cx<'p>, socket: &Socket, level: Term<'p>, number: i32) -> Bif<Term<'p>> {
    if level == atom!("otp") {
        return otp::get(cx, socket, number);
    }
    reply(cx, || {
        let (level, open) = (LEVELS.decode(level).ok_or(BADARG)?, socket.open()?);
        read(cx, &open, level, number, find(level, number, Access::Read).ok_or(NO_SUCH_OPTION)?)
    })
}

fn read<'p>(cx: &Cx<'p>, open: &Open, level: i32, number: i32, value: Value) -> Result<Term<'p>> {
    let mut room = net::zeroed(value.size().unwrap_or(open.settings.receive_control_size))?;
    let bytes = open.os().option(level, number, &mut room)?;
    let term = match value {
        Value::Protocol if open.socket.kind.domain == libc::AF_UNIX => {
            Some(atom!("default").term())
        }
        _ => value.encode(cx.heap(), bytes),
    };
    Ok(cx.make((OK, term.ok_or(Errno::INVAL)?)))
}

/// `form` is `integer`, `boolean`, a size, or a binary to hand to the kernel.
fn get_native<'p>(
    cx: &Cx<'p>,
    socket: &Socket,
    level: Term<'p>,
    number: i32,
    form: Term<'p>,
) -> Bif<Term<'p>> {
    reply(cx, || {
        let (level, open) = (LEVELS.decode(level).ok_or(BADARG)?, socket.open()?);
        let mut room = match (form.as_atom().map(Atom::name), form.as_int::<i32>()) {
            (Some("integer"), _) => return read(cx, &open, level, number, Value::Integer),
            (Some("boolean"), _) => return read(cx, &open, level, number, Value::Boolean),
            (_, Some(size)) => net::zeroed(size.try_into().map_err(|_| BAD_VALUE)?)?,
            _ => form.as_binary().ok_or(BAD_VALUE)?.into_owned(),
        };
        Ok(cx.make((OK, cx.heap().binary(open.os().option(level, number, &mut room)?))))
    })
}

/// Only the options of SCTP use a `value` to say what to get.
fn get_with<'p>(
    cx: &Cx<'p>,
    socket: &Socket,
    level: Term<'p>,
    number: i32,
    kind: Atom,
    argument: Term<'p>,
) -> Bif<Term<'p>> {
    match kind.name() {
        "native" => get_native(cx, socket, level, number, argument),
        _ => get(cx, socket, level, number),
    }
}
