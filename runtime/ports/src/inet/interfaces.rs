//! `inet:getifaddrs/0` and the older calls about network interfaces.

use std::net::{IpAddr, Ipv4Addr};

use beamc_sys::errno::{Errno, Result};
use beamc_sys::net::Socket;
use beamc_sys::net::interfaces::{self, *};

use super::address::{ip_family_number, put_ip};
use super::protocol::family;
use crate::reader::Reader;

const ADDRESS: u8 = 1;
const BROADCAST: u8 = 2;
const DESTINATION: u8 = 3;
const MTU: u8 = 4;
const NETMASK: u8 = 5;
const FLAGS: u8 = 6;
const HARDWARE_ADDRESS: u8 = 7;

/// The kernel's flags, in the order of `prim_inet`'s bits. Eight bits higher, each one is negated.
const FLAG_ORDER: [i32; 6] =
    [IFF_UP, IFF_BROADCAST, IFF_LOOPBACK, IFF_POINTOPOINT, IFF_RUNNING, IFF_MULTICAST];

fn kernel_flags(bits: u32) -> i32 {
    (0..FLAG_ORDER.len()).filter(|bit| bits >> bit & 1 == 1).map(|bit| FLAG_ORDER[bit]).sum()
}

fn put_flags(reply: &mut Vec<u8>, flags: i32) {
    let set = (0..FLAG_ORDER.len()).filter(|&bit| flags & FLAG_ORDER[bit] != 0);
    reply.extend([FLAGS, 0, 0, 0, set.map(|bit| 1 << bit).sum()]);
}

fn put_address(reply: &mut Vec<u8>, property: u8, address: Option<IpAddr>) {
    if let Some(address) = address {
        reply.extend([property, ip_family_number(address)]);
        put_ip(reply, address);
    }
}

fn put_hardware_address(reply: &mut Vec<u8>, address: &[u8]) {
    reply.extend([HARDWARE_ADDRESS, 0, address.len() as u8].iter().chain(address));
}

fn role(property: u8) -> Result<Role> {
    match property {
        ADDRESS => Ok(Role::Own),
        BROADCAST => Ok(Role::Broadcast),
        DESTINATION => Ok(Role::Destination),
        NETMASK => Ok(Role::Netmask),
        _ => Err(Errno::INVAL),
    }
}

pub fn addresses(reply: &mut Vec<u8>) -> Result<()> {
    for entry in interfaces::list()? {
        reply.extend(entry.name.iter().chain(&[0]));
        put_flags(reply, entry.flags);
        put_address(reply, ADDRESS, entry.address);
        put_address(reply, NETMASK, entry.netmask);
        if entry.flags & IFF_POINTOPOINT != 0 {
            put_address(reply, DESTINATION, entry.destination);
        } else if entry.flags & IFF_BROADCAST != 0 {
            put_address(reply, BROADCAST, entry.destination);
        }
        entry.hardware_address.inspect(|address| put_hardware_address(reply, address));
        reply.push(0);
    }
    Ok(())
}

/// Of those that have an IPv4 address.
pub fn names(reply: &mut Vec<u8>) -> Result<()> {
    for entry in interfaces::list()? {
        if entry.address.is_some_and(|address| address.is_ipv4()) {
            reply.extend(entry.name.iter().chain(&[0]));
        }
    }
    Ok(())
}

/// What the interface does not have is left out.
pub fn get(socket: &Socket, mut request: Reader, reply: &mut Vec<u8>) -> Result<()> {
    let interface = Interface { socket, name: request.short_string()? };
    for &property in request.0 {
        let _ = match property {
            MTU => {
                interface.mtu().map(|mtu| reply.extend([MTU].into_iter().chain(mtu.to_be_bytes())))
            }
            FLAGS => interface.flags().map(|flags| put_flags(reply, flags)),
            HARDWARE_ADDRESS => {
                interface.hardware_address().map(|it| put_hardware_address(reply, &it))
            }
            _ => interface
                .address(role(property)?)
                .map(|ip| put_address(reply, property, Some(ip.into()))),
        };
    }
    Ok(())
}

pub fn set(socket: &Socket, mut request: Reader) -> Result<()> {
    let interface = Interface { socket, name: request.short_string()? };
    while !request.is_empty() {
        match request.u8()? {
            MTU => interface.set_mtu(request.i32()?),
            FLAGS => {
                let bits = request.u32()?;
                interface
                    .set_flags((interface.flags()? | kernel_flags(bits)) & !kernel_flags(bits >> 8))
            }
            HARDWARE_ADDRESS if request.u16()? == 6 => {
                interface.set_hardware_address(request.array()?)
            }
            property => {
                let address = match request.u8()? {
                    family::ANY => Ipv4Addr::UNSPECIFIED,
                    family::LOOPBACK => Ipv4Addr::LOCALHOST,
                    family::INET => request.array::<4>()?.into(),
                    _ => return Err(Errno::INVAL),
                };
                interface.set_address(role(property)?, address)
            }
        }?;
    }
    Ok(())
}
