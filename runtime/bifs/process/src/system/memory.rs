//! The figures from which `erlang:memory/0` works, in the form of ERTS's allocator statistics.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use beamc_term::{Atom, Heap, Pid, Reference, Term, atom};
use beamc_vm::code::image;
use beamc_vm::process::table;

use super::services;

// `erlang.erl` waits for one report fewer than this.
beamc_vm::natives! { "erts_internal" { "no_aux_work_threads"/0 => |_: &_| Ok(2) } }

pub const ALLOCATORS: [Atom; 4] =
    [atom!("eheap_alloc"), atom!("ets_alloc"), atom!("binary_alloc"), atom!("literal_alloc")];

/// Sends its report when the last process has added itself and let go.
struct Census {
    asker: Pid,
    reference: Reference,
    process_bytes: AtomicUsize,
}

impl Drop for Census {
    fn drop(&mut self) {
        let bytes = [
            *self.process_bytes.get_mut(),
            (services().table_bytes)(),
            beamc_term::buffer_memory(),
            beamc_term::literal_memory(),
        ];
        beamc_vm::send_with(self.asker, |heap| {
            let allocators = ALLOCATORS.into_iter().zip(bytes).map(|(name, bytes)| {
                let blocks = [(name, [(atom!("size"), bytes)])];
                (name, 0, [(atom!("mbcs"), [(atom!("blocks"), blocks)])])
            });
            heap.make((self.reference, 1, heap.list(allocators)))
        });
    }
}

pub fn report(asker: Pid, reference: Reference) {
    let census = Arc::new(Census { asker, reference, process_bytes: AtomicUsize::new(0) });
    for pid in table::pids() {
        let census = Arc::clone(&census);
        beamc_vm::visit(pid, move |process| {
            let bytes = process.map_or(0, |process| process.memory_bytes());
            census.process_bytes.fetch_add(bytes, Ordering::Relaxed);
        });
    }
}

/// As `system_info(allocated_areas)`.
pub fn areas(heap: &Heap) -> Term<'_> {
    let code_length = |module| image::compiled(module).code.length as usize;
    let compiled: usize = image::modules().iter().map(code_length).sum();
    let code = compiled + (services().interpreted_code_bytes)();
    let atoms = Atom::memory();
    heap.make([
        heap.make((atom!("atom_space"), atoms, atoms)),
        heap.make((atom!("loaded_code"), code)),
        heap.make((atom!("external_alloc"), atoms + code)),
    ])
}
