//! The options of the level `otp`, which the kernel knows nothing of.

use beamc_term::{OwnedTerm, Term, atom};
use beamc_vm::{Bif, Cx};

use super::BAD_VALUE;
use crate::names::DOMAINS;
use crate::registry;
use crate::reply::{Failure, OK, Result, raise_invalid};
use crate::socket::{Open, Origin, Settings, Socket};

// As `prim_socket` numbers them.
const DEBUG: i32 = 1001;
const INFORM_ON_WRAP: i32 = 1002;
const OWNER: i32 = 1003;
const RECEIVE_BUFFER: i32 = 1004;
const RECEIVE_CONTROL_BUFFER: i32 = 1006;
const SEND_CONTROL_BUFFER: i32 = 1007;
const DESCRIPTOR: i32 = 1008;
const META: i32 = 1009;
const USE_REGISTRY: i32 = 1010;
const SELECT_READ: i32 = 1011;
const DOMAIN: i32 = 1999;

pub fn set<'p>(cx: &Cx<'p>, mut open: Open, number: i32, value: Term<'p>) -> Result<()> {
    let flag = || value.as_bool().ok_or(BAD_VALUE);
    let size = |value: Term<'_>, default| match value == atom!("default") {
        true => Ok(default),
        false => value
            .as_int::<isize>()
            .filter(|&size| size > 0)
            .map(|size| size as usize)
            .ok_or(BAD_VALUE),
    };
    let (defaults, is_owner) = (Settings::DEFAULT, open.owner == Some(cx.pid()));
    let settings = &mut open.settings;
    match number {
        OWNER | META if !is_owner => return Err(Failure::Refused("not_owner")),
        OWNER => open.set_owner(value.as_pid().ok_or(BAD_VALUE)?),
        META => open.meta = OwnedTerm::lasting(value),
        DEBUG => settings.debug = flag()?,
        INFORM_ON_WRAP => settings.informs_on_wrap = flag()?,
        SELECT_READ => settings.selects_read = flag()?,
        RECEIVE_BUFFER => {
            let (count, bytes) = match value.as_array() {
                Some([count, bytes]) => {
                    (count.as_int().filter(|&n| n > 0).ok_or(BAD_VALUE)?, bytes)
                }
                None => (0, value),
            };
            settings.receive_size = size(bytes, defaults.receive_size)?;
            settings.receive_count = count;
        }
        RECEIVE_CONTROL_BUFFER => {
            settings.receive_control_size = size(value, defaults.receive_control_size)?;
        }
        SEND_CONTROL_BUFFER => {
            settings.send_control_size = size(value, defaults.send_control_size)?
        }
        USE_REGISTRY if !flag()? => return Err(BAD_VALUE),
        USE_REGISTRY if settings.is_registered => {}
        USE_REGISTRY => {
            registry::tell(atom!("add"), open.socket)?;
            open.settings.is_registered = true;
        }
        _ => return Err(raise_invalid(cx, "otp_socket_option", number).into()),
    }
    Ok(())
}

/// `gen_tcp` reads `meta` at every send, so this is not charged as a system call.
pub fn get<'p>(cx: &Cx<'p>, socket: &Socket, number: i32) -> Bif<Term<'p>> {
    if number == USE_REGISTRY {
        return Ok(cx.make((OK, socket.state.lock().settings.is_registered)));
    }
    let Ok(open) = socket.open() else { return Ok(cx.make((atom!("error"), atom!("closed")))) };
    let settings = &open.settings;
    let value = match number {
        META => cx.make(&open.meta),
        OWNER => open.owner.map_or(atom!("undefined").term(), |owner| owner.term()),
        DEBUG => settings.debug.into(),
        INFORM_ON_WRAP => settings.informs_on_wrap.into(),
        SELECT_READ => settings.selects_read.into(),
        RECEIVE_BUFFER if settings.receive_count == 0 => cx.make(settings.receive_size),
        RECEIVE_BUFFER => cx.make((settings.receive_count, settings.receive_size)),
        RECEIVE_CONTROL_BUFFER => cx.make(settings.receive_control_size),
        SEND_CONTROL_BUFFER => cx.make(settings.send_control_size),
        DESCRIPTOR => cx.make(match open.origin {
            Origin::Descriptor { number, is_duplicate: false } => number,
            _ => open.os().number(),
        }),
        DOMAIN => DOMAINS.encode(socket.kind.domain),
        _ => return Err(raise_invalid(cx, "otp_socket_option", number)),
    };
    Ok(cx.make((OK, value)))
}
