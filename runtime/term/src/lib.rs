//! Terms, heaps and the collector.

mod atom;
mod bits;
mod block;
mod build;
mod collect;
mod compare;
mod copy;
mod dynamic_atoms;
mod equal;
mod fun;
mod heap;
mod identifier;
mod list;
mod literal;
mod literal_range;
mod map;
mod off_heap;
mod owned;
mod term;
mod word;

pub use atom::{Atom, AtomError, AtomTable};
pub use bits::Bits;
pub use build::ToTerm;
pub use fun::Fun;
pub use heap::{Heap, HeapSettings, HeapSizes};
pub use identifier::{ExternalPid, ExternalPort, ExternalReference, Node, Pid, Port, Reference};
pub use list::{ImproperList, Items, ListBuilder};
pub use literal::{LiteralArea, OutOfLiteralMemory, leak_as_literal};
pub use literal_range::literal_memory;
pub use map::Map;
pub use off_heap::{BufferInfo, buffer_memory};
pub use owned::OwnedTerm;
pub use term::{Big, Term, View};
