//! One empty buffer for each thread and use, so that passing data along allocates nothing and
//! touches memory that is in the cache.

use std::cell::Cell;
use std::thread::LocalKey;

thread_local! {
    pub static READ: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
    pub static WRITE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
    pub static REPLY: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

const LARGEST: usize = 80 << 10;

pub trait Spare {
    fn keep(&'static self, buffer: Vec<u8>);
}

impl Spare for LocalKey<Cell<Vec<u8>>> {
    #[inline]
    fn keep(&'static self, mut buffer: Vec<u8>) {
        if (1..=LARGEST).contains(&buffer.capacity()) {
            buffer.clear();
            self.set(buffer);
        }
    }
}
