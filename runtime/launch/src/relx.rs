//! The commands of a relx release. A systools release, which has no script, takes them too.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use beamc_abi::image::EMBEDDED_ROOT;

use crate::context::{Context, concat};
use crate::erl::{self, Line};
use crate::manifest::Release;
use crate::process::random_hex;
use crate::{Plan, Result, cookie, words};

const COMMANDS: &str = "\
    foreground       Starts the release (the default). Flags of erl may follow
    console          Starts the release with a shell
    console_clean    Starts a shell without the release's applications
    daemon           Starts the release in the background
    remote_console   Connects to the running node with a remote shell
    ping             Prints pong if the node is running
    pid              Prints the operating system PID of the running node
    status           Prints the applications that the node runs
    rpc M F [ARGS]   Calls a function on the running node; ARGS is an Erlang list
    eval EXPRS       Evaluates expressions on the running node
    restart          Restarts the applications without leaving the process
    reboot           Exits, for heart to start the node again
    stop             Stops the running node
    version          Prints the release name and version";

/// The node's flags that a client needs to reach it.
const CONNECTION_FLAGS: &[&str] = &[
    "-proto_dist",
    "-epmd_module",
    "-erl_epmd_port",
    "-ssl_dist_optfile",
    "-ssl_dist_opt",
    "-env",
];

pub fn no_upgrades(command: &str) -> String {
    format!(
        "{command} is not supported: the release is compiled into this executable. To change \
         version, replace the file and restart"
    )
}

pub fn plan(
    mut cx: Context,
    release: &Release,
    arguments: &[OsString],
    mode: &str,
) -> Result<Plan> {
    let (command, rest) = match arguments.split_first() {
        Some((first, rest)) if !words::is_flag(first) || first == "--help" => {
            (first.to_string_lossy(), rest)
        }
        _ => ("foreground".into(), arguments),
    };
    let directory = format!("{EMBEDDED_ROOT}/releases/{}", release.version);
    cx.set("RELEASE_ROOT_DIR", EMBEDDED_ROOT);
    cx.set("REL_NAME", &release.name);
    cx.set("REL_VSN", &release.version);
    let mode = cx.variable("CODE_LOADING_MODE").unwrap_or(mode.into());
    let mut flags = Vec::new();
    if let Some(cookie) = cx.variable("RELX_COOKIE") {
        flags.extend(words!["-setcookie", cookie]);
    }
    if let Some(port) = cx.variable("ERL_DIST_PORT") {
        flags.extend(words!["-start_epmd", "false", "-erl_epmd_port", port]);
    }
    if let Some(path) = configuration_file(&mut cx, "VMARGS_PATH", &directory, "vm.args")? {
        flags.extend(words!["-args_file", path]);
    }
    let config = configuration_file(&mut cx, "RELX_CONFIG_PATH", &directory, "sys.config")?;

    let node = |boot: &str, front: &[&str], marker: &str| -> Result<Line> {
        let mut line: Vec<_> = front.iter().map(OsString::from).collect();
        line.extend(words!["-boot", boot]);
        if !rest.iter().any(|word| word == "-mode") {
            line.extend(words!["-mode", &mode]);
        }
        for variable in ["SYSTEM_LIB_DIR", "ERTS_LIB_DIR"] {
            line.extend(words!["-boot_var", variable, format!("{EMBEDDED_ROOT}/lib")]);
        }
        line.extend(config.iter().flat_map(|path| words!["-config", path]));
        line.extend_from_slice(&flags);
        line.push("--".into());
        if matches!(cx.manifest.program, crate::Program::Relx(_)) {
            line.push(marker.into());
        }
        line.extend_from_slice(rest);
        let mut line = Line::gather(&cx, line)?;
        if naming(&line.flags).is_some() {
            cookie::ensure_for_node(&cx, &mut line)?;
        }
        Ok(line)
    };
    let boot = format!("{directory}/start");
    let usage = || {
        let program = cx.program_name();
        format!(
            "Usage: {} [COMMAND] [ARGS]\n\nThe known commands are:\n\n    {COMMANDS}\n",
            program.display()
        )
    };
    let line = match &*command {
        "foreground" => node(&boot, &["-noinput", "+Bd"], "foreground")?,
        "console" => node(&boot, &[], "console")?,
        "console_clean" => node("/$beamc/bin/start_clean", &[], "console_clean")?,
        "daemon" | "start" => {
            let line = node(&boot, &["-noinput", "+Bd"], "console")?;
            // Without a name and a known cookie there is no way to ask whether the node is up.
            let then = client(&cx, flags, Some("await"), &[]).ok();
            let then = then.map(|line| erl::start(cx.clone(), line)).transpose()?.map(Box::new);
            let log = cx.variable("RUNNER_LOG_DIR").map(Into::into);
            return Ok(Plan::Detach { node: erl::start(cx, line)?, log, then });
        }
        "remote_console" | "remote" | "remsh" => client(&cx, flags, None, &[])?,
        "ping" | "pid" | "status" | "rpc" | "eval" | "restart" | "reboot" | "stop" => {
            client(&cx, flags, Some(&command), rest)?
        }
        "version" | "versions" => {
            return Ok(Plan::Print(format!("{} {}", release.name, release.version)));
        }
        "help" | "--help" => return Ok(Plan::Print(usage())),
        "upgrade" | "downgrade" | "install" | "uninstall" | "unpack" => {
            return Err(no_upgrades(&command));
        }
        "daemon_attach" | "attach" => {
            return Err(format!("{command} needs run_erl; use remote_console"));
        }
        _ => return Err(format!("unknown command {command}\n\n{}", usage())),
    };
    erl::plan_line(cx, line)
}

