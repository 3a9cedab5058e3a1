//! What one module may assume about the rest of the program.
//!
//! The optimiser learns about other modules only through a [`View`], and the cache key is a hash of
//! that same view. An object can therefore never rest on something that its key leaves out.

use std::collections::BTreeSet;

use beamc_abi::Release;
use beamc_beam_file as beam;
use beamc_ir::{Goal, LIBRARIES, Program};

use crate::seldom_run::is_seldom_run;
use crate::trim::Kept;
use crate::world::{FunctionName, Member, World, compiler_atoms};

pub struct View<'a> {
    release: Release,
    /// The module itself, and then the libraries whose code it may copy.
    sources: Vec<&'a Member<'a>>,
    direct: BTreeSet<FunctionName<'a>>,
}

impl<'a> View<'a> {
    pub fn new(world: &'a World<'a>, member: &'a Member<'a>) -> View<'a> {
        let mut view =
            View { release: world.release, sources: vec![member], direct: BTreeSet::new() };
        let mut read = 0;
        while let Some(&source) = view.sources.get(read) {
            read += 1;
            for name @ (module, ..) in
                source.compiled_references().into_iter().filter(|&name| world.binds_directly(name))
            {
                view.direct.insert(name);
                if LIBRARIES.contains(&module) && view.source(module).is_none() {
                    view.sources.extend(world.member(module));
                }
            }
        }
        view
    }

    fn source(&self, name: &str) -> Option<&'a Member<'a>> {
        self.sources.iter().copied().find(|source| source.summary.name == name)
    }
}

impl Program for View<'_> {
    fn release(&self) -> Release {
        self.release
    }

    fn binds_directly(&self, module: &str, function: &str, arity: u8) -> bool {
        let direct: &BTreeSet<FunctionName<'_>> = &self.direct;
        direct.contains(&(module, function, arity))
    }

    fn trims(&self, function: beam::FunctionIndex) -> bool {
        self.sources[0].kept.as_ref().is_some_and(|kept| !kept.has(function))
    }

    fn goal(&self) -> Goal {
        let member = self.sources[0];
        let is_seldom_run = !member.input.own && is_seldom_run(&member.summary.name);
        if is_seldom_run { Goal::Size } else { Goal::Speed }
    }

    fn library(&self, module: &str) -> Option<&beam::Module> {
        self.sources[1..].iter().find(|source| source.summary.name == module)?.as_library()
    }
}

/// Makes the cache keys of one program's modules.
pub struct Keys<'a> {
    world: &'a World<'a>,
    /// Has taken in what all the keys share.
    common: blake3::Hasher,
}

impl<'a> Keys<'a> {
    pub fn new(world: &'a World<'a>) -> Keys<'a> {
        let mut common = blake3::Hasher::new_derive_key("beamc module object");
        add_text(&mut common, env!("BEAMC_COMPILER_FINGERPRINT"));
        add_text(&mut common, world.target.name());
        if let Some(cpu) = world.cpu {
            add_text(&mut common, cpu);
        }
        common.update(&[world.release as u8]);
        add_displaced(&mut common, world, compiler_atoms(world.release));
        Keys { world, common }
    }

    pub fn of(&self, view: &View<'_>) -> blake3::Hash {
        let mut key = self.common.clone();
        key.update(&[view.goal() as u8]);
        key.update(&(view.sources.len() as u64).to_le_bytes());
        for source in &view.sources {
            key.update(source.digest.as_bytes());
            add_displaced(&mut key, self.world, source.summary.atoms.iter().map(String::as_str));
        }
        if let Some(flags) = view.sources[0].kept.as_ref().map(Kept::flags) {
            key.update(b"trimmed").update(&(flags.len() as u64).to_le_bytes()).update(&flags);
        }
        for &(module, function, arity) in &view.direct {
            add_text(&mut key, module);
            add_text(&mut key, function);
            key.update(&[arity]);
        }
        key.finalize()
    }
}

fn add_displaced<'a>(
    key: &mut blake3::Hasher,
    world: &World<'_>,
    atoms: impl Iterator<Item = &'a str>,
) {
    let displaced: Vec<_> =
        atoms.filter_map(|name| Some((name, world.atoms.displaced(name)?))).collect();
    key.update(&(displaced.len() as u64).to_le_bytes());
    for (name, number) in displaced {
        add_text(key, name);
        key.update(&number.to_le_bytes());
    }
}

fn add_text(key: &mut blake3::Hasher, text: &str) {
    key.update(&(text.len() as u64).to_le_bytes()).update(text.as_bytes());
}
