//! The natives of the `zstd` module.

mod library;
mod parameters;

use std::sync::Arc;

use beamc_term::{Atom, Pid, Term, atom};
use beamc_vm::{Bif, Cx, OrBadarg, Stop};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use crate::bytes_of;
use library::{Codec, CompressDictionary, Compressor, DecompressDictionary, Decompressor, Then};

beamc_vm::natives! {
    "zstd" {
        "init_compress_nif"/0 => open::<Compressor>,
        "init_decompress_nif"/0 => open::<Decompressor>,
        "load_compress_dictionary_nif"/2 => load_dictionary::<Compressor>,
        "load_decompress_dictionary_nif"/2 => load_dictionary::<Decompressor>,
        "ref_compress_dictionary_nif"/2 => share_dictionary::<Compressor>,
        "ref_decompress_dictionary_nif"/2 => share_dictionary::<Decompressor>,
        "compress_stream_nif"/3 => stream::<Compressor>,
        "decompress_stream_nif"/3 => stream::<Decompressor>,
        "compress_reset_nif"/1 => reset::<Compressor>,
        "decompress_reset_nif"/1 => reset::<Decompressor>,
        "compress_close_nif"/1 => close::<Compressor>,
        "decompress_close_nif"/1 => close::<Decompressor>,
        "set_compress_parameter_nif"/3 => set_compress_parameter,
        "get_compress_parameter_nif"/2 => get_compress_parameter,
        "set_decompress_parameter_nif"/3 => set_decompress_parameter,
        "get_decompress_parameter_nif"/2 => get_decompress_parameter,
        "set_pledged_src_size_nif"/2 => pledge_size,
        "create_cdict_nif"/2 => new_compress_dictionary,
        "create_ddict_nif"/1 => new_decompress_dictionary,
        "getDictId_fromCDict_nif"/1 => id_of_compress_dictionary,
        "getDictId_fromDDict_nif"/1 => id_of_decompress_dictionary,
        "getDictId_fromDict_nif"/1 => id_of_dictionary,
        "getDictId_fromFrame_nif"/1 => dictionary_id_of_frame,
        "get_frame_header_nif"/1 => frame_header,
    }
}

const OK: Atom = atom!("ok");
/// Room for a whole block, compressed or not.
const OUTPUT_CHUNK: usize = 129 * 1024;
const BYTES_PER_REDUCTION: usize = 100;

struct Context<C> {
    owner: Pid,
    /// `None` once closed.
    codec: Mutex<Option<C>>,
}

fn slot<'p, C: Codec>(cx: &Cx<'p>, context: Term<'p>) -> Bif<MutexGuard<'p, Option<C>>> {
    let context = context.as_resource::<Context<C>>().or_badarg()?;
    match context.codec.lock() {
        closed if closed.is_none() => Err(Stop::BADARG),
        _ if context.owner != cx.pid() => Err(Stop::error(atom!("not_on_controlling_process"))),
        open => Ok(open),
    }
}

fn codec<'p, C: Codec>(cx: &Cx<'p>, context: Term<'p>) -> Bif<MappedMutexGuard<'p, C>> {
    MutexGuard::try_map(slot(cx, context)?, Option::as_mut).ok().or_badarg()
}

fn checked<T>(cx: &Cx<'_>, result: library::Result<T>) -> Bif<T> {
    result.map_err(|error| cx.error((atom!("zstd_error"), cx.heap().binary(error.0))))
}

fn valid<'p, T>(cx: &Cx<'p>, value: Option<T>, complaint: Atom, culprit: Term<'p>) -> Bif<T> {
    value.ok_or_else(|| cx.error((atom!("badarg"), (complaint, culprit))))
}

fn open<'p, C: Codec>(cx: &Cx<'p>) -> Bif<Term<'p>> {
    Ok(cx.heap().resource(Arc::new(Context { owner: cx.pid(), codec: Mutex::new(Some(C::new())) })))
}

fn load_dictionary<'p, C: Codec>(
    cx: &Cx<'p>,
    context: Term<'p>,
    dictionary: Term<'p>,
) -> Bif<Atom> {
    checked(cx, codec::<C>(cx, context)?.load_dictionary(&bytes_of(dictionary)?)).map(|()| OK)
}

fn share_dictionary<'p, C: Codec>(
    cx: &Cx<'p>,
    context: Term<'p>,
    dictionary: Term<'p>,
) -> Bif<Atom> {
    checked(
        cx,
        codec::<C>(cx, context)?.share_dictionary(dictionary.as_resource_arc().or_badarg()?),
    )
    .map(|()| OK)
}

fn stream<'p, C: Codec>(
    cx: &Cx<'p>,
    context: Term<'p>,
    data: Term<'p>,
    then: Term<'p>,
) -> Bif<Term<'p>> {
    // OTP 28 says whether the input is the last, and OTP 29 passes libzstd's own directive.
    let then = match (then.as_bool(), then.as_small()) {
        (Some(false), _) | (_, Some(0)) => Then::Continue,
        (_, Some(1)) => Then::Flush,
        (Some(true), _) | (_, Some(2)) => Then::EndFrame,
        _ => return Err(Stop::BADARG),
    };
    let heap = cx.heap();
    let mut codec = codec::<C>(cx, context)?;
    let bits = data.as_bits().filter(|bits| bits.is_binary()).or_badarg()?;
    let mut output = Vec::with_capacity(OUTPUT_CHUNK);
    let progress =
        checked(cx, codec.run(&bits.bytes(), &mut output, then).inspect_err(|_| codec.reset()))?;
    cx.charge((progress.consumed + output.len()) / BYTES_PER_REDUCTION);
    let more_output = output.len() == output.capacity() && !progress.drained;
    let output = heap.binary(&output);
    Ok(match bits.byte_part(progress.consumed, bits.byte_len() - progress.consumed) {
        Some(rest) if rest.bit_len() > 0 => {
            heap.make((atom!("continue"), heap.slice(rest), output))
        }
        _ if then == Then::Continue => heap.make((atom!("continue"), output)),
        _ if more_output => heap.make((atom!("flush"), output)),
        _ => heap.make((atom!("done"), output)),
    })
}

