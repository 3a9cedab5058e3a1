//! The data that the build lays out in an executable. Each field has the same size on every target.

use core::marker::PhantomData;
use core::sync::atomic::AtomicU64;

/// An array somewhere in the executable.
#[repr(C)]
pub struct Array<T> {
    pub address: u64,
    pub length: u64,
    pub of: PhantomData<T>,
}

/// The address of a `T`, or 0.
#[repr(C)]
pub struct Address<T> {
    pub address: u64,
    pub of: PhantomData<T>,
}

#[repr(C)]
pub struct Image {
    /// Open addressing with linear probing from [`atom_home`], which never wraps around. A perfect
    /// hash would take 40% less room, and make comparing atoms a sixth slower.
    pub atom_slots: Array<AtomSlot>,
    /// The name of the atom with rank `r` lies between offsets `r - 1` and `r`.
    pub atom_offsets: Array<u32>,
    pub atom_text: Array<u8>,
    /// Every export that a module defines or names, and every native function. Sorted so that the
    /// exports of one module are adjacent.
    pub exports: Array<Entry>,
    /// Indices into `exports` plus one, or 0. Open addressing with linear probing from
    /// `export_hash % length`; the length is a power of two.
    pub export_index: Array<u32>,
    /// Sorted by the address of their code.
    pub modules: Array<LinkedModule>,
    /// Sorted by path, bytewise. Every directory on the way to a file has a record too.
    pub files: Array<FileRecord>,
    /// What `beamc-launch` needs to start the program, in its own format.
    pub launch: Array<u8>,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct AtomSlot {
    pub number: u32,
    /// Position among the image's atoms in the order of their text, from 1. 0 marks a free slot.
    pub rank: u32,
}

/// The first slot to try. Numbers are hashes, so this spreads them over twice `offset_count` slots.
#[inline]
pub const fn atom_home(number: u32, offset_count: usize) -> usize {
    (number as u64 * offset_count as u64 / (crate::atom::FIRST_DYNAMIC as u64 / 2)) as usize
}

/// Takes atom numbers.
#[inline]
pub const fn export_hash(module: u32, function: u32, arity: u32) -> usize {
    let mixed = ((module as u64) << 34) ^ ((function as u64) << 8) ^ arity as u64;
    ((mixed ^ mixed >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 36) as usize
}

/// Something that can be called: an export, or the code of a fun in one version of a module.
/// Entries are never freed or moved. Loading and purging redirect them.
#[repr(C)]
pub struct Entry {
    /// Where a call jumps: compiled code, or [`crate::symbol::CALL_NATIVE`].
    pub code: AtomicU64,
    /// The [`crate::context::Native`] that `CALL_NATIVE` runs.
    pub native: AtomicU64,
    /// For the use of `native`.
    pub data: AtomicU64,
    /// A boxed fun with no captured values: a header and this entry's own address.
    pub fun: [u64; 2],
    /// Of a fun: the MD5 of its module, which also identifies the version. 0 in an export.
    pub checksum: Address<[u8; 16]>,
    /// Atom numbers. A fun has the name of the function that implements it.
    pub module: u32,
    pub function: u32,
    /// Without the captured values.
    pub arity: u8,
    pub captured: u8,
    /// Of an export: [`ENTRY_BIF`] or [`ENTRY_NIF`], or 0.
    pub flags: u16,
    /// Of a fun: its index and checksum in the module's fun table.
    pub index: u32,
    pub old_unique: u32,
}

/// The export is a BIF: it is native whatever is loaded.
pub const ENTRY_BIF: u16 = 1;
/// The function is a NIF that is built in. It has an entry here even if it is not exported.
pub const ENTRY_NIF: u16 = 2;

/// A module as one program holds it.
#[repr(C)]
pub struct LinkedModule {
    pub compiled: Address<CompiledModule>,
    /// Its .beam file, as an index into the image's files, or `u32::MAX`.
    pub file: u32,
    pub name: u32,
    /// The `MODULE_*` flags.
    pub flags: u64,
    /// A function that a third-party NIF may replace calls the fun in its slot, unless that is 0.
    pub nif_slots: Array<AtomicU64>,
}

pub const MODULE_PRELOADED: u64 = 1;
/// Callers may hold its code inline or call it directly, so it cannot be replaced.
pub const MODULE_SEALED: u64 = 2;
/// It has no `on_load` function, so its exports start out bound.
pub const MODULE_STARTS_LOADED: u64 = 4;

/// A module as the cache holds it.
#[repr(C)]
pub struct CompiledModule {
    pub md5: [u8; 16],
    /// All its machine code.
    pub code: Array<u8>,
    /// Without BIFs. An exported NIF is here: its compiled function runs the entry's `native`.
    pub exports: Array<Binding>,
    pub funs: Array<Binding>,
    /// The code of the `on_load` function, or 0.
    pub on_load: u64,
    /// Its encoded [`crate::frame_table::FrameTable`], compressed with zstd from this many bytes.
    pub frame_table: Array<u8>,
    pub frame_table_size: u64,
}

/// What loading a compiled module stores in an entry's `code`. There are many, so their addresses
/// have 32 bits, which is enough for an executable that is not position-independent.
#[repr(C)]
pub struct Binding {
    /// The address of an [`Entry`].
    pub entry: u32,
    /// 0 if the function is trimmed: see [`crate::symbol::TRIMMED`].
    pub code: u32,
}

#[repr(C)]
pub struct FileRecord {
    /// Absolute, with no trailing slash.
    pub path: Array<u8>,
    /// The files of a bundle all have the same array.
    pub stored: Array<u8>,
    pub size: u64,
    /// As `st_mode`: the type (regular file or directory) and the permissions.
    pub mode: u32,
    /// Among the files of its bundle.
    pub position: u16,
    pub storage: Storage,
}

#[repr(u8)]
#[derive(Clone, Copy)]
pub enum Storage {
    Plain,
    /// With zstd.
    Compressed,
    /// A `beamc_beam_file::bundle` of modules, compressed with zstd.
    Bundle,
}

/// The directory under which the embedded files appear.
pub const EMBEDDED_ROOT: &str = "/$beamc";
