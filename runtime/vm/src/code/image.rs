//! The data that the build has put in the executable.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};

use beamc_abi::image::{Array, Binding, CompiledModule, Entry, Image, LinkedModule};
use beamc_term::Atom;

static IMAGE: OnceLock<&'static Image> = OnceLock::new();

/// # Safety
///
/// `image` must be laid out as `beamc_abi::image` says, with every address valid.
pub unsafe fn install(image: &'static Image) {
    IMAGE.get_or_init(|| image);
}

#[inline]
pub fn get() -> &'static Image {
    IMAGE.get().expect("the image is installed first")
}

/// The elements of an array in the image.
#[inline]
pub fn elements<T>(array: &Array<T>) -> &'static [T] {
    if array.length == 0 {
        return &[];
    }
    // SAFETY: only the build makes arrays, and `install` has vouched for them.
    unsafe { std::slice::from_raw_parts(array.address as *const T, array.length as usize) }
}

#[inline]
pub fn modules() -> &'static [LinkedModule] {
    elements(&get().modules)
}

/// The entries that the build laid out for a module.
pub fn exports_of(module: Atom) -> &'static [Entry] {
    let all = elements(&get().exports);
    let rest = &all[all.partition_point(|entry| entry.module < module.number())..];
    &rest[..rest.partition_point(|entry| entry.module == module.number())]
}

pub fn module_named(name: Atom) -> Option<&'static LinkedModule> {
    static BY_NAME: LazyLock<HashMap<u32, &LinkedModule>> =
        LazyLock::new(|| modules().iter().map(|module| (module.name, module)).collect());
    BY_NAME.get(&name.number()).copied()
}

#[inline]
pub fn bound_entry(binding: &Binding) -> &'static Entry {
    // SAFETY: as in `elements`.
    unsafe { &*(binding.entry as usize as *const Entry) }
}

#[inline]
pub fn compiled(module: &LinkedModule) -> &'static CompiledModule {
    // SAFETY: as in `elements`.
    unsafe { &*(module.compiled.address as *const CompiledModule) }
}

#[inline]
pub(super) fn export(hash: usize, is_wanted: impl Fn(&Entry) -> bool) -> Option<&'static Entry> {
    let image = get();
    let (index, exports) = (elements(&image.export_index), elements(&image.exports));
    let mut at = hash;
    loop {
        let position = index.get(at & index.len().wrapping_sub(1))?.checked_sub(1)?;
        let entry = &exports[position as usize];
        if is_wanted(entry) {
            return Some(entry);
        }
        at += 1;
    }
}
