//! Native records: the `records` module, and the instructions that compiled code does not inline.

use beamc_term::{Atom, Definition, Map, Record, Term, atom};
use beamc_vm::{Bif, Counted, Cx, FromTerm, OrBadarg, Stop, instructions, natives};

use crate::table;

natives! {
    "records" {
        "create"/4 => create,
        "get"/2 => get,
        "get_definition"/2 => get_definition,
        "get_field_names"/1 => get_field_names,
        "get_module"/1 => get_module,
        "get_name"/1 => get_name,
        "is_exported"/1 => is_exported,
        "update"/4 => update,
    }
}

instructions! {
    "record_create" => create_declared,
    "record_create_exported" => create_exported,
    "record_update" => update_fields,
    "record_field" => field,
    "record_is_named" => is_named,
    "record_is_accessible" => is_accessible,
}

/// Stands for a record of any name.
const ANY_NAME: Atom = atom!("_");

/// See [`beamc_abi::record`].
#[derive(Clone, Copy)]
struct Declaration<'h> {
    definition: Definition<'h>,
    defaults: Map<'h>,
}

impl<'p> FromTerm<'p> for Declaration<'p> {
    fn from_term(term: Term<'p>) -> Option<Self> {
        let [definition, defaults] = term.as_array()?;
        Some(Declaration { definition: Definition::of(definition)?, defaults: defaults.as_map()? })
    }
}

/// In the current version of the module. It is a literal, so it outlasts the calling native.
fn declared<'p>(module: Atom, name: Atom) -> Option<Declaration<'p>> {
    let table = table::read();
    let all = table.get(&module)?.current.as_ref()?.records().items();
    all.filter_map(Declaration::from_term).find(|each| each.definition.name() == name)
}

#[cold]
fn bad_record<'p>(cx: &Cx<'p>, term: Term<'p>) -> Stop {
    cx.error((atom!("badrecord"), term))
}

#[cold]
fn field_error<'p>(cx: &Cx<'p>, reason: Atom, of: Definition<'p>, field: Term<'p>) -> Stop {
    cx.error((reason, ((of.module(), of.name()), field)))
}

fn checked<'p>(cx: &Cx<'p>, term: Term<'p>) -> Bif<Record<'p>> {
    term.as_record().ok_or_else(|| bad_record(cx, term))
}

fn checked_map<'p>(cx: &Cx<'p>, term: Term<'p>) -> Bif<Map<'p>> {
    term.as_map().ok_or_else(|| cx.error((atom!("badmap"), term)))
}

fn create<'p>(
    cx: &Cx<'p>,
    module: Term<'p>,
    name: Term<'p>,
    pairs: Term<'p>,
    options: Term<'p>,
) -> Bif<Term<'p>> {
    let id = module.as_atom().zip(name.as_atom()).ok_or_else(|| bad_record(cx, name))?;
    let options = Some(checked_map(cx, options)?).filter(|options| options.len() == 1);
    let is_exported = options.and_then(|all| all.get(atom!("is_exported").term())?.as_bool());
    let is_exported = is_exported.or_badarg()?;
    let (mut fields, mut values) = (Vec::new(), Vec::new());
    for pair in Vec::<Term>::from_term(pairs).or_badarg()? {
        let [field, value] = pair.as_array().or_badarg()?;
        fields.push(field.as_atom().ok_or_else(|| cx.error((atom!("badfield"), (id, field))))?);
        values.push(value);
    }
    cx.charge(fields.len());
    if fields.iter().collect::<std::collections::HashSet<_>>().len() < fields.len() {
        return Err(Stop::BADARG);
    } else if fields.len() > Definition::MAX_FIELDS {
        return Err(Stop::SYSTEM_LIMIT);
    }
    let definition = Definition::new(cx.heap(), id.0, id.1, is_exported, &fields);
    Ok(definition.instance(cx.heap(), |position| values[position]))
}

fn get<'p>(_: &Cx<'p>, field: Term<'p>, record: Term<'p>) -> Bif<Term<'p>> {
    record.as_record().and_then(|record| record.get(field)).or_badarg()
}

fn get_definition<'p>(cx: &Cx<'p>, module: Atom, name: Atom) -> Bif<(Map<'p>, Term<'p>)> {
    let Declaration { definition, defaults } = declared(module, name).or_badarg()?;
    let describe = |&field| defaults.get(field).map_or(field, |default| cx.make((field, default)));
    let options = [(atom!("is_exported").term(), definition.is_exported().into())];
    Ok((cx.heap().map(options), cx.list(definition.fields().iter().map(describe))))
}

