//! The arguments of `open_port/2`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use beamc_ports::{Framing, Monitor, Program, Settings, Target};
use beamc_sys::descriptor::Foreign;
use beamc_sys::env;
use beamc_term::{Atom, Port, Term, atom};
use beamc_vm::{Bif, Cx, natives};

use crate::names::encode_argument;
use crate::os::{variable_name, variable_value};

natives! {
    "erts_internal" {
        "open_port"/2 => open_port,
    }
}

#[derive(Default)]
struct Options<'p> {
    packet: Option<usize>,
    line: Option<usize>,
    binary: bool,
    input: bool,
    output: bool,
    eof: bool,
    exit_status: bool,
    avoids_stdio: bool,
    stderr_to_stdout: bool,
    parallelism: bool,
    busy_limits: Option<(usize, usize)>,
    directory: Option<Term<'p>>,
    /// A variable with no value is removed.
    environment: Vec<(OsString, Option<OsString>)>,
    first_argument: Option<OsString>,
    arguments: Option<Vec<OsString>>,
}

/// `erlang:open_port/2` raises what this returns in place of a port.
fn open_port<'p>(cx: &Cx<'p>, name: Term<'p>, options: Term<'p>) -> Bif<Term<'p>> {
    let Some(options) = Options::parse(options) else { return Ok(atom!("badopt").term()) };
    let (settings, parallelism) = (options.settings(), options.parallelism);
    let Some((name, target)) = options.target(name) else { return Ok(atom!("badarg").term()) };
    let port = beamc_ports::open(cx, name.as_bytes(), target, settings, parallelism);
    crate::ports::finish(cx, Some(port.map_or_else(Atom::term, Port::term)))
}

fn limits(value: Term<'_>) -> Option<(usize, usize)> {
    if value == atom!("disabled") {
        return Some((usize::MAX, usize::MAX));
    }
    let limit = |limit: Term| limit.as_int().filter(|limit| (1..usize::MAX).contains(limit));
    let [low, high] = value.as_array()?.map(limit);
    Some((low?.min(high?), high?))
}

fn variable(pair: Term<'_>) -> Option<(OsString, Option<OsString>)> {
    let [name, value] = pair.as_array()?;
    let is_removed = value.is_nil() || value.as_bool() == Some(false);
    Some((variable_name(name)?, if is_removed { None } else { Some(variable_value(value)?) }))
}

fn each<'p, T>(list: Term<'p>, parse: impl Fn(Term<'p>) -> Option<T>) -> Option<Vec<T>> {
    list.try_items().map(|item| parse(item.ok()?)).collect()
}

