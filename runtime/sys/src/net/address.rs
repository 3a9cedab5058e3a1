//! Socket addresses.

use std::ffi::OsStr;
use std::net::SocketAddr;
use std::os::unix::ffi::OsStrExt;

use rustix::net::{AddressFamily, SocketAddrAny, SocketAddrUnix};

use crate::errno::{Errno, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Inet,
    Inet6,
    Local,
}

impl From<Family> for AddressFamily {
    fn from(family: Family) -> AddressFamily {
        match family {
            Family::Inet => AddressFamily::INET,
            Family::Inet6 => AddressFamily::INET6,
            Family::Local => AddressFamily::UNIX,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    Ip(SocketAddr),
    /// A path, or a name in the abstract namespace after a NUL. Empty if the socket has no name.
    Local(Vec<u8>),
}

impl Address {
    pub(super) fn to_native(&self) -> Result<SocketAddrAny> {
        Ok(match self {
            Address::Ip(address) => (*address).into(),
            Address::Local(name) => match &name[..] {
                [] => Ok(SocketAddrUnix::new_unnamed()),
                [0, name @ ..] => SocketAddrUnix::new_abstract_name(name),
                path => SocketAddrUnix::new(OsStr::from_bytes(path)),
            }
            .map_err(|_| Errno::INVAL)?
            .into(),
        })
    }

    /// The kernel gives no address for a local socket without a name.
    pub(super) fn from_native(address: Option<SocketAddrAny>) -> Result<Address> {
        let has_name =
            |address: &SocketAddrAny| address.addr_len() as usize > size_of::<AddressFamily>();
        let Some(address) = address.filter(has_name) else { return Ok(Address::Local(Vec::new())) };
        if address.address_family() != AddressFamily::UNIX {
            return address.try_into().map(Address::Ip);
        }
        let address = SocketAddrUnix::try_from(address)?;
        Ok(Address::Local(match address.abstract_name() {
            Some(name) => [&[0], name].concat(),
            None => address.path_bytes().unwrap_or_default().to_vec(),
        }))
    }
}
