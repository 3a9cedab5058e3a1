//! Creating, naming, owning and deleting tables.

use beamc_ets::{Access, Concurrency, Error, Heir, Kind, Options, Protection, Result, with_table};
use beamc_term::{Atom, OwnedTerm, Reference, Term, atom};
use beamc_vm::{Bif, Cx, OrBadarg};

use super::{one_or_many, raise, reading, writing};

beamc_vm::natives! {
    "ets" {
        "new"/2 => new,
        "delete"/1 => delete,
        "rename"/2 => rename,
        "give_away"/3 => give_away,
        "setopts"/2 => set_options,
        "safe_fixtable"/2 => fix,
        "internal_request_all"/0 => request_all,
    }
}

#[derive(Default)]
struct Request {
    options: Options,
    protection: Protection,
    heir: Option<Heir>,
    decentralized_counters: Option<bool>,
}

impl Request {
    fn add(&mut self, option: Term<'_>) -> Option<()> {
        let options = &mut self.options;
        if let Some(flag) = option.as_atom() {
            match flag.name() {
                // These are the defaults, and do not undo an earlier option.
                "set" | "protected" => {}
                "ordered_set" => options.kind = Kind::OrderedSet,
                "bag" => options.kind = Kind::Bag,
                "duplicate_bag" => options.kind = Kind::DuplicateBag,
                "named_table" => options.named = true,
                "compressed" => options.compressed = true,
                _ => self.protection = protection(option)?,
            }
            return Some(());
        }
        let (name, values) = option.as_tuple()?.split_first()?;
        match (name.as_atom()?.name(), values) {
            ("keypos", [position]) => {
                options.key_index = usize::try_from(position.as_small()? - 1).ok()?
            }
            ("heir", _) => self.heir = heir(values)?,
            ("read_concurrency", [value]) => options.read_concurrency = value.as_bool()?,
            ("write_concurrency", [value]) if *value == atom!("auto") => {
                options.write_concurrency = Concurrency::Auto
            }
            ("write_concurrency", [value]) => {
                options.write_concurrency =
                    if value.as_bool()? { Concurrency::On } else { Concurrency::Off }
            }
            ("decentralized_counters", [value]) => {
                self.decentralized_counters = Some(value.as_bool()?)
            }
            _ => return None,
        }
        Some(())
    }

    fn settled_options(&self) -> Options {
        let mut options = self.options;
        if self.protection == Protection::Private {
            (options.read_concurrency, options.write_concurrency) = (false, Concurrency::Off);
        }
        let usual =
            options.kind == Kind::OrderedSet || options.write_concurrency == Concurrency::Auto;
        options.decentralized_counters = options.write_concurrency != Concurrency::Off
            && self.decentralized_counters.unwrap_or(usual);
        options
    }
}

fn protection(name: Term<'_>) -> Option<Protection> {
    match name.as_atom()?.name() {
        "private" => Some(Protection::Private),
        "protected" => Some(Protection::Protected),
        "public" => Some(Protection::Public),
        _ => None,
    }
}

fn heir(values: &[Term<'_>]) -> Option<Option<Heir>> {
    match values {
        [none] if *none == atom!("none") => Some(None),
        [pid] | [pid, _] => Some(Some(Heir {
            pid: pid.as_pid()?,
            data: values.get(1).map(|&data| OwnedTerm::lasting(data)),
        })),
        _ => None,
    }
}

fn new<'p>(cx: &Cx<'p>, name: Atom, options: Term<'p>) -> Bif<Term<'p>> {
    let mut request = Request::default();
    options.try_items().try_for_each(|option| request.add(option.ok()?)).or_badarg()?;
    let options = request.settled_options();
    let table = beamc_ets::create(name, cx.process(), request.protection, request.heir, options);
    Ok(table.map_err(|error| raise(cx, error))?.handle(cx.heap()))
}

fn delete<'p>(cx: &Cx<'p>, table: Term<'p>) -> Bif<bool> {
    let table = writing(cx, table, |table| Ok(table.clone()))?;
    cx.charge(table.size());
    beamc_ets::delete(&table).map(|()| true).map_err(|error| raise(cx, error))
}

fn rename<'p>(cx: &Cx<'p>, table: Term<'p>, name: Term<'p>) -> Bif<Term<'p>> {
    writing(cx, table, |table| {
        beamc_ets::rename(table, name.as_atom().ok_or(Error::BadArgument)?)?;
        Ok(table.handle(cx.heap()))
    })
}

fn give_away<'p>(cx: &Cx<'p>, table: Term<'p>, to: Term<'p>, gift: Term<'p>) -> Bif<bool> {
    let table = with_table(table, Access::Write(cx.pid()), |table| Ok(table.clone()));
    let given = table.and_then(|table| {
        beamc_ets::give_away(&table, cx.pid(), to.as_pid().ok_or(Error::BadArgument)?, gift)
    });
    given.map(|()| true).map_err(|error| raise(cx, error))
}

fn set_options<'p>(cx: &Cx<'p>, table: Term<'p>, options: Term<'p>) -> Bif<bool> {
    writing(cx, table, |table| {
        let (mut new_heir, mut new_protection) = (None, None);
        let mut add = |option: Result<Term<'_>>| {
            let (name, values) = option.ok()?.as_tuple()?.split_first()?;
            match (name.as_atom()?.name(), values) {
                ("heir", _) if new_heir.is_none() => new_heir = Some(heir(values)?),
                ("protection", [value]) if new_protection.is_none() => {
                    new_protection = Some(protection(*value)?)
                }
                _ => return None,
            }
            Some(())
        };
        if one_or_many(options).try_for_each(&mut add).is_none() || table.owner() != cx.pid() {
            return Err(Error::BadArgument);
        }
        if let Some(heir) = new_heir {
            table.set_heir(heir);
        }
        if let Some(protection) = new_protection {
            table.set_protection(protection);
        }
        Ok(true)
    })
}

fn fix<'p>(cx: &Cx<'p>, table: Term<'p>, fixed: Term<'p>) -> Bif<bool> {
    reading(cx, table, |table| {
        match fixed.as_bool().ok_or(Error::BadArgument)? {
            true => table.fix(cx.pid(), beamc_vm::time::monotonic()),
            false => table.unfix(cx.pid()),
        }
        Ok(true)
    })
}

/// `ets:all/0` waits for one answer from each scheduler.
fn request_all<'p>(cx: &Cx<'p>) -> Bif<Term<'p>> {
    let heap = cx.heap();
    let request = heap.reference(Reference::unique());
    let mut tables = heap.list(beamc_ets::all().iter().map(|table| table.handle(heap)));
    for _ in 0..beamc_vm::scheduler::all().len() {
        cx.send(cx.pid(), heap.tuple(&[request, std::mem::replace(&mut tables, Term::NIL)]));
    }
    Ok(request)
}
