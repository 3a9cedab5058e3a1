//! Selecting by pattern or match specification.

use std::sync::Arc;

use beamc_ets::match_spec::{Compiled, Dialect, Machine, Program, Rejection};
use beamc_ets::{Cursor, Direction, Error, Kind, Result, Scan, Table};
use beamc_term::{Atom, Term, atom};
use beamc_vm::{Bif, Cx, OrBadarg, Stop};

use super::{END_OF_TABLE, reading, writing};

beamc_vm::natives! {
    "ets" {
        "match"/1 => resume,
        "match"/2 => match_all,
        "match"/3 => match_some,
        "match_object"/1 => resume,
        "match_object"/2 => match_all_objects,
        "match_object"/3 => match_some_objects,
        "select"/1 => resume,
        "select"/2 => select_all,
        "select"/3 => select_some,
        "select_reverse"/1 => resume,
        "select_reverse"/2 => select_all_reversed,
        "select_reverse"/3 => select_some_reversed,
        "select_count"/2 => select_count,
        "select_replace"/2 => select_replace,
        "internal_select_delete"/2 => select_delete,
        "match_spec_compile"/1 => compile,
        "is_compiled_ms"/1 => is_compiled,
        "match_spec_run_r"/3 => run_reversed,
    }
    "erlang" {
        "match_spec_test"/3 => test,
    }
}

fn refusal(rejection: Rejection) -> Error {
    if rejection.too_deep { Error::SystemLimit } else { Error::BadArgument }
}

fn program(specification: Term<'_>) -> Result<Program<'_>> {
    if specification.is_nil() {
        Ok(Program::empty())
    } else {
        Program::compile(specification, Dialect::Table).map_err(refusal)
    }
}

fn scan<'p: 'a, 'a, T>(
    cx: &Cx<'p>,
    table: &'a Table,
    program: &'a Program<'a>,
    work: impl FnOnce(&mut Scan<'p, 'a>) -> T,
) -> T {
    let mut scan = table.scan(cx.heap(), program, cx.pid());
    let result = work(&mut scan);
    cx.charge(scan.visited);
    result
}

fn all<'p>(
    cx: &Cx<'p>,
    table: Term<'p>,
    program: Result<Program<'p>>,
    direction: Direction,
) -> Bif<Vec<Term<'p>>> {
    reading(cx, table, |table| {
        Ok(scan(cx, table, &program?, |scan| {
            scan.resume(Cursor::Start, direction).select(usize::MAX).results
        }))
    })
}

fn match_all<'p>(cx: &Cx<'p>, table: Term<'p>, pattern: Term<'p>) -> Bif<Vec<Term<'p>>> {
    all(cx, table, Program::from_pattern(pattern, false).map_err(refusal), Direction::Forward)
}

fn match_all_objects<'p>(cx: &Cx<'p>, table: Term<'p>, pattern: Term<'p>) -> Bif<Vec<Term<'p>>> {
    all(cx, table, Program::from_pattern(pattern, true).map_err(refusal), Direction::Forward)
}

fn select_all<'p>(cx: &Cx<'p>, table: Term<'p>, specification: Term<'p>) -> Bif<Vec<Term<'p>>> {
    all(cx, table, program(specification), Direction::Forward)
}

fn select_all_reversed<'p>(
    cx: &Cx<'p>,
    table: Term<'p>,
    specification: Term<'p>,
) -> Bif<Vec<Term<'p>>> {
    all(cx, table, program(specification), Direction::Backward)
}

fn select_count<'p>(cx: &Cx<'p>, table: Term<'p>, specification: Term<'p>) -> Bif<usize> {
    reading(cx, table, |table| Ok(scan(cx, table, &program(specification)?, |scan| scan.count())))
}

fn select_delete<'p>(cx: &Cx<'p>, table: Term<'p>, specification: Term<'p>) -> Bif<usize> {
    writing(cx, table, |table| Ok(scan(cx, table, &program(specification)?, |scan| scan.delete())))
}

