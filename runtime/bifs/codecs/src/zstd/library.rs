//! libzstd behind safe types.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::Arc;

use zstd_sys::*;
pub use zstd_sys::{ZSTD_cParameter as CompressParameter, ZSTD_dParameter as DecompressParameter};

/// libzstd's description of what went wrong.
pub struct Error(pub &'static [u8]);

pub type Result<T> = std::result::Result<T, Error>;

fn check(code: usize) -> Result<usize> {
    // SAFETY: both accept any number, and the names are static strings.
    unsafe {
        if ZSTD_isError(code) == 0 {
            Ok(code)
        } else {
            Err(Error(CStr::from_ptr(ZSTD_getErrorName(code)).to_bytes()))
        }
    }
}

/// Defines the owner of one of libzstd's objects.
macro_rules! owner {
    ($name:ident, $raw:ty, $free:ident) => {
        pub struct $name(NonNull<$raw>);

        // SAFETY: the object is tied to no thread.
        unsafe impl Send for $name {}
        // SAFETY: it is changed only through `&mut`.
        unsafe impl Sync for $name {}

        impl Drop for $name {
            fn drop(&mut self) {
                // SAFETY: the object is owned by this value.
                unsafe { $free(self.0.as_ptr()) };
            }
        }
    };
}

owner!(CompressDictionary, ZSTD_CDict, ZSTD_freeCDict);
owner!(DecompressDictionary, ZSTD_DDict, ZSTD_freeDDict);
owner!(CompressContext, ZSTD_CCtx, ZSTD_freeCCtx);
owner!(DecompressContext, ZSTD_DCtx, ZSTD_freeDCtx);

impl CompressDictionary {
    pub fn new(bytes: &[u8], level: i32) -> Option<Self> {
        // SAFETY: the bytes are copied, and the default allocator is used.
        let raw = unsafe {
            ZSTD_createCDict_advanced(
                bytes.as_ptr().cast(),
                bytes.len(),
                ZSTD_dictLoadMethod_e::ZSTD_dlm_byCopy,
                ZSTD_dictContentType_e::ZSTD_dct_auto,
                ZSTD_getCParams(level, 0, bytes.len()),
                ZSTD_customMem {
                    customAlloc: None,
                    customFree: None,
                    opaque: std::ptr::null_mut(),
                },
            )
        };
        NonNull::new(raw).map(Self)
    }

    pub fn id(&self) -> u32 {
        // SAFETY: the dictionary is alive.
        unsafe { ZSTD_getDictID_fromCDict(self.0.as_ptr()) }
    }
}

impl DecompressDictionary {
    pub fn new(bytes: &[u8]) -> Option<Self> {
        // SAFETY: the bytes are copied.
        NonNull::new(unsafe { ZSTD_createDDict(bytes.as_ptr().cast(), bytes.len()) }).map(Self)
    }

    pub fn id(&self) -> u32 {
        // SAFETY: the dictionary is alive.
        unsafe { ZSTD_getDictID_fromDDict(self.0.as_ptr()) }
    }
}

/// What one call of a codec did.
pub struct Progress {
    pub consumed: usize,
    /// Whether the frame is complete and all its output has been handed over.
    pub drained: bool,
}

/// What compressing and decompressing have in common.
pub trait Codec: Send + 'static {
    type Dictionary: Send + Sync + 'static;

    fn new() -> Self;
    fn load_dictionary(&mut self, bytes: &[u8]) -> Result<()>;
    fn share_dictionary(&mut self, dictionary: Arc<Self::Dictionary>) -> Result<()>;
    /// Fills the spare capacity of `output`. After an error, [`Codec::reset`] must come next.
    fn run(&mut self, input: &[u8], output: &mut Vec<u8>, then: Then) -> Result<Progress>;
    /// Abandons the frame, and keeps the parameters and the dictionary.
    fn reset(&mut self);
}

pub struct Compressor {
    context: CompressContext,
    dictionary: Option<Arc<CompressDictionary>>,
}

