//! Compiles modules, in parallel and through the cache.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use beamc_image::module::Unit;
use beamc_llvm::Output;
use beamc_stdlib_cache::Cache;

use crate::view::{Keys, View};
use crate::world::{Member, World};
use crate::{Error, Progress, Stage, parallel, trim};

const OBJECT: &str = "module.o";

/// Returns the object of each member, in their order, and how many were not in the cache.
pub fn all(
    world: &World<'_>,
    cache: &Cache,
    progress: &(dyn Fn(Progress<'_>) + Sync),
) -> Result<(Vec<PathBuf>, usize), Error> {
    let keys = Keys::new(world);
    let mut found = parallel::map(&world.members, |member| {
        let key = keys.of(&View::new(world, member));
        (key, cache.get(key.as_bytes()))
    });
    let mut missing: Vec<usize> =
        (0..found.len()).filter(|&index| found[index].1.is_none()).collect();
    // The largest go first, so that no core is left with a long one at the end.
    missing.sort_by_key(|&index| Reverse(world.members[index].summary.code_size));

    let (total, done) = (missing.len(), Mutex::new(0));
    if let Some(&first) = missing.first() {
        progress(Progress { done: 0, total, module: &world.members[first].summary.name });
    }
    let built = parallel::map(&missing, |&index| {
        let member = &world.members[index];
        let entry = cache.get_or_build(found[index].0.as_bytes(), || {
            Ok::<_, Error>(vec![(
                OBJECT.to_owned(),
                with_unit(world, member, |unit| unit.object())?,
            )])
        });
        let mut done = done.lock().unwrap_or_else(PoisonError::into_inner);
        *done += 1;
        progress(Progress { done: *done, total, module: &member.summary.name });
        entry
    });
    for (index, entry) in missing.into_iter().zip(Error::gather(built)?) {
        found[index].1 = Some(entry);
    }
    Ok((found.into_iter().filter_map(|(_, entry)| Some(entry?.path(OBJECT))).collect(), total))
}

pub fn show(world: &World<'_>, member: &Member<'_>, stage: Stage) -> Result<String, Error> {
    let output = match stage {
        Stage::Kept => return trim::explain(member),
        Stage::Ir => return with_unit(world, member, |unit| Ok(unit.ir.to_string())),
        Stage::Llvm => Output::Llvm,
        Stage::Assembly => Output::Assembly,
    };
    with_unit(
        world,
        member,
        |unit| Ok(String::from_utf8_lossy(&unit.listing(output)?).into_owned()),
    )
}

/// Decodes and optimises a module, and hands it to `finish`.
fn with_unit<T>(
    world: &World<'_>,
    member: &Member<'_>,
    finish: impl FnOnce(&Unit<'_>) -> Result<T, beamc_image::Error>,
) -> Result<T, Error> {
    let origin = member.input.origin;
    let source = member.decode()?;
    let ir = beamc_ir::compile(&source, &View::new(world, member))
        .map_err(|error| Error::in_module(origin, error))?;
    finish(&Unit {
        source: &source,
        ir: &ir,
        atoms: &world.atoms,
        target: world.target,
        cpu: world.cpu,
    })
    .map_err(|error| Error::in_module(origin, error))
}
