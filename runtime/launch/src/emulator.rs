//! What the `+` flags ask of the runtime.

/// `None` leaves the choice to the runtime.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Emulator {
    /// `+S`, `+SP`. See [`SchedulerCount::resolve`].
    pub schedulers: SchedulerCount,
    /// `+SDcpu`, `+SDPcpu`. Only reported.
    pub dirty_cpu_schedulers: SchedulerCount,
    /// `+SDio`. Only reported.
    pub dirty_io_schedulers: Option<usize>,
    /// `+A`. Only reported.
    pub async_threads: Option<usize>,
    pub async_distribution: bool,
    /// `+P`, rounded up to a power of two.
    pub process_limit: Option<usize>,
    /// `+Q`, rounded up to a power of two.
    pub port_limit: Option<usize>,
    /// `+t`
    pub atom_limit: Option<usize>,
    /// `+e`
    pub ets_limit: Option<usize>,
    /// `+hms`, in words.
    pub min_heap_size: Option<usize>,
    /// `+hmbs`, in words.
    pub min_bin_vheap_size: Option<usize>,
    pub max_heap_size: MaxHeapSize,
    /// `+hmqd off_heap`
    pub off_heap_message_queue: bool,
    /// `ERL_FULLSWEEP_AFTER`
    pub fullsweep_after: Option<usize>,
    /// `+fnl`, `+fnu`, or else the locale variables.
    pub file_names: FileNameEncoding,
    /// `+fnuw`, `+fnui`, `+fnue`
    pub bad_file_names: BadFileNames,
    /// `+pc unicode`
    pub printable_unicode: bool,
    /// `+B`
    pub on_interrupt: OnInterrupt,
    /// `+W`
    pub warnings: WarningLevel,
    /// `+C`
    pub time_warp_mode: TimeWarpMode,
    /// `+zdbbl`, in bytes.
    pub distribution_buffer_limit: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SchedulerCount {
    /// 0 is the number of processors, and a negative number counts down from that.
    pub total: i64,
    pub online: i64,
    /// Percentages of the above.
    pub percent: Option<(usize, usize)>,
}

impl SchedulerCount {
    /// The total and the number online, on a machine that lets this process use `processors`.
    pub fn resolve(self, processors: usize) -> (usize, usize) {
        let count = |asked: i64, percent: usize| {
            let count = if asked > 0 { asked } else { processors as i64 + asked };
            (count.max(1) as usize * percent / 100).clamp(1, 1024)
        };
        let (total_percent, online_percent) = self.percent.unwrap_or((100, 100));
        let total = count(self.total, total_percent);
        (total, count(self.online, online_percent).min(total))
    }
}

/// `+hmax`, `+hmaxk`, `+hmaxel`, `+hmaxib`
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MaxHeapSize {
    /// 0 is no limit.
    pub words: usize,
    pub kill: bool,
    pub error_logger: bool,
    pub include_shared_binaries: bool,
}

impl Default for MaxHeapSize {
    fn default() -> Self {
        Self { words: 0, kill: true, error_logger: true, include_shared_binaries: false }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum FileNameEncoding {
    #[default]
    Utf8,
    Latin1,
}

/// What a directory listing does with a name that is not UTF-8.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum BadFileNames {
    #[default]
    Warn,
    Ignore,
    Error,
}

/// What SIGINT does.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum OnInterrupt {
    /// BEAM shows its break menu.
    #[default]
    Break,
    /// `+B`, `+Bd`: the signal keeps its default action.
    Terminate,
    /// `+Bi`
    Ignore,
    /// `+Bc`: Ctrl-C interrupts the shell.
    InterruptShell,
}

/// The result of `error_logger:warning_map/0`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum WarningLevel {
    #[default]
    Warning,
    Info,
    Error,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum TimeWarpMode {
    #[default]
    Multi,
    Single,
    None,
}
