//! Bytes that a port has read and not yet delivered.

use std::ops::Range;

use beamc_term::{Heap, Term};

use crate::spare::{self, Spare};

/// It holds no memory while it is empty, as it is on an idle connection.
#[derive(Default)]
pub struct Input {
    bytes: Vec<u8>,
    start: usize,
}

impl Input {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    pub fn consume(&mut self, count: usize) {
        self.start += count;
        if self.start >= self.bytes.len() {
            self.start = 0;
            spare::READ.keep(std::mem::take(&mut self.bytes));
        }
    }

    /// `read` appends to the vector.
    pub fn fill<T>(&mut self, read: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        if self.bytes.is_empty() {
            self.bytes = spare::READ.take();
        }
        self.bytes.drain(..std::mem::take(&mut self.start));
        let result = read(&mut self.bytes);
        self.consume(0);
        result
    }

    pub fn push_front(&mut self, bytes: &[u8]) {
        *self = Input { bytes: [bytes, self.bytes()].concat(), start: 0 };
    }

    /// Consumes `count` bytes, and makes a term of the part of them that is `body`.
    pub fn take<'h>(
        &mut self,
        heap: &'h Heap,
        count: usize,
        body: Range<usize>,
        form: Form,
    ) -> Term<'h> {
        let fills_buffer = count == self.bytes.len() && body.len() >= self.bytes.capacity() / 4 * 3;
        if fills_buffer && form == Form::BINARY {
            let whole = heap.binary_from_vec(std::mem::take(&mut self.bytes));
            let part = whole.as_bits().and_then(|bits| bits.byte_part(body.start, body.len()));
            return part.filter(|_| body.len() < count).map_or(whole, |part| heap.slice(part));
        }
        let term = form.make(heap, &self.bytes()[body]);
        self.consume(count);
        term
    }
}

/// How the owner of a port wants its data.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Form {
    pub binary: bool,
    /// This many bytes come as list elements before the binary.
    pub header: usize,
}

impl Form {
    pub const BINARY: Form = Form { binary: true, header: 0 };

    pub fn make<'h>(self, heap: &'h Heap, bytes: &[u8]) -> Term<'h> {
        match bytes.split_at_checked(self.header).filter(|_| self.binary) {
            Some(([], rest)) => heap.binary(rest),
            Some((header, rest)) => heap.byte_list(header, heap.binary(rest)),
            None => heap.byte_list(bytes, Term::NIL),
        }
    }
}
