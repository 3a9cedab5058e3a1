//! The tables that let the runtime walk a module's stack frames and name them.

use beamc_abi::frame_table::{CallSite, Frame, FrameTable, FunctionRecord, NO_FRAME};
use beamc_abi::image::CompiledModule;
use beamc_ir::{FrameId, Variant};
use beamc_llvm::Code;
use object::{Object, ObjectSymbol};
use rustc_hash::FxHashMap;

use super::code::File;
use super::{Unit, unwind};
use crate::Error;
use crate::writer::{Place, Section, Writer, field, put_fields};

const ZSTD_LEVEL: i32 = 15;

pub fn write(
    unit: &Unit<'_>,
    code: &Code,
    file: &File<'_>,
    writer: &mut Writer<'_>,
    descriptor: Place,
) -> Result<(), Error> {
    let encoded = table(unit, code, file)?.encode();
    let mut compressed = Vec::with_capacity(zstd_safe::compress_bound(encoded.len()));
    zstd_safe::compress(&mut compressed, &encoded, ZSTD_LEVEL)
        .map_err(|code| Error::Compression(zstd_safe::get_error_name(code)))?;
    writer.byte_array(field!(descriptor, CompiledModule.frame_table), Section::Frames, &compressed);
    put_fields!(writer, descriptor, CompiledModule { frame_table_size: encoded.len() as u64 });
    Ok(())
}

fn table(unit: &Unit<'_>, code: &Code, file: &File<'_>) -> Result<FrameTable, Error> {
    let defined = file.symbols().filter(|symbol| symbol.is_definition());
    let offsets: FxHashMap<&str, u32> =
        defined.filter_map(|symbol| Some((symbol.name().ok()?, symbol.address() as u32))).collect();
    let mut functions = Vec::with_capacity(code.functions.len());
    for (function, ir) in code.functions.iter().zip(&unit.ir.functions) {
        let missing = || Error::UnexpectedCode(format!("no code for {}", function.symbol));
        functions.push((*offsets.get(&*function.symbol).ok_or_else(missing)?, function, ir));
    }
    functions.sort_by_key(|&(offset, ..)| offset);

    let mut rows = unwind::site_rows(file, unit.target)?;
    // A return address belongs to the last row before it, so a site's further rows add nothing.
    rows.dedup_by_key(|&mut (_, site)| site);
    let mut rows = rows.into_iter().peekable();
    let native_frames = unwind::native_frames(file, unit.target)?;

    let mut tables = Tables::new(unit);
    for (index, &(offset, function, ir)) in functions.iter().enumerate() {
        let native_frame = native_frames.get(&offset);
        let record = FunctionRecord {
            offset,
            frame: tables.frame(Some(function.frame))?,
            native_bytes: native_frame.map_or(0, |frame| frame.bytes),
            return_address_at: native_frame.and_then(|frame| frame.return_address_at).unwrap_or(0),
            recursion_frame: tables.frame(function.recursion_frame)?,
            plain: (ir.name.variant == Variant::Original && !ir.unpacks_result).into(),
        };
        tables.out.functions.push(record);
        let end = functions.get(index + 1).map_or(u32::MAX, |&(offset, ..)| offset);
        while let Some((offset, site)) = rows.next_if(|&(offset, _)| offset < end) {
            if native_frame.is_none() {
                let problem = format!("no unwind table for {}", function.symbol);
                return Err(Error::UnexpectedCode(problem));
            }
            let site = (code.sites.get(site))
                .ok_or_else(|| Error::UnexpectedCode("an unknown call site".into()))?;
            let site = CallSite {
                offset,
                function: index as u32,
                frame: tables.frame(site.frame)?,
                roots: site.roots,
                catches: site.catches.into(),
            };
            tables.out.sites.push(site);
        }
    }
    Ok(tables.out)
}

/// Numbers frames as they are met, which makes neighbours alike and the table compress well.
struct Tables<'a> {
    unit: &'a Unit<'a>,
    out: FrameTable,
    frames: FxHashMap<FrameId, u32>,
    files: FxHashMap<&'a str, u32>,
}

impl<'a> Tables<'a> {
    fn new(unit: &'a Unit<'a>) -> Self {
        // A frame without a location has the empty name at the start.
        let out = FrameTable { file_names: vec![0], ..FrameTable::default() };
        Tables { unit, out, frames: FxHashMap::default(), files: FxHashMap::default() }
    }

    fn frame(&mut self, id: Option<FrameId>) -> Result<u32, Error> {
        let Some(id) = id else { return Ok(NO_FRAME) };
        if let Some(&index) = self.frames.get(&id) {
            return Ok(index);
        }
        let tables = &self.unit.ir.tables;
        let frame = tables.frames[id.index()];
        let frame = Frame {
            module: self.unit.atom(frame.mfa.module)?,
            function: self.unit.atom(frame.mfa.function)?,
            arity: frame.mfa.arity,
            file: frame.location.map_or(0, |location| self.file(tables.text(location.file))),
            line: frame.location.map_or(0, |location| location.line),
            point: frame.point,
            caller: self.frame(frame.caller)?,
        };
        let index = self.out.frames.len() as u32;
        self.out.frames.push(frame);
        self.frames.insert(id, index);
        Ok(index)
    }

    fn file(&mut self, name: &'a str) -> u32 {
        *self.files.entry(name).or_insert_with(|| {
            let offset = self.out.file_names.len() as u32;
            self.out.file_names.extend(name.bytes().chain([0]));
            offset
        })
    }
}
