//! The counters of `inet:getstat/2`.

use beamc_sys::errno::{Errno, Result};

#[derive(Default)]
pub struct Statistics {
    pub received: Traffic,
    pub sent: Traffic,
}

#[derive(Default)]
pub struct Traffic {
    packets: u64,
    bytes: u64,
    largest: usize,
    average: f64,
    deviation: f64,
}

impl Traffic {
    pub fn count(&mut self, size: usize) {
        self.packets += 1;
        self.bytes += size as u64;
        self.largest = self.largest.max(size);
        self.average += (size as f64 - self.average) / self.packets as f64;
        self.deviation += (size as f64 - self.average - self.deviation) / self.packets as f64;
    }
}

impl Statistics {
    pub fn report(&self, wanted: &[u8], unsent: usize, reply: &mut Vec<u8>) -> Result<()> {
        let Statistics { received, sent } = self;
        // In the order of their numbers, from 1. The last two take eight bytes.
        let values = [
            received.packets,
            received.largest as u64,
            received.average as u64,
            received.deviation.abs() as u64,
            sent.packets,
            sent.largest as u64,
            sent.average as u64,
            unsent as u64,
            received.bytes,
            sent.bytes,
        ];
        for &number in wanted {
            let value = values.get(usize::from(number).wrapping_sub(1)).ok_or(Errno::INVAL)?;
            reply.push(number);
            reply.extend(&value.to_be_bytes()[if number > 8 { 0 } else { 4 }..]);
        }
        Ok(())
    }
}
