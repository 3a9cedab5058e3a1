//! From the frames that arrive to terms: headers, the atom cache, and fragments.

use std::collections::HashMap;

use beamc_etf::Reader;
use beamc_term::external::Decoder;
use beamc_term::{Atom, Heap, Term};

use super::{FIRST_FRAGMENT, HEADER, LATER_FRAGMENT, PASS_THROUGH, VERSION};

const CACHE_SIZE: usize = 8 * 256;
const NEW_ENTRY: u8 = 8;

pub struct Message<'h> {
    pub control: &'h [Term<'h>],
    pub payload: Option<Term<'h>>,
}

/// A message whose last fragment has not come. Those of several senders may be interleaved.
struct Partial {
    atoms: Vec<Atom>,
    bytes: Vec<u8>,
    last_number: u64,
}

#[derive(Default)]
pub struct Inbox {
    cache: Vec<Option<Atom>>,
    partials: HashMap<u64, Partial>,
}

impl Inbox {
    /// `None` if the frame breaks the protocol, and `Some(None)` if it completes no message.
    pub fn accept<'h>(&mut self, heap: &'h Heap, frame: &[u8]) -> Option<Option<Message<'h>>> {
        match frame {
            [] => Some(None),
            [PASS_THROUGH, terms @ ..] => pass_through(heap, terms).map(Some),
            [VERSION, HEADER, rest @ ..] => {
                let (atoms, terms) = self.header(rest)?;
                decode(heap, &atoms, terms).map(Some)
            }
            [VERSION, tag @ (FIRST_FRAGMENT | LATER_FRAGMENT), rest @ ..] => {
                let (sequence, rest) = rest.split_first_chunk()?;
                let (number, rest) = rest.split_first_chunk()?;
                let (sequence, number) =
                    (u64::from_be_bytes(*sequence), u64::from_be_bytes(*number));
                let (mut partial, bytes) = match (*tag, self.partials.remove(&sequence)) {
                    (FIRST_FRAGMENT, None) if number > 0 => {
                        let (atoms, bytes) = self.header(rest)?;
                        (Partial { atoms, bytes: Vec::new(), last_number: number }, bytes)
                    }
                    (LATER_FRAGMENT, Some(partial)) if number == partial.last_number - 1 => {
                        (partial, rest)
                    }
                    _ => return None,
                };
                partial.bytes.extend_from_slice(bytes);
                if number == 1 {
                    return decode(heap, &partial.atoms, &partial.bytes).map(Some);
                }
                self.partials.insert(sequence, Partial { last_number: number, ..partial });
                Some(None)
            }
            _ => None,
        }
    }

    /// The atoms that the header lists, and what follows it.
    fn header<'a>(&mut self, bytes: &'a [u8]) -> Option<(Vec<Atom>, &'a [u8])> {
        let (&count, rest) = bytes.split_first()?;
        let count = usize::from(count);
        if count == 0 {
            return Some((Vec::new(), rest));
        }
        self.cache.resize(CACHE_SIZE, None);
        // Half a byte for each atom, and one more for the header itself.
        let (halves, mut rest) = rest.split_at_checked(count / 2 + 1)?;
        let half = |index: usize| halves[index / 2] >> (index % 2 * 4) & 0xF;
        let length_size = 1 + usize::from(half(count) & 1);
        let mut atoms = Vec::with_capacity(count);
        for index in 0..count {
            let segment = usize::from(half(index) & !NEW_ENTRY);
            let entry = &mut self.cache[segment * 256 + usize::from(*rest.split_off_first()?)];
            if half(index) & NEW_ENTRY != 0 {
                let length = rest
                    .split_off(..length_size)?
                    .iter()
                    .fold(0, |length, &byte| length << 8 | usize::from(byte));
                *entry = Some(Atom::intern(str::from_utf8(rest.split_off(..length)?).ok()?).ok()?);
            }
            atoms.push((*entry)?);
        }
        Some((atoms, rest))
    }
}

fn decode<'h>(heap: &'h Heap, atoms: &[Atom], terms: &[u8]) -> Option<Message<'h>> {
    let mut decoder = Decoder::new(heap, &beamc_vm::code::Funs);
    decoder.cached_atoms = atoms;
    let mut reader = Reader::new(terms);
    let control = decoder.decode_body(&mut reader)?.as_tuple()?;
    let payload = match reader.rest() {
        [] => None,
        rest => Some(decoder.decode_body(&mut Reader::new(rest))?),
    };
    Some(Message { control, payload })
}

fn pass_through<'h>(heap: &'h Heap, terms: &[u8]) -> Option<Message<'h>> {
    let decoder = Decoder::new(heap, &beamc_vm::code::Funs);
    let (control, size) = decoder.decode(terms)?;
    let payload = if size < terms.len() { Some(decoder.decode(&terms[size..])?.0) } else { None };
    Some(Message { control: control.as_tuple()?, payload })
}
