//! `process_info` and `process_display`.

use beamc_term::{Atom, Heap, OwnedTerm, Term, atom};
use beamc_vm::process::{Frame, Monitored, Status};
use beamc_vm::remote::Relation;
use beamc_vm::{
    Bif, Cx, Location, OrBadarg, Peer, Process, Stopped, names, remote, signal, tracing,
};

use crate::flags::Flags;
use crate::options;
use crate::processes::{ask, local_pid};

beamc_vm::natives! {
    "erlang" {
        "process_info"/1 => default_info,
        "process_info"/2 => info,
    }
    "erts_internal" { "process_display"/2 => display }
}

/// The caller itself, or a process that it has stopped.
#[derive(Clone, Copy)]
enum Subject<'a, 'p> {
    Caller(&'a Cx<'p>),
    Other(&'a Stopped<'a>),
}

impl<'a> Subject<'a, '_> {
    fn process(self) -> &'a Process {
        match self {
            Subject::Caller(cx) => cx.process(),
            Subject::Other(stopped) => stopped,
        }
    }

    fn locations(self, depth: usize) -> Vec<Location> {
        match self {
            Subject::Caller(cx) => cx.locations(depth),
            Subject::Other(stopped) => stopped.locations(depth),
        }
    }

    fn status(self) -> Atom {
        let Subject::Other(stopped) = self else { return atom!("running") };
        match stopped.status() {
            Status::Running => atom!("running"),
            Status::Runnable => atom!("runnable"),
            Status::Waiting => atom!("waiting"),
            Status::Suspended => atom!("suspended"),
        }
    }

    /// A sensitive process shows nothing of its data.
    fn shown(self) -> Option<&'a Process> {
        Some(self.process()).filter(|process| !process.is_sensitive())
    }
}

type Getter = for<'h> fn(&'h Heap, Subject<'_, '_>) -> Term<'h>;

enum Item {
    Named(Atom, Getter),
    DictionaryKey(OwnedTerm),
}

enum Query {
    One(Item),
    List(Vec<Item>),
    /// As a list, without the name of a process that has none.
    Default(Vec<Item>),
}

fn getter(name: Atom) -> Option<Getter> {
    Some(match name.name() {
        "async_dist" => |_, s| s.process().has_async_distribution.get().into(),
        "backtrace" => |heap, s| heap.binary(backtrace(s).as_bytes()),
        "binary" => |heap, s| {
            let buffers = s.process().heap().buffers();
            heap.list(buffers.map(|buffer| (buffer.address, buffer.bytes, buffer.count)))
        },
        "catchlevel" => |heap, s| match s {
            Subject::Caller(cx) => heap.make(cx.catch_level()),
            Subject::Other(stopped) => heap.make(stopped.catch_level()),
        },
        "current_function" => |heap, s| current(s).map_or(UNDEFINED, |at| at.function_term(heap)),
        "current_location" => |heap, s| current(s).map_or(UNDEFINED, |at| heap.make(&at)),
        "current_stacktrace" => |heap, s| heap.list(&s.locations(beamc_vm::backtrace_depth())),
        "dictionary" => dictionary,
        "error_handler" => |_, s| s.process().error_handler().term(),
        "fullsweep_after" => |heap, s| heap.make(s.process().heap_settings().fullsweep_after),
        "garbage_collection" => garbage_collection,
        "garbage_collection_info" => |heap, s| heap.make(s.process().collection_info()),
        "group_leader" => |heap, s| s.process().share(s.process().group_leader(), heap),
        "heap_size" => |heap, s| {
            heap.make(s.process().heap().sizes().young_capacity + s.process().stack_words())
        },
        "initial_call" => |heap, s| s.process().initial_call().function_term(heap),
        "label" => |heap, s| dictionary_value(heap, s, atom!("$process_label").term()),
        "last_calls" => {
            |_, s| if Flags::of(s.process()).saved_calls > 0 { Term::NIL } else { Term::FALSE }
        }
        "links" => |heap, s| {
            heap.list_with_tail(
                sorted(s.process().links()),
                heap.make(elsewhere(s, Relation::Links)),
            )
        },
        "max_heap_size" => |heap, s| options::max_heap_size_map(heap, s.process().max_heap_size()),
        "memory" => |heap, s| heap.make(s.process().memory_bytes()),
        "message_queue_data" => {
            |_, s| options::queue_data_name(s.process().has_off_heap_queue.get()).term()
        }
        "message_queue_len" => |heap, s| heap.make(s.process().message_count()),
        "messages" => {
            |heap, s| s.shown().map_or(Term::NIL, |process| heap.make(process.messages(heap)))
        }
        "min_bin_vheap_size" => |heap, s| heap.make(s.process().heap_settings().min_bin_vheap_size),
        "min_heap_size" => |heap, s| heap.make(s.process().heap_settings().min_heap_size),
        "monitored_by" => |heap, s| {
            heap.list_with_tail(
                s.process().monitored_by(heap),
                heap.make(elsewhere(s, Relation::MonitoredBy)),
            )
        },
        "monitors" => monitors,
        "parent" => |heap, s| {
            elsewhere(s, Relation::Parent)
                .pop()
                .map_or(s.process().parent().map_or(UNDEFINED, Term::from), |parent| {
                    heap.adopt(parent)
                })
        },
        "priority" => |_, s| options::priority_name(s.process().priority.get()).term(),
        "priority_messages" => |_, s| s.process().accepts_priority_messages().into(),
        "reductions" => |heap, s| heap.make(s.process().reductions()),
        "registered_name" => {
            |_, s| names::name_of(s.process().pid().into()).map_or(Term::NIL, Atom::term)
        }
        "sequential_trace_token" => |heap, s| tracing::get().token(s.process(), heap),
        "stack_size" => |heap, s| heap.make(s.process().stack_words()),
        "status" => |_, s| s.status().term(),
        "suspending" => |heap, s| {
            let suspended = crate::suspend::suspended_by(s.process()).into_iter();
            heap.list(suspended.map(|(pid, count)| (pid, count, 0)))
        },
        "total_heap_size" => |heap, s| heap.make(s.process().total_heap_words()),
        "trace" => |heap, s| heap.make(tracing::get().flag_bits(s.process().pid())),
        "trap_exit" => |_, s| s.process().traps_exits.get().into(),
        _ => return None,
    })
}