fn naming(flags: &[OsString]) -> Option<(&'static str, &OsString)> {
    ["-sname", "-name"].into_iter().find_map(|kind| Some((kind, words::value(flags, kind)?)))
}

/// A hidden node that runs a command of `beamc_remote`, or without one a remote shell.
fn client(
    cx: &Context,
    node: Vec<OsString>,
    command: Option<&str>,
    arguments: &[OsString],
) -> Result<Line> {
    let node = Line::gather(cx, node)?.flags;
    let (kind, name) = naming(&node)
        .ok_or("this command needs a node name; give -sname or -name in vm.args or ERL_FLAGS")?;
    let host = name.to_string_lossy().split_once('@').map(|(_, host)| format!("@{host}"));
    let own = format!("client-{}{}", random_hex(4)?, host.unwrap_or_default());
    let mut flags = words![kind, own, "-hidden", "-dist_listen", "false", "-start_epmd", "false"];
    flags.extend(words!["-boot", "/$beamc/bin/no_dot_erlang"]);
    for (flag, values) in words::flags(&node) {
        if CONNECTION_FLAGS.iter().any(|wanted| flag == wanted) || flag == "-kernel" {
            flags.push(flag.clone());
            flags.extend_from_slice(values);
        }
    }
    let mut line = Line { flags, extra: None };
    match command {
        Some(command) => {
            line.flags.extend(words!["-noinput", "+B", "-s", "beamc_remote", "start"]);
            line.extra = Some([&[name.clone(), command.into()], arguments].concat());
        }
        None => line.flags.extend(words!["-remsh", name]),
    }
    cookie::ensure_for_client(cx, &mut line, &node, "RELX_COOKIE")?;
    Ok(line)
}

/// The file that `variable` names, or else the release's own, with a template filled in.
fn configuration_file(
    cx: &mut Context,
    variable: &str,
    directory: &str,
    name: &str,
) -> Result<Option<OsString>> {
    let exists = |path: &OsString| cx.read(path).is_ok();
    let with_template = |path: OsString| [concat(&[&path, &".src"]), path];
    let path = match cx.variable(variable) {
        // OTP reports a missing file, and lets the extension be left out.
        Some(given) => with_template(given.clone()).into_iter().find(exists).or(Some(given)),
        None => [EMBEDDED_ROOT, directory]
            .into_iter()
            .flat_map(|place| with_template(format!("{place}/{name}").into()))
            .find(exists),
    };
    let Some(path) = path else { return Ok(None) };
    if !path.as_bytes().ends_with(b".src") && cx.variable("RELX_REPLACE_OS_VARS").is_none() {
        return Ok(Some(path));
    }
    let text = fill_template(cx, &cx.read(&path)?);
    Ok(Some(cx.write_scratch(name, text).into()))
}

/// Replaces `${NAME}` and `${NAME:-default}` as text. Neither spans lines.
fn fill_template(cx: &Context, mut rest: &[u8]) -> Vec<u8> {
    let find = |text: &[u8], pair: &[u8]| text.windows(2).position(|window| window == pair);
    let mut filled = Vec::with_capacity(rest.len());
    while let Some(start) = find(rest, b"${") {
        filled.extend_from_slice(&rest[..start]);
        rest = &rest[start + 2..];
        match rest.iter().position(|byte| b"}\n".contains(byte)) {
            Some(end) if rest[end] == b'}' => {
                let (name, default) = match find(&rest[..end], b":-") {
                    Some(split) => (&rest[..split], &rest[split + 2..end]),
                    None => (&rest[..end], &[][..]),
                };
                filled.extend(
                    cx.variable(OsStr::from_bytes(name))
                        .map_or(default.to_vec(), OsString::into_vec),
                );
                rest = &rest[end + 1..];
            }
            _ => filled.extend_from_slice(b"${"),
        }
    }
    filled.extend_from_slice(rest);
    filled
}
