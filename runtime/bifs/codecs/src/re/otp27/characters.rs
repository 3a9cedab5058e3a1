//! Spells the characters, classes and Unicode properties of PCRE 8 bytecode.

const CATEGORIES: &str =
    "Cc Cf Cn Co Cs Ll Lm Lo Lt Lu Mc Me Mn Nd Nl No Pc Pd Pe Pf Pi Po Ps Sc Sk Sm So Zl Zp Zs";

/// In the order of PCRE 8's numbers.
const SCRIPTS: &str = "
    Arabic Armenian Bengali Bopomofo Braille Buginese Buhid Canadian_Aboriginal Cherokee Common
    Coptic Cypriot Cyrillic Deseret Devanagari Ethiopic Georgian Glagolitic Gothic Greek Gujarati
    Gurmukhi Han Hangul Hanunoo Hebrew Hiragana Inherited Kannada Katakana Kharoshthi Khmer Lao
    Latin Limbu Linear_B Malayalam Mongolian Myanmar New_Tai_Lue Ogham Old_Italic Old_Persian Oriya
    Osmanya Runic Shavian Sinhala Syloti_Nagri Syriac Tagalog Tagbanwa Tai_Le Tamil Telugu Thaana
    Thai Tibetan Tifinagh Ugaritic Yi Balinese Cuneiform Nko Phags_Pa Phoenician Carian Cham
    Kayah_Li Lepcha Lycian Lydian Ol_Chiki Rejang Saurashtra Sundanese Vai Avestan Bamum
    Egyptian_Hieroglyphs Imperial_Aramaic Inscriptional_Pahlavi Inscriptional_Parthian Javanese
    Kaithi Lisu Meetei_Mayek Old_South_Arabian Old_Turkic Samaritan Tai_Tham Tai_Viet Batak Brahmi
    Mandaic Chakma Meroitic_Cursive Meroitic_Hieroglyphs Miao Sharada Sora_Sompeng Takri Bassa_Vah
    Caucasian_Albanian Duployan Elbasan Grantha Khojki Khudawadi Linear_A Mahajani Manichaean
    Mende_Kikakui Modi Mro Nabataean Old_North_Arabian Old_Permic Pahawh_Hmong Palmyrene
    Psalter_Pahlavi Pau_Cin_Hau Siddham Tirhuta Warang_Citi";

/// Letters with more than two cases are a property: the number of each set, and one of its members.
#[rustfmt::skip]
const CASE_SETS: [(u8, u32); 19] = [
    (1, 0x53), (5, 0x1C4), (9, 0x1C7), (13, 0x1CA), (17, 0x1F1), (21, 0x345), (26, 0xB5),
    (30, 0x3A3), (34, 0x392), (38, 0x398), (43, 0x3A6), (47, 0x3A0), (51, 0x39A), (55, 0x3A1),
    (59, 0x395), (63, 0x1E60), (67, 0x3A9), (71, 0x4B), (75, 0xC5),
];

pub fn escape(code: u32) -> String {
    format!("\\x{{{code:x}}}")
}

pub fn single(code: u32, negated: bool, caseless: bool) -> String {
    let exact = if negated { format!("[^{}]", escape(code)) } else { escape(code) };
    if caseless { format!("(?i:{exact})") } else { exact }
}

pub fn range(first: u32, last: u32) -> String {
    format!("{}-{}", escape(first), escape(last))
}

/// The inside of a class with the characters below 256 whose bits equal `wanted`.
pub fn bitmap(bits: &[u8; 32], wanted: bool) -> String {
    let codes: Vec<u32> = (0..256)
        .filter(|&code| (bits[code as usize / 8] >> (code % 8) & 1 == 1) == wanted)
        .collect();
    codes.chunk_by(|a, b| a + 1 == *b).map(|run| range(run[0], run[run.len() - 1])).collect()
}

pub fn class(inside: &str, negated: bool) -> String {
    match (inside, negated) {
        ("", false) => r"[^\s\S]".into(),
        ("", true) => r"[\s\S]".into(),
        (_, false) => format!("[{inside}]"),
        (_, true) => format!("[^{inside}]"),
    }
}

pub fn property(kind: u8, value: u8, negated: bool) -> Option<String> {
    let nth = |names: &'static str| names.split_whitespace().nth(value.into());
    let named = |name: &str| format!("\\{}{{{name}}}", if negated { 'P' } else { 'p' });
    let posix = |name: &str| format!("[:{}{name}:]", if negated { "^" } else { "" });
    Some(match kind {
        0 => named("Any"),
        1 => named("L&"),
        2 => named(nth("C L M N P S Z")?),
        3 => named(nth(CATEGORIES)?),
        // Without the prefix, PCRE2 would also match characters that the script only borrows.
        4 => named(&format!("sc:{}", nth(SCRIPTS)?)),
        5 => named("Xan"),
        6 => named("Xsp"),
        7 => named("Xps"),
        8 => named("Xwd"),
        9 => single(CASE_SETS.iter().find(|set| set.0 == value)?.1, negated, true),
        10 => named("Xuc"),
        // These occur only inside a class.
        11 => posix("graph"),
        12 => posix("print"),
        13 => posix("punct"),
        _ => return None,
    })
}
