//! The numbers in the requests of `prim_inet`, and the form of the replies.

use beamc_sys::errno::{self, Errno};

pub mod request {
    /// Added to each request.
    pub const BASE: u32 = 0x03f1_a300;

    pub const OPEN: u32 = 1;
    pub const CONNECT: u32 = 3;
    pub const PEER: u32 = 4;
    pub const NAME: u32 = 5;
    pub const BIND: u32 = 6;
    pub const SET_OPTIONS: u32 = 7;
    pub const GET_OPTIONS: u32 = 8;
    pub const STATISTICS: u32 = 11;
    pub const HOST_NAME: u32 = 12;
    pub const OPEN_DESCRIPTOR: u32 = 13;
    pub const DESCRIPTOR: u32 = 14;
    pub const TYPE: u32 = 15;
    pub const STATUS: u32 = 16;
    pub const SERVICE_BY_NAME: u32 = 17;
    pub const SERVICE_BY_PORT: u32 = 18;
    pub const SET_NAME: u32 = 19;
    pub const SET_PEER: u32 = 20;
    pub const INTERFACE_NAMES: u32 = 21;
    pub const GET_INTERFACE: u32 = 22;
    pub const SET_INTERFACE: u32 = 23;
    pub const SUBSCRIBE: u32 = 24;
    pub const INTERFACE_ADDRESSES: u32 = 25;
    pub const ACCEPT: u32 = 26;
    pub const LISTEN: u32 = 27;
    pub const IGNORE_DESCRIPTOR: u32 = 28;
    pub const NAMES: u32 = 29;
    pub const PEERS: u32 = 30;
    pub const RECEIVE: u32 = 42;
    pub const UNRECEIVE: u32 = 43;
    pub const SHUTDOWN: u32 = 44;
    pub const SEND_FILE: u32 = 45;
    pub const RECEIVE_FROM: u32 = 60;
}

pub mod family {
    pub const INET: u8 = 1;
    pub const INET6: u8 = 2;
    pub const ANY: u8 = 3;
    pub const LOOPBACK: u8 = 4;
    pub const LOCAL: u8 = 5;
}

/// The bits of `prim_inet:getstatus/1`.
pub mod status {
    pub const OPEN: u32 = 0x01;
    pub const CONNECTED: u32 = 0x04;
    pub const LISTENING: u32 = 0x08;
    pub const CONNECTING: u32 = 0x10;
    pub const ACCEPTING: u32 = 0x20;
    pub const BUSY: u32 = 0x80;
}

pub mod option {
    pub const REUSE_ADDRESS: u8 = 0;
    pub const KEEP_ALIVE: u8 = 1;
    pub const DONT_ROUTE: u8 = 2;
    pub const LINGER: u8 = 3;
    pub const BROADCAST: u8 = 4;
    pub const OUT_OF_BAND_INLINE: u8 = 5;
    pub const SEND_BUFFER: u8 = 6;
    pub const RECEIVE_BUFFER: u8 = 7;
    pub const PRIORITY: u8 = 8;
    pub const TOS: u8 = 9;
    pub const NO_DELAY: u8 = 10;
    pub const MULTICAST_INTERFACE: u8 = 11;
    pub const MULTICAST_TTL: u8 = 12;
    pub const MULTICAST_LOOP: u8 = 13;
    pub const ADD_MEMBERSHIP: u8 = 14;
    pub const DROP_MEMBERSHIP: u8 = 15;
    pub const IPV6_ONLY: u8 = 16;
    pub const REUSE_PORT: u8 = 17;
    pub const REUSE_PORT_BALANCED: u8 = 18;
    pub const EXCLUSIVE_ADDRESS: u8 = 19;
    pub const BUFFER: u8 = 20;
    pub const HEADER: u8 = 21;
    pub const ACTIVE: u8 = 22;
    pub const PACKET: u8 = 23;
    pub const MODE: u8 = 24;
    pub const DELIVER: u8 = 25;
    pub const EXIT_ON_CLOSE: u8 = 26;
    pub const HIGH_WATERMARK: u8 = 27;
    pub const LOW_WATERMARK: u8 = 28;
    pub const SEND_TIMEOUT: u8 = 30;
    pub const DELAY_SEND: u8 = 31;
    pub const PACKET_SIZE: u8 = 32;
    pub const READ_PACKETS: u8 = 33;
    pub const RAW: u8 = 34;
    pub const SEND_TIMEOUT_CLOSE: u8 = 35;
    pub const HIGH_QUEUE_WATERMARK: u8 = 36;
    pub const LOW_QUEUE_WATERMARK: u8 = 37;
    pub const NAMESPACE: u8 = 38;
    pub const SHOW_RESET: u8 = 39;
    pub const LINE_DELIMITER: u8 = 40;
    pub const TRAFFIC_CLASS: u8 = 41;
    pub const BIND_TO_DEVICE: u8 = 42;
    pub const RECEIVE_TOS: u8 = 43;
    pub const RECEIVE_TRAFFIC_CLASS: u8 = 44;
    pub const PACKET_OPTIONS: u8 = 45;
    pub const TTL: u8 = 46;
    pub const RECEIVE_TTL: u8 = 47;
    pub const NO_PUSH: u8 = 48;
    pub const READ_AHEAD: u8 = 49;
    pub const NON_BLOCKING_SEND: u8 = 50;
    pub const KEEP_COUNT: u8 = 51;
    pub const KEEP_IDLE: u8 = 52;
    pub const KEEP_INTERVAL: u8 = 53;
    pub const USER_TIMEOUT: u8 = 54;
    pub const DEBUG: u8 = 99;
}

/// The name of the error with which a request fails.
#[derive(Clone, Copy)]
pub struct Refusal(pub &'static str);

impl Refusal {
    pub const NOT_OPEN: Refusal = Refusal("exbadport");
}

impl From<Errno> for Refusal {
    fn from(error: Errno) -> Refusal {
        Refusal(errno::name(error))
    }
}

pub type Outcome<T = ()> = Result<T, Refusal>;

/// `serve` appends the body of a successful reply.
pub fn answer(reply: &mut Vec<u8>, serve: impl FnOnce(&mut Vec<u8>) -> Outcome) {
    reply.push(1);
    if let Err(Refusal(name)) = serve(reply) {
        reply.clear();
        reply.push(0);
        reply.extend(name.as_bytes());
    }
}
