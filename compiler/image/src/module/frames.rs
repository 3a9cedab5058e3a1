//! The tables that let the runtime walk a module's stack frames and name them.

use beamc_abi::image::{CallSite, CompiledModule, Frame, FunctionRecord, NO_FRAME};
use beamc_ir::{self as ir, FrameId};
use beamc_llvm::Code;
use object::{Object, ObjectSymbol};
use rustc_hash::FxHashMap;

use super::code::File;
use super::{Unit, unwind};
use crate::Error;
use crate::writer::{Place, Section, Writer, field, put_fields};

pub fn write(
    unit: &Unit<'_>,
    code: &Code,
    file: &File<'_>,
    writer: &mut Writer<'_>,
    descriptor: Place,
) -> Result<(), Error> {
    let mut frames = UsedFrames::default();
    let defined = file.symbols().filter(|symbol| symbol.is_definition());
    let offsets: FxHashMap<&str, u32> =
        defined.filter_map(|symbol| Some((symbol.name().ok()?, symbol.address() as u32))).collect();
    let mut functions = Vec::with_capacity(code.functions.len());
    for function in &code.functions {
        let missing = || Error::UnexpectedCode(format!("no code for {}", function.symbol));
        functions.push((*offsets.get(&*function.symbol).ok_or_else(missing)?, function));
    }
    functions.sort_by_key(|&(offset, _)| offset);

    let mut rows = unwind::site_rows(file)?;
    // A return address belongs to the last row before it, so a site's further rows add nothing.
    rows.dedup_by_key(|&mut (_, site)| site);
    let mut has_sites = vec![false; functions.len()];
    writer.array::<CallSite, _>(
        field!(descriptor, CompiledModule.sites),
        Section::Frames,
        rows,
        |writer, place, (offset, site)| {
            let site = code
                .sites
                .get(site)
                .ok_or_else(|| Error::UnexpectedCode("an unknown call site".into()))?;
            let function =
                functions.partition_point(|&(start, _)| start <= offset).saturating_sub(1);
            has_sites[function] = true;
            put_fields!(
                writer,
                place,
                CallSite {
                    offset: offset,
                    function: function as u32,
                    frame: frames.index(site.frame),
                    roots: site.roots,
                    catches: u16::from(site.catches),
                }
            );
            Ok(())
        },
    )?;

    let native_frames = unwind::native_frames(file, unit.target)?;
    let array = field!(descriptor, CompiledModule.functions);
    let functions = functions.into_iter().zip(has_sites);
    writer.array::<FunctionRecord, _>(
        array,
        Section::Frames,
        functions,
        |writer, place, ((offset, function), has_sites)| {
            let (native_bytes, return_address_at) = match native_frames.get(&offset) {
                Some(frame) => (frame.bytes, frame.return_address_at.unwrap_or(0)),
                None if has_sites => {
                    return Err(Error::UnexpectedCode(format!(
                        "no unwind table for {}",
                        function.symbol
                    )));
                }
                None => (0, 0),
            };
            put_fields!(
                writer,
                place,
                FunctionRecord {
                    offset: offset,
                    frame: frames.index(Some(function.frame)),
                    native_bytes: native_bytes,
                    return_address_at: return_address_at,
                    recursion_frame: frames.index(function.recursion_frame),
                }
            );
            Ok(())
        },
    )?;
    frames.write(unit, writer, descriptor)
}

/// The frames that the finished code can show, numbered as they are met.
#[derive(Default)]
struct UsedFrames {
    order: Vec<FrameId>,
    indices: FxHashMap<FrameId, u32>,
}

impl UsedFrames {
    fn index(&mut self, frame: Option<FrameId>) -> u32 {
        let Some(frame) = frame else { return NO_FRAME };
        *self.indices.entry(frame).or_insert_with(|| {
            self.order.push(frame);
            self.order.len() as u32 - 1
        })
    }

    fn write(
        mut self,
        unit: &Unit<'_>,
        writer: &mut Writer<'_>,
        descriptor: Place,
    ) -> Result<(), Error> {
        let tables = &unit.ir.tables;
        // Numbering a frame's caller may add it to the end of the order.
        let mut frames: Vec<(&ir::Frame, u32)> = Vec::new();
        while let Some(id) = self.order.get(frames.len()) {
            let frame = &tables.frames[id.index()];
            frames.push((frame, self.index(frame.caller)));
        }
        // A frame without a location has the empty name at the start.
        let (mut file_names, mut file_offsets) = (vec![0], FxHashMap::default());
        writer.array::<Frame, _>(
            field!(descriptor, CompiledModule.frames),
            Section::Frames,
            frames,
            |writer, place, (frame, caller)| {
                let file = frame.location.map_or(0, |location| {
                    *file_offsets.entry(location.file).or_insert_with(|| {
                        let offset = file_names.len() as u32;
                        file_names.extend(tables.text(location.file).bytes().chain([0]));
                        offset
                    })
                });
                put_fields!(
                    writer,
                    place,
                    Frame {
                        module: unit.atom(frame.mfa.module)?,
                        function: unit.atom(frame.mfa.function)?,
                        arity: u32::from(frame.mfa.arity),
                        file: file,
                        line: frame.location.map_or(0, |location| location.line),
                        point: frame.point,
                        caller: caller,
                    }
                );
                Ok(())
            },
        )?;
        writer.byte_array(
            field!(descriptor, CompiledModule.file_names),
            Section::Frames,
            &file_names,
        );
        Ok(())
    }
}
