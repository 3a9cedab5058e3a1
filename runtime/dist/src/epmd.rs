//! The port mapper, served from inside the executable when the machine has none.
//!
//! It lasts only as long as the node that serves it. So a node that finds one running stands by to
//! take over, and `erl_epmd` then registers each node again by itself.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

const DEFAULT_PORT: u16 = 4369;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_DELAY: Duration = Duration::from_millis(200);
const MAX_CONNECTIONS: usize = 2048;
/// Of a name: 255 characters in UTF-8. It also bounds the extra bytes.
const LONGEST_FIELD: usize = 255 * 4;
const THREAD_STACK: usize = 128 * 1024;

const KILL: u8 = 107;
const NAMES: u8 = 110;
const ALIVE_REPLY_32: u8 = 118;
const PORT_REPLY: u8 = 119;
const ALIVE: u8 = 120;
const ALIVE_REPLY_16: u8 = 121;
const PORT_PLEASE: u8 = 122;

/// Where the port mapper listens.
struct Endpoint {
    port: u16,
    /// Empty for every interface.
    addresses: Vec<IpAddr>,
}

impl Endpoint {
    /// From the values of `ERL_EPMD_PORT` and `ERL_EPMD_ADDRESS`.
    fn parse(port: Option<&str>, addresses: Option<&str>) -> Result<Endpoint, String> {
        let port = match port {
            Some(text) => {
                text.parse().map_err(|_| format!("ERL_EPMD_PORT is not a port number: {text}"))?
            }
            None => DEFAULT_PORT,
        };
        let addresses = (addresses
            .unwrap_or_default()
            .split([',', ' '])
            .filter(|text| !text.is_empty()))
        .map(|text| text.parse().map_err(|_| format!("ERL_EPMD_ADDRESS has a bad address: {text}")))
        .collect::<Result<_, _>>()?;
        Ok(Endpoint { port, addresses })
    }

    /// Nodes register through loopback, so that is always served. Whoever gets it is the port mapper.
    fn bind(&self) -> io::Result<Vec<TcpListener>> {
        let bind = |address: IpAddr| TcpListener::bind((address, self.port));
        if self.addresses.is_empty() || self.addresses.iter().any(IpAddr::is_unspecified) {
            // Where there is IPv6 its socket usually takes IPv4 as well, and the second bind fails.
            let (both, old) =
                (bind(Ipv6Addr::UNSPECIFIED.into()), bind(Ipv4Addr::UNSPECIFIED.into()));
            return match both {
                Ok(listener) => Ok([listener].into_iter().chain(old).collect()),
                Err(_) => Ok(vec![old?]),
            };
        }
        let mut listeners = vec![bind(Ipv4Addr::LOCALHOST.into())?];
        listeners.extend(bind(Ipv6Addr::LOCALHOST.into()));
        for &address in &self.addresses {
            if address != Ipv4Addr::LOCALHOST && address != Ipv6Addr::LOCALHOST {
                listeners.push(bind(address)?);
            }
        }
        Ok(listeners)
    }
}

/// Serves the port mapper on threads of its own, now or when the running one has gone.
pub fn start() -> io::Result<()> {
    let variable =
        |name| beamc_sys::env::get(name).map(|value| value.to_string_lossy().into_owned());
    let endpoint = Endpoint::parse(
        variable("ERL_EPMD_PORT").as_deref(),
        variable("ERL_EPMD_ADDRESS").as_deref(),
    )
    .map_err(io::Error::other)?;
    match endpoint.bind() {
        Ok(listeners) => serve(listeners, endpoint.port),
        Err(error) if error.kind() == io::ErrorKind::AddrInUse => {
            spawn(move || stand_by(&endpoint))
        }
        Err(error) => Err(io::Error::other(format!(
            "the port mapper cannot listen on port {}: {error}",
            endpoint.port
        ))),
    }
}

fn stand_by(endpoint: &Endpoint) {
    loop {
        // The running one closes a silent connection when it ends, or has waited long enough.
        if let Ok(mut connection) = TcpStream::connect((Ipv4Addr::LOCALHOST, endpoint.port)) {
            let _ = connection.read(&mut [0]);
        }
        thread::sleep(RETRY_DELAY);
        if endpoint.bind().and_then(|listeners| serve(listeners, endpoint.port)).is_ok() {
            return;
        }
    }
}

fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new().name("epmd".into()).stack_size(THREAD_STACK).spawn(work).map(drop)
}

fn serve(listeners: Vec<TcpListener>, port: u16) -> io::Result<()> {
    // Starting from the clock keeps a node's creation from repeating after the port mapper moves.
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u32;
    let mapper = Arc::new(Mapper { port, nodes: Mutex::default(), creation: AtomicU32::new(now) });
    listeners.into_iter().try_for_each(|listener| {
        let mapper = mapper.clone();
        spawn(move || mapper.accept(&listener))
    })
}

struct Mapper {
    port: u16,
    /// By name, the body of each node's registration, which is also what a lookup returns.
    nodes: Mutex<BTreeMap<String, Vec<u8>>>,
    creation: AtomicU32,
}

