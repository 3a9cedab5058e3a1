//! Starting processes.

use beamc_term::{Atom, Pid, Reference, Term, atom};
use beamc_vm::process::{Alias, Monitor, SpawnOptions, Start, Unstarted};
use beamc_vm::{Bif, Cx, OrBadarg, Stop, logger, scheduler, settings};

use crate::options::{self, Opt, count, rounded_heap_size, set};
use crate::{monitors, sending};

beamc_vm::natives! {
    "erlang" {
        "spawn"/3 => spawn,
        "spawn_link"/3 => spawn_link,
        "spawn_opt"/4 => spawn_opt,
        "spawn_request_abandon"/1 => abandon,
    }
    "erts_internal" {
        "spawn_request"/4 => spawn_request,
        "spawn_system_process"/3 => spawn_system_process,
    }
}

const SPAWN_REDUCTIONS: usize = 10;

/// What the options of a spawn ask for.
pub struct Plan {
    pub options: SpawnOptions,
    /// Whether the link has priority.
    pub link: Option<bool>,
    pub monitor: Option<(Monitor, Option<Alias>)>,
}

/// What `spawn_request` tells its caller.
pub struct Replies<'p> {
    pub tag: Term<'p>,
    pub on_success: bool,
    pub on_failure: bool,
}

impl Default for Replies<'_> {
    fn default() -> Self {
        Replies { tag: atom!("spawn_reply").term(), on_success: true, on_failure: true }
    }
}

impl<'p> Replies<'p> {
    pub fn accept(&mut self, option: Opt<'p>) -> Option<()> {
        (self.on_success, self.on_failure) = match option {
            ("reply_tag", Some(tag)) => return set(&mut self.tag, tag),
            ("reply", Some(value)) => match value.as_atom()?.name() {
                "yes" => (true, true),
                "no" => (false, false),
                "success_only" => (true, false),
                "error_only" => (false, true),
                _ => return None,
            },
            _ => return None,
        };
        Some(())
    }
}

impl Plan {
    #[inline]
    pub(crate) fn new() -> Plan {
        let options = *settings::spawn_defaults();
        Plan { options, link: None, monitor: None }
    }

    pub(crate) fn accept(&mut self, option: Opt<'_>) -> Option<()> {
        let heap = &mut self.options.heap;
        let defaults = &settings::spawn_defaults().heap;
        match option {
            ("link", list) => {
                set(&mut self.link, Some(list.map_or(Some(false), sending::priority_option)?))
            }
            ("monitor", list) => {
                set(&mut self.monitor, Some(monitors::parse_options(list.unwrap_or(Term::NIL))?))
            }
            ("priority", Some(value)) => set(&mut self.options.priority, options::priority(value)?),
            ("fullsweep_after", Some(value)) => set(&mut heap.fullsweep_after, count(value)?),
            ("min_heap_size", Some(value)) => {
                set(&mut heap.min_heap_size, rounded_heap_size(value)?.max(defaults.min_heap_size))
            }
            ("min_bin_vheap_size", Some(value)) => {
                let words = rounded_heap_size(value)?.max(defaults.min_bin_vheap_size);
                set(&mut heap.min_bin_vheap_size, words)
            }
            ("max_heap_size", Some(value)) => {
                set(&mut self.options.max_heap_size, options::max_heap_size(value)?)
            }
            ("message_queue_data", Some(value)) => {
                set(&mut self.options.has_off_heap_queue, options::is_off_heap(value)?)
            }
            ("async_dist", Some(value)) => {
                set(&mut self.options.has_async_distribution, value.as_bool()?)
            }
            // Processes are never bound to a scheduler.
            ("scheduler", Some(value)) => (count(value)? <= scheduler::all().len()).then_some(()),
            _ => None,
        }
    }

    pub(crate) fn is_consistent(&self) -> bool {
        let limit = self.options.max_heap_size.words;
        limit == 0 || limit >= self.options.heap.min_heap_size
    }

