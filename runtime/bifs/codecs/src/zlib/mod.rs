//! The natives of the `zlib` module.

mod session;
pub mod stream;

use std::sync::Arc;

use beamc_term::{Atom, OwnedTerm, Pid, Term, atom};
use beamc_vm::{Bif, Cx, OrBadarg, Stop};
use libz_sys as z;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use crate::bytes_of;
use session::{AfterEnd, Codec, Progress, Session, State};
use stream::Direction::{self, Deflate, Inflate};
use stream::{DeflateOptions, Status, Stream};

beamc_vm::natives! {
    "zlib" {
        "open_nif"/0 => open,
        "close_nif"/1 => close,
        "set_controller_nif"/2 => set_controller,
        "enqueue_nif"/2 => enqueue,
        "getStash_nif"/1 => get_stash,
        "setStash_nif"/2 => set_stash,
        "clearStash_nif"/1 => clear_stash,
        "deflateInit_nif"/6 => deflate_init,
        "deflateSetDictionary_nif"/2 => deflate_set_dictionary,
        "deflateParams_nif"/3 => deflate_parameters,
        "deflate_nif"/4 => deflate,
        "deflateReset_nif"/1 => deflate_reset,
        "deflateEnd_nif"/1 => deflate_end,
        "inflateInit_nif"/3 => inflate_init,
        "inflateSetDictionary_nif"/2 => inflate_set_dictionary,
        "inflateGetDictionary_nif"/1 => inflate_get_dictionary,
        "inflate_nif"/4 => inflate,
        "inflateReset_nif"/1 => inflate_reset,
        "inflateEnd_nif"/1 => inflate_end,
    }
}

const OK: Atom = atom!("ok");
const NOT_INITIALIZED: Atom = atom!("not_initialized");
const REDUCTIONS_PER_STEP: usize = 400;

fn session<'p>(cx: &Cx<'p>, handle: Term<'p>) -> Bif<MutexGuard<'p, Session>> {
    let session = handle.as_resource::<Mutex<Session>>().or_badarg()?.lock();
    if session.controller == cx.pid() {
        Ok(session)
    } else {
        Err(Stop::error(atom!("not_on_controlling_process")))
    }
}

fn codec<'p>(
    cx: &Cx<'p>,
    handle: Term<'p>,
    direction: Direction,
) -> Bif<MappedMutexGuard<'p, Codec>> {
    let found = MutexGuard::try_map(session(cx, handle)?, |session| match &mut session.state {
        State::Active(codec) if codec.stream.direction() == direction => Some(codec),
        _ => None,
    });
    found.map_err(|_| Stop::error(NOT_INITIALIZED))
}

/// Some of zlib's results are raised, and the others returned.
fn report(status: Status) -> Bif<Term<'static>> {
    let name = match status {
        z::Z_STREAM_ERROR => return Err(Stop::error(atom!("stream_error"))),
        z::Z_DATA_ERROR => return Err(Stop::error(atom!("data_error"))),
        z::Z_OK => OK,
        z::Z_STREAM_END => atom!("stream_end"),
        z::Z_MEM_ERROR => atom!("mem_error"),
        z::Z_BUF_ERROR => atom!("buf_error"),
        _ => atom!("unknown_error"),
    };
    Ok(name.term())
}

fn open<'p>(cx: &Cx<'p>) -> Bif<Term<'p>> {
    Ok(cx.heap().resource(Arc::new(Mutex::new(Session {
        controller: cx.pid(),
        state: State::Idle,
        stash: None,
    }))))
}

fn close<'p>(cx: &Cx<'p>, handle: Term<'p>) -> Bif<Atom> {
    let mut session = session(cx, handle)?;
    session.stash = None;
    match std::mem::replace(&mut session.state, State::Closed) {
        State::Closed => Err(Stop::error(NOT_INITIALIZED)),
        _ => Ok(OK),
    }
}

fn set_controller<'p>(cx: &Cx<'p>, handle: Term<'p>, controller: Pid) -> Bif<Atom> {
    session(cx, handle)?.controller = controller;
    Ok(OK)
}

fn enqueue<'p>(cx: &Cx<'p>, handle: Term<'p>, data: Term<'p>) -> Bif<Atom> {
    let State::Active(codec) = &mut session(cx, handle)?.state else {
        return Err(Stop::error(NOT_INITIALIZED));
    };
    for binary in data.try_items() {
        codec.enqueue(binary?.as_bits().filter(|bits| bits.is_binary()).or_badarg()?);
    }
    Ok(OK)
}

fn get_stash<'p>(cx: &Cx<'p>, handle: Term<'p>) -> Bif<Term<'p>> {
    let heap = cx.heap();
    Ok(session(cx, handle)?
        .stash
        .as_ref()
        .map_or(atom!("empty").term(), |stash| heap.make((OK, heap.copy_owned(stash)))))
}

fn set_stash<'p>(cx: &Cx<'p>, handle: Term<'p>, term: Term<'p>) -> Bif<Atom> {
    let mut session = session(cx, handle)?;
    if session.stash.is_some() {
        return Err(Stop::error(atom!("error")));
    }
    session.stash = Some(OwnedTerm::lasting(term));
    Ok(OK)
}

fn clear_stash<'p>(cx: &Cx<'p>, handle: Term<'p>) -> Bif<Atom> {
    session(cx, handle)?.stash.take().map(|_| OK).ok_or(Stop::error(atom!("error")))
}