impl Mapper {
    fn accept(self: Arc<Self>, listener: &TcpListener) {
        for connection in listener.incoming() {
            match connection {
                Ok(connection) if Arc::strong_count(&self) < MAX_CONNECTIONS => {
                    let mapper = self.clone();
                    // A client that cannot be served, or misbehaves, only has its connection closed.
                    let _ = spawn(move || drop(mapper.answer(connection)));
                }
                Ok(_) => {}
                Err(_) => thread::sleep(RETRY_DELAY),
            }
        }
    }

    fn answer(&self, mut client: TcpStream) -> io::Result<()> {
        client.set_read_timeout(Some(REQUEST_TIMEOUT))?;
        client.set_write_timeout(Some(REQUEST_TIMEOUT))?;
        let mut length = [0; 2];
        client.read_exact(&mut length)?;
        let mut request = vec![0; u16::from_be_bytes(length).into()];
        client.read_exact(&mut request)?;
        let reply = match request.as_slice() {
            [ALIVE, registration @ ..] if is_local(&client)? => {
                return self.register(client, registration);
            }
            [PORT_PLEASE, name @ ..] => {
                match str::from_utf8(name)
                    .ok()
                    .and_then(|name| self.nodes.lock().get(name).cloned())
                {
                    Some(registration) => [&[PORT_REPLY, 0], registration.as_slice()].concat(),
                    None => vec![PORT_REPLY, 1],
                }
            }
            [NAMES] => self.names(),
            // As from any port mapper with a living node.
            [KILL] => b"NO".to_vec(),
            _ => return Ok(()),
        };
        client.write_all(&reply)
    }

    fn names(&self) -> Vec<u8> {
        let mut reply = u32::from(self.port).to_be_bytes().to_vec();
        for (name, registration) in self.nodes.lock().iter() {
            let port = u16::from_be_bytes([registration[0], registration[1]]);
            reply.extend(format!("name {name} at port {port}\n").bytes());
        }
        reply
    }

    /// The name stays registered until the client closes the connection.
    fn register(&self, mut client: TcpStream, registration: &[u8]) -> io::Result<()> {
        let (name, version) = name_and_version(registration).ok_or(io::ErrorKind::InvalidData)?;
        let taken = {
            let mut nodes = self.nodes.lock();
            nodes.contains_key(name) || nodes.insert(name.into(), registration.into()).is_some()
        };
        // 0 means no creation, and 1 to 3 are those of old nodes.
        let creation = self.creation.fetch_add(1, Ordering::Relaxed).max(4);
        let reply = match version {
            6.. => [&[ALIVE_REPLY_32, taken.into()][..], &creation.to_be_bytes()].concat(),
            _ => vec![ALIVE_REPLY_16, taken.into(), 0, (creation % 3 + 1) as u8],
        };
        let replied = client.write_all(&reply).and_then(|()| client.set_read_timeout(None));
        if !taken {
            let _ = replied.and_then(|()| io::copy(&mut client, &mut io::sink()));
            self.nodes.lock().remove(name);
        }
        Ok(())
    }
}

/// A registration is a port, two kinds, the highest and lowest versions, a name, and extra bytes.
fn name_and_version(registration: &[u8]) -> Option<(&str, u16)> {
    let (&[_, _, _, _, v0, v1, _, _], rest) = registration.split_first_chunk()?;
    let (name, rest) = split_field(rest)?;
    let (name, (_extra, rest)) = (str::from_utf8(name).ok()?, split_field(rest)?);
    (rest.is_empty() && !name.is_empty() && !name.contains(char::is_control))
        .then_some((name, u16::from_be_bytes([v0, v1])))
}

fn split_field(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (&length, rest) = bytes.split_first_chunk()?;
    let length = usize::from(u16::from_be_bytes(length));
    rest.split_at_checked(length).filter(|_| length <= LONGEST_FIELD)
}

fn is_local(client: &TcpStream) -> io::Result<bool> {
    let peer = client.peer_addr()?.ip().to_canonical();
    Ok(peer.is_loopback() || peer == client.local_addr()?.ip().to_canonical())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(port: u16, body: &[u8]) -> TcpStream {
        let mut connection = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
        connection.write_all(&[&(body.len() as u16).to_be_bytes(), body].concat()).unwrap();
        connection
    }

    fn ask(port: u16, body: &[u8]) -> Vec<u8> {
        let mut reply = Vec::new();
        request(port, body).read_to_end(&mut reply).unwrap();
        reply
    }

    #[test]
    fn a_name_is_registered_once_and_until_its_connection_closes() {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let port = listener.local_addr().unwrap().port();
        serve(vec![listener], port).unwrap();
        let alive = b"x\x12\x34M\0\0\x06\0\x06\0\x01a\0\0";

        let mut node = request(port, alive);
        let mut reply = [0; 6];
        node.read_exact(&mut reply).unwrap();
        assert_eq!(reply[..2], [ALIVE_REPLY_32, 0]);
        assert_eq!(ask(port, alive)[..2], [ALIVE_REPLY_32, 1]);
        assert_eq!(ask(port, b"za"), [&[PORT_REPLY, 0], &alive[1..]].concat());
        assert_eq!(ask(port, b"n")[4..], *b"name a at port 4660\n");
        assert_eq!(ask(port, b"x\0"), []);

        node.shutdown(std::net::Shutdown::Write).unwrap();
        assert_eq!(node.read(&mut reply).unwrap(), 0);
        assert_eq!(ask(port, b"za"), [PORT_REPLY, 1]);
    }
}
