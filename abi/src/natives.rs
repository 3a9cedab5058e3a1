//! Every function that OTP implements in C, whether or not this runtime has it yet, and the few
//! that are replaced so that sockets are set up on first use.
//!
//! Each line of `natives.txt` holds a module, a kind, and functions of that kind. If only some
//! releases have them, an inclusive range such as `..27` or `28..` follows the kind.

use core::ops::RangeInclusive;

use crate::Release;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NativeKind {
    /// An operator or guard BIF: a leaf whose result depends on its arguments alone.
    Guard,
    /// A BIF that only returns or fails, so compiled code calls it as a plain C function.
    Leaf,
    /// A BIF that may also wait, collect or call Erlang. It is called through its export.
    Bif,
    /// Replaces the body of a function in its module. It may do all that a BIF may.
    Nif,
}

#[derive(Clone, Copy, Debug)]
pub struct NativeFunction {
    pub module: &'static str,
    pub function: &'static str,
    pub arity: u8,
    pub kind: NativeKind,
}

/// The native functions of every release.
pub fn all() -> impl Iterator<Item = NativeFunction> {
    matching(|_| true)
}

pub fn of(release: Release) -> impl Iterator<Item = NativeFunction> {
    matching(move |releases| releases.contains(&release))
}

fn matching(
    is_wanted: impl Fn(RangeInclusive<Release>) -> bool,
) -> impl Iterator<Item = NativeFunction> {
    include_str!("natives.txt").lines().flat_map(move |line| {
        let mut words = line.split(' ').peekable();
        let module = words.next().expect("a module starts the line");
        let kind = match words.next() {
            Some("guard") => NativeKind::Guard,
            Some("leaf") => NativeKind::Leaf,
            Some("bif") => NativeKind::Bif,
            Some("nif") => NativeKind::Nif,
            other => panic!("{other:?} is not a kind of native function"),
        };
        let is_wanted = is_wanted(releases(words.next_if(|word| !word.contains('/'))));
        words.take_while(move |_| is_wanted).map(move |word| {
            let (function, arity) = word.rsplit_once('/').expect("written as name/arity");
            NativeFunction { module, function, arity: arity.parse().expect("an arity"), kind }
        })
    })
}

fn releases(range: Option<&str>) -> RangeInclusive<Release> {
    let (first, last) = range.unwrap_or("..").split_once("..").expect("a range of releases");
    let bound = |text: &str, open| match text {
        "" => open,
        _ => Release::of_version(text).expect("a supported release"),
    };
    bound(first, Release::OLDEST)..=bound(last, Release::NEWEST)
}
