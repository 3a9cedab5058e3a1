//! TLS between an executable and other implementations. These run only with `--ignored`, because
//! compiling `ssl` and `public_key` takes a minute.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use beamc_tests::{beamc_build_node, build, erlc, in_repository};
use libtest_mimic::Trial;

use crate::chroot::Chroot;
use crate::{Shared, artifact, expect_output, trial};

/// Each version's name in Erlang, and the option of `openssl` that allows no other.
const VERSIONS: [(&str, &str); 2] = [("tlsv1.2", "-tls1_2"), ("tlsv1.3", "-tls1_3")];

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![trial("tls_peers::distribution", distribution)];
    for version @ (name, _) in VERSIONS {
        trials.push(trial(format!("tls_peers::s_client_{name}"), move || s_client(version)));
        trials.push(trial(format!("tls_peers::s_server_{name}"), move || s_server(version)));
    }
    trials.into_iter().map(|trial| trial.with_ignored_flag(true)).collect()
}

/// Holds the executable `node`, a certificate for localhost, its key and its authority's certificate.
fn directory() -> Result<&'static PathBuf> {
    static DIRECTORY: Shared<PathBuf> = Shared::new();
    DIRECTORY.get(|| {
        let directory = artifact("tls_peers");
        fs::create_dir_all(&directory)?;
        let script = r#"new() { openssl req -x509 -noenc -newkey rsa:2048 "$@"; }
            new -subj /CN=authority -keyout authority.key -out AUTHORITY &&
            new -subj /CN=localhost -keyout KEY -out CERTIFICATE -CA AUTHORITY -CAkey authority.key \
                -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:false"#;
        build(Command::new("sh").args(["-c", script]).current_dir(&directory))?;
        erlc(&in_repository("tests/tls"), "tls_peer", &directory)?;
        let mut beamc = beamc_build_node(&directory.join("node"), &["ssl".into()])?;
        build(beamc.arg(directory.join("tls_peer.beam")))?;
        Ok(directory)
    })
}

fn alone(chroot: &Chroot, arguments: &[&str]) -> Result<Command> {
    let mut command = chroot.command();
    for name in ["AUTHORITY", "CERTIFICATE", "KEY"] {
        command.env(name, fs::read_to_string(directory()?.join(name))?);
    }
    command.args(["-noinput", "-run", "tls_peer"]).args(arguments);
    Ok(command)
}

/// A program that runs until this is dropped.
struct Server(Child);

impl Server {
    /// Also gives the rest of the first line of its output that starts with `prefix`.
    fn start(command: &mut Command, prefix: &str) -> Result<(Server, String)> {
        let mut server = Server(command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?);
        let lines = BufReader::new(server.0.stdout.as_mut().context("no output")?).lines();
        let rest = lines.map_while(Result::ok).find_map(|l| Some(l.strip_prefix(prefix)?.into()));
        Ok((server, rest.with_context(|| format!("{command:?} ended before it was ready"))?))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn s_client((version, only): (&str, &str)) -> Result<()> {
    let chroot = Chroot::with(&directory()?.join("node"))?;
    let (_server, port) = Server::start(&mut alone(&chroot, &["server", version])?, "")?;
    let script = r#"echo hello | openssl s_client -quiet "$0" -connect "127.0.0.1:$1" \
        -CAfile AUTHORITY -verify_return_error -verify_hostname localhost"#;
    let mut client = Command::new("sh");
    expect_output(client.args(["-c", script, only, &port]).current_dir(directory()?), "olleh\n")
}

fn s_server((version, only): (&str, &str)) -> Result<()> {
    let mut server = Command::new("openssl");
    server.args(["s_server", only, "-rev", "-accept", "127.0.0.1:0"]);
    server.args(["-cert", "CERTIFICATE", "-key", "KEY"]).stderr(Stdio::null());
    let (_server, port) = Server::start(server.current_dir(directory()?), "ACCEPT 127.0.0.1:")?;
    let chroot = Chroot::with(&directory()?.join("node"))?;
    expect_output(&mut alone(&chroot, &["client", version, &port])?, "olleh\n")
}

/// A stock node calls an executable, and then the other way round. Each checks the other's certificate.
fn distribution() -> Result<()> {
    let directory = directory()?;
    let side = r#"[{certfile, "CERTIFICATE"}, {keyfile, "KEY"}, {cacertfile, "AUTHORITY"}, {verify, verify_peer}]"#;
    fs::write(directory.join("dist.conf"), format!("[{{server, {side}}}, {{client, {side}}}]."))?;
    let node = |program: &Path, role: &str| {
        let mut command = Command::new(program);
        command.args(["-noinput", "-sname", &format!("{role}@localhost"), "-setcookie", "tls"]);
        command.args(["-proto_dist", "inet_tls", "-ssl_dist_optfile", "dist.conf"]);
        command.args(["-start_epmd", "false", "-erl_epmd_port", "24370", "-s", "tls_peer", role]);
        command.args(["-dist_listen", if role == "called" { "true" } else { "false" }]);
        command.current_dir(directory);
        command
    };
    let (ours, stock) = (&*directory.join("node"), Path::new("erl"));
    for (called, caller) in [(ours, stock), (stock, ours)] {
        let _called = Server::start(&mut node(called, "called"), "up")?;
        expect_output(&mut node(caller, "caller"), "tls\n")?;
    }
    Ok(())
}
