//! Reads a pattern as PCRE 8.45 compiles it on a little-endian machine.

use std::collections::BTreeMap;

use pcre2_sys::*;

use super::characters;
use super::tree::{Greed, Item, Node, Opening, Printer, Repeat};
use crate::re::pcre::Syntax;

/// PCRE 8 allows 250 levels of parentheses, and adds one for each optional copy of a group.
const MAX_NESTING: usize = 1000;

/// Those of PCRE 8's option bits that the bytecode does not already reflect.
const FLAGS: [(u32, u32); 6] = [
    (0x10, PCRE2_ANCHORED),
    (0x20, PCRE2_DOLLAR_ENDONLY),
    (0x800, PCRE2_UTF),
    (0x4_0000, PCRE2_FIRSTLINE),
    (0x400_0000, PCRE2_NO_START_OPTIMIZE),
    (0x2000_0000, PCRE2_UCP),
];

/// What the opcodes from 1 on stand for. The two gaps are properties, which have operands.
#[rustfmt::skip]
const ESCAPES: [&str; 28] = [
    r"\A", r"\G", r"\K", r"\B", r"\b", r"\D", r"\d", r"\S", r"\s", r"\W", r"\w", ".", "(?s:.)",
    r"\C", "", "", r"\R", r"\H", r"\h", r"\V", r"\v", r"\X", r"\Z", r"\z", "$", "(?m:$)", "^",
    "(?m:^)",
];

const NOT_PROPERTY: u8 = 15;
const PROPERTY: u8 = 16;
/// Four opcodes: a character, without case, negated, and both.
const CHARACTER: u8 = 29;
/// Thirteen kinds of repeat for each of those four, and then for the escapes.
const REPEATED: u8 = 33;
/// Twelve kinds of repeat, which follow a class or a back reference.
const SUFFIX: u8 = 98;
const CLASS: u8 = 110;
const NEGATED_CLASS: u8 = 111;
const WIDE_CLASS: u8 = 112;
const REFERENCE: u8 = 113;
const NAMED_REFERENCE: u8 = 115;
const RECURSE: u8 = 117;
const CALLOUT: u8 = 118;
const ALTERNATIVE: u8 = 119;
/// Four opcodes: no repeat, and a greedy, lazy or possessive one.
const GROUP_END: u8 = 120;
const STEP_BACK: u8 = 124;
const FIRST_GROUP: u8 = 125;
const LAST_GROUP: u8 = 140;
const CONDITION: u8 = 141;
/// Three opcodes that make the next group optional: greedy, lazy or possessive.
const OPTIONAL: u8 = 146;
const VERB: u8 = 149;
const FAIL: u8 = 157;
const CLOSE_CAPTURE: u8 = 160;
const NEVER: u8 = 161;

const GREEDS: [Greed; 3] = [Greed::Greedy, Greed::Lazy, Greed::Possessive];
/// Of `*`, `+` and `?`.
const BOUNDS: [(u32, Option<u32>); 3] = [(0, None), (1, None), (0, Some(1))];

/// A text for PCRE2 that matches as the bytecode does.
pub fn decompile(compiled: &[u8]) -> Option<(String, Syntax)> {
    let header: &[u8; 48] = compiled.first_chunk().filter(|header| header.starts_with(b"ERCP"))?;
    let field = |at: usize| u16::from_le_bytes([header[at], header[at + 1]]);
    let options = u32::from(field(8)) | u32::from(field(10)) << 16;
    let [table_at, width, count] = [34, 36, 38].map(|at| usize::from(field(at)));
    let (table, code) = compiled.get(table_at..)?.split_at_checked(width * count)?;
    let table: Vec<_> = table.chunks(width.max(1)).map(named_group).collect::<Option<_>>()?;

    let flags = FLAGS.iter().filter(|(bit, _)| options & bit != 0).map(|(_, flag)| flag);
    let syntax = Syntax {
        flags: flags.sum::<u32>() | PCRE2_DUPNAMES,
        // PCRE2 kept the numbers of the newlines, and swapped those of `\R`.
        newline: options >> 20 & 7,
        bsr: *[0, PCRE2_BSR_ANYCRLF, PCRE2_BSR_UNICODE].get(options as usize >> 23 & 3)?,
    };
    let utf = syntax.flags & PCRE2_UTF != 0;
    let whole = Reader { code, rest: code, table: &table, utf }.item(0)?;
    let names = BTreeMap::from_iter(table.iter().copied());
    let mut printer = Printer { names: &names, text: String::new(), captures: 0 };
    printer.item(&whole)?;
    (printer.captures == field(30)).then_some((printer.text, syntax))
}

