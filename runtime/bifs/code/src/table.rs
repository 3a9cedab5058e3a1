//! Which versions of each module there are.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, RwLock, RwLockReadGuard, RwLockWriteGuard};

use beamc_abi::image::MODULE_STARTS_LOADED;
use beamc_term::{Atom, Pid};
use beamc_vm::code::image;

use crate::version::Version;

#[derive(Default)]
pub struct Versions {
    pub current: Option<Arc<Version>>,
    pub old: Option<Arc<Version>>,
    /// It becomes current if its `on_load` function succeeds.
    pub awaiting_on_load: Option<Arc<Version>>,
    /// The old version, or one whose `on_load` failed, while processes are checked for it.
    pub being_purged: Option<Arc<Version>>,
    /// The processes that have called one of its funs meanwhile.
    pub suspended_callers: Vec<Pid>,
}

type Table = HashMap<Atom, Versions>;

static TABLE: LazyLock<RwLock<Table>> = LazyLock::new(|| {
    let loaded = image::modules().iter().filter(|linked| linked.flags & MODULE_STARTS_LOADED != 0);
    let versions = loaded.map(Version::linked).map(|version| {
        (version.name, Versions { current: Some(Arc::new(version)), ..Versions::default() })
    });
    RwLock::new(versions.collect())
});

pub fn read() -> RwLockReadGuard<'static, Table> {
    TABLE.read().expect("panics abort")
}

/// Entries are redirected only under this lock.
pub fn write() -> RwLockWriteGuard<'static, Table> {
    TABLE.write().expect("panics abort")
}

pub fn current(module: Atom) -> Option<Arc<Version>> {
    read().get(&module)?.current.clone()
}

impl Versions {
    /// Makes `version` current, and the one that was current old.
    pub fn replace(&mut self, version: Arc<Version>) {
        self.current.iter().for_each(|previous| crate::probes::remove(previous));
        version.bind_exports(self.current.as_deref());
        if let Some(previous) = self.current.replace(version) {
            self.old = Some(previous);
        }
        self.bind_nifs();
    }

    /// All versions but this one, the newest last.
    pub fn others<'a>(&'a self, version: &'a Version) -> impl Iterator<Item = &'a Version> {
        let all = [&self.old, &self.current, &self.awaiting_on_load].into_iter().flatten();
        all.map(Arc::as_ref).filter(move |&other| !std::ptr::eq(other, version))
    }
}
