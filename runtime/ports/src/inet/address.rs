//! Addresses in requests, replies and messages.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddrV6};

use beamc_sys::errno::{Errno, Result};
use beamc_sys::net::{Address, Family};
use beamc_term::{Heap, Term, atom};

use super::protocol::family::*;
use crate::reader::Reader;

pub fn family_from_number(number: u8) -> Result<Family> {
    match number {
        INET => Ok(Family::Inet),
        INET6 => Ok(Family::Inet6),
        LOCAL => Ok(Family::Local),
        _ => Err(Errno::AFNOSUPPORT),
    }
}

pub fn family_number(family: Family) -> u8 {
    match family {
        Family::Inet => INET,
        Family::Inet6 => INET6,
        Family::Local => LOCAL,
    }
}

/// `any` and `loopback` are of the socket's family.
pub fn read(request: &mut Reader, family: Family) -> Result<Address> {
    let tag = request.u8()?;
    if tag == LOCAL {
        return Ok(Address::Local(request.short_string()?.to_vec()));
    }
    let port = request.u16()?;
    let ip: IpAddr = match (tag, family) {
        (INET, _) => request.array::<4>()?.into(),
        (INET6, _) => {
            let (ip, flow, scope) = (request.array::<16>()?.into(), request.u32()?, request.u32()?);
            return Ok(Address::Ip(SocketAddrV6::new(ip, port, flow, scope).into()));
        }
        (ANY, Family::Inet) => Ipv4Addr::UNSPECIFIED.into(),
        (ANY, Family::Inet6) => Ipv6Addr::UNSPECIFIED.into(),
        (LOOPBACK, Family::Inet) => Ipv4Addr::LOCALHOST.into(),
        (LOOPBACK, Family::Inet6) => Ipv6Addr::LOCALHOST.into(),
        (ANY | LOOPBACK, Family::Local) => return Err(Errno::INVAL),
        _ => return Err(Errno::AFNOSUPPORT),
    };
    Ok(Address::Ip((ip, port).into()))
}

pub fn ip_family_number(ip: IpAddr) -> u8 {
    if ip.is_ipv4() { INET } else { INET6 }
}

pub fn put_ip(reply: &mut Vec<u8>, ip: IpAddr) {
    match ip {
        IpAddr::V4(ip) => reply.extend(ip.octets()),
        IpAddr::V6(ip) => reply.extend(ip.octets()),
    }
}

pub fn put(reply: &mut Vec<u8>, address: &Address) {
    match address {
        Address::Ip(address) => {
            reply.push(ip_family_number(address.ip()));
            reply.extend(address.port().to_be_bytes());
            put_ip(reply, address.ip());
        }
        Address::Local(name) => reply.extend([LOCAL, name.len() as u8].iter().chain(name)),
    }
}

/// The address and the port, as a `udp` message has them.
pub fn to_terms<'h>(heap: &'h Heap, address: &Address) -> (Term<'h>, u16) {
    match address {
        Address::Ip(address) => match address.ip() {
            IpAddr::V4(ip) => {
                (heap.tuple(&ip.octets().map(|part| heap.make(part))), address.port())
            }
            IpAddr::V6(ip) => {
                (heap.tuple(&ip.segments().map(|part| heap.make(part))), address.port())
            }
        },
        Address::Local(name) => (heap.make((atom!("local"), heap.binary(name))), 0),
    }
}
