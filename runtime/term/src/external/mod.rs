//! The external term format, to and from heap terms. Neither direction recurses.

mod decode;
mod encode;
pub(crate) mod resources;

use std::hash::{BuildHasher, RandomState};
use std::sync::{LazyLock, OnceLock};

pub use decode::{Decoder, Funs, NoFuns};
pub use encode::{AtomCache, Encoding, encode, encode_body};

use crate::{Node, atom};

/// In the `local` format this stands for the local node, whatever its name becomes.
const ANY_LOCAL_NODE: Node = Node { name: atom!(""), creation: 0 };

/// Ties a term in the `local` format to this run of the program.
fn local_checksum(body: &[u8]) -> [u8; 4] {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    (KEY.hash_one(body) as u32).to_be_bytes()
}

static FUNS: OnceLock<&'static (dyn Funs + Sync)> = OnceLock::new();

/// Called once, by whoever knows the loaded code.
pub fn install_funs(funs: &'static (dyn Funs + Sync)) {
    FUNS.get_or_init(|| funs);
}

/// What [`install_funs`] was given. Until then no fun can be decoded.
#[inline]
pub fn installed_funs() -> &'static dyn Funs {
    FUNS.get().copied().unwrap_or(&NoFuns)
}
