//! The `%% test:` lines of a test program. tests/README.md describes them.

use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::LIMIT;
use crate::programs::Mode;

pub struct Directives {
    pub applications: Vec<String>,
    pub arguments: Vec<String>,
    pub modes: Vec<Mode>,
    pub manual: bool,
    pub status: i32,
    pub limit: Duration,
}

impl Directives {
    pub fn parse(source: &str) -> Result<Directives> {
        let mut directives = Directives {
            applications: Vec::new(),
            arguments: Vec::new(),
            modes: Mode::ALL.into_iter().filter(|&mode| mode != Mode::Aarch64).collect(),
            manual: false,
            status: 0,
            limit: LIMIT,
        };
        for line in source.lines().filter_map(|line| line.strip_prefix("%% test:")) {
            let (directive, _reason) = line.split_once(" -- ").unwrap_or((line, ""));
            let words: Vec<_> = directive.split_whitespace().collect();
            directives.apply(&words).with_context(|| format!("in `%% test:{line}`"))?;
        }
        Ok(directives)
    }

    fn apply(&mut self, words: &[&str]) -> Result<()> {
        match words {
            ["aarch64"] => self.modes.push(Mode::Aarch64),
            ["apps", names @ ..] => self.applications.extend(names.iter().map(|&name| name.into())),
            ["args", words @ ..] => self.arguments.extend(words.iter().map(|&word| word.into())),
            ["manual"] => self.manual = true,
            ["status", status] => self.status = status.parse()?,
            ["timeout", seconds] => self.limit = Duration::from_secs(seconds.parse()?),
            ["skip", names @ ..] => {
                for &name in names {
                    let skipped = Mode::ALL.into_iter().find(|mode| mode.name() == name);
                    let skipped = skipped.with_context(|| format!("`{name}` is not a mode"))?;
                    self.modes.retain(|&mode| mode != skipped);
                }
            }
            _ => bail!("the directives are aarch64, apps, args, manual, skip, status and timeout"),
        }
        Ok(())
    }
}
