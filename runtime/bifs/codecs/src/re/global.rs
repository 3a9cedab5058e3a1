//! Finding every match, with the treatment of empty ones that `re` has on BEAM.

use pcre2_sys::{PCRE2_ANCHORED, PCRE2_NOTEMPTY_ATSTART};

use super::capture::{Capture, Span};
use super::pcre::{SearchError, Searcher};

pub struct GlobalSearch<'a> {
    pub subject: &'a [u8],
    pub capture: &'a Capture<'a>,
    pub flags: u32,
    pub unicode: bool,
    pub crlf: bool,
}

impl GlobalSearch<'_> {
    /// Shows `found` the selected groups of each match.
    pub fn run(
        &self,
        searcher: &mut Searcher<'_>,
        mut offset: usize,
        mut found: impl FnMut(&[Span]),
    ) -> Result<(), SearchError> {
        // Each holds the whole match, and then the selected groups.
        let (mut current, mut previous, mut longer) = (Vec::new(), Vec::new(), Vec::new());
        while offset <= self.subject.len()
            && let Some(whole) = self.find(searcher, offset, 0, &mut current)?
        {
            if current != previous {
                found(&current[1..]);
            }
            offset = if whole.is_empty() {
                // An empty match must not hide a longer one from the same place.
                let retried = self.find(
                    searcher,
                    offset,
                    PCRE2_NOTEMPTY_ATSTART | PCRE2_ANCHORED,
                    &mut longer,
                )?;
                let retried = retried.filter(|_| longer != current);
                if retried.is_some() {
                    found(&longer[1..]);
                    current.clear();
                }
                match retried {
                    Some(other) if !other.is_empty() => whole.start + other.len(),
                    _ if whole.start == offset || whole.start == self.subject.len() => {
                        self.after_character(whole.start)
                    }
                    _ => whole.start,
                }
            } else {
                whole.end
            };
            std::mem::swap(&mut current, &mut previous);
        }
        Ok(())
    }

    fn find(
        &self,
        searcher: &mut Searcher<'_>,
        offset: usize,
        flags: u32,
        spans: &mut Vec<Span>,
    ) -> Result<Span, SearchError> {
        let Some(groups) = searcher.find(offset, self.flags | flags)? else { return Ok(None) };
        spans.clear();
        spans.push(groups.get(0));
        self.capture.select(groups, |span| spans.push(span));
        Ok(groups.get(0))
    }

    fn after_character(&self, offset: usize) -> usize {
        offset
            + match &self.subject[offset..] {
                [b'\r', b'\n', ..] if self.crlf => 2,
                [first, ..] if self.unicode => first.leading_ones().max(1) as usize,
                _ => 1,
            }
    }
}
