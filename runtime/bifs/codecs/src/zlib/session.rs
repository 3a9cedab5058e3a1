//! What a `zlib:open/0` handle holds: a stream, and the input that it has not yet taken.

use std::collections::VecDeque;

use beamc_term::{Bits, OwnedBytes, OwnedTerm, Pid};
use libz_sys::{Z_BUF_ERROR, Z_DATA_ERROR, Z_NEED_DICT, Z_NO_FLUSH, Z_OK, Z_STREAM_END};

use super::stream::{Direction, Status, Stream};

pub struct Session {
    pub controller: Pid,
    pub state: State,
    /// Output that `zlib.erl` puts aside between calls.
    pub stash: Option<OwnedTerm>,
}

pub enum State {
    Idle,
    Active(Codec),
    Closed,
}

/// What becomes of input that follows the end of a compressed stream.
#[derive(Clone, Copy)]
pub enum AfterEnd {
    Fail,
    Restart,
    Discard,
}

pub struct Codec {
    pub stream: Stream,
    /// Without a header, zlib keeps no checksum.
    pub raw: bool,
    after_end: AfterEnd,
    ended: bool,
    /// No piece is empty. Where they end affects zlib's output at level 0.
    input: VecDeque<OwnedBytes>,
    /// Of the first piece.
    taken: usize,
}

pub enum Progress {
    Finished,
    Unfinished,
    NeedsDictionary,
}

impl Codec {
    pub fn new(stream: Stream, raw: bool, after_end: AfterEnd) -> Codec {
        Codec { stream, raw, after_end, ended: false, input: VecDeque::new(), taken: 0 }
    }

    pub fn enqueue(&mut self, bits: Bits<'_>) {
        if bits.bit_len() > 0 {
            self.input.push_back(OwnedBytes::new(bits));
        }
    }

    fn has_input(&self) -> bool {
        !self.input.is_empty()
    }

    fn discard_input(&mut self) {
        self.input.clear();
        self.taken = 0;
    }

    pub fn reset(&mut self) -> Status {
        self.discard_input();
        self.ended = false;
        self.stream.reset()
    }

    pub fn end(&mut self) -> Status {
        let complete =
            !self.has_input() && (self.ended || self.stream.direction() == Direction::Deflate);
        match self.stream.end() {
            Z_OK if !complete => Z_DATA_ERROR,
            status => status,
        }
    }

    /// Takes about `input_limit` bytes, and gives at most `output_limit`.
    pub fn step(
        &mut self,
        input_limit: usize,
        output_limit: usize,
        flush: i32,
    ) -> Result<(Progress, Vec<u8>), Status> {
        if self.ended && self.has_input() && self.stream.direction() == Direction::Inflate {
            match self.after_end {
                AfterEnd::Fail => return Err(Z_DATA_ERROR),
                AfterEnd::Discard => self.discard_input(),
                AfterEnd::Restart => self.ended = self.stream.reset() != Z_OK,
            }
        }
        let mut output = Vec::new();
        let (mut status, mut used) = (Z_OK, 0);
        while status == Z_OK
            && used < input_limit
            && let Some(piece) = self.input.front()
        {
            let offered = &piece[self.taken..piece.len().min(self.taken + input_limit)];
            let taken;
            (status, taken) = self.stream.run(offered, &mut output, output_limit, Z_NO_FLUSH);
            (used, self.taken) = (used + taken, self.taken + taken);
            if self.taken == piece.len() {
                self.input.pop_front();
                self.taken = 0;
            }
        }
        if status == Z_OK && !self.has_input() && output.len() < output_limit {
            (status, _) = self.stream.run(&[], &mut output, output_limit, flush);
        }
        self.ended |= status == Z_STREAM_END;
        let progress = match status {
            ..Z_OK if status != Z_BUF_ERROR => return Err(status),
            _ if used == 0 && output.is_empty() && self.has_input() => return Err(Z_DATA_ERROR),
            _ if !self.has_input() && output.len() < output_limit => Progress::Finished,
            Z_NEED_DICT => Progress::NeedsDictionary,
            _ => Progress::Unfinished,
        };
        Ok((progress, output))
    }
}
