//! From the command line to the first processes.

use std::convert::Infallible;
use std::ffi::{OsStr, OsString};
use std::io::{Error, Result};
use std::os::unix::ffi::OsStrExt;

use beamc_bifs_process::{Services, System};
use beamc_launch::manifest::Manifest;
use beamc_launch::{
    BadFileNames, Boot, Emulator, FileNameEncoding, OnInterrupt, TimeWarpMode, WarningLevel,
};
use beamc_sys::file_names::{self, Encoding, OnInvalid};
use beamc_sys::{fs, machine};
use beamc_term::{Atom, Heap, HeapSettings, Term, atom};
use beamc_vm::process::{MaxHeapSize, Priority, SpawnOptions, Start, Unstarted};
use beamc_vm::settings::{self, Release, Settings, Stress};

/// Returns only if the system cannot start.
pub fn boot(launch_data: &'static [u8], command_line: Vec<OsString>) -> Result<Infallible> {
    let read = |path: &[u8]| Some(fs::read(OsStr::from_bytes(path)).ok()?.into_owned());
    let boot = beamc_launch::launch(command_line, launch_data, &read);
    let damaged = || Error::other("the executable is damaged");
    let manifest = Manifest::decode(launch_data).ok_or_else(damaged)?;
    let release = Release::of_version(&manifest.otp_version).ok_or_else(damaged)?;
    let processors = machine::usable_processors();
    settings::install(machine_settings(release, &boot.emulator, processors)?)?;
    start_services(&boot)?;
    beamc_bifs_process::install(describe_system(&boot.emulator, &manifest, processors));
    crate::out_of_memory::keep_reserve();
    beamc_vm::halt::on_crash(write_crash_dump);
    spawn_first_processes(&boot.init_arguments)?;
    beamc_vm::scheduler::run()
}

fn write_crash_dump(slogan: &str) {
    crate::out_of_memory::release_reserve();
    let sources = beamc_dump::Sources {
        system_version: beamc_bifs_process::system_version,
        modules: beamc_bifs_code::probes::loaded,
        persistent_terms: beamc_bifs_tables::persistent_terms,
    };
    beamc_dump::write(slogan, &sources);
}

fn machine_settings(release: Release, emulator: &Emulator, processors: usize) -> Result<Settings> {
    let (schedulers, schedulers_online) = emulator.schedulers.resolve(processors);
    let (heap, limit) = (HeapSettings::DEFAULT, emulator.max_heap_size);
    let spawn_defaults = SpawnOptions {
        priority: Priority::Normal,
        heap: HeapSettings {
            min_heap_size: emulator.min_heap_size.unwrap_or(heap.min_heap_size),
            min_bin_vheap_size: emulator.min_bin_vheap_size.unwrap_or(heap.min_bin_vheap_size),
            fullsweep_after: emulator.fullsweep_after.unwrap_or(heap.fullsweep_after),
        },
        max_heap_size: MaxHeapSize {
            words: limit.words,
            kill: limit.kill,
            error_logger: limit.error_logger,
            include_shared_binaries: limit.include_shared_binaries,
        },
        has_async_distribution: emulator.async_distribution,
        has_off_heap_queue: emulator.off_heap_message_queue,
        is_system: false,
    };
    Ok(Settings {
        release,
        schedulers,
        schedulers_online,
        process_limit: emulator.process_limit.unwrap_or(1 << 20),
        time_warp_mode: match emulator.time_warp_mode {
            TimeWarpMode::Multi => settings::TimeWarpMode::Multi,
            TimeWarpMode::Single => settings::TimeWarpMode::Single,
            TimeWarpMode::None => settings::TimeWarpMode::None,
        },
        stress: stress_mode()?,
        spawn_defaults,
    })
}

fn stress_mode() -> Result<Stress> {
    match std::env::var_os("BEAMC_STRESS").unwrap_or_default().to_str() {
        Some("") => Ok(Stress::None),
        Some("gc") => Ok(Stress::Collect),
        Some("yield") => Ok(Stress::Yield),
        Some("migrate") => Ok(Stress::Migrate),
        _ => Err(Error::other("BEAMC_STRESS must be gc, yield or migrate")),
    }
}

