//! Maps.
use crate::Term;
use beamc_abi::term::kind;

#[derive(Clone, Copy)]
pub struct Map<'h>(Term<'h>);

impl<'h> Term<'h> {
    #[inline]
    pub fn as_map(self) -> Option<Map<'h>> {
        self.body_in(kind::Family::MAPS).map(|_| Map(self))
    }
}

impl<'h> Map<'h> {
    #[inline]
    pub fn term(self) -> Term<'h> {
        self.0
    }
}
