//! The tables that describe a module's stack frames, and the form in which an executable holds them.
//!
//! Few modules ever have their frames walked, so the tables are stored small and expanded on first
//! use. Each is written column by column, as the differences between neighbouring rows in LEB128.
//! That leaves runs and repeats, and the whole is then compressed with zstd. Atom numbers are hashes,
//! whose differences would not compress, so each is written once and rows hold its position.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct FrameTable {
    /// Sorted by offset. Offsets count from the start of the module's code.
    pub functions: Vec<FunctionRecord>,
    /// Sorted by offset.
    pub sites: Vec<CallSite>,
    pub frames: Vec<Frame>,
    /// UTF-8 file names, each ended by NUL.
    pub file_names: Vec<u8>,
}

trait Row: Copy + Default + 'static {
    const COLUMNS: &[Column<Self>];
}

type Column<R> = (fn(&R) -> u32, fn(&mut R, u32));

macro_rules! rows {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)*
        }

        impl Row for $name {
            const COLUMNS: &[Column<Self>] =
                &[$((|row| row.$field as _, |row, value| row.$field = value as _),)*];
        }
    )*};
}

rows! {
    FunctionRecord {
        offset: u32,
        /// Index of the frame that names the function and its first line.
        frame: u32,
        /// At any call, the stack pointer plus this is the caller's stack pointer at its own call.
        native_bytes: u32,
        /// At any call, the function's own return address is this far above the stack pointer.
        return_address_at: u32,
        /// [`NO_FRAME`], unless the function runs its recursion as a loop over the root stack. Then
        /// the last of its roots at every call is a small integer: how many more words it has below
        /// its site's `roots`. If there are any, this frame follows the site's frames in a trace.
        recursion_frame: u32,
        /// 1 if it takes and returns just what the module's function of that name does.
        plain: u8,
    }

    /// A call during which the stack can be walked. A return address `r` belongs to the last site
    /// with `offset < r`.
    CallSite {
        offset: u32,
        /// Index into `functions`.
        function: u32,
        /// Index of the innermost frame that BEAM would show here, or [`NO_FRAME`].
        frame: u32,
        /// How many words the function has on the root stack during the call.
        roots: u16,
        /// 1 if an exception returns here.
        catches: u8,
    }

    /// One line of a stack trace.
    Frame {
        /// Atom numbers.
        module: u32,
        function: u32,
        arity: u8,
        /// Offset into `file_names`.
        file: u32,
        /// 0 if the location is unknown.
        line: u32,
        /// Tells apart the calls in one function. Where BEAM collapses a repeated return address,
        /// the frames have the same function and point.
        point: u32,
        /// The frame of the call that was inlined to get here, or [`NO_FRAME`].
        caller: u32,
    }
}

pub const NO_FRAME: u32 = u32::MAX;

impl FrameTable {
    /// The bytes to compress.
    pub fn encode(&self) -> Vec<u8> {
        let (mut atoms, mut positions) = (Vec::new(), BTreeMap::new());
        let mut frames = self.frames.clone();
        for atom in frames.iter_mut().flat_map(Frame::atoms) {
            *atom = *positions.entry(*atom).or_insert_with(|| {
                atoms.push(atom.to_le_bytes());
                atoms.len() as u32 - 1
            });
        }
        let mut bytes = Vec::new();
        put_rows(&mut bytes, &self.functions);
        put_rows(&mut bytes, &self.sites);
        put_rows(&mut bytes, &frames);
        put(&mut bytes, atoms.len() as u32);
        bytes.extend(atoms.as_flattened());
        bytes.extend(&self.file_names);
        bytes
    }

    /// `None` if the bytes end too soon.
    pub fn decode(mut bytes: &[u8]) -> Option<FrameTable> {
        let (functions, sites) = (take_rows(&mut bytes)?, take_rows(&mut bytes)?);
        let (mut frames, atom_count) = (take_rows::<Frame>(&mut bytes)?, take(&mut bytes)?);
        let (atoms, _) = bytes.split_off(..atom_count as usize * size_of::<u32>())?.as_chunks();
        for atom in frames.iter_mut().flat_map(Frame::atoms) {
            *atom = u32::from_le_bytes(*atoms.get(*atom as usize)?);
        }
        Some(FrameTable { functions, sites, frames, file_names: bytes.to_vec() })
    }
}

impl Frame {
    fn atoms(&mut self) -> [&mut u32; 2] {
        [&mut self.module, &mut self.function]
    }
}

fn put_rows<R: Row>(bytes: &mut Vec<u8>, rows: &[R]) {
    put(bytes, rows.len() as u32);
    for (get, _) in R::COLUMNS {
        let mut previous = 0;
        for value in rows.iter().map(get) {
            put(bytes, value.wrapping_sub(core::mem::replace(&mut previous, value)));
        }
    }
}

fn take_rows<R: Row>(bytes: &mut &[u8]) -> Option<Vec<R>> {
    let mut rows = alloc::vec![R::default(); take(bytes)? as usize];
    for (_, set) in R::COLUMNS {
        let mut value = 0u32;
        for row in &mut rows {
            value = value.wrapping_add(take(bytes)?);
            set(row, value);
        }
    }
    Some(rows)
}

/// The sign goes in the lowest bit, so that a small step down is as short as one up.
fn put(bytes: &mut Vec<u8>, number: u32) {
    let mut rest = number << 1 ^ (number as i32 >> 31) as u32;
    while rest >= 0x80 {
        bytes.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    bytes.push(rest as u8);
}

#[inline]
fn take(bytes: &mut &[u8]) -> Option<u32> {
    let mut all = 0;
    for shift in [0, 7, 14, 21, 28] {
        let byte = *bytes.split_off_first()?;
        all |= u32::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            break;
        }
    }
    Some(all >> 1 ^ (all & 1).wrapping_neg())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_of_any_size_and_sign_survive() {
        let values = [0, NO_FRAME, 63, 64, 1 << 31, 5, (1 << 31) - 1, 1 << 14, NO_FRAME - 1];
        let site = |frame| CallSite { frame, roots: frame as u16, ..CallSite::default() };
        let frame = |line| Frame { line, function: !line, arity: 255, ..Frame::default() };
        let table = FrameTable {
            functions: Vec::new(),
            sites: values.map(site).into(),
            frames: values.map(frame).into(),
            file_names: b"\0a.erl\0".into(),
        };
        let bytes = table.encode();
        assert_eq!(FrameTable::decode(&bytes), Some(table));
        assert_eq!(FrameTable::decode(&bytes[..20]), None);
    }
}
