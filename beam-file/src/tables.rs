//! The chunks that are plain tables: atoms, imports, exports, lambdas and lines.

use crate::cursor::{Cursor, tag};
use crate::error::Problem;
use crate::{AtomIndex, Container, Error, Import, Location};

const MAX_ATOM_CHARACTERS: usize = 255;

/// An export or a lambda, before its label is resolved to a function.
pub(crate) struct Entry {
    pub name: AtomIndex,
    pub arity: u8,
    pub label: u32,
}

pub(crate) struct LambdaEntry {
    pub entry: Entry,
    pub index: u32,
    pub free_count: u8,
    pub old_uniq: u32,
}

#[derive(Default)]
pub(crate) struct Lines {
    pub files: Vec<String>,
    pub locations: Vec<Location>,
}

impl Container<'_> {
    /// The name and arity of each export.
    pub fn exports(&self) -> Result<Vec<(String, u8)>, Error> {
        let atoms = self.read("AtU8", atoms)?;
        let exports = self.read("ExpT", |chunk| exports(chunk, &atoms))?;
        Ok(exports.iter().map(|it| (atoms[it.name.index()].clone(), it.arity)).collect())
    }

    pub(crate) fn read<'s, T>(
        &'s self,
        name: &'static str,
        read: impl FnOnce(&mut Cursor<'s>) -> Result<T, Problem>,
    ) -> Result<T, Error> {
        read(&mut Cursor(self.required(name)?)).map_err(Error::in_chunk(name))
    }

    pub(crate) fn read_optional<'s, T: Default>(
        &'s self,
        name: &'static str,
        read: impl FnOnce(&mut Cursor<'s>) -> Result<T, Problem>,
    ) -> Result<T, Error> {
        if self.chunk(name).is_some() { self.read(name, read) } else { Ok(T::default()) }
    }
}

pub(crate) struct AtomCount {
    count: u32,
    /// The format since OTP 28, whose lengths may exceed a byte.
    pub has_long_names: bool,
}

pub(crate) fn atom_count(chunk: &mut Cursor<'_>) -> Result<AtomCount, Problem> {
    let count = chunk.u32()? as i32;
    Ok(AtomCount { count: count.unsigned_abs(), has_long_names: count < 0 })
}

/// Never empty: the first is the module's name.
pub(crate) fn atoms(chunk: &mut Cursor<'_>) -> Result<Vec<String>, Problem> {
    let AtomCount { count, has_long_names } = atom_count(chunk)?;
    if count == 0 {
        return Err("no module name");
    }
    chunk.repeat(count, |entry| {
        let len = if has_long_names { entry.unsigned()? } else { usize::from(entry.u8()?) };
        let name = entry.text(len)?;
        if len > MAX_ATOM_CHARACTERS && name.chars().count() > MAX_ATOM_CHARACTERS {
            return Err("an atom that is too long");
        }
        Ok(name.to_owned())
    })
}

pub(crate) fn imports(chunk: &mut Cursor<'_>, atoms: &[String]) -> Result<Vec<Import>, Problem> {
    chunk.table(|row| {
        Ok(Import {
            module: atom(row.u32()?, atoms)?,
            function: atom(row.u32()?, atoms)?,
            arity: arity(row)?,
        })
    })
}

pub(crate) fn exports(chunk: &mut Cursor<'_>, atoms: &[String]) -> Result<Vec<Entry>, Problem> {
    chunk.table(|row| entry(row, atoms))
}

pub(crate) fn lambdas(
    chunk: &mut Cursor<'_>,
    atoms: &[String],
) -> Result<Vec<LambdaEntry>, Problem> {
    chunk.table(|row| {
        Ok(LambdaEntry {
            entry: entry(row, atoms)?,
            index: row.u32()?,
            free_count: arity(row)?,
            old_uniq: row.u32()?,
        })
    })
}

pub(crate) struct LineCounts {
    pub locations: u32,
    files: u32,
}

/// `None` if the table is of an unknown version.
pub(crate) fn line_counts(chunk: &mut Cursor<'_>) -> Result<Option<LineCounts>, Problem> {
    if chunk.u32()? != 0 {
        return Ok(None);
    }
    let (_flags, _instructions) = (chunk.u32()?, chunk.u32()?);
    Ok(Some(LineCounts { locations: chunk.u32()?, files: chunk.u32()? }))
}

/// The file names here exclude file 0, which is named after the module.
pub(crate) fn lines(chunk: &mut Cursor<'_>) -> Result<Lines, Problem> {
    let Some(counts) = line_counts(chunk)? else { return Ok(Lines::default()) };
    let mut file = 0;
    let locations = chunk.repeat(counts.locations, |item| {
        loop {
            match item.compact()? {
                (tag::ATOM, number) => file = number.narrow()?,
                (tag::INTEGER, line) if file <= counts.files => {
                    return Ok(Location { file, line: line.narrow()? });
                }
                _ => return Err("a bad location"),
            }
        }
    })?;
    let files = chunk.repeat(counts.files, |item| {
        let len = item.u16()?;
        item.text(len.into()).map(str::to_owned)
    })?;
    Ok(Lines { files, locations })
}

/// The file numbers atoms from one.
#[inline]
pub(crate) fn atom(number: u32, atoms: &[String]) -> Result<AtomIndex, Problem> {
    number
        .checked_sub(1)
        .filter(|&index| (index as usize) < atoms.len())
        .map(AtomIndex)
        .ok_or("an unknown atom")
}

fn entry(row: &mut Cursor<'_>, atoms: &[String]) -> Result<Entry, Problem> {
    Ok(Entry { name: atom(row.u32()?, atoms)?, arity: arity(row)?, label: row.u32()? })
}

fn arity(row: &mut Cursor<'_>) -> Result<u8, Problem> {
    row.u32()?.try_into().map_err(|_| "an arity above 255")
}
