//! `prim_net`: interfaces, and the names of hosts and services.
//!
//! Lookups are put together from the same parts as those of `inet`, and not left to `getaddrinfo`,
//! so that they give the same answers with either C library and with no files in `/etc`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use beamc_sys::errno::Errno;
use beamc_sys::net::interfaces::{self, Entry, Interface};
use beamc_sys::net::names::{self, LookupError, Query};
use beamc_sys::net::{self, Family, Kind, RawAddress};
use beamc_term::{Atom, Heap, Map, Term, atom};
use beamc_vm::settings::{self, Release};
use beamc_vm::{Bif, Cx, natives};
use libc::*;

use crate::connections::in_namespace;
use crate::names::{DOMAINS, INTERFACE_FLAGS, TYPES, integer_at, named, record, string, text};
use crate::reply::{BADARG, Failure, OK, Result, not_supported, reply};
use crate::{address, info};

natives! {
    "prim_net" {
        "nif_info"/0 => about,
        "nif_command"/1 => command,
        "nif_gethostname"/0 => host_name,
        "nif_getaddrinfo"/3 => addresses_of,
        "nif_getnameinfo"/2 => names_of,
        "nif_getservbyname"/2 => port_of_service,
        "nif_getservbyport"/2 => service_at_port,
        "nif_getifaddrs"/1 => interface_addresses,
        "nif_if_name2index"/1 => index_of_interface,
        "nif_if_index2name"/1 => name_of_interface,
        "nif_if_names"/0 => interface_names,
        "nif_get_adapters_addresses"/1 => of_windows,
        "nif_get_if_entry"/1 => of_windows,
        "nif_get_interface_info"/1 => of_windows,
        "nif_get_ip_address_table"/1 => of_windows,
    }
}

static DEBUG: AtomicBool = AtomicBool::new(false);

/// For each way to reach a service: its type, its protocol, and that one's name in `/etc/services`.
const TRANSPORTS: [(i32, i32, &str); 3] =
    [(SOCK_STREAM, IPPROTO_TCP, "tcp"), (SOCK_DGRAM, IPPROTO_UDP, "udp"), (SOCK_RAW, 0, "raw")];

fn about<'p>(cx: &Cx<'p>) -> Bif<Term<'p>> {
    let namespaces = (settings::release() >= Release::Otp28).then_some(("netns", true));
    Ok(record(cx.heap(), [("debug", DEBUG.load(Relaxed))].into_iter().chain(namespaces)))
}

fn command<'p>(cx: &Cx<'p>, request: Term<'p>) -> Bif<Atom> {
    info::set_flag(cx, request, &[("debug", &DEBUG)])
}

fn of_windows<'p>(_: &Cx<'p>, _: Term<'p>) -> Bif<Atom> {
    not_supported()
}

fn host_name<'p>(cx: &Cx<'p>) -> Bif<(Atom, Term<'p>)> {
    Ok((OK, string(cx.heap(), &names::host_name())))
}

fn failure(name: &str) -> Failure {
    Failure::Error(named(name))
}

fn lookup_failure(error: LookupError) -> Failure {
    failure(match error {
        LookupError::NotFound => "enoname",
        LookupError::TryAgain => "eagain",
        LookupError::NoRecovery => "efail",
        LookupError::Internal => "esystem",
    })
}

fn parse<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}

fn resolve(host: Option<Vec<u8>>) -> Result<Vec<IpAddr>> {
    let Some(name) = host else {
        return Ok(vec![Ipv6Addr::LOCALHOST.into(), Ipv4Addr::LOCALHOST.into()]);
    };
    if let Some(address) = parse(&name) {
        return Ok(vec![address]);
    }
    let [v4, v6] = [false, true].map(|ipv6| Query::Name { name: name.clone(), ipv6 });
    let hosts = match [names::look_up_locally(&v6), names::look_up_locally(&v4)] {
        [None, None] => match [names::look_up(&v4), names::look_up(&v6)] {
            [Err(error), Err(_)] => return Err(lookup_failure(error)),
            found => found.map(std::result::Result::ok),
        },
        found => found,
    };
    Ok(hosts.into_iter().flatten().flat_map(|host| host.addresses).collect())
}

