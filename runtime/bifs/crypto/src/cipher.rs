//! Ciphers without authentication.

use std::sync::Arc;

use beamc_term::{Term, atom};
use beamc_vm::{Cx, OrBadarg};
use openssl::cipher::CipherRef;
use openssl::cipher_ctx::CipherCtx;
use openssl::error::ErrorStack;
use parking_lot::Mutex;

use crate::algorithms::Cipher;
use crate::failure::{Failure, OrFailure, Result, described_natives};
use crate::{BYTES_PER_REDUCTION, atom_named, bytes_of, library, map_of, name_of};

described_natives! {
    "api_ng.c" {
        "cipher_info_nif"/1 => info(name),
        "ng_crypto_init_nif"/4 => start(name, key, iv, options),
        "ng_crypto_update_nif"/2 => update(state, data),
        "ng_crypto_final_nif"/1 => finish(state),
        "ng_crypto_get_data_nif"/1 => progress(state),
        "ng_crypto_one_time_nif"/5 => at_once(name, key, iv, data, options),
    }
}

/// Room for a last block, and for what a binary keeps after its bytes.
const SPARE_BYTES: usize = 48;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Encrypt,
    Decrypt,
}

impl Direction {
    /// `undefined` encrypts, as on the stock VM.
    pub fn from_flag(encrypt: Term<'_>) -> Option<Direction> {
        match name_of(encrypt) {
            "true" | "undefined" => Some(Direction::Encrypt),
            "false" => Some(Direction::Decrypt),
            _ => None,
        }
    }

    pub fn prepare(
        self,
        context: &mut CipherCtx,
        cipher: Option<&CipherRef>,
        key: Option<&[u8]>,
        iv: Option<&[u8]>,
    ) -> std::result::Result<(), ErrorStack> {
        match self {
            Direction::Encrypt => context.encrypt_init(cipher, key, iv),
            Direction::Decrypt => context.decrypt_init(cipher, key, iv),
        }
    }
}

/// What becomes of a last block that is not full.
#[derive(Clone, Copy, PartialEq)]
enum Padding {
    Drop,
    Refuse,
    Zero,
    Random,
    Pkcs,
}

impl Padding {
    const ALL: [Padding; 5] =
        [Padding::Drop, Padding::Refuse, Padding::Zero, Padding::Random, Padding::Pkcs];

    fn name(self) -> &'static str {
        match self {
            Padding::Drop => "undefined",
            Padding::Refuse => "none",
            Padding::Zero => "zero",
            Padding::Random => "random",
            Padding::Pkcs => "pkcs_padding",
        }
    }
}

/// `options` is the native's argument number `at`.
fn read_options(options: Term<'_>, at: u8) -> Result<(Direction, Padding)> {
    if let Some(direction) = Direction::from_flag(options) {
        return Ok((direction, Padding::Drop));
    }
    let (mut direction, mut padding) = (None, None);
    for option in options.to_vec().or_bad(at, "Options are not a boolean or a proper list")? {
        let [key, value] = option.as_array().or_bad(at, "Options must be a property list!")?;
        match name_of(key) {
            "encrypt" => {
                direction.is_none().or_bad(at, "'encrypt' option is present more than once!")?;
                let flag = Direction::from_flag(value);
                direction = Some(flag.or_bad(at, "The 'encrypt' option must be a boolean!")?);
            }
            "padding" => {
                padding.is_none().or_bad(at, "The 'padding' option is present more than once!")?;
                let named = Padding::ALL.into_iter().find(|kind| kind.name() == name_of(value));
                padding = Some(named.or_bad(at, "Bad 'padding' option value")?);
            }
            _ => return Err(Failure::badarg(at, format!("Bad tag in option: {key}"))),
        }
    }
    Ok((direction.unwrap_or(Direction::Encrypt), padding.unwrap_or(Padding::Drop)))
}

struct Stream {
    context: CipherCtx,
    direction: Direction,
    padding: Padding,
    bytes_taken: u64,
    /// Known once encryption has finished.
    bytes_padded: Option<usize>,
}

impl Stream {
    fn open(
        name: Term<'_>,
        key: Term<'_>,
        iv: Term<'_>,
        (direction, padding): (Direction, Padding),
    ) -> Result<Stream> {
        let key = bytes_of(key).or_bad(1, "Bad key")?;
        name.is_atom().or_bad(0, "Cipher id is not an atom")?;
        let cipher = Cipher::named(name).or_bad(0, "Unknown cipher")?;
        cipher.takes(&key).or_bad(1, "Bad key size")?;
        (!cipher.mode.is_authenticated()).or_bad(0, "Missing arguments for this cipher")?;
        if iv == atom!("undefined") {
            return Err(Failure::notsup(None, "Dynamic IV is not supported since OTP 27.0"));
        }
        let algorithm = cipher.fetch()?;
        let iv = match algorithm.iv_length() {
            0 => None,
            length => {
                let iv = bytes_of(iv).or_bad(2, "Bad iv type")?;
                (iv.len() == length).or_bad(2, "Bad iv size")?;
                Some(iv)
            }
        };

        let mut context = CipherCtx::new()?;
        direction.prepare(&mut context, Some(algorithm), None, None)?;
        (!key.is_empty()
            && context.set_key_length(key.len()).is_ok()
            && context.key_length() == key.len())
        .or_error_in(1, "Can't initialize context, key_length")?;
        if cipher.name == "rc2_cbc" {
            library::use_whole_rc2_key(&mut context).or_bad(1, "ctrl rc2_cbc key")?;
        }
        direction.prepare(&mut context, None, Some(&key), iv.as_deref())?;
        context.set_padding(padding == Padding::Pkcs);
        Ok(Stream { context, direction, padding, bytes_taken: 0, bytes_padded: None })
    }