fn select_replace<'p>(cx: &Cx<'p>, table: Term<'p>, specification: Term<'p>) -> Bif<usize> {
    writing(cx, table, |table| scan(cx, table, &program(specification)?, |scan| scan.replace()))
}

fn match_some<'p>(
    cx: &Cx<'p>,
    table: Term<'p>,
    pattern: Term<'p>,
    limit: Term<'p>,
) -> Bif<Term<'p>> {
    select_some(cx, table, specification_for(cx, pattern, atom!("$$")), limit)
}

fn match_some_objects<'p>(
    cx: &Cx<'p>,
    table: Term<'p>,
    pattern: Term<'p>,
    limit: Term<'p>,
) -> Bif<Term<'p>> {
    select_some(cx, table, specification_for(cx, pattern, atom!("$_")), limit)
}

fn specification_for<'p>(cx: &Cx<'p>, pattern: Term<'p>, result: Atom) -> Term<'p> {
    cx.heap().make([(pattern, Term::NIL, [result])])
}

fn select_some<'p>(
    cx: &Cx<'p>,
    table: Term<'p>,
    specification: Term<'p>,
    limit: Term<'p>,
) -> Bif<Term<'p>> {
    first_page(cx, table, specification, limit, Direction::Forward)
}

fn select_some_reversed<'p>(
    cx: &Cx<'p>,
    table: Term<'p>,
    specification: Term<'p>,
    limit: Term<'p>,
) -> Bif<Term<'p>> {
    first_page(cx, table, specification, limit, Direction::Backward)
}

fn first_page<'p>(
    cx: &Cx<'p>,
    table: Term<'p>,
    specification: Term<'p>,
    limit: Term<'p>,
    direction: Direction,
) -> Bif<Term<'p>> {
    reading(cx, table, |found| {
        let limit = limit.as_int().filter(|&limit| limit > 0).ok_or(Error::BadArgument)?;
        if specification.is_nil() {
            return Ok(END_OF_TABLE);
        }
        let compiled =
            cx.heap().resource(Arc::new(Compiled::compile(specification).map_err(refusal)?));
        Continuation {
            table,
            cursor: Cursor::Start,
            direction,
            limit,
            compiled,
            waiting: Term::NIL,
        }
        .next_page(cx, found)
    })
}

fn resume<'p>(cx: &Cx<'p>, continuation: Term<'p>) -> Bif<Term<'p>> {
    if continuation == END_OF_TABLE {
        return Ok(END_OF_TABLE);
    }
    let table = *continuation.as_tuple().and_then(<[_]>::first).or_badarg()?;
    reading(cx, table, |table| {
        Continuation::parse(continuation, table).ok_or(Error::BadArgument)?.next_page(cx, table)
    })
}

/// As a term it has one of the two shapes that `ets:repair_continuation/2` knows.
struct Continuation<'p> {
    table: Term<'p>,
    cursor: Cursor<'p>,
    direction: Direction,
    limit: usize,
    compiled: Term<'p>,
    /// Results that did not fit in the last page.
    waiting: Term<'p>,
}