fn reset<'p, C: Codec>(cx: &Cx<'p>, context: Term<'p>) -> Bif<Atom> {
    codec::<C>(cx, context)?.reset();
    Ok(OK)
}

fn close<'p, C: Codec>(cx: &Cx<'p>, context: Term<'p>) -> Bif<Atom> {
    *slot::<C>(cx, context)? = None;
    Ok(OK)
}

fn set_compress_parameter<'p>(
    cx: &Cx<'p>,
    context: Term<'p>,
    key: Term<'p>,
    value: Term<'p>,
) -> Bif<Atom> {
    let mut compressor = codec::<Compressor>(cx, context)?;
    let (parameter, kind) = valid(cx, parameters::for_compressing(key), atom!("invalid_key"), key)?;
    checked(
        cx,
        compressor.set(parameter, valid(cx, kind.decode(value), atom!("invalid_value"), value)?),
    )
    .map(|()| OK)
}

fn get_compress_parameter<'p>(cx: &Cx<'p>, context: Term<'p>, key: Term<'p>) -> Bif<Term<'p>> {
    let compressor = codec::<Compressor>(cx, context)?;
    let (parameter, kind) = valid(cx, parameters::for_compressing(key), atom!("invalid_key"), key)?;
    kind.encode(checked(cx, compressor.get(parameter))?).or_badarg()
}

fn set_decompress_parameter<'p>(
    cx: &Cx<'p>,
    context: Term<'p>,
    key: Term<'p>,
    value: i32,
) -> Bif<Atom> {
    let mut decompressor = codec::<Decompressor>(cx, context)?;
    checked(
        cx,
        decompressor
            .set(valid(cx, parameters::for_decompressing(key), atom!("invalid_key"), key)?, value),
    )
    .map(|()| OK)
}

fn get_decompress_parameter<'p>(cx: &Cx<'p>, context: Term<'p>, key: Term<'p>) -> Bif<i32> {
    let decompressor = codec::<Decompressor>(cx, context)?;
    checked(
        cx,
        decompressor.get(valid(cx, parameters::for_decompressing(key), atom!("invalid_key"), key)?),
    )
}

fn pledge_size<'p>(cx: &Cx<'p>, context: Term<'p>, size: u64) -> Bif<Atom> {
    checked(cx, codec::<Compressor>(cx, context)?.pledge_size(size)).map(|()| OK)
}

fn new_compress_dictionary<'p>(cx: &Cx<'p>, bytes: Term<'p>, level: i32) -> Bif<Term<'p>> {
    Ok(match CompressDictionary::new(&bytes.as_binary().or_badarg()?, level) {
        Some(dictionary) => cx.heap().resource(Arc::new(dictionary)),
        None => cx.heap().make((atom!("error"), atom!("invalid_compress_dict"))),
    })
}

fn new_decompress_dictionary<'p>(cx: &Cx<'p>, bytes: Term<'p>) -> Bif<Term<'p>> {
    Ok(match DecompressDictionary::new(&bytes.as_binary().or_badarg()?) {
        Some(dictionary) => cx.heap().resource(Arc::new(dictionary)),
        None => cx.heap().make((atom!("error"), atom!("invalid_decompress_dict"))),
    })
}

fn id_of_compress_dictionary<'p>(_cx: &Cx<'p>, dictionary: Term<'p>) -> Bif<u32> {
    dictionary.as_resource().map(CompressDictionary::id).or_badarg()
}

fn id_of_decompress_dictionary<'p>(_cx: &Cx<'p>, dictionary: Term<'p>) -> Bif<u32> {
    dictionary.as_resource().map(DecompressDictionary::id).or_badarg()
}

fn id_of_dictionary<'p>(_cx: &Cx<'p>, dictionary: Term<'p>) -> Bif<u32> {
    Ok(library::id_of_dictionary(&bytes_of(dictionary)?))
}

fn dictionary_id_of_frame<'p>(_cx: &Cx<'p>, frame: Term<'p>) -> Bif<u32> {
    Ok(library::dictionary_id_of_frame(&bytes_of(frame)?))
}

fn frame_header<'p>(cx: &Cx<'p>, frame: Term<'p>) -> Bif<Term<'p>> {
    let heap = cx.heap();
    let header = checked(cx, library::frame_header(&bytes_of(frame)?))?;
    let fields = [
        (
            atom!("frameContentSize"),
            header.content_size.map_or(atom!("undefined").term(), |size| heap.make(size)),
        ),
        (atom!("windowSize"), heap.make(header.window_size)),
        (atom!("blockSizeMax"), heap.make(header.max_block_size)),
        (
            atom!("frameType"),
            heap.make(if header.skippable {
                atom!("ZSTD_skippableFrame")
            } else {
                atom!("ZSTD_frame")
            }),
        ),
        (atom!("headerSize"), heap.make(header.size)),
        (atom!("dictID"), heap.make(header.dictionary_id)),
        (atom!("checksumFlag"), header.has_checksum.into()),
    ];
    Ok(heap.make((OK, heap.map(fields.map(|(key, value)| (key.term(), value))))))
}
