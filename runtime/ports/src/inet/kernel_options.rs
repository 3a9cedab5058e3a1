//! The options that the kernel holds.

use beamc_sys::errno::{Errno, Result};
use beamc_sys::net::*;
use smallvec::SmallVec;

use super::address::family_number;
use super::protocol::family;
use super::protocol::option::*;
use crate::reader::Reader;

/// The level and name of an option whose value is one integer, or two for `linger`.
pub fn place(option: u8) -> Result<(i32, i32)> {
    Ok(match option {
        REUSE_ADDRESS => (SOL_SOCKET, SO_REUSEADDR),
        REUSE_PORT | REUSE_PORT_BALANCED => (SOL_SOCKET, SO_REUSEPORT),
        KEEP_ALIVE => (SOL_SOCKET, SO_KEEPALIVE),
        DONT_ROUTE => (SOL_SOCKET, SO_DONTROUTE),
        LINGER => (SOL_SOCKET, SO_LINGER),
        BROADCAST => (SOL_SOCKET, SO_BROADCAST),
        OUT_OF_BAND_INLINE => (SOL_SOCKET, SO_OOBINLINE),
        SEND_BUFFER => (SOL_SOCKET, SO_SNDBUF),
        RECEIVE_BUFFER => (SOL_SOCKET, SO_RCVBUF),
        PRIORITY => (SOL_SOCKET, SO_PRIORITY),
        TOS => (IPPROTO_IP, IP_TOS),
        TTL => (IPPROTO_IP, IP_TTL),
        RECEIVE_TOS => (IPPROTO_IP, IP_RECVTOS),
        RECEIVE_TTL => (IPPROTO_IP, IP_RECVTTL),
        MULTICAST_TTL => (IPPROTO_IP, IP_MULTICAST_TTL),
        MULTICAST_LOOP => (IPPROTO_IP, IP_MULTICAST_LOOP),
        IPV6_ONLY => (IPPROTO_IPV6, IPV6_V6ONLY),
        TRAFFIC_CLASS => (IPPROTO_IPV6, IPV6_TCLASS),
        RECEIVE_TRAFFIC_CLASS => (IPPROTO_IPV6, IPV6_RECVTCLASS),
        NO_DELAY => (IPPROTO_TCP, TCP_NODELAY),
        NO_PUSH => (IPPROTO_TCP, TCP_CORK),
        KEEP_COUNT => (IPPROTO_TCP, TCP_KEEPCNT),
        KEEP_IDLE => (IPPROTO_TCP, TCP_KEEPIDLE),
        KEEP_INTERVAL => (IPPROTO_TCP, TCP_KEEPINTVL),
        USER_TIMEOUT => (IPPROTO_TCP, TCP_USER_TIMEOUT),
        _ => return Err(Errno::INVAL),
    })
}

/// The option that stands for an item of ancillary data.
pub fn ancillary_option(item: &Ancillary) -> Option<u8> {
    [TOS, TTL, TRAFFIC_CLASS]
        .into_iter()
        .find(|&option| place(option) == Ok((item.level, item.name)))
}

/// BEAM reports the kernel's refusal of these, and passes over that of the others.
const CHECKED: [u8; 8] =
    [PRIORITY, TOS, TRAFFIC_CLASS, TTL, RECEIVE_TOS, RECEIVE_TRAFFIC_CLASS, RECEIVE_TTL, IPV6_ONLY];

/// A TCP connection starts with its listener's values of these.
const INHERITED: [u8; 10] = [
    NO_DELAY,
    KEEP_ALIVE,
    LINGER,
    REUSE_ADDRESS,
    PRIORITY,
    TOS,
    TTL,
    RECEIVE_TOS,
    RECEIVE_TTL,
    RECEIVE_TRAFFIC_CLASS,
];

type Value = [i32; 2];

/// Values that the kernel is known to have. After each accept, OTP copies nine options from the
/// listener to the connection. With these, that takes no system call.
#[derive(Clone, Default)]
pub struct KernelOptions {
    known: SmallVec<[(u8, Value); 2]>,
    /// Counts the changes, so that a listener can tell whether its backlog has its values.
    pub changes: u32,
    pub aborts_on_close: bool,
    /// A bit for each kind of ancillary data that has been asked for.
    pub ancillary: u8,
}

impl KernelOptions {
    pub fn inherited(&self) -> KernelOptions {
        // Older kernels reset the priority.
        let known = self
            .known
            .iter()
            .copied()
            .filter(|&(option, [value, _])| option != PRIORITY || value == 0);
        KernelOptions { known: known.collect(), ..self.clone() }
    }

    pub fn forget(&mut self) {
        self.known.clear();
    }

    fn known(&self, option: u8) -> Option<Value> {
        self.known.iter().find(|(known, _)| *known == option).map(|&(_, value)| value)
    }

