//! Making tuples and numbers, and making terms from Rust values.
#![allow(unsafe_code)]

use beamc_abi::term::{MAX_BODY_WORDS, header, kind};

use crate::{Atom, Bits, ExternalPid, ExternalPort, ExternalReference, Heap, Map, OwnedTerm};
use crate::{Pid, Port, Reference, Term, word};

impl Heap {
    pub const MAX_TUPLE_ARITY: usize = MAX_BODY_WORDS;

    #[inline]
    pub fn make<'h>(&'h self, value: impl ToTerm<'h>) -> Term<'h> {
        value.to_term(self)
    }

    /// Writes a header, and leaves the caller to fill the body that follows it.
    #[inline]
    pub(crate) fn start_object(&self, kind: u8, extra: u32, words: usize) -> *mut u64 {
        assert!(words <= MAX_BODY_WORDS, "an object of {words} words is too large");
        let object = self.allocate(1 + words);
        // SAFETY: just allocated.
        unsafe { object.write(header(kind, words, extra)) };
        object
    }

    /// An object whose body is the terms of `parts`, one after another.
    #[inline(always)]
    pub(crate) fn object<'h, const N: usize>(
        &'h self,
        kind: u8,
        extra: u32,
        parts: [&[Term<'h>]; N],
    ) -> Term<'h> {
        let object = self.start_object(kind, extra, parts.iter().map(|part| part.len()).sum());
        // SAFETY: the body has room for exactly the parts.
        unsafe {
            let mut to = object.add(1);
            for part in parts {
                word::copy(part.as_ptr().cast(), to, part.len());
                to = to.add(part.len());
            }
            Term::from_raw(word::boxed(object))
        }
    }

    /// An object whose body starts as a copy of `fields` and is then edited.
    #[inline(always)]
    pub(crate) fn edited_object<'h>(
        &'h self,
        kind: u8,
        extra: u32,
        fields: &[Term<'h>],
        edit: impl FnOnce(&mut [Term<'h>]),
    ) -> Term<'h> {
        let term = self.object(kind, extra, [fields]);
        // SAFETY: the body is filled, and nobody else has seen it.
        edit(unsafe { std::slice::from_raw_parts_mut(term.object().add(1).cast(), fields.len()) });
        term
    }

    #[inline]
    pub(crate) fn raw_object(&self, kind: u8, extra: u32, body: &[u64]) -> Term<'_> {
        let object = self.start_object(kind, extra, body.len());
        // SAFETY: the object has room for the body.
        unsafe {
            word::copy(body.as_ptr(), object.add(1), body.len());
            Term::from_raw(word::boxed(object))
        }
    }

    /// Takes at most [`Heap::MAX_TUPLE_ARITY`] elements, as do the other ways to make a tuple.
    #[inline]
    pub fn tuple<'h>(&'h self, elements: &[Term<'h>]) -> Term<'h> {
        self.object(kind::TUPLE, 0, [elements])
    }

    /// A tuple of the elements of `parts`, one after another.
    #[inline]
    pub fn tuple_of_parts<'h, const N: usize>(&'h self, parts: [&[Term<'h>]; N]) -> Term<'h> {
        self.object(kind::TUPLE, 0, parts)
    }

    /// A tuple that starts as a copy of `elements` and is then edited.
    #[inline]
    pub fn edited_tuple<'h>(
        &'h self,
        elements: &[Term<'h>],
        edit: impl FnOnce(&mut [Term<'h>]),
    ) -> Term<'h> {
        self.edited_object(kind::TUPLE, 0, elements, edit)
    }

    /// `element` is called with each index in turn, from 0, and may allocate.
    #[inline]
    pub fn tuple_from_fn<'h>(
        &'h self,
        arity: usize,
        element: impl FnMut(usize) -> Term<'h>,
    ) -> Term<'h> {
        self.object_from_fn(kind::TUPLE, arity, element)
    }

    #[inline]
    pub(crate) fn object_from_fn<'h>(
        &'h self,
        kind: u8,
        words: usize,
        mut field: impl FnMut(usize) -> Term<'h>,
    ) -> Term<'h> {
        let object = self.start_object(kind, 0, words);
        // SAFETY: every word of the body is written before the term exists.
        unsafe {
            (0..words).for_each(|index| object.add(1 + index).write(field(index).raw()));
            Term::from_raw(word::boxed(object))
        }
    }

