//! The packet formats of `erlang:decode_packet/3` and of the `packet` option of sockets.
//!
//! [`Framing::length`] finds where a packet ends, and [`Framing::decode`] takes it apart.

mod framing;
mod http;
mod terms;

pub use framing::{Framing, Length};
pub use http::{Http, Uri};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PacketType {
    Raw,
    Length1,
    Length2,
    Length4,
    Asn1,
    SunRm,
    Cdr,
    Fcgi,
    Line,
    Tpkt,
    Http,
    HttpHeaders,
    SslTls,
    HttpBin,
    HttpHeadersBin,
}

impl PacketType {
    /// The type that `prim_inet` sends to its driver under this number.
    pub fn from_number(number: u32) -> Option<PacketType> {
        use PacketType::*;
        let simple = [Raw, Length1, Length2, Length4, Asn1, SunRm, Cdr, Fcgi, Line, Tpkt];
        let parsed = [Http, HttpHeaders, SslTls, HttpBin, HttpHeadersBin];
        simple.into_iter().chain(parsed).nth(number as usize)
    }

    /// Whether the strings of an HTTP packet are binaries, not lists.
    pub fn has_binary_strings(self) -> bool {
        matches!(self, PacketType::HttpBin | PacketType::HttpHeadersBin)
    }
}

/// The contents of one packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packet<'a> {
    /// What the receiver gets: a length header and FastCGI padding are gone, other headers stay.
    Data(&'a [u8]),
    Http(Http<'a>),
    Tls(TlsRecord<'a>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TlsRecord<'a> {
    pub content_type: u8,
    pub version: (u8, u8),
    /// The handshake header that an SSL 2 client hello lacks. It goes before `data`.
    pub prefix: Option<[u8; 4]>,
    pub data: &'a [u8],
}

impl Framing {
    /// `packet` is as long as [`Framing::length`] said.
    pub fn decode<'a>(&mut self, packet: &'a [u8]) -> Packet<'a> {
        use PacketType::*;
        match self.kind {
            Length1 => Packet::Data(&packet[1..]),
            Length2 => Packet::Data(&packet[2..]),
            Length4 => Packet::Data(&packet[4..]),
            Fcgi => Packet::Data(&packet[..packet.len() - packet[6] as usize]),
            Raw | Asn1 | SunRm | Cdr | Line | Tpkt => Packet::Data(packet),
            Http | HttpHeaders | HttpBin | HttpHeadersBin => {
                let line = http::parse(packet, self.expects_http_header());
                match line {
                    http::Http::Request { .. } | http::Http::Response { .. } => {
                        self.in_http_headers = true;
                    }
                    http::Http::EndOfHeaders => self.in_http_headers = false,
                    http::Http::Header { .. } | http::Http::Error(_) => {}
                }
                Packet::Http(line)
            }
            SslTls => Packet::Tls(tls_record(packet)),
        }
    }
}

fn tls_record(packet: &[u8]) -> TlsRecord<'_> {
    const HANDSHAKE: u8 = 22;
    const CLIENT_HELLO: u8 = 1;
    if let [0x80..=0xFF, _, CLIENT_HELLO, data @ ..] = packet {
        let prefix = ((CLIENT_HELLO as u32) << 24 | data.len() as u32).to_be_bytes();
        let version = (data[0], data[1]);
        return TlsRecord { content_type: HANDSHAKE, version, prefix: Some(prefix), data };
    }
    let version = (packet[1], packet[2]);
    TlsRecord { content_type: packet[0], version, prefix: None, data: &packet[5..] }
}
