//! Talking to other nodes. `net_kernel` and `dist_util` make the connections and shake hands; this
//! crate carries signals over them, and keeps the links and monitors that cross them.
//!
//! What a process has to do with other nodes is its own (`ties`), like its local links. So a signal
//! that arrives is a task for that process, and takes effect in order with all others.

mod connection;
pub mod epmd;
mod incoming;
pub mod nodes;
mod outgoing;
pub mod spawn;
mod subscriptions;
mod ties;
mod wire;

pub use connection::{Connection, Controller, Peering, Traffic, busy_limit};
pub use outgoing::{install, monitor_node};
pub use wire::flags;
