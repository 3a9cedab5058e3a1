//! The distribution protocol, from the end of the handshake on.

pub mod flags;
mod inbox;
mod outbox;

pub use inbox::{Inbox, Message};
pub use outbox::{Outbox, Packet};

const VERSION: u8 = 131;
const HEADER: u8 = 68;
const FIRST_FRAGMENT: u8 = 69;
const LATER_FRAGMENT: u8 = 70;
/// In place of a header, to a node with no atom cache. Each term then has its version byte.
const PASS_THROUGH: u8 = 112;

/// The first element of a control message. Those marked `TRACED` carry a sequential trace token.
pub mod operation {
    pub const LINK: i64 = 1;
    pub const SEND: i64 = 2;
    pub const EXIT: i64 = 3;
    pub const SEND_TO_NAME: i64 = 6;
    pub const GROUP_LEADER: i64 = 7;
    pub const EXIT2: i64 = 8;
    pub const SEND_TRACED: i64 = 12;
    pub const EXIT_TRACED: i64 = 13;
    pub const SEND_TO_NAME_TRACED: i64 = 16;
    pub const EXIT2_TRACED: i64 = 18;
    pub const MONITOR: i64 = 19;
    pub const DEMONITOR: i64 = 20;
    pub const DOWN: i64 = 21;
    pub const SEND_FROM: i64 = 22;
    pub const SEND_FROM_TRACED: i64 = 23;
    pub const PAYLOAD_EXIT: i64 = 24;
    pub const PAYLOAD_EXIT_TRACED: i64 = 25;
    pub const PAYLOAD_EXIT2: i64 = 26;
    pub const PAYLOAD_EXIT2_TRACED: i64 = 27;
    pub const PAYLOAD_DOWN: i64 = 28;
    pub const SPAWN: i64 = 29;
    pub const SPAWN_TRACED: i64 = 30;
    pub const SPAWN_REPLY: i64 = 31;
    pub const SPAWN_REPLY_TRACED: i64 = 32;
    pub const SEND_TO_ALIAS: i64 = 33;
    pub const SEND_TO_ALIAS_TRACED: i64 = 34;
    pub const UNLINK: i64 = 35;
    pub const UNLINK_DONE: i64 = 36;
    /// A message or an exit signal, as the bits in [`super::action`] say.
    pub const ACTION: i64 = 37;
}

pub mod action {
    pub const PRIORITY: i64 = 1;
    pub const TOKEN: i64 = 1 << 1;
    pub const TO_ALIAS: i64 = 1 << 2;
    pub const TO_NAME: i64 = 1 << 3;
    pub const EXIT: i64 = 1 << 4;
}