impl<'p> Options<'p> {
    fn parse(list: Term<'p>) -> Option<Options<'p>> {
        let mut options = Options::default();
        for option in list.to_vec()? {
            match option.as_array() {
                Some([name, value]) => options.set(name.as_atom()?.name(), value)?,
                None => options.set_flag(option.as_atom()?.name())?,
            }
        }
        let conflicts = options.line.and(options.packet).is_some()
            || options.stderr_to_stdout && options.avoids_stdio;
        (!conflicts).then_some(options)
    }

    fn set(&mut self, name: &str, value: Term<'p>) -> Option<()> {
        match name {
            "packet" => self.packet = Some(value.as_int().filter(|size| [1, 2, 4].contains(size))?),
            "line" => self.line = Some(value.as_small()?.try_into().ok().filter(|&size| size > 0)?),
            "env" => self.environment = each(value, variable)?,
            "args" => self.arguments = Some(each(value, encode_argument)?),
            "arg0" => self.first_argument = Some(encode_argument(value)?),
            "cd" => self.directory = Some(value).filter(|value| !value.is_nil()),
            "parallelism" => self.parallelism = value.as_bool()?,
            "busy_limits_port" => self.busy_limits = Some(limits(value)?),
            // Commands are carried out at once, so there is no such queue to limit.
            "busy_limits_msgq" => _ = limits(value)?,
            _ => return None,
        }
        Some(())
    }

    fn set_flag(&mut self, name: &str) -> Option<()> {
        match name {
            "stream" => self.packet = None,
            "line" => self.line = Some(512),
            "binary" => self.binary = true,
            "in" => self.input = true,
            "out" => self.output = true,
            "eof" => self.eof = true,
            "exit_status" => self.exit_status = true,
            "use_stdio" => self.avoids_stdio = false,
            "nouse_stdio" => self.avoids_stdio = true,
            "stderr_to_stdout" => self.stderr_to_stdout = true,
            // These matter only on Windows.
            "hide" | "overlapped_io" => {}
            _ => return None,
        }
        Some(())
    }

    fn settings(&self) -> Settings {
        let framing = self.packet.map(Framing::Packet).or(self.line.map(Framing::Line));
        Settings {
            binary: self.binary,
            framing: framing.unwrap_or(Framing::Stream),
            reads: self.input || !self.output,
            writes: self.output || !self.input,
            eof: self.eof,
            exit_status: self.exit_status,
            busy_limits: self.busy_limits.unwrap_or((4096, 8192)),
        }
    }

    /// Also returns the name of the port.
    fn target(mut self, name: Term<'p>) -> Option<(OsString, Target)> {
        let (kind, rest) = name.as_tuple()?.split_first()?;
        let has_arguments = self.arguments.is_some() || self.first_argument.is_some();
        match (kind.as_atom()?.name(), rest) {
            ("spawn_executable", &[path]) => {
                let path = encode_argument(path)?;
                let first = self.first_argument.take().unwrap_or_else(|| path.clone());
                let arguments =
                    [first].into_iter().chain(self.arguments.take().unwrap_or_default());
                Some((path.clone(), Target::Program(self.program(path, arguments.collect())?)))
            }
            _ if has_arguments => None,
            ("fd", &[input, output]) if !self.exit_status => {
                let [input, output] = [input.as_int()?, output.as_int()?];
                let target = Target::Descriptors(Foreign::new(input)?, Foreign::new(output)?);
                Some((format!("{input}/{output}").into(), target))
            }
            (kind @ ("spawn" | "spawn_driver"), &[command]) => {
                let command = encode_argument(command).filter(|command| !command.is_empty())?;
                let first_word = command.as_bytes().split(|&byte| byte == b' ').next()?;
                if let Some(driver) = Target::built_in(first_word) {
                    return (!self.exit_status).then_some((command, driver));
                }
                let mut script = Some(OsString::from("exec ")).filter(|_| kind == "spawn")?;
                if let Some(monitor) = Monitor::started_by(command.as_bytes()) {
                    return Some((command, Target::Monitor(monitor)));
                }
                if let Some(program) = self.embedded_program(command.as_bytes()) {
                    return Some((command, Target::Program(program)));
                }
                script.push(&command);
                let shell =
                    self.program("/bin/sh".into(), vec!["sh".into(), "-c".into(), script])?;
                Some((command, Target::Program(shell)))
            }
            _ => None,
        }
    }

    /// A shell can find neither `heart`, which is this executable, nor an embedded file. A command
    /// that starts with one of them and is only plain words is run without a shell.
    fn embedded_program(&self, command: &[u8]) -> Option<Program> {
        let words = command.split(|&byte| byte == b' ').filter(|word| !word.is_empty());
        let words: Vec<OsString> =
            words.map(|word| std::ffi::OsStr::from_bytes(word).into()).collect();
        if command.starts_with(b"heart -pid ") {
            let mut heart = self.program(env::get(beamc_launch::EXECUTABLE_VARIABLE)?, words)?;
            heart.environment.insert(beamc_launch::ROLE_VARIABLE.into(), "heart".into());
            return Some(heart);
        }
        let rest = command.strip_prefix(beamc_sys::fs::EMBEDDED_ROOT.as_bytes())?;
        let is_plain = !rest.iter().any(|byte| b"\"'\\$`;&|<>()*?[#~\n\t".contains(byte));
        self.program(words[0].clone(), words).filter(|_| is_plain)
    }

    fn program(&self, path: OsString, arguments: Vec<OsString>) -> Option<Program> {
        let directory = match self.directory {
            Some(directory) => Some(encode_argument(directory)?.into()),
            None => None,
        };
        let mut environment = env::all();
        for (name, value) in self.environment.clone() {
            match value {
                Some(value) => environment.insert(name, value),
                None => environment.remove(&name),
            };
        }
        let (uses_stdio, stderr_to_stdout) = (!self.avoids_stdio, self.stderr_to_stdout);
        Some(Program {
            path: path.into(),
            arguments,
            environment,
            directory,
            uses_stdio,
            stderr_to_stdout,
        })
    }
}
