//! `system_info`.

use std::sync::atomic::Ordering;

use beamc_sys::clock::Clock;
use beamc_sys::machine;
use beamc_term::{Atom, Node, Term, atom};
use beamc_vm::process::table;
use beamc_vm::settings::{self, TimeWarpMode};
use beamc_vm::tracing;
use beamc_vm::{Bif, Cx, OrBadarg, Stop, scheduler, time};

use super::{flags, memory, services, system};
use crate::options;
use crate::time::{END_TIME, SECOND};

beamc_vm::natives! { "erlang" { "system_info"/1 => system_info } }

const UNDEFINED: Term<'static> = atom!("undefined").term();

fn system_info<'p>(cx: &Cx<'p>, item: Term<'p>) -> Bif<Term<'p>> {
    let Some(item) = item.as_atom() else { return compound(cx, item.as_tuple().or_badarg()?) };
    let groups = [schedulers, limits, identity, defaults, clocks, features];
    groups.into_iter().find_map(|group| group(cx, item)).or_badarg()
}

fn compound<'p>(cx: &Cx<'p>, item: &[Term<'p>]) -> Bif<Term<'p>> {
    let name = |term: &Term| term.as_atom().map_or("", Atom::name);
    Ok(match (item.first().map_or("", name), item.get(1..).unwrap_or_default()) {
        ("wordsize", [kind]) if matches!(name(kind), "internal" | "external") => Term::small(8),
        ("cpu_topology", [kind]) if matches!(name(kind), "used" | "detected" | "defined") => {
            UNDEFINED
        }
        ("allocator" | "allocator_sizes", [allocator]) if allocator.is_atom() => Term::FALSE,
        ("allocator" | "allocator_sizes", [allocators]) => {
            let allocators: Vec<Atom> = beamc_vm::FromTerm::from_term(*allocators).or_badarg()?;
            cx.list(allocators.into_iter().map(|allocator| (allocator, false)))
        }
        ("memory_internal", [reference, _]) => {
            memory::report(cx.pid(), reference.as_reference().or_badarg()?);
            Term::TRUE
        }
        _ => return Err(Stop::BADARG),
    })
}

fn schedulers<'p>(cx: &Cx<'p>, item: Atom) -> Option<Term<'p>> {
    let processors =
        |count: Option<usize>| count.map_or(atom!("unknown").term(), |count| cx.make(count));
    Some(match item.name() {
        "scheduler_id" => cx.make(scheduler::current().index() + 1),
        "schedulers" => cx.make(scheduler::all().len()),
        "schedulers_online" => cx.make(flags::schedulers_online()),
        "schedulers_state" => {
            cx.make((scheduler::all().len(), flags::schedulers_online(), scheduler::online()))
        }
        "dirty_cpu_schedulers" => cx.make(system().dirty_cpu_schedulers.0),
        "dirty_cpu_schedulers_online" => cx.make(flags::dirty_schedulers_online()),
        "dirty_io_schedulers" => cx.make(system().dirty_io_schedulers),
        "thread_pool_size" => cx.make(system().async_threads),
        "multi_scheduling" => flags::multi_scheduling().term(),
        "multi_scheduling_blockers" => cx.make(flags::blockers(flags::Block::All)),
        "normal_multi_scheduling_blockers" => cx.make(flags::blockers(flags::Block::Normal)),
        "scheduler_bind_type" => atom!("unbound").term(),
        "scheduler_bindings" => {
            cx.tuple_from_fn(scheduler::all().len(), |_| atom!("unbound").term())
        }
        "context_reductions" => cx.make(scheduler::SLICE_REDUCTIONS),
        "cpu_topology" => UNDEFINED,
        "logical_processors" => processors(machine::configured_processors()),
        "logical_processors_online" => processors(machine::online_processors()),
        "logical_processors_available" => processors(machine::allowed_processors()),
        "cpu_quota" => {
            let usable = Some(machine::usable_processors());
            processors(usable.filter(|_| usable < machine::allowed_processors()))
        }
        "update_cpu_info" => atom!("unchanged").term(),
        _ => return None,
    })
}

fn limits<'p>(cx: &Cx<'p>, item: Atom) -> Option<Term<'p>> {
    if item == atom!("max_integer") {
        return Some(cx.big(false, &vec![u64::MAX; beamc_term::number::MAX_DIGITS]));
    }
    Some(cx.make(match item.name() {
        "atom_count" => Atom::count(),
        "atom_limit" => Atom::limit(),
        "ets_count" => (services().table_count)(),
        "ets_limit" => system().ets_limit,
        "port_count" => (services().port_count)(),
        "port_limit" => system().port_limit,
        "process_count" => table::pids().count(),
        "process_limit" => table::limit(),
        "dist_buf_busy_limit" => system().distribution_buffer_limit,
        "outstanding_system_requests_limit" => flags::outstanding_requests_limit(),
        "trace_control_word" => tracing::CONTROL_WORD.load(Ordering::Relaxed) as usize,
        "wordsize" => size_of::<u64>(),
        _ => return None,
    }))
}

pub fn version() -> String {
    let system = system();
    format!(
        "Erlang/OTP {} [erts-{}] [source] [64-bit] [smp:{}:{}] [beamc {}]\n",
        system.otp_release,
        system.erts_version,
        scheduler::all().len(),
        flags::schedulers_online(),
        system.beamc_version,
    )
}