    pub fn set(
        &mut self,
        socket: Option<&Socket>,
        family: Family,
        option: u8,
        request: &mut Reader,
    ) -> Result<()> {
        let set =
            |level, name, value: &[u8]| socket.ok_or(Errno::BADF)?.set_option(level, name, value);
        let result = match option {
            RAW => {
                self.forget();
                self.changes += 1;
                set(request.i32()?, request.i32()?, request.string()?)
            }
            BIND_TO_DEVICE => {
                return set(SOL_SOCKET, SO_BINDTODEVICE, request.string()?).or(Err(Errno::INVAL));
            }
            MULTICAST_INTERFACE if family == Family::Inet6 => {
                set(IPPROTO_IPV6, IPV6_MULTICAST_IF, &request.i32()?.to_ne_bytes())
            }
            MULTICAST_INTERFACE => set(IPPROTO_IP, IP_MULTICAST_IF, request.bytes(4)?),
            ADD_MEMBERSHIP | DROP_MEMBERSHIP => {
                let (domain, index) = (request.u32()?, request.i32()?.to_ne_bytes());
                let (level, names, size) = match (domain as u8, family) {
                    (family::INET, Family::Inet) => {
                        (IPPROTO_IP, [IP_ADD_MEMBERSHIP, IP_DROP_MEMBERSHIP], 8)
                    }
                    (family::INET6, Family::Inet6) => {
                        (IPPROTO_IPV6, [IPV6_ADD_MEMBERSHIP, IPV6_DROP_MEMBERSHIP], 16)
                    }
                    _ => return Err(Errno::INVAL),
                };
                let name = names[usize::from(option == DROP_MEMBERSHIP)];
                set(level, name, &[request.bytes(size)?, &index].concat())
            }
            _ => {
                let value = [request.i32()?, if option == LINGER { request.i32()? } else { 0 }];
                let place = place(option)?;
                socket
                    .ok_or(Errno::BADF)
                    .and_then(|socket| self.set_number(socket, option, place, value))
            }
        };
        if result.is_err() && CHECKED.contains(&option) { Err(Errno::INVAL) } else { Ok(()) }
    }

    fn set_number(
        &mut self,
        socket: &Socket,
        option: u8,
        (level, name): (i32, i32),
        value: Value,
    ) -> Result<()> {
        if self.known(option) != Some(value) {
            // The kernel derives a new priority from the type of service.
            let priority = (option == TOS).then(|| self.number(socket, PRIORITY)).transpose()?;
            socket.set_option(
                level,
                name,
                &value.map(i32::to_ne_bytes).as_flattened()[..size(option)],
            )?;
            if let Some([priority, _]) = priority {
                socket.set_option(SOL_SOCKET, SO_PRIORITY, &priority.to_ne_bytes())?;
            }
            self.known.retain(|(known, _)| *known != option);
            self.changes += u32::from(INHERITED.contains(&option));
        }
        if option == LINGER {
            self.aborts_on_close = value[0] != 0 && value[1] == 0;
        }
        let kinds = [RECEIVE_TOS, RECEIVE_TRAFFIC_CLASS, RECEIVE_TTL];
        if let Some(bit) = kinds.iter().position(|&kind| kind == option) {
            self.ancillary = self.ancillary & !(1 << bit) | u8::from(value[0] != 0) << bit;
        }
        Ok(())
    }

    fn number(&mut self, socket: &Socket, option: u8) -> Result<Value> {
        if let Some(value) = self.known(option) {
            return Ok(value);
        }
        let ((level, name), mut bytes) = (place(option)?, [[0; 4]; 2]);
        socket.option(level, name, &mut bytes.as_flattened_mut()[..size(option)])?;
        let value = bytes.map(i32::from_ne_bytes);
        if INHERITED.contains(&option) {
            self.known.push((option, value));
        }
        Ok(value)
    }

    /// Appends the option and its value, or nothing if the kernel does not give it.
    pub fn get(
        &mut self,
        socket: Option<&Socket>,
        family: Family,
        option: u8,
        request: &mut Reader,
        reply: &mut Vec<u8>,
    ) -> Result<()> {
        let socket = socket.ok_or(Errno::BADF);
        let get =
            |level, name, mut value: Vec<u8>| Ok(socket?.option(level, name, &mut value)?.to_vec());
        let counted = |bytes: &[u8]| [&(bytes.len() as u32).to_be_bytes(), bytes].concat();
        let value: Result<Vec<u8>> = match option {
            RAW => {
                let (level, name) = (request.i32()?, request.i32()?);
                let value = match request.u8()? {
                    0 => vec![
                        0;
                        Some(request.u32()?).filter(|&size| size <= 1 << 16).ok_or(Errno::INVAL)?
                            as usize
                    ],
                    _ => request.string()?.to_vec(),
                };
                let place = [level, name].map(i32::to_be_bytes);
                get(level, name, value)
                    .map(|value| [place.as_flattened(), &counted(&value)].concat())
            }
            BIND_TO_DEVICE => get(SOL_SOCKET, SO_BINDTODEVICE, vec![0; 16])
                .map(|name| counted(name.strip_suffix(&[0]).unwrap_or(&name))),
            MULTICAST_INTERFACE => match family {
                Family::Inet6 => {
                    get(IPPROTO_IPV6, IPV6_MULTICAST_IF, vec![0; 4]).and_then(|index| {
                        Ok(i32::from_ne_bytes(Reader(&index).array()?).to_be_bytes().into())
                    })
                }
                _ => get(IPPROTO_IP, IP_MULTICAST_IF, vec![0; 4]),
            }
            .map(|value| [&value[..], &[0, 0, 0, family_number(family)]].concat()),
            PACKET_OPTIONS => {
                socket.and_then(|socket| socket.packet_options(family)).map(|items| {
                    let item = |item: &Ancillary| {
                        Some([&[ancillary_option(item)?], &item.value.to_be_bytes()[..]].concat())
                    };
                    counted(&items.iter().filter_map(item).collect::<Vec<_>>().concat())
                })
            }
            ADD_MEMBERSHIP | DROP_MEMBERSHIP => Err(Errno::NOPROTOOPT),
            _ => {
                place(option)?;
                (socket.and_then(|socket| self.number(socket, option))).map(|value| {
                    value.map(i32::to_be_bytes).as_flattened()[..size(option)].to_vec()
                })
            }
        };
        if let Ok(value) = value {
            reply.push(option);
            reply.extend(value);
        }
        Ok(())
    }
}

fn size(option: u8) -> usize {
    if option == LINGER { 8 } else { 4 }
}
