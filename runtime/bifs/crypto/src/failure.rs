//! The exceptions that crypto.erl turns into `{Kind, {File, Line}, Text}`.

use std::borrow::Cow;

use beamc_term::{Atom, atom};
use beamc_vm::{Cx, Stop};
use openssl::error::ErrorStack;

use crate::map_of;

pub type Result<T> = std::result::Result<T, Failure>;

pub enum Failure {
    Described {
        kind: Atom,
        /// The native's argument that is to blame, counted from 0.
        argument: Option<u8>,
        text: Cow<'static, str>,
    },
    /// An exception that goes to the caller as it is.
    Plain(Stop),
}

impl Failure {
    pub fn badarg(argument: u8, text: impl Into<Cow<'static, str>>) -> Failure {
        Failure::Described { kind: atom!("badarg"), argument: Some(argument), text: text.into() }
    }

    pub fn notsup(argument: Option<u8>, text: &'static str) -> Failure {
        Failure::Described { kind: atom!("notsup"), argument, text: text.into() }
    }

    pub fn error(argument: Option<u8>, text: &'static str) -> Failure {
        Failure::Described { kind: atom!("error"), argument, text: text.into() }
    }

    /// Programs match on `file`, so it names the source file of the stock VM. The line is 0.
    #[cold]
    pub fn raise(self, cx: &Cx<'_>, file: &str) -> Stop {
        match self {
            Failure::Plain(stop) => stop,
            Failure::Described { kind, argument, text } => {
                let place = [
                    ("c_file_name", cx.heap().string(file)),
                    ("c_file_line_num", cx.heap().make(0)),
                    ("c_function_arg_num", cx.heap().make(argument.map_or(-1, i32::from))),
                ];
                map_of(cx, place).map_or_else(
                    |stop| stop,
                    |place| cx.error((kind, place, cx.heap().string(&text))),
                )
            }
        }
    }
}

impl From<Stop> for Failure {
    fn from(stop: Stop) -> Failure {
        Failure::Plain(stop)
    }
}

impl From<ErrorStack> for Failure {
    fn from(_: ErrorStack) -> Failure {
        Failure::error(None, "Low-level call failed")
    }
}

pub trait OrFailure<T>: Sized {
    fn or_failure(self, failure: impl FnOnce() -> Failure) -> Result<T>;

    fn or_bad(self, argument: u8, text: &'static str) -> Result<T> {
        self.or_failure(|| Failure::badarg(argument, text))
    }

    fn or_error(self, text: &'static str) -> Result<T> {
        self.or_failure(|| Failure::error(None, text))
    }

    fn or_error_in(self, argument: u8, text: &'static str) -> Result<T> {
        self.or_failure(|| Failure::error(Some(argument), text))
    }
}

impl<T> OrFailure<T> for Option<T> {
    fn or_failure(self, failure: impl FnOnce() -> Failure) -> Result<T> {
        self.ok_or_else(failure)
    }
}

impl<T, E> OrFailure<T> for std::result::Result<T, E> {
    fn or_failure(self, failure: impl FnOnce() -> Failure) -> Result<T> {
        self.map_err(|_| failure())
    }
}

/// A condition that must hold.
impl OrFailure<()> for bool {
    fn or_failure(self, failure: impl FnOnce() -> Failure) -> Result<()> {
        self.then_some(()).ok_or_else(failure)
    }
}

/// As `natives!`, for functions that take terms and return this module's [`Result`]. Their
/// failures name the given file.
macro_rules! described_natives {
    ($($file:literal {
        $($name:literal / $arity:literal => $function:ident($($argument:ident),*),)*
    })*) => {
        beamc_vm::natives! { "crypto" { $($($name/$arity => {
            #[allow(clippy::too_many_arguments, reason = "those of the NIF")]
            fn native<'p>(
                cx: &beamc_vm::Cx<'p>,
                $($argument: beamc_term::Term<'p>),*
            ) -> beamc_vm::Bif<beamc_term::Term<'p>> {
                match $function(cx, $($argument),*) {
                    Ok(value) => Ok(cx.heap().make(value)),
                    Err(failure) => Err($crate::failure::Failure::raise(failure, cx, $file)),
                }
            }
            native
        },)*)* } }
    };
}

pub(crate) use described_natives;
