//! Reading the arguments that are strings.

use beamc_term::Term;
use smallvec::SmallVec;

pub type Bytes = SmallVec<[u8; 64]>;

/// The elements of a proper list of bytes.
pub fn latin1(list: Term<'_>) -> Option<Bytes> {
    list.try_items().map(|item| item.ok()?.as_int()).collect()
}

/// The bytes that a list starts with, as far as `accept` takes them.
pub fn prefix(list: Term<'_>, mut accept: impl FnMut(usize, u8) -> bool) -> Bytes {
    let items = list.items().enumerate();
    items.map_while(|(index, item)| item.as_int().filter(|&byte| accept(index, byte))).collect()
}

/// What follows the first `count` elements.
pub fn skip(list: Term<'_>, count: usize) -> Term<'_> {
    let mut items = list.items();
    items.by_ref().take(count).for_each(drop);
    items.rest()
}

#[inline]
pub fn character(term: Term<'_>) -> Option<char> {
    char::from_u32(term.as_small()?.try_into().ok()?)
}
