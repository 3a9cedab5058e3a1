//! Questions about modules and .beam files.

use std::borrow::Cow;
use std::sync::atomic::Ordering;

use beamc_abi::image::{ENTRY_BIF, ENTRY_NIF, Entry, MODULE_PRELOADED};
use beamc_beam_file::Container;
use beamc_term::external::Decoder;
use beamc_term::{Atom, Term, atom};
use beamc_vm::code::{self, Funs, image};
use beamc_vm::{Bif, Cx, OrBadarg, Stop, natives};

use crate::table;
use crate::version::Version;

natives! {
    "erlang" {
        "module_loaded"/1 => module_loaded,
        "loaded"/0 => loaded,
        "pre_loaded"/0 => pre_loaded,
        "function_exported"/3 => function_exported,
        "is_builtin"/3 => is_builtin,
        "get_module_info"/1 => module_info,
        "get_module_info"/2 => module_info_item,
    }
    "erts_internal" {
        "beamfile_chunk"/2 => beamfile_chunk,
        "beamfile_module_md5"/1 => beamfile_module_md5,
    }
}

fn module_loaded(_: &Cx<'_>, module: Atom) -> Bif<bool> {
    // Nearly every module has this export, which can be read without a lock.
    let has_module_info =
        code::export(module, atom!("module_info"), 0).is_some_and(code::is_defined);
    Ok(has_module_info || table::current(module).is_some())
}

fn loaded<'p>(cx: &Cx<'p>) -> Bif<Term<'p>> {
    let table = table::read();
    let present = table.iter().filter(|(_, has)| has.current.is_some() || has.old.is_some());
    let mut names: Vec<Atom> = present.map(|(&name, _)| name).collect();
    // Any fixed order will do, and erl_init calls this at every start.
    names.sort_unstable_by_key(|name| name.number());
    Ok(cx.list(names))
}

fn pre_loaded<'p>(cx: &Cx<'p>) -> Bif<Term<'p>> {
    let preloaded = image::modules().iter().filter(|linked| linked.flags & MODULE_PRELOADED != 0);
    Ok(cx.list(preloaded.map(|linked| Atom::from_number(linked.name))))
}

fn entry(module: Atom, function: Atom, arity: Term<'_>) -> Bif<Option<&'static Entry>> {
    let arity = u8::try_from(arity.as_small().or_badarg()?);
    Ok(arity.ok().and_then(|arity| code::export(module, function, arity)))
}

fn function_exported(_: &Cx<'_>, module: Atom, function: Atom, arity: Term<'_>) -> Bif<bool> {
    Ok(entry(module, function, arity)?.is_some_and(|entry| match entry.flags & ENTRY_NIF {
        0 => code::is_defined(entry),
        // A NIF always has its native, but has code only if a loaded module exports it.
        _ => entry.code.load(Ordering::Acquire) != code::call_native_address(),
    }))
}

fn is_builtin(_: &Cx<'_>, module: Atom, function: Atom, arity: Term<'_>) -> Bif<bool> {
    Ok(entry(module, function, arity)?.is_some_and(|entry| entry.flags & ENTRY_BIF != 0))
}

fn module_info<'p>(cx: &Cx<'p>, module: Atom) -> Bif<Term<'p>> {
    let version = table::current(module).or_badarg()?;
    let keys =
        [atom!("module"), atom!("exports"), atom!("attributes"), atom!("compile"), atom!("md5")];
    let items = keys.into_iter().map(|key| Ok((key, item(cx, &version, key)?)));
    Ok(cx.list(items.collect::<Bif<Vec<_>>>()?))
}

fn module_info_item<'p>(cx: &Cx<'p>, module: Atom, key: Atom) -> Bif<Term<'p>> {
    item(cx, &*table::current(module).or_badarg()?, key)
}

fn item<'p>(cx: &Cx<'p>, version: &Version, key: Atom) -> Bif<Term<'p>> {
    let decode = |bytes: &[u8]| match bytes {
        [] => Ok(Term::NIL),
        _ => Decoder::new(cx.heap(), &Funs).decode(bytes).map(|(term, _)| term).or_badarg(),
    };
    let is_nif = |&(name, arity): &(Atom, u8)| {
        version.is_compiled()
            && code::export(version.name, name, arity)
                .is_some_and(|entry| entry.flags & ENTRY_NIF != 0)
    };
    Ok(match key.name() {
        "module" => version.name.term(),
        "md5" => cx.binary(&version.md5),
        "exports" => cx.make(&version.info().exports[..]),
        "attributes" => decode(&version.info().attributes)?,
        "compile" => decode(&version.info().compile)?,
        "functions" => cx.list(version.functions()),
        "nifs" => {
            let built_in = version.functions().into_iter().filter(is_nif);
            cx.list(built_in.chain(crate::nifs::replaced(version)))
        }
        // These two are about HiPE, which OTP no longer has.
        "native" => Term::FALSE,
        "native_addresses" => Term::NIL,
        _ => return Err(Stop::BADARG),
    })
}

fn beamfile_chunk<'p>(cx: &Cx<'p>, file: Cow<'p, [u8]>, name: Vec<u8>) -> Bif<Term<'p>> {
    let name = <[u8; 4]>::try_from(name).or_badarg()?;
    let chunk = Container::open(&file).ok().and_then(|file| Some(cx.binary(file.chunk(name)?)));
    Ok(chunk.unwrap_or(atom!("undefined").term()))
}

fn beamfile_module_md5<'p>(cx: &Cx<'p>, file: Cow<'p, [u8]>) -> Bif<Term<'p>> {
    let md5 = Container::open(&file).and_then(|file| file.md5());
    Ok(md5.map_or(atom!("undefined").term(), |md5| cx.binary(&md5)))
}
