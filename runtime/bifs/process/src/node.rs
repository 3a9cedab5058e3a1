//! The names of nodes.

use beamc_term::Term;
use beamc_vm::{OrBadarg, remote};

beamc_vm::natives! {
    "erlang" {
        "node"/0 => |_: &_| Ok(remote::node_name()),
        "node"/1 => |_: &_, of: Term| of.node_name().or_badarg(),
    }
}