impl Compressor {
    pub fn set(&mut self, parameter: CompressParameter, value: i32) -> Result<()> {
        // SAFETY: the context is alive, and libzstd checks the value.
        check(unsafe { ZSTD_CCtx_setParameter(self.context.0.as_ptr(), parameter, value) })
            .map(drop)
    }

    pub fn get(&self, parameter: CompressParameter) -> Result<i32> {
        let mut value = 0;
        // SAFETY: the context is alive.
        check(unsafe { ZSTD_CCtx_getParameter(self.context.0.as_ptr(), parameter, &mut value) })
            .map(|_| value)
    }

    pub fn pledge_size(&mut self, size: u64) -> Result<()> {
        // SAFETY: the context is alive.
        check(unsafe { ZSTD_CCtx_setPledgedSrcSize(self.context.0.as_ptr(), size) }).map(drop)
    }
}

impl Codec for Compressor {
    type Dictionary = CompressDictionary;

    fn new() -> Self {
        // SAFETY: a plain constructor.
        let raw = NonNull::new(unsafe { ZSTD_createCCtx() }).expect("out of memory in zstd");
        Compressor { context: CompressContext(raw), dictionary: None }
    }

    fn load_dictionary(&mut self, bytes: &[u8]) -> Result<()> {
        // SAFETY: the bytes are copied.
        check(unsafe {
            ZSTD_CCtx_loadDictionary(self.context.0.as_ptr(), bytes.as_ptr().cast(), bytes.len())
        })?;
        self.dictionary = None;
        Ok(())
    }

    fn share_dictionary(&mut self, dictionary: Arc<CompressDictionary>) -> Result<()> {
        // SAFETY: the dictionary is kept until another takes its place, which libzstd allows only
        // between frames.
        check(unsafe { ZSTD_CCtx_refCDict(self.context.0.as_ptr(), dictionary.0.as_ptr()) })?;
        self.dictionary = Some(dictionary);
        Ok(())
    }

    fn run(&mut self, input: &[u8], output: &mut Vec<u8>, then: Then) -> Result<Progress> {
        let directive = match then {
            Then::Continue => ZSTD_EndDirective::ZSTD_e_continue,
            Then::Flush => ZSTD_EndDirective::ZSTD_e_flush,
            Then::EndFrame => ZSTD_EndDirective::ZSTD_e_end,
        };
        // SAFETY: `stream` describes the buffers truly, and the context is reset after an error.
        stream(input, output, |from, to| unsafe {
            ZSTD_compressStream2(self.context.0.as_ptr(), to, from, directive)
        })
    }

    fn reset(&mut self) {
        // SAFETY: the context is alive.
        unsafe {
            ZSTD_CCtx_reset(self.context.0.as_ptr(), ZSTD_ResetDirective::ZSTD_reset_session_only)
        };
    }
}

/// What follows a piece of input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Then {
    Continue,
    Flush,
    EndFrame,
}

pub struct Decompressor {
    context: DecompressContext,
    dictionary: Option<Arc<DecompressDictionary>>,
}

impl Decompressor {
    pub fn set(&mut self, parameter: DecompressParameter, value: i32) -> Result<()> {
        // SAFETY: the context is alive, and libzstd checks the value.
        check(unsafe { ZSTD_DCtx_setParameter(self.context.0.as_ptr(), parameter, value) })
            .map(drop)
    }

    pub fn get(&self, parameter: DecompressParameter) -> Result<i32> {
        let mut value = 0;
        // SAFETY: the context is alive.
        check(unsafe { ZSTD_DCtx_getParameter(self.context.0.as_ptr(), parameter, &mut value) })
            .map(|_| value)
    }
}

impl Codec for Decompressor {
    type Dictionary = DecompressDictionary;

    fn new() -> Self {
        // SAFETY: a plain constructor.
        let raw = NonNull::new(unsafe { ZSTD_createDCtx() }).expect("out of memory in zstd");
        Decompressor { context: DecompressContext(raw), dictionary: None }
    }

