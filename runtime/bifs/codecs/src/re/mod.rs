//! The `re` module.

mod cache;
mod capture;
mod global;
mod options;
mod otp27;
mod pcre;

use std::ops::Deref;
use std::sync::Arc;

use beamc_term::{Heap, Term, atom};
use beamc_vm::{Bif, Cx, OrBadarg, Stop};
use pcre2_sys::PCRE2_ANCHORED;

use crate::bytes_of;
use capture::{Capture, Subject};
use global::GlobalSearch;
use options::Options;
use pcre::{CompileError, Regex, SearchError, Syntax};

beamc_vm::natives! {
    "re" {
        "compile"/1 => compile_plain,
        "compile"/2 => compile,
        "import"/1 => import,
        "inspect"/2 => inspect,
        "run"/2 => run_plain,
        "run"/3 => run,
        "internal_run"/4 => run_again,
        "version"/0 => version,
    }
}

const BYTES_PER_REDUCTION: usize = 100;
/// An exported pattern's header: this, a checksum, the version of the encoding, and whether it is Unicode.
const EXPORT_TITLE: &[u8; 8] = b"re-PCRE2";
const EXPORT_VERSION: u8 = 1;

fn version<'p>(cx: &Cx<'p>) -> Bif<Term<'p>> {
    Ok(cx.heap().binary(&pcre::version()))
}

/// Whether compiled patterns are binaries, and Latin-1's letters are letters.
fn follows_pcre8() -> bool {
    beamc_vm::settings::release().has_pcre8()
}

fn pattern_term<'p>(heap: &'p Heap, regex: Arc<Regex>, text: &[u8], options: &Options) -> Term<'p> {
    let (groups, crlf) = (regex.groups, u32::from(regex.has_crlf()));
    let code = match follows_pcre8() {
        true => heap.binary(&otp27::store(text, options.syntax)),
        false => heap.resource(regex),
    };
    heap.make((atom!("re_pattern"), groups, u32::from(options.unicode()), crlf, code))
}

/// The regex in a compiled pattern, and whether it was compiled with `unicode`.
fn compiled(pattern: Term<'_>, asked: Syntax) -> Option<(Held<'_>, bool)> {
    let [tag, groups, unicode, crlf, code] = pattern.as_array()?;
    if tag != atom!("re_pattern") || !groups.is_small() || !crlf.is_small() {
        return None;
    }
    let regex = match follows_pcre8() {
        true => Held::Loaded(otp27::load(&code.as_binary()?, asked)?),
        false => Held::InTerm(code.as_resource()?),
    };
    Some((regex, unicode.as_small()? != 0))
}

/// Borrowing spares the threads that share a pattern from counting references to it.
enum Held<'p> {
    InTerm(&'p Regex),
    Loaded(Arc<Regex>),
}

impl Deref for Held<'_> {
    type Target = Regex;

    fn deref(&self) -> &Regex {
        match self {
            Held::InTerm(regex) => regex,
            Held::Loaded(regex) => regex,
        }
    }
}

fn error_term<'p>(heap: &'p Heap, error: &CompileError) -> Term<'p> {
    heap.make((heap.string(&error.message), error.offset))
}

fn compile_plain<'p>(cx: &Cx<'p>, pattern: Term<'p>) -> Bif<Term<'p>> {
    compile(cx, pattern, Term::NIL)
}

fn compile<'p>(cx: &Cx<'p>, pattern: Term<'p>, option_list: Term<'p>) -> Bif<Term<'p>> {
    let heap = cx.heap();
    let options = Options::parse(option_list).filter(|options| !options.for_running);
    let options = options.ok_or_else(|| cx.badarg_because(atom!("badopt")))?;
    if options.unicode() && pattern.as_bits().is_none() {
        return Err(cx.call(atom!("re"), atom!("ucompile"), &[pattern, option_list]));
    }
    let text = bytes_of(pattern)?;
    cx.charge(text.len());
    Ok(match cache::compile(&text, options.syntax) {
        Err(error) => heap.make((atom!("error"), error_term(heap, &error))),
        Ok(regex) if options.export => {
            let code = regex.serialize().ok_or(Stop::SYSTEM_LIMIT)?;
            let header = [
                EXPORT_TITLE,
                &crc32fast::hash(&code).to_be_bytes()[..],
                &[EXPORT_VERSION, options.unicode().into()],
            ]
            .concat();
            let exported = (
                atom!("re_exported_pattern"),
                heap.binary(&header),
                heap.binary(&text),
                option_list,
                heap.binary_from_vec(code),
            );
            heap.make((atom!("ok"), exported))
        }
        Ok(regex) => heap.make((atom!("ok"), pattern_term(heap, regex, &text, &options))),
    })
}

