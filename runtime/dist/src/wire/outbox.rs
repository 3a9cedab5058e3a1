//! What waits to be sent. It is framed only when it leaves, because until the handshake is over
//! nobody knows what the other node can do.

use std::collections::VecDeque;

use beamc_term::external::{Encoding, encode_body};
use beamc_term::{Rope, Term};

use super::{FIRST_FRAGMENT, HEADER, LATER_FRAGMENT, PASS_THROUGH, VERSION, flags};

const FRAGMENT_SIZE: usize = 64 * 1024;
/// Room at the start of a packet for the usual header, so that most are sent as they are.
const PLAIN_HEADER: [u8; 3] = [VERSION, HEADER, 0];

pub struct Packet {
    bytes: Vec<u8>,
    control_end: usize,
    /// It is dropped if the other node lacks any of these flags.
    needs: u64,
}

impl Packet {
    /// `None` if a binary is too large for the format.
    pub fn encode<'h>(control: Term<'h>, payload: Option<Term<'h>>, needs: u64) -> Option<Packet> {
        let mut rope = Rope::default();
        rope.bytes.extend(PLAIN_HEADER);
        encode_body(control, Encoding::default(), None, &mut rope)?;
        let control_end = rope.len();
        if let Some(payload) = payload {
            encode_body(payload, Encoding::default(), None, &mut rope)?;
        }
        Some(Packet { bytes: rope.to_vec(), control_end, needs })
    }

    fn pass_through(&self) -> Vec<u8> {
        let (control, payload) =
            (&self.bytes[PLAIN_HEADER.len()..self.control_end], &self.bytes[self.control_end..]);
        let version: &[u8] = if payload.is_empty() { &[] } else { &[VERSION] };
        [&[PASS_THROUGH, VERSION], control, version, payload].concat()
    }
}

#[derive(Default)]
pub struct Outbox {
    packets: VecDeque<Packet>,
    /// How much of the first packet has left as fragments.
    sent: usize,
    sequence: u64,
    bytes: usize,
}

impl Outbox {
    pub fn bytes(&self) -> usize {
        self.bytes - self.sent
    }

    pub fn push(&mut self, packet: Packet) {
        self.bytes += packet.bytes.len();
        self.packets.push_back(packet);
    }

    pub fn next_frame(&mut self, agreed: u64) -> Option<Vec<u8>> {
        while self.packets.front()?.needs & !agreed != 0 {
            self.pop();
        }
        let packet = self.packets.front()?;
        if !flags::have_headers(agreed) {
            self.pop().map(|packet| packet.pass_through())
        } else if agreed & flags::FRAGMENTS == 0
            || packet.bytes.len() - packet.control_end <= FRAGMENT_SIZE
        {
            self.pop().map(|packet| packet.bytes)
        } else {
            self.next_fragment()
        }
    }

    /// The first has the whole control message. They are numbered down to 1.
    fn next_fragment(&mut self) -> Option<Vec<u8>> {
        let packet = self.packets.front()?;
        let is_first = self.sent == 0;
        // The first keeps the last byte of the plain header, which says that no atoms are cached.
        let (start, payload_start) = if is_first {
            (PLAIN_HEADER.len() - 1, packet.control_end)
        } else {
            (self.sent, self.sent)
        };
        let number = (packet.bytes.len() - payload_start).div_ceil(FRAGMENT_SIZE) as u64;
        self.sent = packet.bytes.len().min(payload_start + FRAGMENT_SIZE);
        self.sequence += u64::from(is_first);
        let tag = [VERSION, if is_first { FIRST_FRAGMENT } else { LATER_FRAGMENT }];
        let frame = [
            &tag[..],
            &self.sequence.to_be_bytes(),
            &number.to_be_bytes(),
            &packet.bytes[start..self.sent],
        ]
        .concat();
        if number == 1 {
            self.pop();
        }
        Some(frame)
    }

    fn pop(&mut self) -> Option<Packet> {
        let packet = self.packets.pop_front()?;
        self.bytes -= packet.bytes.len();
        self.sent = 0;
        Some(packet)
    }
}
