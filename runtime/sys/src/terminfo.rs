//! What a terminal can do, from the terminfo database.

use std::ffi::OsStr;
use std::path::PathBuf;

use crate::env;

/// The standard capabilities of one terminal, each at the position of its [`Name`].
#[derive(Debug, Default)]
pub struct Capabilities {
    flags: Vec<bool>,
    numbers: Vec<Option<i32>>,
    strings: Vec<Option<Vec<u8>>>,
}

/// The names of a standard capability, as in terminfo(5).
pub struct Name {
    pub short: &'static str,
    pub termcap: &'static str,
    pub long: &'static str,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Flag,
    Number,
    String,
}

/// What a terminal that follows ECMA-48 has, of what OTP does not assume by itself.
const ANSI_FLAGS: [&str; 2] = ["xenl", "OTbs"];
const ANSI_STRINGS: [(&str, &[u8]); 4] =
    [("cuu1", b"\x1b[A"), ("cuf1", b"\x1b[C"), ("ht", b"\t"), ("sgr0", b"\x1b[m")];

impl Kind {
    /// In the order of a compiled entry.
    pub fn names(self) -> impl Iterator<Item = Name> {
        let label = ["bool ", "num ", "str "][self as usize];
        include_str!("terminfo_names.txt").lines().filter_map(move |line| {
            let mut words = line.strip_prefix(label)?.split(' ');
            Some(Name { short: words.next()?, termcap: words.next()?, long: words.next()? })
        })
    }

    /// As in termcap, only the first two letters of a code count.
    pub fn position_of_code(self, code: &[u8]) -> Option<usize> {
        self.names().position(|name| code.starts_with(name.termcap.as_bytes()))
    }
}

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
            None => Some(Capabilities::ansi()),
        }
    }

    fn ansi() -> Capabilities {
        let string = |name: Name| {
            ANSI_STRINGS.iter().find(|known| known.0 == name.short).map(|known| known.1.to_vec())
        };
        Capabilities {
            flags: Kind::Flag.names().map(|name| ANSI_FLAGS.contains(&name.short)).collect(),
            numbers: Vec::new(),
            strings: Kind::String.names().map(string).collect(),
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
        let number = |index: usize| {
            let at = numbers + index * number_size;
            let value = match number_size {
                2 => short(at)?.into(),
                _ => i32::from_le_bytes(*entry.get(at..)?.first_chunk()?),
            };
            (value >= 0).then_some(value)
        };
        let string = |index: usize| {
            let offset = usize::try_from(short(offsets + 2 * index)?).ok()?;
            Some(text.get(offset..)?.split(|&byte| byte == 0).next()?.to_vec())
        };
        Some(Capabilities {
            flags: entry[flags..][..flag_count].iter().map(|&flag| flag == 1).collect(),
            numbers: (0..number_count).map(number).collect(),
            strings: (0..string_count).map(string).collect(),
        })
    }

    pub fn flag(&self, position: usize) -> bool {
        self.flags.get(position) == Some(&true)
    }

    pub fn number(&self, position: usize) -> Option<i32> {
        *self.numbers.get(position)?
    }

    pub fn string(&self, position: usize) -> Option<&[u8]> {
        self.strings.get(position)?.as_deref()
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
