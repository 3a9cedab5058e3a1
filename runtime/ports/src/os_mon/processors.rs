//! The other end of `cpu_sup.erl`. A request is one letter, and a reply is 32-bit numbers.

use beamc_sys::errno::{Errno, Result};
use beamc_sys::usage;

use super::reply;
use crate::driver::{Driver, Io};
use crate::queue::ByteQueue;

pub struct Processors;

const PONG: u64 = 4711;

/// For each of `cpu_sup`'s tags in turn, its place in [`usage::processor_times`].
const COLUMNS: [usize; 9] = [0, 1, 2, 3, 5, 4, 6, 7, 8];

impl Driver for Processors {
    fn command(&mut self, io: &mut Io, data: ByteQueue) {
        // The request to quit is followed by closing the port.
        for request in data.to_vec().into_iter().take_while(|&request| request != b'q') {
            match answer(request) {
                // `cpu_sup` expects the counters to wrap.
                Ok(numbers) => {
                    let bytes =
                        numbers.into_iter().flat_map(|number| (number as u32).to_be_bytes());
                    reply(io, &bytes.collect::<Vec<_>>());
                }
                Err(error) => return io.fail(error),
            }
        }
    }
}

fn answer(request: u8) -> Result<Vec<u64>> {
    let load = |period: usize| vec![usage::summary().loads[period] / 256];
    Ok(match request {
        b'p' => vec![PONG],
        b'n' => vec![usage::summary().processes.into()],
        b'1' => load(0),
        b'5' => load(1),
        b'f' => load(2),
        b'u' => {
            let processors = usage::processor_times()?;
            let mut numbers = vec![processors.len() as u64, COLUMNS.len() as u64];
            for times in processors {
                numbers.extend((0..).zip(COLUMNS).flat_map(|(tag, column)| [tag, times[column]]));
            }
            numbers
        }
        _ => return Err(Errno::INVAL),
    })
}
