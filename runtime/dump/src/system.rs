//! The sections about the node as a whole.

use std::io::{Result, Write};
use std::sync::Arc;

use beamc_dist::{flags, nodes};
use beamc_ets::{Kind, Protection, Table};
use beamc_sys::clock::{self, CivilTime, Clock};
use beamc_term::{Atom, Heap, Node};
use beamc_vm::code::image;
use beamc_vm::timer::{self, Destination};
use beamc_vm::{Stopped, names, remote, time};

use crate::locked;

const LONGEST_TIMER_MESSAGE: usize = 1000;

/// With its objects and bytes, unless it stays locked.
type MeasuredTable = (Arc<Table>, Option<(usize, usize)>);

pub fn measure_tables() -> Vec<MeasuredTable> {
    locked::read_each(beamc_ets::all(), |table| (table.size(), table.bytes())).collect()
}

pub fn header(out: &mut dyn Write, slogan: &str, version: &str) -> Result<()> {
    writeln!(out, "=erl_crash_dump:0.5")?;
    match clock::to_local(Clock::System.nanoseconds() / 1_000_000_000) {
        Some(CivilTime { year, month, day, hour, minute, second }) => {
            writeln!(out, "{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")?;
        }
        None => writeln!(out, "unknown")?,
    }
    // A line that starts with `=` would start a section.
    writeln!(out, "Slogan: {}", slogan.trim_end().replace("\n=", "\n ="))?;
    writeln!(out, "System version: {}\nAtoms: {}", version.trim_end(), Atom::count())
}

fn code_bytes(module: Atom) -> Option<u64> {
    image::module_named(module).map(|linked| image::compiled(linked).code.length)
}

pub fn memory(
    out: &mut dyn Write,
    processes: &[Stopped<'_>],
    tables: &[MeasuredTable],
) -> Result<()> {
    let processes: usize = processes.iter().map(|process| process.memory_bytes()).sum();
    let code: u64 = image::modules().iter().map(|linked| image::compiled(linked).code.length).sum();
    let parts = [
        ("atom", Atom::memory()),
        ("binary", beamc_term::buffer_memory()),
        ("code", code as usize + beamc_term::literal_memory()),
        ("ets", tables.iter().flat_map(|(_, sizes)| sizes).map(|(_, bytes)| bytes).sum()),
    ];
    let system: usize = parts.iter().map(|(_, bytes)| bytes).sum();
    writeln!(
        out,
        "=memory\ntotal: {}\nprocesses: {processes}\nsystem: {system}",
        processes + system
    )?;
    parts.iter().try_for_each(|(name, bytes)| writeln!(out, "{name}: {bytes}"))
}

pub fn ports(out: &mut dyn Write) -> Result<()> {
    for (port, info) in locked::read_each(beamc_ports::all(), |&port| beamc_ports::info(port)) {
        let Some(info) = info.flatten() else { continue };
        writeln!(out, "=port:{}\nState: CONNECTED\nSlot: {}", port.term(), port.number())?;
        writeln!(out, "Connected: {}", info.owner.term())?;
        if !info.links.is_empty() {
            writeln!(
                out,
                "Links: {}",
                String::from_iter(info.links.iter().map(|it| it.term().to_string()))
            )?;
        }
        if let Some(name) = names::name_of(port.into()) {
            writeln!(out, "Registered as: {}", name.term())?;
        }
        let kind = if info.os_pid.is_some() { "external process" } else { "linked-in driver" };
        writeln!(out, "Port controls {kind}: {}", info.name.escape_ascii())?;
        writeln!(out, "Input: {}\nOutput: {}\nQueue: {}", info.input, info.output, info.queued)?;
    }
    Ok(())
}

pub fn tables(out: &mut dyn Write, tables: &[MeasuredTable]) -> Result<()> {
    let heap = Heap::new();
    for (slot, (table, sizes)) in tables.iter().enumerate() {
        let (name, options) = (table.name().term(), &table.options);
        let id = if options.named { name } else { heap.reference(table.id) };
        let kind = match options.kind {
            Kind::Set => "set",
            Kind::OrderedSet => "ordered_set",
            Kind::Bag => "bag",
            Kind::DuplicateBag => "duplicate_bag",
        };
        let protection = match table.protection() {
            Protection::Private => "private",
            Protection::Protected => "protected",
            Protection::Public => "public",
        };
        writeln!(out, "=ets:{}\nSlot: {slot}\nTable: {id}\nName: {name}", table.owner().term())?;
        if let Some((objects, bytes)) = sizes {
            writeln!(out, "Objects: {objects}\nWords: {}", bytes.div_ceil(size_of::<u64>()))?;
        }
        writeln!(out, "Type: {kind}\nProtection: {protection}")?;
    }
    Ok(())
}

pub fn timers(out: &mut dyn Write) -> Result<()> {
    for (to, message, deadline) in timer::messages() {
        let to = match to {
            Destination::Process(pid) => pid.term(),
            Destination::Name(name) => name.term(),
        };
        let message = message.term().printed(LONGEST_TIMER_MESSAGE);
        let message = String::from_utf8_lossy(&message).replace('\n', " ");
        let left = deadline.saturating_sub(time::now()) / 1_000_000;
        writeln!(out, "=timer:{to}\nMessage: {message}\nTime left: {left}")?;
    }
    Ok(())
}

pub fn nodes(out: &mut dyn Write) -> Result<()> {
    if !remote::is_distributed() {
        return writeln!(out, "=no_distribution");
    }
    writeln!(out, "=node:{}", Node::local().name.term())?;
    for connection in nodes::all() {
        let Some(peering) = connection.peering() else { continue };
        let kind = if peering.flags & flags::PUBLISHED != 0 { "visible" } else { "hidden" };
        // The number by which the node's pids are printed.
        writeln!(out, "={kind}_node:{}", connection.node.number() + 1)?;
        writeln!(
            out,
            "Name: {}\nController: {}",
            connection.node.term(),
            peering.controller.term()
        )?;
    }
    Ok(())
}

pub fn modules(out: &mut dyn Write, mut modules: Vec<Atom>) -> Result<()> {
    modules.sort_unstable_by_key(|module| module.name());
    let total: u64 = modules.iter().copied().filter_map(code_bytes).sum();
    writeln!(out, "=loaded_modules\nCurrent code: {total}")?;
    modules.into_iter().try_for_each(|module| {
        writeln!(out, "=mod:{}", module.term())?;
        code_bytes(module).map_or(Ok(()), |bytes| writeln!(out, "Current size: {bytes}"))
    })
}
