//! The system as a whole: what it is, how it is doing, and how it ends.

mod flags;
mod info;
mod memory;
mod microstates;
mod statistics;

use std::sync::OnceLock;
use std::time::Duration;

use beamc_term::{Atom, Term, atom};
use beamc_vm::{Bif, Cx, FromTerm, OrBadarg, Stopped, halt};

use crate::options::{self, set};

pub use info::version as system_version;

beamc_vm::natives! {
    "erlang" { "halt"/2 => halt }
    "error_logger" { "warning_map"/0 => |_: &_| Ok(system().warning_level) }
}

/// What the system reports about itself, beyond the virtual machine's own settings.
pub struct System {
    pub otp_release: String,
    pub erts_version: String,
    pub beamc_version: String,
    /// There are no such threads. Programs size their pools by these numbers.
    pub dirty_cpu_schedulers: (usize, usize),
    pub dirty_io_schedulers: usize,
    pub async_threads: usize,
    pub port_limit: usize,
    pub ets_limit: usize,
    pub distribution_buffer_limit: usize,
    pub ignores_break: bool,
    pub warning_level: Atom,
    pub services: Services,
}

/// What only other parts of the runtime know.
pub struct Services {
    pub runs_old_code: fn(&Stopped<'_>, Atom) -> bool,
    pub interpreted_code_bytes: fn() -> usize,
    pub table_count: fn() -> usize,
    pub table_bytes: fn() -> usize,
    pub port_count: fn() -> usize,
    /// The bytes that ports have received and sent.
    pub port_traffic: fn() -> (u64, u64),
}

static SYSTEM: OnceLock<System> = OnceLock::new();

/// Call this before any process runs.
pub fn install(system: System) {
    SYSTEM.get_or_init(|| system);
}

pub fn system() -> &'static System {
    SYSTEM.get().expect("installed before any process runs")
}

pub(crate) fn services() -> &'static Services {
    &system().services
}

fn halt<'p>(cx: &Cx<'p>, status: Term<'p>, list: Term<'p>) -> Bif<Atom> {
    const STATUS_AFTER_TIMEOUT: i32 = 255;
    let (mut flush, mut timeout) = (true, None);
    options::parse(cx, list, |option| match option {
        ("flush", Some(value)) => set(&mut flush, value.as_bool()?),
        ("flush_timeout", Some(value)) if value == atom!("infinity") => set(&mut timeout, None),
        ("flush_timeout", Some(value)) => {
            set(&mut timeout, Some(value.as_int::<i32>()?.try_into().ok()?))
        }
        _ => None,
    })?;
    if status == atom!("abort") {
        std::process::abort();
    }
    if let Some(codes) = Vec::<u32>::from_term(status) {
        let slogan: Option<String> = codes.into_iter().map(char::from_u32).collect();
        return Err(cx.crash(slogan.or_badarg()?));
    }
    let low_bits = match status.as_big() {
        Some(big) => (!big.negative).then(|| big.digits[0]),
        None => status.as_int(),
    };
    let status = i32::from(low_bits.or_badarg()? as u8);
    if let Some(milliseconds) = timeout.filter(|_| flush) {
        std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(milliseconds));
            halt::halt(STATUS_AFTER_TIMEOUT, false)
        });
    }
    halt::halt(status, flush)
}
