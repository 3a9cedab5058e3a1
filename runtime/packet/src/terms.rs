//! Parsed packets as the terms that Erlang code expects.

use beamc_term::{Atom, Heap, Term, atom};

use crate::{Http, TlsRecord, Uri};

macro_rules! named_atoms {
    ($($name:literal)*) => { [$(($name, atom!($name))),*] };
}

const METHODS: [(&str, Atom); 7] =
    named_atoms!("OPTIONS" "GET" "HEAD" "POST" "PUT" "DELETE" "TRACE");

/// A header's position here, from 1, is part of its term.
const HEADERS: [(&str, Atom); 52] = named_atoms!(
    "Cache-Control" "Connection" "Date" "Pragma" "Transfer-Encoding" "Upgrade" "Via" "Accept"
    "Accept-Charset" "Accept-Encoding" "Accept-Language" "Authorization" "From" "Host"
    "If-Modified-Since" "If-Match" "If-None-Match" "If-Range" "If-Unmodified-Since" "Max-Forwards"
    "Proxy-Authorization" "Range" "Referer" "User-Agent" "Age" "Location" "Proxy-Authenticate"
    "Public" "Retry-After" "Server" "Vary" "Warning" "Www-Authenticate" "Allow" "Content-Base"
    "Content-Encoding" "Content-Language" "Content-Length" "Content-Location" "Content-Md5"
    "Content-Range" "Content-Type" "Etag" "Expires" "Last-Modified" "Accept-Ranges" "Set-Cookie"
    "Set-Cookie2" "X-Forwarded-For" "Cookie" "Keep-Alive" "Proxy-Connection"
);

/// Longer header names keep their case.
const LONGEST_CAPITALIZED: usize = 50;

impl Http<'_> {
    /// `{http_request, ...}` and the like. `binary` is [`crate::PacketType::has_binary_strings`].
    pub fn to_term(self, heap: &Heap, binary: bool) -> Term<'_> {
        let string = |bytes: &[u8]| match binary {
            true => heap.binary(bytes),
            false => heap.byte_list(bytes, Term::NIL),
        };
        match self {
            Http::Request { method, uri, version } => {
                let known = METHODS.iter().find(|(name, _)| name.as_bytes() == method);
                let method = known.map_or_else(|| string(method), |(_, atom)| atom.term());
                heap.make((atom!("http_request"), method, uri_term(heap, uri, string), version))
            }
            Http::Response { version, status, phrase } => {
                heap.make((atom!("http_response"), version, status, string(phrase)))
            }
            Http::Header { name, value } => {
                let known = HEADERS
                    .iter()
                    .position(|(known, _)| known.as_bytes().eq_ignore_ascii_case(name));
                let (number, field) = match known {
                    Some(index) => (index + 1, HEADERS[index].1.term()),
                    None => (0, string(capitalized(name, &mut [0; LONGEST_CAPITALIZED]))),
                };
                heap.make((atom!("http_header"), number, field, string(name), string(value)))
            }
            Http::EndOfHeaders => atom!("http_eoh").term(),
            Http::Error(line) => heap.make((atom!("http_error"), string(line))),
        }
    }
}

fn capitalized<'a>(name: &'a [u8], buffer: &'a mut [u8]) -> &'a [u8] {
    let Some(buffer) = buffer.get_mut(..name.len()) else { return name };
    let mut starts_word = true;
    for (out, byte) in buffer.iter_mut().zip(name) {
        *out = if starts_word { byte.to_ascii_uppercase() } else { byte.to_ascii_lowercase() };
        starts_word = !starts_word && *byte == b'-';
    }
    buffer
}

fn uri_term<'h>(heap: &'h Heap, uri: Uri<'_>, string: impl Fn(&[u8]) -> Term<'h>) -> Term<'h> {
    match uri {
        Uri::Star => atom!("*").term(),
        Uri::Path(path) => heap.make((atom!("abs_path"), string(path))),
        Uri::Absolute { secure, host, port, path } => {
            let scheme = if secure { atom!("https") } else { atom!("http") };
            let port = if port == 0 { atom!("undefined").term() } else { heap.make(port) };
            heap.make((atom!("absoluteURI"), scheme, string(host), port, string(path)))
        }
        Uri::Scheme { scheme, rest } => heap.make((atom!("scheme"), string(scheme), string(rest))),
        Uri::Other(text) => string(text),
    }
}

impl TlsRecord<'_> {
    /// `{ssl_tls, Socket, ContentType, Version, Data}`. Without a socket, pass `[]`.
    pub fn to_term<'h>(self, heap: &'h Heap, socket: Term<'h>) -> Term<'h> {
        let data = match self.prefix {
            Some(prefix) => heap.binary(&[&prefix, self.data].concat()),
            None => heap.binary(self.data),
        };
        heap.make((atom!("ssl_tls"), socket, self.content_type, self.version, data))
    }
}
