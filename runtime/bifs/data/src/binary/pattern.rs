//! Finding byte strings: the leftmost match, and of those the longest.

use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, MatchKind};
use beamc_term::Term;
use memchr::memmem::Finder;
use smallvec::SmallVec;

/// Alternatives this short in all cost no more per byte than an automaton would.
const FEW_BYTES: usize = 16;
/// Building an automaton costs about as much as this many comparisons.
const AUTOMATON_COST: usize = 1 << 14;

#[derive(Default)]
pub struct Pattern {
    /// The alternatives, one after another, and where each ends.
    bytes: SmallVec<[u8; 48]>,
    ends: SmallVec<[usize; 6]>,
    /// The set of their first bytes.
    starts: [u64; 4],
    /// Built when a subject is first long enough to repay it.
    automaton: OnceLock<Option<AhoCorasick>>,
}

impl Pattern {
    /// From a binary or a list of binaries, none of them empty.
    pub fn parse(term: Term<'_>) -> Option<Pattern> {
        let mut pattern = Pattern::default();
        if term.is_cons() {
            term.try_items().try_for_each(|item| pattern.add(item.ok()?))?;
        } else {
            pattern.add(term)?;
        }
        Some(pattern)
    }

    fn add(&mut self, alternative: Term<'_>) -> Option<()> {
        let bytes = alternative.as_binary()?;
        let first = *bytes.first()?;
        self.starts[usize::from(first / 64)] |= 1 << (first % 64);
        self.bytes.extend_from_slice(&bytes);
        self.ends.push(self.bytes.len());
        Some(())
    }

    pub fn is_single(&self) -> bool {
        self.ends.len() == 1
    }

    fn alternatives(&self) -> impl Iterator<Item = &[u8]> {
        let mut start = 0;
        self.ends.iter().map(move |&end| &self.bytes[std::mem::replace(&mut start, end)..end])
    }

    /// Visits the matches, which do not overlap, until `visit` gives false.
    pub fn search(&self, subject: &[u8], visit: impl FnMut(Range<usize>) -> bool) {
        if self.is_single() {
            return search_one(&self.bytes, subject, visit);
        }
        let size = self.bytes.len();
        let repays = size > FEW_BYTES && subject.len() * size > AUTOMATON_COST;
        let build = || {
            AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostLongest)
                .build(self.alternatives())
                .ok()
        };
        let automaton =
            if repays { Some(self.automaton.get_or_init(build)) } else { self.automaton.get() };
        match automaton.and_then(Option::as_ref) {
            Some(automaton) => {
                _ = automaton.find_iter(subject).map(|found| found.range()).all(visit)
            }
            None => self.scan(subject, visit),
        }
    }

    fn scan(&self, subject: &[u8], mut visit: impl FnMut(Range<usize>) -> bool) {
        /// A vector search repays its start only beyond this many bytes.
        const NEAR: usize = 12;
        let first = |index| self.alternatives().nth(index).map_or(self.bytes[0], |bytes| bytes[0]);
        let few = (self.ends.len() <= 3).then(|| [first(0), first(1), first(2)]);
        let is_start = |byte: &u8| self.starts[usize::from(byte / 64)] >> (byte % 64) & 1 != 0;
        let next_start = |rest: &[u8]| match (few, rest.split_at_checked(NEAR)) {
            (Some([a, b, c]), Some((near, far))) => near
                .iter()
                .position(is_start)
                .or_else(|| Some(NEAR + memchr::memchr3(a, b, c, far)?)),
            _ => rest.iter().position(is_start),
        };
        let all_single_bytes = self.bytes.len() == self.ends.len();
        let mut at = 0;
        while let Some(skipped) = next_start(&subject[at..]) {
            at += skipped;
            let rest = &subject[at..];
            let fits = |bytes: &&[u8]| {
                bytes.len() <= rest.len() && bytes.iter().zip(rest).all(|(a, b)| a == b)
            };
            let longest = if all_single_bytes {
                Some(1)
            } else {
                self.alternatives().filter(fits).map(<[u8]>::len).max()
            };
            if longest.is_some_and(|length| !visit(at..at + length)) {
                return;
            }
            at += longest.unwrap_or(1);
        }
    }
}

/// As [`Pattern::search`], for one needle that is not empty.
#[inline]
pub fn search_one(needle: &[u8], subject: &[u8], mut visit: impl FnMut(Range<usize>) -> bool) {
    /// Below this, choosing a searcher takes longer than the search.
    const SHORT_SUBJECT: usize = 128;
    let mut found = |at: usize| visit(at..at + needle.len());
    if needle.len() == 1 {
        memchr::memchr_iter(needle[0], subject).all(found);
    } else if subject.len() < SHORT_SUBJECT {
        let mut free = 0;
        for at in memchr::memchr_iter(needle[0], subject) {
            if at >= free && subject[at..].starts_with(needle) {
                if !found(at) {
                    return;
                }
                free = at + needle.len();
            }
        }
    } else {
        Finder::new(needle).find_iter(subject).all(found);
    }
}
