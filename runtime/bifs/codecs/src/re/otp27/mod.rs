//! OTP 27's compiled patterns, which are binaries. Programs keep them in literals, as Elixir does
//! with every `~r`, and in configuration, tables and messages.
//!
//! The stock VM's hold PCRE 8 bytecode, which is turned back into a pattern for PCRE2. Ours hold
//! the pattern's text.

mod bytecode;
mod characters;
mod latin1;
mod tree;

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use super::pcre::{Regex, Syntax};
pub use latin1::LATIN1;

const TITLE: &[u8] = b"beamc-re";
/// A thread forgets the patterns that it has compiled when they pass either of these.
const MOST_KEPT: usize = 8192;
const MOST_KEPT_BYTES: usize = 4 << 20;

#[derive(Default)]
struct Kept {
    regexes: HashMap<Box<[u8]>, Arc<Regex>>,
    bytes: usize,
}

thread_local! {
    static KEPT: RefCell<Kept> = RefCell::default();
}

pub fn store(text: &[u8], syntax: Syntax) -> Vec<u8> {
    [TITLE, &syntax.flags.to_be_bytes(), &[syntax.newline as u8, syntax.bsr as u8], text].concat()
}

fn read(stored: &[u8]) -> Option<(Cow<'_, [u8]>, Syntax)> {
    let Some(own) = stored.strip_prefix(TITLE) else {
        let (text, syntax) = bytecode::decompile(stored)?;
        return Some((text.into_bytes().into(), syntax));
    };
    let (&[flags @ .., newline, bsr], text) = own.split_first_chunk::<6>()?;
    let flags = u32::from_be_bytes(flags);
    let syntax = Syntax { flags, newline: newline.into(), bsr: bsr.into() };
    // Some of PCRE2's other flags turn its checks off.
    super::options::are_syntax_flags(flags).then_some((text.into(), syntax))
}

/// The stored pattern, with the kinds of newline that `asked` names in place of its own.
pub fn load(stored: &[u8], asked: Syntax) -> Option<Arc<Regex>> {
    if (asked.newline, asked.bsr) != (0, 0) {
        let (text, own) = read(stored)?;
        let either = |asked, own| if asked == 0 { own } else { asked };
        let (newline, bsr) = (either(asked.newline, own.newline), either(asked.bsr, own.bsr));
        return load(&store(&text, Syntax { newline, bsr, ..own }), Syntax::default());
    }
    KEPT.with_borrow_mut(|kept| {
        if let Some(regex) = kept.regexes.get(stored) {
            return Some(regex.clone());
        }
        let (text, syntax) = read(stored)?;
        let regex = Arc::new(Regex::compile(&text, syntax).ok()?);
        if kept.regexes.len() >= MOST_KEPT || kept.bytes >= MOST_KEPT_BYTES {
            *kept = Kept::default();
        }
        kept.bytes += stored.len();
        kept.regexes.insert(stored.into(), regex.clone());
        Some(regex)
    })
}
