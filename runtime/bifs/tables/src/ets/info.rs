//! Asking about a table.

use beamc_ets::{
    Access, Concurrency, Error, Kind, Protection, Result, Sees, Table, with_part_of_table,
};
use beamc_term::{Atom, Heap, Node, Term, atom};
use beamc_vm::{Bif, Cx};

use super::raise;

beamc_vm::natives! {
    "ets" {
        "info"/1 => info,
        "info"/2 => info_item,
        "whereis"/1 => whereis,
    }
}

const ITEMS: [Atom; 15] = [
    atom!("id"),
    atom!("decentralized_counters"),
    atom!("read_concurrency"),
    atom!("write_concurrency"),
    atom!("compressed"),
    atom!("memory"),
    atom!("owner"),
    atom!("heir"),
    atom!("name"),
    atom!("size"),
    atom!("node"),
    atom!("named_table"),
    atom!("type"),
    atom!("keypos"),
    atom!("protection"),
];

fn info<'p>(cx: &Cx<'p>, table: Term<'p>) -> Bif<Term<'p>> {
    let heap = cx.heap();
    inspect(cx, table, Sees::Everything, |table| {
        Ok(heap.list(ITEMS.into_iter().filter_map(|name| Some((name, item(heap, table, name)?)))))
    })
}

fn info_item<'p>(cx: &Cx<'p>, table: Term<'p>, name: Term<'p>) -> Bif<Term<'p>> {
    inspect(cx, table, Sees::Everything, |table| {
        name.as_atom().and_then(|name| item(cx.heap(), table, name)).ok_or(Error::BadArgument)
    })
}

fn whereis<'p>(cx: &Cx<'p>, name: Atom) -> Bif<Term<'p>> {
    inspect(cx, name.term(), Sees::Nothing, |table| Ok(cx.heap().reference(table.id)))
}

fn inspect<'p>(
    cx: &Cx<'p>,
    table: Term<'p>,
    sees: Sees<'_>,
    look: impl FnOnce(&Table) -> Result<Term<'p>>,
) -> Bif<Term<'p>> {
    match with_part_of_table(table, Access::Inspect, sees, |table| look(table)) {
        Err(Error::NoSuchTable) => Ok(atom!("undefined").term()),
        result => result.map_err(|error| raise(cx, error)),
    }
}

fn item<'h>(heap: &'h Heap, table: &Table, name: Atom) -> Option<Term<'h>> {
    let options = &table.options;
    Some(match name.name() {
        "size" => heap.make(table.size()),
        "id" => heap.reference(table.id),
        "name" => table.name().term(),
        "owner" => table.owner().term(),
        "heir" => table.heir().map_or(atom!("none").term(), |heir| heir.term()),
        "node" => Node::local().name.term(),
        "memory" => heap.make(table.bytes().div_ceil(size_of::<u64>())),
        "keypos" => heap.make(options.key_index + 1),
        "named_table" => options.named.into(),
        "compressed" => options.compressed.into(),
        "decentralized_counters" => options.decentralized_counters.into(),
        "read_concurrency" => options.read_concurrency.into(),
        "write_concurrency" if options.write_concurrency == Concurrency::Auto => {
            atom!("auto").term()
        }
        "write_concurrency" => (options.write_concurrency == Concurrency::On).into(),
        "type" => heap.make(match options.kind {
            Kind::Set => atom!("set"),
            Kind::OrderedSet => atom!("ordered_set"),
            Kind::Bag => atom!("bag"),
            Kind::DuplicateBag => atom!("duplicate_bag"),
        }),
        "protection" => heap.make(match table.protection() {
            Protection::Private => atom!("private"),
            Protection::Protected => atom!("protected"),
            Protection::Public => atom!("public"),
        }),
        "fixed" => table.is_fixed().into(),
        "safe_fixed_monotonic_time" => {
            table.fixations().map_or(Term::FALSE, |fixed| heap.make((fixed.since, fixed.counts)))
        }
        "safe_fixed" => table.fixations().map_or(Term::FALSE, |fixed| {
            let micros = (fixed.since + beamc_vm::time::offset()) / 1000;
            heap.make((
                (micros / 1_000_000_000_000, micros / 1_000_000 % 1_000_000, micros % 1_000_000),
                fixed.counts,
            ))
        }),
        "binary" => heap.list(
            table.buffers().into_iter().map(|buffer| (buffer.address, buffer.bytes, buffer.count)),
        ),
        // BEAM's answer for a table that has no hash chains to describe.
        "stats" => Term::FALSE,
        _ => return None,
    })
}
