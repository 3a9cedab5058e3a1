//! The commands of a mix release.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use beamc_abi::image::EMBEDDED_ROOT;

use crate::context::{Context, concat};
use crate::erl::{self, Line};
use crate::manifest::Release;
use crate::process::random_hex;
use crate::{
    EXECUTABLE_VARIABLE, Plan, ROLE_VARIABLE, Result, SCRATCH, cookie, env_sh, relx, words,
};

const COMMANDS: &str = "\
    start          Starts the system in the foreground (the default)
    start_iex      Starts the system with IEx attached
    daemon         Starts the system in the background
    eval \"EXPR\"    Runs the expression on a new system whose applications are not started
    rpc \"EXPR\"     Runs the expression on the running system
    remote         Connects to the running system with a remote shell
    restart        Restarts the running system
    stop           Stops the running system
    pid            Prints the operating system PID of the running system
    version        Prints the release name and version";

/// What the start script exports after `env.sh`.
const SETTINGS: &str = "RELEASE_COOKIE RELEASE_MODE RELEASE_NODE RELEASE_TMP RELEASE_VM_ARGS \
    RELEASE_REMOTE_VM_ARGS RELEASE_DISTRIBUTION RELEASE_BOOT_SCRIPT RELEASE_BOOT_SCRIPT_CLEAN \
    RELEASE_SYS_CONFIG ELIXIR_ERL_OPTIONS";

/// `sourced` says that a shell has already run `env.sh`.
pub fn plan(
    mut cx: Context,
    release: &Release,
    arguments: &[OsString],
    sourced: bool,
) -> Result<Plan> {
    let (command, rest) = match arguments.split_first() {
        Some((command, rest)) => (command.to_string_lossy(), rest),
        None => ("start".into(), arguments),
    };
    cx.set("RELEASE_ROOT", EMBEDDED_ROOT);
    cx.export_default("RELEASE_NAME", &release.name);
    let version = cx.export_default("RELEASE_VSN", &release.version);
    if version != release.version.as_str() {
        let (asked, held) = (version.display(), &release.version);
        return Err(format!("RELEASE_VSN is {asked}, but this executable holds only {held}"));
    }
    cx.set("RELEASE_COMMAND", &*command);
    let program = cx.export_default("RELEASE_PROG", cx.program_name());
    let directory = format!("{EMBEDDED_ROOT}/releases/{}", release.version);
    if !sourced {
        let text = cx.read(format!("{directory}/env.sh"))?;
        match env_sh::Script::parse(&text) {
            Ok(script) => script.run(&mut cx),
            Err(_) => return Ok(through_shell(cx, text, &directory, &command, rest)),
        }
    }

    if let Ok(cookie) = cx.read(format!("{EMBEDDED_ROOT}/releases/COOKIE")) {
        cx.export_default("RELEASE_COOKIE", OsStr::from_bytes(cookie.trim_ascii_end()));
    }
    let name = cx.export_default("RELEASE_NAME", &release.name);
    let script = Script {
        mode: cx.export_default("RELEASE_MODE", "embedded"),
        node: cx.export_default("RELEASE_NODE", &name),
        tmp: cx.export_default("RELEASE_TMP", SCRATCH),
        vm_args: cx.export_default("RELEASE_VM_ARGS", format!("{directory}/vm.args")),
        remote_vm_args: cx
            .export_default("RELEASE_REMOTE_VM_ARGS", format!("{directory}/remote.vm.args")),
        distribution: cx.export_default("RELEASE_DISTRIBUTION", "sname"),
        boot: cx.export_default("RELEASE_BOOT_SCRIPT", "start"),
        clean_boot: cx.export_default("RELEASE_BOOT_SCRIPT_CLEAN", "start_clean"),
        directory,
    };
    let expression = || {
        let expression = rest.first().filter(|expression| !expression.is_empty());
        expression.ok_or_else(|| format!("{command} expects an expression as argument"))
    };
    let usage = || {
        format!(
            "Usage: {} [COMMAND] [ARGS]\n\nThe known commands are:\n\n    {COMMANDS}\n",
            program.display()
        )
    };
    match &*command {
        "start" => script.node(&mut cx, Front::Cli).and_then(|line| erl::plan_line(cx, line)),
        "start_iex" => script.node(&mut cx, Front::Iex).and_then(|line| erl::plan_line(cx, line)),
        "daemon" => {
            let line = script.node(&mut cx, Front::Cli)?;
            let log = (script.tmp != SCRATCH).then(|| Path::new(&script.tmp).join("log"));
            Ok(Plan::Detach { node: erl::start(cx, line)?, log, then: None })
        }
        "daemon_iex" => Err("daemon_iex needs run_erl; use daemon, and remote for a shell".into()),
        "eval" => {
            let mut line = script.common(&cx, Front::Cli, &script.clean_boot, &script.vm_args);
            line.extend(words!["-config", script.config(&mut cx)?]);
            line.extend(words!["-extra", "--eval", expression()?, "--"]);
            line.extend_from_slice(&rest[1..]);
            erl::plan(cx, line)
        }
        "remote" => {
            let extra = words!["--no-halt", "+iex", "--remsh", &script.node];
            script.client(cx, Front::Iex, "rem", extra)
        }
        "rpc" => script.rpc(cx, expression()?),
        "restart" | "stop" => script.rpc(cx, format!("System.{command}()").as_ref()),
        "pid" => script.rpc(cx, "IO.puts System.pid()".as_ref()),
        "version" => Ok(Plan::Print(format!("{} {}", name.display(), release.version))),
        "help" | "--help" | "-h" => Ok(Plan::Print(usage())),
        "upgrade" | "downgrade" => Err(relx::no_upgrades(&command)),
        _ => Err(format!("unknown command {command}\n\n{}", usage())),
    }
}

