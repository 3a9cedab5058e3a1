//! The static library linked into every executable: `main`, and the wiring between the services.
// A test harness would bring a second `main`.
#![cfg(not(test))]
#![allow(unsafe_code)]

mod allocator;
mod boot;
mod module_paths;
mod out_of_memory;

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;

use beamc_abi::image::Image;
use beamc_term::AtomTable;
use beamc_vm::code::image::{self, elements};

// Their natives are reached through symbols alone.
use {
    beamc_bifs_code as _, beamc_bifs_codecs as _, beamc_bifs_crypto as _, beamc_bifs_dist as _,
    beamc_bifs_io as _, beamc_bifs_socket as _, beamc_bifs_tables as _,
};

unsafe extern "C" {
    static beamc_image: Image;
}

#[unsafe(no_mangle)]
extern "C" fn main(count: c_int, words: *const *const c_char) -> c_int {
    beamc_memory::fit_to_processor();
    allocator::prepare();
    beamc_sys::biased_lock::enable_bias();
    // With musl, `std::env::args` is empty unless `main` is Rust's.
    let command_line = (0..count as usize).map(|index| {
        // SAFETY: the C library passes that many strings.
        OsStr::from_bytes(unsafe { CStr::from_ptr(*words.add(index)) }.to_bytes()).to_owned()
    });
    // SAFETY: the build has laid the image out, with atom names in UTF-8.
    let launch_data = unsafe {
        let image = &beamc_image;
        image::install(image);
        beamc_sys::fs::mount(elements(&image.files));
        let text = std::str::from_utf8_unchecked(elements(&image.atom_text));
        let (slots, offsets) = (elements(&image.atom_slots), elements(&image.atom_offsets));
        AtomTable { slots, offsets, text }.install();
        elements(&image.launch)
    };
    let Err(error) = boot::boot(launch_data, command_line.collect());
    beamc_vm::halt::crash(&format!("Cannot start: {error}"))
}
