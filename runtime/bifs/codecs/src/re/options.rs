//! The options of `re:compile/2` and `re:run/3`.

use beamc_term::{Term, atom};
use pcre2_sys::*;

use super::pcre::{Limits, Syntax};

#[derive(Default)]
pub struct Options<'p> {
    pub syntax: Syntax,
    pub match_flags: u32,
    pub limits: Limits,
    pub offset: usize,
    /// Which groups, and in what form.
    pub capture: Option<(Term<'p>, Term<'p>)>,
    pub global: bool,
    pub report_errors: bool,
    pub export: bool,
    /// Whether any option makes sense only for running.
    pub for_running: bool,
}

impl<'p> Options<'p> {
    pub fn parse(list: Term<'p>) -> Option<Options<'p>> {
        let mut options = Options::default();
        for option in list.try_items() {
            let option = option.ok()?;
            match option.as_atom() {
                Some(flag) => options.add_flag(flag.name())?,
                None => options.add_tuple(option.as_tuple()?)?,
            }
        }
        Some(options)
    }

    pub fn unicode(&self) -> bool {
        self.syntax.flags & PCRE2_UTF != 0
    }

    /// Whether any option makes sense only for compiling.
    pub fn for_compiling(&self) -> bool {
        self.syntax.flags & !PCRE2_ANCHORED != 0
    }

    fn add_flag(&mut self, name: &str) -> Option<()> {
        match name {
            "bsr_anycrlf" => self.syntax.bsr = PCRE2_BSR_ANYCRLF,
            "bsr_unicode" => self.syntax.bsr = PCRE2_BSR_UNICODE,
            "export" => self.export = true,
            _ => match syntax_flag(name) {
                Some(flag) => self.syntax.flags |= flag,
                None => self.add_running_flag(name)?,
            },
        }
        Some(())
    }

    fn add_running_flag(&mut self, name: &str) -> Option<()> {
        match name {
            "global" => self.global = true,
            "report_errors" => self.report_errors = true,
            "notbol" => self.match_flags |= PCRE2_NOTBOL,
            "noteol" => self.match_flags |= PCRE2_NOTEOL,
            "notempty" => self.match_flags |= PCRE2_NOTEMPTY,
            "notempty_atstart" => self.match_flags |= PCRE2_NOTEMPTY_ATSTART,
            _ => return None,
        }
        self.for_running = true;
        Some(())
    }

    fn add_tuple(&mut self, fields: &[Term<'p>]) -> Option<()> {
        let (name, values) = fields.split_first()?;
        let count = |value: Term<'_>| u32::try_from(value.as_int::<i32>()?).ok();
        match (name.as_atom()?.name(), values) {
            ("newline", &[kind]) => {
                self.syntax.newline = newline(kind.as_atom()?.name())?;
                return Some(());
            }
            ("capture", &[groups]) => self.capture = Some((groups, atom!("index").term())),
            ("capture", &[groups, form]) => self.capture = Some((groups, form)),
            ("offset", &[offset]) => self.offset = count(offset)? as usize,
            ("match_limit", &[steps]) => self.limits.steps = Some(count(steps)?),
            ("match_limit_recursion", &[depth]) => self.limits.depth = Some(count(depth)?),
            _ => return None,
        }
        self.for_running = true;
        Some(())
    }
}

const SYNTAX_FLAGS: [(&str, u32); 14] = [
    ("anchored", PCRE2_ANCHORED),
    ("caseless", PCRE2_CASELESS),
    ("dollar_endonly", PCRE2_DOLLAR_ENDONLY),
    ("dotall", PCRE2_DOTALL),
    ("dupnames", PCRE2_DUPNAMES),
    ("extended", PCRE2_EXTENDED),
    ("firstline", PCRE2_FIRSTLINE),
    ("multiline", PCRE2_MULTILINE),
    ("never_utf", PCRE2_NEVER_UTF),
    ("no_auto_capture", PCRE2_NO_AUTO_CAPTURE),
    ("no_start_optimize", PCRE2_NO_START_OPTIMIZE),
    ("ucp", PCRE2_UCP),
    ("ungreedy", PCRE2_UNGREEDY),
    ("unicode", PCRE2_UTF),
];

fn syntax_flag(name: &str) -> Option<u32> {
    SYNTAX_FLAGS.iter().find(|(known, _)| *known == name).map(|&(_, flag)| flag)
}

/// Whether some list of options gives these flags.
pub fn are_syntax_flags(flags: u32) -> bool {
    SYNTAX_FLAGS.iter().fold(flags, |others, (_, flag)| others & !flag) == 0
}

fn newline(name: &str) -> Option<u32> {
    Some(match name {
        "cr" => PCRE2_NEWLINE_CR,
        "lf" => PCRE2_NEWLINE_LF,
        "crlf" => PCRE2_NEWLINE_CRLF,
        "nul" => PCRE2_NEWLINE_NUL,
        "anycrlf" => PCRE2_NEWLINE_ANYCRLF,
        "any" => PCRE2_NEWLINE_ANY,
        _ => return None,
    })
}
