//! What is decided when the virtual machine starts, and the defaults for new processes.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

pub use beamc_abi::Release;

use crate::collections::AppendMap;
use crate::process::{SpawnOptions, table};
use crate::{scheduler, time};

/// Ways of running that make rare events happen all the time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stress {
    #[default]
    None,
    /// Collect at every poll.
    Collect,
    /// Reschedule at every poll.
    Yield,
    /// Reschedule at every poll, and resume on another stack.
    Migrate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeWarpMode {
    None,
    Single,
    Multi,
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub release: Release,
    pub schedulers: usize,
    pub schedulers_online: usize,
    /// A power of two.
    pub process_limit: usize,
    pub time_warp_mode: TimeWarpMode,
    pub stress: Stress,
    pub spawn_defaults: SpawnOptions,
}

static SETTINGS: OnceLock<Settings> = OnceLock::new();
/// Every version of the defaults, by number, so that spawning reads the latest without a lock.
static SPAWN_DEFAULTS: AppendMap<SpawnOptions> = AppendMap::new();
static LATEST_DEFAULTS: AtomicUsize = AtomicUsize::new(0);

/// Sets the virtual machine up. Processes can then be spawned, and [`scheduler::run`] runs them.
pub fn install(settings: Settings) -> std::io::Result<()> {
    time::start(settings.time_warp_mode == TimeWarpMode::Multi);
    table::create(settings.process_limit)?;
    scheduler::create(settings.schedulers, settings.schedulers_online);
    SETTINGS.get_or_init(|| settings);
    Ok(())
}

#[inline]
pub fn get() -> &'static Settings {
    SETTINGS.get().expect("the virtual machine has been set up")
}

/// The release of OTP that the executable was built from.
#[inline]
pub fn release() -> Release {
    get().release
}

#[inline]
pub fn spawn_defaults() -> &'static SpawnOptions {
    let version = LATEST_DEFAULTS.load(Ordering::Acquire);
    SPAWN_DEFAULTS.get(version as u64, |_| true).unwrap_or(&get().spawn_defaults)
}

pub fn set_spawn_defaults(defaults: SpawnOptions) {
    static VERSIONS: AtomicUsize = AtomicUsize::new(1);
    let version = VERSIONS.fetch_add(1, Ordering::Relaxed);
    SPAWN_DEFAULTS.get_or_insert(version as u64, |_| true, || Box::leak(Box::new(defaults)));
    LATEST_DEFAULTS.fetch_max(version, Ordering::Release);
}
