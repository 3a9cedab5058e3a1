//! What a build reports: text on standard error, or JSON on standard output.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use beamc_abi::Target;
use beamc_driver as driver;
use clap::ValueEnum;
use serde_json::{Value, json};

use super::Plan;
use crate::progress::{Progress, say};
use crate::{explain, print, size};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// Text, on standard error
    Human,
    /// One JSON object to a line, on standard output
    Json,
}

pub struct Messages {
    format: Format,
    /// What holds for several targets is said once.
    said: HashSet<String>,
}

pub struct Built<'a> {
    pub plan: &'a Plan,
    pub executable: &'a Path,
    pub sbom: Option<&'a Path>,
    /// How many modules were not in the cache.
    pub compiled: usize,
    pub trimmed: Option<driver::Trimmed>,
    pub elapsed: Duration,
}

impl Messages {
    pub fn new(format: Format) -> Self {
        Messages { format, said: HashSet::new() }
    }

    pub fn note(&mut self, text: &str) {
        self.remark("note", text);
    }

    pub fn warning(&mut self, text: &str) {
        self.remark("warning", text);
    }

    /// `main` prints the text of an error, in either format.
    pub fn failed(&self, error: &anyhow::Error) {
        if self.format == Format::Json {
            record(json!({ "type": "error", "message": explain(error) }));
        }
    }

    /// A terminal's bar stays until the result is dropped.
    pub fn progress(&self, target: Target) -> impl Fn(driver::Progress<'_>) + Sync {
        let human = (self.format == Format::Human).then(Progress::new);
        move |driver::Progress { done, total, module }| match &human {
            Some(progress) => progress.compiled(done, total, module),
            None => record(
                json!({ "type": "progress", "target": target.name(), "done": done, "total": total }),
            ),
        }
    }

    pub fn built(&self, built: Built<'_>) -> Result<()> {
        let Built { plan, executable, sbom, compiled, trimmed, elapsed } = built;
        trimmed.inspect(|trimmed| self.trimmed(plan.target, trimmed));
        let (bytes, modules) = (executable.metadata()?.len(), plan.program.modules.len());
        match self.format {
            Format::Human => say(format_args!(
                "Built {} ({}, {modules} modules, {} from the cache) in {:.1} s",
                executable.display(),
                size(bytes),
                modules - compiled,
                elapsed.as_secs_f64()
            )),
            Format::Json => record(json!({
                "type": "built", "target": plan.target.name(),
                "executable": executable.to_string_lossy(), "sbom": sbom.map(Path::to_string_lossy),
                "bytes": bytes, "modules": modules, "compiled": compiled,
                "milliseconds": elapsed.as_millis() as u64,
            })),
        }
        Ok(())
    }

    fn trimmed(&self, target: Target, trimmed: &driver::Trimmed) {
        let driver::Trimmed { functions, kept_functions } = *trimmed;
        match self.format {
            Format::Human => say(format_args!(
                "Trimmed {} of {functions} functions, which are interpreted if called",
                functions - kept_functions
            )),
            Format::Json => record(json!({
                "type": "trimmed", "target": target.name(), "functions": functions,
                "kept_functions": kept_functions,
            })),
        }
    }

    fn remark(&mut self, kind: &str, text: &str) {
        match self.format {
            _ if !self.said.insert(text.to_owned()) => {}
            Format::Human => say(format_args!("{kind}: {text}")),
            Format::Json => record(json!({ "type": kind, "message": text })),
        }
    }
}

/// A closed standard output does not stop a build.
fn record(message: Value) {
    let _ = print(&message.to_string());
}
