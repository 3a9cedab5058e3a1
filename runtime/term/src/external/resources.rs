//! Resources that have been encoded or printed. As on BEAM, such a reference is a resource again
//! when it is read back, for as long as something else keeps the value alive.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, RwLock, Weak};

use crate::{Heap, Reference, Term};

struct Encoded {
    by_id: BTreeMap<u64, Weak<dyn Any + Send + Sync>>,
    /// The size at which the dead are next cleared out.
    limit: usize,
}

static ENCODED: RwLock<Encoded> = RwLock::new(Encoded { by_id: BTreeMap::new(), limit: 0 });
/// Most programs never encode one, and then decode references without the lock.
static ANY_ENCODED: AtomicBool = AtomicBool::new(false);

/// Does nothing unless `term` is a resource.
pub(crate) fn remember(term: Term<'_>) {
    let Some((reference, value)) = term.as_reference().zip(term.as_any_resource()) else { return };
    let mut encoded = ENCODED.write().expect("panics abort");
    if encoded.by_id.len() >= encoded.limit {
        encoded.by_id.retain(|_, value| value.strong_count() > 0);
        encoded.limit = encoded.by_id.len() * 2 + 64;
    }
    encoded.by_id.insert(reference.id, Arc::downgrade(value));
    ANY_ENCODED.store(true, Ordering::Release);
}

/// The resource that `reference` was encoded from, or else the plain reference.
pub(crate) fn revive(heap: &Heap, reference: Reference) -> Term<'_> {
    let find = || ENCODED.read().expect("panics abort").by_id.get(&reference.id)?.upgrade();
    match ANY_ENCODED.load(Ordering::Acquire).then(find).flatten() {
        Some(value) => heap.resource_as(reference, value),
        None => heap.reference(reference),
    }
}
