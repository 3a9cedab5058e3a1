//! `net_kernel:monitor_nodes/2`.

use std::collections::BTreeMap;

use beamc_term::{Atom, Heap, Pid, Term, atom};
use parking_lot::Mutex;

/// How many times each process has subscribed with each set of options.
static SUBSCRIBERS: Mutex<BTreeMap<Pid, BTreeMap<Options, usize>>> = Mutex::new(BTreeMap::new());

pub struct Event<'a> {
    pub node: Atom,
    /// This node's own coming and going has none.
    pub connection_id: Option<u32>,
    pub is_visible: bool,
    pub down_because: Option<Term<'a>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Options {
    as_map: bool,
    /// With neither, visible nodes are reported and their type is not.
    visible: bool,
    hidden: bool,
    reason: bool,
    connection_id: bool,
}

impl Options {
    pub fn parse(options: Term<'_>) -> Option<Options> {
        let mut parsed = Options::default();
        if options.is_nil() {
            return Some(parsed);
        }
        parsed.as_map = true;
        for (name, value) in options.as_map()?.iter() {
            match (name.as_atom()?.name(), value.as_atom()?.name()) {
                ("list", "true") => parsed.as_map = false,
                ("connection_id", _) => parsed.connection_id = value.as_bool()?,
                ("nodedown_reason", _) => parsed.reason = value.as_bool()?,
                ("node_type", kind @ ("visible" | "hidden" | "all")) => {
                    (parsed.visible, parsed.hidden) = (kind != "hidden", kind != "visible")
                }
                _ => return None,
            }
        }
        Some(parsed)
    }

    fn wants(self, event: &Event<'_>) -> bool {
        if event.is_visible { self.visible || !self.hidden } else { self.hidden }
    }

    fn message<'h>(self, heap: &'h Heap, event: &Event<'h>) -> Term<'h> {
        let tag = if event.down_because.is_some() { atom!("nodedown") } else { atom!("nodeup") };
        if self == Options::default() {
            return heap.make((tag, event.node));
        }
        let id = event.connection_id.map_or(atom!("undefined").term(), |id| heap.make(id));
        let kind = if event.is_visible { atom!("visible") } else { atom!("hidden") };
        let details = [
            self.connection_id.then_some((atom!("connection_id").term(), id)),
            event
                .down_because
                .filter(|_| self.reason)
                .map(|reason| (atom!("nodedown_reason").term(), reason)),
            (self.visible || self.hidden).then_some((atom!("node_type").term(), kind.term())),
        ];
        let details = details.into_iter().flatten();
        heap.make((
            tag,
            event.node,
            if self.as_map { heap.map(details).term() } else { heap.list(details) },
        ))
    }
}

/// Adds one subscription, or removes all with these options. Returns how many there were.
pub fn set(pid: Pid, options: Options, subscribed: bool) -> usize {
    let mut subscribers = SUBSCRIBERS.lock();
    let counts = subscribers.entry(pid).or_default();
    let before = counts.remove(&options).unwrap_or(0);
    if subscribed {
        counts.insert(options, before + 1);
    }
    before
}

pub fn forget(pid: Pid) {
    SUBSCRIBERS.lock().remove(&pid);
}

pub fn announce(event: &Event<'_>) {
    let heap = Heap::new();
    for (&pid, counts) in SUBSCRIBERS.lock().iter() {
        for (options, &count) in counts.iter().filter(|(options, _)| options.wants(event)) {
            let message = options.message(&heap, event);
            (0..count).for_each(|_| beamc_vm::send(pid, message));
        }
    }
}
