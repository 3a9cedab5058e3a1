//! The sections about processes.

use std::io::{Result, Write};

use beamc_vm::process::{Monitored, Status, table};
use beamc_vm::remote::{self, Relation};
use beamc_vm::{Stopped, names};

use crate::terms::Terms;

pub fn summaries(out: &mut dyn Write, processes: &[Stopped<'_>]) -> Result<()> {
    processes.iter().try_for_each(|process| summary(out, process))?;
    // These are in the middle of a native or a collection, so nothing more can be read safely.
    let is_missing = |pid: &_| processes.binary_search_by_key(pid, |it| it.pid()).is_err();
    for pid in table::pids().filter(is_missing) {
        writeln!(out, "=proc:{}\nState: Running", pid.term())?;
        names::name_of(pid.into()).map_or(Ok(()), |name| writeln!(out, "Name: {}", name.term()))?;
    }
    Ok(())
}

fn summary(out: &mut dyn Write, process: &Stopped<'_>) -> Result<()> {
    let state = match process.status() {
        Status::Running => "Running",
        Status::Runnable => "Scheduled",
        Status::Waiting => "Waiting",
        Status::Suspended => "Suspended",
    };
    writeln!(out, "=proc:{}\nState: {state}", process.pid().term())?;
    if let Some(name) = names::name_of(process.pid().into()) {
        writeln!(out, "Name: {}", name.term())?;
    }
    writeln!(out, "Spawned as: {}", process.initial_call())?;
    writeln!(
        out,
        "Spawned by: {}",
        process.parent().map_or("[]".into(), |it| it.term().to_string())
    )?;
    writeln!(out, "Message queue length: {}", process.message_count())?;
    let relations = relations(process);
    if !relations.is_empty() {
        writeln!(out, "Link list: [{}]", relations.join(", "))?;
    }
    let sizes = process.heap().sizes();
    writeln!(out, "Reductions: {}", process.reductions())?;
    writeln!(out, "Stack+heap: {}", sizes.young_capacity + process.stack_words())?;
    writeln!(out, "OldHeap: {}", sizes.old_capacity)?;
    writeln!(out, "Heap unused: {}", sizes.young_capacity.saturating_sub(sizes.young_used))?;
    writeln!(out, "OldHeap unused: {}", sizes.old_capacity.saturating_sub(sizes.old_used))?;
    writeln!(out, "BinVHeap: {}\nOldBinVHeap: {}", sizes.young_buffers, sizes.old_buffers)?;
    writeln!(out, "Memory: {}", process.memory_bytes())?;
    process.locations(1).iter().try_for_each(|at| writeln!(out, "Program counter: 0x0 ({at} + 0)"))
}

/// Links, and monitors without their references.
fn relations(process: &Stopped<'_>) -> Vec<String> {
    let local = process.links().into_iter().map(|peer| peer.term().to_string());
    let remote = remote::get().relations(process, Relation::Links);
    let monitors = process.monitors().into_iter().filter_map(|(target, _)| match target {
        Monitored::Peer(peer) => Some(format!("{{to,{},#Ref}}", peer.term())),
        _ => None,
    });
    let watchers =
        process.monitored_by(process.heap()).into_iter().map(|by| format!("{{from,{by},#Ref}}"));
    local
        .chain(remote.iter().map(|pid| pid.term().to_string()))
        .chain(monitors)
        .chain(watchers)
        .collect()
}

pub fn contents<'a>(
    out: &mut dyn Write,
    process: &'a Stopped<'_>,
    terms: &mut Terms<'a>,
) -> Result<()> {
    let (pid, heap) = (process.pid().term(), process.heap());
    if process.message_count() > 0 {
        writeln!(out, "=proc_messages:{pid}")?;
        process
            .messages(heap)
            .into_iter()
            .try_for_each(|it| writeln!(out, "{}:N", terms.name(it)))?;
    }
    let entries = process.dictionary_entries();
    if !entries.is_empty() {
        writeln!(out, "=proc_dictionary:{pid}")?;
        entries.into_iter().try_for_each(|it| writeln!(out, "{}", terms.name(heap.make(it))))?;
    }
    writeln!(out, "=proc_stack:{pid}")?;
    for (index, frame) in process.frames().enumerate() {
        // The first is the program counter.
        for at in frame.locations.iter().skip(usize::from(index == 0)) {
            writeln!(out, "0x0:SReturn addr 0x0 ({at} + 0)")?;
        }
        for (number, term) in frame.terms.into_iter().enumerate() {
            writeln!(out, "y{number}:{}", terms.name(term))?;
        }
    }
    writeln!(out, "0x0:SReturn addr 0x0 (<terminate process normally>)\n=proc_heap:{pid}")?;
    terms.write_heap(out)
}