/// The script's text and the arguments reach the shell as data. The function lets it `return`.
fn through_shell(
    mut cx: Context,
    text: Vec<u8>,
    directory: &str,
    command: &str,
    rest: &[OsString],
) -> Plan {
    let driver = format!(
        "set -e; beamc_text=$1; REL_VSN_DIR=$2; shift 2\n\
         beamc_env_sh() {{ eval \"$beamc_text\"; }}; beamc_env_sh \"$@\"\n\
         export {SETTINGS} {ROLE_VARIABLE}=sourced; exec \"${EXECUTABLE_VARIABLE}\" \"$@\""
    );
    let mut arguments =
        words!["-c", driver, "env.sh", OsString::from_vec(text), directory, command];
    arguments.extend_from_slice(rest);
    Plan::Shell { arguments, variables: std::mem::take(&mut cx.changed).into_iter().collect() }
}

#[derive(Clone, Copy, PartialEq)]
enum Front {
    Cli,
    Iex,
}

/// The values of the `RELEASE_` variables.
struct Script {
    directory: String,
    mode: OsString,
    node: OsString,
    tmp: OsString,
    vm_args: OsString,
    remote_vm_args: OsString,
    distribution: OsString,
    boot: OsString,
    clean_boot: OsString,
}

impl Script {
    fn node(&self, cx: &mut Context, front: Front) -> Result<Line> {
        let mut line = words!["-mode", &self.mode, "-config", self.config(cx)?];
        line.extend(self.naming(&self.node)?);
        line.extend(self.common(cx, front, &self.boot, &self.vm_args));
        line.extend(words!["-extra", "--no-halt"]);
        if front == Front::Iex {
            line.push("+iex".into());
        }
        let mut line = Line::gather(cx, line)?;
        cookie::ensure_for_node(cx, &mut line)?;
        Ok(line)
    }

    fn rpc(&self, cx: Context, expression: &OsStr) -> Result<Plan> {
        self.client(cx, Front::Cli, "rpc", words!["--rpc-eval", &self.node, expression])
    }

    /// A hidden node that connects to the running one. It must not become the port mapper, or a node
    /// that is just starting would register with it and be out of reach when it ends.
    fn client(
        &self,
        cx: Context,
        front: Front,
        prefix: &str,
        extra: Vec<OsString>,
    ) -> Result<Plan> {
        let mut line = words!["-hidden", "-dist_listen", "false", "-start_epmd", "false"];
        line.extend(self.naming(&concat(&[&format!("{prefix}-{}-", random_hex(2)?), &self.node]))?);
        line.extend(self.common(&cx, front, &self.clean_boot, &self.remote_vm_args));
        line.push("-extra".into());
        line.extend(extra);
        let mut line = Line::gather(&cx, line)?;
        let node = Line::gather(&cx, words!["-args_file", &self.vm_args])?;
        cookie::ensure_for_client(&cx, &mut line, &node.flags, "RELEASE_COOKIE")?;
        erl::plan_line(cx, line)
    }

    fn common(&self, cx: &Context, front: Front, boot: &OsStr, vm_args: &OsStr) -> Vec<OsString> {
        let mut line = words!["-noshell"];
        line.extend(words::split(
            cx.variable("ELIXIR_ERL_OPTIONS").unwrap_or_default().as_bytes(),
            false,
        ));
        line.extend(match front {
            Front::Cli => words!["-s", "elixir", "start_cli"],
            Front::Iex => words!["-user", "elixir"],
        });
        if let Some(cookie) = cx.variable("RELEASE_COOKIE") {
            line.extend(words!["-setcookie", cookie]);
        }
        line.extend(words!["-boot", Path::new(&self.directory).join(boot)]);
        line.extend(words!["-boot_var", "RELEASE_LIB", format!("{EMBEDDED_ROOT}/lib")]);
        line.extend(words!["--", "-args_file", vm_args]);
        line
    }

    fn naming(&self, node: &OsStr) -> Result<Vec<OsString>> {
        match &*self.distribution.to_string_lossy() {
            "none" => Ok(Vec::new()),
            kind @ ("name" | "sname") => Ok(words![format!("-{kind}"), node]),
            other => Err(format!(
                "expected RELEASE_DISTRIBUTION to be sname, name, or none, got: {other}"
            )),
        }
    }

    /// A release that reboots after its providers have run gets a copy that they can rewrite.
    fn config(&self, cx: &mut Context) -> Result<OsString> {
        let mut base = cx.export_default("RELEASE_SYS_CONFIG", format!("{}/sys", self.directory));
        let text = cx.read(concat(&[&base, &".config"]))?;
        if String::from_utf8_lossy(&text).contains("RUNTIME_CONFIG=true") {
            base = cx.write_scratch("runtime.config", text).trim_end_matches(".config").into();
            cx.set("RELEASE_SYS_CONFIG", &base);
        }
        Ok(base)
    }
}
