//! Finding processes, and having them do small things.

use beamc_term::{Atom, Collection, Heap, OwnedTerm, Pid, Reference, Term, atom};
use beamc_vm::process::table;
use beamc_vm::scheduler::SLICE_REDUCTIONS;
use beamc_vm::{Bif, Cx, OrBadarg, Stop, Stopped, remote, signal};

use crate::options::count;
use crate::system;

beamc_vm::natives! {
    "erlang" {
        "bump_reductions"/1 => bump_reductions,
        "group_leader"/0 => group_leader,
        "hibernate"/0 => hibernate,
        "is_process_alive"/1 => is_alive,
        "processes"/0 => processes,
        "self"/0 => own_pid,
        "yield"/0 => give_way,
    }
    "erts_internal" {
        "garbage_collect"/1 => garbage_collect,
        "group_leader"/2 => set_own_group_leader,
        "group_leader"/3 => set_group_leader,
        "is_process_alive"/2 => reply_whether_alive,
        "is_process_executing_dirty"/1 => is_executing_dirty,
        "is_system_process"/1 => is_system_process,
        "processes_next"/1 => processes_next,
        "request_system_task"/3 => request_task,
        "request_system_task"/4 => request_task_for,
    }
}

/// Has the process, once it is stopped, send the caller `{Reference, Answer}`.
pub fn ask<Answer>(cx: &Cx<'_>, pid: Pid, answer: Answer) -> Reference
where
    Answer: for<'h> FnOnce(Option<&mut Stopped<'_>>, &'h Heap) -> Term<'h> + Send + 'static,
{
    let reference = Reference::unique();
    ask_with(cx.pid(), reference, pid, answer);
    reference
}

fn ask_with<Answer>(asker: Pid, reference: Reference, pid: Pid, answer: Answer)
where
    Answer: for<'h> FnOnce(Option<&mut Stopped<'_>>, &'h Heap) -> Term<'h> + Send + 'static,
{
    beamc_vm::visit(pid, move |process| {
        let reply = OwnedTerm::build(|heap| heap.make((reference, answer(process, heap))));
        beamc_vm::send_owned(asker, reply);
    });
}

/// `None` for a pid of an earlier incarnation of this node, whose process is certainly dead.
pub fn local_pid(term: Term<'_>) -> Bif<Option<Pid>> {
    match term.as_external_pid() {
        Some(old) if old.node.name == remote::node_name() => Ok(None),
        _ => term.as_pid().map(Some).or_badarg(),
    }
}

fn own_pid(cx: &Cx<'_>) -> Bif<Pid> {
    Ok(cx.pid())
}

fn processes(cx: &Cx<'_>) -> Bif<Vec<Pid>> {
    let mut pids: Vec<Pid> = table::pids().collect();
    pids.sort_unstable();
    cx.charge(pids.len());
    Ok(pids)
}

fn processes_next<'p>(cx: &Cx<'p>, part: Term<'p>) -> Bif<Term<'p>> {
    let part = count(part).filter(|&part| part <= table::limit()).or_badarg()?;
    Ok(table::part(part).map_or(atom!("none").term(), |pids| cx.make((part + 1, cx.list(pids)))))
}

fn is_alive<'p>(cx: &Cx<'p>, pid: Term<'p>) -> Bif<bool> {
    let Some(pid) = local_pid(pid)? else { return Ok(false) };
    if pid != cx.pid() && table::has_exit_pending(pid) {
        return Err(cx.call(atom!("erts_internal"), atom!("is_process_alive"), &[pid.term()]));
    }
    Ok(beamc_vm::is_alive(pid))
}

fn reply_whether_alive(cx: &Cx<'_>, pid: Pid, reference: Reference) -> Bif<Atom> {
    ask_with(cx.pid(), reference, pid, |process, _| process.is_some().into());
    Ok(atom!("ok"))
}

fn is_system_process(cx: &Cx<'_>, pid: Pid) -> Bif<bool> {
    let is_system =
        |process: Option<&mut Stopped>| process.is_some_and(|process| process.is_system());
    Err(cx.await_reply(ask(cx, pid, move |process, _| is_system(process).into())))
}

