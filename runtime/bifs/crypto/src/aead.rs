//! Authenticated encryption, which every TLS record passes through.

use std::sync::Arc;

use beamc_term::{Rope, Term, atom, iolist};
use beamc_vm::Cx;
use openssl::cipher_ctx::CipherCtx;
use openssl::error::ErrorStack;
use parking_lot::Mutex;

use crate::algorithms::{Cipher, Mode};
use crate::cipher::Direction;
use crate::failure::{OrFailure, Result, described_natives};
use crate::{MAX_BYTES, binary_of, bytes_of, filled_binary};

described_natives! {
    "aead.c" {
        "aead_cipher_nif"/7 => at_once(name, key, iv, text, associated, tag, encrypt),
        "aead_cipher_init_nif"/4 => start(name, key, tag_length, encrypt),
        "aead_cipher_nif"/4 => next(state, iv, text, associated),
    }
}

const MAX_TAG_BYTES: usize = 16;

/// What a message is bound to, besides the key.
struct Header<'a> {
    iv: &'a [u8],
    associated: &'a [u8],
}

struct Aead {
    context: CipherCtx,
    mode: Mode,
}

impl Aead {
    fn new(name: Term<'_>, key: &[u8], direction: Direction) -> Result<Aead> {
        let cipher = Cipher::named(name).filter(|cipher| cipher.takes(key));
        let cipher = cipher.or_bad(0, "Unknown cipher or invalid key size")?;
        cipher.mode.is_authenticated().or_bad(0, "Not aead cipher")?;
        let mut context = CipherCtx::new()?;
        direction.prepare(&mut context, Some(cipher.fetch()?), None, None)?;
        Ok(Aead { context, mode: cipher.mode })
    }

    /// CCM must be told of the tag, which `announce_tag` does, and of the text's length first.
    fn begin(
        &mut self,
        direction: Direction,
        key: &[u8],
        header: &Header<'_>,
        text_length: usize,
        announce_tag: impl FnOnce(&mut CipherCtx) -> std::result::Result<(), ErrorStack>,
    ) -> Result<()> {
        let Aead { context, mode } = self;
        let fits = |context: &CipherCtx| context.iv_length() == header.iv.len();
        (fits(context) || context.set_iv_length(header.iv.len()).is_ok() && fits(context))
            .or_bad(2, "Bad IV length")?;
        if *mode == Mode::Ccm {
            announce_tag(context).or_bad(5, "Can't set tag")?;
        }
        direction.prepare(context, None, Some(key), Some(header.iv))?;
        if *mode == Mode::Ccm {
            context.set_data_len(text_length).or_error("Can't set text size")?;
        }
        context.cipher_update(header.associated, None).or_bad(4, "Can't set AAD")?;
        Ok(())
    }

    /// Writes the encrypted text to `output`, which is as long, and fills `tag`.
    fn seal(
        &mut self,
        key: &[u8],
        header: &Header<'_>,
        text: &Rope<'_>,
        mut output: &mut [u8],
        tag: &mut [u8],
    ) -> Result<()> {
        let announce_tag = |context: &mut CipherCtx| context.set_tag_length(tag.len());
        self.begin(Direction::Encrypt, key, header, text.len(), announce_tag)?;
        // Only CCM needs the text in one piece.
        if self.mode == Mode::Ccm {
            self.context
                .cipher_update(&text.to_vec(), Some(output))
                .or_bad(3, "Can't set in-text")?;
        } else {
            for chunk in text.chunks() {
                let written = self.context.cipher_update(chunk.bytes(), Some(output))?;
                output = &mut output[written..];
            }
        }
        self.context.cipher_final(&mut []).or_error("Encrypt error")?;
        self.context.tag(tag).or_error("Can't get Tag")
    }

    /// The plain text, or `error` if the tag is not that of the message.
    fn open<'p>(
        &mut self,
        cx: &Cx<'p>,
        key: &[u8],
        header: &Header<'_>,
        text: &[u8],
        tag: &[u8],
    ) -> Result<Term<'p>> {
        self.begin(Direction::Decrypt, key, header, text.len(), |context| context.set_tag(tag))?;
        let plain = filled_binary(cx, text.len(), |output| {
            // CCM checks the tag as it decrypts.
            self.context.cipher_update(text, Some(output))?;
            if self.mode != Mode::Ccm {
                self.context.set_tag(tag)?;
                self.context.cipher_final(&mut [])?;
            }
            Ok::<_, ErrorStack>(())
        });
        Ok(plain.unwrap_or(atom!("error").term()))
    }
}

