//! What a `zlib:open/0` handle holds: a stream, and the input that it has not yet taken.

use beamc_term::{OwnedTerm, Pid};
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
    pub input: Vec<u8>,
    taken: usize,
}

pub enum Progress {
    Finished,
    Unfinished,
    NeedsDictionary,
}

impl Codec {
    pub fn new(stream: Stream, raw: bool, after_end: AfterEnd) -> Codec {
        Codec { stream, raw, after_end, ended: false, input: Vec::new(), taken: 0 }
    }

    fn waiting(&self) -> usize {
        self.input.len() - self.taken
    }

    fn discard_input(&mut self) {
        (self.input, self.taken) = (Vec::new(), 0);
    }

    pub fn reset(&mut self) -> Status {
        self.discard_input();
        self.ended = false;
        self.stream.reset()
    }

    pub fn end(&mut self) -> Status {
        let complete =
            self.waiting() == 0 && (self.ended || self.stream.direction() == Direction::Deflate);
        match self.stream.end() {
            Z_OK if !complete => Z_DATA_ERROR,
            status => status,
        }
    }

    /// Takes at most `input_limit` bytes, and gives at most `output_limit`.
    pub fn step(
        &mut self,
        input_limit: usize,
        output_limit: usize,
        flush: i32,
    ) -> Result<(Progress, Vec<u8>), Status> {
        if self.ended && self.waiting() > 0 && self.stream.direction() == Direction::Inflate {
            match self.after_end {
                AfterEnd::Fail => return Err(Z_DATA_ERROR),
                AfterEnd::Discard => self.discard_input(),
                AfterEnd::Restart => self.ended = self.stream.reset() != Z_OK,
            }
        }
        let mut output = Vec::new();
        let piece = &self.input[self.taken..][..self.waiting().min(input_limit)];
        let (mut status, used) = if piece.is_empty() {
            (Z_OK, 0)
        } else {
            self.stream.run(piece, &mut output, output_limit, Z_NO_FLUSH)
        };
        self.taken += used;
        if self.waiting() == 0 {
            self.discard_input();
            if status == Z_OK && output.len() < output_limit {
                (status, _) = self.stream.run(&[], &mut output, output_limit, flush);
            }
        } else if self.taken > self.waiting() * 4 {
            // Input may keep arriving before the rest is taken.
            self.input.drain(..std::mem::take(&mut self.taken));
        }
        self.ended |= status == Z_STREAM_END;
        let progress = match status {
            ..Z_OK if status != Z_BUF_ERROR => return Err(status),
            _ if used == 0 && output.is_empty() && self.waiting() > 0 => return Err(Z_DATA_ERROR),
            _ if self.waiting() == 0 && output.len() < output_limit => Progress::Finished,
            Z_NEED_DICT => Progress::NeedsDictionary,
            _ => Progress::Unfinished,
        };
        Ok((progress, output))
    }
}
