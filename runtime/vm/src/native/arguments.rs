//! The parameter types of natives. An argument of the wrong type is a `badarg`.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

use beamc_term::{Atom, Bits, Fun, Map, Pid, Port, Reference, Term};

pub trait FromTerm<'p>: Sized {
    fn from_term(term: Term<'p>) -> Option<Self>;
}

/// The last parameter of an instruction native: a count, then that many groups of `N` terms.
#[derive(Clone, Copy)]
pub struct Counted<'p, const N: usize>(pub &'p [[Term<'p>; N]]);

macro_rules! conversions {
    (@each $term:ident, $value:expr, $($type:ty),+) => {$(
        impl<'p> FromTerm<'p> for $type {
            #[inline(always)]
            fn from_term($term: Term<'p>) -> Option<Self> {
                $value
            }
        }
    )+};
    ($($($type:ty),+ => |$term:ident| $value:expr;)*) => {$(
        conversions!(@each $term, $value, $($type),+);
    )*};
}

conversions! {
    Term<'p> => |term| Some(term);
    Atom => |term| term.as_atom();
    bool => |term| term.as_bool();
    Pid => |term| term.as_pid();
    Port => |term| term.as_port();
    Reference => |term| term.as_reference();
    u8, u16, u32, u64, usize, i8, i16, i32, i64, i128, isize => |term| term.as_int();
    f64 => |term| term.as_float();
    Map<'p> => |term| term.as_map();
    Fun<'p> => |term| term.as_fun();
    Bits<'p> => |term| term.as_bits();
    // A tuple.
    &'p [Term<'p>] => |term| term.as_tuple();
    // A binary.
    Cow<'p, [u8]> => |term| term.as_binary();
}

/// A resource.
impl<'p, T: Any + Send + Sync> FromTerm<'p> for Arc<T> {
    #[inline]
    fn from_term(term: Term<'p>) -> Option<Self> {
        term.as_resource_arc()
    }
}

/// A proper list.
impl<'p, T: FromTerm<'p>> FromTerm<'p> for Vec<T> {
    fn from_term(term: Term<'p>) -> Option<Self> {
        term.try_items().map(|item| T::from_term(item.ok()?)).collect()
    }
}

macro_rules! tuple_conversions {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<'p, $first: FromTerm<'p>, $($rest: FromTerm<'p>),*> FromTerm<'p> for ($first, $($rest,)*) {
            #[inline]
            #[allow(non_snake_case)]
            fn from_term(term: Term<'p>) -> Option<Self> {
                let [$first, $($rest),*] = term.as_array()?;
                Some(($first::from_term($first)?, $($rest::from_term($rest)?,)*))
            }
        }
        tuple_conversions!($($rest)*);
    };
}

tuple_conversions!(A B C D E F G H);
