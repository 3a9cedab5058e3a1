//! What a build shows on standard error: a bar on a terminal, and plain lines elsewhere.

use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

/// How often a log gets a line.
const LINE_INTERVAL: Duration = Duration::from_secs(10);

/// A closed standard error does not stop a build.
pub fn say(line: impl Display) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

pub enum Progress {
    Bar(ProgressBar),
    /// When the last line was written.
    Lines(Mutex<Option<Instant>>),
}

impl Progress {
    pub fn new() -> Self {
        let dumb = std::env::var_os("TERM").is_none_or(|name| name == "dumb");
        if dumb || !std::io::stderr().is_terminal() {
            return Progress::Lines(Mutex::new(None));
        }
        let style = ProgressStyle::with_template("Compiling [{bar:30}] {pos}/{len} {wide_msg}");
        let style = style.expect("the template is valid").progress_chars("=> ");
        Progress::Bar(ProgressBar::new(0).with_style(style))
    }

    /// `total` counts the modules that are not in the cache.
    pub fn compiled(&self, done: usize, total: usize, module: &str) {
        match self {
            Progress::Bar(bar) => {
                bar.set_length(total as u64);
                bar.set_position(done as u64);
                bar.set_message(module.to_owned());
            }
            Progress::Lines(last) => {
                let mut last = last.lock().expect("nothing panics with the lock held");
                match *last {
                    None => say(format_args!(
                        "Compiling {total} module{}",
                        if total == 1 { "" } else { "s" }
                    )),
                    Some(time) if time.elapsed() < LINE_INTERVAL => return,
                    Some(_) => say(format_args!("Compiled {done} of {total}")),
                }
                *last = Some(Instant::now());
            }
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Progress::Bar(bar) = self {
            bar.finish_and_clear();
        }
    }
}