const UNDEFINED: Term<'static> = atom!("undefined").term();

fn sorted<T: Ord>(mut values: Vec<T>) -> Vec<T> {
    values.sort_unstable();
    values
}

fn current(subject: Subject<'_, '_>) -> Option<Location> {
    subject.locations(1).pop()
}

fn dictionary<'h>(heap: &'h Heap, subject: Subject<'_, '_>) -> Term<'h> {
    let Some(process) = subject.shown() else { return Term::NIL };
    let entries = process.dictionary_entries().into_iter();
    heap.list(entries.map(|(key, value)| (process.share(key, heap), process.share(value, heap))))
}

fn dictionary_value<'h>(heap: &'h Heap, subject: Subject<'_, '_>, key: Term<'_>) -> Term<'h> {
    let value = |process: &Process| Some(process.share(process.dictionary_get(key)?, heap));
    subject.shown().and_then(value).unwrap_or(UNDEFINED)
}

fn garbage_collection<'h>(heap: &'h Heap, subject: Subject<'_, '_>) -> Term<'h> {
    let process = subject.process();
    let settings = process.heap_settings();
    heap.make([
        (atom!("max_heap_size"), options::max_heap_size_map(heap, process.max_heap_size())),
        (atom!("min_bin_vheap_size"), heap.make(settings.min_bin_vheap_size)),
        (atom!("min_heap_size"), heap.make(settings.min_heap_size)),
        (atom!("fullsweep_after"), heap.make(settings.fullsweep_after)),
        (atom!("minor_gcs"), heap.make(process.heap().sizes().minor_collections)),
    ])
}

fn monitors<'h>(heap: &'h Heap, subject: Subject<'_, '_>) -> Term<'h> {
    let describe = |(target, name): (Monitored, Option<Atom>)| {
        let (kind, object) = match target {
            Monitored::Peer(Peer::Process(pid)) => (atom!("process"), pid.term()),
            Monitored::Peer(Peer::Port(port)) => (atom!("port"), port.term()),
            Monitored::TimeOffset => (atom!("time_offset"), atom!("clock_service").term()),
            _ => return None,
        };
        Some((kind, name.map_or(object, |name| heap.make((name, remote::node_name())))))
    };
    let remote = elsewhere(subject, Relation::Monitors)
        .into_iter()
        .map(|object| (atom!("process"), heap.adopt(object)));
    heap.list(subject.process().monitors().into_iter().filter_map(describe).chain(remote))
}

/// The relations that a process has on other nodes.
fn elsewhere(subject: Subject<'_, '_>, relation: Relation) -> Vec<OwnedTerm> {
    remote::get().relations(subject.process(), relation)
}

