//! The processes and ports that are traced, and by whom.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};

use beamc_vm::tracing::{self, Mark};
use beamc_vm::{Peer, ports};

use crate::{Flags, Session, Tracer, session};

/// What one session has set on a tracee.
#[derive(Clone)]
pub struct Attachment {
    pub session: Arc<Session>,
    pub tracer: Tracer,
    pub flags: Flags,
}

type Shard = BTreeMap<Peer, Arc<[Attachment]>>;

const SHARDS: usize = 64;

static TRACEES: [Mutex<Shard>; SHARDS] = [const { Mutex::new(BTreeMap::new()) }; SHARDS];
static PORT_COUNT: AtomicUsize = AtomicUsize::new(0);

fn shard(peer: Peer) -> MutexGuard<'static, Shard> {
    let number = match peer {
        Peer::Process(pid) => pid.number(),
        Peer::Port(port) => port.number(),
    };
    TRACEES[(number % SHARDS as u64) as usize].lock().expect("panics abort")
}

pub fn all() -> Vec<Peer> {
    let peers =
        |shard: &Mutex<Shard>| Vec::from_iter(shard.lock().expect("panics abort").keys().copied());
    TRACEES.iter().flat_map(peers).collect()
}

pub(crate) fn has_ports() -> bool {
    PORT_COUNT.load(SeqCst) > 0
}

impl Attachment {
    fn is_alive(&self) -> bool {
        self.session.is_alive() && self.tracer.is_alive()
    }
}

/// Oldest first. Those whose tracer has exited are dropped here.
pub fn attachments(peer: Peer) -> Arc<[Attachment]> {
    let found = shard(peer).get(&peer).cloned().unwrap_or_default();
    if found.iter().all(Attachment::is_alive) {
        return found;
    }
    edit(peer, |_| {});
    attachments(peer)
}

pub fn get(peer: Peer, session: &Session) -> Option<(Tracer, Flags)> {
    let all = attachments(peer);
    all.iter().find(|it| it.session.id == session.id).map(|it| (it.tracer, it.flags))
}

/// Replaces what `session` has set with what `change` makes of it. Returns whether that differs.
pub fn change(
    peer: Peer,
    session: &Arc<Session>,
    change: impl FnOnce(Option<(Tracer, Flags)>) -> Option<(Tracer, Flags)>,
) -> bool {
    edit(peer, |all| {
        let position = all.iter().position(|it| it.session.id == session.id).unwrap_or(all.len());
        let old =
            (position < all.len()).then(|| all.remove(position)).map(|it| (it.tracer, it.flags));
        let new = change(old).filter(|&(_, flags)| flags != Flags::NONE);
        if let Some((tracer, flags)) = new {
            all.insert(position, Attachment { session: session.clone(), tracer, flags });
        }
        new != old
    })
}

pub(crate) fn forget(peer: Peer) {
    edit(peer, Vec::clear);
}

fn edit<R>(peer: Peer, edit: impl FnOnce(&mut Vec<Attachment>) -> R) -> R {
    let mut shard = shard(peer);
    let old = shard.remove(&peer);
    let mut all: Vec<_> = old.iter().flat_map(|old| old.iter()).cloned().collect();
    all.retain(Attachment::is_alive);
    let result = edit(&mut all);
    // A process that starts to exit after this sees the mark, and has itself forgotten.
    let exists = match peer {
        Peer::Process(pid) => tracing::set_mark(pid, Mark::Traced, !all.is_empty()),
        Peer::Port(port) => ports::exists(port),
    };
    let is_traced = exists && !all.is_empty();
    if is_traced {
        shard.insert(peer, all.into());
    }
    drop(shard);
    if matches!(peer, Peer::Port(_)) && is_traced != old.is_some() {
        match is_traced {
            true => PORT_COUNT.fetch_add(1, SeqCst),
            false => PORT_COUNT.fetch_sub(1, SeqCst),
        };
        session::update_watches();
    }
    result
}
