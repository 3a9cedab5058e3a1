//! The machine's network interfaces.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::net::{IpAddr, Ipv4Addr};

pub use libc::{IFF_BROADCAST, IFF_LOOPBACK, IFF_MULTICAST, IFF_POINTOPOINT, IFF_RUNNING, IFF_UP};

use super::{RawAddress, Socket};
use crate::errno::{Errno, Result, check};

/// One address of an interface. An interface has an entry for its link, and one per IP address.
pub struct Entry {
    pub name: Vec<u8>,
    /// The `IFF_*` bits.
    pub flags: i32,
    pub hardware_address: Option<Vec<u8>>,
    pub address: Option<IpAddr>,
    pub netmask: Option<IpAddr>,
    /// The broadcast address, or that of the other end, as the flags say.
    pub destination: Option<IpAddr>,
    /// The three above, and those of a link too.
    pub raw_addresses: [Option<RawAddress>; 3],
}

pub fn list() -> Result<Vec<Entry>> {
    let (mut first, mut entries) = (std::ptr::null_mut(), Vec::new());
    // SAFETY: the C library's list is valid until it is freed, and each address in it is of the
    // type that its family names.
    unsafe {
        let family = |address: *mut libc::sockaddr| address.as_ref().map(|a| a.sa_family as i32);
        let ip = |address: *mut libc::sockaddr| match family(address)? {
            libc::AF_INET => {
                Some((*address.cast::<libc::sockaddr_in>()).sin_addr.s_addr.to_ne_bytes().into())
            }
            libc::AF_INET6 => {
                Some((*address.cast::<libc::sockaddr_in6>()).sin6_addr.s6_addr.into())
            }
            _ => None,
        };
        let raw = |address: *mut libc::sockaddr| {
            let size = match family(address)? {
                libc::AF_INET => size_of::<libc::sockaddr_in>(),
                libc::AF_INET6 => size_of::<libc::sockaddr_in6>(),
                libc::AF_PACKET => size_of::<libc::sockaddr_ll>(),
                _ => return None,
            };
            let bytes = std::slice::from_raw_parts(address.cast::<u8>(), size);
            RawAddress::new((*address).sa_family, &[&bytes[size_of::<libc::sa_family_t>()..]])
        };
        check(libc::getifaddrs(&mut first))?;
        for entry in std::iter::successors(first.as_ref(), |entry| entry.ifa_next.as_ref()) {
            let hardware_address = (family(entry.ifa_addr) == Some(libc::AF_PACKET)).then(|| {
                let link = &*entry.ifa_addr.cast::<libc::sockaddr_ll>();
                link.sll_addr.iter().copied().take(link.sll_halen.into()).collect()
            });
            entries.push(Entry {
                name: CStr::from_ptr(entry.ifa_name).to_bytes().to_vec(),
                flags: entry.ifa_flags as i32,
                hardware_address,
                address: ip(entry.ifa_addr),
                netmask: ip(entry.ifa_netmask),
                destination: ip(entry.ifa_ifu),
                raw_addresses: [entry.ifa_addr, entry.ifa_netmask, entry.ifa_ifu].map(raw),
            });
        }
        libc::freeifaddrs(first);
    }
    Ok(entries)
}

/// The IPv4 addresses that an interface has.
#[derive(Clone, Copy)]
pub enum Role {
    Own,
    Broadcast,
    Destination,
    Netmask,
}

/// One interface, as the network namespace of a socket has it.
pub struct Interface<'a> {
    pub socket: &'a Socket,
    pub name: &'a [u8],
}

/// The part of an interface request that follows the name.
pub type Value = [u8; 24];

/// An `ifreq`, with room to spare on 32-bit targets.
#[derive(Default)]
#[repr(C, align(8))]
struct Request([u8; libc::IFNAMSIZ], Value);

/// The requests that take an `ifreq` with no pointer in it.
const PLAIN_REQUESTS: [libc::c_ulong; 19] = [
    libc::SIOCGIFNAME,
    libc::SIOCGIFINDEX,
    libc::SIOCGIFMAP,
    libc::SIOCGIFFLAGS,
    libc::SIOCSIFFLAGS,
    libc::SIOCGIFADDR,
    libc::SIOCSIFADDR,
    libc::SIOCGIFDSTADDR,
    libc::SIOCSIFDSTADDR,
    libc::SIOCGIFBRDADDR,
    libc::SIOCSIFBRDADDR,
    libc::SIOCGIFNETMASK,
    libc::SIOCSIFNETMASK,
    libc::SIOCGIFHWADDR,
    libc::SIOCSIFHWADDR,
    libc::SIOCGIFMTU,
    libc::SIOCSIFMTU,
    libc::SIOCGIFTXQLEN,
    libc::SIOCSIFTXQLEN,
];

