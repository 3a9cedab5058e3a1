//! The other end of `memsup.erl`. A request is one byte, and sizes go back in hexadecimal.

use beamc_sys::usage;

use super::reply;
use crate::driver::{Driver, Io};
use crate::queue::ByteQueue;

pub struct Memory;

const USED_AND_TOTAL: u8 = 1;
const DETAILS: u8 = 2;

// The tags of memsup.hrl.
const END: u8 = 0;
const SYSTEM_TOTAL: u8 = 1;
const TOTAL: u8 = 2;
const FREE: u8 = 3;
const BUFFERS: u8 = 6;
const SWAP: u8 = 9;
const FREE_SWAP: u8 = 10;
const CACHED: u8 = 7;
const ALSO_CACHED: u8 = 11;
const AVAILABLE: u8 = 12;

const IN_PROC: [(&str, u8); 9] = [
    ("MemTotal", SYSTEM_TOTAL),
    ("MemTotal", TOTAL),
    ("MemFree", FREE),
    ("MemAvailable", AVAILABLE),
    ("Buffers", BUFFERS),
    ("Cached", CACHED),
    ("SReclaimable", ALSO_CACHED),
    ("SwapTotal", SWAP),
    ("SwapFree", FREE_SWAP),
];

impl Driver for Memory {
    fn command(&mut self, io: &mut Io, data: ByteQueue) {
        let size = |bytes: u64| reply(io, format!("{bytes:x}").as_bytes());
        let summary = usage::summary();
        match data.to_vec()[..] {
            [USED_AND_TOTAL] => {
                size(summary.memory.saturating_sub(summary.free_memory));
                size(summary.memory);
            }
            [DETAILS] => {
                let mut sizes = vec![
                    (SYSTEM_TOTAL, summary.memory),
                    (TOTAL, summary.memory),
                    (FREE, summary.free_memory),
                    (BUFFERS, summary.buffers),
                    (SWAP, summary.swap),
                    (FREE_SWAP, summary.free_swap),
                ];
                // A container's /proc may show its own limits, so it is believed where it is there.
                for (name, bytes) in usage::memory_details().unwrap_or_default() {
                    for &(_, tag) in IN_PROC.iter().filter(|(known, _)| *known == name) {
                        sizes.retain(|&(other, _)| other != tag);
                        sizes.push((tag, bytes));
                    }
                }
                for (tag, bytes) in sizes {
                    reply(io, &[tag]);
                    size(bytes);
                }
                reply(io, &[END]);
            }
            // The request to exit is followed by closing the port.
            _ => {}
        }
    }
}
