//! The command line of `erl`: gathers it from its sources and sorts it between runtime and `init`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use beamc_abi::image::EMBEDDED_ROOT;

use crate::context::Context;
use crate::manifest::Program;
use crate::{Boot, Emulator, Plan, Result, Start, plus_flags, words};

/// An arguments file that includes itself is stopped at this depth.
const MAX_NESTING: usize = 100;

/// A command line with its files and variables expanded.
#[derive(Default)]
pub struct Line {
    pub flags: Vec<OsString>,
    /// What follows `-extra`, if there is one.
    pub extra: Option<Vec<OsString>>,
}

impl Line {
    pub fn gather(cx: &Context, arguments: Vec<OsString>) -> Result<Self> {
        let mut line = Self::default();
        line.add_variable(cx, &format!("ERL_OTP{}_FLAGS", cx.manifest.otp_release()))?;
        line.add_variable(cx, "ERL_AFLAGS")?;
        line.add(cx, arguments, 0)?;
        line.end_flag();
        line.add_variable(cx, "ERL_FLAGS")?;
        line.add_variable(cx, "ERL_ZFLAGS")?;
        Ok(line)
    }

    fn add_variable(&mut self, cx: &Context, name: &str) -> Result<()> {
        if let Some(text) = cx.variable(name) {
            self.add(cx, words::split(text.as_bytes(), false), 0)?;
            self.end_flag();
        }
        Ok(())
    }

    /// Keeps the words of the next source from becoming values of this one's last flag.
    fn end_flag(&mut self) {
        if self.flags.last().is_some_and(|last| last != "--") && !self.ends_in_script() {
            self.flags.push("--".into());
        }
    }

    /// `-S` takes all the arguments after it, unless there is a `--` among them.
    fn ends_in_script(&self) -> bool {
        self.flags.iter().any(|word| word == "-S" || word == "++S")
    }

    fn add(&mut self, cx: &Context, words: Vec<OsString>, depth: usize) -> Result<()> {
        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            if word == "-extra" {
                self.extra.get_or_insert_default().extend(words.by_ref());
            } else if word == "-args_file" {
                let path = words.next().ok_or("-args_file needs a file name")?;
                if depth == MAX_NESTING {
                    return Err(format!("{} includes itself with -args_file", path.display()));
                }
                let text = cx.read(&path)?;
                // An editor's byte order mark would otherwise turn the first flag into a value.
                let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
                if text.contains(&0) {
                    return Err(format!("{} is not text; save it as UTF-8", path.display()));
                }
                self.add(cx, words::split(text, true), depth + 1)?;
                self.end_flag();
            } else {
                self.flags.push(word);
            }
        }
        Ok(())
    }
}

pub fn plan(cx: Context, arguments: Vec<OsString>) -> Result<Plan> {
    let line = Line::gather(&cx, arguments)?;
    plan_line(cx, line)
}

pub fn plan_line(cx: Context, line: Line) -> Result<Plan> {
    let has = |flag: &str| line.flags.iter().any(|word| word == flag);
    if has("-version") || has("+V") {
        let erts = &cx.manifest.erts_version;
        return Ok(Plan::Print(format!("Erlang (beamc) emulator version {erts}")));
    }
    let detached = has("-detached");
    let node = start(cx, line)?;
    Ok(if detached { Plan::Detach { node, log: None, then: None } } else { Plan::Run(node) })
}

