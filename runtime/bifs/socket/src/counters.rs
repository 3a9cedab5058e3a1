//! Statistics: of one socket, and of the sockets that are open.

use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use beamc_term::{Heap, Term};
use libc::*;

use crate::names::record;
use crate::socket::Kind;

#[derive(Default)]
pub struct Counters {
    pub read: Traffic,
    pub write: Traffic,
    pub accept: Traffic,
    pub sendfile: Option<Box<FileTraffic>>,
}

#[derive(Default)]
pub struct Traffic {
    pub tries: u64,
    pub waits: u64,
    pub fails: u64,
    pub packets: u64,
    bytes: u64,
    largest: u64,
    /// The bytes so far of a packet that takes several calls.
    unfinished: u64,
}

#[derive(Default)]
pub struct FileTraffic {
    /// Its packets are whole transfers.
    pub traffic: Traffic,
    pub system_calls: u64,
    /// The system calls that sent something.
    pub chunks: u64,
    /// The most that was sent without a wait.
    pub largest_run: u64,
}

impl Traffic {
    #[inline]
    pub fn add(&mut self, bytes: usize) {
        self.bytes += bytes as u64;
        self.unfinished += bytes as u64;
        self.largest = self.largest.max(self.unfinished);
    }

    #[inline]
    pub fn end_packet(&mut self) {
        self.packets += 1;
        self.unfinished = 0;
    }
}

impl Counters {
    pub fn encode<'h>(&self, heap: &'h Heap) -> Term<'h> {
        let Counters { read, write, accept, sendfile } = self;
        let always = [
            ("read_byte", read.bytes),
            ("read_fails", read.fails),
            ("read_pkg", read.packets),
            ("read_pkg_max", read.largest),
            ("read_tries", read.tries),
            ("read_waits", read.waits),
            ("write_byte", write.bytes),
            ("write_fails", write.fails),
            ("write_pkg", write.packets),
            ("write_pkg_max", write.largest),
            ("write_tries", write.tries),
            ("write_waits", write.waits),
            ("acc_success", accept.packets),
            ("acc_fails", accept.fails),
            ("acc_tries", accept.tries),
            ("acc_waits", accept.waits),
        ];
        let once_used = sendfile.iter().flat_map(|file| {
            [
                ("sendfile", file.system_calls),
                ("sendfile_byte", file.traffic.bytes),
                ("sendfile_fails", file.traffic.fails),
                ("sendfile_max", file.traffic.largest),
                ("sendfile_pkg", file.chunks),
                ("sendfile_pkg_max", file.largest_run),
                ("sendfile_tries", file.traffic.tries),
                ("sendfile_waits", file.traffic.waits),
            ]
        });
        record(heap, always.into_iter().chain(once_used))
    }
}

type Class = (&'static str, fn(Kind) -> bool);

const CLASSES: [Class; 11] = [
    ("num_sockets", |_| true),
    ("num_tstreams", |kind| kind.type_ == SOCK_STREAM),
    ("num_tdgrams", |kind| kind.type_ == SOCK_DGRAM),
    ("num_tseqpkgs", |kind| kind.type_ == SOCK_SEQPACKET),
    ("num_dlocal", |kind| kind.domain == AF_UNIX),
    ("num_dinet", |kind| kind.domain == AF_INET),
    ("num_dinet6", |kind| kind.domain == AF_INET6),
    ("num_pip", |kind| kind.protocol == IPPROTO_IP),
    ("num_ptcp", |kind| kind.protocol == IPPROTO_TCP),
    ("num_pudp", |kind| kind.protocol == IPPROTO_UDP),
    ("num_psctp", |kind| kind.protocol == IPPROTO_SCTP),
];

static OPEN: [AtomicI32; CLASSES.len()] = [const { AtomicI32::new(0) }; CLASSES.len()];

pub fn count_socket(kind: Kind, change: i32) {
    for (_, count) in CLASSES.iter().zip(&OPEN).filter(|((_, includes), _)| includes(kind)) {
        count.fetch_add(change, Relaxed);
    }
}

pub fn encode_totals(heap: &Heap) -> Term<'_> {
    let counts = CLASSES.iter().zip(&OPEN).map(|((name, _), count)| (*name, count.load(Relaxed)));
    record(heap, counts.chain([("num_cnt_bits", 64)]))
}
