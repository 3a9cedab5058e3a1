//! `process_flag`.

use std::mem::replace;

use beamc_term::{Atom, HeapSettings, Pid, Term, atom};
use beamc_vm::{Bif, Cx, OrBadarg, Process, scheduler, settings};

use crate::options::{self, count, rounded_heap_size};
use crate::processes::ask;

beamc_vm::natives! {
    "erlang" { "process_flag"/2 => process_flag }
    "erts_internal" { "process_flag"/3 => flag_of_other }
}

const MAX_SAVED_CALLS: usize = 10_000;

/// The flags that the virtual machine does not act on.
#[derive(Clone, Copy, Default)]
pub struct Flags {
    /// No calls are recorded.
    pub saved_calls: usize,
    scheduler: usize,
}

impl Flags {
    pub fn of(process: &Process) -> Flags {
        process.read_extension(|flags: &Flags| *flags).unwrap_or_default()
    }
}

fn process_flag<'p>(cx: &Cx<'p>, flag: Term<'p>, value: Term<'p>) -> Bif<Term<'p>> {
    let process = cx.process();
    let defaults = settings::spawn_defaults().heap;
    let set_heap = |field: fn(&mut HeapSettings) -> &mut usize, value: usize| {
        let mut settings = process.heap_settings();
        let previous = replace(field(&mut settings), value);
        process.set_heap_settings(settings);
        cx.make(previous)
    };
    Ok(match flag.as_atom().map_or("", Atom::name) {
        "trap_exit" => {
            let traps = value.as_bool().or_badarg()?;
            // An exit signal that has already come is judged by the old setting.
            if !process.handle_light_signals() {
                return Err(cx.give_way_and_call(
                    atom!("erlang"),
                    atom!("process_flag"),
                    &[flag, value],
                ));
            }
            process.traps_exits.replace(traps).into()
        }
        "error_handler" => {
            let previous = process.error_handler();
            process.set_error_handler(value.as_atom().or_badarg()?);
            previous.term()
        }
        "priority" => {
            let priority = options::priority(value).or_badarg()?;
            let previous = process.priority.replace(priority);
            if priority < previous {
                return Err(cx.give_way(options::priority_name(previous)));
            }
            options::priority_name(previous).term()
        }
        "message_queue_data" => {
            let previous =
                process.has_off_heap_queue.replace(options::is_off_heap(value).or_badarg()?);
            options::queue_data_name(previous).term()
        }
        "fullsweep_after" => set_heap(|heap| &mut heap.fullsweep_after, count(value).or_badarg()?),
        "min_heap_size" => {
            let words = rounded_heap_size(value).or_badarg()?.max(defaults.min_heap_size);
            set_heap(|heap| &mut heap.min_heap_size, words)
        }
        "min_bin_vheap_size" => {
            let words = rounded_heap_size(value).or_badarg()?.max(defaults.min_bin_vheap_size);
            set_heap(|heap| &mut heap.min_bin_vheap_size, words)
        }
        "max_heap_size" => {
            let minimum = process.heap_settings().min_heap_size;
            let limit =
                options::max_heap_size(value).filter(|limit| !(1..minimum).contains(&limit.words));
            let previous = process.max_heap_size();
            process.set_max_heap_size(limit.or_badarg()?);
            options::max_heap_size_map(cx, previous)
        }
        "sensitive" => process.set_sensitive(value.as_bool().or_badarg()?).into(),
        "async_dist" => process.has_async_distribution.replace(value.as_bool().or_badarg()?).into(),
        "save_calls" => save_calls(process, saved_calls(value).or_badarg()?),
        "scheduler" => {
            let id = count(value).filter(|&id| id <= scheduler::all().len()).or_badarg()?;
            cx.make(process.with_extension(|flags: &mut Flags| replace(&mut flags.scheduler, id)))
        }
        _ => cx.make(
            monitor_nodes(process, flag, value)
                .ok_or_else(|| cx.badarg_because(atom!("badopt")))?,
        ),
    })
}

fn monitor_nodes(process: &Process, flag: Term<'_>, value: Term<'_>) -> Option<usize> {
    let [name, options] = flag.as_array().unwrap_or([flag, Term::NIL]);
    let subscribed = value.as_bool().filter(|_| name == atom!("monitor_nodes"))?;
    beamc_vm::remote::get().monitor_nodes(process, options, subscribed)
}

fn saved_calls(value: Term<'_>) -> Option<usize> {
    count(value).filter(|&calls| calls <= MAX_SAVED_CALLS)
}

fn save_calls(process: &Process, calls: usize) -> Term<'static> {
    Term::small(
        process.with_extension(|flags: &mut Flags| replace(&mut flags.saved_calls, calls)) as i64
    )
}

fn flag_of_other<'p>(cx: &Cx<'p>, pid: Term<'p>, flag: Term<'p>, value: Term<'p>) -> Bif<Term<'p>> {
    let Some(pid): Option<Pid> = pid.as_pid() else { return Ok(atom!("badtype").term()) };
    let Some(calls) = saved_calls(value).filter(|_| flag == atom!("save_calls")) else {
        return Ok(atom!("badarg").term());
    };
    Ok(cx.make(ask(cx, pid, move |process, _| {
        process.map_or(atom!("badtype").term(), |process| save_calls(process, calls))
    })))
}
