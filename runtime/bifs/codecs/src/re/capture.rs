//! What is reported of a match.

use std::ops::Range;

use beamc_term::{Bits, Heap, Term, atom, iolist};

use super::pcre::{Groups, Regex};

/// `None` is a group that took no part.
pub type Span = Option<Range<usize>>;

pub struct Capture<'r> {
    selection: Selection<'r>,
    form: Form,
}

enum Selection<'r> {
    Nothing,
    First,
    /// From this group to the last that took part.
    From(usize),
    Listed(Vec<Group<'r>>),
}

enum Group<'r> {
    Numbered(usize),
    /// The first of these that took part.
    Named(&'r [usize]),
}

#[derive(Clone, Copy)]
enum Form {
    Index,
    Binary,
    Bytes,
    Characters,
}

#[derive(Clone, Copy)]
pub struct Subject<'a, 'p> {
    pub bytes: &'a [u8],
    /// The same, if it was given as a binary, whose parts can be shared.
    pub bits: Option<Bits<'p>>,
}

impl<'r> Capture<'r> {
    pub fn parse(
        option: Option<(Term<'_>, Term<'_>)>,
        regex: &'r Regex,
        unicode: bool,
    ) -> Option<Capture<'r>> {
        let Some((groups, form)) = option else {
            return Some(Capture { selection: Selection::From(0), form: Form::Index });
        };
        let form = match form.as_atom()?.name() {
            "index" => Form::Index,
            "binary" => Form::Binary,
            "list" if unicode => Form::Characters,
            "list" => Form::Bytes,
            _ => return None,
        };
        let listed = |groups: Vec<Group<'r>>| {
            if groups.is_empty() { Selection::Nothing } else { Selection::Listed(groups) }
        };
        let selection = match groups.as_atom().map(|name| name.name()) {
            Some("all") => Selection::From(0),
            Some("all_but_first") => Selection::From(1),
            Some("first") => Selection::First,
            Some("none") => Selection::Nothing,
            Some("all_names") => {
                listed(regex.names.iter().map(|named| Group::Named(&named.numbers)).collect())
            }
            _ => listed(
                groups
                    .try_items()
                    .map(|group| Group::parse(group.ok()?, regex))
                    .collect::<Option<_>>()?,
            ),
        };
        Some(Capture { selection, form })
    }

    pub fn is_nothing(&self) -> bool {
        matches!(self.selection, Selection::Nothing)
    }

    /// Shows `take` the span of each selected group.
    pub fn select(&self, groups: Groups<'_>, mut take: impl FnMut(Span)) {
        match &self.selection {
            Selection::Nothing => {}
            Selection::First => take(groups.get(0)),
            Selection::From(first) => {
                (*first..groups.count()).for_each(|number| take(groups.get(number)))
            }
            Selection::Listed(listed) => listed.iter().for_each(|group| match group {
                Group::Numbered(number) => take(groups.get(*number)),
                Group::Named(numbers) => {
                    take(numbers.iter().find_map(|&number| groups.get(number)))
                }
            }),
        }
    }

    pub fn render<'p>(&self, heap: &'p Heap, subject: Subject<'_, 'p>, span: Span) -> Term<'p> {
        let range = span.clone().unwrap_or(0..0);
        let bytes = &subject.bytes[range.clone()];
        match self.form {
            Form::Index => heap.make((span.map_or(-1, |span| span.start as i64), range.len())),
            Form::Binary => {
                match subject.bits.and_then(|bits| bits.byte_part(range.start, range.len())) {
                    Some(part) => heap.slice(part),
                    None => heap.binary(bytes),
                }
            }
            Form::Bytes => heap.byte_list(bytes, Term::NIL),
            Form::Characters => characters(heap, bytes),
        }
    }
}

impl<'r> Group<'r> {
    fn parse(group: Term<'_>, regex: &'r Regex) -> Option<Group<'r>> {
        if let Some(number) = group.as_small() {
            return Some(Group::Numbered(usize::try_from(i32::try_from(number).ok()?).ok()?));
        }
        let name = match group.as_atom() {
            Some(name) => name.name().as_bytes().into(),
            None => iolist::bytes(group)?,
        };
        let named = regex.names.iter().find(|named| *named.name == *name);
        Some(Group::Named(named.map_or(&[], |named| &named.numbers)))
    }
}

/// As `unicode:characters_to_list/1`, since `\C` can split a character.
fn characters<'p>(heap: &'p Heap, bytes: &[u8]) -> Term<'p> {
    match str::from_utf8(bytes) {
        Ok(text) => heap.string(text),
        Err(error) => {
            let (good, rest) = bytes.split_at(error.valid_up_to());
            let problem =
                if error.error_len().is_some() { atom!("error") } else { atom!("incomplete") };
            heap.make((problem, characters(heap, good), heap.binary(rest)))
        }
    }
}
