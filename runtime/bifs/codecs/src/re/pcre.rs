//! PCRE2 behind safe types.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::{CStr, c_void};
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use pcre2_sys::*;

/// A pattern is compiled to machine code once it has cost about as much as that takes. A search
/// costs the length of its subject plus `COST_OF_SEARCH`.
const COST_OF_JIT: usize = 16 * 1024;
const COST_OF_SEARCH: usize = 128;
const JIT_STACK: Range<usize> = 32 * 1024..1024 * 1024;
/// A thread keeps no more backtracking memory than this between searches.
const KEPT_FRAME_BYTES: usize = 256 * 1024;
/// Compiling recurses on the native stack, for each level of parentheses.
const MAX_NESTING: u32 = 2000;

/// What decides the meaning of a pattern's text. A zero means PCRE2's default.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Syntax {
    pub flags: u32,
    pub newline: u32,
    pub bsr: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Limits {
    pub steps: Option<u32>,
    pub depth: Option<u32>,
}

pub struct CompileError {
    pub message: String,
    pub offset: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SearchError {
    StepLimit,
    DepthLimit,
    /// The subject is not UTF-8, or the offset is outside it or inside a character.
    BadSubject,
    Internal,
}

/// The groups that share a name.
pub struct NamedGroups {
    pub name: Box<[u8]>,
    pub numbers: Vec<usize>,
}

pub struct Regex {
    code: Code,
    /// A copy with machine code, since code that other threads use must not be changed.
    jit: OnceLock<Option<Code>>,
    cost: AtomicUsize,
    utf: bool,
    pub newline: u32,
    pub bsr: u32,
    pub groups: usize,
    /// Sorted by name.
    pub names: Vec<NamedGroups>,
}

impl Regex {
    pub fn compile(pattern: &[u8], syntax: Syntax) -> Result<Regex, CompileError> {
        let (mut error, mut offset) = (0, 0);
        // SAFETY: the context is checked and lives until after its only use; the pattern is read
        // within its length; the tables are static and as long as PCRE2's own.
        let code = unsafe {
            let context = allocated(pcre2_compile_context_create_8(ptr::null_mut())).as_ptr();
            pcre2_set_parens_nest_limit_8(context, MAX_NESTING);
            if super::follows_pcre8() {
                pcre2_set_character_tables_8(context, super::otp27::LATIN1.as_ptr());
            }
            if syntax.newline != 0 {
                pcre2_set_newline_8(context, syntax.newline);
            }
            if syntax.bsr != 0 {
                pcre2_set_bsr_8(context, syntax.bsr);
            }
            let (text, length) = (readable(pattern), pattern.len());
            let code =
                pcre2_compile_8(text, length, syntax.flags, &mut error, &mut offset, context);
            pcre2_compile_context_free_8(context);
            code
        };
        let Some(code) = NonNull::new(code).map(Code) else {
            return Err(CompileError { message: error_message(error), offset });
        };
        Ok(Regex {
            utf: code.info(PCRE2_INFO_ALLOPTIONS) & PCRE2_UTF != 0,
            groups: code.info(PCRE2_INFO_CAPTURECOUNT) as usize,
            newline: code.info(PCRE2_INFO_NEWLINE),
            bsr: code.info(PCRE2_INFO_BSR),
            names: code.names(),
            code,
            jit: OnceLock::new(),
            cost: AtomicUsize::new(0),
        })
    }

    /// Whether a carriage return and a line feed together are one newline.
    pub fn has_crlf(&self) -> bool {
        matches!(self.newline, PCRE2_NEWLINE_ANY | PCRE2_NEWLINE_CRLF | PCRE2_NEWLINE_ANYCRLF)
    }

    /// The compiled pattern in PCRE2's own serial form.
    pub fn serialize(&self) -> Option<Vec<u8>> {
        let mut codes = [self.code.0.as_ptr().cast_const()];
        let (mut bytes, mut size) = (ptr::null_mut(), 0);
        // SAFETY: on success PCRE2 hands over `size` bytes, which are copied before being freed.
        unsafe {
            if pcre2_serialize_encode_8(
                codes.as_mut_ptr(),
                1,
                &mut bytes,
                &mut size,
                ptr::null_mut(),
            ) < 0
            {
                return None;
            }
            let copy = slice::from_raw_parts(bytes, size).to_vec();
            pcre2_serialize_free_8(bytes);
            Some(copy)
        }
    }