fn addresses_of<'p>(
    cx: &Cx<'p>,
    host: Term<'p>,
    service: Term<'p>,
    _hints: Term<'p>,
) -> Bif<Term<'p>> {
    let optional =
        |term: Term<'p>| (term != atom!("undefined")).then(|| text(term).ok_or(BADARG)).transpose();
    reply(cx, || {
        let (heap, host, service) = (cx.heap(), optional(host)?, optional(service)?);
        let with_port = |(type_, protocol, name): (i32, i32, &str)| {
            let port = match service.as_deref() {
                None | Some([]) => 0,
                Some(service) => parse(service).or_else(|| find_port(service, name.as_bytes()))?,
            };
            Some((type_, protocol, port))
        };
        let transports: Vec<_> = TRANSPORTS.into_iter().filter_map(with_port).collect();
        if transports.is_empty() {
            return Err(failure("eservice"));
        }
        let mut entries = Vec::new();
        for ip in resolve(host)? {
            for &(type_, protocol, port) in &transports {
                let raw = socket_address(ip, port).ok_or(Errno::INVAL)?;
                let fields = [
                    ("family", DOMAINS.encode(address::split(&raw).0)),
                    ("socktype", TYPES.encode(type_)),
                    ("protocol", heap.make(protocol)),
                    ("addr", address::encode(heap, &raw)),
                ];
                entries.push(record(heap, fields));
            }
        }
        Ok((OK, entries))
    })
}

fn socket_address(ip: IpAddr, port: u16) -> Option<RawAddress> {
    let port = &port.to_be_bytes();
    match ip {
        IpAddr::V4(ip) => RawAddress::new(AF_INET as u16, &[port, &ip.octets()]),
        IpAddr::V6(ip) => RawAddress::new(AF_INET6 as u16, &[port, &[0; 4], &ip.octets(), &[0; 4]]),
    }
}

fn ip_and_port(raw: &[u8]) -> Option<(IpAddr, u16)> {
    let (family, rest) = address::split(raw);
    let (port, rest) = rest.split_first_chunk()?;
    let ip = match family {
        AF_INET => IpAddr::from(*rest.first_chunk::<4>()?),
        AF_INET6 => IpAddr::from(*rest.get(4..)?.first_chunk::<16>()?),
        _ => return None,
    };
    Some((ip, u16::from_be_bytes(*port)))
}

fn names_of<'p>(cx: &Cx<'p>, of: Term<'p>, flags: Term<'p>) -> Bif<Term<'p>> {
    const FLAGS: [&str; 6] = ["namereqd", "dgram", "nofqdn", "numerichost", "numericserv", "idn"];
    reply(cx, || {
        let raw = address::decode(of).ok_or(Errno::INVAL)?;
        let flags = if flags == atom!("undefined") { Term::NIL } else { flags };
        let flag =
            |item: Term<'_>| item.as_atom().map(Atom::name).filter(|name| FLAGS.contains(name));
        let flags: Option<Vec<_>> = flags.try_items().map(|item| flag(item.ok()?)).collect();
        let flags = flags.ok_or(BADARG)?;
        let (ip, port) = ip_and_port(&raw).ok_or(failure("efamily"))?;

        let query = Query::Address(ip);
        let found = match flags.contains(&"numerichost") {
            true => Err(LookupError::NotFound),
            false => names::look_up_locally(&query).map_or_else(|| names::look_up(&query), Ok),
        };
        let host = match found.map(|host| host.names.into_iter().next()) {
            Ok(Some(name)) if flags.contains(&"nofqdn") => without_own_domain(name),
            Ok(Some(name)) => name,
            Err(error) if flags.contains(&"namereqd") => return Err(lookup_failure(error)),
            _ => ip.to_string().into(),
        };
        let protocol = if flags.contains(&"dgram") { b"udp" } else { b"tcp" };
        let service = (!flags.contains(&"numericserv")).then(|| find_service(port, protocol));
        let service = service.flatten().unwrap_or_else(|| port.to_string().into());
        let [host, service] = [host, service].map(|name| string(cx.heap(), &name));
        Ok((OK, record(cx.heap(), [("host", host), ("service", service)])))
    })
}

fn without_own_domain(name: Vec<u8>) -> Vec<u8> {
    let own = names::host_name();
    let domain = own.iter().position(|&byte| byte == b'.').map_or(&[][..], |dot| &own[dot..]);
    name.strip_suffix(domain).unwrap_or(&name).to_vec()
}