fn until_zero(name: &[u8]) -> Vec<u8> {
    name.iter().copied().take_while(|&byte| byte != 0).collect()
}

pub fn name_of(socket: &Socket, index: i32) -> Result<Vec<u8>> {
    let answer =
        Interface { socket, name: &[] }.exchange(libc::SIOCGIFNAME, &index.to_ne_bytes())?;
    Ok(until_zero(&answer.0))
}

/// The name and `sockaddr` of each IPv4 address in the socket's namespace.
pub fn configured(socket: &Socket) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
    let ask = |buffer: *mut u8, room: usize| {
        let ifc_ifcu = libc::__c_anonymous_ifc_ifcu { ifcu_buf: buffer.cast() };
        let mut list = libc::ifconf { ifc_len: room as i32, ifc_ifcu };
        // SAFETY: the kernel writes at most `room` bytes, and with a null buffer only gives the size.
        check(unsafe { libc::ioctl(socket.number(), libc::SIOCGIFCONF as _, &mut list) })?;
        Ok(list.ifc_len as usize)
    };
    let mut bytes = vec![0; ask(std::ptr::null_mut(), 0)?];
    let used = ask(bytes.as_mut_ptr(), bytes.len())?;
    let entries = bytes[..used].chunks_exact(size_of::<libc::ifreq>());
    let parts = entries.map(|entry| entry.split_at(libc::IFNAMSIZ));
    Ok(parts.map(|(name, address)| (until_zero(name), address.to_vec())).collect())
}

impl Interface<'_> {
    /// `code` is one of the `SIOC` constants.
    pub fn request(&self, code: libc::c_ulong, value: &[u8]) -> Result<Value> {
        self.exchange(code, value).map(|answer| answer.1)
    }

    fn exchange(&self, code: libc::c_ulong, value: &[u8]) -> Result<Request> {
        if !PLAIN_REQUESTS.contains(&code) {
            return Err(Errno::NOTSUP);
        }
        let mut request = Request::default();
        let name = &mut request.0[..libc::IFNAMSIZ - 1];
        name.get_mut(..self.name.len()).ok_or(Errno::INVAL)?.copy_from_slice(self.name);
        request.1[..value.len()].copy_from_slice(value);
        // SAFETY: the code takes an `ifreq`, which `Request` covers, and follows no pointer in it.
        check(unsafe { libc::ioctl(self.socket.number(), code as _, &mut request) })?;
        Ok(request)
    }

    pub fn address(&self, role: Role) -> Result<Ipv4Addr> {
        let codes =
            [libc::SIOCGIFADDR, libc::SIOCGIFBRDADDR, libc::SIOCGIFDSTADDR, libc::SIOCGIFNETMASK];
        let [_, _, _, _, a, b, c, d, ..] = self.request(codes[role as usize], &[])?;
        Ok(Ipv4Addr::new(a, b, c, d))
    }

    pub fn set_address(&self, role: Role, address: Ipv4Addr) -> Result<()> {
        let codes =
            [libc::SIOCSIFADDR, libc::SIOCSIFBRDADDR, libc::SIOCSIFDSTADDR, libc::SIOCSIFNETMASK];
        let value =
            [&(libc::AF_INET as u16).to_ne_bytes()[..], &[0, 0], &address.octets()].concat();
        self.request(codes[role as usize], &value).map(drop)
    }

    pub fn hardware_address(&self) -> Result<[u8; 6]> {
        let [_, _, a, b, c, d, e, f, ..] = self.request(libc::SIOCGIFHWADDR, &[])?;
        Ok([a, b, c, d, e, f])
    }

    pub fn set_hardware_address(&self, address: [u8; 6]) -> Result<()> {
        let value = [&libc::ARPHRD_ETHER.to_ne_bytes()[..], &address].concat();
        self.request(libc::SIOCSIFHWADDR, &value).map(drop)
    }

    pub fn mtu(&self) -> Result<i32> {
        let [a, b, c, d, ..] = self.request(libc::SIOCGIFMTU, &[])?;
        Ok(i32::from_ne_bytes([a, b, c, d]))
    }

    pub fn set_mtu(&self, mtu: i32) -> Result<()> {
        self.request(libc::SIOCSIFMTU, &mtu.to_ne_bytes()).map(drop)
    }

    pub fn flags(&self) -> Result<i32> {
        let [a, b, ..] = self.request(libc::SIOCGIFFLAGS, &[])?;
        Ok(u16::from_ne_bytes([a, b]).into())
    }

    pub fn set_flags(&self, flags: i32) -> Result<()> {
        self.request(libc::SIOCSIFFLAGS, &(flags as u16).to_ne_bytes()).map(drop)
    }
}