    fn update(&mut self, cx: &Cx<'_>, input: &[u8]) -> Result<Vec<u8>> {
        let mut output = Vec::with_capacity(input.len() + SPARE_BYTES);
        self.context.cipher_update_vec(input, &mut output).or_error("Can't update")?;
        self.bytes_taken += input.len() as u64;
        cx.charge(input.len() / BYTES_PER_REDUCTION);
        Ok(output)
    }

    fn finish(&mut self, output: &mut Vec<u8>) -> Result<()> {
        let mut complaint = "Can't finalize";
        if self.direction == Direction::Encrypt {
            let block = self.context.block_size();
            let missing =
                (self.bytes_taken.next_multiple_of(block as u64) - self.bytes_taken) as usize;
            let adds_block = self.padding == Padding::Pkcs && missing == 0;
            self.bytes_padded = Some(if adds_block { block } else { missing });
            match self.padding {
                Padding::Zero | Padding::Random => {
                    let mut filler = vec![0; missing];
                    if self.padding == Padding::Random {
                        openssl::rand::rand_bytes(&mut filler)?;
                    }
                    self.context.cipher_update_vec(&filler, output)?;
                }
                Padding::Refuse => complaint = "Padding 'none' but unfilled last block",
                Padding::Drop | Padding::Pkcs => {}
            }
        }
        if self.padding != Padding::Drop {
            self.context.cipher_final_vec(output).or_error(complaint)?;
        }
        Ok(())
    }
}

fn stream_of(state: Term<'_>) -> Result<&Mutex<Stream>> {
    state.as_resource().or_bad(0, "Bad State")
}

/// Given a state in place of a name, turns it to the direction in `options`.
fn start<'p>(
    cx: &Cx<'p>,
    name: Term<'p>,
    key: Term<'p>,
    iv: Term<'p>,
    options: Term<'p>,
) -> Result<Term<'p>> {
    if name.is_atom() {
        let stream = Stream::open(name, key, iv, read_options(options, 3)?)?;
        return Ok(cx.heap().resource(Arc::new(Mutex::new(stream))));
    }
    let mut stream = stream_of(name).or_bad(0, "Expected cipher name atom")?.lock();
    let direction = options.as_bool().and(Direction::from_flag(options));
    stream.direction = direction.or_bad(3, "Expected true or false")?;
    stream.direction.prepare(&mut stream.context, None, None, None)?;
    Ok(name)
}

fn update<'p>(cx: &Cx<'p>, state: Term<'p>, data: Term<'p>) -> Result<Term<'p>> {
    let data = bytes_of(data).or_bad(1, "expected binary")?;
    Ok(cx.heap().binary_from_vec(stream_of(state)?.lock().update(cx, &data)?))
}

fn finish<'p>(cx: &Cx<'p>, state: Term<'p>) -> Result<Term<'p>> {
    let mut output = Vec::new();
    stream_of(state)?.lock().finish(&mut output)?;
    Ok(cx.heap().binary(&output))
}

fn at_once<'p>(
    cx: &Cx<'p>,
    name: Term<'p>,
    key: Term<'p>,
    iv: Term<'p>,
    data: Term<'p>,
    options: Term<'p>,
) -> Result<Term<'p>> {
    let data = bytes_of(data).or_bad(3, "expected binary as data")?;
    let mut stream = Stream::open(name, key, iv, read_options(options, 4)?)?;
    let mut output = stream.update(cx, &data)?;
    stream.finish(&mut output)?;
    Ok(cx.heap().binary_from_vec(output))
}

fn progress<'p>(cx: &Cx<'p>, state: Term<'p>) -> Result<Term<'p>> {
    let stream = stream_of(state)?.lock();
    let fields = [
        ("size", cx.heap().make(stream.bytes_taken)),
        ("padding_size", cx.heap().make(stream.bytes_padded.map_or(-1, |bytes| bytes as i32))),
        ("padding_type", atom_named(stream.padding.name())?),
        ("encrypt", (stream.direction == Direction::Encrypt).into()),
    ];
    Ok(map_of(cx, fields)?)
}

fn info<'p>(cx: &Cx<'p>, name: Term<'p>) -> Result<Term<'p>> {
    let heap = cx.heap();
    let cipher = Cipher::named(name).or_badarg()?;
    let algorithm = cipher.fetch()?;
    let number = library::cipher_type(algorithm);
    let fields = [
        ("type", number.map_or(atom!("undefined").term(), |number| heap.make(number))),
        ("key_length", heap.make(algorithm.key_length())),
        ("iv_length", heap.make(algorithm.iv_length())),
        ("block_size", heap.make(algorithm.block_size())),
        ("prop_aead", cipher.mode.is_authenticated().into()),
        ("mode", atom_named(cipher.mode.name())?),
    ];
    Ok(map_of(cx, fields)?)
}
