//! `binary:match`, `matches` and `split`.

use std::ops::Range;
use std::sync::Arc;

use beamc_term::{Atom, Bits, Term, atom};
use beamc_vm::{Bif, Cx, OrBadarg, Stop, natives};

use super::pattern::{Pattern, search_one};
use super::{binary, range};
use crate::work::Charge;

natives! {
    "binary" {
        "compile_pattern"/1 => compile_pattern,
        "match"/2 => first_match_anywhere,
        "match"/3 => first_match,
        "matches"/2 => matches_anywhere,
        "matches"/3 => matches,
        "split"/2 => split_once,
        "split"/3 => split,
    }
}

/// BEAM's names for its two algorithms, which programs match on.
fn tag(pattern: &Pattern) -> Atom {
    if pattern.is_single() { atom!("bm") } else { atom!("ac") }
}

fn compile_pattern<'p>(cx: &Cx<'p>, pattern: Term<'p>) -> Bif<(Atom, Term<'p>)> {
    let pattern = Pattern::parse(pattern).or_badarg()?;
    Ok((tag(&pattern), cx.heap().resource(Arc::new(pattern))))
}

/// A search, with its options read.
struct Search<'p> {
    subject: Bits<'p>,
    scope: Range<usize>,
}

impl<'p> Search<'p> {
    /// `flag` takes the options other than `scope`, and says whether it knows them.
    #[inline]
    fn new(
        subject: Term<'p>,
        options: Term<'p>,
        mut flag: impl FnMut(Term<'p>) -> bool,
    ) -> Bif<Self> {
        let subject = binary(subject)?;
        let mut scope = 0..subject.byte_len();
        options.is_list().then_some(()).or_badarg()?;
        for option in options.items().filter(|&option| !flag(option)) {
            let [_, part] =
                option.as_array().filter(|[name, _]| *name == atom!("scope")).or_badarg()?;
            let [start, length] = part.as_array().or_badarg()?;
            scope = range(start, length, subject.byte_len()).or_badarg()?;
        }
        Ok(Search { subject, scope })
    }

    /// Visits the matches until `visit` gives false.
    #[inline]
    fn run(
        &self,
        cx: &Cx<'p>,
        pattern: Term<'p>,
        mut visit: impl FnMut(Range<usize>) -> bool,
    ) -> Bif<()> {
        let offset = self.scope.start;
        let bytes = self.subject.byte_part(offset, self.scope.len()).or_badarg()?.bytes();
        let (mut scanned, mut count) = (bytes.len(), 0);
        let visit = |found: Range<usize>| {
            count += 1;
            let go_on = visit(found.start + offset..found.end + offset);
            if !go_on {
                scanned = found.end;
            }
            go_on
        };
        if let Some(needle) = pattern.as_binary().filter(|needle| !needle.is_empty()) {
            search_one(&needle, &bytes, visit);
        } else if let Some([name, compiled]) = pattern.as_array() {
            let compiled = compiled.as_resource().filter(|compiled| name == tag(compiled));
            compiled.or_badarg()?.search(&bytes, visit);
        } else {
            Pattern::parse(pattern).ok_or(Stop::BADARG)?.search(&bytes, visit);
        }
        cx.charge_bytes(scanned);
        cx.charge_items(count);
        Ok(())
    }
}

fn first_match_anywhere<'p>(cx: &Cx<'p>, subject: Term<'p>, pattern: Term<'p>) -> Bif<Term<'p>> {
    first_match(cx, subject, pattern, Term::NIL)
}

fn first_match<'p>(
    cx: &Cx<'p>,
    subject: Term<'p>,
    pattern: Term<'p>,
    options: Term<'p>,
) -> Bif<Term<'p>> {
    let mut result = atom!("nomatch").term();
    Search::new(subject, options, |_| false)?.run(cx, pattern, |found| {
        result = cx.heap().make((found.start, found.len()));
        false
    })?;
    Ok(result)
}

fn matches_anywhere<'p>(cx: &Cx<'p>, subject: Term<'p>, pattern: Term<'p>) -> Bif<Term<'p>> {
    matches(cx, subject, pattern, Term::NIL)
}

fn matches<'p>(
    cx: &Cx<'p>,
    subject: Term<'p>,
    pattern: Term<'p>,
    options: Term<'p>,
) -> Bif<Term<'p>> {
    let mut all = cx.heap().list_builder();
    Search::new(subject, options, |_| false)?.run(cx, pattern, |found| {
        all.push(cx.heap().make((found.start, found.len())));
        true
    })?;
    Ok(all.finish())
}

fn split_once<'p>(cx: &Cx<'p>, subject: Term<'p>, pattern: Term<'p>) -> Bif<Term<'p>> {
    split(cx, subject, pattern, Term::NIL)
}

fn split<'p>(
    cx: &Cx<'p>,
    subject: Term<'p>,
    pattern: Term<'p>,
    options: Term<'p>,
) -> Bif<Term<'p>> {
    let names = [atom!("global"), atom!("trim"), atom!("trim_all")];
    let mut flags = [false; 3];
    let search = Search::new(subject, options, |option| {
        names.iter().position(|&name| option == name).map(|index| flags[index] = true).is_some()
    })?;
    let [global, trim, trim_all] = flags;

    let (heap, size) = (cx.heap(), search.subject.byte_len());
    let mut parts = heap.list_builder();
    // With `trim`, empty parts are held back until one that is not empty follows.
    let mut held_back = 0;
    let mut add = |part: Range<usize>| {
        if part.is_empty() && (trim || trim_all) {
            held_back += usize::from(!trim_all);
            return;
        }
        (0..std::mem::take(&mut held_back)).for_each(|_| parts.push(heap.binary(&[])));
        let bits =
            search.subject.byte_part(part.start, part.len()).expect("a match is in the subject");
        parts.push(if part.len() == size { subject } else { heap.slice(bits) });
    };
    let mut start = 0;
    search.run(cx, pattern, |found| {
        add(std::mem::replace(&mut start, found.end)..found.start);
        global
    })?;
    add(start..size);
    Ok(parts.finish())
}
