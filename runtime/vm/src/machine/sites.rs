//! From addresses in compiled code to what the compiler recorded about them.

use std::cell::Cell;
use std::sync::{LazyLock, OnceLock};

use beamc_abi::frame_table::{Frame, FrameTable, NO_FRAME};
use beamc_abi::image::LinkedModule;

use crate::code::image::{self, elements};
use crate::collections::mix;

static TABLES: LazyLock<Box<[OnceLock<Box<FrameTable>>]>> =
    LazyLock::new(|| image::modules().iter().map(|_| OnceLock::new()).collect());

/// The table of the module with this index among the image's.
#[inline]
pub fn table(module: usize) -> &'static FrameTable {
    TABLES[module].get_or_init(|| expand(&image::modules()[module]))
}

#[cold]
fn expand(module: &LinkedModule) -> Box<FrameTable> {
    let compiled = image::compiled(module);
    let mut encoded = Vec::with_capacity(compiled.frame_table_size as usize);
    let size = zstd_safe::decompress(&mut encoded, elements(&compiled.frame_table));
    Box::new(size.ok().and_then(|_| FrameTable::decode(&encoded)).expect("a damaged frame table"))
}

/// A frame, and those of the calls that were inlined to reach it.
#[derive(Clone, Copy, Default)]
pub struct Chain {
    /// Indices among the image's modules, and among that module's frames.
    pub module: u32,
    pub first: u32,
    /// With repeated frames counted once.
    pub length: u32,
    pub first_point: u64,
    pub last_point: u64,
}

impl Chain {
    pub fn new(module: u32, first: u32) -> Chain {
        let mut chain = Chain { module, first, ..Chain::default() };
        for point in frames(module, first).map(point_of) {
            if chain.length == 0 {
                chain.first_point = point;
            }
            chain.length += u32::from(point != chain.last_point);
            chain.last_point = point;
        }
        chain
    }
}

/// The frames of a chain, innermost first.
pub fn frames(module: u32, first: u32) -> impl Iterator<Item = &'static Frame> {
    let module = module as usize;
    let all = if module < TABLES.len() { &table(module).frames[..] } else { &[] };
    std::iter::successors(all.get(first as usize), |frame| all.get(frame.caller as usize))
}

/// The same for the frames that BEAM would give one return address, and never 0.
pub fn point_of(frame: &Frame) -> u64 {
    let join = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
    mix(mix(join(frame.module, frame.function)) ^ join(frame.arity.into(), frame.point)) | 1
}

/// What the walker needs to know about one call.
#[derive(Clone, Copy, Default)]
pub struct Site {
    return_address: u64,
    pub frames: Chain,
    pub recursion_frame: u32,
    pub native_bytes: u32,
    pub return_address_at: u32,
    pub roots: u16,
    pub catches: bool,
}

const CACHE_LENGTH: usize = 512;

/// Recently met sites, so that an exception costs no searching.
#[derive(Clone, Copy)]
pub struct SiteCache(&'static [Cell<Site>; CACHE_LENGTH]);

impl SiteCache {
    #[inline]
    pub fn of_this_thread() -> SiteCache {
        thread_local! {
            static CACHE: Cell<Option<SiteCache>> = const { Cell::new(None) };
        }
        CACHE.get().unwrap_or_else(|| {
            // Threads that run processes last as long as the program.
            let cache = SiteCache(Box::leak(Box::new(std::array::from_fn(|_| Cell::default()))));
            CACHE.set(Some(cache));
            cache
        })
    }

    #[inline]
    pub fn site(self, return_address: u64) -> Site {
        let cell = &self.0[(return_address ^ return_address >> 9) as usize % CACHE_LENGTH];
        if cell.get().return_address != return_address {
            cell.set(search(return_address));
        }
        cell.get()
    }
}

#[cold]
fn search(return_address: u64) -> Site {
    let found = module_at(return_address.wrapping_sub(1)).and_then(|(index, _, offset)| {
        let FrameTable { sites, functions, .. } = table(index);
        let site = sites[..sites.partition_point(|site| site.offset <= offset)].last()?;
        let function = functions[site.function as usize];
        Some(Site {
            return_address,
            frames: Chain::new(index as u32, site.frame),
            recursion_frame: function.recursion_frame,
            native_bytes: function.native_bytes,
            return_address_at: function.return_address_at,
            roots: site.roots,
            catches: site.catches != 0,
        })
    });
    found.unwrap_or_else(|| panic!("damaged stack: no call returns to {return_address:#x}"))
}

/// The module whose code includes `address`, with its index and the offset of the address.
pub fn module_at(address: u64) -> Option<(usize, &'static LinkedModule, u32)> {
    let modules = image::modules();
    let after = modules.partition_point(|module| image::compiled(module).code.address <= address);
    let module = &modules[after.checked_sub(1)?];
    let code = &image::compiled(module).code;
    let offset = address - code.address;
    (offset < code.length).then_some((after - 1, module, offset as u32))
}

/// The module and frame indices of the function whose code includes `address`.
pub fn function_at(address: u64) -> Option<(u32, u32)> {
    let (index, _, offset) = module_at(address)?;
    let functions = &table(index).functions;
    let function = functions[..functions.partition_point(|f| f.offset <= offset)].last()?;
    (function.frame != NO_FRAME).then_some((index as u32, function.frame))
}
