//! Exact equality, `=:=`. Equal maps have the same shape, so they compare field by field.

use beamc_abi::term::{PRIMARY_MASK, kind};
use smallvec::SmallVec;

use crate::{Fun, Term};

impl<'b> PartialEq<Term<'b>> for Term<'_> {
    #[inline]
    fn eq(&self, other: &Term<'b>) -> bool {
        self.raw() == other.raw() || (may_be_equal(*self, *other) && equal_objects(*self, *other))
    }
}

impl Eq for Term<'_> {}

/// For two terms whose words differ.
#[inline(always)]
fn may_be_equal(a: Term<'_>, b: Term<'_>) -> bool {
    !a.is_immediate() && (a.raw() ^ b.raw()) & PRIMARY_MASK == 0
}

/// How deep a comparison may recurse before it needs a stack of its own.
const SHALLOW: u32 = 24;

/// Takes two list cells or two boxed terms.
///
/// It settles the commonest keys, binaries and tuples of immediates, with no stack frame.
#[inline(never)]
fn equal_objects(a: Term<'_>, b: Term<'_>) -> bool {
    if let (Some(xs), Some(ys)) = (a.as_tuple(), b.as_tuple()) {
        if xs.len() != ys.len() {
            return false;
        }
        match xs.iter().zip(ys).find(|(x, y)| x.raw() != y.raw()) {
            None => return true,
            Some((&x, &y)) if !may_be_equal(x, y) => return false,
            Some(_) => {}
        }
    } else if a.as_bits().is_some() {
        return equal_bits(a, b);
    }
    equal_shallow(a, b, SHALLOW)
}

#[inline(never)]
fn equal_bits(a: Term<'_>, b: Term<'_>) -> bool {
    matches!((a.as_bits(), b.as_bits()), (Some(a), Some(b)) if a == b)
}

#[inline(never)]
fn equal_shallow<'h>(mut a: Term<'h>, mut b: Term<'h>, depth: u32) -> bool {
    loop {
        let (xs, ys) = match (a.as_cell().zip(b.as_cell()), a.fields().zip(b.fields())) {
            (Some(cells), _) => cells,
            (_, Some(((header, _), (other, _)))) if header != other => return false,
            (_, Some(((header, xs), (_, ys)))) if header as u8 != kind::FUN && depth > 0 => {
                (xs, ys)
            }
            (_, Some(_)) => return equal_deep(a, b),
            _ => return equal_leaves(a, b),
        };
        // The last pair that differs, such as the tail of a list, is compared by the loop.
        let mut last = None;
        for (&x, &y) in xs.iter().zip(ys).filter(|(x, y)| x.raw() != y.raw()) {
            let equal = |(x, y)| match depth {
                0 => equal_deep(x, y),
                _ => equal_shallow(x, y, depth - 1),
            };
            if !may_be_equal(x, y) || !last.replace((x, y)).is_none_or(equal) {
                return false;
            }
        }
        match last {
            Some(pair) => (a, b) = pair,
            None => return true,
        }
    }
}

#[inline(never)]
fn equal_deep<'h>(mut a: Term<'h>, mut b: Term<'h>) -> bool {
    let mut pending = SmallVec::<[(Term, Term); 16]>::new();
    loop {
        let mut next = None;
        let mut visit = |a: Term<'h>, b: Term<'h>| {
            if a.raw() == b.raw() {
                return true;
            }
            if let Some(later) = next.replace((a, b)) {
                pending.push(later);
            }
            may_be_equal(a, b)
        };
        let equal_so_far = if let (Some(a), Some(b)) = (a.as_cons(), b.as_cons()) {
            visit(a.1, b.1) && visit(a.0, b.0)
        } else if let (Some((header, xs)), Some((other, ys))) = (a.fields(), b.fields()) {
            let funs = a.as_fun().zip(b.as_fun());
            let skipped = usize::from(funs.is_some());
            header == other
                && funs.is_none_or(|(a, b)| same_code(a, b))
                && xs.iter().zip(ys).skip(skipped).rev().all(|(&x, &y)| visit(x, y))
        } else {
            equal_leaves(a, b)
        };
        if !equal_so_far {
            return false;
        }
        match next.or_else(|| pending.pop()) {
            Some(pair) => (a, b) = pair,
            None => return true,
        }
    }
}

fn same_code(a: Fun<'_>, b: Fun<'_>) -> bool {
    std::ptr::eq(a.entry, b.entry)
        || crate::compare::fun_identity(a) == crate::compare::fun_identity(b)
}

#[inline(never)]
fn equal_leaves(a: Term<'_>, b: Term<'_>) -> bool {
    if a.as_bits().is_some() {
        equal_bits(a, b)
    } else if let Some(reference) = a.as_reference() {
        Some(reference) == b.as_reference()
    } else {
        let any = kind::Family { mask: 0, value: 0 };
        a.body_in(any) == b.body_in(any)
    }
}