fn get_field_names<'p>(cx: &Cx<'p>, record: Term<'p>) -> Bif<&'p [Term<'p>]> {
    Ok(checked(cx, record)?.definition().fields())
}

fn get_module<'p>(_: &Cx<'p>, record: Term<'p>) -> Bif<Term<'p>> {
    Ok(record.as_record().or_badarg()?.definition().module())
}

fn get_name<'p>(_: &Cx<'p>, record: Term<'p>) -> Bif<Term<'p>> {
    Ok(record.as_record().or_badarg()?.definition().name())
}

fn is_exported<'p>(cx: &Cx<'p>, record: Term<'p>) -> Bif<bool> {
    Ok(checked(cx, record)?.definition().is_exported())
}

fn update<'p>(
    cx: &Cx<'p>,
    record: Term<'p>,
    module: Term<'p>,
    name: Term<'p>,
    values: Term<'p>,
) -> Bif<Term<'p>> {
    let record = checked(cx, record)?;
    let definition = record.definition();
    if name != ANY_NAME && (definition.module(), definition.name()) != (module, name) {
        return Err(bad_record(cx, name));
    }
    let updated = record.update(cx.heap(), checked_map(cx, values)?.iter());
    updated.map_err(|field| field_error(cx, atom!("badfield"), definition, field))
}

fn create_declared<'p>(
    cx: &Cx<'p>,
    Declaration { definition, defaults }: Declaration<'p>,
    Counted(pairs): Counted<'p, 2>,
) -> Bif<Term<'p>> {
    if let Some(&[unknown, _]) = pairs.iter().find(|pair| definition.position(pair[0]).is_none()) {
        return Err(field_error(cx, atom!("badfield"), definition, unknown));
    }
    let mut missing = None;
    let record = definition.instance(cx.heap(), |position| {
        let field = definition.fields()[position];
        let given = pairs.iter().rfind(|pair| pair[0] == field).map(|pair| pair[1]);
        given.or_else(|| defaults.get(field)).unwrap_or_else(|| *missing.get_or_insert(field))
    });
    missing.map_or(Ok(record), |field| Err(field_error(cx, atom!("novalue"), definition, field)))
}

fn create_exported<'p>(cx: &Cx<'p>, id: Term<'p>, pairs: Counted<'p, 2>) -> Bif<Term<'p>> {
    let found =
        id.as_array().and_then(|[module, name]| declared(module.as_atom()?, name.as_atom()?));
    let exported = found.filter(|found| found.definition.is_exported());
    create_declared(cx, exported.ok_or_else(|| bad_record(cx, id))?, pairs)
}

fn update_fields<'p>(
    cx: &Cx<'p>,
    record: Term<'p>,
    Counted(pairs): Counted<'p, 2>,
) -> Bif<Term<'p>> {
    let record = checked(cx, record)?;
    let updated = record.update(cx.heap(), pairs.iter().map(|&[field, value]| (field, value)));
    updated.map_err(|field| field_error(cx, atom!("badfield"), record.definition(), field))
}

fn field<'p>(cx: &Cx<'p>, term: Term<'p>, id: Term<'p>, field: Term<'p>) -> Bif<Term<'p>> {
    let record = checked(cx, term)?;
    let definition = record.definition();
    let fits = match id.as_array() {
        Some(id) => definition.is_exported() && [definition.module(), definition.name()] == id,
        None => id == definition.name() || id == ANY_NAME || id.is_nil(),
    };
    if !fits {
        return Err(bad_record(cx, term));
    }
    record.get(field).ok_or_else(|| field_error(cx, atom!("badfield"), definition, field))
}

fn is_named<'p>(_: &Cx<'p>, term: Term<'p>, module: Atom, name: Atom) -> Bif<bool> {
    term.as_record().or_badarg()?.definition().is(module, name).then_some(true).or_badarg()
}

fn is_accessible<'p>(_: &Cx<'p>, term: Term<'p>, module: Term<'p>) -> Bif<bool> {
    let definition = term.as_record().or_badarg()?.definition();
    (definition.is_exported() || definition.module() == module).then_some(true).or_badarg()
}