impl<'p> Continuation<'p> {
    fn parse(term: Term<'p>, table: &Table) -> Option<Continuation<'p>> {
        if table.options.kind == Kind::OrderedSet {
            let [table, key, _, limit, compiled, waiting, _, reverse] = term.as_array()?;
            let direction =
                if reverse.as_small()? == 0 { Direction::Forward } else { Direction::Backward };
            Some(Continuation {
                table,
                cursor: Cursor::After(key),
                direction,
                limit: limit.as_int()?,
                compiled,
                waiting,
            })
        } else {
            let [table, position, limit, compiled, waiting, _] = term.as_array()?;
            let cursor = u64::try_from(position.as_small()?).map_or(Cursor::End, Cursor::At);
            Some(Continuation {
                table,
                cursor,
                direction: Direction::Forward,
                limit: limit.as_int()?,
                compiled,
                waiting,
            })
        }
    }

    fn next_page(self, cx: &Cx<'p>, table: &Table) -> Result<Term<'p>> {
        let Continuation { cursor, limit, compiled, .. } = self;
        let heap = cx.heap();
        let program = compiled.as_resource::<Compiled>().ok_or(Error::BadArgument)?.program();
        let mut waiting = self.waiting.items();
        let mut results: Vec<_> = waiting.by_ref().take(limit).collect();
        results.reverse();
        let mut page = scan(cx, table, program, |scan| {
            scan.resume(cursor, self.direction).select(limit - results.len())
        });
        // As on BEAM, the newest objects of a key come in its first page. Elixir relies on that.
        let surplus = (results.len() + page.results.len()).saturating_sub(limit);
        let waiting = heap.list_with_tail(page.results.drain(..surplus).rev(), waiting.rest());
        results.extend(page.results);
        if results.is_empty() {
            return Ok(END_OF_TABLE);
        }
        let hashed = |position: i64| heap.make((self.table, position, limit, compiled, waiting, 0));
        let reverse = i64::from(self.direction == Direction::Backward);
        let continuation = match page.next {
            Cursor::After(key) => {
                heap.make((self.table, key, Term::NIL, limit, compiled, waiting, 0, reverse))
            }
            Cursor::At(position) => hashed(position as i64),
            Cursor::Start | Cursor::End if waiting.is_nil() => END_OF_TABLE,
            Cursor::Start | Cursor::End => hashed(-1),
        };
        Ok(heap.make((results, continuation)))
    }
}

fn compile<'p>(cx: &Cx<'p>, specification: Term<'p>) -> Bif<Term<'p>> {
    let compiled = Compiled::compile(specification)
        .map_err(|rejection| super::raise(cx, refusal(rejection)))?;
    Ok(cx.heap().resource(Arc::new(compiled)))
}

fn is_compiled<'p>(_cx: &Cx<'p>, term: Term<'p>) -> Bif<bool> {
    Ok(term.as_resource::<Compiled>().is_some())
}

fn run_reversed<'p>(
    cx: &Cx<'p>,
    objects: Term<'p>,
    compiled: Term<'p>,
    mut results: Term<'p>,
) -> Bif<Term<'p>> {
    let heap = cx.heap();
    let mut machine =
        Machine::new(compiled.as_resource::<Compiled>().or_badarg()?.program(), heap, cx.pid());
    for object in objects.try_items() {
        let object = object.ok().or_badarg()?;
        cx.charge(1);
        if let Some(result) = machine.run(object) {
            // Constants belong to the compiled specification, which may not live as long.
            results = heap.cons(
                if result.raw() == object.raw() { object } else { heap.copy(result) },
                results,
            );
        }
    }
    Ok(results)
}

fn test<'p>(
    cx: &Cx<'p>,
    object: Term<'p>,
    specification: Term<'p>,
    dialect: Atom,
) -> Bif<Term<'p>> {
    let heap = cx.heap();
    let dialect = match dialect.name() {
        "table" => Dialect::Table,
        "trace" if object.is_list() => Dialect::Call,
        _ => return Err(Stop::BADARG),
    };
    let program = match Program::compile(specification, dialect) {
        Ok(program) => program,
        Err(rejection) => {
            let errors = heap.list(
                rejection.messages.iter().map(|message| (atom!("error"), heap.string(message))),
            );
            return Ok(heap.make((atom!("error"), errors)));
        }
    };
    let mut machine = Machine::new(&program, heap, cx.pid());
    let result = match (machine.run(object), dialect) {
        (None, _) => Term::FALSE,
        (Some(result), Dialect::Table) => result,
        (Some(_), _) => machine.trace.message.unwrap_or(Term::TRUE),
    };
    let flags = [
        (machine.trace.return_trace, atom!("return_trace")),
        (machine.trace.exception_trace, atom!("exception_trace")),
    ];
    let flags = heap.list(flags.into_iter().filter_map(|(set, flag)| set.then_some(flag)));
    Ok(heap.make((atom!("ok"), heap.copy(result), flags, Term::NIL)))
}
