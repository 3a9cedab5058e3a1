//! Crash dumps, in the form that OTP's `crashdump_viewer` reads.

mod locked;
mod processes;
mod system;
mod terms;

use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use beamc_term::{Atom, Term};
use beamc_vm::halt;

/// A lock that the crashing thread held must not keep the program from ending.
const LONGEST_STALL: Duration = Duration::from_secs(30);

static BYTES_WRITTEN: AtomicU64 = AtomicU64::new(0);

/// What only the native functions know.
pub struct Sources {
    pub system_version: fn() -> String,
    pub modules: fn() -> Vec<Atom>,
    pub persistent_terms: fn() -> Vec<(Term<'static>, Term<'static>)>,
}

/// The dump's file, which takes no more than `limit` bytes.
struct Output {
    file: File,
    limit: u64,
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let room = usize::try_from(self.limit - BYTES_WRITTEN.load(Relaxed)).unwrap_or(usize::MAX);
        if room == 0 {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let written = self.file.write(&bytes[..bytes.len().min(room)])?;
        BYTES_WRITTEN.fetch_add(written as u64, Relaxed);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

fn number_in(variable: &str) -> Option<i64> {
    std::env::var(variable).ok()?.trim().parse().ok()
}

/// Writes the dump that the environment asks for. The schedulers must be stopping.
pub fn write(slogan: &str, sources: &Sources) {
    let [seconds, bytes] = ["ERL_CRASH_DUMP_SECONDS", "ERL_CRASH_DUMP_BYTES"].map(number_in);
    if seconds == Some(0) || bytes == Some(0) {
        return;
    }
    let [seconds, limit] = [seconds, bytes].map(|it| it.and_then(|it| u64::try_from(it).ok()));
    // If there is no memory for a thread, the dump is still worth writing.
    let _ =
        std::thread::Builder::new().spawn(move || end_if_late(seconds.map(Duration::from_secs)));
    let path = PathBuf::from(std::env::var_os("ERL_CRASH_DUMP").unwrap_or("erl_crash.dump".into()));
    // There is nowhere to report a failure to report.
    let say = |text: &str| _ = io::stderr().write_all(text.as_bytes());
    say(&format!("\r\nCrash dump is being written to: {}...", path.display()));
    let file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o640).open(&path);
    match file.and_then(|file| {
        write_file(Output { file, limit: limit.unwrap_or(u64::MAX) }, slogan, sources)
    }) {
        Ok(()) => say("done\r\n"),
        Err(error) => say(&format!("failed: {error}\r\n")),
    }
}

fn end_if_late(allowed: Option<Duration>) {
    let start = Instant::now();
    let mut progress = (0, start);
    while progress.1.elapsed() < LONGEST_STALL && allowed.is_none_or(|it| start.elapsed() < it) {
        std::thread::sleep(Duration::from_millis(100));
        if BYTES_WRITTEN.load(Relaxed) != progress.0 {
            progress = (BYTES_WRITTEN.load(Relaxed), Instant::now());
        }
    }
    beamc_sys::machine::exit(1)
}

fn write_file(output: Output, slogan: &str, sources: &Sources) -> io::Result<()> {
    let mut out = BufWriter::new(output);
    let written = write_sections(&mut out, slogan, sources);
    let (Output { mut file, limit }, _) = out.into_parts();
    match written {
        Err(_) if BYTES_WRITTEN.load(Relaxed) == limit => {
            writeln!(file, "\n=abort:CRASH DUMP SIZE LIMIT REACHED")
        }
        written => written,
    }
}

fn write_sections(out: &mut dyn Write, slogan: &str, sources: &Sources) -> io::Result<()> {
    system::header(out, slogan, &(sources.system_version)())?;
    out.flush()?;
    let processes = halt::seize_processes();
    let tables = system::measure_tables();
    system::memory(out, &processes, &tables)?;
    processes::summaries(out, &processes)?;
    out.flush()?;
    system::ports(out)?;
    system::tables(out, &tables)?;
    system::timers(out)?;
    system::nodes(out)?;
    system::modules(out, (sources.modules)())?;
    let persistent_terms = (sources.persistent_terms)();
    let mut terms = terms::Terms::default();
    for process in processes.iter().filter(|process| !process.is_sensitive()) {
        processes::contents(out, process, &mut terms)?;
    }
    writeln!(out, "=persistent_terms")?;
    for (key, value) in persistent_terms {
        writeln!(out, "{}|{}", terms.name_shared(key), terms.name_shared(value))?;
    }
    terms.finish(out)?;
    writeln!(out, "=atoms")?;
    Atom::all()
        .collect::<Vec<_>>()
        .iter()
        .rev()
        .try_for_each(|it| writeln!(out, "{}", it.term()))?;
    writeln!(out, "=end")?;
    out.flush()
}
