//! The state that few processes need, kept apart so that the rest stay small.

use std::any::Any;
use std::cell::RefMut;

use beamc_term::{Atom, HeapSettings, OwnedTerm, Pid, Term, atom};

use super::Process;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MaxHeapSize {
    /// 0 is no limit.
    pub words: usize,
    pub kill: bool,
    pub error_logger: bool,
    pub include_shared_binaries: bool,
}

impl MaxHeapSize {
    pub const NONE: MaxHeapSize =
        MaxHeapSize { words: 0, kill: true, error_logger: true, include_shared_binaries: false };
}

#[derive(Default)]
pub struct Extras {
    error_handler: Option<Atom>,
    max_heap_size: Option<MaxHeapSize>,
    /// They take effect at the next collection.
    pub heap_settings: Option<HeapSettings>,
    /// A group leader on another node.
    pub remote_group_leader: Option<OwnedTerm>,
    pub exit_hooks: Vec<Box<dyn FnOnce() + Send>>,
    extensions: Vec<Box<dyn Any + Send>>,
}

impl Process {
    #[inline]
    pub(super) fn extra<T>(&self, read: impl FnOnce(&Extras) -> Option<T>) -> Option<T> {
        self.extras.borrow().as_deref().and_then(read)
    }

    pub(super) fn extras_mut(&self) -> RefMut<'_, Extras> {
        RefMut::map(self.extras.borrow_mut(), |extras| &mut **extras.get_or_insert_default())
    }

    pub fn error_handler(&self) -> Atom {
        self.extra(|extras| extras.error_handler).unwrap_or(atom!("error_handler"))
    }

    pub fn set_error_handler(&self, module: Atom) {
        self.extras_mut().error_handler = Some(module);
    }

    #[inline]
    pub fn max_heap_size(&self) -> MaxHeapSize {
        self.extra(|extras| extras.max_heap_size).unwrap_or(MaxHeapSize::NONE)
    }

    pub fn set_max_heap_size(&self, limit: MaxHeapSize) {
        self.extras_mut().max_heap_size = Some(limit);
    }

    pub fn heap_settings(&self) -> HeapSettings {
        self.extra(|extras| extras.heap_settings).unwrap_or(self.heap.settings)
    }

    pub fn set_heap_settings(&self, settings: HeapSettings) {
        self.extras_mut().heap_settings = Some(settings);
    }

    pub fn group_leader(&self) -> Term<'_> {
        let remote =
            |extras: &Extras| Some(self.heap.copy_owned(extras.remote_group_leader.as_ref()?));
        self.extra(remote).unwrap_or(self.group_leader.get().term())
    }

    /// `leader` is a pid of any node.
    pub fn set_group_leader(&self, leader: Term<'_>) {
        let local: Option<Pid> = leader.as_pid();
        self.group_leader.set(local.unwrap_or(self.pid()));
        if local.is_none() || self.extras.borrow().is_some() {
            self.extras_mut().remote_group_leader = local.is_none().then(|| leader.into());
        }
    }

    pub fn on_exit(&self, hook: Box<dyn FnOnce() + Send>) {
        self.extras_mut().exit_hooks.push(hook);
    }

    /// The process's own value of a type that some service defines, made at first use. It is
    /// dropped when the process exits, before links and monitors are told. `access` must not use
    /// the process.
    pub fn with_extension<T: Any + Send + Default, R>(
        &self,
        access: impl FnOnce(&mut T) -> R,
    ) -> R {
        let extensions = &mut self.extras_mut().extensions;
        let index =
            extensions.iter().position(|extension| extension.is::<T>()).unwrap_or_else(|| {
                extensions.push(Box::<T>::default());
                extensions.len() - 1
            });
        access(extensions[index].downcast_mut().expect("found by its type"))
    }

    /// As [`Process::with_extension`], if the value has been made.
    pub fn read_extension<T: Any, R>(&self, read: impl FnOnce(&T) -> R) -> Option<R> {
        self.extra(|extras| extras.extensions.iter().find_map(|any| any.downcast_ref()).map(read))
    }
}
