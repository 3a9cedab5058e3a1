//! The native functions of `prim_socket` and `prim_net`, behind the `socket` and `net` modules.
//!
//! A socket is a resource. A call on it never blocks: it answers `select`, and the caller gets a
//! message when it is worth calling again (`waiting`).

mod address;
mod connections;
mod control;
mod counters;
mod info;
mod ioctl;
mod names;
mod net;
mod options;
mod receive;
mod registry;
mod reply;
mod send;
mod service_type;
mod socket;
mod supports;
mod waiting;