pub fn start(mut cx: Context, line: Line) -> Result<Start> {
    let mut emulator = Emulator::default();
    let mut file_names = None;
    let mut flags = Vec::new();
    let (mut distributed, mut start_epmd) = (false, None);
    let mut words = line.flags.into_iter().peekable();
    while let Some(word) = words.next() {
        let mut value = || {
            words
                .next_if(|next| next != "--")
                .ok_or_else(|| format!("{} needs a value", word.display()))
        };
        match word.as_bytes() {
            b"-env" => {
                let (name, text) = (value()?, value()?);
                if name.is_empty() || name.as_bytes().contains(&b'=') {
                    return Err(format!("-env takes a name and a value, not {name:?}"));
                }
                cx.set(name, text);
            }
            b"-epmd" | b"-emu_type" | b"-emu_flavor" => drop(value()?),
            b"-emu_args" | b"-keep_window" => {}
            b"-name" | b"-sname" => {
                distributed = true;
                flags.extend([word.clone(), value()?]);
            }
            b"-start_epmd" => {
                let text = value()?;
                let wanted = text.to_str().and_then(|text| text.parse().ok());
                start_epmd = Some(wanted.ok_or("-start_epmd takes true or false")?);
                flags.extend([word, text]);
            }
            b"-no_epmd" => {
                start_epmd = Some(false);
                flags.push(word);
            }
            b"-noinput" => flags.extend(words!["-noshell", "-noinput"]),
            b"-detached" => flags.extend(words!["-detached", "-noshell", "-noinput"]),
            b"-configfd" if words.peek().is_some_and(|descriptor| descriptor == "0") => {
                flags.extend(words!["-noshell", "-noinput", "-configfd"]);
            }
            b"++S" => {
                flags.extend(words!["-noshell", "-S"]);
                flags.extend(words.by_ref());
            }
            [b'+', b'+', ..] => flags.push(word),
            [b'+', ..] => {
                let flag = word.to_string_lossy();
                plus_flags::apply(&flag, &mut words, &mut emulator, &mut file_names)?;
            }
            _ => flags.push(word),
        }
    }
    emulator.file_names = file_names.unwrap_or_else(|| plus_flags::locale_encoding(&cx));
    let number = |name| cx.variable(name)?.to_str()?.parse::<usize>().ok();
    emulator.fullsweep_after = number("ERL_FULLSWEEP_AFTER");
    emulator.ets_limit = emulator.ets_limit.or(number("ERL_MAX_ETS_TABLES"));
    emulator.port_limit = (emulator.port_limit)
        .or(number("ERL_MAX_PORTS").and_then(|ports| ports.max(1024).checked_next_power_of_two()));

    let mut arguments = system_flags(&mut cx);
    arguments.extend(flags);
    if let Some(extra) = line.extra {
        arguments.push("-extra".into());
        arguments.extend(extra);
    }
    let boot = Boot {
        emulator,
        init_arguments: arguments.into_iter().map(OsString::into_vec).collect(),
        redirects: priv_redirects(&cx)?,
        scratch_files: cx.scratch_files,
        epmd: start_epmd.unwrap_or(distributed),
    };
    Ok(Start { boot, variables: cx.changed.into_iter().collect() })
}

/// The flags and variables that describe the installation.
fn system_flags(cx: &mut Context) -> Vec<OsString> {
    let bindir = format!("{EMBEDDED_ROOT}/erts-{}/bin", cx.manifest.erts_version);
    // `peer` starts a node by running this with the flags of `erl`.
    let progname: &OsStr = match cx.manifest.program {
        Program::Erl => &cx.executable,
        _ => "/$beamc/bin/erl".as_ref(),
    };
    let mut flags = words!["-root", EMBEDDED_ROOT, "-bindir", &bindir, "-progname", progname, "--"];
    if let Some(home) = cx.lookup("HOME") {
        flags.extend(words!["-home", home]);
    }
    if let Some(port) = cx.variable("ERL_EPMD_PORT") {
        flags.extend(words!["-epmd_port", port]);
    }
    flags.push("--".into());
    cx.set("ROOTDIR", EMBEDDED_ROOT);
    cx.set("BINDIR", bindir);
    cx.set("EMU", "beam");
    cx.set("PROGNAME", "erl");
    flags
}

/// `BEAMC_PRIV_app=DIRECTORY`
fn priv_redirects(cx: &Context) -> Result<Vec<(String, PathBuf)>> {
    let mut redirects = Vec::new();
    for application in &cx.manifest.applications {
        let name = format!("BEAMC_PRIV_{}", application.name);
        let Some(directory) = cx.variable(&name) else { continue };
        let real = std::fs::canonicalize(&directory)
            .map_err(|error| format!("{name} names {}: {error}", directory.display()))?;
        redirects.push((format!("{}/priv", application.directory), real));
    }
    Ok(redirects)
}