fn find_port(service: &[u8], protocol: &[u8]) -> Option<u16> {
    names::find_service(protocol, |names, _| names.contains(&service)).map(|(_, port)| port)
}

fn find_service(port: u16, protocol: &[u8]) -> Option<Vec<u8>> {
    names::find_service(protocol, |_, own| own == port).map(|(name, _)| name)
}

/// Tries the protocol, or the usual ones if it is `any`.
fn with_protocol<T>(protocol: Term<'_>, find: impl Fn(&[u8]) -> Option<T>) -> Result<T> {
    let found = match &text(protocol).ok_or(Errno::INVAL)?[..] {
        b"any" => find(b"tcp").or_else(|| find(b"udp")),
        protocol => find(protocol),
    };
    Ok(found.ok_or(Errno::INVAL)?)
}

fn port_of_service<'p>(cx: &Cx<'p>, name: Term<'p>, protocol: Term<'p>) -> Bif<Term<'p>> {
    reply(cx, || Ok((OK, with_protocol(protocol, |protocol| find_port(&text(name)?, protocol))?)))
}

fn service_at_port<'p>(cx: &Cx<'p>, port: Term<'p>, protocol: Term<'p>) -> Bif<Term<'p>> {
    reply(cx, || {
        let name = with_protocol(protocol, |protocol| find_service(port.as_int()?, protocol))?;
        Ok((OK, string(cx.heap(), &name)))
    })
}

fn interface_addresses<'p>(cx: &Cx<'p>, options: Map<'p>) -> Bif<Term<'p>> {
    reply(cx, || {
        let entries = in_namespace(options, interfaces::list)?;
        Ok((OK, cx.heap().list(entries.iter().map(|entry| encode_entry(cx.heap(), entry)))))
    })
}

fn encode_entry<'h>(heap: &'h Heap, entry: &Entry) -> Term<'h> {
    let [own, netmask, other] = entry.raw_addresses;
    let other = match entry.flags {
        flags if flags & IFF_POINTOPOINT != 0 => ("dstaddr", other),
        flags => ("broadaddr", other.filter(|_| flags & IFF_BROADCAST != 0)),
    };
    let addresses = [("addr", own), ("netmask", netmask), other].into_iter();
    let addresses = addresses.filter_map(|(key, raw)| Some((key, address::encode(heap, &raw?))));
    let flags = INTERFACE_FLAGS.encode_bits(heap, entry.flags & 0xffff & !IFF_ALLMULTI);
    record(
        heap,
        [("name", string(heap, &entry.name)), ("flags", flags)].into_iter().chain(addresses),
    )
}

/// Any socket will do to ask about interfaces.
fn any_socket() -> Result<net::Socket> {
    Ok(net::Socket::open(Family::Local, Kind::Datagram, 0)?)
}

fn index_of(socket: &net::Socket, name: &[u8]) -> Result<i32> {
    let value = Interface { socket, name }.request(SIOCGIFINDEX, &[])?;
    Ok(integer_at(&value, 0).unwrap_or_default())
}

fn index_of_interface<'p>(cx: &Cx<'p>, name: Term<'p>) -> Bif<Term<'p>> {
    reply(cx, || Ok((OK, index_of(&any_socket()?, &text(name).ok_or(Errno::INVAL)?)?)))
}

fn name_of_interface<'p>(cx: &Cx<'p>, index: u32) -> Bif<Term<'p>> {
    reply(cx, || {
        let name = interfaces::name_of(&any_socket()?, index as i32).map_err(|_| Errno::NXIO)?;
        Ok((OK, string(cx.heap(), &name)))
    })
}

fn interface_names<'p>(cx: &Cx<'p>) -> Bif<Term<'p>> {
    reply(cx, || {
        let socket = any_socket()?;
        // An interface has one entry that is not that of an IP address.
        let links = interfaces::list()?.into_iter().filter(|entry| entry.address.is_none());
        let pair =
            |Entry { name, .. }| Some((index_of(&socket, &name).ok()?, string(cx.heap(), &name)));
        Ok((OK, links.filter_map(pair).collect::<Vec<_>>()))
    })
}
