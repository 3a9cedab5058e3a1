//! The start line and headers of HTTP/1.

/// One line of a message's head.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Http<'a> {
    Request {
        method: &'a [u8],
        uri: Uri<'a>,
        version: (i32, i32),
    },
    Response {
        version: (i32, i32),
        status: i32,
        phrase: &'a [u8],
    },
    Header {
        name: &'a [u8],
        value: &'a [u8],
    },
    EndOfHeaders,
    /// The whole of a line that is none of these.
    Error(&'a [u8]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Uri<'a> {
    Star,
    Path(&'a [u8]),
    /// The port is 0 if there is none.
    Absolute {
        secure: bool,
        host: &'a [u8],
        port: i32,
        path: &'a [u8],
    },
    Scheme {
        scheme: &'a [u8],
        rest: &'a [u8],
    },
    Other(&'a [u8]),
}

pub(crate) fn parse(packet: &[u8], is_header: bool) -> Http<'_> {
    let line = match packet {
        [line @ .., b'\r', _] | [line @ .., b'\n'] | line => line,
    };
    let parsed = match line {
        [] if is_header => Some(Http::EndOfHeaders),
        _ if is_header => header(Cursor(line)),
        _ if line.starts_with(b"HTTP/") => response(Cursor(line)),
        _ => request(Cursor(line)),
    };
    parsed.unwrap_or(Http::Error(packet))
}

fn header(mut line: Cursor<'_>) -> Option<Http<'_>> {
    let name = line.take_while(is_token);
    line.expect(b":")?;
    line.take_while(is_blank);
    Some(Http::Header { name, value: line.0 })
}

fn response(mut line: Cursor<'_>) -> Option<Http<'_>> {
    let version = line.version()?;
    line.take_some(is_blank)?;
    let status = decimal(line.take_while(|byte| byte.is_ascii_digit()));
    if !line.0.is_empty() {
        line.take_some(is_blank)?;
    }
    Some(Http::Response { version, status, phrase: line.0 })
}

fn request(mut line: Cursor<'_>) -> Option<Http<'_>> {
    let method = line.take_some(is_token)?;
    line.take_some(is_blank)?;
    let uri = uri(line.take_some(|byte| !is_blank(byte))?);
    line.take_while(is_blank);
    let version = if line.0.is_empty() { (0, 9) } else { line.version()? };
    Some(Http::Request { method, uri, version })
}

fn uri(text: &[u8]) -> Uri<'_> {
    let Some(colon) = memchr::memchr(b':', text).filter(|_| text.len() > 1 && text[0] != b'/')
    else {
        return match text {
            b"*" => Uri::Star,
            [_] | [b'/', ..] => Uri::Path(text),
            _ => Uri::Other(text),
        };
    };
    let (scheme, rest) = (&text[..colon], &text[colon + 1..]);
    let secure = scheme.eq_ignore_ascii_case(b"https");
    let is_web = secure || scheme.eq_ignore_ascii_case(b"http");
    let Some(rest) = rest.strip_prefix(b"//").filter(|_| is_web) else {
        return Uri::Scheme { scheme, rest };
    };
    let (authority, path) =
        memchr::memchr(b'/', rest).map_or((rest, &b"/"[..]), |at| rest.split_at(at));
    let bracket = memchr::memchr(b']', authority).filter(|_| authority[0] == b'[');
    let host_length = match memchr::memchr(b':', authority) {
        Some(colon) => bracket.map_or(colon, |bracket| bracket + 1),
        None => authority.len(),
    };
    let (host, port) = authority.split_at(host_length);
    let port = port.strip_prefix(b":").filter(|digits| digits.iter().all(u8::is_ascii_digit));
    Uri::Absolute { secure, host, port: port.map_or(0, decimal), path }
}

fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

fn is_token(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-!#$%&'*+.^_`|~\x7f".contains(&byte)
}

fn decimal(digits: &[u8]) -> i32 {
    digits
        .iter()
        .fold(0, |value: i32, digit| value.wrapping_mul(10).wrapping_add((digit - b'0') as i32))
}

/// The unread part of a line.
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn take_while(&mut self, accept: impl Fn(u8) -> bool) -> &'a [u8] {
        let taken;
        (taken, self.0) = self.0.split_at(self.0.iter().take_while(|&&byte| accept(byte)).count());
        taken
    }

    fn take_some(&mut self, accept: impl Fn(u8) -> bool) -> Option<&'a [u8]> {
        Some(self.take_while(accept)).filter(|taken| !taken.is_empty())
    }

    fn expect(&mut self, text: &[u8]) -> Option<()> {
        self.0 = self.0.strip_prefix(text)?;
        Some(())
    }

    fn version(&mut self) -> Option<(i32, i32)> {
        self.expect(b"HTTP/")?;
        let major = decimal(self.take_some(|byte| byte.is_ascii_digit())?);
        self.expect(b".")?;
        Some((major, decimal(self.take_some(|byte| byte.is_ascii_digit())?)))
    }
}
