//! The modules of `cli/erlang`, which the build script has compiled.

#[derive(Clone, Copy)]
pub struct Helper {
    pub file_name: &'static str,
    pub bytes: &'static [u8],
}

macro_rules! helper {
    ($file_name:literal) => {
        Helper {
            file_name: $file_name,
            bytes: include_bytes!(concat!(env!("OUT_DIR"), "/", $file_name)),
        }
    };
}

pub const BOOT: Helper = helper!("beamc_boot.beam");
pub const MAIN: Helper = helper!("beamc_main.beam");
pub const REMOTE: Helper = helper!("beamc_remote.beam");
pub const SOCKET: Helper = helper!("beamc_socket.beam");
pub const TOOL: Helper = helper!("beamc_tool.beam");
