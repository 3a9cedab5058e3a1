//! The instruction natives, reached by the symbols that compiled code calls them by.
#![allow(unsafe_code)]

use beamc_abi::context::{Context, NativeResult};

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
}