/// A native that runs long keeps its thread, so no process is ever on a dirty scheduler.
fn is_executing_dirty(_: &Cx<'_>, _: Pid) -> Bif<bool> {
    Ok(false)
}

fn group_leader<'p>(cx: &Cx<'p>) -> Bif<Term<'p>> {
    Ok(cx.process().group_leader())
}

/// `false` asks `erlang.erl` to go on with [`set_group_leader`].
fn set_own_group_leader<'p>(cx: &Cx<'p>, leader: Term<'p>, pid: Term<'p>) -> Bif<Atom> {
    if !leader.is_pid() || !pid.is_pid() {
        return Ok(atom!("badarg"));
    }
    if pid == cx.pid().term() {
        cx.process().set_group_leader(leader);
    } else if pid.as_pid().is_none() && remote::get().set_group_leader(cx, leader, pid).is_err() {
        return Ok(atom!("badarg"));
    }
    Ok((pid == cx.pid().term() || pid.as_pid().is_none()).into())
}

fn set_group_leader<'p>(
    cx: &Cx<'p>,
    leader: Term<'p>,
    pid: Pid,
    reference: Reference,
) -> Bif<Atom> {
    let leader = leader.is_pid().then(|| OwnedTerm::lasting(leader)).or_badarg()?;
    ask_with(cx.pid(), reference, pid, move |process, _| match process {
        Some(process) => {
            process.set_group_leader(leader.term());
            Term::TRUE
        }
        None => atom!("badarg").term(),
    });
    Ok(atom!("ok"))
}

fn bump_reductions<'p>(cx: &Cx<'p>, reductions: Term<'p>) -> Bif<bool> {
    cx.charge(count(reductions).or_badarg()?.min(SLICE_REDUCTIONS as usize));
    Ok(true)
}

fn give_way(cx: &Cx<'_>) -> Bif<bool> {
    Err(cx.give_way(true))
}

fn hibernate(cx: &Cx<'_>) -> Bif<Atom> {
    Err(cx.hibernate())
}

fn collection(kind: Term<'_>) -> Bif<Collection> {
    match kind.as_atom().map(Atom::name) {
        Some("major") => Ok(Collection::Major),
        Some("minor") => Ok(Collection::Minor),
        _ => Err(Stop::BADARG),
    }
}

fn garbage_collect<'p>(cx: &Cx<'p>, kind: Term<'p>) -> Bif<bool> {
    Err(cx.collect_garbage(collection(kind)?, true))
}

fn request_task<'p>(cx: &Cx<'p>, pid: Term<'p>, priority: Atom, task: Task<'p>) -> Bif<Atom> {
    request_task_for(cx, cx.pid(), pid, priority, task)
}

/// The operation, the identity of the request, and the operation's argument.
type Task<'p> = (Atom, Term<'p>, Term<'p>);

/// Tasks run in the order of signals, whatever their priority.
fn request_task_for<'p>(
    _: &Cx<'p>,
    requester: Pid,
    pid: Term<'p>,
    _priority: Atom,
    (operation, request, argument): Task<'p>,
) -> Bif<Atom> {
    let run: Box<dyn FnOnce(&mut Stopped) -> bool + Send> = match operation.name() {
        "garbage_collect" => {
            let kind = collection(argument)?;
            Box::new(move |process| {
                process.collect(kind);
                true
            })
        }
        "check_process_code" => {
            let module = argument.as_atom().or_badarg()?;
            Box::new(move |process| (system::services().runs_old_code)(process, module))
        }
        _ => return Err(Stop::BADARG),
    };
    let request = OwnedTerm::lasting(request);
    let reply = move |result: bool| {
        signal::send_with(requester, |heap| heap.make((operation, request, result)))
    };
    match local_pid(pid)? {
        Some(pid) => beamc_vm::visit(pid, move |process| reply(process.is_some_and(run))),
        None => reply(false),
    }
    Ok(atom!("ok"))
}
