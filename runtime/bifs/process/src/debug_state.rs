//! The few switches of `erts_debug:set_internal_state/2` that mean something in this runtime.

use std::sync::atomic::{AtomicBool, Ordering};

use beamc_term::{Term, atom};
use beamc_vm::{Bif, Cx, OrBadarg, Stop, natives};

natives! { "erts_debug" { "set_internal_state"/2 => set_internal_state } }

static IS_AVAILABLE: AtomicBool = AtomicBool::new(false);

fn set_internal_state(cx: &Cx<'_>, key: Term<'_>, value: Term<'_>) -> Bif<bool> {
    if key == atom!("available_internal_state") {
        return Ok(IS_AVAILABLE.swap(value.as_bool().or_badarg()?, Ordering::Relaxed));
    }
    if !IS_AVAILABLE.load(Ordering::Relaxed) {
        return Err(Stop::error(atom!("undef")));
    }
    // Of the work that ERTS puts off until later, only the callbacks of NIFs are put off here.
    if key == atom!("wait") && value.is_atom() {
        beamc_vm::nifs::loader().into_iter().for_each(|loader| loader.finish_callbacks());
        return Ok(true);
    }
    if key != atom!("reds_left") {
        return Err(Stop::BADARG);
    }
    cx.process().shorten_slice(value.as_int::<u32>().or_badarg()?.into());
    Ok(true)
}
