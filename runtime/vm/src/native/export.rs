//! The shims that give safe functions the C signature that generated code calls.
#![allow(unsafe_code)]

use std::marker::PhantomData;

pub use beamc_abi::context::{Context, NativeResult};
use beamc_abi::term::NONE;
use beamc_term::{Term, ToTerm};

use super::{Bif, Counted, Cx, FromTerm, Stop};
use crate::process::Process;

/// Exports native functions under the symbols that the build binds.
///
/// ```text
/// natives! { "lists" { "member"/2 => member, "reverse"/2 => reverse } }
///
/// fn member<'p>(cx: &Cx<'p>, wanted: Term<'p>, list: Term<'p>) -> Bif<bool> { ... }
/// ```
///
/// Each parameter after `cx` is a [`FromTerm`], and there must be as many as the arity says.
#[macro_export]
macro_rules! natives {
    ($($module:literal { $($name:literal / $arity:literal => $function:expr),* $(,)? })*) => {$($(
        $crate::shim!(concat!("beamc_native:", $module, ":", $name, "/", $arity), $arity, $function);
    )*)*};
}

/// As [`natives!`], for instruction natives: `instructions! { "map_update" => map_update }`.
/// The last parameter may be a [`Counted`].
#[macro_export]
macro_rules! instructions {
    ($($name:literal => $function:expr),* $(,)?) => {$(
        $crate::shim!(concat!("beamc_native:$instruction:", $name, "/0"), _, $function);
    )*};
}

#[doc(hidden)]
#[macro_export]
macro_rules! shim {
    ($symbol:expr, $arity:tt, $function:expr) => {
        #[allow(unsafe_code)]
        const _: () = {
            #[inline(always)]
            fn decode_and_call<'p>(
                cx: &$crate::Cx<'p>,
                arguments: $crate::export::Arguments<'p>,
            ) -> $crate::export::Outcome<'p> {
                $crate::export::Function::<_, $arity>::call($function, cx, arguments)
            }

            #[unsafe(export_name = $symbol)]
            unsafe extern "C" fn exported_native(
                process: *mut $crate::export::Context,
                heap_top: u64,
                arguments: *mut u64,
            ) -> $crate::export::NativeResult {
                // SAFETY: generated code passes what `Native` says, with this symbol's arguments.
                unsafe { $crate::export::enter(process, heap_top, arguments, decode_and_call) }
            }
        };
    };
}

pub type Outcome<'p> = Bif<Term<'p>>;

/// The arguments of a native, on the root stack.
pub struct Arguments<'p>(*const Term<'p>);

impl<'p> Arguments<'p> {
    /// # Safety
    ///
    /// There must be `count` arguments, and the slice must not outlive a request that has some.
    #[inline]
    pub unsafe fn as_slice(&self, count: usize) -> &'p [Term<'p>] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(self.0, count) }
    }
}

/// Runs `body` as a native.
///
/// # Safety
///
/// The first three arguments must be those of a call to a [`beamc_abi::context::Native`].
#[inline(always)]
pub unsafe fn enter(
    process: *mut Context,
    heap_top: u64,
    arguments: *mut u64,
    body: impl for<'p> FnOnce(&Cx<'p>, Arguments<'p>) -> Outcome<'p>,
) -> NativeResult {
    // SAFETY: a context is the start of a process, which this thread is running.
    let process = unsafe { &*process.cast::<Process>() };
    process.heap.cursor.top.set(heap_top);
    process.context.roots.set(arguments as u64);
    let cx = Cx { process, heap: &process.heap, is_invariant: PhantomData };
    let value = match body(&cx, Arguments(arguments.cast())) {
        Ok(value) => value.raw(),
        Err(stop) => {
            cx.record(stop);
            NONE
        }
    };
    NativeResult::new(value, &process.heap.cursor)
}

pub trait Parameter<'p>: Sized {
    /// # Safety
    ///
    /// `at` must point at the argument for this parameter.
    unsafe fn read(at: *const Term<'p>) -> Option<Self>;
}

impl<'p, T: FromTerm<'p>> Parameter<'p> for T {
    #[inline(always)]
    unsafe fn read(at: *const Term<'p>) -> Option<Self> {
        // SAFETY: the caller's promise.
        T::from_term(unsafe { at.read() })
    }
}

impl<'p, const N: usize> Parameter<'p> for Counted<'p, N> {
    #[inline(always)]
    unsafe fn read(at: *const Term<'p>) -> Option<Self> {
        // SAFETY: the instruction's groups follow their count.
        unsafe {
            let count = at.read().as_small()? as usize;
            Some(Counted(std::slice::from_raw_parts(at.add(1).cast(), count)))
        }
    }
}

/// A function that can be a native of this arity.
pub trait Function<'p, Parameters, const ARITY: usize> {
    fn call(self, cx: &Cx<'p>, arguments: Arguments<'p>) -> Outcome<'p>;
}

macro_rules! functions {
    ($($arity:literal: $($parameter:ident $index:literal)*;)*) => {$(
        impl<'p, Body, Value, $($parameter),*> Function<'p, ($($parameter,)*), $arity> for Body
        where
            Body: FnOnce(&Cx<'p>, $($parameter),*) -> Bif<Value>,
            Value: ToTerm<'p>,
            $($parameter: Parameter<'p>,)*
        {
            #[inline(always)]
            #[allow(non_snake_case, unused_variables)]
            fn call(self, cx: &Cx<'p>, arguments: Arguments<'p>) -> Outcome<'p> {
                $(
                    // SAFETY: the symbol's arity is the number of parameters.
                    let $parameter = unsafe { $parameter::read(arguments.0.add($index)) };
                    let $parameter = $parameter.ok_or(Stop::BADARG)?;
                )*
                Ok(self(cx, $($parameter),*)?.to_term(cx.heap()))
            }
        }
    )*};
}

functions! {
    0: ;
    1: A 0;
    2: A 0 B 1;
    3: A 0 B 1 C 2;
    4: A 0 B 1 C 2 D 3;
    5: A 0 B 1 C 2 D 3 E 4;
    6: A 0 B 1 C 2 D 3 E 4 F 5;
    7: A 0 B 1 C 2 D 3 E 4 F 5 G 6;
}
