//! The functions of a trace specification that read or change the traced process.

use beamc_term::{Heap, Term, atom};

use super::Dialect;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    IsSequential,
    GetToken,
    SetToken,
    GetControlWord,
    SetControlWord,
    Caller,
    CallerLine,
    Stacktrace,
    ProcessDump,
    Silent,
    EnableTrace,
    DisableTrace,
    Trace,
}

/// The process or port whose event a program is run on.
pub trait Tracee {
    /// `None` is failure.
    fn perform<'h>(
        &self,
        effect: Effect,
        arguments: &[Term<'h>],
        heap: &'h Heap,
    ) -> Option<Term<'h>>;
}

impl Effect {
    /// With the numbers of arguments that it takes.
    pub(super) fn named(name: &str) -> Option<(&'static [usize], Effect)> {
        Some(match name {
            "is_seq_trace" => (&[0], Effect::IsSequential),
            "get_seq_token" => (&[0], Effect::GetToken),
            "set_seq_token" => (&[2], Effect::SetToken),
            "get_tcw" => (&[0], Effect::GetControlWord),
            "set_tcw" => (&[1], Effect::SetControlWord),
            "caller" => (&[0], Effect::Caller),
            "caller_line" => (&[0], Effect::CallerLine),
            "current_stacktrace" => (&[0, 1], Effect::Stacktrace),
            "process_dump" => (&[0], Effect::ProcessDump),
            "silent" => (&[1], Effect::Silent),
            "enable_trace" => (&[1, 2], Effect::EnableTrace),
            "disable_trace" => (&[1, 2], Effect::DisableTrace),
            "trace" => (&[2, 3], Effect::Trace),
            _ => return None,
        })
    }

    pub(super) fn suits(self, dialect: Dialect) -> bool {
        match self {
            _ if dialect == Dialect::Table => false,
            Effect::GetControlWord | Effect::SetControlWord => true,
            Effect::Caller | Effect::CallerLine | Effect::Stacktrace => dialect == Dialect::Call,
            _ => dialect != Dialect::Receive,
        }
    }

    /// What `erlang:match_spec_test/3` answers, where there is no tracee.
    pub(super) fn rehearse<'h>(self, arguments: &[Term<'h>], heap: &'h Heap) -> Option<Term<'h>> {
        Some(match self {
            Effect::IsSequential | Effect::Trace => Term::FALSE,
            Effect::GetToken | Effect::Stacktrace => Term::NIL,
            Effect::GetControlWord => Term::small(0),
            Effect::SetControlWord => arguments[0].as_int::<u32>().map(|_| Term::small(0))?,
            Effect::Caller | Effect::CallerLine => atom!("undefined").term(),
            Effect::ProcessDump => heap.binary(&[]),
            Effect::SetToken | Effect::Silent | Effect::EnableTrace | Effect::DisableTrace => {
                Term::TRUE
            }
        })
    }
}