    /// The process, and the reference of its monitor.
    #[inline]
    fn create(self, cx: &Cx<'_>, start: Start<'_>) -> Bif<(Unstarted, Option<Reference>)> {
        let parent = cx.process();
        let Ok(child) = Unstarted::new(Some(parent), start, &self.options) else {
            logger::report(parent, "Too many processes~n", &[]);
            return Err(Stop::SYSTEM_LIMIT);
        };
        cx.charge(SPAWN_REDUCTIONS);
        if let Some(has_priority) = self.link {
            child.link_to(parent, has_priority);
        }
        child.announce(Some(parent), start, self.link.is_some());
        let monitor =
            self.monitor.map(|(monitor, alias)| child.monitor_from(parent, monitor, alias));
        Ok((child, monitor))
    }

    #[inline]
    fn start(self, cx: &Cx<'_>, start: Option<Start<'_>>) -> Bif<Pid> {
        Ok(self.create(cx, start.or_badarg()?)?.0.start())
    }
}

#[inline]
pub fn call<'p>(module: Term<'p>, function: Term<'p>, arguments: Term<'p>) -> Option<Start<'p>> {
    arguments.list_length()?;
    Some(Start { module: module.as_atom()?, function: function.as_atom()?, arguments })
}

fn spawn<'p>(cx: &Cx<'p>, module: Term<'p>, function: Term<'p>, arguments: Term<'p>) -> Bif<Pid> {
    Plan::new().start(cx, call(module, function, arguments))
}

fn spawn_link<'p>(
    cx: &Cx<'p>,
    module: Term<'p>,
    function: Term<'p>,
    arguments: Term<'p>,
) -> Bif<Pid> {
    Plan { link: Some(false), ..Plan::new() }.start(cx, call(module, function, arguments))
}

fn spawn_system_process<'p>(
    cx: &Cx<'p>,
    module: Term<'p>,
    function: Term<'p>,
    arguments: Term<'p>,
) -> Bif<Pid> {
    let mut plan = Plan::new();
    plan.options.is_system = true;
    plan.start(cx, call(module, function, arguments))
}

fn spawn_opt<'p>(
    cx: &Cx<'p>,
    module: Term<'p>,
    function: Term<'p>,
    arguments: Term<'p>,
    list: Term<'p>,
) -> Bif<Term<'p>> {
    let mut plan = Plan::new();
    options::parse(cx, list, |option| plan.accept(option))?;
    if !plan.is_consistent() {
        return Err(cx.badarg_because(atom!("badopt")));
    }
    let (child, monitor) = plan.create(cx, call(module, function, arguments).or_badarg()?)?;
    let pid = child.start();
    Ok(monitor.map_or(pid.term(), |reference| cx.make((pid, reference))))
}

/// Bad arguments are returned as atoms, for `erlang.erl` to raise. Other failures are replies.
fn spawn_request<'p>(
    cx: &Cx<'p>,
    module: Term<'p>,
    function: Term<'p>,
    arguments: Term<'p>,
    list: Term<'p>,
) -> Bif<Term<'p>> {
    let Some(start) = call(module, function, arguments) else { return Ok(atom!("badarg").term()) };
    if list.list_length().is_none() {
        return Ok(atom!("badopt").term());
    }
    let mut plan = Plan::new();
    let mut replies = Replies::default();
    let mut accept = |option| replies.accept(option).or_else(|| plan.accept(option));
    let refused =
        list.items().filter(|&item| options::option(item).and_then(&mut accept).is_none());
    let created = match refused.count() == 0 && plan.is_consistent() {
        true => plan.create(cx, start).map_err(|_| atom!("system_limit")),
        false => Err(atom!("badopt")),
    };
    let monitor = created.as_ref().ok().and_then(|(_, monitor)| *monitor);
    let request = cx.reference(monitor.unwrap_or_else(Reference::unique));
    let reply =
        |outcome: Atom, detail: Term<'p>| cx.send_to_self((replies.tag, request, outcome, detail));
    match created {
        Ok((child, _)) => {
            if replies.on_success {
                reply(atom!("ok"), child.process().pid().term());
            }
            child.start();
        }
        Err(reason) if replies.on_failure => reply(atom!("error"), reason.term()),
        Err(_) => {}
    }
    Ok(request)
}

/// A request to this node is answered at once, so only one to another can be outstanding.
fn abandon<'p>(cx: &Cx<'p>, request: Term<'p>) -> Bif<bool> {
    let abandon =
        |request: Reference| beamc_vm::remote::get().abandon_spawn(cx.process(), request.id);
    request.is_reference().then(|| request.as_reference().is_some_and(abandon)).or_badarg()
}
