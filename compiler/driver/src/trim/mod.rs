//! Chooses the functions that get machine code in a trimmed build.
//!
//! Calls and funs are followed exactly. Calls by name at run time are guessed from the atoms that
//! the reached code passes on, by the rules in `docs/trimming.md`. A wrong guess costs size or
//! speed and nothing else, since what is left out is interpreted.

mod search;
mod uses;

use std::collections::BTreeSet;
use std::fmt::Write;

use beamc_beam_file::{self as beam, FunctionIndex};
use beamc_etf::Value;

use crate::world::{Member, World};
use crate::{Error, parallel};
use search::{Origin, Search};

/// Where a program starts, apart from what the runtime itself calls.
pub struct Roots<'a> {
    /// The calls with which any node starts.
    pub system: &'a [Value],
    /// The program's own calls, application properties and configuration.
    pub program: &'a [Value],
    /// Modules to keep whole, or just the exports of one name.
    pub kept: Vec<(&'a str, Option<&'a str>)>,
}

/// What trimming leaves of one module.
pub struct Kept {
    /// For each function of the file, what first led to it, or `None` if it is left out.
    reasons: Vec<Option<String>>,
    /// The exports that are left out.
    pub trimmed_exports: BTreeSet<(String, u8)>,
    /// The functions of other modules that those kept call or hold funs of, and that are kept too.
    pub references: BTreeSet<(String, String, u8)>,
}

/// How much of a program was given machine code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Trimmed {
    pub functions: usize,
    pub kept_functions: usize,
}

impl Kept {
    pub fn has(&self, function: FunctionIndex) -> bool {
        self.reasons[function.index()].is_some()
    }

    /// One byte for each function, for a cache key.
    pub fn flags(&self) -> Vec<u8> {
        self.reasons.iter().map(|reason| reason.is_some().into()).collect()
    }
}

/// Gives what is kept of each member, in their order.
pub fn choose(
    world: &World<'_>,
    roots: &Roots<'_>,
    runtime_atoms: &BTreeSet<String>,
) -> Result<Vec<Kept>, Error> {
    let sources = Error::gather(parallel::map(&world.members, Member::decode))?;
    let mut search = Search::new(world, &sources, runtime_atoms);
    for &(module, function) in &roots.kept {
        if !search.keep(module, function) {
            let name =
                function.map_or_else(|| module.to_owned(), |name| format!("{module}:{name}"));
            return Err(Error::NothingToKeep(name));
        }
    }
    roots.program.iter().for_each(|term| search.start_from(term, Origin::Program));
    roots.system.iter().for_each(|term| search.start_from(term, Origin::System));
    Ok(search.finish())
}

pub fn summarise(world: &World<'_>) -> Option<Trimmed> {
    let mut total = Trimmed::default();
    for member in &world.members {
        let reasons = &member.kept.as_ref()?.reasons;
        total.functions += reasons.len();
        total.kept_functions += reasons.iter().flatten().count();
    }
    Some(total)
}

/// A line for each function of the module: its name, a tab, and why it is kept or that it is not.
pub fn explain(member: &Member<'_>) -> Result<String, Error> {
    let (source, mut text): (beam::Module, _) = (member.decode()?, String::new());
    for (index, function) in source.functions.iter().enumerate() {
        let reason = match &member.kept {
            Some(kept) => kept.reasons[index].as_deref().unwrap_or("left out"),
            None => "kept: the build is not trimmed",
        };
        let name = source.atom(function.name);
        writeln!(text, "{}:{name}/{}\t{reason}", source.name, function.arity).expect("a string");
    }
    Ok(text)
}