fn pieces_of(iodata: Term<'_>) -> Option<Rope<'_>> {
    iolist::gather(iodata).filter(|rope| rope.len() <= MAX_BYTES)
}

/// A length that no cipher takes stays one, but is cut down so that there is room for it.
fn tag_length_of(length: Term<'_>, at: u8) -> Result<usize> {
    Ok((length.as_int::<u32>().or_bad(at, "Bad Tag length")? as usize).min(MAX_TAG_BYTES + 1))
}

#[expect(clippy::too_many_arguments, reason = "those of the NIF")]
fn at_once<'p>(
    cx: &Cx<'p>,
    name: Term<'p>,
    key: Term<'p>,
    iv: Term<'p>,
    text: Term<'p>,
    associated: Term<'p>,
    tag: Term<'p>,
    encrypt: Term<'p>,
) -> Result<Term<'p>> {
    let direction = Direction::from_flag(encrypt).or_bad(6, "Bad enc flag")?;
    name.is_atom().or_bad(0, "non-atom cipher type")?;
    let key = bytes_of(key).or_bad(1, "non-binary key")?;
    let iv = bytes_of(iv).or_bad(2, "non-binary iv")?;
    let associated = bytes_of(associated).or_bad(4, "non-binary AAD")?;
    let header = Header { iv: &iv, associated: &associated };
    if direction == Direction::Decrypt {
        let text = bytes_of(text).or_bad(3, "non-binary text")?;
        let tag = bytes_of(tag).or_bad(5, "non-binary Tag")?;
        return Aead::new(name, &key, direction)?.open(cx, &key, &header, &text, &tag);
    }
    let text = pieces_of(text).or_bad(3, "non-binary text")?;
    let tag = &mut [0; MAX_TAG_BYTES + 1][..tag_length_of(tag, 5)?];
    let mut aead = Aead::new(name, &key, direction)?;
    let sealed = filled_binary(cx, text.len(), |out| aead.seal(&key, &header, &text, out, tag))?;
    Ok(cx.heap().make((sealed, cx.heap().binary(tag))))
}

/// A cipher and a key for many messages, each of which ends in its tag when encrypted.
struct Session {
    aead: Mutex<Aead>,
    key: Box<[u8]>,
    tag_length: usize,
    direction: Direction,
}

fn start<'p>(
    cx: &Cx<'p>,
    name: Term<'p>,
    key: Term<'p>,
    tag_length: Term<'p>,
    encrypt: Term<'p>,
) -> Result<Term<'p>> {
    let direction =
        encrypt.as_bool().and(Direction::from_flag(encrypt)).or_bad(3, "Bad enc flag")?;
    name.is_atom().or_bad(0, "non-atom cipher type")?;
    let key: Box<[u8]> = binary_of(key).or_bad(1, "non-binary key")?.into();
    let tag_length = tag_length_of(tag_length, 2)?;
    let aead = Mutex::new(Aead::new(name, &key, direction)?);
    Ok(cx.heap().resource(Arc::new(Session { aead, key, tag_length, direction })))
}

fn next<'p>(
    cx: &Cx<'p>,
    state: Term<'p>,
    iv: Term<'p>,
    text: Term<'p>,
    associated: Term<'p>,
) -> Result<Term<'p>> {
    let Session { aead, key, tag_length, direction } =
        state.as_resource().or_bad(0, "Bad State")?;
    let iv = bytes_of(iv).or_bad(1, "non-binary iv")?;
    let associated = bytes_of(associated).or_bad(3, "non-binary AAD")?;
    let header = Header { iv: &iv, associated: &associated };
    if *direction == Direction::Decrypt {
        let message = bytes_of(text).or_bad(2, "non-binary text")?;
        let length = message.len().checked_sub(*tag_length).or_error("Bad in data")?;
        let (text, tag) = message.split_at(length);
        return aead.lock().open(cx, key, &header, text, tag);
    }
    let text = pieces_of(text).or_bad(2, "non-binary text")?;
    filled_binary(cx, text.len() + tag_length, |message| {
        let (output, tag) = message.split_at_mut(text.len());
        aead.lock().seal(key, &header, &text, output, tag)
    })
}