fn named_group(entry: &[u8]) -> Option<(u16, &str)> {
    let (number, name) = entry.split_first_chunk()?;
    let name = std::ffi::CStr::from_bytes_until_nul(name).ok()?.to_str().ok()?;
    Some((u16::from_be_bytes(*number), name))
}

struct Reader<'a> {
    code: &'a [u8],
    rest: &'a [u8],
    table: &'a [(u16, &'a str)],
    utf: bool,
}

impl<'a> Reader<'a> {
    fn byte(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    fn number(&mut self) -> Option<u16> {
        Some(u16::from_be_bytes([self.byte()?, self.byte()?]))
    }

    fn bitmap(&mut self) -> Option<&'a [u8; 32]> {
        self.rest.split_off(..32)?.try_into().ok()
    }

    fn character(&mut self) -> Option<u32> {
        let length = self.rest.first()?.leading_ones() as usize;
        if !self.utf || length == 0 {
            return self.byte().map(u32::from);
        }
        str::from_utf8(self.rest.split_off(..length)?).ok()?.chars().next().map(u32::from)
    }

    /// Operands that name all the groups of one name: an index into the table, and a count.
    fn name(&mut self) -> Option<&'a str> {
        let (index, _) = (self.number()?, self.number()?);
        Some(self.table.get(usize::from(index))?.1)
    }

    fn item(&mut self, depth: usize) -> Option<Item> {
        let (text, repeat) = match self.byte()? {
            opcode @ 1..CHARACTER => (self.escape(opcode)?, Repeat::ONCE),
            opcode @ CHARACTER..REPEATED => (self.single(opcode - CHARACTER)?, Repeat::ONCE),
            opcode @ REPEATED..SUFFIX => self.repeated(opcode - REPEATED)?,
            opcode @ CLASS..RECURSE => (self.class_or_reference(opcode)?, self.suffix()?),
            opcode @ FIRST_GROUP..=LAST_GROUP => return self.group(opcode, depth),
            opcode @ (OPTIONAL..VERB | NEVER) => {
                let opening = self.byte()?;
                let mut group = self.group(opening, depth)?;
                group.repeat.least = 0;
                match GREEDS.get(usize::from(opcode - OPTIONAL)) {
                    Some(&greed) => group.repeat.greed = greed,
                    None => group.repeat.most = Some(0),
                }
                return Some(group);
            }
            opcode => (self.control(opcode)?, Repeat::ONCE),
        };
        Some(Item::new(Node::Text(text), repeat))
    }

    fn escape(&mut self, opcode: u8) -> Option<String> {
        if let NOT_PROPERTY | PROPERTY = opcode {
            return characters::property(self.byte()?, self.byte()?, opcode == NOT_PROPERTY);
        }
        Some((*ESCAPES.get(usize::from(opcode.checked_sub(1)?))?).into())
    }

    fn single(&mut self, form: u8) -> Option<String> {
        Some(characters::single(self.character()?, form & 2 != 0, form & 1 != 0))
    }

    fn repeated(&mut self, index: u8) -> Option<(String, Repeat)> {
        let (form, kind) = (index / 13, usize::from(index % 13));
        let ((least, most), greed) = match kind {
            ..6 => (BOUNDS[kind / 2], GREEDS[kind % 2]),
            6 | 7 => ((0, Some(self.number()?.into())), GREEDS[kind % 2]),
            8 => (self.number().map(|count| (count.into(), Some(count.into())))?, Greed::Greedy),
            9..12 => (BOUNDS[kind - 9], Greed::Possessive),
            _ => ((0, Some(self.number()?.into())), Greed::Possessive),
        };
        let text = match form {
            ..4 => self.single(form)?,
            _ => self.byte().and_then(|opcode| self.escape(opcode))?,
        };
        Some((text, Repeat { least, most, greed }))
    }

    fn suffix(&mut self) -> Option<Repeat> {
        let Some(SUFFIX..CLASS) = self.rest.first() else { return Some(Repeat::ONCE) };
        let (bounds, greed) = match usize::from(self.byte()? - SUFFIX) {
            kind @ ..8 => (kind / 2, GREEDS[kind % 2]),
            kind => (kind - 8, Greed::Possessive),
        };
        let (least, most) = match BOUNDS.get(bounds) {
            Some(&bounds) => bounds,
            None => (self.number()?.into(), Some(self.number()?.into()).filter(|&most| most > 0)),
        };
        Some(Repeat { least, most, greed })
    }

    fn class_or_reference(&mut self, opcode: u8) -> Option<String> {
        let negated = opcode == NEGATED_CLASS;
        let reference = match opcode {
            CLASS | NEGATED_CLASS => {
                let inside = characters::bitmap(self.bitmap()?, !negated);
                return Some(characters::class(&inside, negated));
            }
            WIDE_CLASS => return self.wide_class(),
            REFERENCE..NAMED_REFERENCE => format!("\\g{{{}}}", self.number()?),
            _ => format!("\\k<{}>", self.name()?),
        };
        let has_case = matches!(opcode, REFERENCE | NAMED_REFERENCE);
        Some(if has_case { reference } else { format!("(?i:{reference})") })
    }

    fn wide_class(&mut self) -> Option<String> {
        let (_length, flags) = (self.number()?, self.byte()?);
        let [negated, has_bitmap, has_properties] = [1, 2, 4].map(|bit| flags & bit != 0);
        let mut inside = String::new();
        if has_bitmap {
            // Unless a property could add to it, the bitmap is already negated.
            inside = characters::bitmap(self.bitmap()?, has_properties || !negated);
        }
        loop {
            inside += &match self.byte()? {
                0 => return Some(characters::class(&inside, negated)),
                1 => characters::escape(self.character()?),
                2 => characters::range(self.character()?, self.character()?),
                kind @ (3 | 4) => characters::property(self.byte()?, self.byte()?, kind == 4)?,
                _ => return None,
            };
        }
    }

    fn group(&mut self, opcode: u8, depth: usize) -> Option<Item> {
        let _length = self.number().filter(|_| depth < MAX_NESTING)?;
        let opening = self.opening(opcode)?;
        let mut branches = vec![Vec::new()];
        if opening == Opening::Special("(?") {
            branches[0].push(self.condition(depth)?);
        }
        let end = loop {
            if let ALTERNATIVE..STEP_BACK = self.rest.first()? {
                match (self.byte()?, self.number()?) {
                    (ALTERNATIVE, _) => branches.push(Vec::new()),
                    (end, _) => break usize::from(end - GROUP_END),
                }
            } else {
                self.item(depth + 1)?.append_to(branches.last_mut()?)?;
            }
        };
        let endless = |greed| Repeat { least: 1, most: None, greed: GREEDS[greed] };
        let repeat = end.checked_sub(1).map_or(Repeat::ONCE, endless);
        Some(Item::new(Node::Group(opening, branches), repeat))
    }

    /// The last five opcodes repeat the five before them, for groups that can match nothing.
    fn opening(&mut self, opcode: u8) -> Option<Opening> {
        Some(match usize::from(opcode.checked_sub(FIRST_GROUP)?) {
            kind @ ..6 => Opening::Special(["(?=", "(?!", "(?<=", "(?<!", "(?>", "(?>"][kind]),
            6 | 7 | 11 | 12 => Opening::Plain,
            8 | 9 | 13 | 14 => Opening::Capture(self.number()?),
            10 | 15 => Opening::Special("(?"),
            _ => return None,
        })
    }

    fn condition(&mut self, depth: usize) -> Option<Item> {
        let Some(CONDITION..OPTIONAL | FAIL) = self.rest.first().copied() else {
            return self.item(depth + 1);
        };
        let text = match self.byte()? - CONDITION {
            0 => format!("({})", self.number()?),
            1 => format!("(<{}>)", self.name()?),
            2 => match self.number()? {
                u16::MAX => "(R)".into(),
                number => format!("(R{number})"),
            },
            3 => format!("(R&{})", self.name()?),
            4 => "(DEFINE)".into(),
            _ => "(?!)".into(),
        };
        Some(Item::new(Node::Text(text), Repeat::ONCE))
    }

    fn control(&mut self, opcode: u8) -> Option<String> {
        const VERBS: &str = "MARK: PRUNE PRUNE: SKIP SKIP: THEN THEN: COMMIT FAIL ACCEPT ACCEPT";
        Some(match opcode {
            RECURSE => {
                let mut group = Reader { rest: self.code.get(self.number()?.into()..)?, ..*self };
                let (opcode, _length) = (group.byte()?, group.number()?);
                // In PCRE 8, and not in PCRE2, a recursion is atomic.
                match group.opening(opcode)? {
                    Opening::Capture(number) => format!("(?>(?{number}))"),
                    _ => "(?>(?R))".into(),
                }
            }
            // PCRE2 works the first two out for itself, and `re` makes no callouts.
            STEP_BACK | CLOSE_CAPTURE => self.number().map(|_| String::new())?,
            CALLOUT => self.rest.split_off(..5).map(|_| String::new())?,
            VERB..CLOSE_CAPTURE => {
                let verb = VERBS.split(' ').nth(usize::from(opcode - VERB))?;
                let mut name = "";
                if verb.ends_with(':') {
                    let length = usize::from(self.byte()?);
                    name = str::from_utf8(&self.rest.split_off(..=length)?[..length]).ok()?;
                }
                format!("(*{verb}{name})")
            }
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Puts a header before the code, which is in hexadecimal.
    fn compiled(options: u32, groups: u8, code: &str) -> Vec<u8> {
        let mut bytes = [&b"ERCP"[..], &[0; 4], &options.to_le_bytes(), &[0; 52]].concat();
        (bytes[30], bytes[34]) = (groups, 64);
        let pairs = (0..code.len()).step_by(2).map(|at| &code[at..at + 2]);
        bytes.extend(pairs.map(|pair| u8::from_str_radix(pair, 16).unwrap()));
        bytes
    }

    // `BEAMC_OTP=27 ./x test stored_patterns` compares many more with the stock VM.
    #[test]
    fn copies_of_a_group_become_one_and_cut_code_is_refused() {
        // OTP 27's code for `(a+){2,3}b`.
        let whole = compiled(
            0,
            1,
            "83002485000700012361780007850007000123617800079285000700012B617800071D6278002400",
        );
        assert_eq!(decompile(&whole).unwrap().0, r"(?:(\x{61}{1,}){2,3}\x{62})");
        assert!((0..whole.len() - 1).all(|length| decompile(&whole[..length]).is_none()));
    }

    #[test]
    fn properties_and_sets_of_cases_are_named() {
        // For `k\p{Greek}*?` with `unicode` and `caseless`.
        let (text, syntax) =
            decompile(&compiled(0x801, 0, "83000A1009475610041378000A00")).unwrap();
        assert_eq!(text, r"(?:(?i:\x{4b})\p{sc:Greek}{0,}?)");
        assert_eq!(syntax.flags, PCRE2_UTF | PCRE2_DUPNAMES);
    }
}
