//! Several .beam files as one run of bytes that compresses well, which is how an executable holds them.
//!
//! Each file is a byte for its form, its length as a big-endian `u64`, and its bytes in that form.

use crate::cursor::Cursor;
use crate::prediction::{Direction, recode};

const VERBATIM: u8 = 0;
const PREDICTED: u8 = 1;

#[derive(Clone, Copy)]
pub enum Wanted {
    Whole,
    /// A .beam file of which only the atoms, exports, attributes and compiler's notes are sure to be
    /// right. This is much less work.
    Tables,
}

/// Takes any bytes at all. What would not come back exactly is left as it is.
pub fn join<'a>(files: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut bundle = Vec::new();
    for file in files {
        let predicted = recode(file, Direction::Apply)
            .filter(|predicted| recode(predicted, Direction::Undo).as_deref() == Some(file));
        let (form, bytes) = predicted.as_deref().map_or((VERBATIM, file), |it| (PREDICTED, it));
        bundle.push(form);
        bundle.extend((bytes.len() as u64).to_be_bytes());
        bundle.extend(bytes);
    }
    bundle
}

/// `None` if the bundle is damaged or has fewer files.
pub fn extract(bundle: &[u8], position: usize, wanted: Wanted) -> Option<Vec<u8>> {
    let mut rest = Cursor(bundle);
    let mut files = std::iter::from_fn(|| {
        let (form, length) = (rest.u8().ok()?, u64::from_be_bytes(rest.array().ok()?));
        Some((form, rest.take(length.try_into().ok()?).ok()?))
    });
    match (files.nth(position)?, wanted) {
        ((PREDICTED, bytes), Wanted::Whole) => recode(bytes, Direction::Undo),
        ((_, bytes), _) => Some(bytes.to_vec()),
    }
}
