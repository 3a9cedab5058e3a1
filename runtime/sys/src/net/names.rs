//! Looking up hosts and services.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ptr::{null, null_mut};

use rustix::net::SocketAddrAny;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Query {
    Name { name: Vec<u8>, ipv6: bool },
    Address(IpAddr),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Host {
    /// The canonical name, then its aliases.
    pub names: Vec<Vec<u8>>,
    pub addresses: Vec<IpAddr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LookupError {
    NotFound,
    TryAgain,
    NoRecovery,
    Internal,
}

pub fn host_name() -> Vec<u8> {
    rustix::system::uname().nodename().to_bytes().to_vec()
}

/// The words of each line of a file such as `/etc/hosts`.
fn rows(table: &[u8]) -> impl Iterator<Item = Vec<&[u8]>> {
    table.split(|&byte| byte == b'\n').map(|line| {
        let text = line.split(|&byte| byte == b'#').next().unwrap_or_default();
        text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).collect()
    })
}

fn parse<T: std::str::FromStr>(word: &[u8]) -> Option<T> {
    str::from_utf8(word).ok()?.parse().ok()
}

/// Answers without the network, if the hosts file can. `localhost` always has an answer, and so
/// has this machine's name if there is no hosts file.
pub fn look_up_locally(query: &Query) -> Option<Host> {
    let (hosts, own_name) = match std::fs::read("/etc/hosts") {
        Ok(hosts) => (hosts, Vec::new()),
        Err(_) => (Vec::new(), host_name()),
    };
    search_hosts(&hosts, query).or_else(|| {
        let (v4, v6) = (Ipv4Addr::LOCALHOST, Ipv6Addr::LOCALHOST);
        let own_name = String::from_utf8_lossy(&own_name);
        let row = |name| format!("{v4} {name}\n{v6} {name}\n");
        search_hosts((row("localhost") + &row(&own_name)).as_bytes(), query)
    })
}

fn search_hosts(hosts: &[u8], query: &Query) -> Option<Host> {
    let mut host = Host::default();
    for row in rows(hosts) {
        let [address, names @ ..] = &row[..] else { continue };
        let Some(address) = parse::<IpAddr>(address) else { continue };
        let matches = match query {
            Query::Name { name, ipv6 } => {
                address.is_ipv6() == *ipv6 && names.iter().any(|it| it.eq_ignore_ascii_case(name))
            }
            Query::Address(wanted) => address == *wanted,
        };
        if matches && !host.addresses.contains(&address) {
            host.addresses.push(address);
            if host.names.is_empty() {
                host.names = names.iter().map(|name| name.to_vec()).collect();
            }
        }
    }
    (!host.names.is_empty()).then_some(host)
}

/// Asks the C library's resolver, which may take seconds.
pub fn look_up(query: &Query) -> Result<Host, LookupError> {
    match query {
        Query::Name { name, ipv6 } => by_name(name, *ipv6),
        Query::Address(address) => by_address(*address),
    }
}

fn check(status: i32) -> Result<(), LookupError> {
    match status {
        0 => Ok(()),
        libc::EAI_AGAIN => Err(LookupError::TryAgain),
        libc::EAI_FAIL => Err(LookupError::NoRecovery),
        libc::EAI_SYSTEM | libc::EAI_MEMORY => Err(LookupError::Internal),
        _ => Err(LookupError::NotFound),
    }
}

fn by_name(name: &[u8], ipv6: bool) -> Result<Host, LookupError> {
    let name = CString::new(name).map_err(|_| LookupError::NotFound)?;
    let (mut first, mut host) = (null_mut(), Host::default());
    // SAFETY: zeros are valid hints, and the C library's list is valid until it is freed.
    unsafe {
        let mut hints: libc::addrinfo = std::mem::zeroed();
        hints.ai_family = if ipv6 { libc::AF_INET6 } else { libc::AF_INET };
        (hints.ai_socktype, hints.ai_flags) = (libc::SOCK_STREAM, libc::AI_CANONNAME);
        check(libc::getaddrinfo(name.as_ptr(), null(), &hints, &mut first))?;
        for entry in std::iter::successors(first.as_ref(), |entry| entry.ai_next.as_ref()) {
            if !entry.ai_canonname.is_null() {
                host.names.push(CStr::from_ptr(entry.ai_canonname).to_bytes().to_vec());
            }
            let address = SocketAddrAny::read(entry.ai_addr.cast(), entry.ai_addrlen);
            host.addresses.extend(SocketAddr::try_from(address).map(|address| address.ip()));
        }
        libc::freeaddrinfo(first);
    }
    Ok(host)
}

fn by_address(address: IpAddr) -> Result<Host, LookupError> {
    let native = SocketAddrAny::from(SocketAddr::new(address, 0));
    let mut name = [0 as c_char; 1025];
    // SAFETY: the lengths are those of the buffers, and on success `name` holds a C string.
    let name = unsafe {
        let (from, size) = (native.as_ptr().cast(), native.addr_len());
        let room = name.len() as libc::socklen_t;
        check(libc::getnameinfo(
            from,
            size,
            name.as_mut_ptr(),
            room,
            null_mut(),
            0,
            libc::NI_NAMEREQD,
        ))?;
        CStr::from_ptr(name.as_ptr()).to_bytes().to_vec()
    };
    Ok(Host { names: vec![name], addresses: vec![address] })
}

/// The name and port of the first service of the protocol that `matches` accepts, given its names
/// and port.
pub fn find_service(
    protocol: &[u8],
    matches: impl Fn(&[&[u8]], u16) -> bool,
) -> Option<(Vec<u8>, u16)> {
    rows(&std::fs::read("/etc/services").ok()?).find_map(|mut names| {
        let place = (names.len() > 1).then(|| names.remove(1))?;
        let port = parse(place.strip_suffix(protocol)?.strip_suffix(b"/")?)?;
        matches(&names, port).then(|| (names[0].to_vec(), port))
    })
}

/// The names and the number of each protocol in `/etc/protocols`.
pub fn protocols() -> Vec<(Vec<String>, i32)> {
    let protocol = |row: Vec<&[u8]>| {
        let [name, number, aliases @ ..] = &row[..] else { return None };
        let names = [name].into_iter().chain(aliases.iter().rev());
        Some((names.map(|name| String::from_utf8_lossy(name).into()).collect(), parse(number)?))
    };
    rows(&std::fs::read("/etc/protocols").unwrap_or_default()).filter_map(protocol).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hosts_file_gives_all_addresses_and_the_first_names() {
        let hosts = b"# note\n10.0.0.1 a.example A # x\n::1 a\n\n10.0.0.2\tb a\nbad a\n";
        let host = search_hosts(hosts, &Query::Name { name: b"a".to_vec(), ipv6: false }).unwrap();
        assert_eq!(host.names, [&b"a.example"[..], b"A"]);
        assert_eq!(host.addresses, [IpAddr::from([10, 0, 0, 1]), IpAddr::from([10, 0, 0, 2])]);
        assert_eq!(search_hosts(hosts, &Query::Name { name: b"x".to_vec(), ipv6: false }), None);
    }
}
