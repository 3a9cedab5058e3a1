//! What a program starts with, for `--trim` to search from.

use beamc_etf::Value;
use beamc_launch::manifest::Program;

use crate::draft::Draft;
use crate::{terms, tree};

/// Terms that name functions to start with and modules to use. Lists of modules may be among them:
/// the search passes over those.
#[derive(Default)]
pub struct EntryPoints {
    /// What any node starts with.
    pub system: Vec<Value>,
    pub program: Vec<Value>,
}

/// Applications that a release has whether or not it uses them.
const SYSTEM: &[&str] =
    &["erts", "kernel", "stdlib", "sasl", "compiler", "elixir", "iex", "logger"];
/// What reads a `sys.config` or an .app file.
const TERM_READER: &[(&str, &str)] =
    &[("erl_scan", "tokens"), ("erl_scan", "string"), ("erl_parse", "parse_term")];
/// What `-eval` runs.
const EVALUATOR: &[(&str, &str)] = &[("erl_parse", "parse_exprs"), ("erl_eval", "exprs")];

pub fn find(draft: &Draft, program: &Program) -> EntryPoints {
    let call = |&(module, name): &(&str, &str)| Value::tuple([module, name].map(Value::atom));
    let calls = |groups: &[&[(&str, &str)]]| groups.concat().iter().map(call).collect();
    let mut found = EntryPoints {
        system: calls(&[&[
            ("beamc_boot", "load"),
            ("beamc_main", "start"),
            ("elixir", "start_cli"),
        ]]),
        program: match program {
            Program::Main { module, function, .. } => calls(&[&[(module, function)]]),
            Program::Gleam { package } => {
                calls(&[TERM_READER, EVALUATOR, &[(&format!("{package}@@main"), "run")]])
            }
            Program::Erl => calls(&[TERM_READER, EVALUATOR, &[("c", "erlangrc")]]),
            Program::Mix(_) | Program::Relx(_) | Program::Systools(_) => calls(&[TERM_READER]),
        },
    };
    found.system.extend(draft.boot_scripts.values().flat_map(|script| script.calls()).cloned());
    for (path, entry) in &draft.tree.0 {
        let name = tree::file_name(path);
        let is_system = SYSTEM.iter().any(|system| name.strip_suffix(".app") == Some(system));
        if !is_system && (name.ends_with(".app") || name == "sys.config") {
            // A file that cannot be read is OTP's to report, when the program starts.
            found.program.extend(terms::outline(&entry.bytes));
        }
    }
    found
}
