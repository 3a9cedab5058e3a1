//! What a node can do, as agreed in the handshake. The names are those of `kernel/include/dist.hrl`.

use beamc_vm::settings::Release;

pub const PUBLISHED: u64 = 0x1;
const EXTENDED_REFERENCES: u64 = 0x4;
pub const DIST_MONITOR: u64 = 0x8;
const FUN_TAGS: u64 = 0x10;
pub const DIST_MONITOR_NAME: u64 = 0x20;
const NEW_FUN_TAGS: u64 = 0x80;
const EXTENDED_PIDS_PORTS: u64 = 0x100;
const EXPORT_PTR_TAG: u64 = 0x200;
const BIT_BINARIES: u64 = 0x400;
const NEW_FLOATS: u64 = 0x800;
pub const UNICODE_IO: u64 = 0x1000;
pub const DIST_HDR_ATOM_CACHE: u64 = 0x2000;
const SMALL_ATOM_TAGS: u64 = 0x4000;
const UTF8_ATOMS: u64 = 0x1_0000;
const MAP_TAG: u64 = 0x2_0000;
const BIG_CREATION: u64 = 0x4_0000;
pub const SEND_SENDER: u64 = 0x8_0000;
const BIG_SEQTRACE_LABELS: u64 = 0x10_0000;
const EXIT_PAYLOAD: u64 = 0x40_0000;
pub const FRAGMENTS: u64 = 0x80_0000;
const HANDSHAKE_23: u64 = 0x100_0000;
const UNLINK_ID: u64 = 0x200_0000;
const MANDATORY_25_DIGEST: u64 = 0x400_0000;
pub const SPAWN: u64 = 0x1 << 32;
const V4_NC: u64 = 0x4 << 32;
pub const ALIAS: u64 = 0x8 << 32;
pub const ALTACT_SIG: u64 = 0x20 << 32;
const NATIVE_RECORDS: u64 = 0x40 << 32;

pub const MANDATORY: u64 = EXTENDED_REFERENCES
    | FUN_TAGS
    | NEW_FUN_TAGS
    | EXTENDED_PIDS_PORTS
    | EXPORT_PTR_TAG
    | BIT_BINARIES
    | NEW_FLOATS
    | UTF8_ATOMS
    | MAP_TAG
    | BIG_CREATION
    | HANDSHAKE_23
    | UNLINK_ID
    | V4_NC;

const ALWAYS_OFFERED: u64 = MANDATORY
    | DIST_MONITOR
    | DIST_MONITOR_NAME
    | UNICODE_IO
    | DIST_HDR_ATOM_CACHE
    | SMALL_ATOM_TAGS
    | SEND_SENDER
    | BIG_SEQTRACE_LABELS
    | EXIT_PAYLOAD
    | FRAGMENTS
    | MANDATORY_25_DIGEST
    | SPAWN
    | ALIAS;

pub fn offered(release: Release) -> u64 {
    let if_it = |has: bool, flag| if has { flag } else { 0 };
    ALWAYS_OFFERED
        | if_it(release.has_priority_messages(), ALTACT_SIG)
        | if_it(release.has_native_records(), NATIVE_RECORDS)
}

/// What a carrier may turn off. 2 is an atom cache that no node offers any more.
pub const REJECTABLE: u64 = DIST_HDR_ATOM_CACHE | FRAGMENTS | 0x40 | 0x2;
/// What needs a carrier that keeps all packets in order.
pub const STRICT_ORDER: u64 = DIST_HDR_ATOM_CACHE;

/// Whether packets start with a header.
pub(crate) fn have_headers(flags: u64) -> bool {
    flags & (DIST_HDR_ATOM_CACHE | FRAGMENTS) != 0
}
