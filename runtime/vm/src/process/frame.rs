//! The stack of a process, as people and their tools read it.

use std::fmt::{self, Display, Write};

use beamc_term::Term;

use crate::Location;

/// A part of a stack: the functions that it stands for, newest first, and the terms that they keep.
pub struct Frame<'a> {
    pub locations: Vec<Location>,
    pub terms: Vec<Term<'a>>,
}

impl Frame<'_> {
    /// As `process_info(_, backtrace)`. Tools look for BEAM's form, so zeros stand for its addresses.
    pub fn backtrace<'a>(frames: impl IntoIterator<Item = Frame<'a>>) -> String {
        let mut text = String::new();
        for frame in frames {
            for at in &frame.locations {
                let label = if text.is_empty() { "Program counter:" } else { "\n0x0 Return addr" };
                let place = at.source.as_ref().map(|(file, line)| format!(" {file}:{line}"));
                let _ = writeln!(text, "{label} 0x0 ({at} + 0){}", place.unwrap_or_default());
            }
            for (index, term) in frame.terms.iter().enumerate() {
                let _ = writeln!(text, "{:<8} {term}", format!("y({index})"));
            }
        }
        text
    }
}

impl Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}/{}", self.module.term(), self.function.term(), self.arity)
    }
}
