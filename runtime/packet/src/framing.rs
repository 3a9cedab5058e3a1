//! Finding where a packet ends.

use crate::PacketType;

/// How a stream is cut into packets. A limit of 0 means none.
#[derive(Clone, Copy, Debug)]
pub struct Framing {
    pub kind: PacketType,
    /// The longest valid packet, without its header.
    pub packet_size: u32,
    /// Longer lines are cut.
    pub line_length: u32,
    pub line_delimiter: u8,
    /// An HTTP start line has been read, so headers follow. [`Framing::decode`] keeps this current.
    pub in_http_headers: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    /// The packet has this many bytes, header included. Not all of them need have arrived.
    Known(usize),
    /// More bytes are needed to tell.
    Unknown,
    Invalid,
}

fn big_endian(bytes: &[u8]) -> i64 {
    bytes.iter().fold(0, |value, &byte| value << 8 | byte as i64)
}

impl Framing {
    pub fn new(kind: PacketType) -> Framing {
        Framing {
            kind,
            packet_size: 0,
            line_length: 0,
            line_delimiter: b'\n',
            in_http_headers: false,
        }
    }

    /// The length of the packet that `data` starts with.
    pub fn length(&self, data: &[u8]) -> Length {
        use PacketType::*;
        let header = match self.kind {
            Raw if data.is_empty() => return Length::Unknown,
            Raw => return Length::Known(data.len()),
            Line => return self.line(data),
            Http | HttpBin | HttpHeaders | HttpHeadersBin => return self.http_line(data),
            Asn1 => return self.asn1(data),
            Length1 => 1,
            Length2 => 2,
            Length4 | SunRm | Tpkt => 4,
            SslTls => 5,
            Fcgi => 8,
            Cdr => 12,
        };
        let Some(head) = data.get(..header) else { return Length::Unknown };
        let body = match (self.kind, head) {
            (SunRm, _) => big_endian(head) & 0x7fff_ffff,
            (Tpkt, [3, _, total @ ..]) => big_endian(total) - 4,
            (SslTls, [0x80..=0xFF, _, 1, ..]) => (big_endian(&head[..2]) & 0x7fff) - 3,
            (SslTls, _) => big_endian(&head[3..]),
            (Fcgi, [1, .., padding, _]) => big_endian(&head[4..6]) + *padding as i64,
            (Cdr, &[b'G', b'I', b'O', b'P', _, _, flags, _, a, b, c, d]) => {
                big_endian(&if flags & 1 == 0 { [a, b, c, d] } else { [d, c, b, a] })
            }
            (Tpkt | Fcgi | Cdr, _) => return Length::Invalid,
            _ => big_endian(head),
        };
        self.with_header(header, body)
    }

    fn with_header(&self, header: usize, body: i64) -> Length {
        let total = header as i64 + body;
        if body < 0 || total > i32::MAX as i64 || exceeds(body as usize, self.packet_size) {
            return Length::Invalid;
        }
        Length::Known(total as usize)
    }

    fn line(&self, data: &[u8]) -> Length {
        let end = memchr::memchr(self.line_delimiter, data).map(|index| index + 1);
        let seen = end.unwrap_or(data.len());
        if exceeds(seen, self.packet_size) {
            Length::Invalid
        } else if exceeds(seen + 1, self.line_length) {
            Length::Known(self.line_length as usize)
        } else {
            end.map_or(Length::Unknown, Length::Known)
        }
    }

    fn asn1(&self, data: &[u8]) -> Length {
        let tag = match data {
            [first, rest @ ..] if first & 0x1f == 0x1f => {
                2 + rest.iter().take_while(|&&byte| byte >= 0x80).count()
            }
            _ => 1,
        };
        match data.get(tag) {
            None => Length::Unknown,
            Some(&short @ ..0x80) => self.with_header(tag + 1, short as i64),
            Some(long) => match data[tag + 1..].get(..(long & 0x7f) as usize) {
                None => Length::Unknown,
                Some(field) if field.len() > 4 => Length::Invalid,
                Some(field) => self.with_header(tag + 1 + field.len(), big_endian(field)),
            },
        }
    }

    pub(crate) fn expects_http_header(&self) -> bool {
        self.in_http_headers
            || matches!(self.kind, PacketType::HttpHeaders | PacketType::HttpHeadersBin)
    }

    /// A header goes on while the next line starts with a blank, so its end shows one byte late.
    fn http_line(&self, data: &[u8]) -> Length {
        if matches!(data, b"\n" | b"\r\n") {
            return Length::Known(data.len());
        }
        let limit = if self.packet_size == 0 { self.line_length } else { self.packet_size };
        for end in memchr::memchr_iter(b'\n', data).map(|index| index + 1) {
            let length = match data.get(end) {
                _ if !self.expects_http_header() => Length::Known(end),
                Some(b' ' | b'\t') if end > 2 => continue,
                Some(_) => Length::Known(end),
                None => Length::Unknown,
            };
            return if exceeds(end, limit) { Length::Invalid } else { length };
        }
        if exceeds(data.len() + 1, limit) { Length::Invalid } else { Length::Unknown }
    }
}

fn exceeds(length: usize, limit: u32) -> bool {
    limit != 0 && length > limit as usize
}
