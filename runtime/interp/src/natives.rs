//! The instruction natives, reached by the symbols that compiled code calls them by.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU64, Ordering};

use beamc_abi::context::{Context, NativeResult};
use beamc_term::Term;
use beamc_vm::OrBadarg;

macro_rules! instruction_natives {
    ($($name:ident)*) => {
        unsafe extern "C" {$(
            #[link_name = concat!("beamc_native:$instruction:", stringify!($name), "/0")]
            pub fn $name(process: *mut Context, heap_top: u64, arguments: *mut u64) -> NativeResult;
        )*}
    };
}

instruction_natives! {
    map_update bits_build bits_writable build_stacktrace caught_value resolve
    receive_peek receive_next receive_remove receive_timer receive_timeout
    marker_reserve marker_bind marker_clear marker_use
    record_create record_create_exported record_update record_field
    record_is_named record_is_accessible
}

/// The fun in the NIF slot whose address is the argument. It fails if the slot is empty.
pub unsafe extern "C" fn nif_in_slot(
    process: *mut Context,
    top: u64,
    at: *mut u64,
) -> NativeResult {
    // SAFETY: this is called as a native. The slot lasts as long as its module, and holds a literal.
    unsafe {
        beamc_vm::export::enter(process, top, at, |_, arguments| {
            let address = arguments.as_slice(1)[0].as_small().or_badarg()? as usize;
            let fun = (*(address as *const AtomicU64)).load(Ordering::Acquire);
            (fun != 0).then(|| Term::from_raw(fun)).or_badarg()
        })
    }
}
