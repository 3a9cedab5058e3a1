//! Starting processes on other nodes, and for them.

use beamc_dist::spawn::{self, Prepared, Wishes};
use beamc_term::{Atom, Reference, Term, atom};
use beamc_vm::process::{Start, Unstarted};
use beamc_vm::{Bif, Cx, remote};

use crate::options;
use crate::spawn::{Plan, Replies, call};

beamc_vm::natives! { "erts_internal" { "dist_spawn_request"/4 => request } }

/// Bad arguments are returned as `badarg`, for `erlang.erl` to raise. Other failures are replies.
fn request<'p>(
    cx: &Cx<'p>,
    node: Term<'p>,
    mfa: Term<'p>,
    list: Term<'p>,
    bif: Atom,
) -> Bif<Term<'p>> {
    let badarg = Ok(atom!("badarg").term());
    let node = node.as_atom().filter(|&node| node != remote::node_name());
    let start =
        mfa.as_array().and_then(|[module, function, arguments]| call(module, function, arguments));
    let (Some(node), Some(start), Some(_)) = (node, start, list.list_length()) else {
        return badarg;
    };
    let is_request = bif == atom!("spawn_request");
    let (mut plan, mut replies, mut are_good) = (Plan::new(), Replies::default(), true);
    // The other node judges all but the options about the parent.
    let mut forwarded = Vec::new();
    for item in list.items() {
        match options::option(item) {
            Some(option @ ("link" | "monitor", _)) => are_good &= plan.accept(option).is_some(),
            Some(option @ ("reply" | "reply_tag", Some(_))) => {
                are_good &= is_request && replies.accept(option).is_some()
            }
            _ => forwarded.push(item),
        }
    }
    if !are_good && !is_request {
        return badarg;
    } else if !are_good {
        let request = Reference::unique();
        if replies.on_failure {
            cx.send_to_self((replies.tag, request, atom!("error"), atom!("badopt")));
        }
        return Ok(cx.make(request));
    }
    let monitors = plan.monitor.is_some();
    forwarded.extend(plan.link.map(|_| atom!("link").term()));
    forwarded.extend(monitors.then_some(atom!("monitor").term()));
    let wishes = Wishes {
        reply_tag: replies.tag.into(),
        hears_of_success: replies.on_success,
        hears_of_failure: replies.on_failure,
        link: plan.link,
        monitor: plan.monitor,
    };
    let request = spawn::request(cx, node, start, cx.make(forwarded), wishes);
    Ok(if is_request { cx.make(request) } else { cx.make((request, monitors)) })
}

/// Makes the process that another node has asked for.
pub fn prepare_for_remote_parent(start: Start<'_>, list: Term<'_>) -> Result<Prepared, Atom> {
    let mut plan = Plan::new();
    options::each(list, |option| plan.accept(option))
        .filter(|()| plan.is_consistent())
        .ok_or(atom!("badopt"))?;
    let child = Unstarted::new(None, start, &plan.options).map_err(|_| atom!("system_limit"))?;
    Ok(Prepared { child, is_linked: plan.link.is_some(), is_monitored: plan.monitor.is_some() })
}
