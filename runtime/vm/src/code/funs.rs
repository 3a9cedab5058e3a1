//! The entries of local funs, by the version of their module and their index in it.
//!
//! A fun can arrive in the external format before its module is loaded, or after it is purged. It
//! gets the same entry as the module does, whichever comes first.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::Mutex;

use beamc_abi::image::{Address, Entry};
use beamc_term::{Atom, atom};

use super::image;

/// What tells the code of one local fun from all others.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct FunKey {
    pub md5: [u8; 16],
    pub index: u32,
    pub old_unique: u32,
    pub arity: u8,
    pub captured: u8,
    pub module: Atom,
}

/// The addresses of the entries that are not in the executable.
static LATER_FUNS: Mutex<BTreeMap<FunKey, usize>> = Mutex::new(BTreeMap::new());

/// The fun's entry, which is undefined if it is new. Only its module knows the `name`.
pub fn local_fun(key: FunKey, name: Option<Atom>) -> &'static Entry {
    let compiled = image::module_named(key.module).map(image::compiled);
    let linked = compiled.filter(|compiled| compiled.md5 == key.md5).and_then(|compiled| {
        image::elements(&compiled.funs).iter().map(image::bound_entry).find(|entry| {
            (entry.index, entry.arity, entry.captured) == (key.index, key.arity, key.captured)
        })
    });
    linked.unwrap_or_else(|| {
        let mut funs = LATER_FUNS.lock().expect("panics abort");
        let entry = *funs.entry(key).or_insert_with(|| new_fun(key)) as *mut Entry;
        // SAFETY: entries are never freed. A name replaces the placeholder at most once, and a
        // reader that races with that aligned store sees one atom or the other.
        unsafe {
            if let Some(name) = name.filter(|name| name.number() != (*entry).function) {
                (&raw mut (*entry).function).write_volatile(name.number());
            }
            &*entry
        }
    })
}

fn new_fun(key: FunKey) -> usize {
    let checksum: &[u8; 16] = Box::leak(Box::new(key.md5));
    let entry = super::new_entry(key.module, atom!("undefined"), key.arity, 0);
    entry.checksum = Address { address: std::ptr::from_ref(checksum) as u64, of: PhantomData };
    (entry.captured, entry.index, entry.old_unique) = (key.captured, key.index, key.old_unique);
    std::ptr::from_mut(entry) as usize
}

/// The code table, as the decoder of the external format sees it.
pub struct Funs;

impl beamc_term::external::Funs for Funs {
    fn export(
        &self,
        module: Atom,
        function: Atom,
        arity: u8,
        create: bool,
    ) -> Option<&'static Entry> {
        match create {
            true => Some(super::export_or_stub(module, function, arity)),
            false => super::export(module, function, arity),
        }
    }

    fn local(&self, module: Atom, fun: &beamc_etf::Fun<'_>) -> Option<&'static Entry> {
        let captured =
            u8::try_from(fun.free_count).ok().filter(|&n| fun.arity.checked_add(n).is_some())?;
        let (md5, index, arity, old_unique) = (fun.uniq, fun.index, fun.arity, fun.old_uniq as u32);
        Some(local_fun(FunKey { md5, index, old_unique, arity, captured, module }, None))
    }

    fn has_records(&self) -> bool {
        crate::settings::release().has_native_records()
    }
}