    fn load_dictionary(&mut self, bytes: &[u8]) -> Result<()> {
        // SAFETY: the bytes are copied.
        check(unsafe {
            ZSTD_DCtx_loadDictionary(self.context.0.as_ptr(), bytes.as_ptr().cast(), bytes.len())
        })?;
        self.dictionary = None;
        Ok(())
    }

    fn share_dictionary(&mut self, dictionary: Arc<DecompressDictionary>) -> Result<()> {
        // SAFETY: the dictionary is kept until another takes its place, which libzstd allows only
        // between frames.
        check(unsafe { ZSTD_DCtx_refDDict(self.context.0.as_ptr(), dictionary.0.as_ptr()) })?;
        self.dictionary = Some(dictionary);
        Ok(())
    }

    fn run(&mut self, input: &[u8], output: &mut Vec<u8>, _: Then) -> Result<Progress> {
        // SAFETY: `stream` describes the buffers truly, and the context is reset after an error.
        stream(input, output, |from, to| unsafe {
            ZSTD_decompressStream(self.context.0.as_ptr(), to, from)
        })
    }

    fn reset(&mut self) {
        // SAFETY: the context is alive.
        unsafe {
            ZSTD_DCtx_reset(self.context.0.as_ptr(), ZSTD_ResetDirective::ZSTD_reset_session_only)
        };
    }
}

/// Calls `step` until the input is used up or the output is full.
fn stream(
    input: &[u8],
    output: &mut Vec<u8>,
    mut step: impl FnMut(&mut ZSTD_inBuffer, &mut ZSTD_outBuffer) -> usize,
) -> Result<Progress> {
    let mut from = ZSTD_inBuffer { src: input.as_ptr().cast(), size: input.len(), pos: 0 };
    let mut to = ZSTD_outBuffer {
        dst: output.as_mut_ptr().cast(),
        size: output.capacity(),
        pos: output.len(),
    };
    loop {
        let pending = check(step(&mut from, &mut to))?;
        if from.pos == from.size || to.pos == to.size {
            // SAFETY: libzstd has written everything up to this position.
            unsafe { output.set_len(to.pos) };
            return Ok(Progress { consumed: from.pos, drained: pending == 0 });
        }
    }
}

pub struct FrameHeader {
    pub content_size: Option<u64>,
    pub window_size: u64,
    pub max_block_size: u32,
    pub skippable: bool,
    pub size: u32,
    pub dictionary_id: u32,
    pub has_checksum: bool,
}

/// All is zero if the frame is too short to tell.
pub fn frame_header(frame: &[u8]) -> Result<FrameHeader> {
    let mut header = MaybeUninit::<ZSTD_FrameHeader>::zeroed();
    // SAFETY: the length is the frame's, and zero is valid for every field.
    let header = unsafe {
        check(ZSTD_getFrameHeader(header.as_mut_ptr(), frame.as_ptr().cast(), frame.len()))?;
        header.assume_init()
    };
    Ok(FrameHeader {
        content_size: Some(header.frameContentSize).filter(|&size| size != u64::MAX),
        window_size: header.windowSize,
        max_block_size: header.blockSizeMax,
        skippable: header.frameType == ZSTD_FrameType_e::ZSTD_skippableFrame,
        size: header.headerSize,
        dictionary_id: header.dictID,
        has_checksum: header.checksumFlag != 0,
    })
}

pub fn id_of_dictionary(bytes: &[u8]) -> u32 {
    // SAFETY: the length is the slice's.
    unsafe { ZSTD_getDictID_fromDict(bytes.as_ptr().cast(), bytes.len()) }
}

pub fn dictionary_id_of_frame(bytes: &[u8]) -> u32 {
    // SAFETY: the length is the slice's.
    unsafe { ZSTD_getDictID_fromFrame(bytes.as_ptr().cast(), bytes.len()) }
}
