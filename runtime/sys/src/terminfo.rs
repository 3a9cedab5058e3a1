//! What a terminal can do, from the terminfo database.

use std::ffi::OsStr;
use std::path::PathBuf;

use crate::env;

#[derive(Debug, Default)]
pub struct Capabilities {
    flags: Vec<&'static str>,
    numbers: Vec<(&'static str, i32)>,
    strings: Vec<(&'static str, Vec<u8>)>,
}

// The termcap names that OTP's line editor asks for, with their positions in a compiled entry.
const FLAGS: [(&str, usize); 2] = [("xn", 4), ("bs", 37)];
const NUMBERS: [(&str, usize); 2] = [("co", 0), ("li", 2)];
const STRINGS: [(&str, usize); 11] = [
    ("cl", 5),
    ("cd", 7),
    ("do", 11),
    ("nd", 17),
    ("up", 19),
    ("DC", 105),
    ("IC", 108),
    ("ta", 134),
    ("u6", 293),
    ("u7", 294),
    ("bc", 397),
];

impl Capabilities {
    /// A terminal that the database lacks, as in a container that has none, is taken to follow
    /// ECMA-48 unless it calls itself dumb.
    pub fn of(terminal: &str) -> Option<Capabilities> {
        let initial = terminal.get(..1).filter(|_| !terminal.contains('/'))?;
        let entry = directories()
            .find_map(|directory| std::fs::read(directory.join(initial).join(terminal)).ok());
        match entry {
            Some(entry) => Capabilities::parse(&entry),
            None if ["dumb", "unknown"].contains(&terminal) => None,
            None => Some(Capabilities {
                flags: vec!["xn", "bs"],
                numbers: Vec::new(),
                strings: vec![
                    ("up", b"\x1b[A".into()),
                    ("nd", b"\x1b[C".into()),
                    ("ta", b"\t".into()),
                ],
            }),
        }
    }

    /// The format is that of term(5).
    fn parse(entry: &[u8]) -> Option<Capabilities> {
        let short = |at: usize| Some(i16::from_le_bytes(*entry.get(at..)?.first_chunk()?));
        let field = |index: usize| usize::try_from(short(2 * index)?).ok();
        let number_size = match field(0)? {
            0o432 => 2,
            0o1036 => 4,
            _ => return None,
        };
        let (flag_count, number_count, string_count) = (field(2)?, field(3)?, field(4)?);
        let flags = 12 + field(1)?;
        let numbers = (flags + flag_count).next_multiple_of(2);
        let offsets = numbers + number_count * number_size;
        let text = entry.get(offsets + 2 * string_count..)?;
        let flag =
            |(name, index)| (index < flag_count && entry[flags + index] == 1).then_some(name);
        let number = |(name, index)| {
            let value = short(numbers + index * number_size)?;
            (index < number_count && value >= 0).then_some((name, value.into()))
        };
        let string = |(name, index)| {
            let offset = usize::try_from(short(offsets + 2 * index)?).ok()?;
            let value = text.get(offset..)?.split(|&byte| byte == 0).next()?;
            (index < string_count).then(|| (name, value.to_vec()))
        };
        Some(Capabilities {
            flags: FLAGS.into_iter().filter_map(flag).collect(),
            numbers: NUMBERS.into_iter().filter_map(number).collect(),
            strings: STRINGS.into_iter().filter_map(string).collect(),
        })
    }

    /// As in termcap, only the first two letters of a name count.
    pub fn flag(&self, name: &[u8]) -> bool {
        self.flags.iter().any(|code| name.starts_with(code.as_bytes()))
    }

    pub fn number(&self, name: &[u8]) -> Option<i32> {
        self.numbers.iter().find(|(code, _)| name.starts_with(code.as_bytes())).map(|item| item.1)
    }

    pub fn string(&self, name: &[u8]) -> Option<&[u8]> {
        self.strings.iter().find(|(code, _)| name.starts_with(code.as_bytes())).map(|item| &*item.1)
    }
}

fn directories() -> impl Iterator<Item = PathBuf> {
    let own = env::get("HOME").map(|home| PathBuf::from(home).join(".terminfo"));
    let listed = env::get("TERMINFO_DIRS").unwrap_or_default();
    let system = OsStr::new("/etc/terminfo:/lib/terminfo:/usr/share/terminfo:/usr/lib/terminfo");
    let shared: Vec<_> = [&listed, system].into_iter().flat_map(std::env::split_paths).collect();
    let all = env::get("TERMINFO").map(PathBuf::from).into_iter().chain(own).chain(shared);
    all.filter(|directory| !directory.as_os_str().is_empty())
}
