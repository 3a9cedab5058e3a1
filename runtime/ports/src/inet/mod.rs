//! `tcp_inet` and `udp_inet`: the drivers behind `gen_tcp` and `gen_udp`, as `prim_inet` talks to
//! them.
//!
//! A request does its system call at once, on the caller's thread. A socket is handed to the poller
//! once, edge-triggered, the first time it has to wait. From then on the driver remembers whether
//! there can be anything to read, and makes no call that it knows would fail.

mod address;
mod endpoint;
mod interfaces;
mod kernel_options;
mod options;
mod protocol;
mod statistics;
mod tcp;
mod udp;

pub use address::put_ip;
pub use tcp::Tcp;
pub use udp::Udp;