    /// `value` is finite.
    #[inline]
    pub fn float(&self, value: f64) -> Term<'_> {
        debug_assert!(value.is_finite());
        self.raw_object(kind::FLOAT, 0, &[value.to_bits()])
    }

    #[inline]
    pub fn integer(&self, value: impl Into<i128>) -> Term<'_> {
        let value = value.into();
        i64::try_from(value).ok().and_then(Term::try_small).unwrap_or_else(|| {
            let magnitude = value.unsigned_abs();
            self.big(value < 0, &[magnitude as u64, (magnitude >> 64) as u64])
        })
    }

    /// The integer with these digits, least significant first. It is small if it can be.
    pub fn big(&self, negative: bool, digits: &[u64]) -> Term<'_> {
        let length = digits.iter().rposition(|&digit| digit != 0).map_or(0, |last| last + 1);
        let small = match digits[..length] {
            [] => Some(0),
            [digit] => i64::try_from(digit).ok().map(|n| if negative { -n } else { n }),
            _ => None,
        };
        let boxed = || self.raw_object(kind::BIG, negative.into(), &digits[..length]);
        small.and_then(Term::try_small).unwrap_or_else(boxed)
    }
}

/// A Rust value with an obvious Erlang counterpart. Sequences become lists.
pub trait ToTerm<'h> {
    fn to_term(self, heap: &'h Heap) -> Term<'h>;
}

macro_rules! conversions {
    ($($($type:ty),+ => |$value:ident, $heap:pat_param| $term:expr;)*) => {$($(
        impl<'h> ToTerm<'h> for $type {
            #[inline]
            fn to_term(self, $heap: &'h Heap) -> Term<'h> {
                let $value = self;
                $term
            }
        }
    )+)*};
}

conversions! {
    bool, Atom, Pid, Port => |value, _| value.into();
    u8, u16, u32, i8, i16, i32 => |value, _| Term::small(value.into());
    char => |value, _| Term::small(u32::from(value).into());
    u64, i64, i128 => |value, heap| heap.integer(value);
    usize, isize => |value, heap| heap.integer(value as i128);
    u128 => |value, heap| heap.big(false, &[value as u64, (value >> 64) as u64]);
    f64 => |value, heap| heap.float(value);
    Reference => |value, heap| heap.reference(value);
    ExternalPid => |value, heap| heap.external_pid(value);
    ExternalPort => |value, heap| heap.external_port(value);
    ExternalReference<'_> => |value, heap| heap.external_reference(value);
    OwnedTerm => |value, heap| heap.adopt(value);
    &OwnedTerm => |value, heap| heap.copy_owned(value);
}

impl<'h, 'a: 'h> ToTerm<'h> for Term<'a> {
    #[inline]
    fn to_term(self, _: &'h Heap) -> Term<'h> {
        self
    }
}

impl<'h, 'a: 'h> ToTerm<'h> for Map<'a> {
    #[inline]
    fn to_term(self, _: &'h Heap) -> Term<'h> {
        self.term()
    }
}

impl<'h, 'a: 'h> ToTerm<'h> for Bits<'a> {
    #[inline]
    fn to_term(self, heap: &'h Heap) -> Term<'h> {
        heap.slice(self)
    }
}

impl<'h, T: ToTerm<'h>> ToTerm<'h> for Vec<T> {
    #[inline]
    fn to_term(self, heap: &'h Heap) -> Term<'h> {
        heap.list(self)
    }
}

impl<'h, T: ToTerm<'h>, const N: usize> ToTerm<'h> for [T; N] {
    #[inline]
    fn to_term(self, heap: &'h Heap) -> Term<'h> {
        heap.list(self)
    }
}

impl<'h, T: ToTerm<'h> + Copy> ToTerm<'h> for &[T] {
    #[inline]
    fn to_term(self, heap: &'h Heap) -> Term<'h> {
        heap.list(self.iter().copied())
    }
}

macro_rules! tuple_conversions {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<'h, $first: ToTerm<'h>, $($rest: ToTerm<'h>),*> ToTerm<'h> for ($first, $($rest,)*) {
            #[inline]
            #[allow(non_snake_case)]
            fn to_term(self, heap: &'h Heap) -> Term<'h> {
                let ($first, $($rest,)*) = self;
                heap.tuple(&[$first.to_term(heap), $($rest.to_term(heap)),*])
            }
        }
        tuple_conversions!($($rest)*);
    };
}

tuple_conversions!(A B C D E F G H I J K L M N);