fn start_services(boot: &Boot) -> Result<()> {
    let emulator = &boot.emulator;
    for (path, bytes) in &boot.scratch_files {
        fs::write(path, bytes)?;
    }
    for (embedded, real) in &boot.redirects {
        fs::redirect(embedded, real);
    }
    file_names::set_encoding(match emulator.file_names {
        FileNameEncoding::Utf8 => Encoding::Utf8,
        FileNameEncoding::Latin1 => Encoding::Latin1,
    });
    file_names::set_on_invalid(match emulator.bad_file_names {
        BadFileNames::Warn => OnInvalid::Warning,
        BadFileNames::Ignore => OnInvalid::Ignore,
        BadFileNames::Error => OnInvalid::Error,
    });
    if let Some(limit) = emulator.atom_limit {
        Atom::set_limit(limit);
    }
    // Atoms are never freed, so a node that went on could not load code or understand its peers.
    Atom::on_table_full(|| {
        beamc_vm::halt::crash(&format!("no more index entries in atom_tab (max={})", Atom::limit()))
    });
    beamc_bifs_data::set_unicode_printable(emulator.printable_unicode);
    crate::module_paths::install();
    #[cfg(target_env = "gnu")]
    beamc_nif::install();
    beamc_bifs_trace::install();
    beamc_term::external::install_funs(&beamc_vm::code::Funs);
    let on_interrupt = match emulator.on_interrupt {
        OnInterrupt::Break => beamc_ports::OnInterrupt::Menu,
        OnInterrupt::Terminate => beamc_ports::OnInterrupt::Terminate,
        OnInterrupt::Ignore => beamc_ports::OnInterrupt::Ignore,
        OnInterrupt::InterruptShell => beamc_ports::OnInterrupt::InterruptShell,
    };
    beamc_ports::start(on_interrupt, emulator.port_limit)?;
    beamc_dist::install(
        emulator.distribution_buffer_limit,
        beamc_bifs_process::prepare_for_remote_parent,
    );
    if boot.epmd { beamc_dist::epmd::start() } else { Ok(()) }
}

fn describe_system(emulator: &Emulator, manifest: &Manifest, processors: usize) -> System {
    let (schedulers, online) = emulator.schedulers.resolve(processors);
    let (dirty, dirty_online) = emulator.dirty_cpu_schedulers.resolve(processors);
    System {
        otp_release: manifest.otp_release().to_owned(),
        erts_version: manifest.erts_version.clone(),
        beamc_version: manifest.beamc_version.clone(),
        dirty_cpu_schedulers: (dirty.min(schedulers), dirty_online.min(online)),
        dirty_io_schedulers: emulator.dirty_io_schedulers.unwrap_or(10),
        async_threads: emulator.async_threads.unwrap_or(1),
        port_limit: beamc_ports::limit(),
        ets_limit: emulator.ets_limit.unwrap_or(0).max(8192),
        distribution_buffer_limit: emulator.distribution_buffer_limit.unwrap_or(1 << 20),
        ignores_break: emulator.on_interrupt == OnInterrupt::Ignore,
        warning_level: match emulator.warnings {
            WarningLevel::Warning => atom!("warning"),
            WarningLevel::Info => atom!("info"),
            WarningLevel::Error => atom!("error"),
        },
        services: Services {
            runs_old_code: beamc_bifs_code::check_process_code,
            interpreted_code_bytes: beamc_bifs_code::interpreted_code_bytes,
            table_count: beamc_ets::count,
            table_bytes: beamc_ets::memory,
            port_count: beamc_ports::count,
            port_traffic: beamc_ports::traffic,
        },
    }
}

/// ERTS starts some more system processes, for work that is done in Rust here or not needed.
fn spawn_first_processes(init_arguments: &[Vec<u8>]) -> Result<()> {
    let heap = Heap::new();
    let create = |parent, module, arguments, priority| {
        let start = Start { module, function: atom!("start"), arguments };
        let options = SpawnOptions { priority, is_system: true, ..*settings::spawn_defaults() };
        Unstarted::new(parent, start, &options)
            .map_err(|_| Error::other("the process table is full"))
    };
    let arguments = heap.list(init_arguments.iter().map(|argument| heap.binary(argument)));
    let init = create(
        None,
        atom!("erl_init"),
        heap.make([atom!("init").term(), arguments]),
        Priority::Normal,
    )?;
    create(Some(init.process()), atom!("erts_code_purger"), Term::NIL, Priority::High)?.start();
    init.start();
    Ok(())
}
