//! Messages that tracing has a part in. They take a slower way, in order with all other signals.

use beamc_term::{OwnedTerm, Pid, Term};

use super::{Signal, deliver};
use crate::process::mailbox::Message;
use crate::{Process, literals};

/// What tracing needs to know about a message, and how it is addressed.
#[derive(Clone, Copy, Default)]
pub struct Envelope<'a> {
    /// A pid of any node.
    pub sender: Option<Term<'a>>,
    /// Of a sequential trace.
    pub token: Option<Term<'a>>,
    /// The identity of the receiver's alias that it was sent to.
    pub alias: Option<u64>,
    pub has_priority: bool,
}

pub(crate) enum Letter {
    Reported {
        message: OwnedTerm,
        sender: Option<OwnedTerm>,
        token: Option<OwnedTerm>,
        alias: Option<u64>,
        has_priority: bool,
    },
    Unreported(OwnedTerm),
}

impl Envelope<'_> {
    #[cold]
    #[inline(never)]
    pub fn send(self, to: Pid, message: Term<'_>) {
        let letter = Letter::Reported {
            message: literals::own(message),
            sender: self.sender.map(OwnedTerm::lasting),
            token: self.token.map(OwnedTerm::lasting),
            alias: self.alias,
            has_priority: self.has_priority,
        };
        deliver(to, Signal::Traced(Box::new(letter)));
    }
}

/// Its arrival is not reported, so tracers that trace each other do not feed each other for ever.
pub fn send_trace_message(to: Pid, message: Term<'_>) {
    deliver(to, Signal::Traced(Box::new(Letter::Unreported(literals::own(message)))));
}

impl Letter {
    #[cold]
    #[inline(never)]
    pub(super) fn open(self, process: &Process) {
        match self {
            Letter::Unreported(message) => {
                process.queue_unreported(Message::Apart(message), false);
            }
            Letter::Reported { message, sender, token, alias, has_priority } => {
                let accepts_priority = match alias.map(|id| process.use_alias(id)) {
                    Some(None) => return,
                    alias => alias.flatten().is_some_and(|alias| alias.accepts_priority),
                };
                process.queue_and_report(
                    Message::Apart(message),
                    has_priority && accepts_priority,
                    sender.as_ref().map(OwnedTerm::term),
                    token.as_ref().map(OwnedTerm::term),
                );
            }
        }
    }
}
