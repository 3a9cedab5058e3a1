//! The `%% test:` lines of a test program. tests/README.md describes them.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use beamc_tests::target::Target;

use crate::LIMIT;
use crate::programs::Mode;

pub struct Directives {
    pub applications: Vec<String>,
    pub arguments: Vec<String>,
    pub modes: Vec<Mode>,
    pub manual: bool,
    /// The releases of OTP that it runs on, or none for all.
    pub releases: Vec<u32>,
    pub status: i32,
    pub limit: Duration,
}

impl Directives {
    pub fn parse(source: &str) -> Result<Directives> {
        let mut directives = Directives {
            applications: Vec::new(),
            arguments: Vec::new(),
            modes: Mode::ALL.into(),
            manual: false,
            releases: Vec::new(),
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

    pub fn fit_release(&self) -> bool {
        self.releases.is_empty() || self.releases.contains(&crate::otp_release())
    }

    fn apply(&mut self, words: &[&str]) -> Result<()> {
        match words {
            ["aarch64"] => self.modes.push(Mode::Emulated(Target::Aarch64)),
            ["armv7"] => self.modes.push(Mode::Emulated(Target::Armv7)),
            ["apps", names @ ..] => self.applications.extend(names.iter().map(|&name| name.into())),
            ["args", words @ ..] => self.arguments.extend(words.iter().map(|&word| word.into())),
            ["manual"] => self.manual = true,
            ["no-qemu"] => self.manual |= crate::target() != Target::Host,
            ["otp", releases @ ..] => {
                self.releases = releases.iter().map(|n| n.parse()).collect::<Result<_, _>>()?
            }
            ["status", status] => self.status = status.parse()?,
            ["trimmed"] => self.modes.push(Mode::Trimmed),
            ["timeout", seconds] => self.limit = Duration::from_secs(seconds.parse()?),
            ["skip", names @ ..] => {
                for &name in names {
                    let skipped = Mode::ALL.into_iter().find(|mode| mode.name() == name);
                    let skipped = skipped.with_context(|| format!("`{name}` is not a mode"))?;
                    self.modes.retain(|&mode| mode != skipped);
                }
            }
            _ => bail!(
                "the directives are aarch64, apps, args, armv7, manual, no-qemu, otp, skip, status, timeout and trimmed"
            ),
        }
        Ok(())
    }
}