fn identity<'p>(cx: &Cx<'p>, item: Atom) -> Option<Term<'p>> {
    let system = system();
    Some(match item.name() {
        "otp_release" => cx.string(&system.otp_release),
        "compat_rel" => cx.make(system.otp_release.parse::<u32>().ok()?),
        "version" => cx.string(&system.erts_version),
        "endian" => cx.make(atom!("little")),
        "machine" => cx.string("BEAM"),
        "driver_version" => cx.string("3.3"),
        "nif_version" => cx.string("2.17"),
        "system_architecture" => {
            cx.string(&format!("{}-unknown-linux-gnu", std::env::consts::ARCH))
        }
        "system_version" => cx.string(&version()),
        "os_type" => cx.make((atom!("unix"), atom!("linux"))),
        "os_version" => {
            let release = machine::kernel_release();
            let mut numbers = release.split(|c: char| !c.is_ascii_digit()).map(str::parse::<u32>);
            cx.tuple_from_fn(3, |_| cx.make(numbers.next().and_then(Result::ok).unwrap_or(0)))
        }
        "creation" => cx.make(Node::local().creation),
        "build_type" | "emu_type" => atom!("opt").term(),
        // Of the two flavours that programs know, this is the one that runs machine code.
        "emu_flavor" => atom!("jit").term(),
        "c_compiler_used" => cx.make((UNDEFINED, UNDEFINED)),
        _ => return None,
    })
}

fn defaults<'p>(cx: &Cx<'p>, item: Atom) -> Option<Term<'p>> {
    let defaults = settings::spawn_defaults();
    Some(match item.name() {
        "fullsweep_after" => cx.make((item, defaults.heap.fullsweep_after)),
        "min_heap_size" => cx.make((item, defaults.heap.min_heap_size)),
        "min_bin_vheap_size" => cx.make((item, defaults.heap.min_bin_vheap_size)),
        "max_heap_size" => options::max_heap_size_map(cx, defaults.max_heap_size),
        "message_queue_data" => options::queue_data_name(defaults.has_off_heap_queue).term(),
        "garbage_collection" => cx.make([
            (atom!("max_heap_size"), defaults.max_heap_size.words),
            (atom!("min_bin_vheap_size"), defaults.heap.min_bin_vheap_size),
            (atom!("min_heap_size"), defaults.heap.min_heap_size),
            (atom!("fullsweep_after"), defaults.heap.fullsweep_after),
        ]),
        "heap_sizes" => cx.list(options::heap_sizes()),
        "max_integer" => cx.big(false, &vec![u64::MAX; beamc_term::number::MAX_DIGITS]),
        "heap_type" => atom!("private").term(),
        "backtrace_depth" => cx.make(beamc_vm::backtrace_depth()),
        "system_logger" => flags::logger_name(beamc_vm::logger::system_logger()),
        "halt_flush_timeout" => atom!("infinity").term(),
        "alloc_util_allocators" => cx.make(memory::ALLOCATORS),
        "allocated_areas" => memory::areas(cx),
        "allocator" => cx.make((UNDEFINED, Term::NIL, Term::NIL, Term::NIL)),
        _ => return None,
    })
}

fn clocks<'p>(cx: &Cx<'p>, item: Atom) -> Option<Term<'p>> {
    let source = |name: Atom, clock: Clock| {
        let mut properties = vec![
            (atom!("function"), atom!("clock_gettime").term()),
            (atom!("clock_id"), name.term()),
            (atom!("resolution"), cx.make(SECOND)),
            (atom!("parallel"), atom!("yes").term()),
            (atom!("time"), cx.make(clock.nanoseconds())),
        ];
        if matches!(clock, Clock::Monotonic) {
            let more = [
                (atom!("used_resolution"), cx.make(SECOND)),
                (atom!("extended"), atom!("no").term()),
            ];
            properties.splice(3..3, more);
        }
        cx.make(properties)
    };
    Some(match item.name() {
        "start_time" => cx.make(time::START_TIME),
        "end_time" => cx.make(END_TIME),
        "os_monotonic_time_source" => source(atom!("CLOCK_MONOTONIC"), Clock::Monotonic),
        "os_system_time_source" => source(atom!("CLOCK_REALTIME"), Clock::System),
        "time_offset" => flags::time_offset_state().term(),
        "time_warp_mode" => match settings::get().time_warp_mode {
            TimeWarpMode::None => atom!("no_time_warp").term(),
            TimeWarpMode::Single => atom!("single_time_warp").term(),
            TimeWarpMode::Multi => atom!("multi_time_warp").term(),
        },
        "tolerant_timeofday" => match flags::time_offset_state() == atom!("final") {
            true => atom!("enabled").term(),
            false => atom!("disabled").term(),
        },
        _ => return None,
    })
}

fn features<'p>(cx: &Cx<'p>, item: Atom) -> Option<Term<'p>> {
    Some(match item.name() {
        "smp_support" | "threads" | "kernel_poll" | "eager_check_io" | "time_correction" => {
            Term::TRUE
        }
        "debug_compiled"
        | "lock_checking"
        | "lock_counting"
        | "dynamic_trace_probes"
        | "port_parallelism" => Term::FALSE,
        "async_dist" => beamc_vm::settings::spawn_defaults().has_async_distribution.into(),
        "hipe_architecture" | "modified_timing_level" => UNDEFINED,
        "dynamic_trace" => atom!("none").term(),
        "sequential_tracer" => cx.make((item, tracing::get().sequential_tracer(None).ok()?)),
        "break_ignored" => system().ignores_break.into(),
        "taints" => cx.list(beamc_vm::nifs::loader().iter().flat_map(|loader| loader.taints())),
        // There is one set of descriptors to poll. Servers read their limit from here.
        "check_io" => cx.make([[
            (atom!("name"), atom!("erts_poll").term()),
            (atom!("primary"), atom!("epoll").term()),
            (atom!("kernel_poll"), atom!("epoll").term()),
            (atom!("max_fds"), cx.make(machine::descriptor_limit())),
        ]]),
        // It describes a thread library of ERTS, which is not here.
        "ethread_info" => Term::NIL,
        _ => return None,
    })
}