fn backtrace(subject: Subject<'_, '_>) -> String {
    const DEPTH: usize = 10_000;
    match subject {
        _ if subject.shown().is_none() => String::new(),
        Subject::Other(stopped) => Frame::backtrace(stopped.frames().take(DEPTH)),
        Subject::Caller(cx) => {
            Frame::backtrace([Frame { locations: cx.locations(DEPTH), terms: Vec::new() }])
        }
    }
}

impl Item {
    fn parse(term: Term<'_>) -> Option<Item> {
        match term.as_array() {
            Some([tag, key]) if tag == atom!("dictionary") => Some(Item::DictionaryKey(key.into())),
            _ => Item::named(term.as_atom()?),
        }
    }

    fn named(name: Atom) -> Option<Item> {
        Some(Item::Named(name, getter(name)?))
    }

    fn answer<'h>(&self, heap: &'h Heap, subject: Subject<'_, '_>) -> (Term<'h>, Term<'h>) {
        match self {
            Item::Named(name, get) => (name.term(), get(heap, subject)),
            Item::DictionaryKey(key) => {
                (heap.make((atom!("dictionary"), key)), dictionary_value(heap, subject, key.term()))
            }
        }
    }
}

impl Query {
    fn answer<'h>(&self, heap: &'h Heap, subject: Subject<'_, '_>) -> Term<'h> {
        let answer = |item: &Item| item.answer(heap, subject);
        let is_shown =
            |(name, value): &(Term, Term)| *name != atom!("registered_name") || !value.is_nil();
        match self {
            Query::One(item) => {
                Some(answer(item)).filter(is_shown).map_or(Term::NIL, |pair| heap.make(pair))
            }
            Query::List(items) => heap.list(items.iter().map(answer)),
            Query::Default(items) => heap.list(items.iter().map(answer).filter(is_shown)),
        }
    }

    fn run<'p>(self, cx: &Cx<'p>, pid: Term<'p>) -> Bif<Term<'p>> {
        let Some(pid) = local_pid(pid)? else { return Ok(UNDEFINED) };
        cx.charge(2);
        if pid == cx.pid() {
            cx.process().handle_light_signals();
            return Ok(self.answer(cx, Subject::Caller(cx)));
        }
        if let Some(answer) =
            signal::visit_parked(pid, |process| self.answer(cx, Subject::Other(process)))
        {
            return Ok(answer);
        }
        if !beamc_vm::is_alive(pid) {
            return Ok(UNDEFINED);
        }
        Err(cx.await_reply(ask(cx, pid, move |process, heap| {
            process.map_or(UNDEFINED, |process| self.answer(heap, Subject::Other(process)))
        })))
    }
}

fn info<'p>(cx: &Cx<'p>, pid: Term<'p>, items: Term<'p>) -> Bif<Term<'p>> {
    let query = match items.is_list() {
        true => items
            .try_items()
            .map(|item| Item::parse(item.ok()?))
            .collect::<Option<_>>()
            .map(Query::List),
        false => Item::parse(items).map(Query::One),
    };
    query.or_badarg()?.run(cx, pid)
}

fn default_info<'p>(cx: &Cx<'p>, pid: Term<'p>) -> Bif<Term<'p>> {
    let names = [
        atom!("registered_name"),
        atom!("current_function"),
        atom!("initial_call"),
        atom!("status"),
        atom!("message_queue_len"),
        atom!("links"),
        atom!("dictionary"),
        atom!("trap_exit"),
        atom!("error_handler"),
        atom!("priority"),
        atom!("group_leader"),
        atom!("total_heap_size"),
        atom!("heap_size"),
        atom!("stack_size"),
        atom!("reductions"),
        atom!("garbage_collection"),
        atom!("suspending"),
    ];
    Query::Default(names.into_iter().filter_map(Item::named).collect()).run(cx, pid)
}

/// Errors are returned as atoms, for `erlang.erl` to raise.
fn display<'p>(cx: &Cx<'p>, pid: Term<'p>, kind: Term<'p>) -> Bif<Term<'p>> {
    if kind != atom!("backtrace") {
        return Ok(atom!("badopt").term());
    }
    let Some(pid) = pid.as_pid() else { return Ok(atom!("badarg").term()) };
    Ok(cx.make(ask(cx, pid, |process, _| {
        let Some(process) = process else { return atom!("badarg").term() };
        eprint!("{}", backtrace(Subject::Other(process)));
        Term::TRUE
    })))
}
