//! The drivers behind `dbg:trace_port/2`, which take trace messages to a file or a TCP client.

mod file;
mod socket;

pub use file::TraceFile;
pub use socket::TraceSocket;

/// The operations of `port_control/3`.
const FLUSH: u32 = b'f' as u32;
const GET_PORT: u32 = b'p' as u32;

/// What a record starts with: one of these, and a 32-bit length or count.
const MESSAGE: u8 = 0;
const DROPPED: u8 = 1;

fn header(kind: u8, number: usize) -> [u8; 5] {
    let [a, b, c, d] = u32::try_from(number).unwrap_or(u32::MAX).to_be_bytes();
    [kind, a, b, c, d]
}

/// Takes the next word off the front of the port's command.
fn word<'a>(command: &mut &'a [u8]) -> &'a [u8] {
    let mut parts = command.splitn(2, |&byte| byte == b' ');
    let first = parts.next().unwrap_or_default();
    *command = parts.next().unwrap_or_default();
    first
}

fn number<T: std::str::FromStr>(command: &mut &[u8]) -> Option<T> {
    std::str::from_utf8(word(command)).ok()?.parse().ok()
}
