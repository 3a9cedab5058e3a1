//! The static library linked into every executable: `main`, and the wiring between the services.
// A test harness would bring a second `main`.
#![cfg(not(test))]
#![allow(unsafe_code)]

mod allocator;
mod boot;
mod module_paths;

use std::ffi::{c_char, c_int};

use beamc_abi::image::Image;
use beamc_term::AtomTable;
use beamc_vm::code::image::{self, elements};

// Their natives are reached through symbols alone.
use {
    beamc_bifs_code as _, beamc_bifs_codecs as _, beamc_bifs_dist as _, beamc_bifs_io as _,
    beamc_bifs_tables as _,
};

unsafe extern "C" {
    static beamc_image: Image;
}

#[unsafe(no_mangle)]
extern "C" fn main(_: c_int, _: *const *const c_char) -> c_int {
    allocator::prepare();
    // SAFETY: the build has laid the image out, with atom names in UTF-8.
    let launch_data = unsafe {
        let image = &beamc_image;
        image::install(image);
        beamc_sys::fs::mount(elements(&image.files));
        let text = std::str::from_utf8_unchecked(elements(&image.atom_text));
        AtomTable { records: elements(&image.atoms), text, count: image.atom_count as usize }
            .install();
        elements(&image.launch)
    };
    let Err(error) = boot::boot(launch_data);
    beamc_vm::halt::crash(&format!("Cannot start: {error}"))
}