    /// Lends `work` a searcher for this pattern in `subject`.
    pub fn searching<T>(
        &self,
        subject: &[u8],
        limits: Limits,
        work: impl FnOnce(&mut Searcher) -> T,
    ) -> T {
        // Machine code counts steps differently, and has no depth to limit.
        let limited = limits.steps.is_some() || limits.depth.is_some();
        let jit = if limited { None } else { self.jit_if_worthwhile(subject.len()) };
        SCRATCH.with_borrow_mut(|kept| {
            let mut scratch = match kept.take() {
                Some(scratch) if scratch.pairs > self.groups => scratch,
                _ => Scratch::new(self.groups + 1),
            };
            scratch.limit(limits);
            let checked_from = if self.utf { usize::MAX } else { 0 };
            let result = work(&mut Searcher {
                regex: self,
                jit,
                subject,
                scratch: &mut scratch,
                checked_from,
            });
            if !limited && scratch.frame_bytes() <= KEPT_FRAME_BYTES {
                *kept = Some(scratch);
            }
            result
        })
    }

    fn jit_if_worthwhile(&self, length: usize) -> Option<&Code> {
        if self.jit.get().is_none() {
            let cost = length + COST_OF_SEARCH;
            if self.cost.fetch_add(cost, Ordering::Relaxed) + cost < COST_OF_JIT {
                return None;
            }
        }
        self.jit.get_or_init(|| self.code.with_machine_code()).as_ref()
    }
}

pub struct Searcher<'a> {
    regex: &'a Regex,
    jit: Option<&'a Code>,
    subject: &'a [u8],
    scratch: &'a mut Scratch,
    /// The lowest offset from which PCRE2 has found the subject to be UTF-8.
    checked_from: usize,
}

impl Searcher<'_> {
    /// Searches from `offset` with the match options `flags`.
    pub fn find(&mut self, offset: usize, flags: u32) -> Result<Option<Groups<'_>>, SearchError> {
        let mut flags = flags
            & (PCRE2_ANCHORED
                | PCRE2_NOTBOL
                | PCRE2_NOTEOL
                | PCRE2_NOTEMPTY
                | PCRE2_NOTEMPTY_ATSTART);
        let on_boundary = self.subject.get(offset).is_none_or(|byte| byte & 0xC0 != 0x80);
        if offset >= self.checked_from && on_boundary {
            flags |= PCRE2_NO_UTF_CHECK;
        }
        let mut status = self.run(self.jit.unwrap_or(&self.regex.code), offset, flags);
        if status == PCRE2_ERROR_JIT_STACKLIMIT {
            status = self.run(&self.regex.code, offset, flags);
        }
        if status >= PCRE2_ERROR_NOMATCH {
            self.checked_from = self.checked_from.min(offset);
        }
        match status {
            1.. => {
                // SAFETY: a status of n says that the first n pairs of the vector are set.
                let offsets = unsafe {
                    slice::from_raw_parts(
                        pcre2_get_ovector_pointer_8(self.scratch.data.as_ptr()),
                        status as usize * 2,
                    )
                };
                Ok(Some(Groups(offsets)))
            }
            PCRE2_ERROR_NOMATCH | PCRE2_ERROR_HEAPLIMIT | PCRE2_ERROR_RECURSELOOP => Ok(None),
            PCRE2_ERROR_MATCHLIMIT => Err(SearchError::StepLimit),
            PCRE2_ERROR_DEPTHLIMIT => Err(SearchError::DepthLimit),
            PCRE2_ERROR_UTF8_ERR21..=PCRE2_ERROR_UTF8_ERR1
            | PCRE2_ERROR_BADOFFSET
            | PCRE2_ERROR_BADUTFOFFSET => Err(SearchError::BadSubject),
            _ => Err(SearchError::Internal),
        }
    }

    fn run(&self, code: &Code, offset: usize, flags: u32) -> i32 {
        let Scratch { data, context, .. } = &*self.scratch;
        let (text, length) = (readable(self.subject), self.subject.len());
        // SAFETY: the scratch space is this searcher's alone. PCRE2 checks the offset, and `find`
        // waives the UTF check only where an earlier one passed.
        unsafe {
            pcre2_match_8(
                code.0.as_ptr(),
                text,
                length,
                offset,
                flags,
                data.as_ptr(),
                context.as_ptr(),
            )
        }
    }
}

/// Where the groups of a match are, up to the last one that took part.
#[derive(Clone, Copy)]
pub struct Groups<'a>(&'a [usize]);

impl Groups<'_> {
    pub fn count(self) -> usize {
        self.0.len() / 2
    }

    pub fn get(self, number: usize) -> Option<Range<usize>> {
        let pair = self.0.chunks_exact(2).nth(number)?;
        (pair[0] != PCRE2_UNSET).then(|| pair[0]..pair[1].max(pair[0]))
    }
}

struct Code(NonNull<pcre2_code_8>);

// SAFETY: compiled code is never changed once it is shared, and PCRE2 lets any thread use it.
unsafe impl Send for Code {}
// SAFETY: as above.
unsafe impl Sync for Code {}

impl Code {
    /// `what` is one of the items that are a `u32`.
    fn info(&self, what: u32) -> u32 {
        let mut value = 0u32;
        // SAFETY: the callers in this file ask only for items of this size.
        unsafe { pcre2_pattern_info_8(self.0.as_ptr(), what, (&raw mut value).cast()) };
        value
    }

