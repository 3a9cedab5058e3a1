//! Baselines and reports, which are tab-separated tables, and what is printed along the way.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::{Context, Result};

use crate::vm::{Outcome, Verdict};

const NO_CLASS: &str = "-";

#[derive(Clone)]
pub struct Case {
    pub suite: String,
    /// Prefixed by its groups: `group/case`.
    pub name: String,
    pub class: String,
    /// Known if there is a baseline.
    pub stock: Option<Outcome>,
}

impl Case {
    pub fn new(suite: &str, name: String) -> Case {
        Case { suite: suite.to_owned(), name, class: NO_CLASS.to_owned(), stock: None }
    }
}

pub struct Compared {
    pub case: Case,
    pub stock: Outcome,
    pub ours: Verdict,
}

impl Compared {
    pub fn differs(&self) -> bool {
        self.stock != self.ours.outcome
    }
}

/// Reads a baseline. A report will serve as one.
pub fn read(path: &Path, only_differences: bool) -> Result<Vec<Case>> {
    let parse = || {
        let text = std::fs::read_to_string(path)?;
        let mut lines = text.lines();
        let header = lines.next().context("it is empty")?;
        let mut cases = Vec::new();
        for line in lines {
            let row: HashMap<_, _> = header.split('\t').zip(line.split('\t')).collect();
            let field =
                |name| row.get(name).copied().with_context(|| format!("no {name} in `{line}`"));
            if !only_differences || field("stock")? != field("beamc")? {
                cases.push(Case {
                    suite: field("suite")?.to_owned(),
                    name: field("case")?.to_owned(),
                    class: field("class").unwrap_or(NO_CLASS).to_owned(),
                    stock: Some(Outcome::parse(field("stock")?)?),
                });
            }
        }
        anyhow::Ok(cases)
    };
    parse().with_context(|| format!("cannot read {}", path.display()))
}

pub fn write(path: &Path, results: &[Compared]) -> Result<()> {
    let mut text = "suite\tcase\tstock\tbeamc\tms\tclass\tdetail\n".to_owned();
    for Compared { case, stock, ours } in results {
        let (stock, beamc, ms) = (stock.name(), ours.outcome.name(), ours.elapsed.as_millis());
        let Case { suite, name, class, .. } = case;
        text += &format!("{suite}\t{name}\t{stock}\t{beamc}\t{ms}\t{class}\t{}\n", ours.detail);
    }
    std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}

pub fn print_suite(suite: &str, results: &[Compared]) {
    let agreeing = results.iter().filter(|result| !result.differs()).count();
    let mut text = format!("{suite}: {agreeing} of {} agree", results.len());
    for Compared { case, stock, ours } in results.iter().filter(|result| result.differs()) {
        let (stock, beamc) = (stock.name(), ours.outcome.name());
        text += &format!("\n  {}: {stock} on stock, now {beamc} {:.700}", case.name, ours.detail);
    }
    println!("{text}");
}

pub fn print_summary(results: &[Compared]) {
    let differences = results.iter().filter(|result| result.differs()).count();
    println!("\n{} cases, {differences} differences", results.len());
    let mut classes = BTreeMap::<&str, (u32, u32)>::new();
    for result in results.iter().filter(|result| result.stock == Outcome::Pass) {
        let (passed, total) = classes.entry(&result.case.class).or_default();
        *passed += u32::from(!result.differs());
        *total += 1;
    }
    for (class, (passed, total)) in classes {
        let class = if class == NO_CLASS { "all" } else { class };
        let percent = 100.0 * f64::from(passed) / f64::from(total);
        println!("{class}: {passed} pass of the {total} that pass on stock ({percent:.1}%)");
    }
}
