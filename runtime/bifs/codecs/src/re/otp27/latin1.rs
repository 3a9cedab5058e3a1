//! The character tables of OTP 27, in which Latin-1's letters are letters and have case.

/// Laid out as by `pcre2_maketables`: lower case, the other case, ten bitmaps, and type bits.
pub static LATIN1: [u8; 1088] = {
    const BITMAPS: usize = 512;
    const TYPES: usize = BITMAPS + 10 * 32;
    let mut tables = [0; 1088];
    let mut code = 0;
    while code < 256 {
        let byte = code as u8;
        let upper = matches!(byte, b'A'..=b'Z' | 0xC0..=0xDE) && byte != 0xD7;
        let lower = matches!(byte, b'a'..=b'z' | 0xAA | 0xB5 | 0xBA | 0xDF..) && byte != 0xF7;
        let has_upper = lower && !matches!(byte, 0xAA | 0xB5 | 0xBA | 0xDF | 0xFF);
        let (space, digit) = (matches!(byte, b'\t'..=b'\r' | b' '), byte.is_ascii_digit());
        let control = matches!(byte, ..b' ' | 0x7F..0xA0);
        let (letter, graph) = (upper || lower, !control && byte != b' ');
        let word = letter || digit || byte == b'_';

        tables[code] = if upper { byte + 32 } else { byte };
        tables[256 + code] = if upper || has_upper { byte ^ 32 } else { byte };
        let (hex, punctuation) = (byte.is_ascii_hexdigit(), graph && !letter && !digit);
        let classes =
            [space, hex, digit, upper, lower, word, graph, !control, punctuation, control];
        let mut class = 0;
        while class < classes.len() {
            tables[BITMAPS + class * 32 + code / 8] |= (classes[class] as u8) << (code % 8);
            class += 1;
        }
        tables[TYPES + code] = space as u8
            | (letter as u8) << 1
            | (lower as u8) << 2
            | (digit as u8) << 3
            | (word as u8) << 4;
        code += 1;
    }
    tables
};