    fn names(&self) -> Vec<NamedGroups> {
        let count = self.info(PCRE2_INFO_NAMECOUNT) as usize;
        let width = self.info(PCRE2_INFO_NAMEENTRYSIZE) as usize;
        let mut names: Vec<NamedGroups> = Vec::new();
        if count == 0 {
            return names;
        }
        // SAFETY: the table is part of the code, and has `count` entries of `width` bytes.
        let table = unsafe {
            let mut start: *const u8 = ptr::null();
            pcre2_pattern_info_8(self.0.as_ptr(), PCRE2_INFO_NAMETABLE, (&raw mut start).cast());
            slice::from_raw_parts(start, count * width)
        };
        for entry in table.chunks_exact(width) {
            let number = usize::from(u16::from_be_bytes([entry[0], entry[1]]));
            let name = until_nul(&entry[2..]);
            match names.last_mut() {
                Some(last) if *last.name == *name => last.numbers.push(number),
                _ => names.push(NamedGroups { name: name.into(), numbers: vec![number] }),
            }
        }
        names
    }

    /// Fails where the system refuses executable memory.
    fn with_machine_code(&self) -> Option<Code> {
        // SAFETY: only the new copy is changed.
        unsafe {
            let copy = Code(NonNull::new(pcre2_code_copy_8(self.0.as_ptr()))?);
            (pcre2_jit_compile_8(copy.0.as_ptr(), PCRE2_JIT_COMPLETE) == 0).then_some(copy)
        }
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        // SAFETY: the code is owned by this value.
        unsafe { pcre2_code_free_8(self.0.as_ptr()) }
    }
}

thread_local! {
    static SCRATCH: RefCell<Option<Scratch>> = const { RefCell::new(None) };
}

/// The memory that a search works in.
struct Scratch {
    data: NonNull<pcre2_match_data_8>,
    context: NonNull<pcre2_match_context_8>,
    /// Null where there is no JIT.
    stack: *mut pcre2_jit_stack_8,
    pairs: usize,
}

impl Scratch {
    fn new(pairs: usize) -> Scratch {
        let pairs = pairs.max(16);
        // SAFETY: plain constructors. The stack lives as long as the context that names it.
        unsafe {
            let data = allocated(pcre2_match_data_create_8(pairs as u32, ptr::null_mut()));
            let context = allocated(pcre2_match_context_create_8(ptr::null_mut()));
            let stack = pcre2_jit_stack_create_8(JIT_STACK.start, JIT_STACK.end, ptr::null_mut());
            pcre2_jit_stack_assign_8(context.as_ptr(), None, stack.cast::<c_void>());
            Scratch { data, context, stack, pairs }
        }
    }

    fn limit(&mut self, limits: Limits) {
        // SAFETY: the context is owned by this value.
        unsafe {
            if let Some(steps) = limits.steps {
                pcre2_set_match_limit_8(self.context.as_ptr(), steps);
            }
            if let Some(depth) = limits.depth {
                pcre2_set_depth_limit_8(self.context.as_ptr(), depth);
            }
        }
    }

    fn frame_bytes(&self) -> usize {
        // SAFETY: the match data is owned by this value.
        unsafe { pcre2_get_match_data_heapframes_size_8(self.data.as_ptr()) }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // SAFETY: all three are owned by this value, and a null stack is allowed.
        unsafe {
            pcre2_match_data_free_8(self.data.as_ptr());
            pcre2_match_context_free_8(self.context.as_ptr());
            pcre2_jit_stack_free_8(self.stack);
        }
    }
}

pub fn version() -> Vec<u8> {
    let mut text = [0u8; 64];
    // SAFETY: PCRE2 documents 24 bytes as enough.
    unsafe { pcre2_config_8(PCRE2_CONFIG_VERSION, text.as_mut_ptr().cast()) };
    until_nul(&text).to_vec()
}

fn error_message(code: i32) -> String {
    let mut text = [0u8; 256];
    // SAFETY: the length passed is the buffer's.
    unsafe { pcre2_get_error_message_8(code, text.as_mut_ptr(), text.len()) };
    String::from_utf8_lossy(until_nul(&text)).into_owned()
}

fn until_nul(bytes: &[u8]) -> &[u8] {
    CStr::from_bytes_until_nul(bytes).map_or(bytes, CStr::to_bytes)
}

/// An empty slice may have a dangling address, which PCRE2's vector loads would read near.
fn readable(bytes: &[u8]) -> *const u8 {
    if bytes.is_empty() { c"".as_ptr().cast() } else { bytes.as_ptr() }
}

fn allocated<T>(pointer: *mut T) -> NonNull<T> {
    NonNull::new(pointer).expect("out of memory in PCRE2")
}