/// Compiles the text that came with the pattern, since PCRE2 cannot check serialised code.
fn import<'p>(cx: &Cx<'p>, exported: Term<'p>) -> Bif<Term<'p>> {
    let import = || {
        let [tag, header, text, options, code] = exported.as_array()?;
        let header = header.as_binary().filter(|_| tag == atom!("re_exported_pattern"))?;
        let (checksum, [version, _, ..]) =
            header.strip_prefix(EXPORT_TITLE)?.split_first_chunk()?
        else {
            return None;
        };
        if *version == EXPORT_VERSION
            && crc32fast::hash(&code.as_binary()?) != u32::from_be_bytes(*checksum)
        {
            return None;
        }
        let options = Options::parse(options).filter(|options| !options.for_running)?;
        let text = text.as_binary()?;
        Some(pattern_term(cx.heap(), cache::compile(&text, options.syntax).ok()?, &text, &options))
    };
    import().or_badarg()
}

fn inspect<'p>(cx: &Cx<'p>, pattern: Term<'p>, item: Term<'p>) -> Bif<Term<'p>> {
    let heap = cx.heap();
    let (regex, _) =
        compiled(pattern, Syntax::default()).filter(|_| item == atom!("namelist")).or_badarg()?;
    Ok(heap.make((item, heap.list(regex.names.iter().map(|named| heap.binary(&named.name))))))
}

fn run_plain<'p>(cx: &Cx<'p>, subject: Term<'p>, pattern: Term<'p>) -> Bif<Term<'p>> {
    run(cx, subject, pattern, Term::NIL)
}

fn run_again<'p>(
    cx: &Cx<'p>,
    subject: Term<'p>,
    pattern: Term<'p>,
    options: Term<'p>,
    _first: bool,
) -> Bif<Term<'p>> {
    run(cx, subject, pattern, options)
}

fn run<'p>(
    cx: &Cx<'p>,
    subject: Term<'p>,
    pattern: Term<'p>,
    option_list: Term<'p>,
) -> Bif<Term<'p>> {
    let heap = cx.heap();
    let options = Options::parse(option_list).filter(|options| !options.export);
    let mut options = options.ok_or_else(|| cx.badarg_because(atom!("badopt")))?;
    let convert_to_utf8 =
        || Err(cx.call(atom!("re"), atom!("urun"), &[subject, pattern, option_list]));
    if let Some((regex, unicode)) = compiled(pattern, options.syntax) {
        let agrees = |asked, actual| asked == 0 || asked == actual;
        if options.for_compiling()
            || !agrees(options.syntax.newline, regex.newline)
            || !agrees(options.syntax.bsr, regex.bsr)
        {
            return Err(Stop::BADARG);
        }
        options.match_flags |= options.syntax.flags & PCRE2_ANCHORED;
        return if unicode && subject.as_bits().is_none() {
            convert_to_utf8()
        } else {
            search(cx, subject, &regex, unicode, &options)
        };
    }
    if options.unicode()
        && (pattern.is_list() || pattern.as_bits().is_some() && subject.as_bits().is_none())
    {
        return convert_to_utf8();
    }
    match cache::compile(&bytes_of(pattern)?, options.syntax) {
        Ok(regex) => search(cx, subject, &regex, options.unicode(), &options),
        Err(error) if options.report_errors => {
            Ok(heap.make((atom!("error"), (atom!("compile"), error_term(heap, &error)))))
        }
        Err(_) => Err(Stop::BADARG),
    }
}

fn search<'p>(
    cx: &Cx<'p>,
    subject: Term<'p>,
    regex: &Regex,
    unicode: bool,
    options: &Options<'p>,
) -> Bif<Term<'p>> {
    let heap = cx.heap();
    let capture = Capture::parse(options.capture, regex, unicode).or_badarg()?;
    let subject = Subject { bytes: &bytes_of(subject)?, bits: subject.as_bits() };
    cx.charge(subject.bytes.len().saturating_sub(options.offset) / BYTES_PER_REDUCTION);
    let (mut results, mut matched) = (heap.list_builder(), false);
    let outcome = regex.searching(subject.bytes, options.limits, |searcher| {
        if options.global {
            let search = GlobalSearch {
                subject: subject.bytes,
                capture: &capture,
                flags: options.match_flags,
                unicode,
                crlf: regex.has_crlf(),
            };
            return search.run(searcher, options.offset, |spans| {
                matched = true;
                results.push(
                    heap.list(spans.iter().map(|span| capture.render(heap, subject, span.clone()))),
                );
            });
        }
        if let Some(groups) = searcher.find(options.offset, options.match_flags)? {
            matched = true;
            capture.select(groups, |span| results.push(capture.render(heap, subject, span)));
        }
        Ok(())
    });
    Ok(match outcome {
        Err(SearchError::BadSubject) => return Err(Stop::BADARG),
        Err(SearchError::Internal) => return Err(Stop::error(atom!("internal_error"))),
        Err(SearchError::StepLimit) if options.report_errors => {
            heap.make((atom!("error"), atom!("match_limit")))
        }
        Err(SearchError::DepthLimit) if options.report_errors => {
            heap.make((atom!("error"), atom!("match_limit_recursion")))
        }
        _ if !matched => atom!("nomatch").term(),
        _ if capture.is_nothing() => atom!("match").term(),
        _ => heap.make((atom!("match"), results.finish())),
    })
}
