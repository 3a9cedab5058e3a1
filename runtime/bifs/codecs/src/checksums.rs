//! MD5, CRC-32 and Adler-32.

use beamc_term::{Term, iolist};
use beamc_vm::{Bif, Cx, OrBadarg};
use md5::digest::common::hazmat::SerializableState;
use md5::{Digest, Md5};

use crate::zlib::stream;

beamc_vm::natives! {
    "erlang" {
        "md5"/1 => md5,
        "md5_init"/0 => md5_init,
        "md5_update"/2 => md5_update,
        "md5_final"/1 => md5_final,
        "crc32"/1 => crc32,
        "crc32"/2 => crc32_from,
        "crc32_combine"/3 => crc32_combine,
        "adler32"/1 => adler32,
        "adler32"/2 => adler32_from,
        "adler32_combine"/3 => adler32_combine,
    }
}

const BYTES_PER_REDUCTION: usize = 100;

/// Large binaries in a list are read where they are.
fn feed(cx: &Cx<'_>, iodata: Term<'_>, mut take: impl FnMut(&[u8])) -> Bif<()> {
    let mut take = |bytes: &[u8]| {
        cx.charge(bytes.len() / BYTES_PER_REDUCTION);
        take(bytes);
    };
    match iodata.as_binary() {
        Some(bytes) => take(&bytes),
        None => iolist::gather(iodata).or_badarg()?.chunks().for_each(|chunk| take(chunk.bytes())),
    }
    Ok(())
}

fn md5<'p>(cx: &Cx<'p>, data: Term<'p>) -> Bif<Term<'p>> {
    let mut state = Md5::new();
    feed(cx, data, |bytes| state.update(bytes))?;
    Ok(cx.heap().binary(&state.finalize()))
}

fn md5_init<'p>(cx: &Cx<'p>) -> Bif<Term<'p>> {
    Ok(cx.heap().binary(&Md5::new().serialize()))
}

fn md5_update<'p>(cx: &Cx<'p>, context: Term<'p>, data: Term<'p>) -> Bif<Term<'p>> {
    let mut state = md5_state(context).or_badarg()?;
    feed(cx, data, |bytes| state.update(bytes))?;
    Ok(cx.heap().binary(&state.serialize()))
}

fn md5_final<'p>(cx: &Cx<'p>, context: Term<'p>) -> Bif<Term<'p>> {
    Ok(cx.heap().binary(&md5_state(context).or_badarg()?.finalize()))
}

fn md5_state(context: Term<'_>) -> Option<Md5> {
    Md5::deserialize((&*context.as_binary()?).try_into().ok()?).ok()
}

fn crc32<'p>(cx: &Cx<'p>, data: Term<'p>) -> Bif<u32> {
    crc32_from(cx, 0, data)
}

fn crc32_from<'p>(cx: &Cx<'p>, start: u32, data: Term<'p>) -> Bif<u32> {
    let mut state = crc32fast::Hasher::new_with_initial(start);
    feed(cx, data, |bytes| state.update(bytes))?;
    Ok(state.finalize())
}

fn crc32_combine(_cx: &Cx<'_>, first: u32, second: u32, second_length: u32) -> Bif<u32> {
    Ok(if second_length == 0 { first } else { stream::crc32_combine(first, second, second_length) })
}

fn adler32<'p>(cx: &Cx<'p>, data: Term<'p>) -> Bif<u32> {
    adler32_from(cx, 1, data)
}

fn adler32_from<'p>(cx: &Cx<'p>, mut sum: u32, data: Term<'p>) -> Bif<u32> {
    feed(cx, data, |bytes| sum = stream::adler32(sum, bytes))?;
    Ok(sum)
}

fn adler32_combine(_cx: &Cx<'_>, first: u32, second: u32, second_length: u32) -> Bif<u32> {
    Ok(if second_length == 0 {
        first
    } else {
        stream::adler32_combine(first, second, second_length)
    })
}