fn start<'p>(
    cx: &Cx<'p>,
    handle: Term<'p>,
    make: impl FnOnce() -> Result<Codec, Status>,
) -> Bif<Term<'p>> {
    let mut session = session(cx, handle)?;
    if !matches!(session.state, State::Idle) {
        return Err(Stop::error(atom!("already_initialized")));
    }
    report(make().map(|codec| session.state = State::Active(codec)).err().unwrap_or(z::Z_OK))
}

fn deflate_init<'p>(
    cx: &Cx<'p>,
    handle: Term<'p>,
    level: i32,
    method: i32,
    window_bits: i32,
    memory_level: i32,
    strategy: i32,
) -> Bif<Term<'p>> {
    let options = DeflateOptions { level, method, window_bits, memory_level, strategy };
    start(cx, handle, || {
        Ok(Codec::new(Stream::deflating(&options)?, window_bits < 0, AfterEnd::Fail))
    })
}

fn inflate_init<'p>(
    cx: &Cx<'p>,
    handle: Term<'p>,
    window_bits: i32,
    after_end: usize,
) -> Bif<Term<'p>> {
    let after_end =
        *[AfterEnd::Fail, AfterEnd::Restart, AfterEnd::Discard].get(after_end).or_badarg()?;
    start(cx, handle, || {
        Ok(Codec::new(Stream::inflating(window_bits)?, window_bits < 0, after_end))
    })
}

fn deflate_set_dictionary<'p>(
    cx: &Cx<'p>,
    handle: Term<'p>,
    dictionary: Term<'p>,
) -> Bif<Term<'p>> {
    let dictionary = bytes_of(dictionary)?;
    let mut codec = codec(cx, handle, Deflate)?;
    match codec.stream.set_dictionary(&dictionary) {
        z::Z_OK => Ok(cx.heap().make(if codec.raw {
            stream::adler32(0, &dictionary)
        } else {
            codec.stream.adler()
        })),
        status => report(status),
    }
}

fn inflate_set_dictionary<'p>(
    cx: &Cx<'p>,
    handle: Term<'p>,
    dictionary: Term<'p>,
) -> Bif<Term<'p>> {
    let dictionary = bytes_of(dictionary)?;
    report(codec(cx, handle, Inflate)?.stream.set_dictionary(&dictionary))
}

fn inflate_get_dictionary<'p>(cx: &Cx<'p>, handle: Term<'p>) -> Bif<Term<'p>> {
    match codec(cx, handle, Inflate)?.stream.inflate_dictionary() {
        Ok(dictionary) => Ok(cx.heap().binary(&dictionary)),
        Err(status) => report(status),
    }
}

fn deflate_parameters<'p>(
    cx: &Cx<'p>,
    handle: Term<'p>,
    level: i32,
    strategy: i32,
) -> Bif<Term<'p>> {
    report(codec(cx, handle, Deflate)?.stream.set_deflate_parameters(level, strategy))
}

fn deflate<'p>(
    cx: &Cx<'p>,
    handle: Term<'p>,
    input_limit: usize,
    output_limit: usize,
    flush: i32,
) -> Bif<Term<'p>> {
    step(cx, &mut *codec(cx, handle, Deflate)?, input_limit, output_limit, flush)
}

fn inflate<'p>(
    cx: &Cx<'p>,
    handle: Term<'p>,
    input_limit: usize,
    output_limit: usize,
    flush: i32,
) -> Bif<Term<'p>> {
    step(cx, &mut *codec(cx, handle, Inflate)?, input_limit, output_limit, flush)
}

fn step<'p>(
    cx: &Cx<'p>,
    codec: &mut Codec,
    input_limit: usize,
    output_limit: usize,
    flush: i32,
) -> Bif<Term<'p>> {
    let heap = cx.heap();
    cx.charge(REDUCTIONS_PER_STEP);
    let (progress, output) = match codec.step(input_limit, output_limit, flush) {
        Ok(done) => done,
        Err(status) => return report(status),
    };
    let output =
        if output.is_empty() { Term::NIL } else { heap.cons(heap.binary(&output), Term::NIL) };
    Ok(match progress {
        Progress::Finished => heap.make((atom!("finished"), output)),
        Progress::Unfinished => heap.make((atom!("continue"), output)),
        Progress::NeedsDictionary => {
            heap.make((atom!("need_dictionary"), codec.stream.adler(), output))
        }
    })
}

fn deflate_reset<'p>(cx: &Cx<'p>, handle: Term<'p>) -> Bif<Term<'p>> {
    reset(cx, handle, Deflate)
}

fn inflate_reset<'p>(cx: &Cx<'p>, handle: Term<'p>) -> Bif<Term<'p>> {
    reset(cx, handle, Inflate)
}

fn reset<'p>(cx: &Cx<'p>, handle: Term<'p>, direction: Direction) -> Bif<Term<'p>> {
    let status = codec(cx, handle, direction)?.reset();
    session(cx, handle)?.stash = None;
    report(status)
}

fn deflate_end<'p>(cx: &Cx<'p>, handle: Term<'p>) -> Bif<Term<'p>> {
    end(cx, handle, Deflate)
}

fn inflate_end<'p>(cx: &Cx<'p>, handle: Term<'p>) -> Bif<Term<'p>> {
    end(cx, handle, Inflate)
}

fn end<'p>(cx: &Cx<'p>, handle: Term<'p>, direction: Direction) -> Bif<Term<'p>> {
    let status = codec(cx, handle, direction)?.end();
    let mut session = session(cx, handle)?;
    (session.state, session.stash) = (State::Idle, None);
    report(status)
}
